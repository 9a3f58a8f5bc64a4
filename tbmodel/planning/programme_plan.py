"""A programme's annual plan: the policy for untested patients and the allocation of tests, within the DLM supply."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tbmodel.planning.allocation import apportion_total
from tbmodel.planning.area import PlanningArea
from tbmodel.planning.assumptions import Assumptions
from tbmodel.planning.strategy import Strategy
from tbmodel.policies.baselines import Policy, compare_with_baselines
from tbmodel.stats.intervals import Estimate, compute_percentile_interval
from tbmodel.stats.net_benefit import TRADE_OFFS, compute_calibrated_threshold

DEFAULT_CASELOAD = 100
RAKING_ITERATIONS = 25
RAKING_FLOOR = 1e-6
MIN_REPORTED_DIFFERENCE = 0.5  # net benefit per year
MIN_TEST_UTILIZATION = 0.9


class TestingRule(NamedTuple):
    """Risk cut-offs for testing: at least `min_risk` for patients on the FLQ, at most `max_risk` for those on DLM.

    Risks are rounded to whole percent, as on the Patient page. A cut-off of None selects nobody on that drug.
    """

    min_risk: float | None
    max_risk: float | None
    is_drug_independent: bool = False  # if True, `min_risk` applies to all patients

    def is_tested(self, risk: np.ndarray, is_on_dlm: np.ndarray) -> np.ndarray:
        """Return a mask of the entries of `risk` that the rule selects for testing."""
        rounded_risk = risk.round(2)
        meets_minimum = rounded_risk >= (np.inf if self.min_risk is None else self.min_risk)
        if self.is_drug_independent:
            return meets_minimum
        meets_maximum = rounded_risk <= (-np.inf if self.max_risk is None else self.max_risk)
        return np.where(is_on_dlm, meets_maximum, meets_minimum)


def _rake_to_national_totals(regional: np.ndarray, national: np.ndarray) -> np.ndarray:
    """Scale `regional` by iterative proportional fitting, so that regions keep their totals and sum to `national`.

    `regional` has shape `(1 + n_replicates, 2, n_regions, n_choices)`, and `national` lacks the region axis.
    """
    region_totals = regional.sum(axis=-1, keepdims=True)
    choice_totals = national[:, :, None, :]
    seed_table = regional + RAKING_FLOOR * region_totals

    def compute_choice_factors(region_factors: np.ndarray) -> np.ndarray:
        return choice_totals / (region_factors.swapaxes(2, 3) @ seed_table).clip(1e-300)

    region_factors = np.ones_like(region_totals)
    for _iteration in range(RAKING_ITERATIONS):
        choice_factors = compute_choice_factors(region_factors)
        region_factors = region_totals / (seed_table @ choice_factors.swapaxes(2, 3)).clip(1e-300)
    return seed_table * region_factors * compute_choice_factors(region_factors)


@dataclass(frozen=True, eq=False)
class ProgrammePlan:
    """The strategy selected for a planning area, with its national and regional annual totals."""

    area: PlanningArea
    strategy: Strategy
    best_policies: np.ndarray  # per decision area: a Policy, or "" if inconclusive, in which case the model applies
    effective_trade_off: float  # λ used for recommendations: below `trade_off` if the DLM supply is binding

    @property
    def assumptions(self) -> Assumptions:
        """The programme's planning assumptions."""
        return self.strategy.assumptions

    @property
    def trade_off(self) -> float:
        """The programme's λ, at which net benefit is measured."""
        return self.strategy.trade_off

    @property
    def caseload(self) -> int:
        """RR-TB patients per year."""
        return self.strategy.caseload

    @property
    def is_caseload_known(self) -> bool:
        """Whether `caseload` comes from the assumptions or the data, rather than `DEFAULT_CASELOAD`."""
        return bool(self.assumptions.caseload or self.area.regions.caseload)

    @property
    def dlm_supply(self) -> int | None:
        """DLM courses available per year, or None if unlimited."""
        if self.assumptions.supply is None:
            return None
        return int(self.caseload * self.assumptions.supply / 100 + 1e-9)

    @cached_property
    def test_count(self) -> int:
        """Number of tests that the plan allocates: those available, up to the number that has an expected gain."""
        return min(self.assumptions.available_test_count, int(self.strategy.max_useful_tests + 0.5))

    @cached_property
    def expected_totals(self) -> dict[str, float]:
        """Point estimate of each national annual total, by quantity name."""
        totals = self.strategy.compute_expected_totals(np.array([self.test_count]))
        return {name: float(values[0]) for name, values in totals.items()}

    @cached_property
    def _tested_fraction(self) -> np.ndarray:
        return self.strategy.compute_tested_fraction(self.test_count)

    def count_required_tests(self, rule: TestingRule) -> float:
        """Return the expected number of tests per year under `rule`, including those for suspected resistance."""
        strategy = self.strategy
        is_tested = rule.is_tested(strategy.distribution.displayed_risks, strategy.displayed_dlm_mask)
        tested_fraction = float(strategy.distribution.patient_fractions[:, is_tested].sum())
        return strategy.suspected_count + strategy.candidate_count * tested_fraction

    def _build_testing_rule(self, inward_offset: float) -> TestingRule:
        """Return the cut-offs of the tested bins, narrowed by `inward_offset` and rounded to whole percent."""
        risks = self.strategy.distribution.displayed_risks
        is_tested = self._tested_fraction > 0
        if self.assumptions.aim == "find":
            min_risk = round(float(risks[is_tested].min()) + inward_offset, 2) if is_tested.any() else None
            return TestingRule(min_risk, None, is_drug_independent=True)
        is_on_dlm = self.strategy.displayed_dlm_mask
        flq_risks = risks[is_tested & ~is_on_dlm]
        dlm_risks = risks[is_tested & is_on_dlm]
        min_risk = round(float(flq_risks.min()) + inward_offset, 2) if flq_risks.size else None
        max_risk = round(float(dlm_risks.max()) - inward_offset, 2) if dlm_risks.size else None
        return TestingRule(min_risk, max_risk)

    @cached_property
    def testing_rule(self) -> TestingRule:
        """The allocation as risk cut-offs: rounded to nearest, or outward if that would leave tests unused."""
        nearest_rule = self._build_testing_rule(inward_offset=0.005)
        if self.count_required_tests(nearest_rule) >= MIN_TEST_UTILIZATION * self.test_count:
            return nearest_rule
        return self._build_testing_rule(inward_offset=0.0)

    @property
    def is_every_candidate_tested(self) -> bool:
        """Whether `test_count` covers all patients who are eligible for a test."""
        return self.test_count >= self.strategy.suspected_count + self.strategy.candidate_count - 0.5

    @cached_property
    def _choice_fractions(self) -> np.ndarray:
        return self.strategy.distribution.compute_choice_fractions(self.strategy.dlm_fraction, self._tested_fraction)

    @cached_property
    def national_stratum_counts(self) -> np.ndarray:
        """Patients per year in each stratum, shape `(1 + n_replicates, n_strata)`."""
        return self.strategy.count_strata(self._choice_fractions.sum(axis=2), 1.0, self.test_count)

    def _disaggregate_choice_fractions(self) -> np.ndarray:
        """Apply the national threshold and tested fractions in each region, and rake to the national fractions."""
        regional = self.area.regional_distribution
        national = self.strategy.distribution
        thresholds = np.full(len(regional.caseload_fraction), self.strategy.thresholds[0])
        dlm_fraction = regional.compute_fraction_above(thresholds)
        has_patients = national.patient_fractions.sum(axis=0)[0] > 0
        tested_fraction = np.interp(
            regional.displayed_risks, national.displayed_risks[0, has_patients], self._tested_fraction[0, has_patients]
        )
        unraked_fractions = regional.compute_choice_fractions(dlm_fraction, tested_fraction)
        raked_fractions = _rake_to_national_totals(
            unraked_fractions.reshape(*unraked_fractions.shape[:3], 4),
            self._choice_fractions.reshape(*self._choice_fractions.shape[:2], 4),
        )
        return raked_fractions.reshape(unraked_fractions.shape)

    @cached_property
    def regional_stratum_counts(self) -> np.ndarray:
        """`national_stratum_counts` split by region, shape `(1 + n_replicates, n_regions, n_strata)`."""
        regional = self.area.regional_distribution
        if regional is self.strategy.distribution:
            choice_fractions = self._choice_fractions
        else:
            choice_fractions = self._disaggregate_choice_fractions()
        return self.strategy.count_strata(choice_fractions.swapaxes(1, 2), regional.caseload_fraction, self.test_count)

    @cached_property
    def regional_caseloads(self) -> np.ndarray:
        """Integer caseload of each region. The entries sum to `caseload`."""
        return apportion_total(self.area.regions.patient_share, self.caseload)

    @cached_property
    def regional_test_counts(self) -> np.ndarray:
        """Integer number of tests for each region. The entries sum to `test_count`."""
        expected_tests = self.strategy.compute_totals(self.regional_stratum_counts[0])["tests"]
        return apportion_total(expected_tests, self.test_count)

    @property
    def objective(self) -> str:
        """Name of the total that the allocation of tests maximises."""
        return "found" if self.assumptions.aim == "find" else "net_benefit"

    @cached_property
    def _gain_replicates(self) -> tuple[np.ndarray, np.ndarray]:
        """Replicates of the gain in `objective` over no tests: for the planned allocation, and for a random one."""
        strategy = self.strategy
        initial_drug_fractions = self._choice_fractions.sum(axis=(2, 4))[..., None]

        def compute_random_objective(tested_fraction: float, test_count: int) -> np.ndarray:
            scored_fractions = initial_drug_fractions * [1 - tested_fraction, tested_fraction]
            return strategy.compute_totals(strategy.count_strata(scored_fractions, 1.0, test_count))[self.objective]

        random_fraction = float(strategy.compute_random_tested_fraction(self.test_count))
        untested_objective = compute_random_objective(0.0, 0)
        random_objective = compute_random_objective(random_fraction, self.test_count)
        planned_objective = strategy.compute_totals(self.national_stratum_counts)[self.objective]
        return planned_objective - untested_objective, random_objective - untested_objective

    @property
    def allocation_gain(self) -> Estimate:
        """Gain in `objective` from the tests as allocated, over no tests."""
        planned_gain, _random_gain = self._gain_replicates
        return compute_percentile_interval(planned_gain)

    @property
    def random_allocation_gain(self) -> Estimate:
        """Gain in `objective` from the same number of tests allocated at random, over no tests."""
        _planned_gain, random_gain = self._gain_replicates
        return compute_percentile_interval(random_gain)

    @property
    def gain_over_random(self) -> Estimate:
        """Gain in `objective` of the planned allocation over a random one."""
        planned_gain, random_gain = self._gain_replicates
        return compute_percentile_interval(planned_gain - random_gain)

    @cached_property
    def gain_over_no_tests(self) -> float | None:
        """Net benefit over a plan rebuilt without tests, or None if it is about equal to `allocation_gain`.

        The two differ under a DLM supply limit, because positive results consume part of the supply.
        """
        if self.assumptions.supply is None or self.objective != "net_benefit":
            return None
        no_test_assumptions = replace(self.assumptions, tests=None, budget=None)
        no_test_plan = build_programme_plan(self.area, self.trade_off, no_test_assumptions)
        gain = self.expected_totals["net_benefit"] - no_test_plan.expected_totals["net_benefit"]
        return gain if abs(gain - self.allocation_gain.value) >= MIN_REPORTED_DIFFERENCE else None

    def _compute_benefit_without_tests(self, policies: np.ndarray) -> float:
        strategy = replace(self.strategy, thresholds=compute_initial_thresholds(policies, self.effective_trade_off))
        return float(strategy.compute_expected_totals(np.zeros(1))["net_benefit"][0])

    @cached_property
    def better_baseline(self) -> tuple[Policy, float] | None:
        """A baseline whose point estimate exceeds the model's without tests, and its margin in net benefit per year.

        It is None if there is no such baseline, or if the comparison of policies is conclusive in any area.
        """
        if (self.best_policies != "").any():
            return None
        baselines = [Policy.FLQ_FOR_ALL]
        if self.assumptions.supply is None:
            baselines.append(Policy.DLM_FOR_ALL)
        model_benefit = self._compute_benefit_without_tests(self.best_policies)
        margins = {
            baseline: self._compute_benefit_without_tests(np.full(len(self.best_policies), baseline)) - model_benefit
            for baseline in baselines
        }
        baseline = max(margins, key=margins.__getitem__)
        return (baseline, margins[baseline]) if margins[baseline] >= MIN_REPORTED_DIFFERENCE else None


def compute_initial_thresholds(policies: np.ndarray, trade_off: float) -> np.ndarray:
    """Return the DLM threshold for each of `policies`: 1 for FLQ for all, 0 for DLM for all, otherwise 1/(1+λ)."""
    baseline_masks = [policies == Policy.FLQ_FOR_ALL, policies == Policy.DLM_FOR_ALL]
    return np.select(baseline_masks, [1.0, 0.0], compute_calibrated_threshold(np.array(trade_off)))


def build_programme_plan(area: PlanningArea, trade_off: float, assumptions: Assumptions) -> ProgrammePlan:
    """Build the plan for `area` at the highest λ, up to `trade_off`, whose expected DLM use fits the supply.

    If test results alone exceed the supply at λ = 0, ration DLM through `Strategy.dlm_fill_rate`.
    """
    caseload = int(assumptions.caseload or max(1, round(area.regions.caseload or DEFAULT_CASELOAD)))
    supply_fraction = 1.0 if assumptions.supply is None else assumptions.supply / 100
    available_courses = supply_fraction * caseload

    def build_candidate(effective_trade_off: float, max_dlm_fraction: float = 1.0) -> ProgrammePlan:
        if area.counted_regions:
            best_policies = area.compare_regional_policies(effective_trade_off).best_policies
        else:
            comparison = compare_with_baselines(
                area.national_curves, "calibrated", np.array([effective_trade_off]), max_dlm_fraction
            )
            best_policies = comparison.best_policies
            effective_trade_off = float(comparison.effective_trade_offs[0])
        thresholds = compute_initial_thresholds(best_policies, effective_trade_off)
        strategy = Strategy(area.decision_distribution, thresholds, trade_off, assumptions, caseload)
        return ProgrammePlan(area, strategy, best_policies, effective_trade_off)

    def exceeds_supply(plan: ProgrammePlan) -> bool:
        return plan.expected_totals["dlm_courses"] > available_courses + 1e-9

    longer_fraction = max(assumptions.longer / 100, 1e-9)
    plan = build_candidate(trade_off, min(1.0, supply_fraction / longer_fraction))
    if not exceeds_supply(plan):
        return plan

    lower_trade_offs = TRADE_OFFS[plan.effective_trade_off > TRADE_OFFS].tolist()
    feasible_count = bisect_left(lower_trade_offs, True, key=lambda value: exceeds_supply(build_candidate(value)))
    plan = build_candidate(lower_trade_offs[feasible_count - 1] if feasible_count else 0.0)
    if not exceeds_supply(plan):
        return plan

    fill_rate = available_courses / plan.expected_totals["dlm_courses"]
    return replace(plan, strategy=replace(plan.strategy, dlm_fill_rate=fill_rate))
