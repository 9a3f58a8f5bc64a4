"""Tests of policy outcome counts and gains, and of their consistency with the text that reports them."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbmodel
from tbmodel.policies.baselines import Policy, compute_best_policy_grid
from tbmodel.policies.comparison import ProgrammeResources, compare_policies, find_trade_off_for_sensitivity
from tbmodel.reporting.policy import policy_messages
from tbmodel.reporting.policy.brief import render_policy_brief
from tbmodel.stats.net_benefit import Rates
from tests.support.adjusted_models import ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY, build_adjusted_model


@given(ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY)
def test_policy_table_satisfies_net_benefit_formula(model, trade_off):
    table = tbmodel.policy(model.bundle, trade_off, setting=model.setting.key, rule=model.rule).set_index("Policy")
    effective, ineffective, unnecessary_dlm, net_benefit = table.iloc[:, :4].to_numpy(float).T
    additional_effective = effective - effective[1]  # row 1 is FLQ for all
    assert effective + ineffective == pytest.approx(100)
    assert net_benefit == pytest.approx(trade_off * additional_effective - unnecessary_dlm, abs=0.051)
    assert table["DLM courses in all"].to_numpy() == pytest.approx(additional_effective + unnecessary_dlm)
    curve = model.curves.compute_delta_net_benefit_band(model.rule).value
    assert net_benefit[0] == pytest.approx(100 * curve[round(10 * trade_off)], abs=0.1 * (1 + trade_off))


@given(ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY)
def test_outcome_counts_are_non_negative_and_sum_to_caseload(model, trade_off):
    for counts in compare_policies(model, trade_off).compute_outcome_counts(437).values():
        assert sum(counts) == 437
        assert min(counts) >= 0


def test_comparison_message_reports_interval_of_named_baseline():
    model = build_adjusted_model(setting="IND")
    gain_over_flq = model.curves.compute_delta_net_benefit_band(model.rule).get_estimate(10)  # λ = 1
    gain_over_best = model.gain.get_estimate(10)
    assert gain_over_flq.high > gain_over_best.high + 0.1
    message = policy_messages.describe_baseline_comparison(compare_policies(model, 1))
    expected_interval = rf"\(−{-100 * gain_over_flq.low:.1f} to \+{100 * gain_over_flq.high:.1f}\)"
    assert re.search(rf"FLQ for all: \S+ {expected_interval}", message)


@given(ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY)
def test_gain_over_baseline_interval_matches_replicate_quantiles(model, trade_off):
    comparison = compare_policies(model, trade_off)

    def compute_replicates(metric):
        return model.curves.compute_replicates(metric, np.array([trade_off]), model.rule)[1:, 0]

    gains = compute_replicates(Rates.compute_delta_net_benefit)
    if comparison.baseline == Policy.DLM_FOR_ALL:
        gains = gains - compute_replicates(Rates.compute_dlm_for_all_benefit)
    assert comparison.gain_over_baseline[1:] == pytest.approx(np.quantile(gains, [0.025, 0.975]))
    baseline_label = policy_messages.POLICY_LABELS[comparison.baseline]
    assert baseline_label in policy_messages.describe_baseline_comparison(comparison)


@settings(max_examples=150)
@given(ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY, st.integers(0, 100), st.sampled_from([7, 437, 1000]))
def test_best_policy_does_not_exceed_dlm_supply(model, trade_off, supply_percent, caseload):
    comparison = compare_policies(model, trade_off, ProgrammeResources(dlm_supply=supply_percent / 100))
    candidates = [comparison.best_policy] if comparison.best_policy else [Policy.MODEL, comparison.baseline]
    for policy in candidates:
        assert not comparison.exceeds_supply(policy)
        assert comparison.compute_outcome_counts(caseload)[policy].dlm_course_count <= supply_percent * caseload / 100


def test_limited_supply_rules_out_dlm_for_all():
    model = build_adjusted_model(setting="IND")
    dlm_headline = '"words">DLM for all'
    assert compare_policies(model, 2).best_policy == Policy.DLM_FOR_ALL
    assert dlm_headline in render_policy_brief(model, compare_policies(model, 2))
    assert Policy.DLM_FOR_ALL not in compute_best_policy_grid(model, 0.6)

    comparison = compare_policies(model, 2, ProgrammeResources(dlm_supply=0.6))
    assert comparison.best_policy != Policy.DLM_FOR_ALL
    brief = render_policy_brief(model, comparison)
    assert dlm_headline not in brief
    assert "DLM for all (beyond the supply)" in brief

    notices = []
    table = tbmodel.policy("moldova", 2, setting="IND", supply=60, caseload=500, notify=notices.append)
    assert table["DLM courses in all"][0] <= 300
    assert set(table.unit) == {"patients a year, of 500"}
    assert "rules out DLM for all" in notices[3]


def test_find_trade_off_for_sensitivity_returns_first_sufficient_value():
    model = build_adjusted_model("demo")

    def compute_sensitivity(trade_off):
        return compare_policies(model, trade_off).accuracy[Policy.MODEL][0]

    min_trade_off = find_trade_off_for_sensitivity(model, 0.7)
    assert compute_sensitivity(min_trade_off - 0.1) < 0.7 <= compute_sensitivity(min_trade_off)
