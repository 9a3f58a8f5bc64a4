"""Parsing of date strings into YYYYMMDD numbers. An ambiguous order of day and month is an error."""

import datetime
import re
from typing import NamedTuple

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from tbmodel.data.parsing.values import ParsedCells, build_parsed_cells
from tbmodel.data.schema.aliases import MISSING_VALUE_ALIASES
from tbmodel.data.schema.column_map import quote_string
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.text import normalise_name

_DAY_AND_MONTH_PATTERN = re.compile(r"\s*(\d{1,2})[./ -]+(\d{1,2})[./ -]+(\d{2,4})\b")
_COMPACT_DATE_PATTERN = re.compile(r"\s*(?!(?:19|20)\d{6})(\d\d)(\d\d)(\d\d|\d{4})\s*")  # such as 011210
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_SPREADSHEET_1904_EPOCH = datetime.date(1904, 1, 1)
_VALID_DATE_RANGE = (1900_01_01, 2100_12_31)
# These differ in year, month and day, so a string parses to the same date under both only if it is complete.
_DEFAULT_DATES = (datetime.datetime(2001, 1, 1), datetime.datetime(2003, 3, 3))


def is_day_first(texts: list[str], declared_order: str | None) -> bool:
    """Return whether the day precedes the month, from `declared_order` or else from a day above 12 in `texts`.

    Raises `InputError` if `texts` contain both orders, or are valid in either order with different results.
    """
    if declared_order:
        return declared_order == "day-first"
    hint = _('Add date_order = "day-first" or date_order = "month-first" to the column map.')
    day_first_dates = []
    month_first_dates = []
    ambiguous_dates = []
    for text in texts:
        if _COMPACT_DATE_PATTERN.fullmatch(text):  # it may even start with the year, so no other date settles it
            message = _("%s could have the day or the month first.") % quote_string(text)
            raise InputError(f"{message} {hint}")
        match = _DAY_AND_MONTH_PATTERN.match(text)
        if not match:
            continue
        first, second, _year = map(int, match.groups())
        if first > 12 >= second:
            day_first_dates.append(text)
        elif second > 12 >= first:
            month_first_dates.append(text)
        elif first != second and max(first, second) <= 12:
            ambiguous_dates.append(text)
    if day_first_dates and month_first_dates:
        examples = {"one": quote_string(day_first_dates[0]), "other": quote_string(month_first_dates[0])}
        message = _("%(one)s has the day first and %(other)s the month.") % examples
    elif ambiguous_dates and not (day_first_dates or month_first_dates):
        message = _("%s could have the day or the month first.") % quote_string(ambiguous_dates[0])
    else:
        return not month_first_dates
    raise InputError(f"{message} {hint}")


class DateFormat(NamedTuple):
    """How a table writes its dates."""

    day_first: bool = True
    is_order_stated: bool = False  # if so, a date that is valid only in the other order is an error
    uses_1904_dates: bool = False


def _parse_date(text: str, date_format: DateFormat) -> datetime.date | None:
    """Parse a date string or a spreadsheet serial number. Return None if it is invalid or incomplete."""
    day_first = date_format.day_first
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        epoch = _SPREADSHEET_1904_EPOCH if date_format.uses_1904_dates else _SPREADSHEET_EPOCH
        return epoch + datetime.timedelta(days=int(text[:5]))
    if match := _COMPACT_DATE_PATTERN.fullmatch(text):
        if not date_format.is_order_stated:
            return None
        text = "/".join(match.groups())
    if date_format.is_order_stated and (match := _DAY_AND_MONTH_PATTERN.match(text)):
        month = int(match[2 if day_first else 1])
        if month > 12:
            return None
    starts_with_year = text[:4].isdigit()
    try:
        date, control_date = (
            parser.parse(text, default=default, dayfirst=day_first and not starts_with_year, ignoretz=True).date()
            for default in _DEFAULT_DATES
        )
    except ValueError, OverflowError:
        return None
    if date != control_date:
        return None
    # A two-digit year resolves to the latest century that does not put the date in the future.
    if date > datetime.date.today() and str(date.year) not in text:
        return date - relativedelta(years=100)
    return date


def parse_dates(texts: list[str], date_format: DateFormat) -> ParsedCells:
    """Parse `texts` into YYYYMMDD numbers. Dates outside 1900–2100 are flagged as out of range."""
    if any(re.fullmatch(r"\d{6}", text) for text in texts):  # a spreadsheet drops the leading zero of such a date
        texts = [text.zfill(6) if re.fullmatch(r"\d{5}", text) else text for text in texts]

    def parse_date_number(text: str) -> float | None:
        if normalise_name(text) in MISSING_VALUE_ALIASES:
            return np.nan
        date = _parse_date(text.strip(), date_format)
        return None if date is None else date.year * 10_000 + date.month * 100 + date.day

    return build_parsed_cells([parse_date_number(text) for text in texts], _VALID_DATE_RANGE)


def compute_completed_years(start: np.ndarray | float, end: np.ndarray) -> np.ndarray:
    """Return the number of whole years from `start` to `end`, both YYYYMMDD numbers. NaN propagates."""
    return np.floor((end - start) / 10_000)
