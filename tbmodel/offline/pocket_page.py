"""The pocket page: a self-contained HTML file that works offline, and neither stores nor sends data."""

import base64
import datetime
import json
import zlib
from collections.abc import Iterable
from itertools import chain
from typing import Any

from tbmodel.data.schema.columns import FEMALE_ONLY_COLUMN_NAMES, NO_RESULT, RESISTANT
from tbmodel.data.schema.medicines import MEDICINE_LABELS, identify_levels, list_selectable_levels
from tbmodel.errors import InputError
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _
from tbmodel.offline.advice_table import AdviceTable
from tbmodel.offline.questions import PocketQuestion, build_pocket_questions
from tbmodel.offline.risk_table import ERROR_COMPONENT_COUNTS, build_risk_table, require_additive_model
from tbmodel.offline.rule_tables import LEVEL_SEPARATOR, RuleTables
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import compare_policies
from tbmodel.recommendation.patient_facts import CHILD_AGE_LIMIT
from tbmodel.reporting.common.formatting import capitalize_first, format_percent
from tbmodel.reporting.common.html import render_template
from tbmodel.version import __version__

MAX_PAGE_BYTES = 100_000


def compute_expiry_date(model: AdjustedModel, today: datetime.date) -> datetime.date:
    """Return 31 December if the risks are a forecast for the current year, and otherwise `today` plus 365 days."""
    uses_forecast = model.setting.prevalence is None or model.setting.is_source_region
    if uses_forecast and model.bundle.forecast_year == today.year:
        return datetime.date(today.year, 12, 31)
    return today + datetime.timedelta(days=365)


def _format_label(question: PocketQuestion) -> str:
    column = question.column
    if column.name == "xpert_rif":
        return _("RR-TB confirmed")
    return f"{_(column.label)} ({_(column.unit)})" if column.unit else _(column.label)


def _format_options(question: PocketQuestion) -> list[str]:
    """Return the display label of each selectable level of `question`."""
    if question.column.name == "xpert_rif":
        return [{RESISTANT: _("Yes"), NO_RESULT: _("No")}[level] for level in question.levels]
    if question.column.kind == "district":
        return question.levels
    return [capitalize_first(_(level)) for level in question.levels]


def _format_list_levels(question: PocketQuestion) -> dict[str, str]:
    """Return the display label of each selectable level of a list question."""
    levels = list_selectable_levels(question.column)
    return {level: capitalize_first(_(MEDICINE_LABELS.get(level, level))) for level in levels}


def _list_implied_levels(questions: Iterable[PocketQuestion]) -> dict[str, list[str]]:
    """Return, by checkbox name, the checkboxes that it counts as. An allergy to one FLQ counts for both."""
    return {
        f"{column.name}{LEVEL_SEPARATOR}{level}": [
            f"{column.name}{LEVEL_SEPARATOR}{implied_level}"
            for implied_level in sorted({level, *identify_levels(level, column)})
        ]
        for column in (question.column for question in questions if question.column.kind == "list")
        for level in list_selectable_levels(column)
    }


def _compress_tables(tables: dict[str, Any]) -> str:
    """Return `tables` as JSON, compressed with zlib and encoded as base64, which pocket.html decodes."""
    text = json.dumps(tables, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode(), level=9)).decode()


def _build_numeric_field(question: PocketQuestion) -> dict[str, Any]:
    """Return the constraints and bins with which pocket.js parses a numeric answer."""
    column = question.column
    return {
        "binStarts": question.bin_starts,
        "range": column.range,
        "isInteger": column.kind == "count",
        "cap": column.cap,
    }


def render_pocket_page(model: AdjustedModel, guideline: ClinicalGuideline, regimen: str, trade_off: float) -> str:
    """Return the pocket page's HTML for `regimen`, a key or FIRST_OPEN, at λ = `trade_off`.

    Raise InputError if the model is not additive, or if the page cannot be kept below MAX_PAGE_BYTES.
    """
    require_additive_model(model)
    today = datetime.date.today()
    expiry_date = compute_expiry_date(model, today)
    comparison = compare_policies(model, trade_off)
    questions = build_pocket_questions(model, guideline)
    candidates = (*questions["basics"], *questions["result_predictors"])
    predictors = [question for question in candidates if question.column in model.input_schema]
    numeric_questions = [question for question in chain(*questions.values()) if question.column.is_numeric]
    advice_table = AdviceTable(
        model, guideline, trade_off, {"safeguards": questions["safeguards"], "predictors": predictors}
    )
    sex_question = next(question for question in questions["basics"] if question.column.name == "sex")
    schema = (*guideline.custom_columns, *model.bundle.predictors)
    unseen_notes = {question.column.name: advice_table.build_unseen_answer_notes(question) for question in predictors}
    tables = advice_table.to_dict() | {
        "clinical": RuleTables(guideline, list(chain(*questions.values())), schema).to_dict(),
        "childAgeLimit": CHILD_AGE_LIMIT,
        "impliedLevels": _list_implied_levels(chain(*questions.values())),
        "femaleOnlyNames": FEMALE_ONLY_COLUMN_NAMES,
        "maleIndex": 1 + sex_question.levels.index("male"),
        "threshold": comparison.threshold,
        "predictors": [question.column.name for question in predictors],
        "numericFields": {question.column.name: _build_numeric_field(question) for question in numeric_questions},
        "unseenNotes": {name: notes for name, notes in unseen_notes.items() if notes},
        "percentLabels": [format_percent(min(max(percent / 100, 0.001), 0.999)) for percent in range(101)],
        "expiryDate": expiry_date.isoformat(),
    }
    for component_count in ERROR_COMPONENT_COUNTS:
        risk_table = build_risk_table(model, predictors, component_count)
        page = render_template(
            "pocket.html",
            tables=_compress_tables(tables | {"risk": risk_table}),
            format_label=_format_label,
            format_options=_format_options,
            format_list_levels=_format_list_levels,
            model=model,
            guideline=guideline,
            regimen_key=regimen,
            comparison=comparison,
            questions=questions,
            creation_date=today,
            expiry_date=expiry_date,
            version=__version__,
        )
        if len(page.encode()) < MAX_PAGE_BYTES:
            return page
    raise InputError(
        _("This model's tables do not fit in 100 KB. Make a page for each region, with that as the setting.")
    )
