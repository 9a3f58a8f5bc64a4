"""Folds and bootstrap samples grouped by patient."""

import numpy as np
from hypothesis import given

from tbmodel.stats.splits import assign_patient_folds, generate_patient_bootstraps
from tests.support.simulated_risks import SEEDS


@given(SEEDS)
def test_assign_patient_folds_puts_each_patient_in_one_fold(seed):
    rng = np.random.default_rng(seed)
    patient_indices = rng.integers(60, size=200)
    fold = assign_patient_folds(rng.random(200) < 0.3, patient_indices, 5, rng)
    assert set(fold) == set(range(5))
    for patient_index in set(patient_indices):
        assert len(set(fold[patient_indices == patient_index])) == 1


@given(SEEDS)
def test_patient_bootstrap_copies_all_rows_of_a_patient_equally(seed):
    rng = np.random.default_rng(seed)
    patient_indices = rng.integers(60, size=200)
    copy_counts = np.bincount(next(generate_patient_bootstraps(patient_indices, rng)), minlength=200)
    for patient_index in set(patient_indices):
        assert len(set(copy_counts[patient_indices == patient_index])) == 1
