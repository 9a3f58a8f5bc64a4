"""Statistics for a multi-reader multi-case study."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from tbmodel.stats.intervals import Estimate, compute_wilson_interval

DIAGNOSTIC_METRICS = ("accuracy", "sensitivity", "specificity", "ppv", "npv")
MIN_READERS = 3


def compute_diagnostic_metrics(truth: np.ndarray, prediction: np.ndarray) -> dict[str, Estimate | None]:
    """Return each of `DIAGNOSTIC_METRICS` with its Wilson interval, or None if its denominator is 0."""
    is_correct = truth == prediction
    denominator_masks = (np.ones(len(truth), bool), truth, ~truth, prediction, ~prediction)
    return {
        name: compute_wilson_interval(int(is_correct[mask].sum()), int(mask.sum())) if mask.any() else None
        for name, mask in zip(DIAGNOSTIC_METRICS, denominator_masks, strict=True)
    }


def compute_reader_mean_interval(proportions: np.ndarray) -> Estimate | None:
    """Return the mean of one proportion per reader with its t interval, or None for fewer than two readers."""
    reader_count = len(proportions)
    if reader_count < 2:
        return None
    mean = proportions.mean()
    half_width = stdtrit(reader_count - 1, 0.975) * proportions.std(ddof=1) / np.sqrt(reader_count)
    return Estimate(float(mean), max(0.0, float(mean - half_width)), min(1.0, float(mean + half_width)))


class AssistanceEffect(NamedTuple):
    """The effect of model assistance on readers' accuracy."""

    accuracy_difference: Estimate  # assisted minus unassisted
    p_value: float  # two-sided


def _fit_two_way_fixed_effects(
    reader: np.ndarray, case: np.ndarray, is_assisted: np.ndarray, is_correct: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the assistance coefficient under reader and case fixed effects, and each reading's influence on it.

    The coefficient is NaN if `is_assisted` is collinear with the fixed effects.
    """
    counts = np.zeros((case.max() + 1, reader.max() + 1))
    np.add.at(counts, (case, reader), 1)
    case_counts = counts.sum(axis=1).clip(1)
    # The normal equations of the reader effects, after eliminating the case effects.
    normal_matrix = np.diag(counts.sum(axis=0)) - counts.T @ (counts / case_counts[:, None])
    normal_inverse = np.linalg.pinv(normal_matrix, 1e-9, hermitian=True)

    def subtract_case_means(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(case, values) / case_counts)[case]

    def residualize(values: np.ndarray) -> np.ndarray:
        centred = subtract_case_means(values)
        reader_effects = normal_inverse @ np.bincount(reader, centred)
        return centred - subtract_case_means(reader_effects[reader])

    x = residualize(is_assisted)
    y = residualize(is_correct)
    if x @ x < 1e-6:
        return np.nan, x
    effect = x @ y / (x @ x)
    return float(effect), x * (y - effect * x) / (x @ x)


def estimate_assistance_effect(
    reader: np.ndarray, case: np.ndarray, is_assisted: np.ndarray, is_correct: np.ndarray
) -> AssistanceEffect | None:
    """Estimate the effect of assistance on accuracy, with both readers and cases treated as random samples.

    All arguments have shape `(n_readings,)`; `reader` and `case` are codes from 0. As in Obuchowski and Rockette's
    method, the variance is the between-reader variance (by jackknife) plus the covariance from shared cases, if
    positive, with Hillis's degrees of freedom. Returns None for fewer than `MIN_READERS` readers, or if the
    between-reader variance is zero or undefined.
    """
    reader_count = reader.max() + 1
    if reader_count < MIN_READERS:
        return None
    effect, influence = _fit_two_way_fixed_effects(reader, case, is_assisted, is_correct)
    jackknife_effects = []
    for omitted_reader in range(reader_count):
        mask = reader != omitted_reader
        jackknife_effect, _ = _fit_two_way_fixed_effects(reader[mask], case[mask], is_assisted[mask], is_correct[mask])
        jackknife_effects.append(jackknife_effect)
    reader_variance = (reader_count - 1) * np.var(jackknife_effects)
    if not reader_variance > 1e-15:
        return None
    case_covariance = np.sum(np.bincount(case, influence) ** 2) - influence @ influence
    variance = reader_variance + max(case_covariance, 0)
    max_degrees_of_freedom = max(case.max(), reader_count - 1)
    degrees_of_freedom = min((reader_count - 1) * (variance / reader_variance) ** 2, max_degrees_of_freedom)
    half_width = float(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance))
    p_value = float(2 * stdtr(degrees_of_freedom, -abs(effect) / np.sqrt(variance)))
    return AssistanceEffect(Estimate(effect, effect - half_width, effect + half_width), p_value)
