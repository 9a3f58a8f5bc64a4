"""Extraction of a model's predictor values from parsed columns."""

import numpy as np

from tbmodel.data.parsing.clinical_values import get_clinical_values, is_resistant
from tbmodel.data.parsing.parsed_table import ColumnValues, ParsedTable
from tbmodel.data.schema.columns import RESULT_PREDICTORS, YES_NO, Column, Schema
from tbmodel.errors import InputError
from tbmodel.language import _

MIN_ROWS_FOR_EMPTY_COLUMN = 20  # in a shorter table, a column may be empty by chance
_FALLBACK_COLUMNS = {"age": ("birth_date", "diagnosis_date"), "previously_treated": ("treatment_history",)}


def get_predictor_values(parsed: ColumnValues, name: str) -> np.ndarray:
    """Return the values of predictor `name`. A missing `previously_treated` is derived from `treatment_history`."""
    values = parsed.get_values(name)
    if name != "previously_treated":
        return values
    derived_values = np.minimum(parsed.get_values("treatment_history"), 1)  # level 0 is "new"
    return np.where(np.isnan(values), derived_values, values)


def _get_feature_values(parsed: ColumnValues, column: Column) -> np.ndarray:
    if column not in RESULT_PREDICTORS:
        return get_predictor_values(parsed, column.name)
    # A column map may have declared the name with other levels. Yes or no under a drug's name need not be a result.
    if column.kind == "result" and column.name in parsed.values and parsed.columns[column.name].levels == YES_NO:
        return np.full(len(parsed), np.nan)
    return is_resistant(get_clinical_values(parsed, column.name))


def build_feature_matrix(parsed: ColumnValues, schema: Schema) -> np.ndarray:
    """Return the model input of shape `(n_rows, len(schema))`: numbers and level codes, with NaN for unknown."""
    if not schema:
        return np.empty((len(parsed), 0))
    return np.column_stack([_get_feature_values(parsed, column) for column in schema])


def get_source_columns(name: str) -> tuple[str, ...]:
    """Return `name`, followed by the columns from which that predictor can be derived."""
    return (name, *_FALLBACK_COLUMNS.get(name, ()))


def _has_predictor_column(parsed: ColumnValues, name: str) -> bool:
    return name in parsed.values or (name == "previously_treated" and "treatment_history" in parsed.values)


def find_missing_predictors(parsed: ColumnValues, schema: Schema) -> list[str]:
    """Return the names in `schema` whose column is absent, or is empty in a table too long for that to be chance."""

    def is_missing(name: str) -> bool:
        if not _has_predictor_column(parsed, name):
            return True
        return len(parsed) >= MIN_ROWS_FOR_EMPTY_COLUMN and bool(np.isnan(get_predictor_values(parsed, name)).all())

    return [column.name for column in schema if is_missing(column.name)]


def require_predictors(parsed: ParsedTable, input_schema: Schema) -> list[str]:
    """Return a notice that lists the columns of `input_schema` that `parsed` lacks, or an empty list.

    Raises `InputError` if it lacks all of them and has no ambiguity that could explain why.
    """
    missing_names = [column.name for column in input_schema if not _has_predictor_column(parsed, column.name)]
    if not missing_names:
        return []
    if len(missing_names) == len(input_schema) and not parsed.ambiguities:
        message = _(
            "%(file)s has none of the columns that this model uses (%(names)s). Rename its headers, or give a column "
            "map."
        )
        raise InputError(message % {"file": parsed.table.name, "names": ", ".join(missing_names)})
    return [_("The file has no column for %s: taken as Unknown for everyone.") % ", ".join(missing_names)]
