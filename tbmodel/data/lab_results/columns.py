"""Extraction of test results from result columns, GeneXpert text, and tables with one row per drug."""

import re

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import (
    DRUG_TOPICS,
    RESISTANCE_TOPICS,
    RESULT_COLUMN_BY_TOPIC,
    YEAR_PATTERN,
    Topic,
    expand_signs,
    extract_drug_topics,
    extract_header_topics,
    extract_topics,
    find_other_drug_column,
    tokenise_text,
)
from tbmodel.data.lab_results.xpert import MTB_KEY, parse_xpert_result
from tbmodel.data.parsing.outcome import combine_test_results
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.values import apply_value_codes
from tbmodel.data.schema.aliases import get_value_aliases
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import (
    DRUG_RESULT_COLUMNS,
    FLQ_RESULT_COLUMNS,
    NO_RESULT,
    RIFAMPICIN,
    STANDARD_COLUMNS_BY_NAME,
    TESTED_DRUG,
    TESTED_RESULT,
)
from tbmodel.tables.text import normalise_cell, normalise_name

MAX_UNIQUE_VALUES = 5_000  # a column with more is not a result column
_TEST_TOPICS = frozenset({Topic.TEST, Topic.RIFAMPICIN_TEST, Topic.ABOUT_TEST, Topic.SECOND_LINE, Topic.RESISTANCE})
_RESULT_HEADER_TOPICS = (
    DRUG_TOPICS | RESISTANCE_TOPICS | _TEST_TOPICS | {Topic.FILLER, Topic.ANY_DRUG, Topic.LEVEL, Topic.MTB}
)
_RESULT_COLUMN_NAMES = (
    RIFAMPICIN.name,
    *(column.name for column in (*FLQ_RESULT_COLUMNS, *DRUG_RESULT_COLUMNS.values())),
)
_RESULT_NAME_BY_LETTER = {"h": "inh", "e": "emb", "z": "pza"}


def _parse_result_cell(cell: str, column_name: str | None) -> dict[str, str] | None:
    """Return the results in `cell` by standard column name, or None if it cannot be parsed.

    `column_name` is None for a test column whose header names no drug.
    """
    if column_name:
        level = get_value_aliases(STANDARD_COLUMNS_BY_NAME[column_name]).get(normalise_cell(cell))
        if level is not None:
            return {column_name: level} if level else {}
    results = parse_xpert_result(cell)
    if results is None:
        return None
    # "MTB not detected" in an FLQ column is a missing FLQ result, and not evidence against RR-TB.
    if set(results) == {MTB_KEY} and column_name and column_name not in _RESULT_COLUMN_NAMES:
        return {}
    if set(results) == {MTB_KEY} and (column_name or results[MTB_KEY]):
        return {column_name or RIFAMPICIN.name: NO_RESULT}
    return {name: result for name, result in results.items() if name in _RESULT_COLUMN_NAMES}


def _merge_results(
    parsed: ParsedTable,
    unique_values: list[str],
    value_indices: np.ndarray,
    column_name: str | None,
    row_mask: np.ndarray,
) -> np.ndarray:
    """Merge the results in the rows of `row_mask` into `parsed.values`, and return the mask of the rows parsed.

    The cell of row `i` is `unique_values[value_indices[i]]`.
    """
    results_per_value = [_parse_result_cell(value, column_name) for value in expand_signs(unique_values)]
    for name in sorted({name for results in results_per_value if results for name in results}):
        column = parsed.columns[name]
        if column != STANDARD_COLUMNS_BY_NAME[name]:  # redefined as a predictor, with levels of its own
            continue
        code_per_value = np.array(
            [
                column.levels.index(results[name]) if results and name in results else np.nan
                for results in results_per_value
            ]
        )
        codes = np.where(row_mask, code_per_value[value_indices], np.nan)
        if not np.isnan(codes).all():
            parsed.values[name] = combine_test_results(parsed.get_values(name), codes)
    is_parsed = np.array([results is not None for results in results_per_value])
    return row_mask & is_parsed[value_indices]


def _read_mapped_columns(parsed: ParsedTable, column_map: ColumnMap) -> None:
    """Read the result columns named by a standard header or by `column_map`, and record their invalid cells."""
    all_rows = np.ones(len(parsed), bool)
    for name in _RESULT_COLUMN_NAMES:
        if name not in parsed.column_indices or parsed.columns[name].kind != "result":
            continue
        parsed.values.setdefault(name, parsed.get_values(name))
        for column_index in parsed.column_indices[name]:
            header = parsed.table.headers[column_index]
            value_indices, unique_values = pd.factorize(parsed.table.cells[column_index])
            decoded_values = apply_value_codes(list(unique_values), parsed.columns[name], column_map, header)
            is_parsed = _merge_results(parsed, decoded_values, value_indices, name, all_rows)
            parsed.add_invalid_cells(name, column_index, ~is_parsed)


def _is_result_header(header: str) -> bool:
    """Return whether `header` names a drug or a test, and contains no year and no unrelated token."""
    topics = extract_header_topics(header)
    names_drug_or_test = bool(topics & (DRUG_TOPICS | _TEST_TOPICS))
    return names_drug_or_test and topics <= _RESULT_HEADER_TOPICS and not re.search(YEAR_PATTERN, header)


def find_test_date_columns(parsed: ParsedTable) -> list[int]:
    """Return the indices of the unused columns that date an FLQ or susceptibility test, such as "DST date"."""
    subject_topics = {Topic.FLQ, Topic.TEST, Topic.LFX, Topic.MFX}
    allowed_topics = subject_topics | {Topic.DATE, Topic.ABOUT_TEST, Topic.FILLER}
    topics_by_index = {
        index: extract_header_topics(parsed.table.headers[index]) for index in parsed.unused_column_indices
    }
    return [
        index
        for index, topics in topics_by_index.items()
        if Topic.DATE in topics and topics & subject_topics and topics <= allowed_topics
    ]


def _read_long_format(parsed: ParsedTable, candidate_indices: list[int], column_map: ColumnMap) -> None:
    """Read a table with one drug and result per row. A drug cell counts as parsed only if its result is parsed."""
    result_indices = parsed.column_indices.get(TESTED_RESULT.name)
    if not result_indices:
        result_indices = [index for index in candidate_indices if not extract_drug_topics(parsed.table.headers[index])]
    drug_column_index = parsed.column_indices.pop(TESTED_DRUG.name)[0]
    drug_indices, drug_names = pd.factorize(parsed.table.cells[drug_column_index])
    topics_per_drug = [set(extract_topics(name)) - _TEST_TOPICS - {Topic.LEVEL, Topic.FILLER} for name in drug_names]
    # The result column of each drug: "" for a drug that has none, and None for a name that is not one drug.
    names_per_drug = [
        _find_result_column(name, topics) for name, topics in zip(drug_names, topics_per_drug, strict=True)
    ]
    result_column = TESTED_RESULT.model_copy(update={"kind": "result"})
    result_aliases = get_value_aliases(STANDARD_COLUMNS_BY_NAME["flq"])
    for column_index in result_indices:
        value_indices, unique_values = pd.factorize(parsed.table.cells[column_index])
        for column_name in sorted({name for name in names_per_drug if name is not None}):
            row_mask = np.array([name == column_name for name in names_per_drug])[drug_indices]
            if column_name:
                decoded_values = apply_value_codes(list(unique_values), result_column, column_map)
                row_mask = _merge_results(parsed, decoded_values, value_indices, column_name, row_mask)
                is_filled = (unique_values.str.strip() != "")[value_indices]
                parsed.mark_rows_parsed(drug_column_index, TESTED_DRUG.name, row_mask & is_filled)
                if row_mask.any():
                    parsed.has_row_per_test = True
            else:
                is_result = np.array([normalise_cell(value) in result_aliases for value in unique_values])
                row_mask &= is_result[value_indices]
                parsed.mark_rows_parsed(drug_column_index, TESTED_DRUG.name, row_mask)
            parsed.mark_rows_parsed(column_index, TESTED_RESULT.name, row_mask)


def _find_result_column(text: str, topics: set[Topic]) -> str | None:
    """Return the column of the one drug that `text`, with `topics`, names; "" if it has none; None if not one drug."""
    if topics == {Topic.OTHER_DRUG}:
        has_column = any(map(find_other_drug_column, tokenise_text(text)))
        return find_other_drug_column(text) or (None if has_column else "")
    if len(topics) > 1 and topics <= {Topic.OFX, Topic.LFX, Topic.MFX, Topic.FLQ}:  # such as "Lfx/Mfx"
        return "flq"
    return RESULT_COLUMN_BY_TOPIC.get(next(iter(topics))) if len(topics) == 1 else None


def _find_letter_columns(parsed: ParsedTable, column_map: ColumnMap) -> dict[int, str]:
    """Return the result column for each header H, E or Z. One such letter alone may mean anything, and is skipped."""
    keys = {index: normalise_name(parsed.table.headers[index]) for index in parsed.unused_column_indices}
    names = {
        index: _RESULT_NAME_BY_LETTER[key]
        for index, key in keys.items()
        if key in _RESULT_NAME_BY_LETTER and key not in column_map.ignored_keys
    }
    return names if len(names) > 1 else {}


def _read_inferred_column(parsed: ParsedTable, column_index: int) -> None:
    """Read the unambiguous cells of an unmapped column whose header names one supported drug, or only a test."""
    header = parsed.table.headers[column_index]
    drug_topics = extract_drug_topics(header)
    column_name = _find_result_column(header, drug_topics)
    if drug_topics and not column_name:
        return
    if not drug_topics and Topic.MTB in extract_header_topics(header):
        return
    _read_result_cells(parsed, column_index, column_name)


def _read_result_cells(parsed: ParsedTable, column_index: int, column_name: str | None) -> None:
    """Read the cells of an unmapped column that are clearly results for `column_name`, and mark them as parsed."""
    value_indices, unique_values = pd.factorize(parsed.table.cells[column_index])
    if len(unique_values) > MAX_UNIQUE_VALUES:
        return
    is_filled = (unique_values.str.strip() != "")[value_indices]
    row_mask = is_filled & ~parsed.get_parsed_row_mask(column_index)
    is_parsed = _merge_results(parsed, list(unique_values), value_indices, column_name, row_mask)
    parsed.mark_rows_parsed(column_index, column_name or TESTED_RESULT.name, is_parsed)


def read_results(parsed: ParsedTable, column_map: ColumnMap) -> None:
    """Read all drug results into `parsed.values`, in place.

    A cell of an unmapped column is read only if both the cell and its header are unambiguous.
    """
    _read_mapped_columns(parsed, column_map)
    headers = parsed.table.headers
    candidate_indices = [
        index
        for index in parsed.unused_column_indices
        if _is_result_header(headers[index]) and normalise_name(headers[index]) not in column_map.ignored_keys
    ]
    if TESTED_DRUG.name in parsed.column_indices:
        _read_long_format(parsed, candidate_indices, column_map)
    parsed.column_indices.pop(TESTED_RESULT.name, None)  # this column is marked as parsed row by row
    for column_index in candidate_indices:
        _read_inferred_column(parsed, column_index)
    for column_index, column_name in _find_letter_columns(parsed, column_map).items():
        _read_result_cells(parsed, column_index, column_name)
