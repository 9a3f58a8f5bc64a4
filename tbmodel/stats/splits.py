"""Grouped resampling: all rows and all bootstrap copies of one patient are on the same side of a split."""

from collections.abc import Iterator

import numpy as np


def select_weights(weight: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Return `weight[rows]`, or None (uniform weights) if `weight` is None."""
    return None if weight is None else weight[rows]


def assign_patient_folds(
    outcome: np.ndarray, patient_indices: np.ndarray, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's fold index, grouped by `patient_indices` and stratified by `outcome`.

    scikit-learn's StratifiedGroupKFold loops over groups in Python, which takes longer than the model fits.
    """
    _, group_codes = np.unique(patient_indices, return_inverse=True)
    is_resistant = np.bincount(group_codes, outcome) > 0
    order = np.lexsort((rng.random(len(is_resistant)), is_resistant))
    group_folds = np.empty(len(order), dtype=np.intp)
    group_folds[order] = np.arange(len(order)) % fold_count
    return group_folds[group_codes]


def generate_patient_bootstraps(
    patient_indices: np.ndarray, rng: np.random.Generator, sample_fraction: float = 1.0
) -> Iterator[np.ndarray]:
    """Yield the row indices of bootstrap samples of patients, indefinitely.

    With `sample_fraction` below 1, each sample is a prefix of the full sample, so samples of any fraction are paired.
    """
    _, group_codes = np.unique(patient_indices, return_inverse=True)
    rows = np.arange(len(group_codes))
    patient_count = group_codes.max() + 1
    sample_size = round(sample_fraction * patient_count)
    while True:
        sampled_groups = rng.integers(patient_count, size=patient_count)[:sample_size]
        copy_counts = np.bincount(sampled_groups, minlength=patient_count)
        yield np.repeat(rows, copy_counts[group_codes])
