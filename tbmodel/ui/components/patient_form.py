"""The patient form, built from the bundle's input schema and the clinical file."""

import streamlit as st

from tbmodel.data.schema.columns import NO_RESULT, RESISTANT, SUSCEPTIBLE, SUSPICION_COLUMNS, Schema
from tbmodel.language import _
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.recommendation.patient_form import FormColumns
from tbmodel.ui.components.questions import UNKNOWN, render_button_question, render_question
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import get_page_path
from tbmodel.ui.state.form_state import AGE_IN_MONTHS, PatientFormState
from tbmodel.ui.state.session_state import SessionState

MAX_COMPACT_FORM_QUESTIONS = 4  # a longer form uses select boxes instead of buttons


def render_example_buttons(state: SessionState, go_to_patient: bool = False) -> None:
    """Render a button that loads each example patient. `go_to_patient` also opens the Patient page."""
    with st.container(horizontal=True, gap="xsmall"):
        for name, example in EXAMPLE_PATIENTS.items():
            if st.button(_(example.title), on_click=state.reset_patient, args=(name,)) and go_to_patient:
                st.switch_page(get_page_path("patient"))


def render_patient_form(state: SessionState, schema: Schema) -> None:
    """Render the questions in `schema`, followed by the safeguard questions."""
    form_state = state.patient
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        st.header(_("Patient"), anchor=False, width="content")
        st.button(_("New patient"), on_click=state.reset_patient, icon=":material/person_add:")
    with st.container(key="example-warning"):
        if form_state.example_name and form_state.is_edited:
            warning = _(
                "You are editing an example, with its answers filled in. For a real patient, press New patient."
            )
            display.render_notice(warning, "warn")
    is_compact = len(schema) <= MAX_COMPACT_FORM_QUESTIONS
    with st.container(key="compact-questions" if is_compact else "questions"):
        for column in schema:
            render_question(form_state, column, compact=is_compact)
        if form_state.is_under_one_year:
            render_question(form_state, AGE_IN_MONTHS, compact=True)
    with st.container(key="safeguards", border=True, gap="xsmall"):
        st.markdown(_("**Safeguards**, which come before the model"))
        confirmation_options = {RESISTANT: _("Yes"), NO_RESULT: _("No"), UNKNOWN: _("Unknown")}
        render_button_question(form_state, "xpert_rif", _("RR-TB confirmed"), confirmation_options)
        result_options = {RESISTANT: _("Resistant"), SUSCEPTIBLE: _("Susceptible"), UNKNOWN: _("Not yet")}
        render_button_question(form_state, "flq", _("FLQ result"), result_options)
        for column in SUSPICION_COLUMNS:
            render_question(form_state, column, compact=True)


def render_result_form(form_state: PatientFormState, columns: Schema) -> None:
    """Render the other drugs' results that the model uses, if there are any."""
    if columns:
        with st.container(key="optional-result-predictors", border=True, gap="xsmall"):
            st.markdown(_("**First-line results**, if any. They change the risk."))
            for column in columns:
                render_question(form_state, column, compact=True)


def render_eligibility_form(form_state: PatientFormState, basic_columns: Schema, schema: Schema) -> None:
    """Render `basic_columns`, then `schema` with a button that answers no to it and to the grounds for suspicion."""
    with st.container(key="compact-questions-regimen"):
        for column in basic_columns:
            render_question(form_state, column, compact=True)
    with st.container(key="eligibility", border=True, gap="xsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
            st.markdown(_("**Eligibility** for the regimen"), width="content")
            columns = (*SUSPICION_COLUMNS, *schema)
            st.button(_("No to the rest"), on_click=form_state.fill_unanswered_with_no, args=(columns,), size="small")
        for column in schema:
            render_question(form_state, column, compact=True)


def render_optional_forms(form_state: PatientFormState, form_columns: FormColumns) -> None:
    """Render the findings and the other drugs' results, each in an expander that draws only while it is open."""
    sections = {
        "findings": (_("Blood tests, ECG and other findings"), form_columns.findings),
        "results": (_("Results for other drugs"), form_columns.results),
    }
    for key, (title, columns) in sections.items():
        if columns and (expander := display.create_lazy_expander(title)).open:
            with expander:
                with st.container(key=f"inputs-{key}"):
                    for column in columns:
                        if column.is_numeric:
                            render_question(form_state, column, compact=True)
                with st.container(key=f"optional-{key}", gap="xsmall"):
                    for column in columns:
                        if not column.is_numeric:
                            render_question(form_state, column, compact=True)
