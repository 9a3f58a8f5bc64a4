"""Tables of a programme plan: formatted for display, and as raw values for export."""

from typing import Any

import numpy as np
import pandas as pd

from tbmodel.language import ENGLISH, N_, _, speaking
from tbmodel.planning.assumptions import DEFAULT_ASSUMPTIONS, NUMERIC_ASSUMPTIONS, Assumptions
from tbmodel.planning.procurement import ORDER_ITEMS, OrderEstimate, compute_national_order, compute_regional_order
from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.planning.scenarios import CostScenario, ScenarioComparison
from tbmodel.planning.uncertainty import PolicyUncertainty
from tbmodel.policies.baselines import Policy
from tbmodel.policies.reference_patients import build_reference_patients
from tbmodel.policies.region_settings import get_low_coverage_regions
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.export_columns import get_english_setting_name
from tbmodel.reporting.common.formatting import (
    find_distinguishing_precision,
    format_compact_number,
    format_full_precision,
    format_number,
    format_percent,
    format_percent_estimate,
    format_range,
)
from tbmodel.reporting.plan import plan_messages
from tbmodel.reporting.policy.policy_messages import POLICY_LABELS
from tbmodel.stats.net_benefit import is_assigned_dlm, shift_risk

ITEM_LABELS = {
    "dlm_courses": N_("DLM courses"),
    "dlm_months": N_("DLM patient-months"),
    "flq_courses": N_("FLQ courses"),
    "flq_months": N_("FLQ patient-months"),
    "tests": N_("Rapid tests"),
}
SCENARIO_LABELS: dict[str, str] = {
    **{str(policy): name for policy, name in POLICY_LABELS.items()},
    Policy.MODEL: N_("The model alone"),
    "at_random": N_("Your tests, at random"),
    "plan": N_("This plan"),
    "test_all": N_("Test everyone"),
}
MAX_COLLECTION_REGIONS = 10
MIN_LOSS_REDUCTION = 0.05  # a smaller value would be displayed as 0.0


def argsort_by_prevalence(plan: ProgrammePlan) -> np.ndarray:
    """Return the region indices in descending order of prevalence."""
    return np.argsort(-plan.area.prevalence.value, kind="stable")


def _format_region_name(plan: ProgrammePlan, region_index: int) -> str:
    name = plan.area.regions.names[region_index]
    area = plan.area
    if not area.counted_regions and name in get_low_coverage_regions(area.model.bundle):
        return _("%s (hardly tested)") % name
    return plan_messages.get_region_label(name)


def _format_probability(probability: float) -> str:
    """Format `probability` as a percentage, clipped so that an estimate is never displayed as 0% or 100%."""
    return format_percent(min(max(probability, 0.001), 0.999))


def _format_best_policy_probability(uncertainty: PolicyUncertainty, region_index: int) -> str:
    """Format the probability of the region's most probable policy, and name that policy if the best is undecided."""
    probability = _format_probability(uncertainty.best_policy_probability[region_index])
    if uncertainty.best_policies[region_index]:
        return probability
    return f"{plan_messages.get_best_policy_label(uncertainty.most_probable_policies[region_index])}: {probability}"


def build_regions_table(plan: ProgrammePlan, region_indices: np.ndarray) -> DisplayTable:
    """Tabulate the caseload, testing coverage, prevalence and best policy of each region in `region_indices`."""
    uncertainty = PolicyUncertainty(plan)
    tested_fraction = plan.area.regions.share_tested
    headers = [
        _("Region"),
        _("Patients a year"),
        _("Share tested"),
        _("FLQ-resistant"),
        _("Best policy"),
        _("Chance it is best"),
    ]
    rows = [
        [
            _format_region_name(plan, region_index),
            format_number(plan.regional_caseloads[region_index], 0),
            _("not known")
            if np.isnan(tested_fraction[region_index])
            else format_percent(tested_fraction[region_index]),
            format_percent_estimate(plan.area.prevalence.get_estimate(region_index)),
            plan_messages.get_best_policy_label(uncertainty.best_policies[region_index]),
            _format_best_policy_probability(uncertainty, region_index),
        ]
        for region_index in region_indices
    ]
    return DisplayTable(headers, rows)


def build_test_allocation_table(plan: ProgrammePlan, region_indices: np.ndarray) -> DisplayTable:
    """Tabulate each region's tests, and its advice for patients of whom only the treatment history is known.

    The advice columns let a clinic apply the testing rule without the model.
    """
    area = plan.area
    reference_patients = build_reference_patients(area.model.bundle)
    thresholds = np.broadcast_to(plan.strategy.thresholds, len(area.regions.names))
    advice_messages = {  # keyed by (is tested, receives DLM)
        (True, True): _("%s: test; DLM meanwhile"),
        (True, False): _("%s: test; FLQ meanwhile"),
        (False, True): _("%s: DLM"),
        (False, False): _("%s: FLQ"),
    }
    advice_columns = {}
    for title, answers in reference_patients.items():
        unshifted_risk = area.model.bundle.model.predict_risk(answers).repeat(len(thresholds))
        risk = shift_risk(unshifted_risk, area.regional_distribution.log_odds_shift)
        receives_dlm = is_assigned_dlm(risk, thresholds)
        if plan.test_count:
            is_tested = plan.testing_rule.is_tested(risk, receives_dlm) | plan.is_every_candidate_tested
        else:
            is_tested = np.zeros_like(receives_dlm)
        column = []
        for region_index in region_indices:
            message = advice_messages[bool(is_tested[region_index]), bool(receives_dlm[region_index])]
            digits = find_distinguishing_precision(risk[region_index], thresholds[region_index])
            column.append(message % format_percent(risk[region_index], digits))
        advice_columns[_(title)] = column
    rows = [
        [
            _format_region_name(plan, region_index),
            format_number(plan.regional_caseloads[region_index], 0),
            format_number(plan.regional_test_counts[region_index], 0),
            *advice,
        ]
        for region_index, *advice in zip(region_indices, *advice_columns.values(), strict=True)
    ]
    return DisplayTable([_("Region"), _("Patients a year"), _("Rapid tests"), *advice_columns], rows)


def _format_demand_range(estimate: OrderEstimate, region_index: int) -> str:
    return format_range(format_number(estimate.low[region_index], 0), format_number(estimate.high[region_index], 0))


def build_order_table(plan: ProgrammePlan) -> DisplayTable:
    """Tabulate each item's national demand, 95% prediction interval, order quantity and service level."""
    return DisplayTable.from_records(
        {
            _("For the whole programme"): _(ITEM_LABELS[item]),
            _("Expected use"): format_number(estimate.expected[0], 0),
            _("In 95 years of 100"): _format_demand_range(estimate, 0),
            _("To order"): format_number(estimate.order_quantity[0], 0),
            _("Chance it suffices"): _format_probability(estimate.service_level[0]),
        }
        for item, estimate in compute_national_order(plan).items()
        if item != "tests" or plan.test_count
    )


def build_regional_order_table(plan: ProgrammePlan, region_indices: np.ndarray) -> DisplayTable:
    """Tabulate each item's order quantity and 95% demand interval, for each region in `region_indices`."""
    order = {
        item: estimate for item, estimate in compute_regional_order(plan).items() if item != "tests" or plan.test_count
    }
    rows = []
    for region_index in region_indices:
        row = [_format_region_name(plan, region_index)]
        for estimate in order.values():
            quantity = format_number(estimate.order_quantity[region_index], 0)
            row.append(f"{quantity} ({_format_demand_range(estimate, region_index)})")
        rows.append(row)
    return DisplayTable([_("To order (use in 95 years of 100)"), *(_(ITEM_LABELS[item]) for item in order)], rows)


def _get_scenario_label(scenario: CostScenario) -> str:
    name = _(SCENARIO_LABELS[scenario.name])
    return name if scenario.is_within_supply else _("%(policy)s (beyond the supply)") % {"policy": name}


def build_scenarios_table(comparison: ScenarioComparison) -> DisplayTable:
    """Tabulate each scenario's annual outcomes and, if prices are given, its cost and incremental cost."""

    def build_record(scenario: CostScenario) -> dict[str, str]:
        total_keys = {
            _("Rapid tests"): "tests",
            _("Effective regimens"): "effective",
            _("Needless DLM"): "dlm_needless",
            _("Net benefit"): "net_benefit",
            _("Months on an FLQ that does not work"): "failing_months",
        }
        record = {_("A year of"): _get_scenario_label(scenario)}
        record |= {header: format_number(scenario.totals[key], 0) for header, key in total_keys.items()}
        if comparison.plan.assumptions.has_prices:
            incremental_cost = comparison.compute_cost_per_effective_regimen(scenario)
            record[_("Cost")] = format_number(scenario.totals["cost"], 0)
            record[_("Extra cost per extra effective regimen")] = (
                _("none gained") if incremental_cost is None else format_number(incremental_cost, 0)
            )
        return record

    return DisplayTable.from_records(map(build_record, comparison.scenarios))


def build_lowest_cost_table(comparison: ScenarioComparison) -> DisplayTable:
    """Tabulate the cheapest scenario that reaches each target net benefit. Empty if no prices are given."""
    return DisplayTable.from_records(
        {
            _("Net benefit of at least"): format_number(target_benefit, 0),
            _("Rapid tests"): format_number(scenario.totals["tests"], 0),
            _("For the untested"): _(SCENARIO_LABELS[scenario.name]),
            _("Cost"): format_number(scenario.totals["cost"], 0),
        }
        for target_benefit, scenario in (
            comparison.cheapest_by_benefit.items() if comparison.plan.assumptions.has_prices else ()
        )
    )


def build_data_collection_table(uncertainty: PolicyUncertainty) -> DisplayTable:
    """Tabulate the regions in which additional FLQ results would most reduce the expected loss."""
    return DisplayTable.from_records(
        {
            _("Collect first in"): _format_region_name(uncertainty.plan, region_index),
            _("Loss now"): format_number(uncertainty.expected_loss[region_index], 1),
            _("Further results"): format_number(uncertainty.additional_result_counts[region_index], 0),
            _("Would cut it by"): format_number(uncertainty.expected_loss_reduction[region_index], 1),
        }
        for region_index in np.argsort(-uncertainty.expected_loss_reduction, kind="stable")[:MAX_COLLECTION_REGIONS]
        if uncertainty.expected_loss_reduction[region_index] >= MIN_LOSS_REDUCTION
    )


def build_assumptions_table(plan: ProgrammePlan) -> DisplayTable:
    """Tabulate λ and each assumption of `plan` that has a value, marking the defaults."""
    assumptions: Assumptions = plan.assumptions
    rows = [
        [_("Trade-off λ"), format_compact_number(plan.trade_off)],
        [_("The tests' aim"), _(plan_messages.AIM_LABELS[assumptions.aim])],
    ]
    for name, column in NUMERIC_ASSUMPTIONS.items():
        value = plan.caseload if name == "caseload" else getattr(assumptions, name)
        if value is None:
            continue
        formatted_value = format_full_precision(value)
        if value == DEFAULT_ASSUMPTIONS[name]:
            formatted_value = _("%s (default)") % formatted_value
        rows.append([_(column.label), formatted_value])
    return DisplayTable([_("Assumption"), _("Value")], rows)


def _flatten_order(order: dict[str, OrderEstimate]) -> dict[str, np.ndarray]:
    """Flatten `order` into one column per item and `OrderEstimate` field."""
    suffixes = ("", "_low", "_high", "_order", "_order_suffices")
    return {item + suffix: values for item in ORDER_ITEMS for suffix, values in zip(suffixes, order[item], strict=True)}


@speaking(ENGLISH)
def build_regions_frame(plan: ProgrammePlan) -> pd.DataFrame:
    """Build the regional export table, in descending order of prevalence. The result is the same in every language."""
    uncertainty = PolicyUncertainty(plan)
    area = plan.area
    totals = plan.strategy.compute_totals(plan.regional_stratum_counts[0])
    table = pd.DataFrame(
        {
            "district": [plan_messages.get_region_label(name) for name in area.regions.names],
            "caseload": plan.regional_caseloads,
            "share_tested": area.regions.share_tested,
            **dict(zip(("prevalence", "prevalence_low", "prevalence_high"), area.prevalence, strict=True)),
            "best_policy": [policy or "undecided" for policy in uncertainty.best_policies.tolist()],
            "likeliest_policy": uncertainty.most_probable_policies.tolist(),
            "chance_best": uncertainty.best_policy_probability,
            "tests_given": plan.regional_test_counts,
            **{
                name: totals[name]
                for name in ("effective", "dlm_needless", "net_benefit", "failing_months", "switches")
            },
            **_flatten_order(compute_regional_order(plan)),
            "loss": uncertainty.expected_loss,
            "further_results": uncertainty.additional_result_counts,
            "loss_cut": uncertainty.expected_loss_reduction,
        }
    )
    return table.iloc[argsort_by_prevalence(plan)].reset_index(drop=True)


def build_plan_summary(plan: ProgrammePlan) -> dict[str, Any]:
    """Build the output of `tbmodel plan --json`. Only the `answer` entry is translated."""
    model = plan.area.model
    comparison = ScenarioComparison(plan)
    regions = build_regions_frame(plan)
    with speaking(ENGLISH):
        label = model.bundle.label

    def mask_unpriced_cost(totals: dict[str, float]) -> dict[str, float | None]:
        return {**totals, "cost": totals["cost"] if plan.assumptions.has_prices else None}

    def serialize_scenario(scenario: CostScenario) -> dict[str, Any]:
        return {
            "name": str(scenario.name),
            "within_supply": scenario.is_within_supply,
            **mask_unpriced_cost(scenario.totals),
        }

    return {
        "model": label,
        "simulated": model.bundle.provenance.is_simulated,
        "setting": None if plan.area.counted_regions else get_english_setting_name(model),
        "year": plan.area.regions.year,
        "lambda": plan.trade_off,
        "lambda_to_advise_at": plan.effective_trade_off,
        "caseload": plan.caseload,
        "tests": plan.test_count,
        "answer": plan_messages.summarize_plan(plan),
        "test_from_risk": plan.testing_rule.min_risk,
        "test_up_to_risk": plan.testing_rule.max_risk,
        "added_by_tests": plan.allocation_gain._asdict(),
        "added_at_random": plan.random_allocation_gain._asdict(),
        "expected": mask_unpriced_cost(plan.expected_totals),
        "order": {name: float(values[0]) for name, values in _flatten_order(compute_national_order(plan)).items()},
        "loss": float(regions.loss.sum()),
        "regions": regions.astype(object).where(regions.notna(), None).to_dict("records"),
        "alternatives": [serialize_scenario(scenario) for scenario in comparison.scenarios],
        "cheapest": [
            {"level": float(target_benefit), **serialize_scenario(scenario)}
            for target_benefit, scenario in comparison.cheapest_by_benefit.items()
            if plan.assumptions.has_prices
        ],
        "assumptions": vars(plan.assumptions).copy(),
    }
