"""The expected value of a rapid test, and the allocation of a limited number of tests."""

import numpy as np

from tbmodel.planning.assumptions import Assumptions

MIN_TEST_VALUE = 1e-12


def compute_test_value(
    risk: np.ndarray, dlm_fraction: np.ndarray, trade_off: float, assumptions: Assumptions
) -> np.ndarray:
    """Return the expected gain from one rapid test at each `risk`.

    The gain is the net benefit over the initial drug for the aim "regimen", and the probability of detecting
    resistance for the aim "find". `dlm_fraction` is the fraction of patients who start on DLM. For a perfect test and
    an initial drug chosen at p*, the net benefit is min(λp, 1 − p).
    """
    sensitivity = assumptions.sensitivity / 100
    false_positive_rate = 1 - assumptions.specificity / 100
    result_rate = 1 - assumptions.no_result / 100
    if assumptions.aim == "find":
        return result_rate * sensitivity * risk
    benefit = trade_off * risk * (sensitivity - dlm_fraction)
    harm = (1 - risk) * (false_positive_rate - dlm_fraction)
    return result_rate * (benefit - harm)


class AllocationQueue:
    """Patient groups in descending order of test value. Groups that gain nothing from a test are excluded.

    All tests cost the same, so this greedy order maximises the gain for any number of tests.
    """

    def __init__(self, group_sizes: np.ndarray, test_values: np.ndarray) -> None:
        """Sort the groups. `group_sizes` and `test_values` have the same shape, with one entry per group."""
        self._group_sizes = group_sizes
        flat_values = test_values.ravel()
        eligible_indices = np.flatnonzero((flat_values > MIN_TEST_VALUE) & (group_sizes.ravel() > 0))
        self._sorted_indices = eligible_indices[np.argsort(-flat_values[eligible_indices], kind="stable")]
        self._cumulative_sizes = self._compute_cumulative_sum(group_sizes)

    def _compute_cumulative_sum(self, amounts: np.ndarray) -> np.ndarray:
        """Return the cumulative sum of `amounts` in queue order, with a leading 0."""
        return np.append(0, amounts.ravel()[self._sorted_indices].cumsum())

    @property
    def patient_count(self) -> float:
        """Total size of the groups in the queue."""
        return float(self._cumulative_sizes[-1])

    def compute_tested_fraction(self, test_count: float) -> np.ndarray:
        """Return the fraction of each group that `test_count` tests cover, in the shape of `group_sizes`."""
        remaining_tests = test_count - self._cumulative_sizes[:-1]
        sorted_sizes = self._group_sizes.ravel()[self._sorted_indices]
        tested_fraction = np.zeros(self._group_sizes.size)
        tested_fraction[self._sorted_indices] = (remaining_tests / sorted_sizes).clip(0, 1)
        return tested_fraction.reshape(self._group_sizes.shape)

    def sum_over_tested(self, amounts: np.ndarray, test_counts: np.ndarray) -> np.ndarray:
        """Sum the per-group `amounts`, weighted by each group's tested fraction, for each of `test_counts`."""
        return np.interp(test_counts, self._cumulative_sizes, self._compute_cumulative_sum(amounts))


def apportion_total(weights: np.ndarray, total: int) -> np.ndarray:
    """Split `total` into integers proportional to `weights`, by largest remainder. All-zero weights give zeros."""
    quotas = weights * total / weights.sum() if weights.sum() > 0 else np.zeros(len(weights))
    counts = np.floor(quotas).astype(int)
    shortfall = round(quotas.sum()) - counts.sum()
    indices_by_remainder = np.argsort(counts - quotas, kind="stable")
    counts[indices_by_remainder[:shortfall]] += 1
    return counts
