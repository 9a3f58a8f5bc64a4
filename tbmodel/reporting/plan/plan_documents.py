"""A programme plan as a workbook, a printable brief and plain text, each including its assumptions."""

import datetime

import pandas as pd

from tbmodel.artifacts.labels import SIMULATED_WARNING
from tbmodel.language import N_, _
from tbmodel.planning.procurement import ORDER_ITEMS
from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.planning.scenarios import ScenarioComparison
from tbmodel.planning.uncertainty import PolicyUncertainty
from tbmodel.reporting.common.display_table import format_text_table
from tbmodel.reporting.common.export import to_excel
from tbmodel.reporting.common.formatting import capitalize_first, format_long_date
from tbmodel.reporting.common.html import render_with_plotly
from tbmodel.reporting.common.model_messages import NET_BENEFIT_NOTE
from tbmodel.reporting.plan import plan_figures, plan_messages, plan_tables

PERCENT_COLUMNS = (
    "share_tested",
    "prevalence",
    "prevalence_low",
    "prevalence_high",
    "chance_best",
    *(f"{item}_order_suffices" for item in ORDER_ITEMS),
)
COLUMN_DESCRIPTIONS = {
    "caseload, share_tested": N_("Patients a year, and the share that had an FLQ result in the data."),
    "prevalence": N_("The share FLQ-resistant in the coming year, with its 95% interval in _low and _high."),
    "best_policy": N_("The best supported policy without a test. Where that is undecided, the model's choice stands."),
    "likeliest_policy, chance_best": N_("The policy that is likeliest to be the best, and that chance."),
    "tests_given": N_("The region's share of the rapid tests."),
    "effective, dlm_needless": N_("Effective regimens and needless DLM courses in a year, after the rapid test."),
    "failing_months, switches": N_("Months on an FLQ that does not work, and changes of drug when a result arrives."),
    "dlm_…, flq_…, tests": N_(
        "The expected use. In 95 years of 100 it lies from _low to _high. The amount in _order suffices in 9 years of "
        "10, unless the supply is smaller; _order_suffices is that chance."
    ),
    "loss, loss_cut": N_("The expected loss from deciding now, and how much of it further_results would remove."),
}


def _build_summary_lines(plan: ProgrammePlan) -> list[str]:
    """Return the non-empty lines that open a report on `plan`: its context, main statements and warnings."""
    bundle = plan.area.model.bundle
    lines = [
        capitalize_first(_(SIMULATED_WARNING)) if bundle.provenance.is_simulated else "",
        f"{plan_messages.describe_plan_context(plan)}:",
        *plan_messages.summarize_plan(plan),
        plan_messages.describe_testing_gain(plan),
        *plan_messages.build_plan_warnings(plan),
        _(plan_messages.EXAMPLE_PRICES_NOTE) if plan.assumptions.has_example_prices else "",
    ]
    return list(filter(None, lines))


def _round_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Round every column of `table` to one decimal, except `PERCENT_COLUMNS`."""
    return table.round({name: 1 for name in table.columns if name not in PERCENT_COLUMNS})


def _build_overview_sheet(plan: ProgrammePlan) -> pd.DataFrame:
    lines = [
        *_build_summary_lines(plan),
        *plan_messages.describe_plan_basis(plan),
        plan_messages.describe_expected_loss(PolicyUncertainty(plan)),
        _(plan_messages.ORDER_NOTE),
        _(plan_messages.COST_NOTE),
        _(NET_BENEFIT_NOTE),
        _("Model: %s.") % plan.area.model.bundle.label,
        format_long_date(datetime.date.today()),
    ]
    return pd.DataFrame({_("The plan"): [line for line in lines if line]})


def _build_scenarios_sheet(records: list[dict]) -> pd.DataFrame:
    """Tabulate the plan summary's scenario `records`, with translated names and `within_supply` last, as text."""
    table = pd.DataFrame(records).dropna(axis=1)
    table["name"] = [_(plan_tables.SCENARIO_LABELS[record["name"]]) for record in records]
    within_supply = table.pop("within_supply").astype(str)
    return table.assign(within_supply=within_supply).round(1)


def build_plan_workbook(plan: ProgrammePlan) -> bytes:
    """Serialize `plan` as XLSX: overview, regions, test allocation, order, scenarios, assumptions and column key."""
    summary = plan_tables.build_plan_summary(plan)
    region_indices = plan_tables.argsort_by_prevalence(plan)
    regions = plan_tables.build_regions_frame(plan)
    regions["district"] = [plan_messages.get_region_label(plan.area.regions.names[index]) for index in region_indices]
    national_order = pd.DataFrame([{"district": _("All regions"), "caseload": plan.caseload, **summary["order"]}])
    orders = pd.concat([national_order, regions[national_order.columns]])
    descriptions = [_(description) for description in COLUMN_DESCRIPTIONS.values()]
    extra_sheets = {
        _("Regions"): _round_counts(regions),
        _("Whom to test"): plan_tables.build_test_allocation_table(plan, region_indices).to_frame(),
        _("The order"): _round_counts(orders),
        _("Alternatives"): _build_scenarios_sheet(summary["alternatives"]),
        _("Assumptions"): plan_tables.build_assumptions_table(plan).to_frame(),
        _("Key"): pd.DataFrame({_("Column"): list(COLUMN_DESCRIPTIONS), _("Meaning"): descriptions}),
    }
    return to_excel(_build_overview_sheet(plan), PERCENT_COLUMNS, extra_sheets, title=_("The plan"))


def render_plan_brief(plan: ProgrammePlan) -> str:
    """Render `plan` as a standalone, printable HTML document."""
    return render_with_plotly(
        "plan.html",
        plan=plan,
        bundle=plan.area.model.bundle,
        region_indices=plan_tables.argsort_by_prevalence(plan),
        scenario_comparison=ScenarioComparison(plan),
        uncertainty=PolicyUncertainty(plan),
        benefit_figure=plan_figures.plot_testing_benefit(plan).update_layout(height=260, width=680),
        benefit_title=plan_figures.get_testing_benefit_title(plan),
        date=datetime.date.today(),
    )


def format_plan_report(plan: ProgrammePlan) -> str:
    """Format `plan` as plain text for a terminal."""
    region_indices = plan_tables.argsort_by_prevalence(plan)
    scenario_comparison = ScenarioComparison(plan)
    uncertainty = PolicyUncertainty(plan)
    tables = [
        plan_tables.build_regions_table(plan, region_indices),
        *([plan_tables.build_test_allocation_table(plan, region_indices)] if plan.test_count else []),
        plan_tables.build_order_table(plan),
        plan_tables.build_scenarios_table(scenario_comparison),
        plan_tables.build_lowest_cost_table(scenario_comparison),
        plan_tables.build_data_collection_table(uncertainty),
    ]
    footer = "\n".join(
        filter(None, [plan_messages.describe_expected_loss(uncertainty), *plan_messages.describe_plan_basis(plan)])
    )
    summary = "\n".join(_build_summary_lines(plan))
    formatted_tables = [format_text_table(table) for table in tables if table.rows]
    return "\n\n".join([summary, *formatted_tables, footer])
