"""The pocket page's questions, each with the finite set of answers that the rules can distinguish."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.parsing.clinical_values import get_clinical_values
from tbmodel.data.parsing.patients import Patients
from tbmodel.data.schema.columns import (
    DISPLAYED_LEVELS,
    MEASUREMENT_COLUMNS,
    NO_RESULT,
    RESISTANT,
    STANDARD_COLUMNS_BY_NAME,
    Column,
    Schema,
)
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.recommendation.prescription import list_band_edges

INPUT_RESOLUTION = 0.01  # pocket.js accepts two decimal places
SELECTABLE_LEVELS = {"xpert_rif": (RESISTANT, NO_RESULT)}


class PocketQuestion(NamedTuple):
    """A question whose answer 0 is Unknown, followed by one answer per selectable level or numeric bin."""

    column: Column
    values: np.ndarray  # one per answer: NaN, then each level's code or each bin's lower edge
    bin_starts: list[float]  # the inclusive lower edges of the bins; empty for a categorical column

    @property
    def levels(self) -> list[str]:
        """Return the selectable levels of a categorical column, in answer order."""
        return [self.column.levels[int(code)] for code in self.values[1:]]


def _list_clinical_edges(name: str, guideline: ClinicalGuideline) -> set[float]:
    """Return each value of the column `name`, in its standard unit, from which a rule or a dose changes."""
    edges = set(list_band_edges(guideline, name))
    for rule in (*chain(*guideline.rules_by_regimen.values()), *guideline.dose_notes):
        if rule.under_age and name == "age":
            edges.add(rule.under_age)
        if rule.measurement == name and rule.below is not None:
            edges.add(rule.below)
        if rule.measurement == name and rule.above is not None:
            edges.add(float(np.nextafter(rule.above, np.inf)))
    return edges


def _convert_edges(edges: set[float], column: Column) -> set[float]:
    """Convert `edges` to the unit of `column`, a predictor that a column map declared under a measurement's name.

    The limits of the measurement's valid range are added, since a value outside them counts as unknown.
    """
    assert column.range is not None
    standard_range = STANDARD_COLUMNS_BY_NAME[column.name].range
    assert standard_range is not None

    def convert(values: np.ndarray) -> np.ndarray:
        return get_clinical_values(build_patients({column.name: values}, (column,)), column.name)

    samples = np.geomspace(max(column.range[0], INPUT_RESOLUTION), max(column.range[1], INPUT_RESOLUTION), 100)
    samples = np.array([float(f"{sample:.3g}") for sample in samples])  # the conversion keeps 6 significant digits
    factors = convert(samples) / samples
    converted_edges = set()
    for factor in np.unique(factors[factors > 0].round(9)):
        for edge in (*edges, *standard_range):
            # The first input past the edge is the nearest one or the next, so both start a bin.
            nearest_input = round(float(edge / factor), 2)
            converted_edges |= {nearest_input, round(nearest_input + INPUT_RESOLUTION, 2)}
    return converted_edges


def _compute_bin_starts(column: Column, model: AdjustedModel, guideline: ClinicalGuideline) -> list[float]:
    """Return the column's minimum, then every edge of a rule, dose band, training range or low-coverage group."""
    assert column.range is not None
    intervals = [(group.low, group.high) for group in model.bundle.low_coverage_groups if group.name == column.name]
    if training_range := model.bundle.training_ranges.get(column.name):
        intervals.append(training_range)
    edges = _list_clinical_edges(column.name, guideline)
    if any(column.name == standard.name and column != standard for standard in MEASUREMENT_COLUMNS):
        edges = _convert_edges(edges, column)
    for low, high in intervals:
        edges |= {low, float(np.nextafter(high, np.inf))}  # an interval includes `high`
    minimum, maximum = column.range
    return [minimum, *sorted(edge for edge in edges if minimum < edge <= maximum)]


def _build_question(column: Column, model: AdjustedModel, guideline: ClinicalGuideline) -> PocketQuestion:
    if column.is_numeric:
        bin_starts = _compute_bin_starts(column, model, guideline)
        return PocketQuestion(column, np.array([np.nan, *bin_starts]), bin_starts)
    if column.kind == "list":
        return PocketQuestion(column, np.array([np.nan]), [])  # each level has an axis of its own
    default_levels = DISPLAYED_LEVELS.get(column.levels, column.levels)
    levels = SELECTABLE_LEVELS.get(column.name, default_levels)
    code_by_level = {level: code for code, level in enumerate(column.levels)}
    return PocketQuestion(column, np.array([np.nan, *(code_by_level[level] for level in levels)]), [])


def build_pocket_questions(model: AdjustedModel, guideline: ClinicalGuideline) -> dict[str, list[PocketQuestion]]:
    """Return the questions by section of `FormColumns`.

    `previously_treated` is omitted if the model uses `treatment_history`, from which it is derived. So is the
    height, since the page does no arithmetic on measurements and asks for the BMI itself.
    """
    form = build_form_columns(model.input_schema, guideline)
    uses_history = any(column.name == "treatment_history" for column in model.input_schema)
    derived_names = {"previously_treated"} if uses_history else set()
    if not any(column.name == "height" for column in model.input_schema):
        derived_names.add("height")
    return {
        section: [_build_question(column, model, guideline) for column in columns if column.name not in derived_names]
        for section, columns in form._asdict().items()
    }


def build_patients(values: Mapping[str, np.ndarray], schema: Schema) -> Patients:
    """Build one patient per row of `values`, which maps column names to arrays of numbers or level codes."""
    row_count = len(next(iter(values.values())))
    return Patients(
        STANDARD_COLUMNS_BY_NAME | {column.name: column for column in schema},
        dict(values),
        patient_indices=np.arange(row_count),
        planned_regimen=pd.Series(pd.Categorical.from_codes(np.zeros(row_count, np.int8), [""])),
        has_district=~np.isnan(values.get("district", np.full(row_count, np.nan))),
    )
