"""Matching and parsing the columns of one table, except its laboratory results."""

import numpy as np
import pandas as pd

from tbmodel.data.parsing.calendars import find_calendar_problems
from tbmodel.data.parsing.clinical_values import merge_clinical_values
from tbmodel.data.parsing.dates import DateFormat, compute_completed_years, is_day_first, parse_dates
from tbmodel.data.parsing.headers import match_headers
from tbmodel.data.parsing.parsed_table import Ambiguity, ParsedTable
from tbmodel.data.parsing.values import (
    apply_value_codes,
    find_district_names,
    parse_districts,
    parse_levels,
    parse_name_lists,
    parse_numbers,
)
from tbmodel.data.schema.aliases import AGE_UNITS_PER_YEAR
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.data.schema.columns import (
    AGE_UNIT,
    MEASUREMENT_COLUMNS,
    OTHER_RESULTS_DATE,
    RESULT_DATE_COLUMNS,
    SAMPLE_DATE,
    Column,
)
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Table


def _parse_column(parsed: ParsedTable, column: Column, column_map: ColumnMap, date_format: DateFormat) -> None:
    """Parse each unique string of `column` once, and store the values in `parsed`."""
    header = parsed.get_header(column.name)
    column_index = parsed.column_indices[column.name][0]
    inverse_indices, raw_texts = pd.factorize(parsed.table.cells[column_index])
    texts = apply_value_codes(list(raw_texts), column, column_map, header)
    if column.name == "age" and AGE_UNIT.name in parsed.column_indices:
        column = column.model_copy(update={"range": (0, np.inf)})  # `_apply_age_unit` checks the range
    if column.kind == "district":
        if not column.levels:
            column = column.model_copy(update={"levels": find_district_names(texts, np.bincount(inverse_indices))})
            parsed.columns[column.name] = column
        cells = parse_districts(texts, column)
    elif column.kind == "date":
        cells = parse_dates(texts, date_format)
    elif column.is_numeric:
        cells = parse_numbers(texts, column, column_map.decimal, header)
    else:
        cells = parse_levels(texts, column, header, list(raw_texts))
    parsed.store_column(column.name, inverse_indices, cells)


def _parse_list_columns(parsed: ParsedTable, column: Column, column_map: ColumnMap) -> None:
    """Parse every table column that lists `column`'s medicines, and store their union in `parsed`."""
    for column_index in parsed.column_indices[column.name]:
        inverse_indices, raw_texts = pd.factorize(parsed.table.cells[column_index])
        texts = apply_value_codes(list(raw_texts), column, column_map, parsed.table.headers[column_index])
        values = parse_name_lists(texts, column).values[inverse_indices]
        if column.name in parsed.values:
            values = merge_clinical_values(parsed.values[column.name], values, column)
        parsed.values[column.name] = values


def _merge_further_readings(parsed: ParsedTable, column: Column, column_map: ColumnMap) -> None:
    """Merge into `parsed` each table column after the first that holds the measurement `column`."""
    for column_index in parsed.column_indices[column.name][1:]:
        header = parsed.table.headers[column_index]
        inverse_indices, raw_texts = pd.factorize(parsed.table.cells[column_index])
        cells = parse_numbers(
            apply_value_codes(list(raw_texts), column, column_map, header), column, column_map.decimal, header
        )
        parsed.values[column.name] = merge_clinical_values(
            parsed.values[column.name], cells.values[inverse_indices], column
        )
        parsed.add_invalid_cells(column.name, column_index, cells.is_unparseable[inverse_indices])
        parsed.add_invalid_cells(
            column.name, column_index, cells.is_out_of_range[inverse_indices], is_unparseable=False
        )


def _apply_age_unit(parsed: ParsedTable) -> None:
    """Convert the ages to years, in place, if their unit has a column of its own.

    An empty unit means years, unless other rows state that: the age is then invalid, as it is for an invalid unit.
    """
    if not parsed.values.keys() >= {"age", AGE_UNIT.name}:
        return
    unit_codes = parsed.values[AGE_UNIT.name]
    is_empty = (parsed.get_text(AGE_UNIT.name) == "").to_numpy()
    if not (unit_codes == AGE_UNIT.levels.index("years")).any():
        unit_codes = np.where(is_empty, AGE_UNIT.levels.index("years"), unit_codes)
    units_per_year = np.array([*(AGE_UNITS_PER_YEAR[level] for level in AGE_UNIT.levels), np.nan])
    ages = parsed.values["age"] / units_per_year[np.nan_to_num(unit_codes, nan=-1).astype(int)]
    age_range = parsed.columns["age"].range
    assert age_range is not None
    is_valid = ages <= age_range[1]
    is_invalid = ~is_valid & ~np.isnan(parsed.values["age"])
    parsed.add_invalid_cells("age", parsed.column_indices["age"][0], is_invalid, is_unparseable=False)
    parsed.values["age"] = np.where(is_valid, ages, np.nan)
    parsed.values[AGE_UNIT.name] = np.full(len(parsed), np.nan)  # the column is read, and no longer describes a row


def _derive_year_and_age(parsed: ParsedTable) -> None:
    """Fill missing years and ages from the diagnosis and birth dates, in place."""
    if "diagnosis_date" not in parsed.values:
        return
    diagnosis_dates = parsed.values["diagnosis_date"]
    recorded_years = parsed.get_values("year")
    derived_years = compute_completed_years(0, diagnosis_dates)
    parsed.values["year"] = np.where(np.isnan(recorded_years), derived_years, recorded_years)
    if "birth_date" not in parsed.values:
        return
    age_range = parsed.columns["age"].range
    assert age_range is not None
    recorded_ages = parsed.get_values("age")
    derived_ages = compute_completed_years(parsed.values["birth_date"], diagnosis_dates)
    is_missing = np.isnan(recorded_ages)
    is_out_of_range = is_missing & ((derived_ages < age_range[0]) | (derived_ages > age_range[1]))
    parsed.values["age"] = np.where(is_missing & ~is_out_of_range, derived_ages, recorded_ages)
    parsed.add_invalid_cells("age", parsed.column_indices["birth_date"][0], is_out_of_range, is_unparseable=False)


def _format_example_rows(parsed: ParsedTable, name: str) -> str:
    """Format the numbers of the first three rows in which column `name` is not empty."""
    row_numbers = parsed.table.cells.index[parsed.get_text(name) != ""]
    return ", ".join(map(str, row_numbers[:3]))


def _resolve_date_order(parsed: ParsedTable, declared_order: str | None, dependent_name: str) -> bool:
    """Return whether dates are day-first. If that is ambiguous, record it for `dependent_name` and return True."""
    date_names = [name for name in parsed.column_indices if parsed.columns[name].kind == "date"]
    texts = [text for name in date_names for text in parsed.get_text(name).unique()]
    try:
        return is_day_first(texts, declared_order)
    except InputError as error:
        message = _("The dates in %(headers)s (rows %(rows)s, …): %(fault)s") % {
            "headers": ", ".join(quote_string(parsed.get_header(name)) for name in date_names),
            "rows": _format_example_rows(parsed, date_names[0]),
            "fault": error,
        }
        parsed.ambiguities.append(Ambiguity(dependent_name, message, "date_order"))
        return True


def parse_non_result_columns(
    table: Table, columns: dict[str, Column], column_map: ColumnMap, partial: bool, baseline: bool = False
) -> ParsedTable:
    """Match the headers of `table`, and parse every column except laboratory results and free text."""
    column_indices, ambiguities = match_headers(table, columns, column_map, partial)
    if not baseline:
        for column in RESULT_DATE_COLUMNS:
            column_indices.pop(column.name, None)
    parsed = ParsedTable(table, dict(columns), column_indices, is_register=baseline, ambiguities=ambiguities)
    # The order of day and month affects only the baseline window and ages derived from dates.
    needs_birth_date = "birth_date" in column_indices and (parsed.get_text("age") == "").any()
    if baseline and column_indices.keys() & {SAMPLE_DATE.name, OTHER_RESULTS_DATE.name}:
        day_first = _resolve_date_order(parsed, column_map.date_order, SAMPLE_DATE.name)
    elif needs_birth_date:
        day_first = _resolve_date_order(parsed, column_map.date_order, "age")
    elif SAMPLE_DATE.name in column_indices:
        day_first = _resolve_date_order(parsed, column_map.date_order, SAMPLE_DATE.name)
    else:
        day_first = column_map.date_order != "month-first"
    date_format = DateFormat(day_first, column_map.date_order is not None, table.uses_1904_dates)

    for name in column_indices:
        if columns[name].kind in ("text", "result") or (name == "birth_date" and not needs_birth_date):
            continue
        if columns[name].kind == "list":
            _parse_list_columns(parsed, columns[name], column_map)
            continue
        try:
            _parse_column(parsed, columns[name], column_map, date_format)
            if columns[name] in MEASUREMENT_COLUMNS:
                _merge_further_readings(parsed, columns[name], column_map)
        except InputError as error:
            message = _("Column %(header)s (rows %(rows)s, …): %(fault)s") % {
                "header": quote_string(parsed.get_header(name)),
                "rows": _format_example_rows(parsed, name),
                "fault": error,
            }
            parsed.ambiguities.append(Ambiguity(name, message, "decimal"))
    parsed.ambiguities += find_calendar_problems(parsed)
    _apply_age_unit(parsed)
    _derive_year_and_age(parsed)
    return parsed
