"""Decision-curve analysis: the rates of a threshold policy, and its net benefit at a trade-off λ.

A *risk histogram* is cumulative: it counts the patients whose risk is at or above each of `THRESHOLDS`. Its shape is
`(..., 2, n_thresholds)`, with susceptible patients at index 0 and resistant patients at index 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

MAX_TRADE_OFF = 10.0
TRADE_OFFS = np.arange(101) / 10
SUMMARY_TRADE_OFFS = np.array([1.0, 2, 3, 4, 5, 8])  # a mean gain is the average over these
HISTOGRAM_UNITS_PER_PATIENT = 32  # weighted histograms are quantized to integers, which compress well
NORMALIZED_HISTOGRAM_TOTAL = 10_000


def compute_calibrated_threshold(trade_off: np.ndarray) -> np.ndarray:
    """Return the optimal threshold for calibrated risks, p*(λ) = 1 / (1 + λ)."""
    return 1 / (1 + trade_off)


def compute_break_even_trade_off(risk: float) -> float:
    """Return the λ above which DLM has the higher utility at `risk`, a patient's risk or a population's prevalence."""
    return (1 - risk) / risk


def _build_threshold_grid() -> np.ndarray:
    """Return a uniform grid merged with p*(λ) for all `TRADE_OFFS`, so that no headline figure is interpolated."""
    exact = compute_calibrated_threshold(TRADE_OFFS)
    uniform = np.arange(200) / 200
    distance_to_exact = np.abs(uniform[:, None] - exact).min(axis=1)
    return np.sort(np.concatenate([exact, uniform[distance_to_exact > 1e-9]]))


THRESHOLDS = _build_threshold_grid()


def shift_risk(risk: np.ndarray, log_odds_shift: np.ndarray | float) -> np.ndarray:
    """Return `risk` with `log_odds_shift` added on the log-odds scale. A zero shift returns `risk` itself."""
    return expit(logit(risk) + log_odds_shift) if np.any(log_odds_shift) else risk


def find_nearest_threshold_index(risk: np.ndarray) -> np.ndarray:
    """Return the index in `THRESHOLDS` of the value nearest to each risk."""
    midpoints = (THRESHOLDS[1:] + THRESHOLDS[:-1]) / 2
    return np.searchsorted(midpoints, risk)


def find_threshold_bin(risk: np.ndarray) -> np.ndarray:
    """Return the index of the highest threshold that flags each risk. The threshold 1 flags no patient."""
    return np.minimum(THRESHOLDS.searchsorted(risk, "right") - 1, len(THRESHOLDS) - 2)


def compute_fold_histograms(
    outcome: np.ndarray,
    bins: np.ndarray,
    fold_indices: np.ndarray | int = 0,
    fold_count: int = 1,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    """Return one risk histogram per fold, shape `(fold_count, 2, n_thresholds)`.

    `bins` is from `find_threshold_bin`. With `weight`, a weight of 1 counts as `HISTOGRAM_UNITS_PER_PATIENT`.
    """
    bin_count = len(THRESHOLDS)
    units = None if weight is None else np.rint(weight * HISTOGRAM_UNITS_PER_PATIENT).clip(1)
    flat_indices = (2 * fold_indices + outcome) * bin_count + bins
    counts = np.bincount(flat_indices, units, fold_count * 2 * bin_count).reshape(fold_count, 2, bin_count)
    return counts[..., ::-1].cumsum(axis=-1, dtype=np.int32)[..., ::-1]


def compute_risk_histogram(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Return the cumulative histogram of `risk` by `outcome`, shape `(2, n_thresholds)`."""
    return compute_fold_histograms(outcome, find_threshold_bin(risk), weight=weight)[0]


def normalize_histograms(histograms: np.ndarray) -> np.ndarray:
    """Scale each risk histogram to a total of about `NORMALIZED_HISTOGRAM_TOTAL`, as integers."""
    totals = histograms[..., :1].sum(axis=-2, keepdims=True)
    return np.rint(NORMALIZED_HISTOGRAM_TOTAL * histograms / totals).astype(np.int32)


class Rates(NamedTuple):
    """A policy's sensitivity (α), specificity (β) and prevalence (μ), from which all its metrics are derived."""

    sensitivity: np.ndarray
    specificity: np.ndarray
    prevalence: np.ndarray

    @property
    def true_positive_share(self) -> np.ndarray:
        """Return the share of all patients who are resistant and are assigned DLM."""
        return self.sensitivity * self.prevalence

    @property
    def q(self) -> np.ndarray:
        """Return the paper's Q: the share of all patients whose regimen is effective. The name is an output key."""
        return self.true_positive_share + 1 - self.prevalence

    @property
    def c(self) -> np.ndarray:
        """Return the paper's C: the share of all patients who are false positives. The name is an output key."""
        return (1 - self.specificity) * (1 - self.prevalence)

    @property
    def dlm_share(self) -> np.ndarray:
        """Return the share of all patients who are assigned DLM."""
        return self.true_positive_share + self.c

    @property
    def f1(self) -> np.ndarray:
        """Return the F1 score."""
        return 2 * self.true_positive_share / (self.prevalence + self.true_positive_share + self.c)

    @property
    def mcc(self) -> np.ndarray:
        """Return the Matthews correlation coefficient, or 0 where it is undefined."""
        dlm_share = self.dlm_share
        variance_product = np.maximum(dlm_share * (1 - dlm_share) * self.prevalence * (1 - self.prevalence), 0)
        covariance = self.true_positive_share - dlm_share * self.prevalence
        return np.where(variance_product > 1e-12, covariance / np.sqrt(variance_product + 1e-300), 0.0)

    def compute_delta_net_benefit(self, trade_off: np.ndarray | float) -> np.ndarray:
        """Return ΔU, the net benefit per patient relative to FLQ for all."""
        return trade_off * self.true_positive_share - self.c

    def compute_dlm_for_all_benefit(self, trade_off: np.ndarray | float) -> np.ndarray:
        """Return the ΔU of DLM for all at this prevalence."""
        return trade_off * self.prevalence - (1 - self.prevalence)

    def compute_gain(self, trade_off: np.ndarray | float) -> np.ndarray:
        """Return ΔU relative to the better baseline: FLQ for all or DLM for all."""
        return self.compute_delta_net_benefit(trade_off) - np.maximum(self.compute_dlm_for_all_benefit(trade_off), 0)


RateMetric = Callable[[Rates], np.ndarray]


def build_baseline_rates(prevalence: float) -> Rates:
    """Return the rates of the two baselines: FLQ for all in row 0, DLM for all in row 1."""
    return Rates(np.array([[0.0], [1.0]]), np.array([[1.0], [0.0]]), np.array(prevalence))


def interpolate_rates(histograms: np.ndarray, thresholds: np.ndarray) -> Rates:
    """Return the rates at `thresholds`, shape `(..., len(thresholds))`, interpolated linearly between grid points."""
    left = find_threshold_bin(thresholds)
    fraction = (thresholds - THRESHOLDS[left]) / (THRESHOLDS[left + 1] - THRESHOLDS[left])
    totals = histograms[..., :1]
    left_counts = histograms[..., left]
    with np.errstate(invalid="ignore"):  # a resample may contain only one outcome class
        flagged_share = (left_counts + (histograms[..., left + 1] - left_counts) * fraction) / totals
    return Rates(flagged_share[..., 1, :], 1 - flagged_share[..., 0, :], totals[..., 1, :] / totals.sum(axis=-2))


def is_assigned_dlm(risk: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    """Return whether `risk` reaches `threshold`. A threshold of 1 corresponds to λ = 0, and never assigns DLM."""
    return (risk >= threshold) & (np.asarray(threshold) < 1)


def compute_observed_rates(outcome: np.ndarray, is_flagged: np.ndarray) -> Rates:
    """Return the rates of the decisions `is_flagged`, shape `(..., n_samples)`, against the boolean `outcome`."""
    sensitivity = is_flagged[..., outcome].mean(axis=-1)
    specificity = 1 - is_flagged[..., ~outcome].mean(axis=-1)
    return Rates(sensitivity, specificity, outcome.mean())


def find_best_threshold_indices(true_positive_share: np.ndarray, false_positive_share: np.ndarray) -> np.ndarray:
    """Return the paper's rule: for each λ, the index of the threshold that maximizes ΔU.

    Both arguments are evaluated on `THRESHOLDS`. Entry `i` of the result is for the λ whose calibrated threshold is
    `THRESHOLDS[i]`, so a change of setting only changes the entry to look up. Ties are resolved toward the calibrated
    threshold.
    """
    calibrated = THRESHOLDS[:, None]
    utility = (1 - calibrated) * true_positive_share - calibrated * false_positive_share
    is_optimal = utility >= utility.max(axis=1, keepdims=True) - 1e-12
    indices = np.where(is_optimal, np.abs(THRESHOLDS - calibrated), np.inf).argmin(axis=1)
    indices[0] = 0
    indices[-1] = len(THRESHOLDS) - 1
    return indices


def find_trade_off_ranges(mask: np.ndarray) -> list[tuple[float, float]]:
    """Return the first and last λ of each contiguous run of `TRADE_OFFS` on which `mask` is true."""
    padded_mask = np.concatenate([[0], mask, [0]])
    edges = np.flatnonzero(np.diff(padded_mask)).reshape(-1, 2)
    return [(float(TRADE_OFFS[start]), float(TRADE_OFFS[stop - 1])) for start, stop in edges]
