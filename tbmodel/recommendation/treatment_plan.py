"""One patient's treatment plan: the regimen, today's drugs, the next action, and the change after an FLQ result."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from tbmodel.data.schema.columns import DRUG_RESULT_COLUMNS, FLQ_DRUGS, RIFAMPICIN, SUSPICION_COLUMNS
from tbmodel.guideline.regimens import StepKey
from tbmodel.guideline.rules import FlqResult, Rule
from tbmodel.guideline.schema import FIRST_OPEN, ClinicalGuideline
from tbmodel.recommendation.eligibility import Eligibility, EligibilityStatus, RegimenEligibility
from tbmodel.recommendation.patient_facts import PatientFacts
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus

FLQ = "FLQ"
DLM = "DLM"


class Action(StrEnum):
    """What the clinician does next."""

    START = "start"
    CHECK_FIRST = "check_first"  # answer the plan's `pending_questions`, or confirm RR-TB
    REVIEW = "review"  # consider a longer regimen, or correct a row that is held
    CHANGE = "change"  # the planned regimen is ineligible, and another is eligible
    REFER = "refer"


class RegimenSelection(NamedTuple):
    """The regimen that a patient's plan is for."""

    key: str  # of `ClinicalGuideline.regimens`; "" if the planned regimen's name is not recognised
    is_planned: bool  # the user named it
    preferred_key: str  # the first eligible regimen in the guideline's order, or ""
    eligibility: RegimenEligibility | None  # for `key`


@dataclass(frozen=True)
class TreatmentPlan:
    """All that is decided for one patient, apart from the risk and the doses."""

    status: AdviceStatus
    action: Action
    result: FlqResult
    regimen: str = ""  # the key of the regimen that the plan is for; "" if there is none
    is_planned: bool = False  # the user named `regimen`
    preferred_regimen: str = ""  # the key of the first eligible regimen
    choice: str = ""  # `longer_choice`, unless the user named a regimen in which FLQ or DLM is no question
    longer_choice: str = ""  # FLQ or DLM in a longer regimen; "" if it cannot be given, or nothing decides
    choice_exclusions: tuple[Rule, ...] = ()  # why the drug that the risk or the result selects cannot be given
    today: Eligibility | None = None  # None for a blocking status, or if the choice requires a setting
    if_susceptible: Eligibility | None = None
    if_resistant: Eligibility | None = None
    drugs: tuple[str, ...] = ()  # today's; empty if the patient is held, referred or not eligible
    pending_questions: tuple[str, ...] = ()  # columns that must be answered before the plan says "start"
    unrecognised_lists: tuple[str, ...] = ()  # columns with a name that must be checked before it says so
    missing_inputs: tuple[str, ...] = ()  # columns for the checklist, which do not block
    baseline_tests: tuple[str, ...] = ()  # keys of `ClinicalGuideline.monitoring` for the checklist
    cautions: tuple[str, ...] = ()  # keys of `ClinicalGuideline.cautions` for today's drugs
    urgent_cautions: tuple[str, ...] = ()  # the subset of `cautions` that the patient's answers trigger
    is_child_contact: bool = False  # referred as a child with an RR-TB contact and no confirmation


def select_regimen(
    guideline: ClinicalGuideline, planned_key: str, flq_result: FlqResult, *eligibilities: RegimenEligibility
) -> RegimenSelection:
    """Return the planned regimen or, for FIRST_OPEN, the first eligible one in `eligibilities`.

    If none is planned or eligible, the selection is the last-resort regimen, whose exclusions give the cause.
    """
    by_key = dict(zip(guideline.regimens, eligibilities, strict=True))
    preferred_key = next((key for key, eligibility in by_key.items() if eligibility[flq_result].step), "")
    is_planned = planned_key != FIRST_OPEN
    key = planned_key if is_planned else preferred_key or guideline.drug_choice_regimen
    return RegimenSelection(key, is_planned, preferred_key, by_key.get(key))


def _choose_drug(
    guideline: ClinicalGuideline, longer: RegimenEligibility, flq_result: FlqResult, risk_choice: str | None
) -> tuple[str, tuple[Rule, ...]]:
    """Return FLQ or DLM for a longer regimen; or "" and, if the selected drug cannot be given, the rules against it."""
    drug = {"resistant": DLM, "susceptible": FLQ, "unknown": risk_choice}[flq_result]
    if not drug or not guideline.regimens[guideline.drug_choice_regimen].has_drug_choice:
        return "", ()
    eligibility = longer["replaced" if risk_choice == DLM else flq_result]
    standard_names = ("delamanid",) if drug == DLM else FLQ_DRUGS
    spellings = [spelling for name in standard_names for spelling in guideline.get_drug_spellings(name)]
    if eligibility.step is None or eligibility.ruled_out_drugs.intersection(spellings):
        return "", eligibility.exclusions
    return drug, ()


def _decide_action(
    today: Eligibility, selection: RegimenSelection, needs_expert: bool, has_open_questions: bool
) -> Action:
    """Return the first action that applies, in order of precedence."""
    if needs_expert or not selection.preferred_key:
        return Action.REFER
    if today.step is None:
        return Action.CHANGE
    if today.concerns:
        return Action.REVIEW
    if has_open_questions or today.openness == EligibilityStatus.CHECK_FIRST:
        return Action.CHECK_FIRST
    return Action.START


def list_unknown_inputs(rules: Iterable[Rule], facts: PatientFacts) -> set[str]:
    """Return the names of the unknown columns on which the undecided `rules` depend."""
    names: set[str] = set()
    for rule in rules:
        # A missing `unless_susceptible` result leaves no rule undecided.
        exempting_names = {DRUG_RESULT_COLUMNS[drug].name for drug in rule.unless_susceptible}
        names |= facts.unknown_inputs.intersection(rule.input_names) - exempting_names
    return names


def _list_baseline_tests(
    guideline: ClinicalGuideline, regimen_key: str, drugs: tuple[str, ...], facts: PatientFacts
) -> tuple[str, ...]:
    """Return the keys of the baseline tests that the plan needs and that the patient's values do not show as done."""
    return tuple(
        key
        for key, test in guideline.monitoring.items()
        if test.baseline
        and test.is_needed(regimen_key, drugs)
        and (not test.columns or facts.unknown_inputs.intersection(test.columns))
    )


def build_treatment_plan(
    guideline: ClinicalGuideline,
    status: AdviceStatus,
    flq_result: FlqResult,
    selection: RegimenSelection,
    longer: RegimenEligibility,
    facts: PatientFacts,
    risk_choice: str | None,
) -> TreatmentPlan:
    """Build one patient's plan. `offline/templates/pocket_rules.js` mirrors this function and `eligibility.py`.

    `status` is that of the safeguards. `longer` is the eligibility for the regimen with the FLQ or DLM choice.
    `risk_choice` is the drug that the patient's risk selects, or None without a risk.
    """
    planned_key = selection.key if selection.is_planned else ""

    # 1. Without confirmed RR-TB, a child who has had contact with it is referred, and is not told to wait.
    is_unconfirmed = status == AdviceStatus.NOT_RR_TB or RIFAMPICIN.name in facts.unknown_inputs
    if is_unconfirmed and facts.is_child_contact:
        return TreatmentPlan(
            AdviceStatus.NOT_RR_TB, Action.REFER, flq_result, planned_key, selection.is_planned, is_child_contact=True
        )

    # 2. A row that the safeguards hold gets no plan.
    if status in BLOCKING_STATUSES or selection.eligibility is None:
        action = Action.CHECK_FIRST if status == AdviceStatus.NOT_RR_TB else Action.REVIEW
        return TreatmentPlan(status, action, flq_result, planned_key, selection.is_planned)

    # 3. FLQ or DLM is decided for a longer regimen, whichever regimen the plan is for.
    regimen = guideline.regimens[selection.key]
    longer_choice, choice_exclusions = _choose_drug(guideline, longer, flq_result, risk_choice)

    # 4. The FLQ result selects today's step. In a longer regimen, so do a ground for suspicion and the choice DLM.
    step_key: StepKey = flq_result
    if status == AdviceStatus.SUSPECT and regimen.suspected:
        step_key = "suspected"
    elif regimen.has_drug_choice and flq_result == "unknown" and longer_choice == DLM:
        step_key = "replaced"
    is_closed = selection.eligibility[flq_result].step is None
    today = selection.eligibility[flq_result if is_closed else step_key]
    if regimen.has_drug_choice and status == AdviceStatus.OK and not risk_choice and not is_closed:  # no setting
        return TreatmentPlan(
            status, Action.CHECK_FIRST, flq_result, selection.key, selection.is_planned, selection.preferred_key
        )
    needs_expert = regimen.has_drug_choice and status == AdviceStatus.SUSPECT
    drugs = () if needs_expert else today.drugs
    has_step = today.step is not None and not needs_expert

    # 5. "Start" requires confirmed RR-TB, and an answer to every question that could exclude the regimen.
    pending_names = list_unknown_inputs((rule for rule in today.open_rules if rule.ask), facts)
    pending_names |= facts.unknown_inputs & {RIFAMPICIN.name}
    if regimen.has_drug_choice and flq_result == "unknown":
        pending_names |= facts.unknown_inputs & {column.name for column in SUSPICION_COLUMNS}
    action = _decide_action(today, selection, needs_expert, bool(pending_names or facts.unrecognised_lists))

    # 6. Missing baseline tests, drug results and findings go on a checklist, and do not block.
    baseline_tests = _list_baseline_tests(guideline, selection.key, drugs, facts) if has_step else ()
    missing_names = list_unknown_inputs(today.open_rules, facts) - pending_names
    missing_names -= {name for key in baseline_tests for name in guideline.monitoring[key].columns}

    def sort_names(names: set[str]) -> tuple[str, ...]:
        return tuple(name for name in guideline.plan_input_names if name in names) if has_step else ()

    follow_ups = (selection.eligibility["susceptible"], selection.eligibility["resistant"])
    has_follow_up = flq_result == "unknown" and any(eligibility.step for eligibility in (today, *follow_ups))
    offered_drugs = {*drugs, *today.step.also_offers} if today.step and has_step else set()
    cautions = tuple(key for key, caution in guideline.cautions.items() if offered_drugs.intersection(caution.drugs))
    return TreatmentPlan(
        status=AdviceStatus.NOT_ELIGIBLE if today.step is None and status != AdviceStatus.SUSPECT else status,
        action=action,
        result=flq_result,
        regimen=selection.key,
        is_planned=selection.is_planned,
        preferred_regimen=selection.preferred_key,
        choice=longer_choice if regimen.has_drug_choice or not selection.is_planned else "",
        longer_choice=longer_choice,
        choice_exclusions=choice_exclusions,
        today=today,
        if_susceptible=follow_ups[0] if has_follow_up else None,
        if_resistant=follow_ups[1] if has_follow_up else None,
        drugs=drugs,
        pending_questions=sort_names(pending_names),
        unrecognised_lists=tuple(sorted(facts.unrecognised_lists)) if has_step else (),
        missing_inputs=sort_names(missing_names),
        baseline_tests=baseline_tests,
        cautions=cautions,
        urgent_cautions=tuple(
            key for key in cautions if facts.caution_triggers.intersection(guideline.cautions[key].urgent_for)
        ),
    )
