"""Reading a single table in which every required cell must be valid."""

import numpy as np

from tbmodel.data.parsing.headers import get_known_headers
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.table_columns import parse_non_result_columns
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import (
    Schema,
)
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.reader import TableSource, read_table


def _describe_empty_cells(parsed: ParsedTable, name: str) -> list[str]:
    """Return a message for each of the first three rows that have no value in column `name`."""
    is_empty = np.isnan(parsed.values[name]) if name in parsed.values else (parsed.get_text(name) == "").to_numpy()
    message = _("Row %(row)s of %(file)s has no %(name)s.")
    row_numbers = parsed.table.cells.index[is_empty][:3]
    return [message % {"row": row_number, "file": parsed.table.name, "name": name} for row_number in row_numbers]


def read_strict_table(
    source: TableSource, columns: Schema, required: tuple[str, ...], column_map: ColumnMap
) -> ParsedTable:
    """Parse a single table against `columns`.

    Raises `InputError` for any ambiguity or unparseable value, and if a column named in `required` is absent or has
    an empty cell.
    """
    columns_by_name = {column.name: column for column in columns}
    table = read_table(source, get_known_headers(columns_by_name, column_map), column_map.sheet, column_map.encoding)
    parsed = parse_non_result_columns(table, columns_by_name, column_map, partial=False)
    problems = [ambiguity.message for ambiguity in parsed.ambiguities]
    for cells in parsed.invalid_cells:
        if cells.is_unparseable:
            hint = cells.describe_cell_fix() if cells.column.is_numeric else cells.describe_fix()
            problems.append(f"{cells.describe()} {hint}")
    for name in required:
        if name not in parsed.column_indices:
            problems.append(_("%(file)s has no column named %(name)s.") % {"file": table.name, "name": name})
        elif not problems:
            problems += _describe_empty_cells(parsed, name)
    if problems:
        raise InputError("\n".join(problems))
    return parsed
