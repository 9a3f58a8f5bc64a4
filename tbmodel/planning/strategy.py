"""A rule for the initial drug and a testing order, with their expected totals at any test count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tbmodel.planning.allocation import AllocationQueue, compute_test_value
from tbmodel.planning.area import RiskDistribution
from tbmodel.planning.assumptions import Assumptions
from tbmodel.planning.pathways import STRATA_SHAPE, compute_patient_moments
from tbmodel.stats.net_benefit import is_assigned_dlm


@dataclass(frozen=True, eq=False)
class Strategy:
    """Treatment thresholds and test allocation for an annual caseload.

    Patients with suspected resistance are not scored by the model: they start on the FLQ, and are tested first.
    """

    distribution: RiskDistribution
    thresholds: np.ndarray  # per area, the minimum risk for starting on DLM: 1 selects nobody, 0 everybody
    trade_off: float
    assumptions: Assumptions
    caseload: int
    dlm_fill_rate: float = 1.0  # fraction of patients with an indication for DLM who receive it

    @property
    def suspected_count(self) -> float:
        """Expected number of patients with suspected resistance."""
        return self.caseload * self.assumptions.suspected / 100

    @property
    def candidate_count(self) -> float:
        """Expected number of other patients eligible for a test: for the aim "regimen", those on a longer regimen."""
        eligible_fraction = 1 if self.assumptions.aim == "find" else self.assumptions.longer / 100
        return (self.caseload - self.suspected_count) * eligible_fraction

    @cached_property
    def dlm_fraction(self) -> np.ndarray:
        """Fraction of each risk bin that starts on DLM, shape `(n_areas, n_bins)`."""
        return self.distribution.compute_fraction_above(self.thresholds)

    @cached_property
    def displayed_dlm_mask(self) -> np.ndarray:
        """Whether each bin's displayed risk reaches its area's threshold, shape `(n_areas, n_bins)`."""
        return is_assigned_dlm(self.distribution.displayed_risks, self.thresholds[:, None])

    @cached_property
    def queue(self) -> AllocationQueue:
        """Risk bins ordered by the test value at their displayed risk. Gains are computed from out-of-sample data."""
        test_values = compute_test_value(
            self.distribution.displayed_risks, self.displayed_dlm_mask, self.trade_off, self.assumptions
        )
        group_sizes = self.candidate_count * self.distribution.patient_fractions.sum(axis=0)
        return AllocationQueue(group_sizes, test_values)

    @property
    def max_useful_tests(self) -> float:
        """Test count beyond which an additional test has no expected gain."""
        return self.suspected_count + self.queue.patient_count

    def compute_tested_fraction(self, test_count: float) -> np.ndarray:
        """Return the tested fraction of each bin, shape `(n_areas, n_bins)`, after suspected patients are tested."""
        return self.queue.compute_tested_fraction(test_count - self.suspected_count)

    def count_strata(
        self, scored_fractions: np.ndarray, caseload_fraction: np.ndarray | float, test_count: np.ndarray | float
    ) -> np.ndarray:
        """Return the expected patient count in each stratum, shape `(..., n_strata)`.

        `scored_fractions` is the distribution of the patients without suspected resistance, with the axes
        `(..., resistant, on DLM, tested)`. `caseload_fraction` is each entry's fraction of the national caseload.
        """
        longer_fraction = self.assumptions.longer / 100
        scored_count = self.caseload - self.suspected_count
        counts = np.zeros((*scored_fractions.shape[:-3], *STRATA_SHAPE))
        counts[..., 1, :, :, :] = scored_count * longer_fraction * scored_fractions
        if self.assumptions.aim == "find":
            counts[..., 0, :, :, :] = scored_count * (1 - longer_fraction) * scored_fractions

        # Patients with suspected resistance start on the FLQ, which is index 0 of the DLM axis.
        tested_count = np.minimum(test_count, self.suspected_count)
        untested_count = self.suspected_count - tested_count
        counts_by_test_status = np.stack(
            np.broadcast_arrays(caseload_fraction * untested_count, caseload_fraction * tested_count), axis=-1
        )
        prevalence = self.assumptions.suspected_resistant / 100
        regimen_outcome_fractions = np.outer([1 - longer_fraction, longer_fraction], [1 - prevalence, prevalence])
        counts[..., 0, :] += regimen_outcome_fractions[:, :, None] * counts_by_test_status[..., None, None, :]
        return counts.reshape(*scored_fractions.shape[:-3], -1)

    def compute_totals(self, stratum_counts: np.ndarray) -> dict[str, np.ndarray]:
        """Sum each quantity of `compute_patient_moments` over `stratum_counts`.

        The additional key "net_benefit" is relative to FLQ for all without tests.
        """
        moments_by_name = compute_patient_moments(self.assumptions, self.dlm_fill_rate)
        totals = {name: stratum_counts @ moments.mean for name, moments in moments_by_name.items()}
        totals["net_benefit"] = self.trade_off * totals["dlm_needed"] - totals["dlm_needless"]
        return totals

    def compute_random_tested_fraction(self, test_count: np.ndarray | float) -> np.ndarray:
        """Return the fraction of candidates tested under random allocation, after suspected patients are tested."""
        return np.clip((test_count - self.suspected_count) / max(self.candidate_count, 1e-9), 0, 1)

    def compute_expected_totals(self, test_counts: np.ndarray, at_random: bool = False) -> dict[str, np.ndarray]:
        """Return the point estimate of the national totals at each of `test_counts`.

        If `at_random`, allocate the tests at random instead of by `queue`.
        """
        groups = [
            outcome_fractions * drug_fraction
            for outcome_fractions in self.distribution.patient_fractions
            for drug_fraction in (1 - self.dlm_fraction, self.dlm_fraction)
        ]
        group_fractions = np.array([group.sum() for group in groups])
        if at_random:
            tested_fractions = self.compute_random_tested_fraction(test_counts)[:, None] * group_fractions
        else:
            remaining_tests = test_counts - self.suspected_count
            tested_fractions = np.column_stack([self.queue.sum_over_tested(group, remaining_tests) for group in groups])
        scored_fractions = np.stack([group_fractions - tested_fractions, tested_fractions], axis=-1)
        return self.compute_totals(self.count_strata(scored_fractions.reshape(-1, 2, 2, 2), 1.0, test_counts))
