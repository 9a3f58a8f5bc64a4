"""Present page: the policy outcomes or an example patient, in large type for a projector."""

import streamlit as st

from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import ProgrammeResources, compare_policies
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.reporting.common.result_messages import describe_knowledge_shares
from tbmodel.ui.components import controls
from tbmodel.ui.components.patient_result import render_example_result
from tbmodel.ui.components.policy_inputs import require_programme
from tbmodel.ui.components.result_inputs import apply_knowledge_shares
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import fragment, initialize_page


@fragment
def render_programme_outcomes(model: AdjustedModel, programme: ProgrammeResources) -> None:
    """Render the policy headline, the trade-off slider and the outcomes."""
    policies = compare_policies(model, context.trade_off, programme)
    display.render_macro("render_policy_headline", model, policies, template="policy_parts.html")
    controls.render_trade_off_slider(context)
    display.render_macro("render_policy_outcomes", model, policies, template="policy_parts.html")


context = initialize_page()
state = context.state
example = EXAMPLE_PATIENTS.get(state.selections.presented_example or "")
with st.container(horizontal=True, horizontal_alignment="distribute"):
    widgets.render_segmented_control(
        "show",
        _("Show"),
        {"": _("Whole programme")} | {name: _(example.title) for name, example in EXAMPLE_PATIENTS.items()},
        state.selections.presented_example or "",
        lambda name: setattr(state.selections, "presented_example", name or None),
        label_visibility="collapsed",
        wrap=True,
    )
    # Not `st.popover`: a select box inside a popover sometimes opens invisibly.
    with st.expander(_("Model and setting"), key="tucked-away", width=340):
        selected_model = controls.render_selectors(context, example=example)
with st.container(key="presentation", gap="xsmall"):
    display.render_macro("render_simulated_warning", selected_model is None and context.bundle.provenance.is_simulated)
    model = controls.require_setting(context, selected_model)
    if example:
        render_example_result(context, model, example)
    else:
        model = apply_knowledge_shares(context, model)
        render_programme_outcomes(model, require_programme(context))
        if model.uses_results:
            display.render_caption(describe_knowledge_shares(model))
