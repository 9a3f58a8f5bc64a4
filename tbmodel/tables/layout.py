"""Detection of the header and the data rows in a grid of strings that may have titles, empty rows and totals."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.limits import MAX_COLUMNS
from tbmodel.tables.text import normalise_name

MAX_HEADER_SEARCH_ROWS = 50
MAX_FOOTER_ROWS = 5
EXAMPLE_ID_PREFIX = "EXAMPLE-"  # marks the example rows of a template
NOTES_HEADER = "Cell notes"
NUMBER_PATTERN = re.compile(r"\s*\d+([.,]\d+)?\s*")
UNITS_PATTERN = re.compile(r"(\s*(\([^()]*\)|\[[^][]*\]|years|-))+$", re.IGNORECASE)
SIGNATURE_PATTERN = re.compile(r"[^\W\d_][^\d:]{3,40}(:\s|:$|_{3})")  # such as "Prepared by: …"
TOTALS_PATTERN = re.compile(r"```|(grand )?(totals?|sum(?=:?$)|всього|разом|всего|итого)\b(?![-_])", re.IGNORECASE)


class Grid(NamedTuple):
    """The raw cells of a text file or a sheet. Cell indices are zero-based `(row, column)` pairs."""

    cells: pd.DataFrame
    sheet_name: str = ""  # empty for a text file
    is_visible: bool = True
    merged_ranges: Sequence[tuple[tuple[int, int], tuple[int, int]]] = ()  # top-left and bottom-right, inclusive
    notes: Mapping[tuple[int, int], str] = {}
    text_boxes: Sequence[str] = ()
    uses_1904_dates: bool = False


class SkipReason(Enum):
    """The reason why a row is not a data row."""

    TITLE = auto()
    EMPTY = auto()
    REPEATED_HEADER = auto()
    UNITS = auto()
    FOOTER = auto()
    EXAMPLE = auto()


class Table(NamedTuple):
    """The headers and data rows of a text file or a sheet, as strings."""

    name: str
    headers: list[str]
    cells: pd.DataFrame  # columns labelled by position, rows by the one-based row number of the spreadsheet
    skipped_rows: Mapping[SkipReason, pd.DataFrame] = {}  # all rows other than the header and the data rows
    sheet_name: str = ""
    group_headers: Sequence[str] = ()  # the spanning header above each column, or ""
    outside_notes: Sequence[str] = ()  # text boxes, and the notes of cells outside the data rows
    uses_1904_dates: bool = False

    def get_label(self, column_index: int) -> str:
        """Return the header of a column, or its one-based number if it has none."""
        return self.headers[column_index] or str(column_index + 1)

    def find_column(self, header: str) -> int:
        """Return the index of the column named `header`. Raises `InputError` unless exactly one column matches."""
        key = normalise_name(header)
        indices = [index for index, candidate in enumerate(self.headers) if normalise_name(candidate) == key]
        if len(indices) == 1:
            return indices[0]
        if indices:
            message = _('%(name)s has more than one column "%(header)s". Its columns are: %(headers)s.')
        else:
            message = _('%(name)s has no column "%(header)s". Its columns are: %(headers)s.')
        raise InputError(message % {"name": self.name, "header": header, "headers": ", ".join(self.headers[:40])})


class HeaderCandidate(NamedTuple):
    """A row that may be the header, with its counts of known headers and non-empty cells."""

    known_count: int = 0
    filled_count: int = 0
    row_index: int = 0

    @property
    def score(self) -> tuple[int, int]:
        """Sort key that ranks by known headers, then by non-empty cells."""
        return self.known_count, self.filled_count


def count_known_names(names: Iterable[str], known_headers: Collection[str]) -> int:
    """Count the distinct normalised `names` that are in `known_headers`."""
    return len({normalise_name(name) for name in names}.intersection(known_headers))


def _contains_number(cells: Iterable[str]) -> bool:
    return any(map(NUMBER_PATTERN.fullmatch, cells))


def find_header(rows: Iterable[Sequence[str]], known_headers: Collection[str]) -> HeaderCandidate:
    """Return the first of `rows` with the most `known_headers`, breaking ties by the count of non-empty cells.

    A row inside a table does not become the header through a single match, which may be a patient's value.
    """
    best = HeaderCandidate()
    for row_index, row in enumerate(rows):
        cells = [cell for cell in row[:MAX_COLUMNS] if cell.strip()]
        candidate = HeaderCandidate(count_known_names(cells, known_headers), len(cells), row_index)
        is_second_header_row = row_index == best.row_index + 1 and not _contains_number(cells)
        fits_under_best = best.filled_count > 1 and candidate.filled_count <= best.filled_count
        is_data_row = candidate.known_count == 1 and fits_under_best and not is_second_header_row
        if candidate.score > best.score and not is_data_row:
            best = candidate
    return best


def _get_row(grid: Grid, row_index: int) -> list[str]:
    """Return a row's cells with whitespace collapsed, or empty strings if `row_index` is out of range."""
    if not 0 <= row_index < len(grid.cells):
        return [""] * grid.cells.shape[1]
    return [" ".join(cell.split()) for cell in grid.cells.iloc[row_index]]


def _compute_group_headers(grid: Grid, row_index: int) -> list[str]:
    """Return, for each cell of a row, the cell of the previous row that spans it, or "".

    A cell spans its merged range. If the previous row has no merged ranges, it spans up to the next empty cell below.
    """
    upper_row = _get_row(grid, row_index - 1)
    lower_row = _get_row(grid, row_index)
    merge_ends = {left: right for (top, left), (_bottom, right) in grid.merged_ranges if top == row_index - 1}
    group_headers = []
    group_header = ""
    group_end = 0
    for column_index, (upper_cell, lower_cell) in enumerate(zip(upper_row, lower_row, strict=True)):
        if upper_cell:
            group_header = upper_cell
            group_end = merge_ends.get(column_index, column_index) if merge_ends else len(upper_row)
        if not lower_cell or column_index > group_end:
            group_header = ""
        group_headers.append(group_header)
    return group_headers


def _is_two_row_header(grid: Grid, lower_index: int, known_headers: Collection[str]) -> bool:
    """Return whether rows `lower_index - 1` and `lower_index` form one header, such as DST above LFX and MFX."""
    upper_row = _get_row(grid, lower_index - 1)
    lower_row = _get_row(grid, lower_index)
    group_headers = _compute_group_headers(grid, lower_index)
    spanning_headers = {group for group, cell in zip(group_headers, upper_row, strict=True) if group and not cell}
    cells_below_plain_headers = [
        lower_cell
        for upper_cell, lower_cell in zip(upper_row, lower_row, strict=True)
        if normalise_name(upper_cell) in known_headers and upper_cell not in spanning_headers
    ]
    if not cells_below_plain_headers or any(cells_below_plain_headers):
        return False
    if count_known_names(lower_row, known_headers) > 0:
        return True
    return bool(spanning_headers) and not _contains_number(lower_row)


def _extract_headers(grid: Grid, row_index: int, known_headers: Collection[str]) -> tuple[list[str], list[str], range]:
    """Return the headers at `row_index`, their group headers, and the indices of the one or two header rows."""
    for lower_index in (row_index + 1, row_index):
        if _is_two_row_header(grid, lower_index, known_headers):
            cell_pairs = zip(_get_row(grid, lower_index - 1), _get_row(grid, lower_index), strict=True)
            headers = [lower_cell or upper_cell for upper_cell, lower_cell in cell_pairs]
            return headers, _compute_group_headers(grid, lower_index), range(lower_index - 1, lower_index + 1)
    headers = _get_row(grid, row_index)
    # A row whose only non-empty cell is the first is a title.
    has_group_row = any(_get_row(grid, row_index - 1)[1:])
    group_headers = _compute_group_headers(grid, row_index) if has_group_row else [""] * len(headers)
    return headers, group_headers, range(row_index, row_index + 1)


def _is_footer(row: pd.Series) -> bool:
    """Return whether the non-empty `row` is a totals row or a signature line."""
    first_cell, *other_cells = (cell for cell in row if cell)
    if match := TOTALS_PATTERN.match(first_cell):
        suffix = first_cell[match.end() :].strip(": ")
        return not suffix or not any(map(str.isalpha, "".join(other_cells)))
    max_other_cells = 1 if first_cell.endswith(":") else 0
    return bool(SIGNATURE_PATTERN.match(first_cell)) and len(other_cells) <= max_other_cells


def _find_repeated_headers(
    body: pd.DataFrame, header_row: list[str], file_name: str, known_headers: Collection[str]
) -> pd.Index:
    """Return the numbers of the rows of `body` that repeat `header_row`, as in concatenated exports.

    Raises `InputError` for a header with different columns, since its rows would be read into the wrong columns.
    """
    headers = [cell.strip() for cell in header_row]
    case_variants = {
        convert_case(header) for header in headers if header for convert_case in (str, str.lower, str.upper, str.title)
    }
    match_counts = sum(column.isin(case_variants).to_numpy(int) for _index, column in body.items())
    candidates = body[match_counts >= min(2, len(headers))]
    header_keys = [normalise_name(header) for header in headers]
    is_repeat = np.array(
        [list(map(normalise_name, row)) == header_keys for row in candidates.to_numpy().tolist()], bool
    )
    for row_number, row in candidates[~is_repeat].iterrows():
        if count_known_names(row, known_headers) >= 2:
            message = _(
                "%(name)s: Row %(row)d is a second header, with other columns. Give each table a file of its own."
            )
            raise InputError(message % {"name": file_name, "row": row_number})
    return candidates.index[is_repeat]


def _find_skipped_rows(body: pd.DataFrame, repeated_headers: pd.Index) -> dict[SkipReason, pd.Index]:
    """Return the numbers of the rows of `body` that hold no data, by reason."""
    is_filled = (body != "").any(axis=1)
    row_numbers = body.index[is_filled].difference(repeated_headers)
    first_row = row_numbers[:1]
    is_units_row = [bool(UNITS_PATTERN.match(" ".join(body.loc[number]).strip())) for number in first_row]
    footer_rows = takewhile(lambda number: _is_footer(body.loc[number]), row_numbers[::-1][:MAX_FOOTER_ROWS])
    return {
        SkipReason.EMPTY: body.index[~is_filled],
        SkipReason.REPEATED_HEADER: repeated_headers,
        SkipReason.EXAMPLE: body.index[body[0].str.startswith(EXAMPLE_ID_PREFIX)],
        SkipReason.UNITS: first_row[is_units_row],
        SkipReason.FOOTER: pd.Index(sorted(footer_rows)),
    }


def _fill_merged_cells(cells: pd.DataFrame, grid: Grid, body_start: int) -> pd.DataFrame:
    """Copy the top-left value of each merged range from row index `body_start` onwards into its empty cells."""
    merged_ranges = [
        (top, left, bottom, right)
        for (top, left), (bottom, right) in grid.merged_ranges
        if body_start <= top < len(cells) and left < cells.shape[1]
    ]
    if not merged_ranges:
        return cells
    values = cells.to_numpy(object, copy=True)
    for top, left, bottom, right in merged_ranges:
        block = values[top : bottom + 1, left : right + 1]
        block[block == ""] = block[0, 0]
    return pd.DataFrame(values, cells.index, dtype=str)


def _check_row_widths(body: pd.DataFrame, is_data_row: np.ndarray, headers: list[str], file_name: str) -> None:
    """Raise `InputError` if a data row has a value to the right of the last header."""
    last_header_index = max(index for index, header in enumerate(headers) if header)
    is_too_wide = (body.iloc[:, last_header_index + 1 :] != "").any(axis=1) & is_data_row
    if is_too_wide.any():
        message = _("%(name)s: Row %(row)d has more cells than the header. Is a separator inside a value?")
        raise InputError(message % {"name": file_name, "row": is_too_wide.idxmax()})


def extract_table(grid: Grid, file_name: str, known_headers: Collection[str]) -> Table:
    """Split `grid` into headers, data rows and skipped rows. The resulting table may have no rows.

    Cell notes become a last column, `NOTES_HEADER`. Raises `InputError` if the grid has a second, different header,
    or if a row of a text file is wider than the header.
    """
    candidate = find_header(grid.cells.head(MAX_HEADER_SEARCH_ROWS).to_numpy().tolist(), known_headers)
    if not candidate.filled_count:
        outside_notes = [*grid.notes.values(), *grid.text_boxes]
        return Table(file_name, [], pd.DataFrame(), sheet_name=grid.sheet_name, outside_notes=outside_notes)
    headers, group_headers, header_rows = _extract_headers(grid, candidate.row_index, known_headers)
    cells = grid.cells.set_axis(range(1, len(grid.cells) + 1))

    # On a sheet with no known header, the widest row may be data, so it is also kept as a data row.
    is_header_uncertain = bool(grid.sheet_name) and not candidate.known_count
    body_start = candidate.row_index if is_header_uncertain else header_rows.stop
    body = cells.iloc[body_start:].apply(lambda column: column.str.strip()).astype(str)
    if is_header_uncertain:
        repeated_headers = body.index[:0]
    else:
        repeated_headers = _find_repeated_headers(body, cells.iloc[body_start - 1].tolist(), file_name, known_headers)
    skipped_numbers = {SkipReason.TITLE: cells.index[: header_rows.start]} | _find_skipped_rows(body, repeated_headers)
    is_data_row = ~body.index.isin([number for numbers in skipped_numbers.values() for number in numbers])
    if not grid.sheet_name:
        _check_row_widths(body, is_data_row, headers, file_name)

    column_indices = [index for index, header in enumerate(headers) if header or (body[index] != "").any()]
    headers = [headers[index] for index in column_indices]
    group_headers = [group_headers[index] for index in column_indices]
    data_rows = _fill_merged_cells(cells, grid, body_start).iloc[body_start:, column_indices]
    if not is_data_row.all():
        data_rows = data_rows[is_data_row]
    if grid.notes:
        notes_by_row = pd.Series(grid.notes).groupby(lambda cell_index: cell_index[0] + 1).agg("; ".join)
        notes = notes_by_row.reindex(data_rows.index)
        if notes.notna().any():
            data_rows = data_rows.assign(notes=notes.fillna("").astype(str))
            headers.append(NOTES_HEADER)
            group_headers.append("")
    data_rows = data_rows.set_axis(range(len(headers)), axis=1)
    skipped_rows = {reason: cells.loc[numbers] for reason, numbers in skipped_numbers.items() if len(numbers)}
    outside_notes = [note for (row_index, _column), note in grid.notes.items() if row_index + 1 not in data_rows.index]
    return Table(
        file_name,
        headers,
        data_rows,
        skipped_rows,
        grid.sheet_name,
        group_headers,
        [*outside_notes, *grid.text_boxes],
        grid.uses_1904_dates,
    )
