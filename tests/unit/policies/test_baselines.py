"""Tests of the comparison with the baselines, the DLM supply limit and the best-policy grid."""

import numpy as np
import pytest

from tbmodel.policies.baselines import (
    PREVALENCE_GRID,
    ComparisonOutcome,
    Policy,
    compute_best_policy_grid,
    find_max_trade_off_within_supply,
)
from tbmodel.policies.comparison import ProgrammeResources, compare_policies
from tbmodel.stats.net_benefit import TRADE_OFFS
from tests.support.adjusted_models import build_adjusted_model


@pytest.mark.parametrize(
    ("model_arguments", "trade_off", "outcome", "best_policy", "is_borderline"),
    [
        (("moldova", "own"), 2.5, ComparisonOutcome.SUPERIOR, Policy.MODEL, False),
        (("moldova", "UKR"), 2, ComparisonOutcome.UNDECIDED, None, False),
        (("moldova", "own"), 0, ComparisonOutcome.ONE_DRUG, Policy.FLQ_FOR_ALL, False),
        (("moldova", "IND"), 2, ComparisonOutcome.ONE_DRUG, Policy.DLM_FOR_ALL, True),
        (("demo-network", "own", "optimism-corrected"), 1, ComparisonOutcome.INFERIOR, Policy.FLQ_FOR_ALL, False),
        (("demo-network", "own", "optimism-corrected"), 9, ComparisonOutcome.INFERIOR, Policy.DLM_FOR_ALL, False),
    ],
)
def test_baseline_comparison_selects_outcome_and_best_policy(
    model_arguments, trade_off, outcome, best_policy, is_borderline
):
    comparison = compare_policies(build_adjusted_model(*model_arguments), trade_off)
    assert comparison.outcome == outcome
    assert comparison.best_policy == best_policy
    assert comparison.is_borderline == is_borderline


def test_find_max_trade_off_within_supply_returns_last_feasible_value():
    model = build_adjusted_model("demo")
    patient_count = 10**6

    def compute_dlm_share(trade_off):
        counts = compare_policies(model, trade_off).compute_outcome_counts(patient_count)[Policy.MODEL]
        training_share = model.curves.compute_training_dlm_share(np.array([trade_off]), model.rule)[0]
        return max(counts.dlm_course_count / patient_count, training_share)

    max_trade_off = find_max_trade_off_within_supply(model.curves, model.rule, 0.25)
    assert compute_dlm_share(max_trade_off) <= 0.25 < compute_dlm_share(max_trade_off + 0.1)


@pytest.mark.parametrize(("setting", "supply"), [("own", 1), ("31/240", 1), ("ZAF", 0.3), ("75/80", 1)])
def test_best_policy_grid_matches_compare_policies_at_setting_prevalence(setting, supply):
    model = build_adjusted_model(setting=setting)
    resources = ProgrammeResources(dlm_supply=supply)
    expected = [compare_policies(model, trade_off, resources).best_policy or "" for trade_off in TRADE_OFFS]
    row_index = np.abs(PREVALENCE_GRID - model.prevalence.value).argmin()
    assert compute_best_policy_grid(model, supply)[row_index].tolist() == expected
    assert PREVALENCE_GRID[row_index] == pytest.approx(model.prevalence.value, abs=0.011)
