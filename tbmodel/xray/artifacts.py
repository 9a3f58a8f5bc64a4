"""Stored formats of an X-ray model and of a site's calibration."""

from pathlib import Path
from typing import Any

import numpy as np

from tbmodel.data.schema.columns import Schema
from tbmodel.errors import BundleError
from tbmodel.language import _
from tbmodel.stats.intervals import Estimate
from tbmodel.storage.artifact_format import ArtifactFormat
from tbmodel.storage.serialization import Array, SerializableModel, stored_as
from tbmodel.xray.input_validator import InputValidator
from tbmodel.xray.recipes import Recipe
from tbmodel.xray.schema import COVARIATES


def _drop_thumbnail_validator(document: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 1, whose validator accepted drawings and blurred images, to use the default model's validator."""
    return document | {"gate": None}


XRAY_MODEL_FORMAT = ArtifactFormat("xray", (_drop_thumbnail_validator,))
SITE_FORMAT = ArtifactFormat("site")


class Weights(SerializableModel):
    """A module's state dict. To keep five members small, convolution kernels are float16, or int8 with `scales`."""

    arrays: dict[str, Array]
    scales: dict[str, Array]  # one scale per filter of each int8 kernel

    @classmethod
    def from_state_dict(cls, state_dict: dict[str, np.ndarray], quantise: bool) -> Weights:
        """Compress the 4-D arrays of `state_dict`, to int8 if `quantise` and else to float16. Drop scalars."""
        arrays = {}
        scales = {}
        for name, array in state_dict.items():
            if array.ndim == 4 and quantise:
                scales[name] = np.abs(array).max(axis=(1, 2, 3), keepdims=True).clip(1e-12) / 127
                arrays[name] = (array / scales[name]).round().astype(np.int8)
            elif array.ndim == 4:
                arrays[name] = array.astype(np.float16)
            elif array.ndim > 0:
                arrays[name] = array
        return cls(arrays=arrays, scales=scales)

    def to_state_dict(self) -> dict[str, np.ndarray]:
        """Return the dequantised float32 arrays by parameter name."""
        return {
            name: array.astype(np.float32) * self.scales.get(name, np.float32(1)) for name, array in self.arrays.items()
        }


class InputScaling(SerializableModel):
    """Normalisation statistics of pixels and covariates, computed on the training rows only."""

    pixel_mean: float
    pixel_sd: float
    # Name -> (mean, SD, minimum, maximum), for each covariate that the model uses.
    covariate_statistics: dict[str, tuple[float, float, float, float]] = stored_as("covariates")

    def standardise_covariates(self, covariates: np.ndarray) -> np.ndarray:
        """Clip `covariates`, shape `(..., 8)`, to the training range and return z-scores; NaN if missing or unused."""
        statistics = [self.covariate_statistics.get(column.name, (np.nan,) * 4) for column in COVARIATES]
        mean, sd, minimum, maximum = np.array(statistics).T
        return ((np.clip(covariates, minimum, maximum) - mean) / sd).astype(np.float32)


class FindingCalibration(SerializableModel):
    """Validation AUC and logistic calibration of one radiological finding."""

    positive_count: int = stored_as("positives")
    auc: Estimate | None  # among TB images only: separating TB from healthy would inflate the AUC of every finding
    calibration: tuple[float, float]
    is_reported: bool = stored_as("reported")


class EvaluationResult(SerializableModel):
    """Counts and performance metrics on a set of labelled images."""

    image_count: int = stored_as("images")  # excludes rejected images
    tb_count: int = stored_as("tb")
    rejected_count: int = stored_as("refused", default=0)
    scores: dict[str, Estimate]

    @property
    def prevalence(self) -> float:
        """The proportion of scored images with TB."""
        return self.tb_count / self.image_count


class XrayModel(SerializableModel):
    """A trained ensemble: weights, preprocessing, calibration, provenance and measured performance."""

    version: str = ""
    source: str
    initial_weights: str = stored_as("starting_weights")
    command: str
    recipe: Recipe
    requires_lung_box: bool = stored_as("crops")
    scaling: InputScaling
    input_validator: InputValidator | None = stored_as("gate")
    # Whether the training images without TB included other chest disease. If not, the model only detects abnormality.
    is_trained_on_other_disease: bool = stored_as("saw_other_disease", default=False)
    trunk: Weights
    members: tuple[Weights, ...]
    calibration: tuple[float, float] = (0.0, 1.0)
    findings: dict[str, FindingCalibration]
    # Each member on the fold that selected its checkpoint, so slightly optimistic.
    validation: EvaluationResult | None = None
    test: EvaluationResult | None = None  # the ensemble on the held-out test patients

    @property
    def covariate_columns(self) -> Schema:
        """The covariates that the model uses, in the order of `COVARIATES`."""
        return tuple(column for column in COVARIATES if column.name in self.scaling.covariate_statistics)


class SiteCalibration(SerializableModel):
    """A site's triage threshold and logistic recalibration, valid for one model version."""

    name: str
    model_version: str
    threshold: float  # on the model's probability before site recalibration
    calibration: tuple[float, float]
    evaluation: EvaluationResult = stored_as("measured")
    sensitivity: Estimate
    specificity: Estimate


def load_site(directory: str | Path | None, model: XrayModel) -> SiteCalibration | None:
    """Load the calibration in `directory`, if one is given. Raise BundleError if it is for another model version."""
    if directory is None:
        return None
    site = SITE_FORMAT.load(Path(directory), SiteCalibration)
    if site.model_version != model.version:
        message = _("The threshold in %s was set for another model. Run tbmodel xray validate again.")
        raise BundleError(message % Path(directory).name)
    return site
