"""The rows that a model does not cover: those outside its training range, or in a group that was hardly tested."""

from collections.abc import Iterator

import numpy as np

from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.data.schema.columns import format_range
from tbmodel.language import ENGLISH, speaking
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.reasons import Reason, ReasonCode


def find_out_of_range_rows(model: AdjustedModel, patients: ColumnValues) -> list[tuple[np.ndarray, Reason]]:
    """Return a row mask and a Reason for each numeric predictor, marking the values outside its training range."""
    matches = []
    for column in model.input_schema:
        if column.name not in model.bundle.training_ranges:
            continue
        low, high = model.bundle.training_ranges[column.name]
        values = patients.get_values(column.name)
        mask = (values < low) | (values > high)
        training_range = (low, high, column.unit)
        with speaking(ENGLISH):
            range_text = format_range(*training_range)
        matches.append((mask, Reason(ReasonCode.BEYOND_RANGE, column.label, range_text, training_range)))
    return matches


def find_low_coverage_rows(model: AdjustedModel, patients: ColumnValues) -> Iterator[tuple[np.ndarray, Reason]]:
    """Yield the rows that belong, then those that may belong, to each group with low test coverage."""
    for group in model.bundle.low_coverage_groups:
        if group.name == "district" and not model.is_source_population:
            continue
        yield group.match_patients(patients), Reason(ReasonCode.LOW_COVERAGE, group.label, group.level)
        yield (
            group.match_possible_patients(patients),
            Reason(ReasonCode.POSSIBLY_LOW_COVERAGE, group.label, group.level),
        )
