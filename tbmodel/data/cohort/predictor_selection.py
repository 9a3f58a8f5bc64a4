"""Selection of the predictors that a register can support."""

import numpy as np

from tbmodel.data.cohort.inclusion import Inclusion
from tbmodel.data.parsing.clinical_values import is_resistant
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.predictors import get_source_columns
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import PREDICTORS, RESULT_PREDICTORS, Column, Schema


def get_candidate_predictors(parsed: ParsedTable, column_map: ColumnMap, use_results: bool) -> Schema:
    """Return the standard predictors and those declared in `column_map`, with the levels that `parsed` uses.

    RESULT_PREDICTORS are among the standard ones if `use_results`.
    """
    results = [column.name for column in RESULT_PREDICTORS if use_results and column.name not in column_map.predictors]
    names = [*(column.name for column in PREDICTORS), *results, *column_map.predictors]
    return tuple(parsed.columns[name] for name in names)


def select_predictors(parsed: ParsedTable, candidates: Schema, inclusion: Inclusion) -> Schema:
    """Return the `candidates` that vary among the included rows, or that identify a low-coverage group."""

    def has_multiple_values(column: Column) -> bool:
        values = parsed.get_values(column.name)[inclusion.is_included]
        if column in RESULT_PREDICTORS:
            values = is_resistant(values)
        return len(np.unique(values[~np.isnan(values)])) > 1

    required_names = set()
    for group in inclusion.low_coverage_groups:
        required_names.add(next(name for name in get_source_columns(group.name) if name in parsed.values))
    return tuple(column for column in candidates if column.name in required_names or has_multiple_values(column))
