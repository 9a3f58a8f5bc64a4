"""Two estimators of performance, each returning replicates: Harrell's optimism correction, and held-out scoring."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from tbmodel.stats.calibration import (
    compute_brier_score,
    compute_clipped_logit,
    compute_tilt_weights,
    compute_weighted_mean,
    fit_calibration_line,
    solve_log_odds_offset,
)
from tbmodel.stats.discrimination import compute_mean_fold_auc
from tbmodel.stats.net_benefit import (
    THRESHOLDS,
    compute_fold_histograms,
    find_best_threshold_indices,
    find_threshold_bin,
    interpolate_rates,
)
from tbmodel.stats.splits import generate_patient_bootstraps, select_weights

REPLICATE_COUNT = 400
SCORE_NAMES = ("auc", "brier", "calibration_in_the_large", "calibration_intercept", "calibration_slope")


def compute_scores(
    outcome: np.ndarray, risk: np.ndarray, fold_indices: np.ndarray | None = None, weight: np.ndarray | None = None
) -> np.ndarray:
    """Return the metrics in `SCORE_NAMES` order, or all NaN unless `outcome` contains both classes."""
    if outcome.all() or not outcome.any():
        return np.full(len(SCORE_NAMES), np.nan)
    if fold_indices is None:
        fold_indices = np.zeros(len(risk), int)
    log_odds = logit(risk.clip(1e-12, 1 - 1e-12))
    auc = compute_mean_fold_auc(outcome, risk, fold_indices, weight)
    brier = compute_brier_score(outcome, risk, weight)
    calibration_in_the_large = solve_log_odds_offset(log_odds, compute_weighted_mean(outcome, weight), weight)
    intercept, slope = fit_calibration_line(outcome, log_odds, weight=weight)
    return np.array([auc, brier, calibration_in_the_large, intercept, slope])


def correct_optimism(apparent: np.ndarray, in_sample: np.ndarray, on_original: np.ndarray) -> np.ndarray:
    """Return replicates of `apparent` minus the optimism, as in section S4 of the paper's supplement.

    `in_sample` and `on_original` have one row per bootstrap model: its value on its sample and on the original data.
    """
    optimism = in_sample - on_original
    return apparent - np.concatenate([optimism.mean(axis=0, keepdims=True), optimism])


def find_corrected_threshold_indices(
    apparent: np.ndarray, in_sample: np.ndarray, on_original: np.ndarray
) -> np.ndarray:
    """Return the paper's rule (see `find_best_threshold_indices`) from risk histograms, corrected for optimism."""
    all_rates = [interpolate_rates(histograms, THRESHOLDS) for histograms in (apparent, in_sample, on_original)]
    true_positive_share = correct_optimism(*(rates.true_positive_share for rates in all_rates))[0]
    false_positive_share = correct_optimism(*(rates.c for rates in all_rates))[0]
    return find_best_threshold_indices(true_positive_share, false_positive_share)


def compute_auc_632_plus(apparent: float, out_of_bag: float) -> float:
    """Return Efron and Tibshirani's .632+ estimate, whose weight on `out_of_bag` rises with the overfitting rate."""
    out_of_bag = max(out_of_bag, 0.5)
    overfitting_rate = (apparent - out_of_bag) / (apparent - 0.5) if apparent > out_of_bag else 0.0
    weight = 0.632 / (1 - 0.368 * overfitting_rate)
    return (1 - weight) * apparent + weight * out_of_bag


def estimate_fitting_noise(risks: np.ndarray) -> float:
    """Return the fraction of the between-patient variance in log-odds that is estimation noise, by jackknife.

    `risks` has shape `(n_folds, n_samples)`: each fold's model evaluated on every patient.
    """
    fold_count = len(risks)
    if fold_count == 1:
        return 0.0
    log_odds = compute_clipped_logit(risks)
    if not np.ptp(log_odds, axis=1).all():
        return 1.0
    mean_correlation = np.corrcoef(log_odds)[np.triu_indices(fold_count, 1)].mean()
    return float(np.clip((fold_count - 1) * (1 - mean_correlation), 0, 1))


class HeldOutPredictions(NamedTuple):
    """Risks from models not trained on the patient: one cross-validation repeat, or an external register."""

    risk: np.ndarray  # (n_samples,)
    fold_indices: np.ndarray  # (n_samples,)
    threshold_indices: np.ndarray | None = None  # (n_folds, n_thresholds): the paper's rule, fitted in each fold
    fitting_noise: float = 0.0  # see `estimate_fitting_noise`

    @classmethod
    def from_fold_risks(
        cls, risks: np.ndarray, fold_indices: np.ndarray, threshold_indices: np.ndarray | None = None
    ) -> HeldOutPredictions:
        """Select each patient's held-out risk from `risks`, shape `(n_folds, n_samples)`."""
        return cls(
            risks[fold_indices, np.arange(len(fold_indices))],
            fold_indices,
            threshold_indices,
            estimate_fitting_noise(risks),
        )


class HeldOutReplicates(NamedTuple):
    """Replicates of the held-out scores and risk histograms; row 0 of each array is the point estimate."""

    scores: np.ndarray
    histograms: np.ndarray
    rule_histograms: np.ndarray  # counts flagged under `threshold_indices`; equal to `histograms` if that is None


def bootstrap_held_out_predictions(
    outcome: np.ndarray,
    patient_indices: np.ndarray,
    predictions: HeldOutPredictions,
    replicate_count: int,
    rng: np.random.Generator,
    weight: np.ndarray | None = None,
    forecast_sd: float = 0.0,
) -> HeldOutReplicates:
    """Score `predictions` on all patients, then on `replicate_count` bootstrap samples of them.

    In cross-validation each patient tests one model and trains the others, so estimation noise enters the variance
    twice, and a plain bootstrap captures it once. The samples are made smaller to compensate.

    With `forecast_sd`, each sample is also reweighted by a normal forecast error of that SD, in log-odds.
    """
    risk, fold_indices, threshold_indices, fitting_noise = predictions
    bins = find_threshold_bin(risk)
    fold_count = int(fold_indices.max()) + 1

    def score_rows(rows: np.ndarray, forecast_error: float) -> tuple[np.ndarray, ...]:
        row_weight = select_weights(weight, rows)
        if forecast_error:
            row_weight = row_weight * compute_tilt_weights(outcome[rows], risk[rows], forecast_error)
        histograms = compute_fold_histograms(outcome[rows], bins[rows], fold_indices[rows], fold_count, row_weight)
        rule_histograms = histograms
        if threshold_indices is not None:
            rule_histograms = np.take_along_axis(histograms, threshold_indices[:, None, :], axis=2)
        scores = compute_scores(outcome[rows], risk[rows], fold_indices[rows], row_weight)
        return scores, histograms.sum(axis=0), rule_histograms.sum(axis=0)

    samples = generate_patient_bootstraps(patient_indices, rng, sample_fraction=1 / (1 + fitting_noise))
    forecast_errors = rng.normal(0, forecast_sd, replicate_count) if forecast_sd else np.zeros(replicate_count)
    results = [score_rows(np.arange(len(risk)), 0)]
    results += [score_rows(next(samples), forecast_error) for forecast_error in forecast_errors]
    return HeldOutReplicates(*(np.array(values) for values in zip(*results, strict=True)))


def combine_repeats(repeats: list[HeldOutReplicates]) -> HeldOutReplicates:
    """Merge cross-validation repeats: average the point estimates (sum, for histograms) and concatenate the replicates.

    Each replicate comes from a single repeat, so the intervals cover the variance of both patients and splits.
    """

    def merge_arrays(arrays: list[np.ndarray], divisor: int | None = None) -> np.ndarray:
        estimate_sum = np.sum([array[:1] for array in arrays], axis=0)
        point_estimate = estimate_sum / divisor if divisor else estimate_sum
        return np.concatenate([point_estimate, *(array[1:] for array in arrays)])

    return HeldOutReplicates(
        merge_arrays([repeat.scores for repeat in repeats], len(repeats)),
        merge_arrays([repeat.histograms for repeat in repeats]).astype(np.int32),
        merge_arrays([repeat.rule_histograms for repeat in repeats]).astype(np.int32),
    )


def count_replicates_per_repeat(repeat_count: int) -> int:
    """Return the number of replicates per repeat that gives at least `REPLICATE_COUNT` in estimate_sum."""
    return -(-REPLICATE_COUNT // repeat_count)
