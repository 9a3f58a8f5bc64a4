"""The recommendation for each row of a patient list; a single patient is a list of one row.

It is computed in two stages, so that a change of λ repeats only the second:

1. `score_patients` applies the safeguards and the eligibility rules, and decides which rows get a risk.
2. `ScoredPatients.recommend_treatment` turns each risk into FLQ or DLM at λ, and builds the treatment plans.
"""

import operator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tbmodel.data.parsing.patients import Patients
from tbmodel.data.schema.columns import RIFAMPICIN
from tbmodel.errors import validate_range
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import ComparisonOutcome, Policy
from tbmodel.policies.comparison import PolicyComparison, compare_policies
from tbmodel.recommendation.eligibility import Eligibility, EligibilityStatus, RegimenEligibility, compute_eligibility
from tbmodel.recommendation.encoded_array import EncodedArray, encode_mask, map_rows, select_rows
from tbmodel.recommendation.patient_facts import PatientFacts, collect_patient_facts, find_unknown_rows
from tbmodel.recommendation.prescription import DOSE_INPUT_NAMES, Prescription, build_prescription, encode_dose_input
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus, Reason, ReasonCode
from tbmodel.recommendation.risk_estimates import RiskEstimates
from tbmodel.recommendation.safeguards import (
    Reasons,
    ScreeningResult,
    hold_invalid_regimen_inputs,
    hold_unreviewed_rows,
    merge_reasons,
    screen_patients,
)
from tbmodel.recommendation.treatment_plan import (
    DLM,
    FLQ,
    RegimenSelection,
    TreatmentPlan,
    build_treatment_plan,
    select_regimen,
)
from tbmodel.stats.intervals import Estimate
from tbmodel.stats.net_benefit import is_assigned_dlm


class DrugChoice(NamedTuple):
    """The risk that decides between the FLQ and DLM in a longer regimen."""

    drug: str  # FLQ or DLM; "" if the drug that the risk selects cannot be given
    risk: Estimate
    threshold: float  # p*(λ)


@dataclass(frozen=True, kw_only=True)
class Recommendation(TreatmentPlan):
    """The complete result for one patient, as plain data. Pages, lists and printouts only render it."""

    eligibility: dict[str, Eligibility]  # by regimen key, in order of preference; empty for a blocking status
    prescription: Prescription  # the doses of `drugs`
    risk: Estimate | None  # probability of FLQ resistance, with its 95% interval
    trade_off: float | None  # λ; None unless the risk determined `choice`
    threshold: float | None  # p*(λ); None unless the risk determined `choice`
    risk_choice: DrugChoice | None  # whichever regimen the plan is for, and even if that is ineligible
    reasons: Reasons


def score_patients(
    model: AdjustedModel,
    guideline: ClinicalGuideline,
    patients: Patients,
    default_regimen: str,
    use_results: bool = True,
) -> ScoredPatients:
    """Compute everything about `patients` that does not depend on λ.

    `default_regimen` is a regimen key or FIRST_OPEN, for rows that name no regimen. With `use_results=False`, FLQ
    results are ignored. Without a setting, no row gets a risk, and the safeguards and rules still apply.
    """
    # 1. The safeguards set each row's status, its planned regimen and its FLQ result.
    screening = screen_patients(model, guideline, patients, default_regimen, use_results)

    # 2. Every regimen's rules are evaluated. The plan is for the planned regimen, or else the first eligible one.
    eligibility = compute_eligibility(guideline, patients)
    selections = map_rows(
        partial(select_regimen, guideline), screening.regimen, screening.flq_result, *eligibility.values()
    )

    # 3. An invalid cell holds its row only if that regimen depends on it. Unreviewed text always does.
    if patients.invalid_cells:
        input_names = map_rows(partial(_list_regimen_inputs, guideline), selections)
        screening = hold_invalid_regimen_inputs(screening, patients, input_names)
    screening = hold_unreviewed_rows(screening, patients)

    # 4. Only a row whose status is still OK gets a risk, and only once a setting gives the prevalence.
    risks = RiskEstimates(model, patients, has_risk=screening.status.match_value(AdviceStatus.OK) & model.has_setting)

    # 5. Warnings are appended to the reasons, and never change the status.
    reasons = map_rows(operator.add, screening.reasons, _collect_warnings(screening, risks))
    return ScoredPatients(
        guideline=guideline,
        screening=screening._replace(reasons=reasons),
        choice_risks=risks,
        eligibility=eligibility,
        selections=selections,
        facts=collect_patient_facts(guideline, patients),
    )


@dataclass(frozen=True, eq=False)
class ScoredPatients:
    """The λ-independent results of `score_patients`, one entry per row."""

    guideline: ClinicalGuideline
    screening: ScreeningResult
    choice_risks: RiskEstimates  # for every row that passed the safeguards
    eligibility: dict[str, EncodedArray[RegimenEligibility]]  # by regimen key
    selections: EncodedArray[RegimenSelection]
    facts: EncodedArray[PatientFacts]

    @property
    def model(self) -> AdjustedModel:
        """Return the model that estimated the risks."""
        return self.choice_risks.model

    @property
    def patients(self) -> Patients:
        """Return the patients that were scored."""
        return self.choice_risks.patients

    def __len__(self) -> int:
        return len(self.patients)

    @cached_property
    def _plans_by_choice(self) -> dict[str | None, EncodedArray[TreatmentPlan]]:
        return {}

    def build_plans(self, risk_choice: str) -> EncodedArray[TreatmentPlan]:
        """Return every row's plan if each risk selected `risk_choice`. It is cached, so λ only selects among plans."""
        if risk_choice not in self._plans_by_choice:
            self._plans_by_choice[risk_choice] = map_rows(
                partial(build_treatment_plan, self.guideline),
                self.screening.status,
                self.screening.flq_result,
                self.selections,
                self.eligibility[self.guideline.drug_choice_regimen],
                self.facts,
                encode_mask(self.choice_risks.has_risk, risk_choice),
            )
        return self._plans_by_choice[risk_choice]

    @cached_property
    def risks(self) -> RiskEstimates:
        """Return the risks that a list reports: those of the rows whose plan has the status OK."""
        is_ok = self.build_plans(FLQ).compute_mask(lambda plan: plan.status == AdviceStatus.OK)
        has_risk = self.choice_risks.has_risk & is_ok
        if np.array_equal(has_risk, self.choice_risks.has_risk):
            return self.choice_risks
        return RiskEstimates(self.model, self.patients, has_risk)

    @cached_property
    def dose_inputs(self) -> list[EncodedArray[float]]:
        """Return one `EncodedArray` per name in `DOSE_INPUT_NAMES`; values with identical doses share a code."""
        return [encode_dose_input(self.guideline, self.patients, name) for name in DOSE_INPUT_NAMES]

    def recommend_treatment(self, trade_off: float) -> RecommendationBatch:
        """Choose FLQ or DLM at λ = `trade_off` for each row that has a risk, and select every row's treatment plan."""
        comparison = compare_policies(self.model, trade_off)
        risk = self.choice_risks.value
        has_risk = self.choice_risks.has_risk

        # 1. The risk selects DLM from the threshold p*(λ) upwards, unless a baseline is the best policy.
        is_dlm = has_risk & is_dlm_recommended(risk, comparison.threshold, comparison.best_policy or "")

        # 2. That changes today's drugs only in a regimen that has the choice.
        plans = select_rows(is_dlm, self.build_plans(DLM), self.build_plans(FLQ))

        # 3. A row whose choice the baseline reversed gets a reason that says so.
        is_chosen_by_risk = has_risk & plans.compute_mask(lambda plan: plan.longer_choice)
        is_overridden = is_chosen_by_risk & (is_dlm != is_assigned_dlm(risk, comparison.threshold))
        is_model_worse = comparison.outcome == ComparisonOutcome.INFERIOR
        override_reason = Reason(ReasonCode.MODEL_WORSE if is_model_worse else ReasonCode.MODEL_GIVES_ONE_DRUG)
        reasons = map_rows(
            lambda plan_reasons, screening_reasons, override: (*plan_reasons, *screening_reasons, *override),
            map_rows(list_plan_reasons, plans),
            self.screening.reasons,
            encode_mask(is_overridden, (override_reason,), default=()),
        )
        return RecommendationBatch(self, comparison, plans, reasons)


@dataclass(frozen=True, eq=False)
class RecommendationBatch:
    """The recommendations for every row at one λ. Indexing by row returns a `Recommendation`."""

    scored_patients: ScoredPatients
    policy_comparison: PolicyComparison
    plans: EncodedArray[TreatmentPlan]
    reasons: EncodedArray[Reasons]

    @cached_property
    def prescriptions(self) -> EncodedArray[Prescription]:
        """Return the doses of each row's drugs."""
        guideline = self.scored_patients.guideline
        return map_rows(
            partial(build_prescription, guideline),
            map_rows(lambda plan: plan.regimen, self.plans),
            map_rows(lambda plan: plan.drugs, self.plans),
            *self.scored_patients.dose_inputs,
        )

    def get_eligibility(self, row: int) -> dict[str, Eligibility]:
        """Return the eligibility of `row` under its FLQ result, by regimen key; empty if its status is blocking."""
        plan = self.plans[row]
        if plan.status in BLOCKING_STATUSES:
            return {}
        return {key: array[row][plan.result] for key, array in self.scored_patients.eligibility.items()}

    def __getitem__(self, row: int) -> Recommendation:
        plan = self.plans[row]
        risks = self.scored_patients.choice_risks
        risk_choice = None
        if risks.has_risk[row] and plan.status not in BLOCKING_STATUSES:
            risk = risks.interval.get_estimate(row)
            risk_choice = DrugChoice(plan.longer_choice, risk, self.policy_comparison.threshold)
        is_chosen_by_risk = risk_choice is not None and plan.choice != ""
        return Recommendation(
            **vars(plan),
            eligibility=self.get_eligibility(row),
            prescription=self.prescriptions[row],
            risk=risk_choice.risk if risk_choice and plan.status == AdviceStatus.OK else None,
            trade_off=self.policy_comparison.trade_off if is_chosen_by_risk else None,
            threshold=self.policy_comparison.threshold if is_chosen_by_risk else None,
            risk_choice=risk_choice,
            reasons=self.reasons[row],
        )


def validate_trade_off(trade_off: float) -> float:
    """Return `trade_off` as a float. Raise InputError unless it is finite and at least 0."""
    validate_range("trade_off", trade_off, 0)
    return float(trade_off)


def is_dlm_recommended(risk: np.ndarray, threshold: np.ndarray | float, best_policy: np.ndarray | str) -> np.ndarray:
    """Return whether `risk` selects DLM at `threshold`, broadcasting over all three arguments.

    Where `best_policy` is a baseline, its drug is chosen whatever the risk, so that no recommendation contradicts the
    Policy page.
    """
    is_dlm_for_all = np.asarray(best_policy == Policy.DLM_FOR_ALL)
    is_flq_for_all = np.asarray(best_policy == Policy.FLQ_FOR_ALL)
    return is_dlm_for_all | (is_assigned_dlm(risk, threshold) & ~is_flq_for_all)


def list_plan_reasons(plan: TreatmentPlan) -> Reasons:
    """Return the reason codes that follow from `plan` itself, and not from the safeguards."""
    is_closed = plan.today is not None and plan.today.step is None
    is_check_needed = plan.today is not None and plan.today.openness == EligibilityStatus.CHECK_FIRST
    applicable_codes = {
        ReasonCode.CHILD_CONTACT: plan.is_child_contact,
        ReasonCode.NOT_ELIGIBLE: is_closed,
        ReasonCode.CONSIDER_LONGER: plan.today and plan.today.concerns,
        ReasonCode.CHECK_FIRST: is_check_needed or plan.pending_questions or plan.unrecognised_lists,
        ReasonCode.CHOICE_RULED_OUT: plan.choice_exclusions and plan.result == "unknown" and not is_closed,
    }
    return tuple(Reason(code) for code, applies in applicable_codes.items() if applies)


def _list_regimen_inputs(guideline: ClinicalGuideline, selection: RegimenSelection) -> frozenset[str]:
    """Return the columns on which the plan for `selection`, and its FLQ or DLM choice, depend."""
    keys = [selection.key] if selection.is_planned else [selection.key, guideline.drug_choice_regimen]
    return frozenset(name for key in filter(None, keys) for name in guideline.get_input_names(key))


def _collect_warnings(screening: ScreeningResult, risks: RiskEstimates) -> EncodedArray[Reasons]:
    """Return each row's reasons that do not affect its status, in display order."""
    patients = risks.patients
    is_ok = screening.status.match_value(AdviceStatus.OK)
    is_open = screening.status.compute_mask(lambda status: status not in BLOCKING_STATUSES)
    has_no_result = is_open & screening.flq_result.match_value("unknown")
    shares_id = np.bincount(patients.patient_indices)[patients.patient_indices] > 1
    joined_sheet_reasons = [
        encode_mask(mask, Reason(ReasonCode.JOINED_SHEET, value=sheet))
        for sheet, mask in patients.joined_rows_by_sheet.items()
    ]
    return merge_reasons(
        encode_mask(is_open & find_unknown_rows(patients, RIFAMPICIN.name), Reason(ReasonCode.RIFAMPICIN_NOT_GIVEN)),
        encode_mask(has_no_result & patients.has_outdated_result, Reason(ReasonCode.OUTDATED_SUSCEPTIBLE)),
        encode_mask(is_ok & screening.has_susceptible_row, Reason(ReasonCode.OTHER_ROW_SUSCEPTIBLE)),
        encode_mask(is_ok & (not risks.model.has_setting), Reason(ReasonCode.NO_SETTING)),
        *risks.collect_warnings(),
        encode_mask(shares_id, Reason(ReasonCode.JOINED_ROWS)),
        *joined_sheet_reasons,
    )
