"""Isolation of held-out patients, and handling of failed resamples."""

import itertools

import numpy as np
import pandas as pd
import pytest

from tbmodel.errors import TrainingError
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.training.parallel import ParallelConfig
from tbmodel.training.resampling import resample_and_score
from tests.support.registers import build_dataset


def run_resampling(fitter, dataset, bootstrap_count=20):
    return resample_and_score(fitter, dataset, bootstrap_count, cv_repeats=1, seed=0, parallel=ParallelConfig(jobs=1))


def build_failing_fitter(failing_call_indices):
    call_indices = itertools.count()

    def fit_or_raise(dataset, _rng):
        if next(call_indices) in failing_call_indices:
            raise np.linalg.LinAlgError("singular")
        return fit_linear_model(dataset)

    return fit_or_raise


def test_fold_fits_exclude_their_held_out_patients(register):
    training_patient_sets = []

    def fit_and_record_patients(training_set, _rng):
        training_patient_sets.append(set(training_set.patient_indices))
        return fit_linear_model(training_set)

    dataset = build_dataset(pd.concat([register, register[:200].assign(age=register.age + 3)]))
    assert np.bincount(dataset.patient_indices).tolist().count(2) == 200
    fold = run_resampling(fit_and_record_patients, dataset, bootstrap_count=2).held_out_predictions[0].fold_indices
    # The first call fits the full model. Each of the 5 folds then has one fit and two inner bootstraps.
    for fold_index, patient_sets in enumerate(np.array(training_patient_sets[1:16]).reshape(5, 3)):
        held_out_patients = dataset.patient_indices[fold == fold_index]
        assert all(patients.isdisjoint(held_out_patients) for patients in patient_sets)


def test_resample_and_score_counts_failed_resamples(register):
    result = run_resampling(build_failing_fitter({20}), build_dataset(register))
    assert result.resampling.failure_count == 1


def test_resample_and_score_raises_if_too_many_resamples_fail(register):
    with pytest.raises(TrainingError, match=r"5 of 20 bootstraps failed \(singular\)"):
        run_resampling(build_failing_fitter(range(20, 25)), build_dataset(register))


def test_resample_and_score_propagates_non_numerical_errors(register):
    def fit_full_dataset_only(dataset, _rng):
        if len(dataset) != len(register):
            raise ValueError("a bug")
        return fit_linear_model(dataset)

    with pytest.raises(ValueError, match="a bug"):
        run_resampling(fit_full_dataset_only, build_dataset(register))
