"""Start page: an overview of the treatment decision, with links to the other pages."""

import streamlit as st

from tbmodel.language import _
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.reporting.common import model_messages
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.ui.components.patient_form import render_example_buttons
from tbmodel.ui.components.patient_result import render_intended_use
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import get_page_path, initialize_page

context = initialize_page()
bundle = context.bundle
st.title(_("Keep the fluoroquinolone, or replace it?"), anchor=False)
display.render_markdown("start")
LINKS_BY_AUDIENCE = {
    _("Clinician"): {"patient": _("Enter a patient"), "patient_list": _("Score a list")},
    _("Programme"): {"policy": _("Explore λ"), "plan": _("Plan a year"), "own_data": _("Make a model")},
    _("Analyst"): {"evidence": _("See the evidence"), "validate": _("Test a model")},
}
for column, (audience, links) in zip(
    st.container(key="audience-links").columns(3), LINKS_BY_AUDIENCE.items(), strict=True
):
    with column, st.container(gap="xsmall"):
        display.render_macro("render_text", audience, "who")
        with st.container(horizontal=True, gap="xsmall"):
            for page, label in links.items():
                if st.button(label, type="primary" if page == "patient" else "secondary"):
                    st.switch_page(get_page_path(page))

st.header(_("How it works"), anchor=False)
step_columns = st.container(key="steps").columns(3, border=True)
for column, step in zip(step_columns, ("risk", "trade_off", "choice"), strict=True):
    with column:
        display.render_markdown(f"start_{step}")

st.header(_("Or try an example patient"), anchor=False)
render_example_buttons(context.state, go_to_patient=True)
display.render_macro("render_simulated_warning", bundle.provenance.is_simulated)
auc_text = model_messages.describe_discrimination(context.get_adjusted_model(get_source_setting(bundle)))
display.render_caption(join_sentences([_("Model: %s.") % bundle.label, auc_text]))
render_intended_use(context.catalog.guideline)
