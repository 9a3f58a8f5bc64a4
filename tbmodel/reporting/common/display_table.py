"""A small table type for pages, documents and terminal output."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd


class DisplayTable(NamedTuple):
    """Column headers and rows of cells. Cheaper to build than a DataFrame, which matters on each slider rerun."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> DisplayTable:
        """Build a table with one row per record, taking the headers from the keys of the first."""
        record_list = list(records)
        return cls(list(record_list[0]) if record_list else [], [list(record.values()) for record in record_list])

    def to_frame(self) -> pd.DataFrame:
        """Convert the table to a DataFrame."""
        return pd.DataFrame(self.rows, columns=self.headers)


def format_text_table(table: DisplayTable) -> str:
    """Format `table` as left-aligned plain-text columns separated by two spaces."""
    lines = [[str(cell) for cell in row] for row in (table.headers, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)
