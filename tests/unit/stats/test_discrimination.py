"""AUC."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import roc_auc_score

from tbmodel.stats.discrimination import compute_auc, compute_mean_fold_auc
from tests.support.simulated_risks import SEEDS, simulate_outcomes_and_risks, simulate_weighted_risks


@given(SEEDS)
def test_compute_auc_matches_scikit_learn_with_ties(seed):
    outcome, risk = simulate_outcomes_and_risks(seed)
    assert compute_auc(outcome, risk) == pytest.approx(roc_auc_score(outcome, risk))


@given(SEEDS)
def test_compute_auc_matches_scikit_learn_with_weights(seed):
    outcome, risk, weight = simulate_weighted_risks(seed)
    assert compute_auc(outcome, risk, weight) == pytest.approx(roc_auc_score(outcome, risk, sample_weight=weight))


def test_compute_mean_fold_auc_does_not_pool_folds():
    outcome = np.array([0, 1, 0, 1], bool)
    score = np.array([1, 2, 3, 4])
    assert compute_mean_fold_auc(outcome, score, fold_indices=np.array([0, 0, 1, 1])) == 1.0
    assert compute_auc(outcome, score) == 0.75
