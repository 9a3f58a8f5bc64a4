"""Policy page: a programme's expected outcomes as a function of the trade-off."""

from typing import Any

import streamlit as st

from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import compare_policies
from tbmodel.reporting.common import coverage, model_messages, result_messages
from tbmodel.reporting.policy import policy_messages, policy_tables
from tbmodel.ui.components import controls, policy_inputs, policy_sections, result_inputs
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import fragment, initialize_page


@fragment
def render_outcomes(model: AdjustedModel, section_containers: dict[str, Any]) -> None:
    """Render everything that depends on the trade-off, including the expanded sections."""
    policies = compare_policies(model, context.trade_off, programme)
    display.render_macro("render_policy_headline", model, policies, template="policy_parts.html")
    controls.render_trade_off_slider(context)
    display.render_macro(
        "render_policy_outcomes",
        model,
        policies,
        policy_tables.build_policy_table(policies),
        template="policy_parts.html",
    )
    for title, container in section_containers.items():
        with container:
            policy_sections.SECTIONS[title](context, model, policies)


context = initialize_page()
selected_model = controls.render_selectors(context, with_rule=True)
model = result_inputs.apply_knowledge_shares(context, controls.require_setting(context, selected_model))
main_container = st.container(key="explorer")
notes_container = st.container()
with st.container(gap="xsmall"):
    if (calculator_section := display.create_lazy_expander(_("Help me choose λ"))).open:
        with calculator_section:
            policy_inputs.render_trade_off_calculators(context, model)
    expanders = {title: display.create_lazy_expander(_(title)) for title in policy_sections.list_section_titles(model)}
    if model.uses_results and expanders[result_inputs.KNOWLEDGE_SECTION_TITLE].open:
        with expanders[result_inputs.KNOWLEDGE_SECTION_TITLE]:
            result_inputs.render_share_inputs(context)
    if (
        model.setting.country
        and (country_section := display.create_lazy_expander(_("The country's yearly counts"))).open
    ):
        with country_section:
            display.render_table(coverage.build_country_table(model.setting.country))
    if expanders[policy_sections.MODEL_COMPARISON_TITLE].open:
        with expanders[policy_sections.MODEL_COMPARISON_TITLE]:
            policy_sections.render_comparison_selector(context)
with main_container:
    programme = policy_inputs.require_programme(context)
with notes_container:
    if model.uses_results:
        display.render_caption(result_messages.describe_knowledge_shares(model))
    display.render_caption(
        f"{model_messages.describe_setting_prevalence(model)} {coverage.describe_setting_basis(model)}"
    )
    display.render_caption(
        f"{_(model_messages.NET_BENEFIT_NOTE)} {policy_messages.describe_rapid_test(programme.rapid_test)}"
    )
policy_sections.render_downloads(context, model, programme)
with main_container:
    render_outcomes(model, {title: expander.container() for title, expander in expanders.items() if expander.open})
