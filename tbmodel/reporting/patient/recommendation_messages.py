"""Translated text for a recommendation, shared by the patient page, the list, the printout and `tbmodel predict`."""

from collections.abc import Iterable, Mapping

from tbmodel.data.schema.columns import RIFAMPICIN, STANDARD_COLUMNS_BY_NAME
from tbmodel.guideline.regimens import Regimen
from tbmodel.guideline.rules import CitedText, DrugExclusion, Rule
from tbmodel.guideline.schema import ALLERGY_TEXT, RESISTANCE_TEXT, ClinicalGuideline
from tbmodel.language import N_, _
from tbmodel.recommendation.eligibility import Eligibility, EligibilityStatus
from tbmodel.recommendation.reasons import AdviceStatus, Reason, ReasonCode
from tbmodel.recommendation.treatment_plan import Action, TreatmentPlan
from tbmodel.reporting.common.formatting import join_sentences

ELIGIBILITY_LABELS = {
    EligibilityStatus.ELIGIBLE: N_("Eligible"),
    EligibilityStatus.CHECK_FIRST: N_("Check first"),
    EligibilityStatus.NOT_ELIGIBLE: N_("Not eligible"),
}
RULE_ATTRIBUTION_NOTE = N_("FLQ or DLM before a result is You et al.'s rule for a longer regimen, not WHO's.")
MAX_QUOTE_LENGTH = 80
PENDING_QUESTIONS_MESSAGE = N_("Still to answer: %s.")
CHECK_PRECONDITION = N_("Only once eligibility is checked:")
CONCERN_PRECONDITION = N_("Only if you decide against a longer regimen:")
PREFERRED_REGIMEN_MESSAGE = N_("%s is open too, and comes earlier in WHO's order.")
CLOSED_INSTRUCTION = N_("Do not give this regimen.")
ALTERNATIVES_MESSAGE = N_("Open to this patient: %s.")
# The reasons that concern the risk, and so are shown with the FLQ or DLM choice.
RISK_REASON_CODES = frozenset(
    {
        ReasonCode.NO_PREDICTOR_KNOWN,
        ReasonCode.NO_SETTING,
        ReasonCode.BEYOND_RANGE,
        ReasonCode.LOW_COVERAGE,
        ReasonCode.POSSIBLY_LOW_COVERAGE,
        ReasonCode.DISTRICT_NOT_USED,
        ReasonCode.OTHER_REGION,
        ReasonCode.ANSWER_UNSEEN,
        ReasonCode.HISTORY_CONTRADICTS,
        ReasonCode.CHOICE_RULED_OUT,
        ReasonCode.MODEL_WORSE,
        ReasonCode.MODEL_GIVES_ONE_DRUG,
    }
)
_REASON_MESSAGES = {
    ReasonCode.RIFAMPICIN_NOT_RESISTANT: N_("Rifampicin resistance is not confirmed."),
    ReasonCode.RIFAMPICIN_NOT_GIVEN: N_("No rifampicin result is given: this advice holds only if RR-TB is confirmed."),
    ReasonCode.LABORATORY_RESISTANT: N_("The laboratory found FLQ resistance in this patient."),
    ReasonCode.LABORATORY_SUSCEPTIBLE: N_("The laboratory found the strain susceptible to FLQs."),
    ReasonCode.SAMPLE_MAY_BE_OLD: N_("Check that the sample was taken since that ground for suspicion arose."),
    ReasonCode.PRIOR_FLQ: N_(
        "Over 4 weeks of an FLQ is a ground to suspect resistance, which the model does not cover."
    ),
    ReasonCode.FLQ_CONTACT: N_(
        "Contact with an FLQ-resistant case is a ground to suspect resistance, which the model does not cover."
    ),
    ReasonCode.OTHER_ROW_WARNS: N_(
        "A row with this id but other details shows FLQ resistance, or a ground to suspect it. If that is another "
        "person, give each their own id."
    ),
    ReasonCode.OTHER_ROW_UNREADABLE: N_("A result or safeguard in another row with this id is not understood."),
    ReasonCode.OTHER_ROW_SUSCEPTIBLE: N_("Another row with this id has a susceptible FLQ result."),
    ReasonCode.UNREAD_FLQ: N_(
        '%(column)s: "%(value)s" may show FLQ resistance in this patient, or a ground to suspect it, and was not read.'
    ),
    ReasonCode.UNREAD_RIFAMPICIN: N_(
        '%(column)s: "%(value)s" may show that this patient has no RR-TB, and was not read.'
    ),
    ReasonCode.UNREAD_TEXT: N_('%(column)s: "%(value)s" was not read, and nobody has reviewed it.'),
    ReasonCode.UNREAD_DRUG: N_(
        '%(column)s: "%(value)s" may show a resistance, allergy or medicine that rules out a drug, and was not read.'
    ),
    ReasonCode.OUTDATED_SUSCEPTIBLE: N_("A susceptible FLQ result is too old to count for this episode."),
    ReasonCode.AMBIGUOUS_UNIT: N_(
        '%(column)s: "%(value)s" is unrealistic, or in another unit. Correct it, or add its unit, as in 75 g/L.'
    ),
    ReasonCode.CHILD_CONTACT: N_(
        "RR-TB is not confirmed, but a child who has had contact with it may need treatment all the same. These rules "
        "do not cover that, so refer today."
    ),
    ReasonCode.CHOICE_RULED_OUT: N_("The drug that the risk selects cannot be given in a longer regimen."),
    ReasonCode.JOINED_ROWS: N_("This row is joined to the others with its id."),
    ReasonCode.JOINED_SHEET: N_('This row is joined by its id to the sheet "%(value)s".'),
    ReasonCode.UNREADABLE: N_('%(column)s: "%(value)s" is not understood. Correct the cell.'),
    ReasonCode.UNREALISTIC: N_('%(column)s: "%(value)s" is unrealistic. Correct the cell.'),
    ReasonCode.UNKNOWN_REGIMEN: N_('%(column)s: "%(value)s" is none of %(regimens)s. Correct the cell.'),
    ReasonCode.ALL_INPUTS_MISSING: N_(
        "Nothing is known of this patient. Give at least the age or the rifampicin result."
    ),
    ReasonCode.NO_PREDICTOR_KNOWN: N_(
        "None of the model's questions is answered, so the risk is that of an average patient."
    ),
    ReasonCode.NO_SETTING: N_("Choose a setting to see the risk of FLQ resistance."),
    ReasonCode.BEYOND_RANGE: N_("%(column)s is outside the range that the model saw (%(value)s)."),
    ReasonCode.LOW_COVERAGE: N_(
        'Patients with "%(column)s: %(value)s" hardly ever have an FLQ result in the model\'s register, so it cannot '
        "give their risk."
    ),
    ReasonCode.POSSIBLY_LOW_COVERAGE: N_(
        'Answer "%(column)s" first: the model cannot give a risk if it is "%(value)s", since such patients hardly ever '
        "have an FLQ result in its register."
    ),
    ReasonCode.DISTRICT_NOT_USED: N_(
        "The model knows this district, and does not use it, because the setting is another population. To keep the "
        "districts, choose the model's own population, with new counts if you have them."
    ),
    ReasonCode.OTHER_REGION: N_(
        "This patient is of another district, but the risk is for %(value)s, the setting. For their own, choose the "
        "model's own population."
    ),
    ReasonCode.ANSWER_UNSEEN: N_("%(column)s: the model has no data on this answer, and takes it as Unknown."),
    ReasonCode.HISTORY_CONTRADICTS: N_("The treatment history contradicts the answer on earlier treatment."),
    ReasonCode.MODEL_WORSE: N_(
        "At this trade-off the model does clearly worse than giving everyone this drug, so that policy decides, not "
        "the risk."
    ),
    ReasonCode.MODEL_GIVES_ONE_DRUG: N_(
        "At this trade-off the model gives this drug to everyone in its register, so that policy decides, not the risk."
    ),
}


def format_cited_text(item: CitedText) -> str:
    """Translate `item`, appending a disclaimer if it has not been checked against its source."""
    return _(item.text) if item.checked else join_sentences([_(item.text), _("(Not checked against its source.)")])


def format_rule(rule: Rule) -> str:
    """Translate `rule`, naming the drug if it is the rule on resistance or on allergy."""
    if isinstance(rule, DrugExclusion) and rule.text in (RESISTANCE_TEXT, ALLERGY_TEXT):
        return _(rule.text) % {"drug": _(rule.drugs[0])}
    return format_cited_text(rule)


def get_input_label(name: str, guideline: ClinicalGuideline) -> str:
    """Return the translated label of the column `name`, as the form words it."""
    if name == RIFAMPICIN.name:
        return _("RR-TB confirmed")
    return _(guideline.questions[name].label if name in guideline.questions else STANDARD_COLUMNS_BY_NAME[name].label)


def describe_unrecognised_list(name: str, guideline: ClinicalGuideline) -> str:
    """Return the sentence for an entry of the list column `name` that was not recognised."""
    message = _(
        '%s: a name is missing or not recognised. Give it; or, once you have checked it yourself, give "other".'
    )
    return message % get_input_label(name, guideline)


def describe_regimen_option(eligibility: Eligibility, regimen: Regimen) -> str:
    """Describe `regimen` in the regimen list: why it is closed, or what to know if it is open."""
    if eligibility.step is None:
        return join_sentences(map(format_rule, eligibility.exclusions))
    remarks = filter(None, [*eligibility.concerns, *eligibility.modifications, regimen.check_always, regimen.remark])
    return join_sentences(map(format_cited_text, remarks))


def format_instruction(eligibility: Eligibility | None) -> str:
    """Format the step of `eligibility`, with its precondition, modifications and caveat; "" for None."""
    if eligibility is None:
        return ""
    if eligibility.step is None:
        return _(CLOSED_INSTRUCTION)
    return join_sentences(
        [
            _(CONCERN_PRECONDITION) if eligibility.concerns else "",
            _(CHECK_PRECONDITION) if eligibility.openness == EligibilityStatus.CHECK_FIRST else "",
            format_cited_text(eligibility.step),
            *map(format_cited_text, eligibility.modifications),
            _(eligibility.step.caveat),
        ]
    )


def format_pending_questions(plan: TreatmentPlan, guideline: ClinicalGuideline) -> str:
    """Return the sentence that lists the questions to answer before starting, or "" if there are none."""
    labels = [get_input_label(name, guideline) for name in plan.pending_questions]
    return _(PENDING_QUESTIONS_MESSAGE) % "; ".join(labels) if labels else ""


def _describe_checks(plan: TreatmentPlan, guideline: ClinicalGuideline) -> list[str]:
    mandatory_check = guideline.regimens[plan.regimen].check_always
    return [
        format_pending_questions(plan, guideline),
        *(describe_unrecognised_list(name, guideline) for name in plan.unrecognised_lists),
        format_cited_text(mandatory_check) if mandatory_check else "",
    ]


def describe_reason(reason: Reason, guideline: ClinicalGuideline) -> str:
    """Translate a `reason` that needs no plan, truncating the quoted cell to `MAX_QUOTE_LENGTH` characters."""
    arguments = reason.message_arguments | {"regimens": ", ".join(guideline.regimens)}
    if len(arguments["value"]) > MAX_QUOTE_LENGTH:
        arguments["value"] = f"{arguments['value'][:MAX_QUOTE_LENGTH]}…"
    return _(_REASON_MESSAGES[reason.code]) % arguments


def _list_reason_sentences(reason: Reason, plan: TreatmentPlan, guideline: ClinicalGuideline) -> Iterable[str]:
    match reason.code:
        case ReasonCode.NOT_ELIGIBLE if plan.today:
            return map(format_rule, plan.today.exclusions)
        case ReasonCode.CONSIDER_LONGER if plan.today:
            return map(format_rule, plan.today.concerns)
        case ReasonCode.CHECK_FIRST:
            return _describe_checks(plan, guideline)
        case ReasonCode.CHOICE_RULED_OUT:
            return [describe_reason(reason, guideline), *map(format_rule, plan.choice_exclusions)]
        case ReasonCode.RIFAMPICIN_NOT_RESISTANT | ReasonCode.RIFAMPICIN_NOT_GIVEN if plan.is_child_contact:
            return []
    return [describe_reason(reason, guideline)]


def describe_reasons(plan: TreatmentPlan, reasons: Iterable[Reason], guideline: ClinicalGuideline) -> str:
    """Join the messages of `reasons` into one paragraph."""
    return join_sentences(text for reason in reasons for text in _list_reason_sentences(reason, plan, guideline))


def format_recommendation_note(plan: TreatmentPlan, reasons: Iterable[Reason], guideline: ClinicalGuideline) -> str:
    """Join the messages of `reasons` and the urgent cautions of `plan` into one paragraph."""
    cautions = (format_cited_text(guideline.cautions[name]) for name in plan.urgent_cautions)
    return join_sentences([describe_reasons(plan, reasons, guideline), *cautions])


def format_sample_reminder(plan: TreatmentPlan, guideline: ClinicalGuideline) -> str:
    """Return the reminder to send a sample for FLQ testing, or "" if `plan` already has a result."""
    if plan.result != "unknown":
        return ""
    suspicion_note = _(guideline.suspect) if plan.status == AdviceStatus.SUSPECT else ""
    return join_sentences([suspicion_note, _(guideline.send_sample)])


def describe_alternative_regimens(
    plan: TreatmentPlan, eligibility: Mapping[str, Eligibility], guideline: ClinicalGuideline
) -> str:
    """List the other open regimens if the plan's is closed, in doubt or needs an expert.

    Otherwise name the preferred regimen if the planned one comes after it, or else return "".
    """
    if plan.action in (Action.START, Action.CHECK_FIRST):
        is_preferred = plan.preferred_regimen in ("", plan.regimen)
        return "" if is_preferred else _(PREFERRED_REGIMEN_MESSAGE) % _(guideline.regimens[plan.preferred_regimen].name)
    names = [
        _(guideline.regimens[key].name) for key, option in eligibility.items() if option.step and key != plan.regimen
    ]
    return _(ALTERNATIVES_MESSAGE) % ", ".join(names) if names else ""
