"""Ensemble inference: one forward pass through the shared trunk and one through each member, without gradients."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from tbmodel.language import _
from tbmodel.paths import SHIPPED_MODELS_DIRECTORY, resolve_model_path
from tbmodel.stats.calibration import apply_calibration
from tbmodel.xray.artifacts import SITE_FORMAT, XRAY_MODEL_FORMAT, SiteCalibration, XrayModel, load_site
from tbmodel.xray.imaging.image import GreyscaleImage, ImageRejectedError
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.imaging.preprocessing import CropRegion, build_network_input, find_crop_region
from tbmodel.xray.manifest import Manifest
from tbmodel.xray.runtime import OnnxModule
from tbmodel.xray.schema import COVARIATES, FINDINGS

DEFAULT_MODEL_PATH = SHIPPED_MODELS_DIRECTORY / "xray"
# Model version -> directory. A site's threshold is valid for one version, so former default models are still shipped.
PREVIOUS_MODEL_PATHS = {"933617ce2d": SHIPPED_MODELS_DIRECTORY / "xray-0.2.0"}


@dataclass(frozen=True)
class ImagePrediction:
    """The ensemble's output for one image."""

    image: GreyscaleImage
    member_probabilities: np.ndarray  # shape (n_members,), calibrated at the prevalence of the training images
    finding_scores: dict[str, float]
    heat_map: np.ndarray  # same shape as the image, scaled so that its maximum equals `probability`

    @property
    def probability(self) -> float:
        """The mean of the members' probabilities of TB."""
        return float(self.member_probabilities.mean())


class Ensemble:
    """An `XrayModel` loaded into ONNX Runtime sessions."""

    def __init__(self, model: XrayModel) -> None:
        has_shared_trunk = model.recipe.has_shared_trunk
        self.model = model
        self._trunk = OnnxModule("trunk", model.trunk) if has_shared_trunk else None
        self._members = [OnnxModule("tail" if has_shared_trunk else "whole", weights) for weights in model.members]

    def extract_features(self, image: GreyscaleImage, region: CropRegion | None = None) -> np.ndarray:
        """Return the members' input, shape `(1, channels, height, width)`.

        This is the trunk's output, or the normalised image if the model has no shared trunk.
        """
        recipe = self.model.recipe
        scaling = self.model.scaling
        pixels = build_network_input(
            image, region or find_crop_region(image), recipe.image_size, recipe.uses_equalisation
        )
        normalised = (pixels - np.float32(scaling.pixel_mean)) / np.float32(scaling.pixel_sd)
        batch = np.tile(normalised, (1, 3, 1, 1))
        return self._trunk(image=batch)["features"] if self._trunk else batch

    def run_members(self, features: np.ndarray, covariates: np.ndarray) -> dict[str, np.ndarray]:
        """Return the fields of `MemberOutput` by name, each with one row per member."""
        standardised = self.model.scaling.standardise_covariates(covariates)[None]
        outputs = [member(features=features, covariates=standardised) for member in self._members]
        return {name: np.concatenate([output[name] for output in outputs]).astype(float) for name in outputs[0]}

    def _extract_validated_features(self, image: GreyscaleImage, region: CropRegion) -> np.ndarray:
        """Validate the uncropped image, then return the features of `region`.

        A model without an input validator uses the default model's validator and trunk.
        """
        validating_ensemble = self if self.model.input_validator else load_ensemble()
        validator = validating_ensemble.model.input_validator
        assert validator is not None
        can_reuse_features = validating_ensemble is self and not self.model.requires_lung_box
        features = validating_ensemble.extract_features(image, region if can_reuse_features else None)
        validator.validate_features(features[0])
        return features if can_reuse_features else self.extract_features(image, region)

    def _compute_finding_scores(self, finding_logits: np.ndarray) -> dict[str, float]:
        """Return the mean calibrated probability of each reported finding, from logits of shape `(n_members, 6)`."""
        scores = {}
        for column, logits in zip(FINDINGS, finding_logits.T, strict=True):
            finding = self.model.findings.get(column.name)
            if finding and finding.is_reported:
                scores[column.name] = float(apply_calibration(finding.calibration, logits).mean())
        return scores

    def predict_image(
        self, image: GreyscaleImage, covariates: np.ndarray | None = None, box: np.ndarray | None = None
    ) -> ImagePrediction:
        """Compute the probability of TB, the finding scores and the heat map.

        `covariates` follows `COVARIATES`, with NaN for missing values. `box` is the lung box (left, top, right, bottom)
        in the file's pixels. Raises ImageRejectedError if the image fails validation or a required box is missing.
        """
        model = self.model
        if model.requires_lung_box and (box is None or np.isnan(box).any()):
            raise ImageRejectedError(
                _("This model was trained on images cropped to the lungs, so it needs a lung box.")
            )
        if covariates is None:
            covariates = np.full(len(COVARIATES), np.nan)
        region = find_crop_region(image, box if model.requires_lung_box else None)
        outputs = self.run_members(self._extract_validated_features(image, region), covariates)
        logits = outputs["by_region" if model.recipe.uses_region_score else "tb"]
        probabilities = apply_calibration(model.calibration, logits)
        mean_activation = outputs["activation"].mean(axis=0)[0]
        heat_map = region.project_to_image(mean_activation, image.pixels.shape).clip(0)
        heat_map_scale = float(probabilities.mean() / max(heat_map.max(), 1e-6))
        finding_scores = self._compute_finding_scores(outputs["findings"])
        return ImagePrediction(image, probabilities, finding_scores, heat_map * heat_map_scale)

    def try_predict_file(
        self, path: Path, covariates: np.ndarray | None = None, box: np.ndarray | None = None
    ) -> ImagePrediction | ImageRejectedError:
        """Load and predict the image at `path`. Return an ImageRejectedError instead of raising it."""
        try:
            return self.predict_image(load_image(path), covariates, box)
        except ImageRejectedError as error:
            return error

    def predict_manifest_rows(
        self, manifest: Manifest, rows: Iterable[int]
    ) -> Iterator[ImagePrediction | ImageRejectedError]:
        """Yield the result of `try_predict_file` for each row index in `rows`."""
        for row in rows:
            yield self.try_predict_file(manifest.image_paths[row], manifest.covariates[row], manifest.lung_boxes[row])


@lru_cache(maxsize=3)
def _load_cached_ensemble(directory: Path, _mtime_ns: int) -> Ensemble:
    return Ensemble(XRAY_MODEL_FORMAT.load(directory, XrayModel))


def load_ensemble(directory: str | Path | None = None) -> Ensemble:
    """Load a model by directory or shipped name, or the default model. Cached by path and modification time."""
    path = resolve_model_path(directory) if directory else DEFAULT_MODEL_PATH
    return _load_cached_ensemble(path, path.stat().st_mtime_ns if path.exists() else 0)


def load_ensemble_and_site(
    model: str | Path | None, site: str | Path | None
) -> tuple[Ensemble, SiteCalibration | None]:
    """Load a model and a site calibration. `model` defaults to the shipped model that `site` was calibrated for."""
    if site and not model:
        model_version = SITE_FORMAT.load(Path(site), SiteCalibration).model_version
        model = PREVIOUS_MODEL_PATHS.get(model_version)
    ensemble = load_ensemble(model)
    return ensemble, load_site(site, ensemble.model)
