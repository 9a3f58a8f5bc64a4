"""The two headlines of a recommendation: what to do today, and FLQ or DLM for a longer regimen."""

from collections.abc import Sequence

from tbmodel.data.schema.columns import FLQ_DRUGS
from tbmodel.guideline.regimens import Regimen, TreatmentStep
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import N_, _
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus
from tbmodel.recommendation.treatment_plan import DLM, FLQ, Action, TreatmentPlan
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.reporting.common.headline import Headline
from tbmodel.reporting.patient.recommendation_messages import get_input_label

CHOICE_LABELS = {FLQ: N_("Keep the FLQ"), DLM: N_("Replace the FLQ with DLM")}
ACTION_TONES = {
    Action.START: "model",
    Action.CHECK_FIRST: "check",
    Action.REVIEW: "check",
    Action.CHANGE: "stop",
    Action.REFER: "stop",
}
NO_ADVICE_LABELS = {
    AdviceStatus.NOT_RR_TB: N_("Confirm RR-TB first"),
    AdviceStatus.UNREADABLE: N_("Check the entry"),
    AdviceStatus.NEEDS_REVIEW: N_("Needs review"),
    AdviceStatus.SUSPECT: N_("Suspect resistance"),
    AdviceStatus.OUT_OF_RANGE: N_("Outside the model's range"),
    AdviceStatus.OK: N_("Choose the setting"),
}
CHECK_ONE_HEADLINE = N_("Check first: %s")
CHECK_MANY_HEADLINE = N_("Check first: %(first)s (and %(count)s more)")
SUSPICION_PREFIX = N_("Suspect resistance.")
REFERRAL_HEADLINE = N_("Refer to an expert committee")
CHILD_CONTACT_CONTEXT = N_("A child with an RR-TB contact")
NO_CHOICE_HEADLINE = N_("No choice between the FLQ and DLM")


def format_check_headline(labels: Sequence[str]) -> str:
    """Return the headline that names the first of `labels` to check, and counts the others."""
    if len(labels) == 1:
        return _(CHECK_ONE_HEADLINE) % labels[0]
    return _(CHECK_MANY_HEADLINE) % {"first": labels[0], "count": len(labels) - 1}


def format_action_headline(action: Action, regimen: Regimen, step: TreatmentStep | None) -> str:
    """Return the headline of `action` on `step` of `regimen`. That of CHECK_FIRST names only the regimen."""
    name = _(step.name if step and step.name else regimen.name)
    if action == Action.START and step and regimen.has_drug_choice:
        if step == regimen.replaced:
            return _("Start a longer regimen, with DLM in place of the FLQ")
        has_flq = not set(FLQ_DRUGS).isdisjoint(step.drugs)
        return _("Start a longer regimen, with the FLQ") if has_flq else _("Start a longer regimen, with no FLQ")
    return {
        Action.START: _("Start %s") % name,
        Action.CHECK_FIRST: format_check_headline([name]),
        Action.REVIEW: _("Consider a longer regimen instead of %s") % name,
        Action.CHANGE: _("Not eligible: %s") % name,
        Action.REFER: _(REFERRAL_HEADLINE),
    }[action]


def format_plan_context(regimen: Regimen, is_planned: bool, is_open: bool) -> str:
    """Return the line above the headline, which states why `regimen` was selected."""
    if is_planned:
        return _("%s: the planned regimen") % _(regimen.name)
    return _("%s: the first regimen that is open") % _(regimen.name) if is_open else _("No regimen is open")


def build_recommendation_headline(plan: TreatmentPlan, guideline: ClinicalGuideline) -> Headline:
    """Build the headline for `plan.action`, or for the status that prevents a recommendation."""
    if plan.is_child_contact:
        return Headline("stop", _(CHILD_CONTACT_CONTEXT), _(REFERRAL_HEADLINE))
    if plan.today is None:
        return Headline("stop", _("No recommendation"), _(NO_ADVICE_LABELS[plan.status]))
    regimen = guideline.regimens[plan.regimen]
    check_labels = [get_input_label(name, guideline) for name in (*plan.pending_questions, *plan.unrecognised_lists)]
    if plan.action == Action.CHECK_FIRST and check_labels:
        text = format_check_headline(check_labels)
    else:
        text = format_action_headline(plan.action, regimen, plan.today.step)
    if plan.status == AdviceStatus.SUSPECT:
        text = join_sentences([_(SUSPICION_PREFIX), text])
    context = format_plan_context(regimen, plan.is_planned, bool(plan.preferred_regimen))
    return Headline(ACTION_TONES[plan.action], context, text)


def format_choice_context(is_todays_regimen: bool) -> str:
    """Return the line above the FLQ or DLM choice, which states whether that choice is part of today's plan."""
    if is_todays_regimen:
        return _("In a longer regimen. You et al.'s rule, not WHO's")
    return _("Only if you use a longer regimen instead. You et al.'s rule, not WHO's")


def build_choice_headline(
    plan: TreatmentPlan, screening_status: AdviceStatus, has_risk: bool, guideline: ClinicalGuideline
) -> Headline | None:
    """Build the headline of the FLQ or DLM choice, or return None if the patient is held or has an FLQ result."""
    if plan.status in BLOCKING_STATUSES or plan.result != "unknown":
        return None
    context = format_choice_context(plan.regimen == guideline.drug_choice_regimen)
    if plan.longer_choice:
        # The drug's colour is kept for a choice that is part of today's plan.
        tone = plan.longer_choice.lower() if plan.regimen == guideline.drug_choice_regimen else "plain"
        return Headline(tone, context, _(CHOICE_LABELS[plan.longer_choice]))
    return Headline("plain", context, _(NO_CHOICE_HEADLINE if has_risk else NO_ADVICE_LABELS[screening_status]))
