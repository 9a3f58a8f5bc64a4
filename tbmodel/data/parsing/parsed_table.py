"""A table parsed into standard columns, with a record of its invalid and unparsed cells."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import tomli_w

from tbmodel.data.parsing.values import ParsedCells
from tbmodel.data.schema.column_map import quote_string
from tbmodel.data.schema.columns import (
    MEASUREMENT_COLUMNS,
    SIMULATED_DISTRICT_PREFIX,
    SIMULATED_ID_PREFIX,
    YES_NO,
    Column,
)
from tbmodel.language import _, ngettext
from tbmodel.tables.layout import Table

# Why a patient is held. "flq": possible FLQ resistance, or a ground to suspect it. "rifampicin": possibly not RR-TB.
# "drug": a linked row may rule out another drug. "unread": any text that nobody has reviewed.
FindingType = Literal["flq", "rifampicin", "drug", "unread"]


def join_truncated(items: list[str], max_count: int) -> str:
    """Join the first `max_count` items with commas, and append an ellipsis if any were omitted."""
    return ", ".join([*items[:max_count], "…"] if len(items) > max_count else items)


def format_row_numbers(row_numbers: pd.Index) -> str:
    """Format the first five `row_numbers` for a message, with an ellipsis if there are more."""
    return join_truncated([str(row_number) for row_number in row_numbers[:6]], 5)


class Ambiguity(NamedTuple):
    """A parsing error that affects an entire column."""

    column_name: str
    message: str
    map_key: str = ""  # the column map key that would resolve it
    column_indices: tuple[int, ...] = ()  # the conflicting table columns, if several match `column_name`
    options: tuple[str, ...] = ()  # the values that `map_key` can take, if they depend on the file


class UnreadColumn(NamedTuple):
    """The distinct texts under one label that need review, including those that have had it."""

    label: str
    texts: pd.Series
    recognised_texts: frozenset[str]  # those that show resistance
    is_markable: bool  # whether each text belongs to particular rows


@dataclass(frozen=True)
class CellSelection:
    """A subset of the cells of one table column."""

    header: str
    row_mask: np.ndarray  # boolean, shape (n_rows,)
    cells: pd.Series  # text of the selected cells, indexed by row number in the file

    @property
    def unique_values(self) -> list[str]:
        """Distinct stripped cell texts, sorted."""
        return sorted(set(self.cells.str.strip()))

    @property
    def message_arguments(self) -> dict[str, str | int]:
        """Values for the `header`, `count`, `words` and `rows` placeholders of a message."""
        return {
            "header": quote_string(self.header),
            "count": len(self.cells),
            "words": join_truncated([quote_string(value[:40]) for value in self.unique_values[:7]], 6),
            "rows": format_row_numbers(self.cells.index),
        }


@dataclass(frozen=True)
class UnparsedFinding(CellSelection):
    """Cells that were not parsed, but whose text could change the recommendation."""

    finding_type: FindingType
    ignore_key: str = ""  # what `ignore` would have to list to clear them; "" if that would drop values that are read
    is_linked: bool = False  # the value was read, in a row that may be the same patient's

    def filter_rows(self, row_mask: np.ndarray) -> Self:
        """Return a copy restricted to the rows where `row_mask`, of shape `(n_rows,)`, is true."""
        return replace(self, row_mask=self.row_mask & row_mask, cells=self.cells[row_mask[self.row_mask]])

    def reindex_by_key(self, source_keys: np.ndarray, target_keys: np.ndarray, target_index: pd.Index) -> Self:
        """Return a copy that selects each target row whose key equals the key of a selected source row.

        `source_keys` has one key per row of this table, and `target_keys` one per row number in `target_index`.
        """
        cells_by_key = self.cells.set_axis(source_keys[self.row_mask]).groupby(level=0).first()
        target_cells = cells_by_key.reindex(target_keys).set_axis(target_index)
        return replace(self, row_mask=target_cells.notna().to_numpy(), cells=target_cells.dropna())

    def describe(self) -> str:
        """Return a message with the column, example values and rows, and what they may indicate."""
        if self.is_linked:
            message = _("Column %(header)s has %(words)s in a row that may be the same patient as rows %(rows)s.")
        elif self.finding_type == "flq":
            message = _(
                "Column %(header)s is not read, and may show FLQ resistance or a ground to suspect it: "
                "%(words)s (rows %(rows)s)."
            )
        else:
            message = _(
                "Column %(header)s is not read, and may show that this is not RR-TB: %(words)s (rows %(rows)s)."
            )
        return message % self.message_arguments

    def describe_fix(self) -> str:
        """Return the remedy. It suggests ignoring a column only if none of its cells is read."""
        if self.is_linked:
            return _("Write each patient's id, in the same way, in every row and sheet.")
        if not self.ignore_key:
            return _("Correct those cells, and enter what they show in a standard column.")
        return _(
            "Enter what it shows in a standard column, or say which column it is. If it shows nothing of the kind, "
            "clear all of it with --ignore %(header)s (in a column map, ignore = [%(header)s])."
        ) % {"header": quote_string(self.ignore_key)}


@dataclass(frozen=True)
class InvalidCells(CellSelection):
    """Unparseable or out-of-range cells, whose values were set to NaN."""

    column: Column
    column_index: int
    is_unparseable: bool  # False if they were parsed but out of range

    def describe(self) -> str:
        """Return a message with the column, the number of invalid cells, and example values and rows."""
        count = len(self.cells)
        if self.is_unparseable:
            message = ngettext(
                "Column %(header)s: %(count)d value is not understood: %(words)s (rows %(rows)s).",
                "Column %(header)s: %(count)d values are not understood: %(words)s (rows %(rows)s).",
                count,
            )
        else:
            message = ngettext(
                "Column %(header)s: %(count)d value is unrealistic: %(words)s (rows %(rows)s).",
                "Column %(header)s: %(count)d values are unrealistic: %(words)s (rows %(rows)s).",
                count,
            )
        return message % self.message_arguments

    def describe_cell_fix(self) -> str:
        """Return instructions for correcting the cells. Used for patient lists, where typos are likelier than codes."""
        if self.column.kind == "date":
            return _("Write each date in full, with a four-digit year, such as 2024-03-31.")
        if self.column in MEASUREMENT_COLUMNS:
            return _("Write each value in %s, or with its unit.") % _(self.column.unit)
        if self.column.levels:
            return _("Correct each cell to one of these, or leave it empty: %s.") % ", ".join(self.column.levels)
        return _("Correct each cell to a number, or leave it empty.")

    def describe_fix(self) -> str:
        """Return `describe_cell_fix()` and, except for dates, a column map snippet for a register that uses codes."""
        if self.column.kind == "date":
            return self.describe_cell_fix()
        placeholder_codes = dict.fromkeys(self.unique_values[:6], "…")
        snippet = tomli_w.dumps({"values": {self.column.name: placeholder_codes}}).strip()
        indented_snippet = "".join(f"\n  {line}" for line in snippet.splitlines())
        hint = _('If they are codes, say in the column map what each means, with "" for unknown:')
        return f"{self.describe_cell_fix()} {hint}{indented_snippet}"


class ColumnValues:
    """Base class for arrays of shape `(n_rows,)` by column name, holding numbers or level codes and NaN for unknown."""

    columns: dict[str, Column]
    values: dict[str, np.ndarray]

    def __len__(self) -> int:
        raise NotImplementedError

    def get_values(self, name: str) -> np.ndarray:
        """Return the values of column `name`, or all NaN if the column is absent."""
        return self.values[name] if name in self.values else np.full(len(self), np.nan)

    def get_yes_no_values(self, name: str) -> np.ndarray:
        """Return 1 for "yes", 0 for "no" and NaN otherwise, even if a model redefines the levels of column `name`."""
        value_by_code = [YES_NO.index(level) if level in YES_NO else np.nan for level in self.columns[name].levels]
        codes = np.nan_to_num(self.get_values(name), nan=len(value_by_code)).astype(int)
        return np.array([*value_by_code, np.nan]).take(codes, mode="clip")


@dataclass(eq=False)
class ParsedTable(ColumnValues):
    """A source table, its values in standard columns, and the diagnostics collected while parsing it."""

    table: Table
    columns: dict[str, Column]
    column_indices: dict[str, list[int]]  # column name → table columns matched by the map or a header alias
    is_register: bool = False
    is_secondary: bool = False  # a sheet other than the main table
    values: dict[str, np.ndarray] = field(default_factory=dict)
    invalid_cells: list[InvalidCells] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    unparsed_findings: list[UnparsedFinding] = field(default_factory=list)
    unread_columns: list[UnreadColumn] = field(default_factory=list)
    is_note_row: np.ndarray | bool = False  # headings and footnotes among the rows
    # Table column index → (the result column that it was parsed as, mask of the parsed rows).
    inferred_result_columns: dict[int, tuple[str, np.ndarray]] = field(default_factory=dict)
    joined_rows_by_sheet: dict[str, np.ndarray] = field(default_factory=dict)  # sheet name → mask of the joined rows
    secondary_sheets: list[ParsedTable] = field(default_factory=list)  # sheets that may refer to the same patients
    notices: list[str] = field(default_factory=list)
    has_row_per_test: bool = False  # if true, susceptible results also propagate across an episode's rows
    is_excluded: np.ndarray | bool = False  # rows removed by the map's [keep] filter
    is_outside_baseline: np.ndarray | bool = False  # rows whose FLQ sample date is outside the baseline window
    has_outdated_result: np.ndarray | bool = False  # in a list: rows whose susceptible FLQ result was too old
    # Numbers of FLQ results with a usable sample date ("dated"), and outside the baseline window ("outside").
    sample_counts: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.table.cells)

    def get_text(self, name: str) -> pd.Series:
        """Return the stripped text of column `name`, or empty strings if the column is absent.

        The parts of a composite column are joined with "/". The result is empty where the last part is empty.
        """
        parts = [self.table.cells[index].str.strip() for index in self.column_indices.get(name, [])]
        if not parts:
            return pd.Series("", self.table.cells.index, dtype=str)
        if len(parts) == 1:
            return parts[0]
        return parts[0].str.cat(parts[1:], sep="/").where(parts[-1] != "", "")

    def qualify_label(self, label: str) -> str:
        """Return `label`, prefixed with the sheet's name if this is a secondary sheet."""
        return f"{self.table.sheet_name} › {label}" if self.is_secondary else label

    def get_header(self, name: str) -> str:
        """Return the header of the first table column matched to column `name`."""
        return self.table.headers[self.column_indices[name][0]]

    @property
    def unused_column_indices(self) -> list[int]:
        """Indices of the table columns that were neither matched nor inferred to be results."""
        used_indices = set(self.inferred_result_columns).union(*self.column_indices.values())
        return [index for index in range(len(self.table.headers)) if index not in used_indices]

    def get_parsed_row_mask(self, column_index: int) -> np.ndarray:
        """Return the mask of rows in which table column `column_index` was parsed as an inferred result."""
        if column_index not in self.inferred_result_columns:
            return np.zeros(len(self), bool)
        return self.inferred_result_columns[column_index][1]

    def mark_rows_parsed(self, column_index: int, name: str, row_mask: np.ndarray) -> None:
        """Record that table column `column_index` was parsed as result `name` in the rows of `row_mask`."""
        if row_mask.any():
            self.inferred_result_columns[column_index] = (name, self.get_parsed_row_mask(column_index) | row_mask)

    def has_column(self, name: str) -> bool:
        """Return whether a table column was matched or inferred as `name`, which makes an empty cell informative."""
        inferred_names = (inferred_name for inferred_name, _row_mask in self.inferred_result_columns.values())
        return name in self.column_indices or name in inferred_names

    @property
    def is_simulated(self) -> bool:
        """Whether most ids, or most districts, have the prefix that `tbmodel simulate` writes."""
        prefixes = {"id": SIMULATED_ID_PREFIX, "district": SIMULATED_DISTRICT_PREFIX}
        return any(
            self.get_text(name).str.upper().str.startswith(prefix.upper()).mean() > 0.5
            for name, prefix in prefixes.items()
        )

    def add_invalid_cells(
        self, name: str, column_index: int, row_mask: np.ndarray, is_unparseable: bool = True
    ) -> None:
        """Record the `row_mask` cells of table column `column_index`, if any, as invalid for column `name`."""
        if row_mask.any():
            header = self.table.headers[column_index]
            cells = self.table.cells[column_index][row_mask].str.strip()
            self.invalid_cells.append(
                InvalidCells(header, row_mask, cells, self.columns[name], column_index, is_unparseable)
            )

    def store_column(self, name: str, inverse_indices: np.ndarray, parsed_cells: ParsedCells) -> None:
        """Store the values and invalid cells of column `name`.

        `parsed_cells` has one entry per unique string, and `inverse_indices` gives the entry of each row.
        """
        column_index = self.column_indices[name][0]
        self.values[name] = parsed_cells.values[inverse_indices]
        self.add_invalid_cells(name, column_index, parsed_cells.is_unparseable[inverse_indices])
        self.add_invalid_cells(name, column_index, parsed_cells.is_out_of_range[inverse_indices], is_unparseable=False)
