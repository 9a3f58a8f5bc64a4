"""The recommendation panel beside the patient form."""

from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from tbmodel.guideline.schema import FIRST_OPEN, ClinicalGuideline
from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.example_patients import ExamplePatient
from tbmodel.recommendation.patient_assessment import PatientAssessment, assess_patient
from tbmodel.recommendation.reasons import AdviceStatus
from tbmodel.reporting.common import coverage, model_messages
from tbmodel.reporting.patient.patient_view import PatientView
from tbmodel.ui.components import controls
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import fragment
from tbmodel.ui.framework.session import AppContext


class ResultContainers(NamedTuple):
    """The containers for what lies below the first screen."""

    plan: Any
    regimens: Any
    details: Any


def _render_patient_macro(macro_name: str, view: PatientView) -> None:
    display.render_macro(macro_name, view, template="patient.html")


def render_intended_use(guideline: ClinicalGuideline) -> None:
    """Render an expander with the target population, edition and sources of `guideline`."""
    with st.expander(_("Who is this for?")):
        display.render_text(_(guideline.who_for))
        display.render_caption(f"{_(guideline.date)}. {_(guideline.edition)} {_(guideline.review)}")
        display.render_caption(_("Sources: %s") % _(guideline.sources))


@fragment
def _render_recommendation(
    context: AppContext,
    assessment: PatientAssessment,
    is_example: bool,
    first_macro_name: str,
    dependent_containers: dict[str, Any],
) -> None:
    """Render `first_macro_name` and, if the patient has a risk, the slider.

    `dependent_containers` maps the name of each other macro that depends on the trade-off to its container.
    """
    view = PatientView(assessment, context.trade_off, is_example)
    _render_patient_macro(first_macro_name, view)
    if view.recommendation.risk_choice:
        controls.render_trade_off_slider(context)
        _render_patient_macro("render_stability", view)
        controls.render_supply_warning(context, assessment.model)
    for macro_name, container in dependent_containers.items():
        with container:
            _render_patient_macro(macro_name, view)


def render_example_result(context: AppContext, model: AdjustedModel, example: ExamplePatient) -> None:
    """Render the FLQ or DLM choice and the input summary for `example`."""
    guideline = context.catalog.guideline
    assessment = assess_patient(model, guideline, example.answers, guideline.drug_choice_regimen)
    _render_recommendation(context, assessment, True, "render_choice_alone", {})
    _render_patient_macro("render_input_summary", PatientView(assessment, context.trade_off))


def _render_details(context: AppContext, view: PatientView) -> dict[str, Any]:
    """Render the expanders and the printout, and return the containers whose content depends on the trade-off."""
    containers = {}
    display.render_download(
        _("Printout"),
        "patient-summary.html",
        lambda: PatientView(view.patient, context.trade_off, view.is_example).render_printout(),
    )
    if view.monitoring_groups and (section := display.create_lazy_expander(_("Monitoring calendar"))).open:
        containers["render_monitoring"] = section.container()
    if view.recommendation.cautions and (section := display.create_lazy_expander(_("Cautions for today's drugs"))).open:
        containers["render_cautions"] = section.container()
    if view.recommendation.risk_choice and (section := display.create_lazy_expander(_("Why this risk"))).open:
        with section:
            _render_patient_macro("render_risk_explanation", view)
            prevalence_text = model_messages.describe_setting_prevalence(view.patient.model)
            display.render_caption(f"{prevalence_text} {coverage.describe_setting_basis(view.patient.model)}")
            display.render_table(coverage.build_country_table(view.patient.model.setting.country))
    _render_patient_macro("render_input_summary", view)
    return containers


def _render_regimen_buttons(context: AppContext, view: PatientView) -> None:
    """Render a button for each other open regimen, which makes the plan for it, for this patient only."""
    recommendation = view.recommendation
    labels = {
        key: _("Plan for: %s") % _(view.guideline.regimens[key].name)
        for key, eligibility in recommendation.eligibility.items()
        if eligibility.step and key != recommendation.regimen
    }
    with st.container(horizontal=True, gap="xsmall"):
        for key, label in labels.items():
            selected_key = FIRST_OPEN if key == recommendation.preferred_regimen else key
            select_regimen = partial(setattr, context.state.patient, "regimen_key", selected_key)
            st.button(display.escape_markdown(label), key=f"plan-for-{key}", on_click=select_regimen, size="small")


def render_patient_result(context: AppContext, assessment: PatientAssessment, containers: ResultContainers) -> None:
    """Render the recommendation for `assessment`, or a prompt for missing input."""
    view = PatientView(assessment, context.trade_off, bool(context.state.patient.example_name))
    recommendation = view.recommendation
    screening_status = assessment.scored_patients.screening.status[0]
    needs_setting = not assessment.model.has_setting and not recommendation.is_child_contact
    with containers.regimens:
        _render_patient_macro("render_regimen_options", view)
        _render_regimen_buttons(context, view)
    if needs_setting and recommendation.today is None and screening_status != AdviceStatus.NOT_RR_TB:
        controls.render_setting_prompt(context)
        return
    if recommendation.status == AdviceStatus.NEEDS_REVIEW:
        display.render_notice(_("Answer what you know about the patient. The advice appears here."))
        return
    with containers.details:
        dependent_containers = _render_details(context, view)
    dependent_containers["render_treatment_plan"] = containers.plan.container()
    _render_recommendation(context, assessment, view.is_example, "render_recommendation", dependent_containers)
    if needs_setting and screening_status == AdviceStatus.OK:
        controls.render_setting_button(context)
