"""Size limits of input tables. A national RR-TB register has at most tens of thousands of rows a year."""

from collections.abc import Sequence

from tbmodel.errors import InputError
from tbmodel.language import N_, _, format_count

MAX_BYTES = 300_000_000  # of a file, and of a workbook after decompression
MAX_ROWS = 2_000_000
MAX_COLUMNS = 500
MAX_CELLS = 50_000_000
# A workbook that spans more than MAX_SPARSE_CELLS may span only MAX_SPAN_PER_FILLED_CELL cells per non-empty cell.
MAX_SPARSE_CELLS = 5_000_000
MAX_SPAN_PER_FILLED_CELL = 20


def check_size(file_name: str, byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        message = _("%(name)s holds %(size)s MB of data; the limit is %(limit)s MB. Split it.")
        raise InputError(
            message
            % {"name": file_name, "size": format_count(byte_count / 1e6), "limit": format_count(MAX_BYTES / 1e6)}
        )


def check_shape(file_name: str, row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table exceeds `MAX_ROWS`, `MAX_COLUMNS` or `MAX_CELLS`."""
    for count, limit, template in (
        (row_count, MAX_ROWS, N_("%(name)s spans %(count)s rows; the limit is %(limit)s.")),
        (column_count, MAX_COLUMNS, N_("%(name)s spans %(count)s columns; the limit is %(limit)s.")),
        (row_count * column_count, MAX_CELLS, N_("%(name)s spans %(count)s cells; the limit is %(limit)s.")),
    ):
        if count > limit:
            message = _(template) % {"name": file_name, "count": format_count(count), "limit": format_count(limit)}
            raise InputError(" ".join([message, _("Split it, or delete what is unused.")]))


def check_workbook_extent(file_name: str, sheet_shapes: Sequence[tuple[int, int]], filled_count: int) -> None:
    """Raise `InputError` if the sheets together span too many cells for their `filled_count` non-empty cells.

    The reader allocates memory for every cell in a sheet's bounding box, including empty cells.
    """
    spanned_count = sum(row_count * column_count for row_count, column_count in sheet_shapes)
    limit = min(MAX_CELLS, max(MAX_SPARSE_CELLS, MAX_SPAN_PER_FILLED_CELL * filled_count))
    if spanned_count > limit:
        message = _(
            "The sheets of %(name)s span %(spanned)s cells; the limit for a workbook this full is %(limit)s. Delete "
            "stray cells far below or beside the data, or save the patients' sheet as CSV."
        )
        raise InputError(
            message % {"name": file_name, "spanned": format_count(spanned_count), "limit": format_count(limit)}
        )
