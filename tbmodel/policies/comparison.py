"""Expected treatment outcomes of each policy for a programme's patients, at one λ."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tbmodel.caching import cache_per_object
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import ComparisonOutcome, Policy, compare_with_baselines
from tbmodel.stats.intervals import Estimate
from tbmodel.stats.net_benefit import TRADE_OFFS, Rates

_SUPPLY_TOLERANCE = 1e-9  # absorbs floating-point error in comparisons with the DLM supply


class RapidTest(NamedTuple):
    """The accuracy of a rapid FLQ resistance test, as fractions. The defaults describe Xpert MTB/XDR."""

    sensitivity: float = 0.94
    specificity: float = 0.98


class ProgrammeResources(NamedTuple):
    """The DLM supply and the rapid test that are available to a programme."""

    dlm_supply: float = 1.0  # fraction of patients for whom DLM is available
    rapid_test: RapidTest = RapidTest()


class OutcomeCounts(NamedTuple):
    """A confusion matrix in whole patients, where positive means assigned DLM. The counts sum to the caseload."""

    true_negatives: int  # susceptible, given an FLQ
    true_positives: int  # resistant, given DLM
    false_positives: int  # susceptible, given DLM
    false_negatives: int  # resistant, given an FLQ

    @property
    def effective_treatment_count(self) -> int:
        """Return the number of patients who receive an effective drug."""
        return self.true_negatives + self.dlm_course_count

    @property
    def dlm_course_count(self) -> int:
        """Return the number of patients who receive DLM."""
        return self.true_positives + self.false_positives

    def compute_delta_net_benefit(self, trade_off: float) -> float:
        """Return the net benefit over FLQ for all, in patients.

        It is computed from the rounded counts, so that a reader can reproduce it from the displayed table.
        """
        resistant_count = self.true_positives + self.false_negatives
        susceptible_count = self.true_negatives + self.false_positives
        patient_count = sum(self)
        rates = _build_rates(
            sensitivity=self.true_positives / max(resistant_count, 1),
            specificity=self.true_negatives / max(susceptible_count, 1),
            prevalence=resistant_count / patient_count,
        )
        return float(rates.compute_delta_net_benefit(trade_off)) * patient_count


def _build_rates(sensitivity: float, specificity: float, prevalence: float) -> Rates:
    return Rates(np.asarray(sensitivity), np.asarray(specificity), np.asarray(prevalence))


@dataclass(frozen=True)
class PolicyComparison:
    """The model, both baselines and the rapid test, compared at one λ. Gains are in net benefit per patient."""

    trade_off: float
    resources: ProgrammeResources
    effective_trade_off: float  # the λ whose p* is applied; below `trade_off` if the DLM supply binds
    threshold: float
    prevalence: float
    accuracy: dict[Policy, tuple[float, float]]  # (sensitivity, specificity)
    outcome: ComparisonOutcome
    best_policy: Policy | None  # None if `outcome` is UNDECIDED
    baseline: Policy  # the reference baseline
    gain_over_baseline: Estimate
    gain_over_best_baseline: Estimate  # over the better baseline of each replicate
    is_borderline: bool  # `baseline` is the best policy, but enough replicates prefer the other baseline

    def compute_outcome_counts(self, patient_count: int) -> dict[Policy, OutcomeCounts]:
        """Return each policy's expected outcomes among `patient_count` patients."""
        return {policy: self._count_outcomes(policy, patient_count) for policy in self.accuracy}

    def _count_outcomes(self, policy: Policy, patient_count: int) -> OutcomeCounts:
        sensitivity, specificity = self.accuracy[policy]
        resistant_count = round(patient_count * self.prevalence)
        susceptible_count = patient_count - resistant_count
        true_positives = round(sensitivity * resistant_count)
        false_positives = susceptible_count - round(specificity * susceptible_count)
        if not self.exceeds_supply(policy):  # rounding must not take a feasible policy over the supply
            available_courses = int(self.resources.dlm_supply * patient_count + _SUPPLY_TOLERANCE)
            true_positives = min(true_positives, available_courses)
            false_positives = min(false_positives, available_courses - true_positives)
        return OutcomeCounts(
            true_negatives=susceptible_count - false_positives,
            true_positives=true_positives,
            false_positives=false_positives,
            false_negatives=resistant_count - true_positives,
        )

    def exceeds_supply(self, policy: Policy) -> bool:
        """Return whether `policy` assigns DLM to a larger fraction of patients than `resources.dlm_supply`."""
        rates = _build_rates(*self.accuracy[policy], self.prevalence)
        return bool(rates.dlm_share > self.resources.dlm_supply + _SUPPLY_TOLERANCE)

    def _scale_gain_per_100(self, gain: Estimate, baselines: list[Policy]) -> Estimate:
        """Scale `gain` to 100 patients, with a value that equals the difference of two rounded rows of the table."""
        rounded_benefits = {
            policy: round(counts.compute_delta_net_benefit(self.trade_off) / 10, 1)
            for policy, counts in self.compute_outcome_counts(1000).items()
        }
        value = rounded_benefits[Policy.MODEL] - max(rounded_benefits[baseline] for baseline in baselines)
        return Estimate(value, min(value, 100 * gain.low), max(value, 100 * gain.high))

    @property
    def gain_over_baseline_per_100(self) -> Estimate:
        """Return the model's gain over `baseline` per 100 patients."""
        return self._scale_gain_per_100(self.gain_over_baseline, [self.baseline])

    @property
    def gain_over_best_baseline_per_100(self) -> Estimate:
        """Return the model's gain per 100 patients over the best baseline that the DLM supply allows."""
        baselines = [policy for policy in (Policy.FLQ_FOR_ALL, Policy.DLM_FOR_ALL) if not self.exceeds_supply(policy)]
        return self._scale_gain_per_100(self.gain_over_best_baseline, baselines)


@cache_per_object(max_size=512)
def compare_policies(
    model: AdjustedModel,
    trade_off: float,
    resources: ProgrammeResources | None = None,
    rule: ThresholdRule | None = None,
) -> PolicyComparison:
    """Compare all policies at λ = `trade_off`. The defaults are a full DLM supply and `model.rule`."""
    resources = resources or ProgrammeResources()
    rule = rule or model.rule
    comparison = compare_with_baselines(model.curves, rule, np.array([trade_off]), resources.dlm_supply)
    rates = comparison.rates
    best_value = comparison.best_policies[0]
    best_policy = Policy(best_value) if best_value else None
    baseline = Policy.DLM_FOR_ALL if comparison.is_baseline_dlm[0] else Policy.FLQ_FOR_ALL
    return PolicyComparison(
        trade_off=trade_off,
        resources=resources,
        effective_trade_off=float(comparison.effective_trade_offs[0]),
        threshold=float(model.curves.compute_thresholds(comparison.effective_trade_offs, rule)[0]),
        prevalence=float(rates.prevalence[0, 0]),
        accuracy={
            Policy.MODEL: (float(rates.sensitivity[0, 0]), float(rates.specificity[0, 0])),
            Policy.FLQ_FOR_ALL: (0.0, 1.0),
            Policy.DLM_FOR_ALL: (1.0, 0.0),
            Policy.RAPID_TEST: (resources.rapid_test.sensitivity, resources.rapid_test.specificity),
        },
        outcome=ComparisonOutcome(comparison.outcomes[0]),
        best_policy=best_policy,
        baseline=baseline,
        gain_over_baseline=comparison.gain_over_baseline.get_estimate(0),
        gain_over_best_baseline=comparison.gain_over_best_baseline.get_estimate(0),
        is_borderline=best_policy == baseline and bool(comparison.is_baseline_borderline[0]),
    )


def find_trade_off_for_sensitivity(model: AdjustedModel, min_sensitivity: float) -> float | None:
    """Return the smallest λ in TRADE_OFFS at which the model reaches `min_sensitivity`, or None if none does."""
    sensitivities = model.curves.compute_operating_points(TRADE_OFFS, model.rule).sensitivity[0]
    is_sufficient = sensitivities >= min_sensitivity
    return float(TRADE_OFFS[is_sufficient.argmax()]) if is_sufficient.any() else None
