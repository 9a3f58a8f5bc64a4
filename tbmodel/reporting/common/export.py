"""CSV and Excel export that prevents formula injection."""

import io
import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd
import pyarrow.csv
from pyarrow import compute

from tbmodel.errors import InputError
from tbmodel.language import _, format_count

MAX_EXCEL_ROWS = 1_048_575  # excluding the header row
MAX_COLUMN_WIDTH = 50  # characters
MAX_SHEET_NAME_LENGTH = 31  # characters
_FORMULA_PATTERN = r"^(?:[\s\p{Z}\v]*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER_OR_SIGNS_PATTERN = r"^\s*(?:[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?|[-+]+)\s*$"
_CHUNK_ROW_COUNT = 2_000


def _escape_formulas(values: Any) -> pyarrow.Array:
    """Convert `values` to strings, prefixing with an apostrophe those that a spreadsheet would evaluate as formulas."""
    text = pyarrow.array(values.astype(str), pyarrow.large_string())
    needs_escape = compute.match_substring_regex(text, _FORMULA_PATTERN)
    if not compute.any(needs_escape).as_py():
        return text
    needs_escape = compute.and_not(needs_escape, compute.match_substring_regex(text, _NUMBER_OR_SIGNS_PATTERN))
    return compute.if_else(needs_escape, compute.utf8_replace_slice(text, 0, 0, "'"), text)


def _to_escaped_array(cells: pd.Series) -> pyarrow.Array:
    """Convert `cells` to an Arrow array with formulas escaped. A categorical column is escaped once per category."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        return pyarrow.DictionaryArray.from_arrays(codes, _escape_formulas(cells.cat.categories), mask=codes < 0)
    return pyarrow.array(cells) if pd.api.types.is_numeric_dtype(cells) else _escape_formulas(cells)


def _is_ascii(cells: pyarrow.Array) -> bool:
    text = cells.dictionary if isinstance(cells, pyarrow.DictionaryArray) else cells
    return text.type != pyarrow.large_string() or compute.all(compute.string_is_ascii(text), min_count=0).as_py()


def iter_csv_chunks(table: pd.DataFrame, for_spreadsheet: bool = False, separator: str = ",") -> Iterator[bytes]:
    """Yield `table` as UTF-8 CSV: the header line, then chunks of rows.

    Arrow encodes rows several times as fast as pandas does, and on every core; this step dominates the run time of
    `predict`. With `for_spreadsheet`, non-ASCII output starts with a byte-order mark, which Excel requires and other
    programs do not expect.
    """
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
    column_names = _escape_formulas(table.columns)

    def encode_chunk(offset: int) -> bytes:
        buffer = pyarrow.BufferOutputStream()
        pyarrow.csv.write_csv(escaped_table.slice(offset, _CHUNK_ROW_COUNT), buffer, options)
        return buffer.getvalue().to_pybytes()

    with ThreadPoolExecutor(pyarrow.cpu_count()) as executor:
        columns = list(executor.map(_to_escaped_array, [cells for _header, cells in table.items()]))
        escaped_table = pyarrow.table(columns, column_names.to_pylist())
        needs_bom = for_spreadsheet and not all(map(_is_ascii, [column_names, *columns]))
        header_line = pd.DataFrame(columns=escaped_table.column_names).to_csv(
            index=False, lineterminator="\n", sep=separator
        )
        yield header_line.encode("utf-8-sig" if needs_bom else "utf-8")
        yield from executor.map(encode_chunk, range(0, len(table), _CHUNK_ROW_COUNT))


def to_csv(table: pd.DataFrame, for_spreadsheet: bool = False) -> bytes:
    """Serialize `table` as comma-separated UTF-8. See `iter_csv_chunks` for `for_spreadsheet`."""
    return b"".join(iter_csv_chunks(table, for_spreadsheet))


def _sanitize_sheet_name(title: str) -> str:
    """Make `title` a valid sheet name: a translation may be too long or contain characters that Excel forbids."""
    return re.sub(r"[\[\]:*?/\\]", " ", title)[:MAX_SHEET_NAME_LENGTH].strip("' ")


def write_sheet(workbook: Any, title: str | None, table: pd.DataFrame, percent_columns: Collection[str] = ()) -> Any:
    """Write `table` to a new worksheet of the XlsxWriter `workbook`, and return the worksheet.

    Text is written as strings, never as formulas. Columns named in `percent_columns` are formatted as percentages.
    """
    sheet = workbook.add_worksheet(title and _sanitize_sheet_name(title))
    default_format = workbook.add_format({"valign": "top"})
    wrapped_format = workbook.add_format({"valign": "top", "text_wrap": True})
    percent_format = workbook.add_format({"valign": "top", "num_format": "0.0%"})
    header_format = workbook.add_format({"bold": True, "bg_color": "#eef4f5", "bottom": 1})
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for column_index, (header, cells) in enumerate(table.items()):
        is_numeric = pd.api.types.is_numeric_dtype(cells)
        max_length = 0 if is_numeric or cells.isna().all() else int(cells.astype(str).str.len().max())
        if header in percent_columns:
            cell_format = percent_format
        elif max_length > MAX_COLUMN_WIDTH:
            cell_format = wrapped_format
        else:
            cell_format = default_format
        width = max(max_length + 1, len(str(header)) + 4, 9)
        sheet.set_column(column_index, column_index, min(width, MAX_COLUMN_WIDTH), cell_format)
        sheet.write_string(0, column_index, str(header), header_format)
        write_cell = sheet.write_number if is_numeric else sheet.write_string
        for row_index, (cell, is_missing) in enumerate(
            zip(cells.tolist(), cells.isna().tolist(), strict=True), start=1
        ):
            if not is_missing and cell != "":
                write_cell(row_index, column_index, cell, cell_format)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    return sheet


def to_excel(
    table: pd.DataFrame,
    percent_columns: Collection[str] = (),
    extra_sheets: Mapping[str, pd.DataFrame] | None = None,
    printed_column_count: int = 0,
    title: str | None = None,
) -> bytes:
    """Serialize `table` and `extra_sheets` as an XLSX workbook with column widths, a frozen header and a filter.

    A non-zero `printed_column_count` limits the first sheet's print area to that many leading columns. Raises
    `InputError` if `table` has more than `MAX_EXCEL_ROWS` rows.
    """
    import xlsxwriter

    if len(table) > MAX_EXCEL_ROWS:
        message = _("Excel holds at most %(limit)s rows; the table has %(count)s. Write CSV instead.")
        raise InputError(message % {"limit": format_count(MAX_EXCEL_ROWS), "count": format_count(len(table))})
    buffer = io.BytesIO()
    # in_memory: XlsxWriter would otherwise write patient data to temporary files.
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = write_sheet(workbook, title, table, percent_columns)
        if printed_column_count:
            sheet.print_area(0, 0, len(table), printed_column_count - 1)
        for name, extra_table in (extra_sheets or {}).items():
            write_sheet(workbook, name, extra_table, percent_columns)
    return buffer.getvalue()
