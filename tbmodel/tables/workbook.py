"""Reader of Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
import zlib
from collections.abc import Collection
from xml.etree import ElementTree

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Grid
from tbmodel.tables.limits import check_size, check_workbook_extent
from tbmodel.tables.sheet_xml import CellIndex, SheetMetadata, scan_ods, scan_xls, scan_xlsx, uses_1904_dates

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
UNCALCULATED_MARKER = "#UNCALCULATED"
_XLS_1904_RECORD = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"  # DATEMODE set to 1, before the PRECISION record
_MIN_XLS_BYTES_PER_CELL = 6
_CORRUPT_FILE_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ElementTree.ParseError,
    LookupError,
    ValueError,
)


def is_workbook(content: bytes) -> bool:
    """Return whether `content` starts with the signature of a ZIP archive or an .xls file."""
    return content.startswith((ZIP_SIGNATURE, XLS_SIGNATURE))


def _check_extent(file_name: str, sheets: Collection[SheetMetadata], filled_count: int) -> None:
    check_workbook_extent(file_name, [(sheet.row_count, sheet.column_count) for sheet in sheets], filled_count)


def _scan_workbook(content: bytes, file_name: str) -> dict[str, SheetMetadata]:
    """Check the size limits and return the metadata by sheet name, which is empty for an .xls file.

    A few kilobytes can decompress to gigabytes, or address one distant cell for which the whole grid is allocated.
    """
    if content.startswith(XLS_SIGNATURE):
        _check_extent(file_name, list(scan_xls(content)), len(content) // _MIN_XLS_BYTES_PER_CELL)
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(file_name, sum(entry.file_size for entry in archive.infolist()))
        if "content.xml" in archive.namelist():
            metadata_by_sheet = scan_ods(archive)
        elif "xl/workbook.xml" in archive.namelist():
            metadata_by_sheet = scan_xlsx(archive)
        else:
            raise InputError(_("%s is not a workbook that can be read. Save it as .xlsx or CSV.") % file_name)
    sheets = metadata_by_sheet.values()
    _check_extent(file_name, sheets, sum(sheet.filled_count for sheet in sheets))
    return metadata_by_sheet


def _format_cell(cell: object) -> str:
    """Format a cell value: an error as its code, a whole number without decimals, and a date in ISO 8601."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _mark_uncalculated_cells(cells: pd.DataFrame, cell_indices: list[CellIndex]) -> pd.DataFrame:
    """Return `cells` with `UNCALCULATED_MARKER` at `cell_indices`, enlarged to include them if necessary."""
    row_indices, column_indices = zip(*cell_indices, strict=True)
    row_count = max(cells.shape[0], max(row_indices) + 1)
    column_count = max(cells.shape[1], max(column_indices) + 1)
    enlarged = cells.reindex(index=range(row_count), columns=range(column_count), fill_value="")
    values = enlarged.to_numpy(object, copy=True)
    values[row_indices, column_indices] = UNCALCULATED_MARKER
    return pd.DataFrame(values, dtype=str)


def _read_grid(
    workbook: CalamineWorkbook, sheet_name: str, metadata: SheetMetadata, is_visible: bool, is_ods: bool
) -> Grid:
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=not is_ods)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    cells = pd.DataFrame(
        [[cell if type(cell) is str else _format_cell(cell) for cell in row] for row in rows], dtype=str
    )
    if metadata.uncalculated_cells:
        cells = _mark_uncalculated_cells(cells, metadata.uncalculated_cells)
    merged_ranges = metadata.merged_ranges if is_ods else sheet.merged_cell_ranges
    return Grid(cells, sheet_name, is_visible, merged_ranges, metadata.notes, metadata.text_boxes)


def read_sheets(content: bytes, file_name: str) -> list[Grid]:
    """Read every worksheet of the workbook in `content`, including hidden ones.

    Raises `InputError` if the workbook is corrupt, is encrypted, or exceeds a size limit.
    """
    try:
        metadata_by_sheet = _scan_workbook(content, file_name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_ods = bool(metadata_by_sheet) and "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()
        is_1904 = uses_1904_dates(content) if content.startswith(ZIP_SIGNATURE) else _XLS_1904_RECORD in content
        grids = []
        for sheet in workbook.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                metadata = metadata_by_sheet.get(sheet.name, SheetMetadata())
                is_visible = sheet.visible == SheetVisibleEnum.Visible
                grid = _read_grid(workbook, sheet.name, metadata, is_visible, is_ods)
                grids.append(grid._replace(uses_1904_dates=is_1904))
    except _CORRUPT_FILE_ERRORS:
        message = _("%s is damaged or has a password. Open it in Excel and save it without one.")
        raise InputError(message % file_name) from None
    return grids
