"""The parsing pipeline from a register or patient list to a `ParsedTable`."""

import numpy as np

from tbmodel.data.lab_results.columns import find_test_date_columns, read_results
from tbmodel.data.lab_results.headers import qualify_headers
from tbmodel.data.mapping.source_systems import SOURCE_SYSTEMS, detect_source_system
from tbmodel.data.parsing.baseline_window import drop_non_baseline_results, drop_outdated_susceptible_results
from tbmodel.data.parsing.episodes import propagate_episode_results
from tbmodel.data.parsing.headers import get_known_headers
from tbmodel.data.parsing.parsed_table import Ambiguity, ParsedTable
from tbmodel.data.parsing.result_timing import drop_late_results
from tbmodel.data.parsing.table_columns import parse_non_result_columns
from tbmodel.data.readers.sheets import join_sheet
from tbmodel.data.review.linked_rows import flag_linked_rows
from tbmodel.data.review.outside_text import OUTSIDE_TEXT_LABEL, find_note_rows, flag_texts, list_outside_texts
from tbmodel.data.review.unread_cells import flag_unread_cells
from tbmodel.data.schema.column_map import ColumnMap, load_column_map
from tbmodel.data.schema.columns import (
    NO_RESULT,
    PREDICTORS,
    RESISTANT,
    RESULT_LEVELS,
    RESULT_PREDICTORS,
    STANDARD_COLUMNS_BY_NAME,
    Column,
    Schema,
)
from tbmodel.language import _
from tbmodel.tables.layout import Table
from tbmodel.tables.reader import TableSource, read_tables
from tbmodel.tables.text import normalise_cell, normalise_name


def _parse_sheet(
    table: Table,
    columns: dict[str, Column],
    column_map: ColumnMap,
    partial: bool,
    baseline: bool,
    main_sheet: ParsedTable | None = None,
) -> ParsedTable:
    """Parse one sheet, including its laboratory results. Pass `main_sheet` if `table` is a secondary sheet."""
    table = qualify_headers(table, get_known_headers(columns, column_map), column_map)
    parsed = parse_non_result_columns(table, columns, column_map, partial, baseline)
    parsed.is_secondary = main_sheet is not None
    read_results(parsed, column_map)
    parsed.is_note_row = find_note_rows(parsed)
    flag_unread_cells(parsed, column_map)
    if baseline:
        drop_non_baseline_results(parsed, main_sheet or parsed, column_map.baseline_days)
        drop_late_results(parsed, main_sheet or parsed, column_map.baseline_days)
    else:
        drop_outdated_susceptible_results(parsed, main_sheet or parsed, find_test_date_columns(parsed))
    if parsed.has_row_per_test and "id" not in parsed.column_indices:
        message = _("%s has a row for each drug, but no id to say whose. Name that column id.")
        parsed.ambiguities.append(Ambiguity("flq", message % table.name))
    if parsed.has_row_per_test or column_map.row_for_each_test:
        propagate_episode_results(parsed)
    flag_linked_rows(parsed)
    return parsed


def _apply_keep_filter(parsed: ParsedTable, column_map: ColumnMap) -> None:
    """Mark the rows that fail `column_map.keep` as excluded, and set their rifampicin result to "no result"."""
    for header, allowed_values in column_map.keep.items():
        cells = parsed.table.cells[parsed.table.find_column(header)]
        allowed_keys = set(map(normalise_cell, allowed_values))
        allowed_texts = [text for text in cells.unique() if normalise_cell(text) in allowed_keys]
        is_allowed = cells.isin(allowed_texts).to_numpy()
        parsed.is_excluded = parsed.is_excluded | ~is_allowed
        rifampicin = parsed.values.get("xpert_rif", np.full(len(parsed), RESULT_LEVELS.index(RESISTANT)))
        parsed.values["xpert_rif"] = np.where(is_allowed, rifampicin, RESULT_LEVELS.index(NO_RESULT))


def _apply_source_system(table: Table, column_map: ColumnMap) -> tuple[ColumnMap, list[str]]:
    """Return the column map to use, and a notice if `column_map` is the default and `table` is from a known system."""
    system_name = detect_source_system(table.headers) if column_map.has_only_exclusions else None
    if system_name is None:
        return column_map, []
    system = SOURCE_SYSTEMS[system_name]
    if system.is_map_required:
        user_fields = {"unread": column_map.unread, "review": column_map.review}
        column_map = load_column_map(system_name, column_map.ignore).model_copy(update=user_fields)
        template = _("This is read as an export of %(title)s, with the shipped column map %(name)s.")
    else:
        template = _("The headers fit %(title)s. The shipped column map %(name)s may read this file better.")
    message = template % {"title": _(system.title), "name": system_name}
    caveat = _("That map has not met a real export.")
    return column_map, [f"{message} {caveat}"]


def _restrict_to_main_table(column_map: ColumnMap, main_table: Table, secondary_tables: list[Table]) -> ColumnMap:
    """Return `column_map` without the headers that occur only in `secondary_tables`. A composite id stays intact."""
    secondary_keys = {normalise_name(header) for table in secondary_tables for header in table.headers}
    secondary_keys -= {normalise_name(header) for header in main_table.headers}
    columns = {}
    for name in column_map.columns:
        headers = column_map.get_headers(name)
        main_headers = tuple(header for header in headers if normalise_name(header) not in secondary_keys)
        if main_headers:
            columns[name] = headers if name == "id" else main_headers
    return column_map.model_copy(update={"columns": columns})


def _omit_unknown_levels(column_map: ColumnMap, schema: Schema) -> ColumnMap:
    """Return `column_map` with each level that it declares, and a model's `schema` lacks, coded as Unknown."""
    values = dict(column_map.values)
    for column in schema:
        declared_levels = column_map.predictors[column.name].levels if column.name in column_map.predictors else ()
        if column not in RESULT_PREDICTORS and (new_levels := set(declared_levels) - set(column.levels)):
            codes = {level: level for level in new_levels} | values.get(column.name, {})
            values[column.name] = {code: "" if level in new_levels else level for code, level in codes.items()}
    return column_map.model_copy(update={"values": values})


def read_patients(
    source: TableSource, column_map: ColumnMap, schema: Schema = (), partial: bool = False, baseline: bool = False
) -> ParsedTable:
    """Parse a register or patient list, and join its secondary sheets.

    The columns are the standard ones and the predictors of `column_map`, overridden by a model's `schema`. With
    `partial`, `column_map` may list headers that the file lacks. With `baseline`, as for a register, FLQ results
    outside the baseline window are dropped. Invalid cells are recorded in the result; an unreadable file raises
    `InputError`.
    """
    model_columns = {column.name: column for column in schema if column not in RESULT_PREDICTORS}
    columns = STANDARD_COLUMNS_BY_NAME | column_map.predictors | model_columns
    predictors = {column.name: column for column in (*PREDICTORS, *schema, *column_map.predictors.values())}
    known_headers = get_known_headers(columns, column_map)
    predictor_headers = get_known_headers(predictors, column_map)
    main_table, secondary_tables = read_tables(
        source, known_headers, column_map.sheet, column_map.encoding, predictor_headers
    )
    column_map, notices = _apply_source_system(main_table, column_map)
    column_map = _omit_unknown_levels(column_map, schema)
    main_map = _restrict_to_main_table(column_map, main_table, secondary_tables)
    parsed = _parse_sheet(main_table, columns, main_map, partial, baseline)
    parsed.notices += notices
    flag_texts(parsed, OUTSIDE_TEXT_LABEL, list_outside_texts(parsed), column_map)

    def parse_secondary_sheet(table: Table) -> ParsedTable:
        return _parse_sheet(table, columns, column_map, partial=True, baseline=baseline, main_sheet=parsed)

    for table in secondary_tables:
        if normalise_name(table.sheet_name) not in column_map.cleared_keys:
            join_sheet(parsed, table, column_map, parse_secondary_sheet)
    _apply_keep_filter(parsed, column_map)
    return parsed
