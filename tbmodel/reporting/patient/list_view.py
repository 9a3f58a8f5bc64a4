"""View model for a patient list: category counts, pages of rows, and the exported table and workbook."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import N_, _, format_count
from tbmodel.recommendation.encoded_array import EncodedArray, encode_mask, map_rows
from tbmodel.recommendation.patient_list import ScoredPatientList
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus
from tbmodel.recommendation.recommend import RecommendationBatch
from tbmodel.recommendation.treatment_plan import DLM, FLQ, Action, TreatmentPlan
from tbmodel.reporting.common.export import to_excel
from tbmodel.reporting.common.formatting import format_percent_estimate, join_sentences
from tbmodel.reporting.common.headline import Headline
from tbmodel.reporting.common.model_messages import describe_discrimination
from tbmodel.reporting.common.pagination import PAGE_SIZE
from tbmodel.reporting.patient import headlines, prescription_messages, recommendation_messages
from tbmodel.reporting.policy.policy_messages import describe_baseline_verdict

PERCENT_COLUMNS = ("risk", "risk_low", "risk_high", "threshold")
# The columns that lead the workbook and form its print area.
PRINTED_COLUMNS = (
    "id",
    "test_rank",
    "advice",
    "risk",
    "risk_low",
    "risk_high",
    "regimen",
    "today",
    "doses",
    "recommendation",
    "note",
    "reminder",
    "model_standing",
)
SORT_ORDER_LABELS = {
    "file": N_("As in the file"),
    "held": N_("Without advice first"),
    "risk": N_("Highest risk first"),
    "tests": N_("First to test"),
}
# Category → (label, tone), in display order.
_CATEGORY_STYLES = {
    "start": (N_("start"), "model"),
    "check_first": (N_("check first"), "check"),
    "review": (N_("consider a longer regimen"), "check"),
    "suspect": (N_("suspect resistance: test urgently"), "stop"),
    "change": (N_("not eligible for the planned regimen"), "stop"),
    "refer": (N_("refer to an expert committee"), "stop"),
    "none": (N_("no recommendation: see each note"), "stop"),
}


class ListRow(NamedTuple):
    """One displayed row: the patient id, the headline and the formatted risk ("" if there is none)."""

    id: str
    headline: Headline
    risk: str
    doses: str
    choice: str  # FLQ or DLM for a longer regimen, as a sentence; "" if the risk decides nothing


def _classify_plan(plan: TreatmentPlan) -> str:
    """Return the key of `_CATEGORY_STYLES` under which `plan` is counted."""
    if plan.action == Action.REFER:
        return "refer"
    if plan.today is None:
        return "none"
    return "suspect" if plan.status == AdviceStatus.SUSPECT else plan.action.value


def _classify_rows(batch: RecommendationBatch) -> EncodedArray[str]:
    return map_rows(_classify_plan, batch.plans)


def describe_choice_counts(batch: RecommendationBatch) -> str:
    """Return the sentence that counts the FLQ and DLM choices which the risk decides."""
    counts = {
        drug.lower(): format_count(batch.plans.compute_mask(partial(_is_chosen_by_risk, drug)).sum())
        for drug in (FLQ, DLM)
    }
    return (
        _("In a longer regimen, with no FLQ result yet: keep the FLQ for %(flq)s, and replace it with DLM for %(dlm)s.")
        % counts
    )


def _is_chosen_by_risk(drug: str, plan: TreatmentPlan) -> bool:
    return plan.choice == drug and plan.result == "unknown"


def depends_on_trade_off(batch: RecommendationBatch) -> bool:
    """Return whether any patient's drug choice is made without an FLQ result, and so depends on λ."""
    return any(plan.choice and plan.result == "unknown" for plan in batch.plans.values)


def count_by_category(batch: RecommendationBatch) -> dict[str, tuple[str, int]]:
    """Map each category's translated label to its tone and row count. The counts sum to the number of rows.

    Empty categories are omitted, except "no recommendation".
    """
    categories = _classify_rows(batch)
    counts = dict(zip(categories.values, np.bincount(categories.codes).tolist(), strict=True))
    return {
        _(label): (tone, counts.get(category, 0))
        for category, (label, tone) in _CATEGORY_STYLES.items()
        if category in counts or category == "none"
    }


def _get_patient_ids(parsed_table: ParsedTable) -> Any:
    """Return the `id` column of `parsed_table`, or one-based row numbers if it has none.

    A column that is headed "id" and has labels such as "P-1" is returned even if another identifies the person.
    """
    table = parsed_table.table
    for index in parsed_table.unused_column_indices:
        if table.headers[index] == "id" and not table.cells[index].str.strip().str.isdigit().all():
            return table.cells[index].str.strip().array
    if "id" in parsed_table.column_indices:
        return parsed_table.get_text("id").array
    return np.arange(1, len(parsed_table) + 1)


class ListPage(NamedTuple):
    """The row indices, patient ids and formatted risks of one page. Independent of λ, unless sorted by test rank."""

    row_indices: list[int]
    ids: list[str]
    risks: list[str]


def _compute_sort_keys(patient_list: ScoredPatientList, order: str, test_rank: Any) -> np.ndarray:
    """Return one key per row, whose ascending order is `order`."""
    patients = patient_list.scored_patients
    if order == "tests":
        return test_rank.to_numpy(float, na_value=np.inf)
    if order == "held":
        categories = _classify_rows(patients.recommend_treatment(0))
        return np.select([categories.match_value("start"), categories.match_value("check_first")], [2, 1], 0)
    if order == "risk":
        return -np.nan_to_num(patients.risks.value)
    return np.zeros(len(patients))


def select_page(patient_list: ScoredPatientList, order: str, offset: int, test_rank: Any = None) -> ListPage:
    """Return up to `PAGE_SIZE` rows from `offset`, after sorting by `order`, a key of `SORT_ORDER_LABELS`.

    `test_rank` is required if `order` is "tests".
    """
    sort_keys = _compute_sort_keys(patient_list, order, test_rank)
    row_indices = np.argsort(sort_keys, kind="stable")[offset : offset + PAGE_SIZE]
    risks = patient_list.scored_patients.risks
    interval = risks.compute_interval(row_indices)
    formatted_risks = [
        format_percent_estimate(interval.get_estimate(page_index)) if risks.has_risk[row_index] else ""
        for page_index, row_index in enumerate(row_indices)
    ]
    patient_ids = _get_patient_ids(patient_list.parsed_table)[row_indices]
    return ListPage(row_indices.tolist(), [str(patient_id) for patient_id in patient_ids], formatted_risks)


def build_list_rows(page: ListPage, batch: RecommendationBatch) -> list[ListRow]:
    """Combine each row of `page` with its recommendation in `batch`."""
    guideline = batch.scored_patients.guideline

    def build_row(row_index: int, patient_id: str, risk: str) -> ListRow:
        plan = batch.plans[row_index]
        eligibility = batch.get_eligibility(row_index)
        note = recommendation_messages.format_recommendation_note(plan, batch.reasons[row_index], guideline)
        alternatives = recommendation_messages.describe_alternative_regimens(plan, eligibility, guideline)
        headline = headlines.build_recommendation_headline(plan, guideline)
        doses = prescription_messages.format_dose_entries(batch.prescriptions[row_index]).replace(";", "; ")
        choice = ""
        if plan.choice and plan.result == "unknown":
            choice = _("In a longer regimen: %s.") % _(headlines.CHOICE_LABELS[plan.choice])
        detail = join_sentences([note, alternatives])
        return ListRow(
            patient_id, headline._replace(detail=detail), risk, doses if plan.action == Action.START else "", choice
        )

    return [build_row(*row) for row in zip(*page, strict=True)]


def describe_guideline_basis(guideline: ClinicalGuideline) -> str:
    """State the source of the FLQ or DLM rule, and the edition and review status of `guideline`."""
    return join_sentences(
        [
            _(recommendation_messages.RULE_ATTRIBUTION_NOTE),
            _("Rules follow: %s") % _(guideline.edition),
            _(guideline.review),
            _(guideline.dose_review),
        ]
    )


def build_list_notices(batch: RecommendationBatch) -> list[str]:
    """Return the notices that apply to every patient in `batch`."""
    guideline = batch.scored_patients.guideline
    performance_notices = [describe_baseline_verdict(batch.policy_comparison)] if depends_on_trade_off(batch) else []
    return [*performance_notices, _(guideline.send_sample), describe_guideline_basis(guideline)]


def _build_eligibility_column(batch: RecommendationBatch, regimen_key: str) -> pd.Categorical:
    """Return each row's eligibility for `regimen_key` under its FLQ result, or "" where the row is held."""
    results = map_rows(lambda plan: None if plan.status in BLOCKING_STATUSES else plan.result, batch.plans)
    return map_rows(
        lambda eligibility, result: eligibility[result].openness.value if result else "",
        batch.scored_patients.eligibility[regimen_key],
        results,
    ).to_categorical()


def _get_regimen_name(guideline: ClinicalGuideline, plan: TreatmentPlan) -> str:
    """Return the name of the plan's regimen, or "" if none is planned or eligible."""
    has_regimen = plan.regimen and (plan.is_planned or plan.preferred_regimen)
    return guideline.regimens[plan.regimen].name if has_regimen else ""


def build_result_table(
    patient_list: ScoredPatientList, batch: RecommendationBatch, include_intervals: bool, test_rank: Any = None
) -> pd.DataFrame:
    """Build the output table of `predict`: result columns, then input columns, then the model and setting.

    An input column whose header collides with another column gets the suffix " (input)". `include_intervals` adds
    `risk_low` and `risk_high`, and `test_rank` adds the column of that name.
    """
    parsed_table = patient_list.parsed_table
    patients = batch.scored_patients
    plans = batch.plans
    model = patients.model
    guideline = patients.guideline
    risks = patients.risks
    is_model_based = risks.has_risk & plans.compute_mask(lambda plan: plan.choice)
    auc_note = _("Its AUC on patients that it did not see is %.2f, where 0.5 is chance.")
    auc_note %= model.curves.performance.out_of_sample.scores["auc"].value
    performance_note = f"{describe_baseline_verdict(batch.policy_comparison)} {auc_note}"
    results = {
        "id": _get_patient_ids(parsed_table),
        "risk": risks.value,
        **({"risk_low": risks.interval.low, "risk_high": risks.interval.high} if include_intervals else {}),
        "threshold": batch.policy_comparison.threshold,
        "recommendation": plans.to_categorical(lambda plan: plan.choice),
        "status": plans.to_categorical(lambda plan: plan.status.value),
        "note": map_rows(
            lambda plan, reasons: recommendation_messages.format_recommendation_note(plan, reasons, guideline),
            plans,
            batch.reasons,
        ).to_categorical(),
        "unknown": risks.unknown_predictors.to_categorical(" ".join),
        **({} if test_rank is None else {"test_rank": test_rank}),
        "advice": plans.to_categorical(lambda plan: headlines.build_recommendation_headline(plan, guideline).text),
        "today": plans.to_categorical(lambda plan: recommendation_messages.format_instruction(plan.today)),
        "if_susceptible": plans.to_categorical(
            lambda plan: recommendation_messages.format_instruction(plan.if_susceptible)
        ),
        "if_resistant": plans.to_categorical(
            lambda plan: recommendation_messages.format_instruction(plan.if_resistant)
        ),
        "reminder": plans.to_categorical(lambda plan: recommendation_messages.format_sample_reminder(plan, guideline)),
        "model_standing": encode_mask(is_model_based, performance_note, "").to_categorical(),
        "cautions": plans.to_categorical(lambda plan: " ".join(plan.cautions)),
        "reasons": batch.reasons.to_categorical(
            lambda reasons: " ".join(dict.fromkeys(reason.code for reason in reasons))
        ),
        **{f"eligibility_{key}": _build_eligibility_column(batch, key) for key in guideline.regimens},
        "action": plans.to_categorical(lambda plan: plan.action.value),
        "preferred_regimen": plans.to_categorical(lambda plan: plan.preferred_regimen),
        "drugs": plans.to_categorical(lambda plan: ";".join(plan.drugs).lower()),
        "doses": batch.prescriptions.to_categorical(prescription_messages.format_dose_entries),
        "checklist": plans.to_categorical(
            lambda plan: join_sentences(prescription_messages.build_checklist(plan, guideline))
        ),
    }

    def build_constant_column(text: str) -> pd.Categorical:
        return plans.to_categorical(lambda _plan: text)

    context = {
        "regimen": plans.to_categorical(partial(_get_regimen_name, guideline)),
        "rule": build_constant_column(model.rule),
        "lambda": batch.policy_comparison.trade_off,
        "setting": build_constant_column(model.setting_name),
        "model": build_constant_column(model.bundle.label),
    }
    for column_index, header in enumerate(parsed_table.table.headers):
        if header.casefold() != "id" or parsed_table.column_indices.get("id") != [column_index]:
            while header in results or header in context:
                header += " (input)"
            results[header] = parsed_table.table.cells[column_index].array
    return pd.DataFrame(results | context, copy=False)


def build_result_workbook(table: pd.DataFrame, batch: RecommendationBatch) -> bytes:
    """Serialize the result `table` as XLSX, with a second sheet of notices and the full text of its cautions."""
    model = batch.scored_patients.model
    guideline = batch.scored_patients.guideline
    note_rows = [(_("Model"), f"{model.bundle.label}. {describe_discrimination(model)}")]
    note_rows += [(_("Note"), notice) for notice in build_list_notices(batch)]
    note_rows += [
        (
            name,
            join_sentences([recommendation_messages.format_cited_text(caution), _("Source: %s.") % _(caution.source)]),
        )
        for name, caution in guideline.cautions.items()
        if any(name in plan.cautions for plan in batch.plans.values)
    ]
    printed_columns = [name for name in PRINTED_COLUMNS if name in table]
    extra_sheets = {_("Notes and cautions"): pd.DataFrame(note_rows, columns=[_("Topic"), _("Text")])}
    result_sheet = table[[*printed_columns, *table.columns.drop(printed_columns)]]
    result_sheet = result_sheet.assign(regimen=table["regimen"].map(_))
    return to_excel(result_sheet, PERCENT_COLUMNS, extra_sheets, printed_column_count=len(printed_columns))
