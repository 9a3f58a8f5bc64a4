"""Cost comparison of a plan with alternative strategies."""

from tbmodel.planning.scenarios import ScenarioComparison
from tests.support.plans import DETAILED_ASSUMPTIONS, build_test_plan


def test_cheapest_by_benefit_costs_no_more_than_any_scenario_at_that_level():
    comparison = ScenarioComparison(build_test_plan("moldova", 2.5, **DETAILED_ASSUMPTIONS))
    assert len(comparison.cheapest_by_benefit) == 5
    for level, cheapest_scenario in comparison.cheapest_by_benefit.items():
        assert cheapest_scenario.totals["net_benefit"] >= level
        for scenario in comparison.scenarios:
            if scenario.totals["net_benefit"] >= level:
                assert scenario.totals["cost"] >= cheapest_scenario.totals["cost"] - 1e-6


def test_failing_months_under_universal_testing_lie_between_baselines():
    comparison = ScenarioComparison(build_test_plan("moldova", 2.5, **DETAILED_ASSUMPTIONS))
    failing_months = {scenario.name: scenario.totals["failing_months"] for scenario in comparison.scenarios}
    assert failing_months["flq_for_all"] > failing_months["test_all"] > failing_months["dlm_for_all"]


def test_scenarios_ration_dlm_when_plan_does():
    comparison = ScenarioComparison(build_test_plan("moldova", 2, tests=20, supply=20, routine=100))
    assert all(scenario.is_within_supply for scenario in comparison.scenarios)
