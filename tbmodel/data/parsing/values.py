"""Parsers from the unique strings of one column to numbers, level codes and district codes. NaN means unknown."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from tbmodel.data.schema.aliases import (
    AGE_UNITS_PER_YEAR,
    MISSING_VALUE_ALIASES,
    NO_MEASUREMENT_ALIASES,
    UNIT_DIVISORS,
    find_header_unit,
    get_value_aliases,
    normalise_unit,
)
from tbmodel.data.schema.column_map import WILDCARD_CODE, ColumnMap, quote_string
from tbmodel.data.schema.columns import MEASUREMENT_COLUMNS, YES_NO, Column
from tbmodel.data.schema.medicines import identify_levels
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.text import normalise_cell, normalise_name

# A leading apostrophe, a space or apostrophe that separates thousands, and whitespace next to a non-digit.
_NUMBER_PADDING_PATTERN = re.compile(r"^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|\s(?=\D)|(?<=\D)\s")
_NUMBER_PATTERN = re.compile(
    r"(?P<at_least>≥|>=)?(?P<number>[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)(?P<suffix>\D*)"
)
# A measurement with a unit, which may hold digits, as in "150 x10^9/L".
_MEASUREMENT_PATTERN = re.compile(r"\s*(?P<number>\d[\d.,]*(?: \d{3}(?!\d))*(?:[eE][-+]\d+)?)\s*(?P<unit>.*?)\s*")

YES_NO_DIGITS = {"1": "yes", "0": "no"}


class ParsedCells(NamedTuple):
    """Parsed values and error masks, each of shape `(n_strings,)`. `values` is NaN where either mask is true."""

    values: np.ndarray
    is_unparseable: np.ndarray
    is_out_of_range: np.ndarray


def build_parsed_cells(values: list[float | None], valid_range: tuple[float, float] = (-np.inf, np.inf)) -> ParsedCells:
    """Build the masks for `values`, in which None marks an unparseable string. `valid_range` is inclusive."""
    numbers = np.array(values, dtype=float)
    is_unparseable = np.array([value is None for value in values])
    is_out_of_range = (numbers < valid_range[0]) | (numbers > valid_range[1])
    return ParsedCells(np.where(is_out_of_range, np.nan, numbers), is_unparseable, is_out_of_range)


def apply_value_codes(texts: list[str], column: Column, column_map: ColumnMap, header: str = "") -> list[str]:
    """Replace each of `texts` according to the `missing` list and the code tables of `column_map`."""
    code_table = column_map.get_codes(column.name, header)
    if not code_table and not column_map.missing:
        return texts
    replacements = {normalise_cell(text): "" for text in column_map.missing}
    replacements |= {normalise_cell(code): value for code, value in code_table.items() if code != WILDCARD_CODE}
    wildcard_value = code_table.get(WILDCARD_CODE)
    aliases = get_value_aliases(column)

    def decode_value(text: str) -> str:
        key = normalise_cell(text)
        if key in replacements:
            return replacements[key]
        # The wildcard matches codes only: "contaminated", an empty cell, "S?" or "#REF!" must not become a result.
        is_code = key not in aliases and not re.search(r"^\s*#|\?", text)
        return wildcard_value if wildcard_value is not None and is_code else text

    return [decode_value(text) for text in texts]


def parse_levels(texts: list[str], column: Column, header: str = "", raw_texts: Sequence[str] = ()) -> ParsedCells:
    """Parse `texts` into indices of `column.levels`.

    "1", "0", "M" and "H" are accepted only if the column's other values make them unambiguous. `raw_texts` holds
    `texts` before `apply_value_codes`, so that mapping one ambiguous code does not silently resolve another.
    """
    aliases = get_value_aliases(column)
    keys = [normalise_cell(text) for text in texts]
    observed_keys = set(keys)
    for raw_text, key in zip(raw_texts, keys, strict=False):
        if aliases.get(key) not in ("", "no", "female"):
            observed_keys.add(normalise_cell(raw_text))
    # 1 and 0 mean yes and no, but in a 1/2 coding the 1 could mean either.
    if set(column.levels) >= set(YES_NO) and "2" not in observed_keys:
        is_two_no = any(raw == "2" and aliases.get(key) == "no" for raw, key in zip(raw_texts, keys, strict=False))
        aliases = aliases | ({"1": "yes"} if is_two_no else YES_NO_DIGITS)
    if column.name == "sex" and "m" in keys:
        has_spanish_values = bool({"h", "hombre", "mujer"} & observed_keys)
        if has_spanish_values or (normalise_name(header) == "sexo" and "f" not in keys):
            # In Spanish, M may abbreviate "mujer" (female).
            aliases = {key: level for key, level in aliases.items() if key != "m"}
    elif column.name == "sex":
        aliases = aliases | {"h": "male"}
    codes = {"": np.nan} | {level: float(code) for code, level in enumerate(column.levels)}
    return build_parsed_cells([codes[aliases[key]] if key in aliases else None for key in keys])


def find_district_names(texts: list[str], counts: np.ndarray) -> tuple[str, ...]:
    """Return the most frequent variant of each district name, sorted by key. `counts` holds the rows per text."""
    variants_by_key: dict[str, Counter[str]] = {}
    for text, count in zip(texts, counts, strict=True):
        if normalise_name(text) not in MISSING_VALUE_ALIASES:
            variants = variants_by_key.setdefault(normalise_district(text), Counter())
            variants[" ".join(text.split())] += int(count)
    names = []
    for key in sorted(variants_by_key):
        variants = variants_by_key[key]
        names.append(max(sorted(variants), key=variants.__getitem__))  # ties resolve alphabetically
    return tuple(names)


def normalise_district(text: str) -> str:
    """Return the comparison key of a district name. Numeric codes lose leading zeros, as they do in spreadsheets."""
    key = normalise_name(text)
    if key.isdigit():
        return key.lstrip("0") or "0"
    return key


def parse_districts(texts: list[str], column: Column) -> ParsedCells:
    """Parse `texts` into indices of `column.levels`. An unlisted district is NaN, and is not an error."""
    codes = {normalise_district(level): float(code) for code, level in enumerate(column.levels)}
    return build_parsed_cells([codes.get(normalise_district(text), np.nan) for text in texts])


def _infer_decimal_separator(texts: list[str], column: Column) -> str | None:
    """Return "." or ",", or None if no value in `column.range` could contain a thousands separator.

    Raises `InputError` if a value such as "1,200" is ambiguous and the other values do not resolve it.
    """
    assert column.range is not None
    possibly_grouped = [text for text in texts if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text)]
    ambiguous = [text for text in possibly_grouped if abs(float(re.sub("[.,]", "", text))) <= column.range[1]]
    if not ambiguous:
        return None
    separators = set()
    for text in set(texts) - set(possibly_grouped):
        if match := re.search(r"([.,])\d+$", text):
            separators.add(match[1])
    if column.kind == "count" and not separators:
        # Counts are integers, so the comma in "1,250" separates thousands. "1,000" could still mean 1.
        separators = {"." if text[-4] == "," else "," for text in ambiguous if not text.endswith("000")}
    if len(separators) != 1:
        message = _(
            'In %(name)s, %(word)s could be a decimal or a number of thousands. Add decimal = "." or decimal = "," '
            "to the column map."
        )
        raise InputError(message % {"name": column.name, "word": quote_string(ambiguous[0])})
    return separators.pop()


def _parse_number(text: str, column: Column, decimal_separator: str | None) -> float | None:
    """Return `text` as a number in `column.unit`, NaN if it denotes a missing value, or None if it is unparseable."""
    if decimal_separator is None and "." in text and "," in text:
        decimal_separator = max(".,", key=text.rfind)
    if decimal_separator:
        thousands_separator = re.escape("," if decimal_separator == "." else ".")
        text = re.sub(rf"(?<=\d){thousands_separator}(?=\d{{3}}(?!\d))", "", text)
    match = _NUMBER_PATTERN.fullmatch(text)
    if not match:
        return np.nan if normalise_name(text) in MISSING_VALUE_ALIASES else None
    number = float(match["number"].replace(",", "."))
    suffix = match["suffix"]
    if match["at_least"] or suffix == "+":
        # A lower bound such as "11+" determines the value only at or above `column.cap`.
        return number if column.cap is not None and number >= column.cap else None
    if suffix == "%" and not column.unit and column.range == (0, 1):
        return number / 100
    divisors = {"": 1, normalise_cell(column.unit): 1}
    if column.unit == "years":
        divisors |= AGE_UNITS_PER_YEAR
    unit = normalise_cell(suffix)
    return number / divisors[unit] if unit in divisors else None


def _clean_number_text(text: str) -> str:
    lowercase_text = normalize("NFKC", text).strip().lower()
    return _NUMBER_PADDING_PATTERN.sub("", lowercase_text).replace("−", "-")


def _parse_measurement(text: str, column: Column, decimal: str | None, header_unit: str) -> float | None:
    """Return `text` in `column.unit`. Its own unit takes precedence over `header_unit`, and that over the column's."""
    if normalise_cell(text) in NO_MEASUREMENT_ALIASES:
        return np.nan
    match = _MEASUREMENT_PATTERN.fullmatch(normalize("NFKC", text))
    if not match:
        return _parse_number(_clean_number_text(text), column, decimal)
    unit = normalise_unit(match["unit"]) if match["unit"] else header_unit
    divisor = UNIT_DIVISORS[column.name].get(unit) if match["unit"] or unit else 1
    number_text = _clean_number_text(match["number"])
    if divisor is None:
        return None
    is_grouped = divisor >= 1000 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number_text)
    number = _parse_number(re.sub("[.,]", "", number_text) if is_grouped else number_text, column, decimal)
    return None if number is None else number / divisor


def parse_name_lists(texts: list[str], column: Column) -> ParsedCells:
    """Parse each of `texts`, a list of medicines, into a bit mask of `column.levels`. A denial gives 0."""

    def parse_names(text: str) -> float | None:
        if normalise_cell(text) in MISSING_VALUE_ALIASES and normalise_cell(text) != "none":
            return np.nan
        return sum(2 ** column.levels.index(level) for level in identify_levels(text, column))

    return build_parsed_cells([parse_names(text) for text in texts])


def parse_cells(texts: list[str], column: Column, decimal: str | None = None) -> ParsedCells:
    """Parse `texts` as values of a `column` of any kind but text and date."""
    if column.is_numeric:
        return parse_numbers(texts, column, decimal)
    if column.kind == "district":
        return parse_districts(texts, column)
    return parse_name_lists(texts, column) if column.kind == "list" else parse_levels(texts, column)


def parse_numbers(texts: list[str], column: Column, decimal: str | None, header: str = "") -> ParsedCells:
    """Parse `texts` as numbers in `column.unit`, with `decimal` as the decimal separator.

    If `decimal` is None it is inferred, and `InputError` is raised if it is ambiguous. A measurement may have another
    unit, in its cell or at the end of `header`.
    """
    cleaned_texts = [_clean_number_text(text) for text in texts]
    decimal_separator = decimal or _infer_decimal_separator(cleaned_texts, column)
    if column in MEASUREMENT_COLUMNS:
        header_unit = find_header_unit(header, column)
        values = [_parse_measurement(text, column, decimal_separator, header_unit) for text in texts]
        return validate_numbers(values, column)
    return validate_numbers([_parse_number(text, column, decimal_separator) for text in cleaned_texts], column)


def validate_numbers(values: list[float | None], column: Column) -> ParsedCells:
    """Flag fractional counts and values outside `column.range`, and clip the others to `column.cap`."""
    assert column.range is not None
    if column.kind == "count":
        values = [None if value is not None and value % 1 > 0 else value for value in values]
    cells = build_parsed_cells(values, column.range)
    if column.cap is None:
        return cells
    return cells._replace(values=np.minimum(cells.values, column.cap))
