"""Findings for the cells that were not read. A cell passes only if it is empty, read, passive or reviewed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import match_regex
from tbmodel.data.parsing.outcome import RESISTANT_CODE, SUSCEPTIBLE_CODE, combine_test_results
from tbmodel.data.parsing.parsed_table import FindingType, ParsedTable, UnparsedFinding, UnreadColumn
from tbmodel.data.review.clinical_words import ALLERGY_KEYWORDS, RESISTANCE_KEYWORDS, has_clinical_word, has_keyword
from tbmodel.data.review.passive_columns import find_passive_texts
from tbmodel.data.review.resistance import classify_texts
from tbmodel.data.schema.column_map import ColumnMap, ReviewDecision
from tbmodel.data.schema.columns import (
    ALLERGIES,
    FLQ_RESULT_COLUMNS,
    MEDICINES,
    PLANNED_REGIMEN,
    RIFAMPICIN,
    SUSPICION_COLUMNS,
)
from tbmodel.tables.text import normalise_name

# A table with all of these is a result of `predict`, and its other output columns repeat no input.
_ADVICE_HEADERS = ("status", "advice", "today", "if_susceptible", "if_resistant", "reminder", "model_standing")
_OTHER_OUTPUT_HEADERS = (
    *("risk", "risk_low", "risk_high", "threshold", "recommendation", "unknown", "test_rank", "cautions", "reasons"),
    *("action", "preferred_regimen", "drugs", "doses", "checklist", "regimen", "rule", "lambda", "setting", "model"),
)
_REMARK_AFTER_ID_PATTERN = r"\pN\S*\s+\PN{3,}$|\(.*\pL.*\)"
_CODE_BY_DECISION = {"resistant": RESISTANT_CODE, "susceptible": SUSCEPTIBLE_CODE}


class _UnreadCells(NamedTuple):
    column_index: int
    row_mask: np.ndarray
    is_column_unread: bool  # false if some of its cells are read, so that ignoring it would lose them
    is_classified: bool = True  # false for an invalid result or safeguard, which has its own message


def _list_output_keys(headers: list[str]) -> set[str]:
    """Return the normalised headers that `predict` wrote, if `headers` are those of its result."""
    keys = set(map(normalise_name, headers))
    if not keys.issuperset(map(normalise_name, _ADVICE_HEADERS)):
        return set()
    output_keys = set(map(normalise_name, (*_ADVICE_HEADERS, *_OTHER_OUTPUT_HEADERS)))
    return output_keys | {key for key in keys if key.startswith("eligibility")}


def _find_remarks(name: str, texts: pd.Series) -> np.ndarray:
    """Return a mask of the `texts`, in the free-text column `name`, that say more than that column is read for."""
    if name == "id":  # an id without spaces may contain any word
        has_words = match_regex(texts, r"\S\s+\S")
        return (
            has_words & (match_regex(texts, _REMARK_AFTER_ID_PATTERN) | has_clinical_word(texts))
            if has_words.any()
            else has_words
        )
    if name == "district":
        return has_clinical_word(texts)
    return has_keyword(
        texts, RESISTANCE_KEYWORDS + (ALLERGY_KEYWORDS if name == MEDICINES.name else []), r"\s(r|res)\b"
    )


def _find_unread_cells(parsed: ParsedTable, column_map: ColumnMap) -> Iterator[_UnreadCells]:
    """Yield the cells of unread columns, then the invalid cells and remarks in columns that are read."""
    text_names = ("id", PLANNED_REGIMEN.name)
    read_names = [name for name in parsed.column_indices if name in parsed.values or name in text_names]
    read_indices = {index for name in read_names for index in parsed.column_indices[name]}
    cleared_keys = column_map.cleared_keys | _list_output_keys(parsed.table.headers)
    for index in range(len(parsed.table.headers)):
        if index not in read_indices and normalise_name(parsed.table.get_label(index)) not in cleared_keys:
            yield _UnreadCells(index, ~parsed.get_parsed_row_mask(index), index not in parsed.inferred_result_columns)
    for invalid_cells in parsed.invalid_cells:
        if invalid_cells.is_unparseable:
            is_classified = invalid_cells.column not in (*FLQ_RESULT_COLUMNS, RIFAMPICIN, *SUSPICION_COLUMNS)
            yield _UnreadCells(invalid_cells.column_index, invalid_cells.row_mask, False, is_classified)
    for name in ("id", "district", MEDICINES.name, ALLERGIES.name):
        for index in parsed.column_indices.get(name, []):
            value_indices, texts = pd.factorize(parsed.table.cells[index])
            yield _UnreadCells(index, _find_remarks(name, pd.Series(texts))[value_indices], False)


def _apply_marked_results(parsed: ParsedTable, texts: pd.Series, decisions: dict[str, ReviewDecision]) -> None:
    """Enter in the column `flq` the result that a reviewer gave to each row's text."""
    codes = {text: _CODE_BY_DECISION[decision] for text, decision in decisions.items() if decision in _CODE_BY_DECISION}
    if codes:
        marked_results = texts.map(codes).to_numpy(float, na_value=np.nan)
        parsed.values["flq"] = combine_test_results(parsed.get_values("flq"), marked_results)


def _scan_cells(parsed: ParsedTable, cells: _UnreadCells, column_map: ColumnMap) -> Iterator[UnparsedFinding]:
    """Yield the findings of `cells`, and record their texts in `parsed.unread_columns`."""
    label = parsed.table.get_label(cells.column_index)
    texts = (
        parsed.table.cells[cells.column_index].str.strip().where(cells.row_mask & ~np.asarray(parsed.is_note_row), "")
    )
    unique_texts = pd.Series(texts[texts != ""].unique(), dtype=str)
    if unique_texts.empty:
        return
    type_by_text = classify_texts(unique_texts, label) if cells.is_classified else {}
    if cells.is_column_unread:
        unique_texts = unique_texts[~find_passive_texts(unique_texts, label) | unique_texts.isin(type_by_text)]
    if unique_texts.empty:
        return
    qualified_label = parsed.qualify_label(label)
    parsed.unread_columns.append(UnreadColumn(qualified_label, unique_texts, frozenset(type_by_text), is_markable=True))
    decisions = column_map.review.get(qualified_label, {})
    _apply_marked_results(parsed, texts, decisions)

    pending_texts = unique_texts[~unique_texts.isin(column_map.list_released_texts(qualified_label))]
    recognised_texts = pending_texts[pending_texts.isin(type_by_text)]
    texts_by_type: dict[FindingType, pd.Series] = {"unread": pending_texts}
    if normalise_name(label) not in column_map.unread_keys or not parsed.is_register:
        texts_by_type |= dict(list(recognised_texts.groupby(recognised_texts.map(type_by_text))))
    for finding_type, finding_texts in texts_by_type.items():
        if len(finding_texts):
            row_mask = texts.isin(finding_texts).to_numpy()
            ignore_key = label if cells.is_column_unread else ""
            yield UnparsedFinding(qualified_label, row_mask, texts[row_mask], finding_type, ignore_key=ignore_key)


def flag_unread_cells(parsed: ParsedTable, column_map: ColumnMap) -> None:
    """Add the findings of the unread cells to `parsed`, and enter the results that a reviewer marked."""
    for cells in list(_find_unread_cells(parsed, column_map)):
        if cells.row_mask.any():
            parsed.unparsed_findings.extend(_scan_cells(parsed, cells, column_map))
