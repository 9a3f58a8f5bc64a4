"""Detection of dates that are in another calendar, or counted from another epoch."""

import datetime
import re
from collections.abc import Iterator

import numpy as np

from tbmodel.data.parsing.baseline_window import to_epoch_days
from tbmodel.data.parsing.parsed_table import Ambiguity, ParsedTable
from tbmodel.data.schema.column_map import quote_string
from tbmodel.data.schema.columns import SAMPLE_DATE, YEAR
from tbmodel.language import _

EARLIEST_TYPICAL_YEAR = 1985  # of diagnosis; a day count from 1960 or 1970 that is read from 1900 falls before it
EARLIEST_BIRTH_YEAR = 1900
MIN_OFFSET_YEARS = 2
MIN_ROWS_FOR_EARLIER_SAMPLES = 10  # in a few rows, these may be samples of an earlier episode
_DAYS_PER_YEAR = 365.25


def _get_years(parsed: ParsedTable, name: str) -> np.ndarray:
    """Return the year of each filled cell of the column `name`, including those that were out of range."""
    values = parsed.values[name]
    years = [values[~np.isnan(values)] // (1 if name == YEAR.name else 10_000)]
    for cells in parsed.invalid_cells:
        if cells.column.name == name:
            matches = (re.search(r"(?<!\d)(1[34]|25)\d\d(?=$|\D)", text) for text in cells.cells[:1000])
            years.append(np.array([float(match[0]) for match in matches if match]))
    return np.concatenate(years)


def _find_implausible_columns(parsed: ParsedTable) -> Iterator[Ambiguity]:
    """Yield an ambiguity for each column of which most dates are in the future, or implausibly early."""
    for name in parsed.values.keys() & parsed.column_indices.keys():
        if parsed.columns[name].kind != "date" and name != YEAR.name:
            continue
        years = _get_years(parsed, name)
        earliest_year = EARLIEST_BIRTH_YEAR if name == "birth_date" else EARLIEST_TYPICAL_YEAR
        is_implausible = (years < earliest_year) | (years > datetime.date.today().year + 1)
        if 2 * is_implausible.sum() > len(years):
            texts = parsed.get_text(name)
            message = _(
                "Column %(header)s: the dates, such as %(example)s, are read as around the year %(year)d. They may be "
                "in another calendar, or be day numbers from a statistics program. Convert them to Gregorian dates, "
                "such as 2024-03-31."
            ) % {
                "header": quote_string(parsed.get_header(name)),
                "example": quote_string(texts[texts != ""].iloc[0][:40]),
                "year": np.median(years[is_implausible]),
            }
            yield Ambiguity(name, message)


def _find_constant_offset(parsed: ParsedTable) -> Iterator[Ambiguity]:
    """Yield an ambiguity if most samples are dated the same number of years before or after diagnosis."""
    if not parsed.values.keys() >= {"diagnosis_date", SAMPLE_DATE.name}:
        return
    offsets = to_epoch_days(parsed.values[SAMPLE_DATE.name]) - to_epoch_days(parsed.values["diagnosis_date"])
    offset_years = offsets[~np.isnan(offsets)] / _DAYS_PER_YEAR
    if not len(offset_years):
        return
    typical_offset = np.median(offset_years)
    is_constant = np.mean(np.abs(offset_years - typical_offset) < 1) > 0.8
    is_after = typical_offset >= MIN_OFFSET_YEARS and len(offset_years) > 1
    is_before = typical_offset <= -MIN_OFFSET_YEARS and len(offset_years) >= MIN_ROWS_FOR_EARLIER_SAMPLES
    if is_constant and (is_after or is_before):
        if is_after:
            message = _("The sample dates in %(sample)s are about %(years)d years after the dates in %(diagnosis)s.")
        else:
            message = _("The sample dates in %(sample)s are about %(years)d years before the dates in %(diagnosis)s.")
        headers = {"sample": SAMPLE_DATE.name, "diagnosis": "diagnosis_date"}
        arguments = {key: quote_string(parsed.get_header(name)) for key, name in headers.items()}
        hint = _("One column may be in another calendar, such as the Ethiopian. Convert it to Gregorian dates.")
        yield Ambiguity("diagnosis_date", f"{message % (arguments | {'years': round(abs(typical_offset))})} {hint}")


def find_calendar_problems(parsed: ParsedTable) -> list[Ambiguity]:
    """Return the ambiguities of the parsed date columns, in order of their names."""
    return sorted(_find_implausible_columns(parsed)) or list(_find_constant_offset(parsed))
