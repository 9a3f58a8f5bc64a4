"""Dictionary-encoded arrays, which let a rule written for one patient run once per distinct input in a long list."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_MAX_KEY_CARDINALITY = 2**62  # keeps the combined keys within int64


@dataclass(frozen=True, eq=False)
class EncodedArray[Value: Hashable]:
    """An array of one Python object per row, stored as integer codes into a short sequence of values."""

    codes: np.ndarray  # shape (n_rows,); each row's index into `values`
    values: Sequence[Value]

    def __getitem__(self, row: int) -> Value:
        return self.values[self.codes[row]]

    def compute_mask(self, predicate: Callable[[Value], object]) -> np.ndarray:
        """Return a boolean mask, shape `(n_rows,)`, of the rows whose value satisfies `predicate`."""
        return np.array([bool(predicate(value)) for value in self.values])[self.codes]

    def match_value(self, expected: object) -> np.ndarray:
        """Return a boolean mask, shape `(n_rows,)`, of the rows whose value equals `expected`."""
        return self.compute_mask(lambda value: value == expected)

    def to_categorical(self, formatter: Callable[[Value], str] = str) -> pd.Categorical:
        """Format each value with `formatter`, and return a column that stores each distinct string once."""
        strings = pd.array([formatter(value) for value in self.values], dtype=str)
        category_codes, categories = pd.factorize(strings)
        return pd.Categorical.from_codes(category_codes[self.codes], categories)


def encode_mask(mask: np.ndarray, value: Any = True, default: Any = None) -> EncodedArray:
    """Return an array that holds `value` where `mask` is true and `default` elsewhere."""
    return EncodedArray(mask.astype(np.int8), (default, value))


def encode_constant(value: Any, row_count: int) -> EncodedArray:
    """Return an array that holds `value` in each of `row_count` rows."""
    return EncodedArray(np.zeros(row_count, np.int8), (value,))


def _combine_codes(arrays: Sequence[EncodedArray]) -> np.ndarray:
    """Return one mixed-radix int64 key per row. Two rows share a key exactly when all their codes are equal."""
    keys = np.zeros(len(arrays[0].codes), np.int64)
    if len(keys) <= 1:
        return keys
    cardinality = 1
    for array in arrays:
        radix = len(array.values)
        if radix == 1:
            continue
        if cardinality * radix >= _MAX_KEY_CARDINALITY:
            keys, unique_keys = pd.factorize(keys)
            keys = keys.astype(np.int64, copy=False)
            cardinality = len(unique_keys)
        keys *= radix
        keys += array.codes
        cardinality *= radix
    return keys


def map_rows[Value: Hashable](
    function: Callable[..., Value], first: EncodedArray, *others: EncodedArray
) -> EncodedArray[Value]:
    """Apply `function` to each row's values, one argument per array, calling it once per distinct combination."""
    arrays = (first, *others)
    combination_indices, unique_keys = pd.factorize(_combine_codes(arrays))
    representative_rows = np.empty(len(unique_keys), int)
    representative_rows[combination_indices] = np.arange(len(combination_indices))
    argument_columns = [[array.values[code] for code in array.codes[representative_rows].tolist()] for array in arrays]
    results = (function(*arguments) for arguments in zip(*argument_columns, strict=True))
    code_by_result: dict[Value, int] = {}
    result_codes = np.array([code_by_result.setdefault(result, len(code_by_result)) for result in results])
    return EncodedArray(result_codes[combination_indices], list(code_by_result))


def encode_names(masks: Mapping[str, np.ndarray], row_count: int) -> EncodedArray[frozenset[str]]:
    """Return, for each row, the names whose mask in `masks` is true there."""
    constant_names = frozenset(name for name, mask in masks.items() if mask.all())
    arrays = [encode_mask(mask, name) for name, mask in masks.items() if name not in constant_names and mask.any()]
    return map_rows(
        lambda _row, *names: constant_names.union(filter(None, names)), encode_constant(None, row_count), *arrays
    )


def select_rows[Value: Hashable](
    mask: np.ndarray, if_true: EncodedArray[Value], if_false: EncodedArray[Value]
) -> EncodedArray[Value]:
    """Return the value of `if_true` where `mask` is true, and that of `if_false` elsewhere."""
    values = [*if_false.values, *if_true.values]
    codes, used_codes = pd.factorize(np.where(mask, len(if_false.values) + if_true.codes, if_false.codes))
    return EncodedArray(codes, [values[code] for code in used_codes])
