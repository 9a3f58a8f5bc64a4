"""The state of the interactive matching step: each column's role, and the ambiguities that the user must resolve."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tbmodel.data.parsing.parsed_table import InvalidCells, ParsedTable, UnparsedFinding
from tbmodel.data.parsing.values import YES_NO_DIGITS, apply_value_codes
from tbmodel.data.schema.aliases import get_value_aliases
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import YES_NO, Column
from tbmodel.tables.text import normalise_cell, normalise_name

# A role is a column name or one of these sentinels. No column name is empty or starts with "(".
ROLE_UNMAPPED = ""
ROLE_IGNORED = "(left out)"
ROLE_CUSTOM_PREDICTOR = "(further)"
MAX_EXAMPLES = 4
MAX_CODES = 20


class ValueCode(NamedTuple):
    """An unrecognised cell value, and what the column map translates it to."""

    column: Column
    header: str
    raw_value: str
    mapped_value: str | None  # a level, "" for unknown, or None if unresolved
    row_count: int


class ColumnMatch(NamedTuple):
    """The role and diagnostics of one table column."""

    header: str
    sheet: ParsedTable | None  # None for text outside the columns, such as a title or a remark
    column_index: int
    examples: list[str]
    role: str
    unparsed_finding: UnparsedFinding | None
    conflicting_header: str  # another header matched to the same column, or ""
    codes: list[ValueCode]
    invalid_cells: InvalidCells | None  # errors that codes cannot fix: dates, or more than MAX_CODES values

    @property
    def has_unique_header(self) -> bool:
        """Whether the header is non-empty and unique in its sheet, so that a column map can refer to it."""
        key = normalise_name(self.header)
        if not key or not self.sheet:
            return False
        return [normalise_name(header) for header in self.sheet.table.headers].count(key) == 1

    @property
    def unresolved_codes(self) -> list[ValueCode]:
        """Unmapped codes of a categorical column. Unparseable numbers are treated as unknown, and need no mapping."""
        return [code for code in self.codes if code.mapped_value is None and code.column.levels]

    @property
    def is_unresolved(self) -> bool:
        """Whether this column requires input from the user."""
        if self.unparsed_finding or self.conflicting_header or self.unresolved_codes:
            return True
        return self.invalid_cells is not None and bool(self.invalid_cells.column.levels)


def _build_text_match(text: str, role: str, finding: UnparsedFinding | None = None) -> ColumnMatch:
    """Build the match for `text` that is not a column of any parsed sheet."""
    return ColumnMatch(
        header=text,
        sheet=None,
        column_index=0,
        examples=[],
        role=role,
        unparsed_finding=finding,
        conflicting_header="",
        codes=[],
        invalid_cells=None,
    )


def _find_unparseable_cells(sheet: ParsedTable, header: str) -> InvalidCells | None:
    return next((cells for cells in sheet.invalid_cells if cells.header == header and cells.is_unparseable), None)


def _get_mapped_value(raw_value: str, column: Column, header: str, column_map: ColumnMap) -> str | None:
    """Return the value that `raw_value` is read as under `column_map`, or None if that is not a valid level."""
    [mapped_value] = apply_value_codes([raw_value], column, column_map, header)
    default = None if column.levels else mapped_value
    aliases = get_value_aliases(column) | (YES_NO_DIGITS if set(column.levels) >= set(YES_NO) else {})
    return aliases.get(normalise_cell(mapped_value), default)


@dataclass(frozen=True, eq=False)
class TableMatching:
    """An uploaded file parsed with `column_map`, presented column by column."""

    parsed: ParsedTable
    column_map: ColumnMap
    parsed_without_codes: ParsedTable  # keeps a code visible in the form after the user has mapped it

    @property
    def ambiguous_map_keys(self) -> set[str]:
        """Column map keys, such as `date_order`, that must be set to resolve an ambiguity."""
        return {ambiguity.map_key for ambiguity in self.parsed.ambiguities if ambiguity.map_key}

    @property
    def other_ambiguities(self) -> list[str]:
        """Messages of the ambiguities that neither a map key nor a choice between columns resolves."""
        return [
            ambiguity.message
            for ambiguity in self.parsed.ambiguities
            if not ambiguity.map_key and not ambiguity.column_indices
        ]

    @property
    def parsed_sheets(self) -> list[ParsedTable]:
        """The main sheet, followed by the secondary sheets."""
        return [self.parsed, *self.parsed.secondary_sheets]

    @property
    def missing_headers(self) -> list[str]:
        """Headers listed in the column map that occur in no sheet."""
        present_keys = {normalise_name(header) for sheet in self.parsed_sheets for header in sheet.table.headers}
        mapped_headers = (header for name in self.column_map.columns for header in self.column_map.get_headers(name))
        return [header for header in mapped_headers if normalise_name(header) not in present_keys]

    def _get_role(self, sheet: ParsedTable, column_index: int) -> str:
        names = [name for name, indices in sheet.column_indices.items() if column_index in indices]
        if names:
            return names[-1]  # "id" comes first, so a component of a composite id reports its own role
        if column_index in sheet.inferred_result_columns:
            return sheet.inferred_result_columns[column_index][0]
        is_ignored = normalise_name(sheet.table.headers[column_index]) in self.column_map.ignored_keys
        return ROLE_IGNORED if is_ignored else ROLE_UNMAPPED

    def _find_conflicting_header(self, sheet: ParsedTable, column_index: int) -> str:
        """Return another header of the main sheet that matches the same column name, or ""."""
        if sheet is not self.parsed:
            return ""
        for ambiguity in sheet.ambiguities:
            other_indices = [index for index in ambiguity.column_indices if index != column_index]
            if column_index in ambiguity.column_indices and other_indices:
                return sheet.table.headers[other_indices[0]]
        return ""

    @cached_property
    def _blocking_findings(self) -> dict[str, UnparsedFinding]:
        """A register's unread resistance, by label. A list's unread text goes to review instead."""
        return {
            finding.header: finding
            for finding in reversed(self.parsed.unparsed_findings)
            if self.parsed.is_register
            and finding.finding_type in ("flq", "rifampicin")
            and not finding.is_linked
            and finding.row_mask.any()
        }

    def _build_value_codes(self, sheet: ParsedTable, sheet_without_codes: ParsedTable, header: str) -> list[ValueCode]:
        """Return the unrecognised values under `header`, unless they are dates or number more than `MAX_CODES`."""
        cells = _find_unparseable_cells(sheet_without_codes, header)
        if cells is None or cells.column.kind == "date" or len(cells.unique_values) > MAX_CODES:
            return []
        remaining_cells = _find_unparseable_cells(sheet, header)
        unread_values = remaining_cells.unique_values if remaining_cells else []
        row_counts = cells.cells.str.strip().value_counts()
        codes = []
        for value in cells.unique_values:
            is_read = value not in unread_values
            mapped_value = _get_mapped_value(value, cells.column, header, self.column_map) if is_read else None
            codes.append(ValueCode(cells.column, header, value, mapped_value, int(row_counts[value])))
        return codes

    def _build_match(self, sheet: ParsedTable, sheet_without_codes: ParsedTable, column_index: int) -> ColumnMatch:
        header = sheet.table.headers[column_index]
        label = sheet.qualify_label(sheet.table.get_label(column_index))
        codes = self._build_value_codes(sheet, sheet_without_codes, header)
        unique_values = sheet.table.cells[column_index].head(1000).str.strip().unique()
        return ColumnMatch(
            header=header,
            sheet=sheet,
            column_index=column_index,
            examples=[value for value in unique_values if value][:MAX_EXAMPLES],
            role=self._get_role(sheet, column_index),
            unparsed_finding=self._blocking_findings.get(label),
            conflicting_header=self._find_conflicting_header(sheet, column_index),
            codes=codes,
            invalid_cells=None if codes else _find_unparseable_cells(sheet, header),
        )

    def _build_non_column_matches(self, column_matches: list[ColumnMatch]) -> list[ColumnMatch]:
        """Return matches for the unparsed findings and ignored names that are not among `column_matches`."""
        column_labels = {match.unparsed_finding.header for match in column_matches if match.unparsed_finding}
        matches = [
            _build_text_match(label, ROLE_UNMAPPED, finding)
            for label, finding in self._blocking_findings.items()
            if label not in column_labels
        ]
        column_keys = {normalise_name(match.header) for match in column_matches}
        for header in (*self.column_map.ignore, *self.column_map.unread):
            if normalise_name(header) not in column_keys:
                matches.append(_build_text_match(header, ROLE_IGNORED))
        return matches

    @cached_property
    def matches(self) -> list[ColumnMatch]:
        """One match per column of each sheet, in order, followed by other unparsed findings and ignored names."""
        sheets_without_codes = {
            sheet.table.sheet_name: sheet
            for sheet in (self.parsed_without_codes, *self.parsed_without_codes.secondary_sheets)
        }
        column_matches = []
        for sheet in self.parsed_sheets:
            sheet_without_codes = sheets_without_codes.get(sheet.table.sheet_name, sheet)
            for column_index in range(len(sheet.table.headers)):
                column_matches.append(self._build_match(sheet, sheet_without_codes, column_index))
        return column_matches + self._build_non_column_matches(column_matches)

    def is_modified(self, original_map: ColumnMap, match: ColumnMatch) -> bool:
        """Return whether the current column map treats the column of `match` differently from `original_map`."""
        if match.role == ROLE_IGNORED:
            return normalise_name(match.header) not in original_map.ignored_keys
        if self.column_map.get_headers(match.role) != original_map.get_headers(match.role):
            return True
        return self.column_map.get_codes(match.role, match.header) != original_map.get_codes(match.role, match.header)

    @property
    def unresolved_count(self) -> int:
        """Number of inputs still required: one per unresolved code, other unresolved column, or ambiguous map key."""
        counts = (max(len(match.unresolved_codes), 1) for match in self.matches if match.is_unresolved)
        return sum(counts) + len(self.ambiguous_map_keys)
