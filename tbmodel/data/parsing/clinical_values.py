"""The values of the clinical columns: other drugs' results, measurements, medicines and allergies."""

import numpy as np
import pandas as pd

from tbmodel.data.parsing.outcome import RESISTANT_CODE, combine_results_by_group
from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.data.parsing.values import parse_cells
from tbmodel.data.schema.columns import (
    FEMALE_ONLY_COLUMN_NAMES,
    RESISTANT,
    STANDARD_COLUMNS_BY_NAME,
    Column,
)

_HIGHER_IS_WORSE_NAMES = ("qtcf", "height")  # for every other measurement, the lower value is the safer one to assume
_MALE_CODE = STANDARD_COLUMNS_BY_NAME["sex"].levels.index("male")


def combine_clinical_values(values: np.ndarray, group_keys: np.ndarray, column: Column) -> pd.Series:
    """Return one value of `column` per group, indexed by group key, keeping the most adverse value of its rows."""
    if column.kind == "result":
        return combine_results_by_group(values, group_keys)
    if column.kind == "list":
        bits = 2 ** np.arange(len(column.levels))
        has_level = pd.DataFrame(values[:, None] // bits % 2).groupby(group_keys).max()
        return (has_level * bits).sum(axis=1, skipna=False)
    groups = pd.Series(values).groupby(group_keys)
    return groups.min() if column.is_numeric and column.name not in _HIGHER_IS_WORSE_NAMES else groups.max()


def merge_clinical_values(first: np.ndarray, second: np.ndarray, column: Column) -> np.ndarray:
    """Combine two arrays of `column` row by row, as `combine_clinical_values` combines a group."""
    row_indices = np.tile(np.arange(len(first)), 2)
    return combine_clinical_values(np.concatenate([first, second]), row_indices, column).to_numpy()


def _convert_to_standard(values: np.ndarray, declared: Column, standard: Column) -> np.ndarray:
    """Convert the `values` of a predictor that a column map `declared` under a standard name. NaN if they cannot be."""
    value_indices, unique_values = pd.factorize(values)
    if declared.is_numeric:
        texts = [f"{value:g} {declared.unit}" for value in unique_values]
    else:
        texts = [declared.levels[int(code)] for code in unique_values]
    if standard.kind == "result":  # "yes" under a drug's name may mean resistant
        texts = [RESISTANT if text == "yes" else text for text in texts]
    converted_values = parse_cells([*texts, ""], standard, ".").values  # the index of NaN is -1
    return converted_values[value_indices]


def get_clinical_values(patients: ColumnValues, name: str) -> np.ndarray:
    """Return column `name` in its standard encoding, shape `(n_rows,)`, with NaN for unknown.

    A missing BMI is computed from weight and height. For a male patient, a missing answer to a question in
    FEMALE_ONLY_COLUMN_NAMES is no.
    """
    values = patients.get_values(name)
    standard = STANDARD_COLUMNS_BY_NAME[name]
    if name in patients.values and name != "age" and patients.columns[name] != standard:
        values = _convert_to_standard(values, patients.columns[name], standard)
    if name == "bmi" and "height" in patients.values:
        height_metres = get_clinical_values(patients, "height") / 100
        values = np.where(np.isnan(values), get_clinical_values(patients, "weight") / height_metres**2, values)
    if name in FEMALE_ONLY_COLUMN_NAMES:
        values = np.where(np.isnan(values) & (patients.get_values("sex") == _MALE_CODE), 0.0, values)
    return values


def has_list_level(values: np.ndarray, column: Column, level: str) -> np.ndarray:
    """Return 1 where the bit mask `values` of the list `column` includes `level`, 0 where not, and NaN if unknown."""
    return values // 2 ** column.levels.index(level) % 2


def is_resistant(results: np.ndarray) -> np.ndarray:
    """Return 1 for each resistant result, 0 for each susceptible one, and NaN for any other."""
    return np.where(results <= RESISTANT_CODE, results == RESISTANT_CODE, np.nan)
