"""Matching of table headers to column names, through the column map and the header aliases."""

import difflib
import re

from tbmodel.data.parsing.identity import select_id_column
from tbmodel.data.parsing.parsed_table import Ambiguity
from tbmodel.data.schema.aliases import find_qualified_header, get_header_aliases
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.data.schema.columns import MEASUREMENT_COLUMNS, Column
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Table
from tbmodel.tables.text import normalise_name

ColumnIndices = dict[str, list[int]]  # column name → indices of table columns
_MULTI_COLUMN_KINDS = ("result", "list")  # the values of several table columns are combined
# Of several readings of one test, the worst counts. Weight and height set doses, so two columns are an error.
_TEST_COLUMNS = tuple(column for column in MEASUREMENT_COLUMNS if column.name not in ("weight", "height"))
_OTHER_PERSON_PATTERN = re.compile(
    r"(?i)contact|index|source|mother|father|parent|partner|spouse|child|household|guardian|carer|caregiver|kin|member"
    r"|interviewer|контакт"
)
_RESULT_GROUP_PATTERN = re.compile(r"(?i)(lab\w*|dst|tests?|results?|group|grp|section|baseline|xpert|lpa|[\d_-])+")


def get_known_headers(columns: dict[str, Column], column_map: ColumnMap) -> set[str]:
    """Return every normalised header that an alias or `column_map` assigns to one of `columns`."""
    known_headers = set(get_header_aliases(columns.values()))
    for name in column_map.columns.keys() & columns.keys():
        known_headers.update(map(normalise_name, column_map.get_headers(name)))
    return known_headers


def _match_mapped_headers(
    table: Table, columns: dict[str, Column], column_map: ColumnMap, partial: bool
) -> tuple[ColumnIndices, list[Ambiguity]]:
    """Locate the headers listed in `column_map.columns`, and report those that are missing or duplicated."""
    table_keys = {normalise_name(header) for header in table.headers}
    unrecognised_keys = table_keys - get_known_headers(columns, column_map)

    def is_lookup_error_fatal(key: str) -> bool:
        if key in table_keys:  # the header is duplicated
            return True
        if column_map.optional:
            return False
        # A similar unrecognised header suggests that the column was renamed.
        return not partial or bool(difflib.get_close_matches(key, unrecognised_keys, cutoff=0.75))

    column_indices = {}
    ambiguities = []
    for name in column_map.columns:
        expected_headers = column_map.get_headers(name)
        indices = []
        for header in expected_headers:
            try:
                indices.append(table.find_column(header))
            except InputError as error:
                if is_lookup_error_fatal(normalise_name(header)):
                    ambiguities.append(Ambiguity(name, str(error)))
        if indices and (columns[name].kind in _MULTI_COLUMN_KINDS or len(indices) == len(expected_headers)):
            column_indices[name] = indices
    return column_indices, ambiguities


def _build_conflict_ambiguity(table: Table, name: str, first_index: int, second_index: int) -> Ambiguity:
    message = _(
        "%(file)s has two columns for %(name)s: %(first)s and %(second)s. Delete one, or name one under "
        "[columns] in the column map."
    ) % {
        "file": table.name,
        "name": name,
        "first": quote_string(table.headers[first_index]),
        "second": quote_string(table.headers[second_index]),
    }
    return Ambiguity(name, message, column_indices=(first_index, second_index))


def _remove_form_groups(header: str, columns: dict[str, Column], aliases: dict[str, str]) -> str:
    """Return the last part of a form tool's `header`, such as "history/pregnant", if it is a known column.

    The header is unchanged if a group may be about another person, or makes a result that of an earlier episode.
    """
    *groups, name = header.split("/")
    if not groups or normalise_name(name) not in aliases or not re.fullmatch(r"[\w/-]+", header):
        return header
    is_result = columns[aliases[normalise_name(name)]].kind == "result"
    is_two_columns = any(normalise_name(group) in aliases for group in groups)  # such as "age/sex"
    if is_two_columns or _OTHER_PERSON_PATTERN.search("/".join(groups)):
        return header
    return header if is_result and not _RESULT_GROUP_PATTERN.fullmatch("".join(groups)) else name


def match_headers(
    table: Table, columns: dict[str, Column], column_map: ColumnMap, partial: bool
) -> tuple[ColumnIndices, list[Ambiguity]]:
    """Return the table column indices for each column name, and the ambiguities.

    With `partial`, `column_map` may list headers that `table` lacks, as when a register's map is applied to a
    patient list. Raises `InputError` if `column_map` refers to a name that is not in `columns`.
    """
    unknown_names = sorted((set(column_map.columns) | set(column_map.values)) - set(columns))
    if unknown_names:
        message = _(
            "The column map names %(unknown)s, which is neither a standard column nor declared under [predictors]. "
            "The columns are: %(names)s."
        )
        raise InputError(message % {"unknown": ", ".join(unknown_names), "names": ", ".join(columns)})

    column_indices, ambiguities = _match_mapped_headers(table, columns, column_map, partial)
    mapped_names = set(column_indices)
    mapped_indices = set()
    for name, indices in column_indices.items():
        # A component of a composite id, such as the year, remains available as a column of its own.
        if name != "id" or len(indices) == 1:
            mapped_indices.update(indices)

    ignored_keys = set(map(normalise_name, (*column_map.ignore, *column_map.unread)))
    aliases = get_header_aliases(columns.values())
    priorities = {key: priority for priority, key in enumerate(aliases)}
    header_keys = [normalise_name(header) for header in table.headers]
    for index, key in enumerate(header_keys):
        if key not in aliases and key not in ignored_keys:
            header = _remove_form_groups(table.headers[index], columns, aliases)
            header_keys[index] = find_qualified_header(header, columns, aliases) or normalise_name(header)
    candidates = [(priorities[key], index, key) for index, key in enumerate(header_keys) if key in priorities]
    id_indices = [
        index for _priority, index, key in sorted(candidates) if aliases[key] == "id" and key not in ignored_keys
    ]
    id_index = select_id_column(table, id_indices) if len(id_indices) > 1 else None
    for _priority, index, key in sorted(candidates, key=lambda candidate: (candidate[1] != id_index, candidate)):
        name = aliases[key]
        if name in mapped_names or index in mapped_indices or key in ignored_keys:
            continue
        if name not in column_indices or columns[name].kind in _MULTI_COLUMN_KINDS or columns[name] in _TEST_COLUMNS:
            column_indices.setdefault(name, []).append(index)
            continue
        first_index = column_indices[name][0]
        # Exports often have several id or district columns. Alias priority decides, unless the headers are equal.
        if name not in ("id", "district") or key == header_keys[first_index]:
            ambiguities.append(_build_conflict_ambiguity(table, name, first_index, index))
    return {name: column_indices[name] for name in columns if name in column_indices}, ambiguities
