"""Patient page: the regimen, its prescription, and FLQ or DLM for a longer regimen."""

import streamlit as st

from tbmodel.language import _
from tbmodel.policies.setting import NO_SETTING
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.patient_form import build_form_columns, select_relevant_columns
from tbmodel.ui.components import controls, patient_form
from tbmodel.ui.components.offline_downloads import render_offline_downloads
from tbmodel.ui.components.patient_result import ResultContainers, render_intended_use, render_patient_result
from tbmodel.ui.components.result_inputs import render_mix_section
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import initialize_page

context = initialize_page()
form_state = context.state.patient
guideline = context.catalog.guideline
example = EXAMPLE_PATIENTS.get(form_state.example_name or "")
selected_model = controls.render_selectors(context, with_regimen=True, example=example)
with st.container(key="patient-layout"):
    with st.container(key="input-column"):
        form_container = st.container(key="form", gap="xsmall")
        regimens_container = st.container(key="regimens", gap="xsmall")
    with st.container(key="result-column"):
        recommendation_container = st.container(key="answer", gap="xsmall")
        plan_container = st.container(key="plan", gap="xsmall")
        details_container = st.container(key="details", gap="xsmall")

model = selected_model or context.get_adjusted_model(NO_SETTING)
form_columns = build_form_columns(model.input_schema, guideline)
answers, entry_error = form_state.parse_answers(form_columns.columns)
regimen_key = form_state.regimen_key or context.state.selections.regimen
assessment = assess_patient(model, guideline, answers, regimen_key)
with form_container:
    risk_columns, regimen_columns = form_columns.split_basics(model.input_schema)
    relevant_columns = select_relevant_columns(form_columns.eligibility, assessment)
    patient_form.render_patient_form(context.state, risk_columns)
    patient_form.render_result_form(form_state, form_columns.result_predictors)
    patient_form.render_eligibility_form(form_state, regimen_columns, relevant_columns)
    patient_form.render_optional_forms(form_state, form_columns)
    render_mix_section(context, selected_model)
with recommendation_container:
    if entry_error:
        display.render_macro("render_rejection", _("Check the entry"), entry_error)
    else:
        render_patient_result(
            context, assessment, ResultContainers(plan_container, regimens_container, details_container)
        )
with details_container:
    render_intended_use(guideline)
    if selected_model and not (example and example.country):  # an example's country is not the user's setting
        render_offline_downloads(context, selected_model)
if not (form_state.is_edited or form_state.example_name):
    with plan_container:
        display.render_caption(_("Or try an example patient:"))
        patient_form.render_example_buttons(context.state)
