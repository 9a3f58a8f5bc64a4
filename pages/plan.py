"""Plan page: a programme's test allocation, costs and drug order for one year."""

from typing import Any

import streamlit as st

from tbmodel.language import _
from tbmodel.planning.area import PlanningArea
from tbmodel.planning.programme_plan import ProgrammePlan, build_programme_plan
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.reporting.plan import plan_documents, plan_figures, plan_messages
from tbmodel.ui.components import controls, plan_inputs
from tbmodel.ui.components.plan_sections import SECTIONS, render_page_selector
from tbmodel.ui.components.result_inputs import apply_knowledge_shares
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import fragment, handle_errors, initialize_page


def build_current_plan() -> ProgrammePlan:
    """Build the plan at the current trade-off."""
    return build_programme_plan(area, context.trade_off, assumptions)


@fragment
def render_plan(figure_container: Any, section_containers: dict[str, Any]) -> None:
    """Render everything that depends on the trade-off, including the results of the expanded sections."""
    plan = build_current_plan()
    display.render_macro("render_plan_summary", plan, template="plan_parts.html")
    controls.render_trade_off_slider(context)
    display.render_macro("render_trade_off", plan.trade_off, area.model)
    with figure_container:
        display.render_figure(plan_figures.plot_testing_benefit(plan), plan_figures.get_testing_benefit_title(plan))
        display.render_caption(plan_messages.describe_testing_gain(plan))
    for name, container in section_containers.items():
        if render_results := SECTIONS[name].render_results:
            with container:
                render_results(context, plan)


context = initialize_page()
state = context.state
selected_model: AdjustedModel | None
if "regions" in state.uploads.files:
    selected_model = controls.render_model_only_selectors(context)
else:
    selected_model = controls.render_selectors(context)
volume_container = st.container()
main_container = st.container()
with st.container(gap="xsmall"):
    expanders = {
        name: display.create_lazy_expander(_(section.title))
        for name, section in SECTIONS.items()
        if section.is_available(selected_model)
    }
    for name, expander in expanders.items():
        if expander.open and (render_inputs := SECTIONS[name].render_inputs):
            with expander, handle_errors():
                render_inputs(context)
footer_container = st.container()
with main_container, handle_errors():
    model = apply_knowledge_shares(context, controls.require_setting(context, selected_model))
    uploaded_regions = state.load_uploaded_regions()
    area = state.call_cached(PlanningArea, model, uploaded_regions, state.selections.untested_odds_ratio)
    with volume_container:
        plan_inputs.render_volume_inputs(context, area.regions.caseload)
    assumptions = state.selections.build_assumptions()
    area = state.call_cached(PlanningArea, model, uploaded_regions, assumptions.untested)
    for name, expander in expanders.items():
        if expander.open and SECTIONS[name].is_paginated:
            with expander:
                render_page_selector(context, name, len(area.regions.names))
    summary_column, figure_column = st.columns(2, gap="medium")
    with summary_column:
        figure_container = figure_column.container()
        section_containers = {name: expander.container() for name, expander in expanders.items() if expander.open}
        render_plan(figure_container, section_containers)
    with footer_container:
        display.render_caption(join_sentences(plan_messages.describe_plan_basis(build_current_plan())))
    with summary_column, st.container(horizontal=True):
        display.render_download(
            _("Workbook (Excel)"), "plan.xlsx", lambda: plan_documents.build_plan_workbook(build_current_plan())
        )
        display.render_download(
            _("Printable brief"), "plan.html", lambda: plan_documents.render_plan_brief(build_current_plan())
        )
