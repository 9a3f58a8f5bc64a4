"""Column map edits for the interactive matching step. Each function returns a new map."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tbmodel.data.mapping.matching import (
    ROLE_CUSTOM_PREDICTOR,
    ROLE_IGNORED,
    ROLE_UNMAPPED,
    ColumnMatch,
    TableMatching,
    ValueCode,
)
from tbmodel.data.parsing.values import parse_levels, parse_numbers
from tbmodel.data.schema.aliases import MISSING_VALUE_ALIASES, get_header_aliases
from tbmodel.data.schema.column_map import ColumnMap, is_result_column, quote_string
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME, YES_NO, Column
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.text import normalise_cell, normalise_name

MIN_DISTINCT_NUMBERS = 8  # fewer distinct numbers are probably category codes
MIN_PATIENTS_PER_LEVEL = 10  # on average; levels are stored in the model, so names or ids must not become levels


def _build_predictor_name(header: str) -> str:
    """Derive a column name from `header`, with a prefix if it would collide with a standard header alias."""
    name = "_".join(header.casefold().split()).lstrip("(")
    is_reserved = normalise_name(name) in get_header_aliases(STANDARD_COLUMNS_BY_NAME.values())
    return f"further_{name}" if is_reserved else name


def _infer_valid_range(texts: list[str], numbers: np.ndarray) -> tuple[float, float]:
    """Return the observed range of `numbers`, widened by twice its width. It starts at 0 if none is negative."""
    # Sentinels for missing values, such as 999, are omitted so that they fall outside the range.
    is_measurement = [not re.fullmatch(r"-?99+|-9", text) for text in texts]
    low = np.nanmin(numbers[is_measurement])
    high = np.nanmax(numbers[is_measurement])
    margin = 2 * (high - low)
    minimum = np.floor(low - margin) if low < 0 else 0
    return minimum, np.ceil(high + margin)


def _infer_custom_predictor(header: str, cells: pd.Series) -> Column:
    """Infer a yes/no, numeric or categorical column from `cells`, or raise `InputError`."""
    texts_by_key = {normalise_cell(text): text for text in cells.str.strip().unique()}
    texts = sorted(text for key, text in texts_by_key.items() if key not in MISSING_VALUE_ALIASES)
    common_fields: dict[str, Any] = {"name": _build_predictor_name(header), "label": header}

    yes_no_column = Column(**common_fields, kind="category", levels=YES_NO)
    if len(texts) > 1 and not parse_levels(texts, yes_no_column).is_unparseable.any():
        return yes_no_column

    unbounded_column = Column(**common_fields, kind="number", range=(-1e12, 1e12))
    numbers = parse_numbers([text.replace(",", ".") for text in texts], unbounded_column, ".")
    if len(texts) >= MIN_DISTINCT_NUMBERS and numbers.is_unparseable.mean() < 0.1:
        return Column(**common_fields, kind="number", range=_infer_valid_range(texts, numbers.values))

    if not 2 <= len(texts) <= len(cells) / MIN_PATIENTS_PER_LEVEL:
        message = _(
            "%(header)s cannot be a predictor: it has %(count)d different values. A predictor is a number, or has two "
            "or more answers that many patients share."
        )
        raise InputError(message % {"header": quote_string(header), "count": len(texts)})
    return Column(**common_fields, kind="category", levels=tuple(texts))


def remove_headers(column_map: ColumnMap, headers: Collection[str]) -> ColumnMap:
    """Remove every reference to `headers`, and the codes and declaration of any column left without a header."""
    removed_keys = set(map(normalise_name, headers))

    def is_retained(header: str) -> bool:
        return normalise_name(header) not in removed_keys

    columns = {}
    for name in column_map.columns:
        retained_headers = tuple(filter(is_retained, column_map.get_headers(name)))
        if retained_headers:
            columns[name] = retained_headers if len(retained_headers) > 1 else retained_headers[0]
    removed_names = column_map.columns.keys() - columns.keys()
    updates = {
        "columns": columns,
        "predictors": {name: column for name, column in column_map.predictors.items() if name not in removed_names},
        "values": {name: codes for name, codes in column_map.values.items() if name not in removed_names},
        "codes": {header: codes for header, codes in column_map.codes.items() if is_retained(header)},
        "ignore": tuple(filter(is_retained, column_map.ignore)),
        "unread": tuple(filter(is_retained, column_map.unread)),
    }
    return column_map.model_copy(update=updates)


def assign_role(matching: TableMatching, match: ColumnMatch, role: str) -> ColumnMap:
    """Assign `role`, a column name or a `ROLE_` constant, to the column of `match`.

    Raises `InputError` if `role` is `ROLE_CUSTOM_PREDICTOR` and the column's values are unsuitable for a predictor.
    """
    header = match.header
    column_map = remove_headers(matching.column_map, [header])
    predictors = dict(column_map.predictors)
    if role == ROLE_IGNORED:
        predictors.pop(match.role, None)
        return column_map.model_copy(update={"unread": (*column_map.unread, header), "predictors": predictors})
    if role == ROLE_UNMAPPED or match.sheet is None:
        return column_map
    if role in matching.column_map.predictors:
        predictors[role] = matching.column_map.predictors[role]
    if role == ROLE_CUSTOM_PREDICTOR:
        column = _infer_custom_predictor(header, match.sheet.table.cells[match.column_index])
        role = column.name
        predictors[role] = column

    role_headers = []
    if is_result_column(role):
        # Mapping one header disables alias matching for that result, so its other headers must be mapped too.
        for sheet in matching.parsed_sheets:
            role_headers += [sheet.table.headers[index] for index in sheet.column_indices.get(role, [])]
    headers = tuple(dict.fromkeys([*role_headers, header]))
    updates = {
        "columns": column_map.columns | {role: headers if len(headers) > 1 else header},
        "predictors": predictors,
        # The codes of the previous column do not apply to the new one, so the user must map them again.
        "values": {name: codes for name, codes in column_map.values.items() if name != role},
    }
    return column_map.model_copy(update=updates)


def assign_code(column_map: ColumnMap, code: ValueCode, mapped_value: str) -> ColumnMap:
    """Map `code.raw_value` to `mapped_value`. Mapping a custom predictor's value to itself adds it as a new level."""
    name = code.column.name
    if mapped_value == code.raw_value and mapped_value not in code.column.levels:
        predictor = column_map.predictors[name]
        extended_predictor = predictor.model_copy(update={"levels": (*predictor.levels, mapped_value)})
        column_map = column_map.model_copy(update={"predictors": column_map.predictors | {name: extended_predictor}})

    def update_codes(codes: dict[str, str]) -> dict[str, str]:
        key = normalise_cell(code.raw_value)
        other_codes = {raw_value: value for raw_value, value in codes.items() if normalise_cell(raw_value) != key}
        return other_codes | {code.raw_value: mapped_value}

    if is_result_column(name):
        header_codes = update_codes(column_map.codes.get(code.header, {}))
        return column_map.model_copy(update={"codes": column_map.codes | {code.header: header_codes}})
    column_codes = update_codes(column_map.values.get(name, {}))
    return column_map.model_copy(update={"values": column_map.values | {name: column_codes}})


def remove_free_text_codes(matching: TableMatching, base_map: ColumnMap) -> ColumnMap:
    """Return the column map without the codes that may be notes on one patient, which a saved map must not hold.

    A code of several words is retained only if several rows have it, or if `base_map` already lists it.
    """
    retained_codes = {code.raw_value for match in matching.matches for code in match.codes if code.row_count > 1}
    retained_codes.update(*base_map.values.values(), *base_map.codes.values())

    def filter_codes(tables: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        return {
            name: {code: value for code, value in codes.items() if code in retained_codes or len(code.split()) <= 1}
            for name, codes in tables.items()
        }

    column_map = matching.column_map
    updates = {"values": filter_codes(column_map.values), "codes": filter_codes(column_map.codes)}
    return column_map.model_copy(update=updates)


def adapt_register_map(register_map: ColumnMap) -> ColumnMap:
    """Return `register_map` for a patient list, in which whatever the register left out needs review."""
    unread = (*register_map.unread, *register_map.ignore)
    return register_map.model_copy(update={"sheet": None, "ignore": (), "unread": unread})
