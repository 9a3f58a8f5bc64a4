"""A plan's consistency with the policy comparison, with its regions, and with the DLM supply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbmodel
from tbmodel.planning.procurement import compute_national_order, compute_regional_order
from tbmodel.policies.baselines import Policy
from tbmodel.policies.comparison import ProgrammeResources, compare_policies
from tests.support.plans import DETAILED_ASSUMPTIONS, build_test_plan, get_bundle

BUNDLE_NAMES = st.sampled_from(["moldova", "demo", "flawed"])
TRADE_OFFS = st.integers(0, 60).map(lambda tenths: tenths / 10)


@settings(max_examples=60)
@given(BUNDLE_NAMES, TRADE_OFFS, st.sampled_from(["own", "IND", "own:60/200"]), st.sampled_from([None, 10, 35, 100]))
def test_plan_without_tests_matches_policy_comparison(bundle_name, trade_off, setting, supply):
    plan = build_test_plan(bundle_name, trade_off, setting=setting, caseload=10**6, supply=supply)
    resources = ProgrammeResources(1 if supply is None else supply / 100)
    comparison = compare_policies(plan.area.model, trade_off, resources)
    counts = comparison.compute_outcome_counts(10**6)[comparison.best_policy or Policy.MODEL]
    assert plan.best_policies.tolist() == [comparison.best_policy or ""]
    assert plan.expected_totals["effective"] == pytest.approx(counts.effective_treatment_count, abs=2)
    assert plan.expected_totals["dlm_needless"] == pytest.approx(counts.false_positives, abs=2)
    assert plan.expected_totals["dlm_courses"] == pytest.approx(counts.dlm_course_count, abs=2)


@settings(max_examples=30)
@given(
    BUNDLE_NAMES,
    TRADE_OFFS,
    st.booleans(),
    st.integers(0, 400),
    st.sampled_from([None, 0, 5, 30]),
    st.sampled_from([{"aim": "regimen", "untested": 1}, {"aim": "find", "untested": 1.5}]),
)
def test_regional_totals_sum_to_national_totals_within_supply(
    bundle_name, trade_off, use_region_counts, test_count, supply, overrides
):
    assumptions = DETAILED_ASSUMPTIONS | overrides | {"tests": test_count, "supply": supply}
    plan = build_test_plan(bundle_name, trade_off, use_region_counts, **assumptions)
    regional_totals = plan.strategy.compute_totals(plan.regional_stratum_counts[0])
    for quantity, values in regional_totals.items():
        assert values.sum() == pytest.approx(plan.expected_totals[quantity], rel=1e-6, abs=1e-6)
    assert plan.regional_caseloads.sum() == 300
    assert plan.regional_test_counts.sum() == plan.test_count
    assert plan.test_count <= test_count
    assert regional_totals["longer"] == pytest.approx(180 * plan.area.regions.patient_share, rel=0.01)
    for order in (compute_national_order(plan), compute_regional_order(plan)):
        assert order["tests"].order_quantity.sum() <= test_count
        if supply is not None:
            assert order["dlm_courses"].order_quantity.sum() <= 3 * supply + 1e-6
            assert plan.expected_totals["dlm_courses"] <= 3 * supply + 1e-6


def test_plan_summary_reports_when_testing_rule_exceeds_available_tests():
    coarse_rule = tbmodel.plan("moldova", 2.5, caseload=500, tests=40)["answer"][1]
    assert "until the tests run out" in coarse_rule
    precise_rule = tbmodel.plan(get_bundle("flawed"), 2.5, caseload=500, tests=120)["answer"][1]
    assert "run out" not in precise_rule


def test_gain_over_no_tests_accounts_for_dlm_supply():
    plan = build_test_plan("moldova", 10, caseload=500, supply=50, tests=120)
    no_test_plan = build_test_plan("moldova", 10, caseload=500, supply=50, tests=0)
    expected_gain = plan.expected_totals["net_benefit"] - no_test_plan.expected_totals["net_benefit"]
    assert plan.gain_over_no_tests == pytest.approx(expected_gain)
    assert expected_gain < plan.allocation_gain.value


def test_better_baseline_reports_negative_net_benefit_under_supply_limit():
    plan = build_test_plan("moldova", 2, caseload=500, supply=39)
    assert plan.better_baseline == (Policy.FLQ_FOR_ALL, pytest.approx(-plan.expected_totals["net_benefit"]))
