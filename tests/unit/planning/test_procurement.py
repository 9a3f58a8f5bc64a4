"""Expected totals and order quantities, against an independent patient-level simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from tbmodel.planning.procurement import ORDER_ITEMS, compute_national_order, compute_regional_order
from tbmodel.stats.net_benefit import THRESHOLDS
from tests.support.plans import DETAILED_ASSUMPTIONS, build_test_plan


def simulate_treatment(is_resistant, is_on_dlm, is_tested, rng, assumptions):
    """Simulate one patient on a longer regimen. Return the DLM months, the FLQ months and the number of switches."""
    results = []
    if is_tested and rng.random() * 100 >= assumptions.no_result:
        accuracy = assumptions.sensitivity if is_resistant else assumptions.specificity
        is_correct = rng.random() * 100 < accuracy
        results.append((assumptions.days, is_resistant == is_correct))
    if rng.random() * 100 < assumptions.routine:
        results.append((assumptions.routine_days, is_resistant))
    elapsed_months = 0
    months_by_dlm_status = {True: 0, False: 0}
    switch_count = 0
    for day, is_positive in results:
        result_month = day / 30.4375
        months_by_dlm_status[is_on_dlm] += result_month - elapsed_months
        elapsed_months = result_month
        if is_positive != is_on_dlm:
            switch_count += 1
        is_on_dlm = is_positive
    months_by_dlm_status[is_on_dlm] += assumptions.flq_months - elapsed_months
    return min(months_by_dlm_status[True], assumptions.dlm_months), months_by_dlm_status[False], switch_count


def simulate_year(plan, rng):
    """Simulate one year patient by patient, under one random replicate. Return the totals with one row per region."""
    assumptions = plan.assumptions
    distribution = plan.area.regional_distribution
    region_count = len(distribution.caseload_fraction)
    replicate = rng.integers(1, len(distribution.prevalence))
    histograms = distribution.performance.out_of_sample.histograms[replicate]
    tested_fraction = plan.strategy.compute_tested_fraction(plan.test_count)
    rows = []
    for region in rng.choice(region_count, rng.poisson(assumptions.caseload), p=distribution.caseload_fraction):
        is_longer_regimen = rng.random() * 100 < assumptions.longer
        if rng.random() * 100 < assumptions.suspected:
            is_resistant = rng.random() * 100 < assumptions.suspected_resistant
            is_on_dlm = False
            is_tested = True
        else:
            is_resistant = rng.random() < distribution.prevalence[replicate, region]
            cumulative_counts = histograms[int(is_resistant)]
            bin_index = np.searchsorted(-cumulative_counts, -rng.random() * cumulative_counts[0]) - 1
            unshifted_risk = rng.uniform(*THRESHOLDS[bin_index : bin_index + 2])
            risk = expit(logit(unshifted_risk) + distribution.log_odds_shift[region])
            is_on_dlm = bool(risk >= plan.strategy.thresholds[region])
            is_tested = is_longer_regimen and rng.random() < tested_fraction[region, bin_index]
        dlm_months = flq_months = switch_count = 0
        if is_longer_regimen:
            dlm_months, flq_months, switch_count = simulate_treatment(
                is_resistant, is_on_dlm, is_tested, rng, assumptions
            )
        cost = dlm_months * assumptions.dlm_price / 5.52 + flq_months * assumptions.flq_price / 18
        if is_tested:
            cost += assumptions.test_price
        failing_months = flq_months if is_resistant else 0
        item_use = (dlm_months > 0, dlm_months, flq_months > 0, flq_months, is_tested)
        rows.append((region, *item_use, failing_months, switch_count, cost))
    table = pd.DataFrame(rows, columns=["region", *ORDER_ITEMS, "failing_months", "switches", "cost"]).astype(float)
    return table.groupby("region").sum().reindex(range(region_count), fill_value=0)


@pytest.mark.parametrize("use_region_counts", [False, True], ids=["single region", "region counts"])
def test_totals_and_orders_match_simulated_years(use_region_counts):
    plan = build_test_plan("moldova", 2.5, use_region_counts, **DETAILED_ASSUMPTIONS)
    rng = np.random.default_rng(0)
    years = [simulate_year(plan, rng) for _ in range(600)]
    totals = pd.DataFrame([year.sum() for year in years])
    for quantity, mean in totals.mean().items():
        assert mean == pytest.approx(plan.expected_totals[quantity], rel=0.03), quantity
    for item in ORDER_ITEMS[:-1]:
        national_order = compute_national_order(plan)[item]
        national_service_level = (totals[item] <= national_order.order_quantity[0]).mean()
        assert national_service_level == pytest.approx(0.905, abs=0.035), item
        interval_coverage = totals[item].between(national_order.low[0], national_order.high[0]).mean()
        assert interval_coverage == pytest.approx(0.95, abs=0.025), item
        regional_order = compute_regional_order(plan)[item]
        regional_service_level = np.mean([year[item] <= regional_order.order_quantity for year in years])
        assert regional_service_level == pytest.approx(regional_order.service_level.mean(), abs=0.03), item
