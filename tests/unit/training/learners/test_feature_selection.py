"""Equivalence of the optimized learners and feature selectors with scikit-learn's."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import permutation_importance as reference_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from tbmodel.model.scorers import Scorer
from tbmodel.storage.artifact_format import ArtifactFormat
from tbmodel.storage.serialization import SerializableModel
from tbmodel.training.district_prevalence import build_paper_design_matrix
from tbmodel.training.learners.estimators import LEARNERS
from tbmodel.training.learners.feature_selection import FeatureSelector, compute_permutation_importance
from tests.support.registers import build_dataset

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SEED = 11
FEATURE_COUNT = 12


def build_reference_estimator(learner_name):
    return {
        "lr": LogisticRegression(class_weight="balanced", tol=1e-10, max_iter=1000),
        "nn": MLPClassifier((FEATURE_COUNT + 2,), activation="tanh", solver="lbfgs", random_state=SEED),
        "rf": RandomForestClassifier(100, min_samples_leaf=5, random_state=SEED),
    }[learner_name]


@pytest.fixture(scope="module")
def training_data(register):
    rng = np.random.default_rng(0)
    dataset = build_dataset(register).select_rows(rng.integers(540, size=300))
    _, x = build_paper_design_matrix(dataset, rng)
    return x[:, :FEATURE_COUNT], dataset.is_resistant


class ScorerArtifact(SerializableModel):
    """A minimal artifact that stores one scorer."""

    scorer: Scorer


@pytest.mark.parametrize("learner_name", LEARNERS)
def test_learner_and_stored_scorer_match_scikit_learn(training_data, learner_name, tmp_path):
    x, y = training_data
    learner = LEARNERS[learner_name](x, y, SEED)
    artifact_format = ArtifactFormat("test")
    artifact_format.save(ScorerArtifact(scorer=learner.export_scorer()), tmp_path / "scorer")
    stored_scorer = artifact_format.load(tmp_path / "scorer", ScorerArtifact).scorer
    tolerance = 1e-3 if learner_name == "lr" else 1e-9  # the reference for "lr" uses a different solver
    test_x = x + np.random.default_rng(1).normal(0, 0.3, x.shape)
    expected = build_reference_estimator(learner_name).fit(x, y).predict_proba(test_x)[:, 1]
    assert learner.predict_scores(test_x) == pytest.approx(expected, abs=tolerance)
    assert expit(stored_scorer.compute_log_odds(test_x)) == pytest.approx(expected, abs=max(tolerance, 1e-6))


@pytest.mark.parametrize("learner_name", ["lr", "rf"])
def test_rfe_selection_matches_scikit_learn_at_every_feature_count(training_data, learner_name):
    ranking = RFE(build_reference_estimator(learner_name), n_features_to_select=3).fit(*training_data).ranking_
    feature_counts = [9, 5, 3]
    selections = FeatureSelector(learner_name, *training_data, SEED).select_features("rfe", feature_counts)
    for feature_count, (feature_indices, _) in zip(feature_counts, selections, strict=True):
        assert feature_indices.tolist() == np.flatnonzero(ranking <= feature_count - 2).tolist()


@pytest.mark.parametrize("learner_name", LEARNERS)
def test_permutation_importance_matches_scikit_learn(training_data, learner_name):
    x, y = training_data
    estimator = build_reference_estimator(learner_name).fit(x, y)
    expected = reference_importance(
        estimator, x, y, scoring="roc_auc", n_repeats=10, random_state=SEED
    ).importances_mean
    learner = LEARNERS[learner_name](x, y, SEED)
    assert compute_permutation_importance(learner, x, y, SEED) == pytest.approx(expected, abs=5e-5)
    feature_indices, _ = next(FeatureSelector(learner_name, x, y, SEED).select_features("pi", [5]))
    assert set(feature_indices) == set(np.argsort(-expected)[:5])


def test_l1_selection_picks_the_largest_lasso_coefficients(training_data):
    lasso = LogisticRegression(
        class_weight="balanced", l1_ratio=1, alpha=1 / 0.2, solver="saga", max_iter=10_000, random_state=SEED
    ).fit(*training_data)
    feature_indices, _ = next(FeatureSelector("lr", *training_data, SEED).select_features("l1", [4]))
    assert set(feature_indices) == set(np.argsort(-np.abs(lasso.coef_[0]))[:4])
