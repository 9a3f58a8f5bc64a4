"""Cost comparison of a plan with alternative strategies, and the cheapest strategy at each level of net benefit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tbmodel.planning.programme_plan import ProgrammePlan, compute_initial_thresholds
from tbmodel.planning.strategy import Strategy
from tbmodel.planning.uncertainty import POLICIES
from tbmodel.policies.baselines import Policy

CURVE_STEP_COUNT = 200
BENEFIT_FRACTIONS = (0.2, 0.4, 0.6, 0.8, 1.0)  # of the maximum net benefit of any feasible scenario


class CostScenario(NamedTuple):
    """Expected annual totals of one strategy at one test count."""

    # A Policy, "plan", "at_random" or "test_all". In `cheapest_by_benefit`, the Policy for untested patients.
    name: str
    totals: dict[str, float]
    is_within_supply: bool


@dataclass(frozen=True)
class ScenarioComparison:
    """Alternatives to `plan` under the same assumptions."""

    plan: ProgrammePlan

    @cached_property
    def _policy_strategies(self) -> dict[Policy, Strategy]:
        """For each policy, the strategy that applies it in every area, with the aim "regimen" and no rationing."""
        area_count = len(self.plan.best_policies)
        assumptions = replace(self.plan.assumptions, aim="regimen")
        strategies = {}
        for policy in POLICIES:
            thresholds = compute_initial_thresholds(np.full(area_count, policy), self.plan.effective_trade_off)
            strategies[policy] = replace(
                self.plan.strategy, thresholds=thresholds, assumptions=assumptions, dlm_fill_rate=1
            )
        return strategies

    def _build_scenario(self, name: str, totals: dict[str, np.ndarray], index: int = 0) -> CostScenario:
        selected_totals = {quantity: float(values[index]) for quantity, values in totals.items()}
        return CostScenario(name, selected_totals, bool(self._is_within_supply(totals)[index]))

    def _is_within_supply(self, totals: dict[str, np.ndarray]) -> np.ndarray:
        supply = self.plan.assumptions.supply
        max_courses = np.inf if supply is None else self.plan.caseload * supply / 100 + 1e-6
        return totals["dlm_courses"] <= max_courses

    def _evaluate_strategy(
        self, name: str, strategy: Strategy, test_count: float, at_random: bool = False
    ) -> CostScenario:
        """Return the scenario of `strategy` at `test_count`. If the plan rations DLM, ration it here too."""
        test_counts = np.array([test_count])
        totals = replace(strategy, dlm_fill_rate=1).compute_expected_totals(test_counts, at_random)
        if self.plan.strategy.dlm_fill_rate < 1 and not self._is_within_supply(totals)[0]:
            available_courses = self.plan.caseload * (self.plan.assumptions.supply or 0) / 100
            fill_rate = float(available_courses / totals["dlm_courses"][0])
            totals = replace(strategy, dlm_fill_rate=fill_rate).compute_expected_totals(test_counts, at_random)
        return self._build_scenario(name, totals)

    @cached_property
    def scenarios(self) -> list[CostScenario]:
        """Each policy without tests, FLQ for all first; then random testing, the plan, and testing everyone.

        Tested patients take the plan's initial drug until their result.
        """
        scenarios = [
            self._evaluate_strategy(policy, strategy, 0) for policy, strategy in self._policy_strategies.items()
        ]
        strategy = self.plan.strategy
        test_count = self.plan.test_count
        if test_count:
            scenarios.append(self._evaluate_strategy("at_random", strategy, test_count, at_random=True))
        scenarios.append(self._evaluate_strategy("plan", strategy, test_count))
        eligible_count = strategy.suspected_count + strategy.candidate_count
        scenarios.append(self._evaluate_strategy("test_all", strategy, eligible_count, at_random=True))
        return scenarios

    @cached_property
    def cost_benefit_curves(self) -> dict[Policy, dict[str, np.ndarray]]:
        """Expected totals from 0 to `max_useful_tests` tests, under each policy for untested patients."""
        curves = {}
        for policy, strategy in self._policy_strategies.items():
            test_counts = np.unique(np.linspace(0, strategy.max_useful_tests, CURVE_STEP_COUNT + 1).round())
            curves[policy] = strategy.compute_expected_totals(test_counts)
        return curves

    @cached_property
    def cheapest_by_benefit(self) -> dict[float, CostScenario]:
        """The cheapest scenario within the DLM supply that reaches each level of net benefit."""
        feasible_scenarios = [
            self._build_scenario(policy, totals, index)
            for policy, totals in self.cost_benefit_curves.items()
            for index in np.flatnonzero(self._is_within_supply(totals)).tolist()
        ]
        max_benefit = max((scenario.totals["net_benefit"] for scenario in feasible_scenarios), default=0)
        if max_benefit <= 1e-9:
            return {}
        cheapest_scenarios = {}
        for level in max_benefit * np.array(BENEFIT_FRACTIONS):
            candidates = [scenario for scenario in feasible_scenarios if scenario.totals["net_benefit"] >= level]
            cheapest_scenarios[level] = min(candidates, key=lambda scenario: scenario.totals["cost"])
        return cheapest_scenarios

    def compute_cost_per_effective_regimen(self, scenario: CostScenario) -> float | None:
        """Return the incremental cost of drugs and tests per effective regimen gained over FLQ for all.

        Return None if `scenario` gains no regimen.
        """
        baseline_totals = self.scenarios[0].totals
        incremental_cost = scenario.totals["cost"] - baseline_totals["cost"]
        regimens_gained = scenario.totals["effective"] - baseline_totals["effective"]
        return incremental_cost / regimens_gained if regimens_gained > 1e-6 else None
