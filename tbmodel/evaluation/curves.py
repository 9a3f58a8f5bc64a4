"""A model's performance as a function of the threshold or of λ, in its source population or at another prevalence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from tbmodel.evaluation.performance import (
    EVALUATION_BASES,
    THRESHOLD_RULES,
    EvaluationBasis,
    OutOfSamplePerformance,
    Performance,
    ThresholdRule,
)
from tbmodel.stats.calibration import compute_clipped_risk
from tbmodel.stats.intervals import Z_95, Band, Estimate, compute_percentile_band
from tbmodel.stats.net_benefit import (
    THRESHOLDS,
    TRADE_OFFS,
    Rates,
    compute_calibrated_threshold,
    find_nearest_threshold_index,
    find_trade_off_ranges,
    interpolate_rates,
    shift_risk,
)

THRESHOLD_METRICS = ("sensitivity", "specificity", "q", "c", "f1", "mcc")  # attributes of `Rates`, and output keys
CURVE_THRESHOLDS = np.arange(101) / 100
MIN_GAIN = 1e-9  # rounding tolerance: a model that flags every patient must not count as better than DLM for all
TradeOffMetric = Callable[[Rates, np.ndarray], np.ndarray]


def build_prevalence_replicates(prevalence: Estimate | Band, replicate_count: int) -> np.ndarray:
    """Return the point estimate, then evenly spaced quantiles of a two-piece logit-normal in a fixed permutation.

    The shape is `(1 + replicate_count,)`, with a second axis over the points of a Band.
    """
    centre, low, high = logit(prevalence)
    quantiles = ndtri((np.arange(replicate_count) + 0.5) / replicate_count)
    scaled_quantiles = np.random.default_rng(0).permutation(quantiles) / Z_95
    deviates = np.append(0, scaled_quantiles).reshape(-1, *[1] * np.ndim(centre))
    return compute_clipped_risk(centre + deviates * np.where(deviates < 0, centre - low, high - centre))


class CalibrationCurve(NamedTuple):
    """The mean predicted risk and the observed prevalence in each risk group."""

    predicted: np.ndarray
    observed: Band


def compute_calibration_curve(performance: OutOfSamplePerformance, groups: int) -> CalibrationCurve:
    """Return the calibration of at most `groups` quantile groups of predicted risk, in ascending order."""
    cumulative_counts = performance.histograms[0].sum(axis=0)
    edges = np.searchsorted(-cumulative_counts, -cumulative_counts[0] * np.linspace(1, 0, groups + 1))
    _, distinct_indices = np.unique(cumulative_counts[edges], return_index=True)
    edges = edges[np.sort(distinct_indices)]
    group_counts = -np.diff(performance.histograms[:, :, edges], axis=-1)
    bin_risk_sums = -np.diff(cumulative_counts) * (THRESHOLDS[1:] + THRESHOLDS[:-1]) / 2
    cumulative_risk = np.append(0, np.cumsum(bin_risk_sums))
    predicted = np.diff(cumulative_risk[edges]) / group_counts[0].sum(axis=0)
    with np.errstate(invalid="ignore"):
        observed = group_counts[:, 1] / group_counts.sum(axis=1)
    return CalibrationCurve(predicted, compute_percentile_band(observed))


def _serialize_band(band: Band) -> dict[str, object]:
    return {name: np.round(values, 5).tolist() for name, values in band._asdict().items()}


@dataclass(frozen=True)
class PerformanceCurves:
    """Curves of `performance` in one setting. Threshold arguments and results are on that setting's risk scale.

    To evaluate several settings at once, give `log_odds_shift`, `prevalence` and `trade_offs` one entry per setting.
    """

    performance: Performance
    log_odds_shift: np.ndarray | float = 0.0  # logit μ′ − logit μ
    prevalence: Estimate | Band | None = None  # μ′; None in the source population

    @cached_property
    def _corrected_thresholds(self) -> np.ndarray:
        return THRESHOLDS[self.performance.optimism_corrected.best_threshold_indices]

    @cached_property
    def _prevalence_replicates(self) -> dict[EvaluationBasis, np.ndarray | None]:
        if self.prevalence is None:
            return dict.fromkeys(EVALUATION_BASES)
        return {
            basis: build_prevalence_replicates(self.prevalence, getattr(self.performance, basis).replicate_count)
            for basis in EVALUATION_BASES
        }

    def _compute_source_thresholds(self, trade_offs: np.ndarray, rule: ThresholdRule) -> np.ndarray:
        """Return p*(λ) on the risk scale of the source population."""
        calibrated = shift_risk(compute_calibrated_threshold(trade_offs), -self.log_odds_shift)
        if rule == "calibrated":
            return calibrated
        return self._corrected_thresholds[find_nearest_threshold_index(calibrated)]

    def compute_thresholds(self, trade_offs: np.ndarray, rule: ThresholdRule) -> np.ndarray:
        """Return the threshold p*(λ) of `rule` for each of `trade_offs`."""
        if rule == "calibrated":
            return compute_calibrated_threshold(trade_offs)
        return shift_risk(self._compute_source_thresholds(trade_offs, rule), self.log_odds_shift)

    def compute_threshold_band(self, rule: ThresholdRule) -> Band:
        """Return p*(λ) on `TRADE_OFFS`. Only the paper's rule, which maximizes an estimated curve, has an interval."""
        thresholds = self.compute_thresholds(TRADE_OFFS, rule)
        if rule == "calibrated":
            return Band(thresholds, thresholds, thresholds)
        corrected = self.performance.optimism_corrected
        prevalence = self._prevalence_replicates["optimism_corrected"]
        true_positives = corrected.compute_replicates(lambda rates: rates.true_positive_share, THRESHOLDS, prevalence)
        false_positives = corrected.compute_replicates(lambda rates: rates.c, THRESHOLDS, prevalence)
        grid = shift_risk(THRESHOLDS, self.log_odds_shift)
        replicates = []
        for trade_off, threshold in zip(TRADE_OFFS, thresholds, strict=True):
            tie_penalty = 1e-9 * np.abs(grid - threshold)
            utility = trade_off * true_positives - false_positives - tie_penalty
            replicates.append(grid[utility.argmax(axis=1)] if trade_off else np.ones(len(utility)))
        return compute_percentile_band(np.array(replicates).T)._replace(value=thresholds)

    def compute_metric_band(self, name: str, basis: EvaluationBasis = "out_of_sample") -> Band:
        """Return the metric `name`, one of `THRESHOLD_METRICS`, on `CURVE_THRESHOLDS`."""
        thresholds = shift_risk(CURVE_THRESHOLDS, -self.log_odds_shift)
        performance = getattr(self.performance, basis)
        replicates = performance.compute_replicates(attrgetter(name), thresholds, self._prevalence_replicates[basis])
        minimum = -1 if name == "mcc" else 0
        return compute_percentile_band(replicates.clip(minimum, 1))

    def compute_replicates(
        self,
        metric: TradeOffMetric,
        trade_offs: np.ndarray,
        rule: ThresholdRule,
        basis: EvaluationBasis = "out_of_sample",
    ) -> np.ndarray:
        """Return `metric` of the policy that uses p*(λ), shape `(1 + n_replicates, len(trade_offs))`."""

        def evaluate_metric(rates: Rates) -> np.ndarray:
            return metric(rates, trade_offs)

        performance = getattr(self.performance, basis)
        prevalence = self._prevalence_replicates[basis]
        if rule != "calibrated" and basis == "out_of_sample":
            calibrated_thresholds = self._compute_source_thresholds(trade_offs, "calibrated")
            return performance.compute_rule_replicates(evaluate_metric, calibrated_thresholds, prevalence)
        thresholds = self._compute_source_thresholds(trade_offs, rule)
        return performance.compute_replicates(evaluate_metric, thresholds, prevalence)

    def compute_operating_points(self, trade_offs: np.ndarray, rule: ThresholdRule) -> Rates:
        """Return out-of-sample replicates of sensitivity, specificity and prevalence at p*(λ)."""
        return Rates(*self.compute_replicates(lambda rates, _: np.array(np.broadcast_arrays(*rates)), trade_offs, rule))

    def compute_training_dlm_share(self, trade_offs: np.ndarray, rule: ThresholdRule) -> np.ndarray:
        """Return the share of training patients to whom the deployed model assigns DLM at p*(λ)."""
        apparent_histogram = self.performance.optimism_corrected.in_sample[0]
        rates = interpolate_rates(apparent_histogram, self._compute_source_thresholds(trade_offs, rule))
        return rates.dlm_share.round(9)

    def compute_delta_net_benefit_band(self, rule: ThresholdRule, basis: EvaluationBasis = "out_of_sample") -> Band:
        """Return the net benefit relative to FLQ for all, on `TRADE_OFFS`."""
        replicates = self.compute_replicates(Rates.compute_delta_net_benefit, TRADE_OFFS, rule, basis)
        return compute_percentile_band(replicates)

    def compute_gain_band(self, rule: ThresholdRule, basis: EvaluationBasis = "out_of_sample") -> Band:
        """Return the net benefit relative to the better baseline, on `TRADE_OFFS`."""
        return compute_percentile_band(self.compute_replicates(Rates.compute_gain, TRADE_OFFS, rule, basis))

    @cached_property
    def _has_significant_auc(self) -> bool:
        return self.performance.out_of_sample.scores["auc"].low > 0.5

    def is_beneficial(self, gain_low: np.ndarray | float) -> np.ndarray:
        """Return whether the gain's lower bound `gain_low` is positive and the AUC's lower bound exceeds 0.5.

        The AUC condition guards against multiple testing: a pure-noise model often gains at one of 100 values of λ.
        """
        return (np.asarray(gain_low) > MIN_GAIN) & self._has_significant_auc

    def find_beneficial_ranges(self, rule: ThresholdRule) -> list[tuple[float, float]]:
        """Return the ranges of λ in which `is_beneficial` holds out of sample."""
        return find_trade_off_ranges(self.is_beneficial(self.compute_gain_band(rule).low))

    def _serialize_basis(self, basis: EvaluationBasis) -> dict[str, object]:
        scores = getattr(self.performance, basis).scores
        return {
            "scores": {name: estimate._asdict() for name, estimate in scores.items()},
            "by_threshold": {
                name: _serialize_band(self.compute_metric_band(name, basis)) for name in THRESHOLD_METRICS
            },
            "delta_net_benefit": {
                rule: _serialize_band(self.compute_delta_net_benefit_band(rule, basis)) for rule in THRESHOLD_RULES
            },
            "gain_over_better_blanket": {
                rule: _serialize_band(self.compute_gain_band(rule, basis)) for rule in THRESHOLD_RULES
            },
        }

    def to_dict(self) -> dict[str, object]:
        """Return every curve as JSON-serializable lists, for other programs that read `bundle.json`."""
        return {
            "thresholds": CURVE_THRESHOLDS.tolist(),
            "lambdas": TRADE_OFFS.tolist(),
            "p_star": {rule: _serialize_band(self.compute_threshold_band(rule)) for rule in THRESHOLD_RULES},
            **{basis: self._serialize_basis(basis) for basis in EVALUATION_BASES},
        }
