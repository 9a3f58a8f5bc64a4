"""Reader of CSV and TSV files, with detection of the encoding and the separator."""

import csv
import io
import re
from collections.abc import Collection
from itertools import dropwhile, islice

import chardet
import pandas as pd

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import MAX_HEADER_SEARCH_ROWS, find_header
from tbmodel.tables.limits import MAX_COLUMNS, check_shape

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1250", "cp1251"]
SEPARATORS = ",;\t|"
_NON_ASCII_WORD_PATTERN = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*")


def _detect_encoding(content: bytes) -> str:
    """Return the most likely of `ENCODINGS` for `content`."""
    if content.isascii() or b"\0" in content:
        sample = content[:4096]
    else:
        # A register is nearly all ASCII, which dominates chardet's statistics: cp1251 is then detected as cp1252.
        sample = b" ".join(_NON_ASCII_WORD_PATTERN.findall(content))
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"


def decode_text(content: bytes, file_name: str, encoding: str | None = None) -> str:
    """Decode `content` with `encoding`, which is detected if None. Raises `InputError` if decoding fails."""
    try:
        return content.decode(encoding or _detect_encoding(content))
    except UnicodeError, LookupError:
        message = _('%s is not text in a known encoding. Save it as UTF-8, or set encoding = "…" in the map.')
        raise InputError(message % file_name) from None


def _check_multiline_cells(cells: pd.DataFrame, file_name: str, separator: str, column_count: int) -> None:
    """Raise `InputError` if a multi-line cell has the separator counts of whole rows.

    Two unpaired quotation marks, such as ditto marks, merge all the rows between them into one cell.
    """
    if column_count <= 1:
        return
    separators_per_row = column_count - 1
    for column_index, column in cells.items():
        for row_number, cell in column[column.str.contains("\n")].items():
            first_count, *middle_counts, last_count = (line.count(separator) for line in cell.split("\n"))
            completes_row = first_count == separators_per_row - column_index
            includes_next_row = (
                set(middle_counts) == {separators_per_row} if middle_counts else last_count == column_index
            )
            if completes_row and includes_next_row:
                message = _(
                    "%(name)s: A quotation mark in row %(row)s runs on into the rows below, which would be lost. "
                    "Remove it, or save the file as .xlsx."
                )
                raise InputError(message % {"name": file_name, "row": row_number})


def _detect_separator(text: str, known_headers: Collection[str]) -> tuple[str, list[list[str]]]:
    """Return the separator that gives the best header row, and the leading rows of `text` split by it."""
    prefix = text[: csv.field_size_limit()]
    rows_by_separator = {}
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(prefix), delimiter=separator, skipinitialspace=True)
        rows_by_separator[separator] = list(islice(reader, MAX_HEADER_SEARCH_ROWS))
    headers = {separator: find_header(rows, known_headers) for separator, rows in rows_by_separator.items()}

    def is_data_row(row_index: int) -> bool:
        """Return whether, under some separator, the row lies below a header and has as many cells as that header."""
        return any(
            header.known_count >= 2
            and header.row_index < row_index < len(rows)
            and len(rows[row_index]) == len(rows[header.row_index])
            for header, rows in zip(headers.values(), rows_by_separator.values(), strict=True)
        )

    # A cell such as "Bdq; Lzd; Cfz" looks like a header when its row is split by the wrong separator.
    separator = max(headers, key=lambda key: (not is_data_row(headers[key].row_index), headers[key].score))
    return separator, rows_by_separator[separator]


def _build_parser_error(error: pd.errors.ParserError, file_name: str) -> InputError:
    """Convert a pandas parser error to an `InputError` that gives the row number in the original file."""
    if match := re.search(r"in line (\d+)", str(error)):
        template = _("%(name)s: Row %(row)d has more cells than the header.")
        cause = template % {"name": file_name, "row": int(match[1]) - 1}
    else:
        cause = _("%s: A quotation mark is never closed.") % file_name
    return InputError(" ".join([cause, _("Correct that row, or save the file again from a spreadsheet.")]))


def read_delimited(text: str, file_name: str, known_headers: Collection[str]) -> pd.DataFrame:
    """Parse delimited `text` into a frame of strings that includes title, header and empty rows.

    `known_headers` are normalised headers, used to detect the separator. Raises `InputError` if `text` is binary
    or markup, exceeds a size limit, or has malformed rows or quoting.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or re.match(r"\s*<[!?a-zA-Z]", text):
        raise InputError(_("%s is not a CSV or Excel table, whatever its name. Save it as CSV or .xlsx.") % file_name)
    separator, leading_rows = _detect_separator(text, known_headers)
    column_count = max(map(len, leading_rows))
    if column_count > MAX_COLUMNS:  # a spreadsheet may export thousands of empty trailing columns
        text = "\n".join(line.rstrip(separator) for line in text.split("\n"))
        column_count = max(len(list(dropwhile("".__eq__, reversed(row)))) for row in leading_rows)
    line_count = text.count("\n")
    check_shape(file_name, line_count, column_count)
    # pandas takes the column count from the first line, which may be a title.
    padding_line = separator * column_count + "\n"
    try:
        padded_cells = pd.read_csv(
            io.BytesIO((padding_line + text).encode()),
            sep=separator,
            header=None,
            dtype=object,  # converting to str afterwards is faster than parsing as str
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise _build_parser_error(error, file_name) from None
    cells = padded_cells.iloc[1:].astype(str)
    if not text.endswith("\n"):
        line_count += 1
    if len(cells) < line_count:
        _check_multiline_cells(cells, file_name, separator, column_count)
    return cells
