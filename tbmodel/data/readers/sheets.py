"""Joining a workbook's secondary sheets to its main table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tbmodel.data.parsing.clinical_values import combine_clinical_values, merge_clinical_values
from tbmodel.data.parsing.episodes import assign_episode_indices
from tbmodel.data.parsing.outcome import combine_results_by_group, combine_test_results
from tbmodel.data.parsing.parsed_table import Ambiguity, ParsedTable
from tbmodel.data.parsing.patient_ids import assign_patient_indices
from tbmodel.data.readers.sheet_keys import JoinKeys, find_join_keys
from tbmodel.data.review.linked_rows import has_warning_values, propagate_warnings
from tbmodel.data.review.outside_text import (
    OUTSIDE_TEXT_LABEL,
    flag_texts,
    is_plain_title,
    list_outside_texts,
    list_row_texts,
    list_sheet_texts,
)
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.data.schema.columns import (
    CLINICAL_COLUMNS,
    ELIGIBILITY_COLUMNS,
    FLQ_RESULT_COLUMNS,
    PREDICTORS,
    SUSPICION_COLUMNS,
)
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Table
from tbmodel.tables.reader import build_ambiguous_sheet_error
from tbmodel.tables.text import normalise_name


def _merge_values(parsed: ParsedTable, secondary: ParsedTable, keys: JoinKeys) -> None:
    """Merge the results, suspicions and eligibility values of `secondary` into `parsed`, and add a notice."""
    episodes = pd.Series(assign_episode_indices(parsed, assign_patient_indices(parsed.get_text("id"))))
    # A result cannot be attributed to one of several episodes. It is not merged, and flags all of them instead.
    has_one_episode = (episodes.groupby(keys.main).transform("nunique") == 1).to_numpy()
    for name, values in secondary.values.items():
        column = secondary.columns[name]
        if column.kind == "result":
            results = combine_results_by_group(values, keys.secondary).reindex(keys.main).to_numpy()
            row_mask = has_one_episode
            if column in FLQ_RESULT_COLUMNS:
                row_mask = row_mask & ~np.asarray(parsed.is_outside_baseline)
            parsed.values[name] = combine_test_results(parsed.get_values(name), np.where(row_mask, results, np.nan))
        elif column in (*SUSPICION_COLUMNS, *ELIGIBILITY_COLUMNS):
            max_values = pd.Series(values).groupby(keys.secondary).max().reindex(keys.main).to_numpy()
            parsed.values[name] = np.fmax(parsed.get_values(name), max_values)
        elif column in CLINICAL_COLUMNS:
            joined_values = combine_clinical_values(values, keys.secondary, column).reindex(keys.main).to_numpy()
            parsed.values[name] = merge_clinical_values(parsed.get_values(name), joined_values, column)
    parsed.has_outdated_result |= np.isin(keys.main, keys.secondary[np.flatnonzero(secondary.has_outdated_result)])
    suspicion_names = {column.name for column in SUSPICION_COLUMNS}
    parsed.ambiguities += [ambiguity for ambiguity in secondary.ambiguities if ambiguity.column_name in suspicion_names]
    sheet_name = secondary.table.sheet_name
    parsed.joined_rows_by_sheet[sheet_name] = np.isin(keys.main, keys.secondary)
    notice = _('The sheet "%(sheet)s" is joined on "%(header)s": %(joined)d of its %(rows)d rows match a patient.')
    parsed.notices.append(
        notice
        % {"sheet": sheet_name, "header": keys.header, "joined": keys.has_match.sum(), "rows": len(keys.secondary)}
    )


def _count_predictors(parsed: ParsedTable) -> int:
    return sum(column.name in parsed.column_indices for column in PREDICTORS)


def _is_separate_patient_list(secondary: ParsedTable, parsed: ParsedTable, joins: list[JoinKeys]) -> bool:
    """Return whether `secondary` has predictors, and either as many as `parsed` or mostly unmatched ids."""
    predictor_count = _count_predictors(secondary)
    if predictor_count == 0 or len(secondary.column_indices) <= 1:
        return False
    return predictor_count >= _count_predictors(parsed) or not joins or bool(joins[0].has_match.mean() < 0.5)


def _select_joins(parsed: ParsedTable, sheet_name: str, joins: list[JoinKeys], column_map: ColumnMap) -> list[JoinKeys]:
    """Return `joins`, or the one that `column_map` selects. If two disagree, record that and return none."""
    for keys in joins:
        if column_map.join_on and normalise_name(keys.header) == normalise_name(column_map.join_on):
            return [keys._replace(is_exact=True)]
    for keys in joins[1:]:
        if keys.header != joins[0].header and joins[0].contradicts(keys):
            headers = (joins[0].header, keys.header)
            message = _(
                "In the sheet %(sheet)s, the columns %(first)s and %(second)s point to different patients. Say which "
                "identifies the patient (in a column map, join_on = %(second)s, for example)."
            ) % dict(zip(("sheet", "first", "second"), map(quote_string, (sheet_name, *headers)), strict=True))
            parsed.ambiguities.append(Ambiguity("id", message, "join_on", options=headers))
            return []
    return joins


def _flag_joined_sheet(
    parsed: ParsedTable, secondary: ParsedTable, joins: list[JoinKeys], column_map: ColumnMap
) -> None:
    """Give each patient the warnings of the rows that may be theirs, and everyone those that name no patient."""
    table = secondary.table
    for keys in joins:
        parsed.unparsed_findings += propagate_warnings(secondary, parsed, keys.secondary, keys.main)
    is_matched = np.any([keys.has_match for keys in joins], axis=0)
    for column in secondary.unread_columns:
        finding_texts = [finding.cells[is_matched[finding.row_mask]] for finding in secondary.unparsed_findings]
        is_relevant = column.texts.isin(
            [*pd.concat([pd.Series(dtype=str), *finding_texts]), *column_map.review.get(column.label, ())]
        )
        if is_relevant.any():
            parsed.unread_columns.append(column._replace(texts=column.texts[is_relevant]))

    has_no_key = ~is_matched & (joins[0].secondary < 0) & ~np.asarray(secondary.is_note_row)
    texts = [*list_outside_texts(secondary), *list_row_texts(table.cells[has_no_key])]
    flag_texts(parsed, secondary.qualify_label(OUTSIDE_TEXT_LABEL), texts, column_map)
    # A sheet that only lists patients says something about them by its name.
    has_content = bool(secondary.values or secondary.unread_columns)
    if not has_content or not is_plain_title(table.sheet_name, pd.Series(dtype=str)):
        is_listed = np.any([np.isin(keys.main, keys.secondary) for keys in joins], axis=0)
        flag_texts(parsed, table.sheet_name, [table.sheet_name], column_map, is_listed)


def join_sheet(
    parsed: ParsedTable, table: Table, column_map: ColumnMap, parse_sheet: Callable[[Table], ParsedTable]
) -> None:
    """Parse the secondary sheet `table` with `parse_sheet`, and merge its values and findings into `parsed`.

    A sheet that matches no patient holds all of them until it is reviewed. Raises `InputError` if it also has adverse
    results, or if it is a separate patient list and `column_map` selects no sheet.
    """
    secondary = parse_sheet(table)
    joins = find_join_keys(secondary, parsed)
    if _is_separate_patient_list(secondary, parsed, joins):
        if column_map.sheet:
            return
        raise build_ambiguous_sheet_error([parsed.table, table])
    parsed.secondary_sheets.append(secondary)
    if not joins:
        if len(table.headers) > 1 and has_warning_values(secondary):
            message = _(
                '%(file)s: The sheet "%(sheet)s" has results, and no id in common with the patients. Give both sheets '
                "the same ids, or add ignore = [%(quoted)s] to the column map."
            )
            raise InputError(
                message % {"file": table.name, "sheet": table.sheet_name, "quoted": quote_string(table.sheet_name)}
            )
        parsed.notices.append(_('The sheet "%s" is not read.') % table.sheet_name)
        flag_texts(parsed, table.sheet_name, list_sheet_texts(table), column_map)
    elif joins := _select_joins(parsed, table.sheet_name, joins, column_map):
        if joins[0].is_exact:
            _merge_values(parsed, secondary, joins[0])
        _flag_joined_sheet(parsed, secondary, joins, column_map)
