"""Regional policy choice and value of information."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import tbmodel
from tbmodel.planning.uncertainty import PolicyUncertainty, compute_evpi
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import compare_policies
from tbmodel.policies.region_settings import build_region_settings
from tests.support.plans import build_test_plan, get_bundle

REGION_COUNTS = pd.DataFrame(
    [("dense", 400, 380, 110), ("sparse", 400, 10, 3), ("low", 400, 380, 8), ("high", 400, 380, 300)],
    columns=["region", "notified", "tested", "resistant"],
)


def build_region_table(**assumptions):
    """Return the regions of the plan for `REGION_COUNTS`, indexed by name."""
    summary = tbmodel.plan("moldova", 2.5, regions=REGION_COUNTS, **assumptions)
    return pd.DataFrame(summary["regions"]).set_index("district")


@pytest.mark.parametrize(
    ("bundle_name", "use_region_counts"), [("flawed", False), ("demo-network", False), ("moldova", True)]
)
@pytest.mark.parametrize("trade_off", [1, 2.5])
def test_best_policies_match_policy_comparison_with_region_as_setting(bundle_name, use_region_counts, trade_off):
    plan = build_test_plan(bundle_name, trade_off, use_region_counts)
    bundle = get_bundle(bundle_name)
    policy_by_region = dict(zip(plan.area.regions.names, PolicyUncertainty(plan).best_policies, strict=True))
    region_settings = build_region_settings(bundle, plan.area.counted_regions).values()
    assert len(region_settings) > 20
    for setting in region_settings:
        comparison = compare_policies(AdjustedModel(bundle, setting, "calibrated"), trade_off)
        assert policy_by_region[setting.name] == (comparison.best_policy or "")


def test_compute_evpi_equals_normal_loss_integral():
    gains = norm.ppf((np.arange(20_000) + 0.5) / 20_000, 0.3, 2)
    expected = 2 * (norm.pdf(0.15) - 0.15 * norm.sf(0.15))
    assert compute_evpi(np.stack([np.zeros_like(gains), gains])) == pytest.approx(expected, rel=1e-3)


def test_expected_loss_reduction_is_largest_for_sparse_data_near_threshold():
    regions = build_region_table()
    assert regions["loss_cut"].idxmax() == "sparse"
    assert (regions["loss_cut"] <= regions["loss"]).all()
    assert regions["best_policy"][["low", "high"]].tolist() == ["flq_for_all", "dlm_for_all"]


def test_untested_odds_ratio_shifts_prevalence_most_where_few_are_tested():
    prevalence_change = build_region_table(untested=2)["prevalence"] - build_region_table()["prevalence"]
    assert prevalence_change["sparse"] > 0.1
    assert 0 < prevalence_change["dense"] < 0.02
