"""The doses of today's drugs, and the dates of monitoring."""

import datetime
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta

from tbmodel.data.parsing.clinical_values import get_clinical_values
from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.guideline.dosing import DoseBand, DoseTable
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.recommendation.encoded_array import EncodedArray

DOSE_INPUT_NAMES = ("weight", "age")


class PrescribedDrug(NamedTuple):
    """One drug of today's plan. Without `bands`, the clinical file has no dose for this patient."""

    drug: str
    table: DoseTable | None = None
    bands: tuple[DoseBand, ...] = ()  # the dose to show, and then its alternatives
    missing_input: str = ""  # "weight" or "age", if a band could fit once that is known


Prescription = tuple[PrescribedDrug, ...]


def prescribe_drug(table: DoseTable, weight: float, age: float) -> PrescribedDrug:
    """Return the bands of `table` that fit `weight` in kg and `age` in years. Either may be NaN."""
    values = {"weight": weight, "age": age}
    fitting_bands = []
    missing_input = ""
    for band in table.bands:
        unknown_names = [name for name in band.limits if math.isnan(values[name])]
        if band.months and age == 0:
            unknown_names.append("age")
        known_limits = {name: interval for name, interval in band.limits.items() if name not in unknown_names}
        if all(start <= values[name] < end for name, (start, end) in known_limits.items()):
            if unknown_names:
                missing_input = missing_input or unknown_names[0]
            else:
                fitting_bands.append(band)
    return PrescribedDrug(table.drug, table, tuple(fitting_bands), "" if fitting_bands else missing_input)


def build_prescription(
    guideline: ClinicalGuideline, regimen_key: str, drugs: tuple[str, ...], weight: float, age: float
) -> Prescription:
    """Return the dose of each of `drugs` in the regimen `regimen_key`, for `weight` in kg and `age` in years."""
    tables = [guideline.dose_tables.get((regimen_key, drug)) for drug in drugs]
    return tuple(
        prescribe_drug(table, weight, age) if table else PrescribedDrug(drug)
        for drug, table in zip(drugs, tables, strict=True)
    )


def list_band_edges(guideline: ClinicalGuideline, name: str) -> list[float]:
    """Return 0 and every finite value of the column `name` at which a dose band starts or ends, in ascending order."""
    edges = {edge for table in guideline.doses for band in table.bands for edge in band.limits.get(name, ())}
    return sorted({0.0, *edges} - {math.inf})


def encode_dose_input(guideline: ClinicalGuideline, patients: ColumnValues, name: str) -> EncodedArray[float]:
    """Return the column `name` rounded down to the nearest band edge, which leaves every dose unchanged."""
    edges = list_band_edges(guideline, name)
    values = get_clinical_values(patients, name)
    codes = np.where(np.isnan(values), 0, np.searchsorted(edges, values, side="right"))
    return EncodedArray(codes, [math.nan, *edges])


def list_monitoring_visits(
    guideline: ClinicalGuideline, regimen_key: str, drugs: tuple[str, ...]
) -> dict[tuple[int, int], list[str]]:
    """Return the keys of the tests that are due at each `(months, weeks)` after the first dose."""
    regimen_months = guideline.regimens[regimen_key].months or 0
    visits = defaultdict(list)
    for key, test in guideline.monitoring.items():
        if not test.is_needed(regimen_key, drugs):
            continue
        months = set(test.at_months)
        if test.every_months:
            months.update(range(test.every_months, regimen_months + 1, test.every_months))
        for offset in (*((month, 0) for month in months), *((0, week) for week in test.at_weeks)):
            visits[offset].append(key)
    return visits


def build_monitoring_calendar(
    guideline: ClinicalGuideline, regimen_key: str, drugs: tuple[str, ...], start_date: datetime.date
) -> dict[datetime.date, list[str]]:
    """Return the keys of the tests that are due on each date, in date order, for a first dose on `start_date`."""
    calendar: dict[datetime.date, list[str]] = defaultdict(list)
    for (months, weeks), keys in list_monitoring_visits(guideline, regimen_key, drugs).items():
        calendar[start_date + relativedelta(months=months, weeks=weeks)] += keys
    return dict(sorted(calendar.items()))
