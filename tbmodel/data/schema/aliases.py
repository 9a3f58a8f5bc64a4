"""Lookup tables for the header and value aliases listed in aliases.toml."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from tbmodel.data.schema.columns import (
    ALLERGIES,
    CLINICAL_COLUMNS,
    MEASUREMENT_COLUMNS,
    MEDICINES,
    NO_RESULT,
    SUSPICION_COLUMNS,
    YES_NO,
    Column,
)
from tbmodel.storage.toml import read_toml
from tbmodel.tables.text import normalise_cell, normalise_name

_ALIAS_TABLES = read_toml(Path(__file__).with_suffix(".toml"))
_ALIAS_TABLE_BY_COLUMN = {
    "answer": "tb",
    "algorithm": "tb",
    "inha": "katg",
}  # columns that use another column's aliases


def _build_alias_index(aliases_by_target: Mapping[str, str]) -> dict[str, str]:
    """Invert `{target: "alias|alias"}` into `{normalised alias: target}`."""
    return {
        normalise_cell(alias): target for target, aliases in aliases_by_target.items() for alias in aliases.split("|")
    }


MISSING_VALUE_ALIASES = frozenset(_build_alias_index({"": _ALIAS_TABLES["unknown"]}))
# Lower case, but not normalised.
MISSING_ID_ALIASES = frozenset(f"{_ALIAS_TABLES['unknown']}|{_ALIAS_TABLES['no_id']}".split("|"))
AGE_UNITS_PER_YEAR = {unit: int(count) for unit, count in _build_alias_index(_ALIAS_TABLES["age_units"]).items()}
_PERSON_ID_ALIASES = _build_alias_index({"id": _ALIAS_TABLES["person_ids"]})
_RECORD_ID_ALIASES = _build_alias_index({"id": _ALIAS_TABLES["record_ids"]})
_HEADER_ALIASES = _PERSON_ID_ALIASES | _build_alias_index(_ALIAS_TABLES["headers"]) | _RECORD_ID_ALIASES
PERSON_ID_HEADERS = frozenset(_PERSON_ID_ALIASES)
RECORD_ID_HEADERS = frozenset(_RECORD_ID_ALIASES)
ROW_COUNTER_HEADERS = frozenset(_build_alias_index({"": _ALIAS_TABLES["row_counters"]}))
_HEADER_QUALIFIERS = frozenset(_build_alias_index({"": _ALIAS_TABLES["header_qualifiers"]}))
NO_MEASUREMENT_ALIASES = frozenset(
    _build_alias_index({"": f"{_ALIAS_TABLES['no_measurement']}|{_ALIAS_TABLES['values']['result'][NO_RESULT]}"})
)


def normalise_unit(unit: str) -> str:
    """Return the comparison key of `unit`, which ignores case, punctuation and a multiplication sign."""
    return re.sub(r"^[xх](?=10)|(?<=10)e(?=\d)", "", re.sub(r"[\W_]", "", normalise_name(normalize("NFKC", unit))))


# By column name: normalised unit → how many of it make the column's own unit.
UNIT_DIVISORS = {
    name: {normalise_unit(unit): float(divisor) for divisor, units in table.items() for unit in units.split("|")}
    for name, table in _ALIAS_TABLES["units"].items()
}


@lru_cache(maxsize=256)
def get_value_aliases(column: Column) -> dict[str, str]:
    """Map each normalised alias to a level of `column`, or to "" for unknown. The dict is cached: do not mutate it."""
    value_tables = _ALIAS_TABLES["values"]
    aliases = dict.fromkeys(MISSING_VALUE_ALIASES, "")
    if column.name == "microscopy":
        del aliases["-"]  # ambiguous: "negative" in some registers, "not done" in others
        aliases |= _build_alias_index({"": value_tables["result"][NO_RESULT]})
    if column.kind == "result" or column in SUSPICION_COLUMNS:
        del aliases[normalise_cell("#N/A")]  # a failed spreadsheet lookup may have missed an existing result
    if set(column.levels) >= set(YES_NO):
        aliases |= _build_alias_index(value_tables["yes_no"])
    if column.kind == "result":
        aliases |= _build_alias_index(value_tables["result"])
    table_name = _ALIAS_TABLE_BY_COLUMN.get(column.name, column.name)
    column_aliases = _build_alias_index(value_tables.get(table_name, {}))
    aliases |= {alias: level for alias, level in column_aliases.items() if level in ("", *column.levels)}
    return aliases | {normalise_cell(level): level for level in column.levels}


def get_header_aliases(columns: Iterable[Column]) -> dict[str, str]:
    """Map each normalised header to a column name, in priority order: names, then labels, then synonyms.

    The label of a user-defined column takes precedence over the name of one of `CLINICAL_COLUMNS`.
    """
    column_list = list(columns)
    column_names = {column.name for column in column_list}
    clinical_columns = [column for column in column_list if column in CLINICAL_COLUMNS]
    other_columns = [column for column in column_list if column not in clinical_columns]
    aliases: dict[str, str] = {}
    for group in (other_columns, clinical_columns):
        for column in group:
            aliases.setdefault(normalise_name(column.name), column.name)
        for column in group:
            aliases.setdefault(normalise_name(column.label), column.name)
    for alias, column_name in _HEADER_ALIASES.items():
        if column_name in column_names:
            aliases.setdefault(alias, column_name)
    measurement_names = {column.name for column in MEASUREMENT_COLUMNS if column in column_list}
    for alias, column_name in list(aliases.items()):
        for unit in UNIT_DIVISORS[column_name] if column_name in measurement_names else ():
            aliases.setdefault(f"{alias}{unit}", column_name)
            aliases.setdefault(f"{alias}x{unit}", column_name)
    return aliases


def _tokenise_header(header: str) -> list[str]:
    """Return the words of `header`, without qualifiers such as "baseline"."""
    words = re.findall(r"[^\W_]+", normalize("NFKC", header))
    return [word for word in words if normalise_name(word) not in _HEADER_QUALIFIERS]


def find_qualified_header(header: str, columns: Mapping[str, Column], aliases: Mapping[str, str]) -> str | None:
    """Return the key in `aliases` that `header` has without its qualifiers and unit, as in "Baseline Hb (g/L)".

    Only the standard measurements, medicines and allergies among `columns` are matched.
    """
    words = _tokenise_header(header)
    for end in range(len(words), 0, -1):
        key = normalise_name("".join(words[:end]))
        column = columns.get(aliases.get(key, ""))
        if column is not None and column in (*MEASUREMENT_COLUMNS, MEDICINES, ALLERGIES):
            unit = normalise_unit("".join(words[end:]))
            if not unit or unit in UNIT_DIVISORS.get(column.name, ()):
                return key
    return None


def find_header_unit(header: str, column: Column) -> str:
    """Return the normalised unit with which `header` ends, as in "Hb (g/L)", or "" if it names none."""
    words = _tokenise_header(header)
    suffixes = (normalise_unit("".join(words[start:])) for start in range(1, len(words)))
    return next((suffix for suffix in suffixes if suffix in UNIT_DIVISORS.get(column.name, ())), "")
