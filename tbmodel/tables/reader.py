"""Entry point that reads a CSV, TSV, Excel or OpenDocument file, or a data frame, for every command and upload."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tbmodel.errors import InputError
from tbmodel.language import N_, _
from tbmodel.storage.files import read_input_file
from tbmodel.tables.delimited import decode_text, read_delimited
from tbmodel.tables.layout import Grid, SkipReason, Table, count_known_names, extract_table
from tbmodel.tables.limits import check_shape, check_size
from tbmodel.tables.workbook import is_workbook, read_sheets

_UNSUPPORTED_FORMAT_SIGNATURES = {
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "SAS": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*",
    "Parquet": rb"PAR1",
    "SQLite": rb"SQLite format 3",
    "PDF": rb"%PDF-",
}


class Upload(NamedTuple):
    """The name and content of a file held in memory."""

    name: str
    content: bytes


type TableSource = str | Path | Upload | pd.DataFrame


def _convert_frame(frame: pd.DataFrame) -> Table:
    """Convert `frame` to a table of strings. Named index levels become columns."""
    check_shape(_("The table"), *frame.shape)
    if frame.empty:
        raise InputError(_("The table has no patients."))
    if index_names := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    cells = frame.astype(str).fillna("")
    cells = cells.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Table(N_("The table"), [str(header) for header in frame.columns], cells)


def _read_file(path: Path) -> Upload:
    """Read `path` into memory. Raises `InputError` if it is missing or exceeds the size limit."""
    if not path.exists() or path.is_dir():
        raise InputError(_("There is no file at %s.") % path)
    check_size(path.name, path.stat().st_size)
    return Upload(path.name, read_input_file(path))


def _read_grids(upload: Upload, known_headers: Collection[str], encoding: str | None) -> list[Grid]:
    """Return one grid per worksheet, or one for a text file. The format is detected from the content."""
    check_size(upload.name, len(upload.content))
    if is_workbook(upload.content):
        return read_sheets(upload.content, upload.name)
    for format_name, signature in _UNSUPPORTED_FORMAT_SIGNATURES.items():
        if re.match(signature, upload.content):
            message = _("%(name)s is a %(kind)s file, which cannot be read. Export it as CSV or .xlsx.")
            raise InputError(message % {"name": upload.name, "kind": format_name})
    text = decode_text(upload.content, upload.name, encoding)
    if not text.strip():
        return [Grid(pd.DataFrame())]
    return [Grid(read_delimited(text, upload.name, known_headers))]


def list_sheet_names(upload: Upload) -> list[str]:
    """Return the worksheet names of `upload`, or an empty list for a text file."""
    if not is_workbook(upload.content):
        return []
    return [grid.sheet_name for grid in _read_grids(upload, (), None)]


def build_ambiguous_sheet_error(tables: Sequence[Table]) -> InputError:
    """Build the error for a workbook in which each of `tables` could be the main table."""
    message = _(
        "%(name)s has several sheets that could hold the patients: %(sheets)s. Join them into one, or choose the "
        'right one (in a column map, sheet = "…").'
    )
    return InputError(message % {"name": tables[0].name, "sheets": ", ".join(table.sheet_name for table in tables)})


def _select_by_sheet_name(tables: list[Table], sheet: str) -> list[Table]:
    """Return the tables whose sheet is named `sheet`, ignoring case. Raises `InputError` if there are none."""
    matches = [table for table in tables if table.sheet_name.strip().casefold() == sheet.casefold()]
    if not matches:
        message = _("%(name)s has no sheet named %(sheet)s. Its sheets are %(sheets)s.")
        sheet_names = ", ".join(table.sheet_name for table in tables)
        raise InputError(message % {"name": tables[0].name, "sheet": sheet, "sheets": sheet_names})
    return matches


def _score_table(table: Table, known_headers: Collection[str], priority_headers: Collection[str]) -> tuple[int, ...]:
    """Return the sort key by which the main table is chosen. Priority headers count only if `table` has rows."""
    has_rows = len(table.cells) > 0
    priority_count = count_known_names(table.headers, priority_headers) if has_rows else 0
    return priority_count, count_known_names(table.headers, known_headers), has_rows


def _list_stray_texts(table: Table, known_headers: Collection[str]) -> list[str]:
    """Return the text of a sheet without data rows, except for the headers that are known."""
    skipped_rows = [rows for reason, rows in table.skipped_rows.items() if reason != SkipReason.EXAMPLE]
    unknown_headers = [header for header in table.headers if not count_known_names([header], known_headers)]
    skipped_cells = (cell for rows in skipped_rows for cell in rows.to_numpy().ravel())
    return list(filter(str.strip, [" ".join(unknown_headers), *skipped_cells, *table.outside_notes]))


def read_tables(
    source: TableSource,
    known_headers: Collection[str],
    sheet: str | None,
    encoding: str | None,
    priority_headers: Collection[str],
) -> tuple[Table, list[Table]]:
    """Return the main table of `source`, and the tables of its other non-empty sheets, including hidden ones.

    `known_headers` are normalised headers, used to detect the separator and the header row. Unless `sheet` names
    it, the main table is the visible sheet with the most `priority_headers`, then the most `known_headers`.
    Raises `InputError` if the file is unreadable, too large or empty, or if several sheets tie.
    """
    if isinstance(source, pd.DataFrame):
        return _convert_frame(source), []
    upload = source if isinstance(source, Upload) else _read_file(Path(source))
    grids = _read_grids(upload, known_headers, encoding)
    tables = [extract_table(grid, upload.name, known_headers) for grid in grids]
    if sheet and grids and grids[0].sheet_name:
        candidates = _select_by_sheet_name(tables, sheet)
    else:
        candidates = [table for table, grid in zip(tables, grids, strict=True) if grid.is_visible]
    scores = [_score_table(table, known_headers, priority_headers) for table in candidates]
    best_tables = [
        table for table, score in zip(candidates, scores, strict=True) if score == max(scores) and table.headers
    ]
    if not best_tables:
        raise InputError(_("%s is empty.") % upload.name)
    main_table = best_tables[0]
    if main_table.cells.empty:
        raise InputError(_("%s has a header but no patients.") % upload.name)
    if len(best_tables) > 1:
        raise build_ambiguous_sheet_error(best_tables)
    check_shape(upload.name, *main_table.cells.shape)
    other_tables = [table for table in tables if table is not main_table]
    # A sheet without data rows has nothing to join, but its other text may concern a patient.
    stray_texts = [
        text for table in other_tables if table.cells.empty for text in _list_stray_texts(table, known_headers)
    ]
    main_table = main_table._replace(outside_notes=[*main_table.outside_notes, *stray_texts])
    return main_table, [table for table in other_tables if not table.cells.empty]


def read_table(
    source: TableSource, known_headers: Collection[str], sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Return the main table of `source`, for a parser that cannot join sheets.

    Unless `sheet` is given, raises `InputError` if another sheet has two or more `known_headers`, so that its rows
    are not dropped silently.
    """
    main_table, other_tables = read_tables(source, known_headers, sheet, encoding, known_headers)
    conflicting_tables = [table for table in other_tables if count_known_names(table.headers, known_headers) >= 2]
    if conflicting_tables and not sheet:
        raise build_ambiguous_sheet_error([main_table, *conflicting_tables])
    return main_table
