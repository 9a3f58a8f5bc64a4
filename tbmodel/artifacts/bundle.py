"""The bundle: a model with its provenance and performance. It contains no patient rows."""

import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from tbmodel.artifacts.bundle_migrations import migrate_to_format_3, migrate_to_format_4
from tbmodel.artifacts.labels import format_bundle_label, translate_holdout_scheme
from tbmodel.artifacts.provenance import Provenance
from tbmodel.artifacts.result_evidence import IsolateCollection, ResultEvidence
from tbmodel.data.cohort.coverage import CoverageSummary, LowCoverageGroup
from tbmodel.data.cohort.flow import CohortFlow
from tbmodel.data.parsing.predictors import get_source_columns
from tbmodel.data.schema.columns import Schema
from tbmodel.evaluation.curves import PerformanceCurves
from tbmodel.evaluation.performance import OutOfSamplePerformance, Performance, SubgroupPerformance, ThresholdRule
from tbmodel.language import _
from tbmodel.model.drug_results import ResultPrior
from tbmodel.model.regions import RegionEstimates
from tbmodel.model.risk_model import RiskModel
from tbmodel.model.sketch import CohortSketch
from tbmodel.stats.intervals import Estimate
from tbmodel.storage.artifact_format import ArtifactFormat, migrate_unchanged
from tbmodel.storage.files import write_result
from tbmodel.storage.serialization import SerializableModel, compute_checksum, stored_as

BUNDLE_FORMAT = ArtifactFormat(
    "bundle", (migrate_unchanged, migrate_to_format_3, migrate_to_format_4, migrate_unchanged)
)
BUNDLE_SUFFIX = ".tbmodel"
DEFAULT_TRADE_OFF = 2.0
MAX_DATA_AGE_YEARS = 3


def _serialize_scores(scores: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    return {name: estimate._asdict() for name, estimate in scores.items()}


class ResamplingSummary(SerializableModel):
    """The numbers of resamples from which a bundle's performance was estimated."""

    bootstrap_count: int = stored_as("bootstraps")
    fold_count: int = stored_as("folds")
    cv_repeats: int = stored_as("rounds")
    inner_bootstrap_count: int = stored_as("inner_bootstraps")  # per cross-validation fold
    failure_count: int = stored_as("failed")


class HoldoutValidation(SerializableModel):
    """Performance on whole districts, or on the latest period, held out from training."""

    scheme: str  # an English phrase
    patient_count: int = stored_as("patients")
    result: OutOfSamplePerformance

    @property
    def title(self) -> str:
        """Return `scheme` in the current language, not capitalized."""
        return translate_holdout_scheme(self.scheme)

    def to_summary(self) -> dict[str, Any]:
        """Return the scheme, patient count and scores as JSON-serializable values."""
        return {"scheme": self.scheme, "patients": self.patient_count, **_serialize_scores(self.result.scores)}


class Bundle(SerializableModel):
    """A trained risk model with everything needed to apply it and to report on it."""

    provenance: Provenance
    pipeline: str
    trade_off: float | None  # the programme's λ, if it has set one
    rule: ThresholdRule
    predictors: Schema
    training_ranges: dict[str, tuple[float, float]] = stored_as("seen")  # minimum and maximum per numeric predictor
    flow: CohortFlow
    prevalence: Estimate  # in the forecast year, among all RR-TB patients in the model's range, tested or not
    years: tuple[int, int] | None = None  # the first and last year of the training data
    testing: CoverageSummary | None = None  # None before format 3
    low_coverage_groups: tuple[LowCoverageGroup, ...] = stored_as("hardly_tested", default=())  # outside the range
    caseload: float | None = None  # recent patients per year
    regions: RegionEstimates | None = None
    # False before format 4, where `regions` is None even if the register had districts.
    supports_region_forecast: bool = stored_as("knows_regions", default=True)
    parameter_count: int = stored_as("parameters")  # candidate parameters, for the sample-size check
    resampling: ResamplingSummary
    model: RiskModel
    bootstrap_models: tuple[RiskModel, ...]  # without `results`, whose uncertainty is in that of `model`
    performance: Performance
    performance_without_district: Performance | None  # for other settings, which lack the model's districts
    subgroups: tuple[SubgroupPerformance, ...]
    later_years: tuple[SubgroupPerformance, ...] = ()  # each year as predicted by a model of the earlier years
    holdout_validation: HoldoutValidation | None = stored_as("transport", default=None)
    sketches: tuple[CohortSketch, ...] = ()  # of the registers used in training or recalibration
    drug_results: ResultEvidence | None = None  # None if no other drug's result is a predictor

    @model_validator(mode="after")
    def _validate_model_output(self) -> Self:
        risk = self.model.predict_risk(np.full((1, len(self.predictors)), np.nan))
        if not np.isfinite(risk).all():
            raise ValueError(_("`model` must predict a finite risk when all predictors are missing; got %s") % risk[0])
        return self

    @cached_property
    def version(self) -> str:
        """Return a 10-digit hexadecimal hash of `model`. Bundles with equal versions predict equal risks."""
        excluded_fields = {"trend"} if self.model.results else {"trend", "results"}
        return compute_checksum(self.model.model_dump(mode="json", exclude=excluded_fields), b"")[:10]

    @property
    def collection(self) -> IsolateCollection | None:
        """Return the isolates to which the model was fitted, or None for a model of one register."""
        return self.drug_results.collection if self.drug_results else None

    @property
    def result_prior(self) -> ResultPrior | None:
        """Return the prior of `model.results`, or None if the model has no such term."""
        return self.drug_results.prior if self.drug_results else None

    @property
    def has_population(self) -> bool:
        """Return whether the model describes a population. If not, `prevalence` only fixes the scale of the risks."""
        return self.collection is None

    @property
    def is_outdated(self) -> bool:
        """Return whether the model's data are real, and end more than `MAX_DATA_AGE_YEARS` ago."""
        if self.years is None or self.provenance.is_simulated:
            return False
        return datetime.date.today().year - self.years[1] > MAX_DATA_AGE_YEARS

    def list_performances(self) -> list[Performance]:
        """Return every stored performance."""
        performances = [self.performance, self.performance_without_district]
        if evidence := self.drug_results:
            performances += [*evidence.levels.values(), *(evidence.levels_without_district or {}).values()]
        return list(filter(None, performances))

    @cached_property
    def input_schema(self) -> Schema:
        """Return the predictors to request from a user: those that `model` uses or that define its range."""
        range_columns = {name for group in self.low_coverage_groups for name in get_source_columns(group.name)}
        used_indices = self.model.used_predictor_indices
        return tuple(
            column
            for index, column in enumerate(self.predictors)
            if index in used_indices or column.name in range_columns
        )

    @property
    def forecast_year(self) -> int | None:
        """Return the year to which the risks apply, or None if the model has no temporal trend."""
        return self.model.trend.last_year + 1 if self.model.trend else None

    @cached_property
    def beneficial_trade_off_ranges(self) -> list[tuple[float, float]]:
        """Return the ranges of λ in which the model significantly outperforms both baselines out of sample."""
        return PerformanceCurves(self.performance).find_beneficial_ranges(self.rule)

    @property
    def default_trade_off(self) -> float:
        """Return the programme's λ, or `DEFAULT_TRADE_OFF` if it has not set one."""
        return DEFAULT_TRADE_OFF if self.trade_off is None else self.trade_off

    @property
    def label(self) -> str:
        """Return the display name in the current language."""
        provenance = self.provenance
        return format_bundle_label(provenance.population, self.pipeline, self.version, provenance.is_simulated)

    def summary(self) -> dict[str, Any]:
        """Return the provenance and main metrics as the JSON-serializable dict that `tbmodel show --json` prints."""
        scores = self.performance.out_of_sample.scores
        return {
            "version": self.version,
            "pipeline": self.pipeline,
            "simulated": self.provenance.is_simulated,
            "patients": self.flow.used,
            "resistant": self.flow.resistant,
            "prevalence": self.prevalence._asdict() if self.has_population else None,
            "years": self.years,
            "forecast_year": self.forecast_year,
            "auc": scores["auc"].value,
            "auc_interval": [scores["auc"].low, scores["auc"].high],
            "helps_at_lambda": self.beneficial_trade_off_ranges,
            "lambda": self.default_trade_off,
            "lambda_set_by_programme": self.trade_off is not None,
            "rule": self.rule,
            "predictors": [column.name for column in self.input_schema],
            "out_of_sample": _serialize_scores(scores),
            "optimism_corrected": _serialize_scores(self.performance.optimism_corrected.scores),
            "left_out": self.holdout_validation.to_summary() if self.holdout_validation else None,
            "later_years": [year.model_dump() for year in self.later_years],
            "testing": self.testing.model_dump() if self.testing else None,
            "drug_results": self.drug_results.to_summary() if self.drug_results else None,
            "flow": self.flow.model_dump(),
            "resampling": self.resampling.model_dump(),
            "provenance": self.provenance.model_dump(),
        }

    def to_bytes(self) -> bytes:
        """Return the content of a `.tbmodel` file."""
        return BUNDLE_FORMAT.to_zip_bytes(self, curves=PerformanceCurves(self.performance).to_dict())

    def save(self, path: str | Path) -> None:
        """Write the bundle to `path`: as one file if its suffix is `.tbmodel`, and otherwise as a directory."""
        if Path(path).suffix == BUNDLE_SUFFIX:
            write_result(Path(path), self.to_bytes(), BUNDLE_FORMAT.kind)
        else:
            BUNDLE_FORMAT.save(self, Path(path), curves=PerformanceCurves(self.performance).to_dict())
