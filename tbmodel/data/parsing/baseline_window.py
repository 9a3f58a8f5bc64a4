"""Restriction of FLQ results to samples taken around diagnosis, because treatment selects for resistance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tbmodel.data.parsing.dates import DateFormat, parse_dates
from tbmodel.data.parsing.outcome import SUSCEPTIBLE_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import normalise_ids
from tbmodel.data.schema.columns import DRUG_RESULT_COLUMNS, FLQ_RESULT_COLUMNS, SAMPLE_DATE

MAX_DAYS_BEFORE_DIAGNOSIS = 90  # an earlier sample belongs to a previous episode
MAX_SAMPLE_AGE_DAYS = 365
_YEAR_BOUNDS = (101, 1231)  # 1 January and 31 December, as MMDD


def to_epoch_days(dates: np.ndarray) -> np.ndarray:
    """Convert YYYYMMDD numbers to days since 1970-01-01. Missing or invalid dates give NaN."""
    parts = pd.DataFrame({"year": dates // 10_000, "month": dates // 100 % 100, "day": dates % 100})
    return (pd.to_datetime(parts, errors="coerce") - pd.Timestamp(0)).dt.days.to_numpy(float)


def _compute_diagnosis_bounds(parsed: ParsedTable) -> np.ndarray:
    """Return the earliest and latest possible diagnosis day, shape `(n_rows, 2)`, from the date or else the year."""
    dates = parsed.get_values("diagnosis_date")
    year_prefixes = np.floor(parsed.get_values("year")) * 10_000
    bounds = [np.where(np.isnan(dates), year_prefixes + month_day, dates) for month_day in _YEAR_BOUNDS]
    return np.column_stack([to_epoch_days(bound) for bound in bounds])


def get_diagnosis_days(parsed: ParsedTable, main_sheet: ParsedTable) -> np.ndarray:
    """Return the earliest and the latest possible diagnosis day of each row, shape `(2, n_rows)`.

    Rows without a diagnosis date or year, and all rows of a secondary sheet, use that of their id in `main_sheet`.
    """
    main_ids = normalise_ids(main_sheet.get_text("id")).to_numpy()
    main_bounds = _compute_diagnosis_bounds(main_sheet)
    bounds_by_id = pd.DataFrame(main_bounds, main_ids)[main_ids != ""].groupby(level=0).agg({0: "min", 1: "max"})
    bounds = bounds_by_id.reindex(normalise_ids(parsed.get_text("id"))).to_numpy()
    if parsed is main_sheet:
        bounds = np.where(np.isnan(main_bounds), bounds, main_bounds)
    return bounds.T


def _compute_latest_days(cells: pd.Series) -> np.ndarray:
    """Return the latest day that each of `cells` can denote. An incomplete date gives the last day of its year."""
    inverse_indices, texts = pd.factorize(cells)
    dates = np.fmax(*(parse_dates(list(texts), DateFormat(day_first)).values for day_first in (True, False)))
    years = (
        pd.Series(texts, dtype=str).str.extract(r".*\b((?:19|20)\d\d)\b", expand=False).to_numpy(float, na_value=np.nan)
    )
    return to_epoch_days(np.where(np.isnan(dates), years * 10_000 + _YEAR_BOUNDS[1], dates))[inverse_indices]


def drop_outdated_susceptible_results(
    parsed: ParsedTable, main_sheet: ParsedTable, test_date_indices: Sequence[int]
) -> None:
    """Set to NaN, in place, each susceptible result of a patient list whose sample predates this episode.

    That is a sample from over `MAX_DAYS_BEFORE_DIAGNOSIS` before diagnosis or, if the diagnosis is undated, from over
    `MAX_SAMPLE_AGE_DAYS` ago. A resistant result counts at any age. Updates `parsed.has_outdated_result`.
    Without a valid sample date, the latest date in that cell or in the table columns `test_date_indices` is used.
    """
    date_indices = [*parsed.column_indices.get(SAMPLE_DATE.name, []), *test_date_indices]
    if not date_indices:
        return
    sample_day = to_epoch_days(parsed.get_values(SAMPLE_DATE.name))
    if np.isnan(sample_day).any():
        latest_day = np.fmax.reduce([_compute_latest_days(parsed.table.cells[index]) for index in date_indices])
        sample_day = np.where(np.isnan(sample_day), latest_day, sample_day)
    earliest_day, _latest_day = get_diagnosis_days(parsed, main_sheet)
    today = (pd.Timestamp.now() - pd.Timestamp(0)).days
    first_day = np.where(np.isnan(earliest_day), today - MAX_SAMPLE_AGE_DAYS, earliest_day - MAX_DAYS_BEFORE_DIAGNOSIS)
    is_outdated = sample_day < first_day
    parsed.has_outdated_result = is_outdated & (compute_flq_outcome(parsed.values, len(parsed)) == SUSCEPTIBLE_CODE)
    for column in (*FLQ_RESULT_COLUMNS, *DRUG_RESULT_COLUMNS.values()):
        if column.name in parsed.values and parsed.columns[column.name] == column:
            results = parsed.values[column.name]
            parsed.values[column.name] = np.where(is_outdated & (results == SUSCEPTIBLE_CODE), np.nan, results)


def drop_non_baseline_results(parsed: ParsedTable, main_sheet: ParsedTable, max_days_after: int) -> None:
    """Set to NaN, in place, each FLQ result of a register whose sample date is outside the baseline window.

    The window runs from `MAX_DAYS_BEFORE_DIAGNOSIS` before diagnosis to `max_days_after` after it. Updates
    `parsed.is_outside_baseline` and `main_sheet.sample_counts`.
    """
    if SAMPLE_DATE.name not in parsed.values:
        return
    earliest_day, latest_day = get_diagnosis_days(parsed, main_sheet)
    sample_day = to_epoch_days(parsed.get_values(SAMPLE_DATE.name))
    has_result = ~np.isnan(compute_flq_outcome(parsed.values, len(parsed)))
    is_outside = (sample_day < earliest_day - MAX_DAYS_BEFORE_DIAGNOSIS) | (sample_day > latest_day + max_days_after)
    for name in parsed.values.keys() & {column.name for column in FLQ_RESULT_COLUMNS}:
        parsed.values[name] = np.where(is_outside, np.nan, parsed.values[name])
    parsed.is_outside_baseline = is_outside
    is_dated = has_result & ~np.isnan(sample_day) & ~np.isnan(latest_day)
    main_sheet.sample_counts.update(dated=int(is_dated.sum()), outside=int((has_result & is_outside).sum()))
