"""Scores and their intervals."""

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit

from tbmodel.stats.splits import assign_patient_folds
from tbmodel.stats.validation import (
    HeldOutPredictions,
    bootstrap_held_out_predictions,
    compute_auc_632_plus,
    compute_scores,
    estimate_fitting_noise,
)
from tests.support.simulated_risks import SEEDS, simulate_weighted_risks


def test_auc_632_plus_weights_the_out_of_bag_auc_by_the_overfitting_rate():
    assert compute_auc_632_plus(1.0, 0.5) == pytest.approx(0.5)
    assert compute_auc_632_plus(0.7, 0.72) == pytest.approx(0.368 * 0.7 + 0.632 * 0.72)
    assert compute_auc_632_plus(0.9, 0.7) == pytest.approx(0.9 - 0.2 * 0.632 / (1 - 0.368 * 0.5))


def cross_validate_on_noise(seed):
    """Return the AUC replicates of a linear score, cross-validated on features that are independent of the outcome."""
    rng = np.random.default_rng(seed)
    patient_indices = np.arange(200)
    x = rng.normal(size=(200, 30))
    outcome = rng.random(200) < 0.3
    fold = assign_patient_folds(outcome, patient_indices, 5, rng)
    risks = []
    for fold_index in range(5):
        is_training = fold != fold_index
        weights = x[is_training].T @ (outcome[is_training] - 0.3)
        risks.append(expit(x @ weights / 100))
    predictions = HeldOutPredictions.from_fold_risks(np.array(risks), fold)
    return bootstrap_held_out_predictions(outcome, patient_indices, predictions, 10, rng).scores[:, 0]


def test_held_out_bootstrap_sd_matches_the_sampling_sd():
    """Check the correction for fitting noise: an uncorrected bootstrap gives about 0.75 of the sampling SD."""
    replicates = np.array([cross_validate_on_noise(seed) for seed in range(200)])
    bootstrap_sd = np.sqrt(replicates[:, 1:].var(axis=1, ddof=1).mean())
    sampling_sd = replicates[:, 0].std()
    assert bootstrap_sd / sampling_sd == pytest.approx(1, abs=0.15)


def test_fitting_noise_is_0_for_identical_fold_models():
    risks = np.tile(np.linspace(0.1, 0.9, 9), (5, 1))
    assert estimate_fitting_noise(risks) == pytest.approx(0, abs=1e-9)


@given(SEEDS)
def test_compute_scores_with_integer_weights_matches_repeated_rows(seed):
    outcome, risk, weight = simulate_weighted_risks(seed)
    expected = compute_scores(outcome.repeat(weight), risk.repeat(weight))
    assert compute_scores(outcome, risk, weight=weight) == pytest.approx(expected, abs=1e-6)
