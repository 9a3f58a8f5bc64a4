"""Normalisation of patient ids, and grouping of rows by patient."""

import re

import numpy as np
import pandas as pd

from tbmodel.data.schema.aliases import MISSING_ID_ALIASES
from tbmodel.tables.text import CYRILLIC_TO_LATIN

ROUNDED_ID_PATTERN = r"\d[.,]\d+e\+?\d\d"  # a long id that a spreadsheet converted to scientific notation
MAX_CHANCE_DUPLICATE_SHARE = 0.02


def normalise_ids(ids: pd.Series) -> pd.Series:
    """Return a lower-case comparison key per id, or "" for a missing or rounded id.

    Numeric ids lose leading zeros, as they do in spreadsheets, so "007" equals "7".
    """
    keys = ids.str.lower().str.replace(r"^0+(\d+)$", r"\1", regex=True)
    return keys.mask(keys.isin(MISSING_ID_ALIASES) | keys.str.fullmatch(ROUNDED_ID_PATTERN), "")


def compute_fuzzy_id_keys(ids: pd.Series) -> pd.Series:
    """Return keys under which "MD 001", "md-1", "MD1*" and their Cyrillic homoglyphs are equal.

    A fuzzy match is sufficient to block a row's recommendation, but not to merge rows.
    """
    keys = normalise_ids(ids)
    if not keys.str.isascii().all():
        keys = keys.str.translate(CYRILLIC_TO_LATIN)
    return keys.str.replace(r"([a-z])[\s_./-]*0*(\d)", r"\1\2", regex=True).str.rstrip("*† ")


def find_mentioned_ids(text: str, fuzzy_keys: pd.Series) -> np.ndarray:
    """Return a mask of the `fuzzy_keys`, from `compute_fuzzy_id_keys`, that match `text` or one of its tokens."""
    tokens = pd.Series([text, *re.split(r"[\s,;:()]+", text)], dtype=str).str.rstrip(".")
    mentioned_keys = set(compute_fuzzy_id_keys(tokens)) - {""}
    return fuzzy_keys.isin(mentioned_keys).to_numpy()


def assign_patient_indices(ids: pd.Series) -> np.ndarray:
    """Return a zero-based patient index per row, in order of appearance. Each row without an id is its own patient."""
    keys = normalise_ids(ids)
    unique_negative_codes = -1 - np.arange(len(ids))
    codes = np.where(keys == "", unique_negative_codes, pd.factorize(keys)[0])
    return pd.factorize(codes)[0]


def _factorize_rows(matrix: np.ndarray) -> np.ndarray:
    """Return one integer per row of `matrix`, equal for identical rows."""
    row_hashes = pd.util.hash_pandas_object(pd.DataFrame(np.nan_to_num(matrix, nan=-1)), index=False)
    return pd.factorize(row_hashes)[0]


def _count_duplicates(codes: np.ndarray) -> int:
    return len(codes) - len(np.unique(codes))


def merge_duplicate_patients(patient_indices: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return patient indices in which identical rows of `matrix`, shape `(n_rows, n_columns)`, are one patient.

    Overlapping exports repeat rows, and without ids the copies would leak across folds. `patient_indices` is returned
    unchanged if it already has duplicates, or if chance could explain the identical rows, as estimated by permuting
    each column independently.
    """
    row_codes = _factorize_rows(matrix)
    observed_count = _count_duplicates(row_codes)
    permuted_matrix = np.random.default_rng(0).permuted(matrix, axis=0)
    expected_count = _count_duplicates(_factorize_rows(permuted_matrix))
    if expected_count > MAX_CHANCE_DUPLICATE_SHARE * len(matrix) or observed_count <= 3 * expected_count + 5:
        return patient_indices
    if _count_duplicates(patient_indices) > 0:
        return patient_indices
    return row_codes
