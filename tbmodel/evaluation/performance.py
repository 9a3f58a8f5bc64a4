"""Stored model performance: replicates of scores and risk histograms, from which all curves are derived."""

from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from tbmodel.language import _
from tbmodel.stats.intervals import Estimate, compute_percentile_interval
from tbmodel.stats.net_benefit import THRESHOLDS, RateMetric, Rates, find_nearest_threshold_index, interpolate_rates
from tbmodel.stats.validation import SCORE_NAMES, HeldOutReplicates, correct_optimism, find_corrected_threshold_indices
from tbmodel.storage.serialization import Array, SerializableModel, stored_as

ThresholdRule = Literal["calibrated", "optimism-corrected"]
THRESHOLD_RULES: tuple[ThresholdRule, ...] = ("calibrated", "optimism-corrected")
EvaluationBasis = Literal["out_of_sample", "optimism_corrected"]
EVALUATION_BASES: tuple[EvaluationBasis, ...] = ("out_of_sample", "optimism_corrected")
_MIN_STORED_THRESHOLDS = -(-len(THRESHOLDS) // 3)  # a coarser grid cannot be interpolated accurately


def _replace_prevalence(rates: Rates, prevalence: np.ndarray | None) -> Rates:
    return rates if prevalence is None else rates._replace(prevalence=prevalence.reshape(len(prevalence), -1))


def _compute_score_intervals(replicates: np.ndarray) -> dict[str, Estimate]:
    return {name: compute_percentile_interval(column) for name, column in zip(SCORE_NAMES, replicates.T, strict=True)}


class RiskHistogramSet(SerializableModel):
    """Base class for stored risk histograms. Any stored on another grid are interpolated onto `THRESHOLDS`."""

    HISTOGRAM_FIELDS: ClassVar[tuple[str, ...]]
    thresholds: Array = THRESHOLDS

    @model_validator(mode="after")
    def _interpolate_to_current_grid(self) -> Self:
        if np.array_equal(self.thresholds, THRESHOLDS):
            return self
        if len(self.thresholds) < _MIN_STORED_THRESHOLDS:
            message = _("`thresholds` must have at least %(minimum)d entries; got %(count)d")
            raise ValueError(message % {"minimum": _MIN_STORED_THRESHOLDS, "count": len(self.thresholds)})
        interpolate = partial(np.interp, THRESHOLDS, self.thresholds)
        fields = vars(self)  # the model is frozen, so attribute assignment would raise
        for name in self.HISTOGRAM_FIELDS:
            if fields[name] is not None:
                fields[name] = np.apply_along_axis(interpolate, -1, fields[name])
        fields["thresholds"] = THRESHOLDS
        return self


class OutOfSamplePerformance(RiskHistogramSet):
    """The performance of held-out predictions."""

    HISTOGRAM_FIELDS = ("histograms", "rule_histograms")
    score_replicates: Array = stored_as("score_draws")  # (1 + n_replicates, len(SCORE_NAMES))
    histograms: Array = stored_as("tallies")  # (1 + n_replicates, 2, n_thresholds)
    # The same shape, under the paper's rule as refitted in each fold.
    rule_histograms: Array | None = stored_as("rule_tallies", default=None)

    @classmethod
    def from_replicates(cls, replicates: HeldOutReplicates, include_rule: bool = False) -> Self:
        """Build the stored form of `replicates`, with `rule_histograms` only if `include_rule`."""
        return cls(
            score_replicates=replicates.scores,
            histograms=replicates.histograms,
            rule_histograms=replicates.rule_histograms if include_rule else None,
        )

    @property
    def scores(self) -> dict[str, Estimate]:
        """Return the estimate of each of `SCORE_NAMES`."""
        return _compute_score_intervals(self.score_replicates)

    @property
    def replicate_count(self) -> int:
        """Return the number of bootstrap replicates, excluding the point estimate."""
        return len(self.histograms) - 1

    @property
    def prevalence(self) -> Estimate:
        """Return the weighted prevalence among the scored patients."""
        return compute_percentile_interval(interpolate_rates(self.histograms, THRESHOLDS[:1]).prevalence[:, 0])

    def compute_replicates(
        self, metric: RateMetric, thresholds: np.ndarray, prevalence: np.ndarray | None = None
    ) -> np.ndarray:
        """Return replicates of `metric` at `thresholds`. `prevalence`, one row per replicate, reweights the classes."""
        return metric(_replace_prevalence(interpolate_rates(self.histograms, thresholds), prevalence))

    def compute_rule_replicates(
        self, metric: RateMetric, thresholds: np.ndarray, prevalence: np.ndarray | None = None
    ) -> np.ndarray:
        """Return replicates of `metric` under the paper's rule, at the λ with these calibrated `thresholds`."""
        assert self.rule_histograms is not None
        rates = interpolate_rates(self.rule_histograms, THRESHOLDS[find_nearest_threshold_index(thresholds)])
        return metric(_replace_prevalence(rates, prevalence))


class OptimismCorrectedPerformance(RiskHistogramSet):
    """Harrell's bootstrap, as in the supplement's S4. Row 0 of each array is the apparent performance."""

    HISTOGRAM_FIELDS = ("in_sample", "on_original")
    in_sample_scores: Array  # (1 + n_bootstraps, len(SCORE_NAMES)): each model on its training sample
    on_original_scores: Array  # each model on the original dataset
    in_sample: Array  # (1 + n_bootstraps, 2, n_thresholds): the corresponding risk histograms
    on_original: Array

    @property
    def scores(self) -> dict[str, Estimate]:
        """Return the corrected estimate of each of `SCORE_NAMES`."""
        corrected = correct_optimism(self.in_sample_scores[0], self.in_sample_scores[1:], self.on_original_scores[1:])
        return _compute_score_intervals(corrected)

    @property
    def replicate_count(self) -> int:
        """Return the number of bootstrap models."""
        return len(self.in_sample) - 1

    @property
    def best_threshold_indices(self) -> np.ndarray:
        """Return the paper's rule; see `find_best_threshold_indices`."""
        return find_corrected_threshold_indices(self.in_sample[0], self.in_sample[1:], self.on_original[1:])

    def compute_replicates(
        self, metric: RateMetric, thresholds: np.ndarray, prevalence: np.ndarray | None = None
    ) -> np.ndarray:
        """Return corrected replicates of `metric` at `thresholds`, optionally at one `prevalence` per replicate."""

        def correct_values(in_sample_values: np.ndarray, original_values: np.ndarray) -> np.ndarray:
            return correct_optimism(in_sample_values[0], in_sample_values[1:], original_values[1:])

        in_sample = interpolate_rates(self.in_sample, thresholds)
        on_original = interpolate_rates(self.on_original, thresholds)
        if prevalence is None:
            return correct_values(metric(in_sample), metric(on_original))
        # The setting supplies the prevalence, so only sensitivity and specificity are corrected.
        sensitivity = correct_values(in_sample.sensitivity, on_original.sensitivity)
        specificity = correct_values(in_sample.specificity, on_original.specificity)
        return metric(Rates(sensitivity.clip(0, 1), specificity.clip(0, 1), prevalence[:, None]))


class Performance(SerializableModel):
    """A model's performance on both `EVALUATION_BASES`."""

    out_of_sample: OutOfSamplePerformance
    optimism_corrected: OptimismCorrectedPerformance


class SubgroupPerformance(SerializableModel):
    """Calibration and discrimination among the patients with one `level` of a `factor`."""

    factor: str
    level: str
    patient_count: int = stored_as("patients")
    resistant_count: int = stored_as("resistant")
    observed_prevalence: Estimate = stored_as("observed")
    mean_predicted_risk: float = stored_as("predicted")
    auc: Estimate | None  # None if either outcome class is too small
    # Whether patients of levels too small to report were merged into this subgroup.
    includes_small_groups: bool = stored_as("with_others", default=False)
