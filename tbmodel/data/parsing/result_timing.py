"""Removal of the other drugs' results that a register shows to have come no earlier than the FLQ result.

Such a result is not known when the regimen is chosen, so a model must not be trained or tested on it.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tbmodel.data.parsing.baseline_window import get_diagnosis_days, to_epoch_days
from tbmodel.data.parsing.outcome import compute_flq_outcome
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import normalise_ids
from tbmodel.data.schema.columns import FLQ_RESULT_DATE, OTHER_RESULTS_DATE, RESULT_PREDICTORS, SAMPLE_DATE


class ResultTiming(BaseModel, frozen=True):
    """Counts of a register's rows that have another drug's result. Field names are keys of `sample_counts`."""

    results_before: int = 0  # dated before the FLQ result
    results_undated: int = 0  # the dates do not tell; these are used too
    results_late: int = 0  # not used


def _get_flq_days(parsed: ParsedTable, main_sheet: ParsedTable, name: str) -> np.ndarray:
    """Return each row's day in the date column `name` if it has an FLQ result, else the earliest such day of its id."""

    def get_days(sheet: ParsedTable) -> pd.Series:
        has_result = ~np.isnan(compute_flq_outcome(sheet.values, len(sheet)))
        days = np.where(has_result, to_epoch_days(sheet.get_values(name)), np.nan)
        return pd.Series(days, normalise_ids(sheet.get_text("id")).to_numpy())

    row_days = get_days(parsed)
    all_days = row_days if parsed is main_sheet else pd.concat([row_days, get_days(main_sheet)])
    days_by_id = all_days[all_days.index != ""].groupby(level=0).min()
    return np.where(row_days.isna(), days_by_id.reindex(row_days.index), row_days)


def drop_late_results(parsed: ParsedTable, main_sheet: ParsedTable, max_days_after: int) -> None:
    """Set RESULT_PREDICTORS to NaN, in place, in each row that is late, and update `main_sheet.sample_counts`.

    A row is late if its results, or their sample, date from the day of the FLQ result or later, or from more than
    `max_days_after` after diagnosis in the case of a sample.
    """
    names = [column.name for column in RESULT_PREDICTORS if parsed.columns[column.name] == column]
    names = [name for name in names if name in parsed.values]
    if not names:
        return
    has_result = np.any([parsed.values[name] <= 1 for name in names], axis=0)
    is_before = is_late = np.zeros(len(parsed), bool)
    if parsed.values.keys() & {OTHER_RESULTS_DATE.name, SAMPLE_DATE.name}:
        result_day = to_epoch_days(parsed.get_values(OTHER_RESULTS_DATE.name))
        sample_day = to_epoch_days(parsed.get_values(SAMPLE_DATE.name))
        flq_result_day = _get_flq_days(parsed, main_sheet, FLQ_RESULT_DATE.name)
        flq_sample_day = _get_flq_days(parsed, main_sheet, SAMPLE_DATE.name)
        _earliest_day, diagnosis_day = get_diagnosis_days(parsed, main_sheet)
        earliest_result_day = np.where(np.isnan(result_day), sample_day, result_day)
        is_before = result_day < np.fmax(flq_result_day, flq_sample_day)
        is_on_treatment = sample_day > diagnosis_day + max_days_after
        is_late = ~is_before & ((earliest_result_day >= flq_result_day) | is_on_treatment)
        for name in names:
            parsed.values[name] = np.where(is_late, np.nan, parsed.values[name])
    main_sheet.sample_counts.update(
        results_before=int((has_result & is_before).sum()),
        results_undated=int((has_result & ~is_before & ~is_late).sum()),
        results_late=int((has_result & is_late).sum()),
    )
