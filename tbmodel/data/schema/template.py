"""Generation of the register template and the data dictionary."""

from collections.abc import Sequence

import pandas as pd

from tbmodel.data.schema.columns import (
    AGE_UNIT,
    ID,
    MEASUREMENT_COLUMNS,
    PLANNED_REGIMEN,
    STANDARD_COLUMNS_BY_NAME,
    TESTED_DRUG,
    TESTED_RESULT,
    Column,
    Schema,
    format_range,
)
from tbmodel.language import _
from tbmodel.tables.layout import EXAMPLE_ID_PREFIX


def describe_allowed_values(column: Column) -> str:
    """Describe the valid values of `column` in the current language."""
    if column.kind == "result":
        return _("R, S, resistant, susceptible, or empty")
    if column.range:
        return format_range(*column.range, column.unit)
    if column.kind == "list":
        return _("names, separated by semicolons, or none")
    if column.kind == "date":
        return _("a date, best as 2024-03-31")
    return " / ".join(column.levels) or _("text")


def build_data_dictionary(schema: Schema = ()) -> pd.DataFrame:
    """Return one row per standard column. Columns of `schema` override those of the same name, or are appended."""
    columns = (STANDARD_COLUMNS_BY_NAME | {column.name: column for column in schema}).values()
    rows = [(column.name, _(column.label), describe_allowed_values(column), _(column.help)) for column in columns]
    return pd.DataFrame(rows, columns=["column", "meaning", "values", "note"])


def get_template_columns(regimens: Sequence[str], columns: Schema | None = None) -> Schema:
    """Return the id followed by `columns`, or by default the standard columns of a one-row-per-patient register.

    `regimens` become the levels of the planned regimen column. A list of medicines has none, because a drop-down
    would reject "none" and "TDF/3TC/EFV".
    """
    if columns is None:
        selected = [
            column
            for column in STANDARD_COLUMNS_BY_NAME.values()
            if column not in (TESTED_DRUG, TESTED_RESULT, AGE_UNIT)
        ]
    else:
        selected = [ID, *columns]
    levels_by_column = {column: () for column in selected if column.kind == "list"} | {PLANNED_REGIMEN: tuple(regimens)}
    return tuple(
        column.model_copy(update={"levels": levels_by_column[column]}) if column in levels_by_column else column
        for column in selected
    )


def _get_example_value(column: Column, example_index: int) -> str:
    """Return the cell of `column` in example row 0 or 1."""
    if column.kind == "result":
        return "R" if column.name == "xpert_rif" else ("", "S")[example_index]
    if column.kind == "list":
        return "none"
    if column in MEASUREMENT_COLUMNS:
        return {"weight": ("62", "55")}.get(column.name, ("", ""))[example_index]
    if column.kind == "date":
        return "" if column.name == "birth_date" else ("2024-03-31", "2024-11-05")[example_index]
    if column.range:
        minimum = column.range[0]
        examples = {"age": (34, 58), "year": (2024, 2024)}.get(column.name, (minimum, minimum + 2))
        return f"{examples[example_index]:g}"
    return column.levels[-example_index] if column.levels else ""


def build_template(columns: Schema) -> pd.DataFrame:
    """Build a table with one row of allowed values and two example rows.

    Their ids start with `EXAMPLE_ID_PREFIX`, so the table reader skips them.
    """
    rows = [[describe_allowed_values(column) for column in columns]]
    for example_index in (0, 1):
        rows.append([_get_example_value(column, example_index) for column in columns])
    table = pd.DataFrame(rows, columns=[column.name for column in columns])
    return table.assign(id=[f"{EXAMPLE_ID_PREFIX}{suffix}" for suffix in ("VALUES", "1", "2")])
