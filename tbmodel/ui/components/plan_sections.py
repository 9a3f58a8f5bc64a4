"""The Plan page's collapsible sections. Inputs render once per run, and results rerender with the trade-off."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import streamlit as st

from tbmodel.language import N_, _
from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.planning.scenarios import ScenarioComparison
from tbmodel.planning.uncertainty import PolicyUncertainty
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common.formatting import format_number
from tbmodel.reporting.common.model_messages import NET_BENEFIT_NOTE
from tbmodel.reporting.common.pagination import build_page_labels
from tbmodel.reporting.common.result_messages import describe_knowledge_shares
from tbmodel.reporting.plan import plan_figures, plan_messages, plan_tables
from tbmodel.ui.components import plan_inputs, result_inputs
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.session import AppContext

REGIONS_PER_PAGE = 50


def _get_pagination(context: AppContext, region_count: int) -> tuple[dict[str, str], str]:
    """Return the page labels, keyed by first row index, and the key of the current page."""
    page_labels = build_page_labels(region_count, REGIONS_PER_PAGE)
    page_key = context.state.region_page if context.state.region_page in page_labels else "0"
    return page_labels, page_key


def render_page_selector(context: AppContext, section_name: str, region_count: int) -> None:
    """Render the page selector of the section `section_name`, if the regions need more than one page."""
    page_labels, page_key = _get_pagination(context, region_count)
    if len(page_labels) > 1:
        on_change = partial(setattr, context.state, "region_page")
        widgets.render_selectbox(
            f"rows-{section_name}",
            _("Regions, from the highest prevalence"),
            page_labels,
            page_key,
            on_change,
            width=260,
        )


def _get_visible_region_indices(context: AppContext, plan: ProgrammePlan) -> np.ndarray:
    """Return the indices of the regions on the current page, in descending order of prevalence."""
    _page_labels, page_key = _get_pagination(context, len(plan.regional_caseloads))
    start = int(page_key)
    return plan_tables.argsort_by_prevalence(plan)[start : start + REGIONS_PER_PAGE]


def _render_region_results(context: AppContext, plan: ProgrammePlan) -> None:
    if plan.area.model.setting.is_source_region:
        display.render_notice(_("To see every region, choose the model's own population as the setting."))
    elif plan.area.is_single_region:
        display.render_notice(
            _("This setting has no regions. Give your regions' counts below, or train a model with districts.")
        )
    else:
        display.render_figure(
            plan_figures.plot_regional_prevalence(plan),
            _("Prevalence in the coming year with its 95% interval, and the best policy without a test"),
        )
    display.render_table(plan_tables.build_regions_table(plan, _get_visible_region_indices(context, plan)))
    display.render_caption("" if plan.area.is_single_region else _(plan_messages.REGIONS_NOTE))


def _render_testing_results(context: AppContext, plan: ProgrammePlan) -> None:
    display.render_text(f"{plan_messages.describe_test_allocation(plan)} {plan_messages.describe_testing_gain(plan)}")
    display.render_table(plan_tables.build_test_allocation_table(plan, _get_visible_region_indices(context, plan)))
    display.render_caption(
        _(
            "A patient's risk is the one on the Patient page, and the Patient list page ranks a list for testing. The "
            "table applies the rule to a typical patient, for a clinic without the model."
        )
    )


def _render_cost_results(context: AppContext, plan: ProgrammePlan) -> None:
    scenarios = ScenarioComparison(plan)
    if plan.assumptions.has_example_prices:
        display.render_notice(_(plan_messages.EXAMPLE_PRICES_NOTE), "warn")
    display.render_table(plan_tables.build_scenarios_table(scenarios))
    if plan.assumptions.has_prices:
        left_column, right_column = st.columns(2)
        with left_column:
            display.render_figure(
                plan_figures.plot_cost_benefit(scenarios), _("From no tests to all, by the policy for the untested")
            )
        with right_column:
            display.render_macro("render_text", _("The cheapest way to each level of benefit"), "who")
            display.render_table(plan_tables.build_lowest_cost_table(scenarios))
    else:
        display.render_notice(_("For costs, give the prices of a test, a DLM course and an FLQ course."))
    assumptions_text = plan_messages.describe_test_assumptions(plan.assumptions)
    display.render_caption(f"{assumptions_text} {_(NET_BENEFIT_NOTE)} {_(plan_messages.COST_NOTE)}")


def _render_procurement_results(context: AppContext, plan: ProgrammePlan) -> None:
    display.render_table(plan_tables.build_order_table(plan))
    display.render_text(
        _("Changes of drug expected when a result arrives: %s.") % format_number(plan.expected_totals["switches"], 0)
    )
    if not plan.area.is_single_region:
        display.render_table(plan_tables.build_regional_order_table(plan, _get_visible_region_indices(context, plan)))
    display.render_caption(_(plan_messages.ORDER_NOTE))


def _render_uncertainty_results(context: AppContext, plan: ProgrammePlan) -> None:
    uncertainty = PolicyUncertainty(plan)
    display.render_text(plan_messages.describe_untested_scenario(plan))
    display.render_text(plan_messages.describe_expected_loss(uncertainty))
    display.render_table(plan_tables.build_data_collection_table(uncertainty))
    display.render_caption(_(plan_messages.LOSS_NOTE))


def _render_knowledge_results(context: AppContext, plan: ProgrammePlan) -> None:
    if plan.area.counted_regions:  # the gain depends on the prevalence, which differs by region
        display.render_caption(describe_knowledge_shares(plan.area.model))
    else:
        result_inputs.render_level_table(plan.area.model, plan.trade_off)


class PlanSection(NamedTuple):
    """A collapsible section: its untranslated title and its render functions."""

    title: str
    render_inputs: Callable[[AppContext], None] | None
    render_results: Callable[[AppContext, ProgrammePlan], None] | None
    is_paginated: bool = False
    needs_drug_results: bool = False

    def is_available(self, model: AdjustedModel | None) -> bool:
        """Return whether the section applies to `model`, which is None until a setting is chosen."""
        if model is None:
            return self.render_results is None
        return model.uses_results or not self.needs_drug_results


SECTIONS = {
    "regions": PlanSection(N_("By region"), None, _render_region_results, is_paginated=True),
    "testing": PlanSection(
        N_("Whom to test first"), plan_inputs.render_testing_aim_input, _render_testing_results, is_paginated=True
    ),
    "money": PlanSection(N_("Tests against the model, in money"), plan_inputs.render_cost_inputs, _render_cost_results),
    "order": PlanSection(
        N_("The order"), plan_inputs.render_procurement_inputs, _render_procurement_results, is_paginated=True
    ),
    "knowledge": PlanSection(
        result_inputs.KNOWLEDGE_SECTION_TITLE,
        result_inputs.render_share_inputs,
        _render_knowledge_results,
        needs_drug_results=True,
    ),
    "uncertainty": PlanSection(
        N_("How sure, and what to collect"), plan_inputs.render_untested_odds_input, _render_uncertainty_results
    ),
    "counts": PlanSection(N_("Your regions' counts"), plan_inputs.render_region_counts_uploader, None),
    "saved": PlanSection(N_("Save or load the assumptions"), plan_inputs.render_assumptions_file_controls, None),
}
