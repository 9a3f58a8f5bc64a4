"""Feature selection. One ranking serves all feature counts, and the methods share the fit on all features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tbmodel.stats.discrimination import compute_auc
from tbmodel.training.learners.estimators import LEARNERS, FittedLearner, fit_lasso

PERMUTATION_COUNT = 10


def _generate_permutations(row_count: int, seed: int) -> np.ndarray:
    """Return the row permutations that `sklearn.inspection.permutation_importance` applies to each column."""
    random_state = np.random.RandomState(np.random.RandomState(seed).randint(2**31))
    shuffled_indices = np.arange(row_count)
    permutation = np.arange(row_count)
    permutations = []
    for _ in range(PERMUTATION_COUNT):
        random_state.shuffle(shuffled_indices)
        permutation = permutation[shuffled_indices]
        permutations.append(permutation)
    return np.array(permutations)


def compute_permutation_importance(learner: FittedLearner, x: np.ndarray, outcome: np.ndarray, seed: int) -> np.ndarray:
    """Return the mean decrease in AUC when each column of `x` is permuted, shape `(n_features,)`.

    Most permuted rows are unchanged or duplicates, so each distinct changed row is scored only once.
    """
    unique_rows, row_codes = np.unique(x, axis=0, return_inverse=True)
    original_scores = learner.predict_scores(unique_rows)[row_codes]
    baseline_auc = compute_auc(outcome, original_scores)
    permutations = _generate_permutations(len(x), seed)
    rescore_rows = learner.build_rescorer(unique_rows)
    importances = []
    for feature_index, column in enumerate(x.T):
        unique_values, value_codes = np.unique(column, return_inverse=True)
        permuted_codes = value_codes[permutations]
        is_changed = permuted_codes != value_codes
        pair_codes = row_codes * len(unique_values) + permuted_codes  # one code per (row, new value) pair
        unique_pairs, pair_indices = np.unique(pair_codes[is_changed], return_inverse=True)
        pair_rows, pair_values = np.divmod(unique_pairs, len(unique_values))
        scores = np.tile(original_scores, (PERMUTATION_COUNT, 1))
        scores[is_changed] = rescore_rows(pair_rows, feature_index, unique_values[pair_values])[pair_indices]
        importances.append(baseline_auc - np.mean([compute_auc(outcome, permuted) for permuted in scores]))
    return np.array(importances)


class FeatureSelector:
    """Feature selection for one of `LEARNERS` on one training set."""

    def __init__(self, learner_name: str, x: np.ndarray, outcome: np.ndarray, seed: int) -> None:
        self.learner_name = learner_name
        self.x = x
        self.outcome = outcome
        self.seed = seed
        self._full_learner: Any = None  # the cached fit on all features

    def _fit_learner(self, feature_indices: np.ndarray) -> Any:
        fit_learner = LEARNERS[self.learner_name]
        if len(feature_indices) < self.x.shape[1]:
            return fit_learner(self.x[:, feature_indices], self.outcome, self.seed)
        if self._full_learner is None:
            self._full_learner = fit_learner(self.x, self.outcome, self.seed)
        return self._full_learner

    def _eliminate_features(self, feature_counts: list[int]) -> Iterator[tuple[np.ndarray, FittedLearner]]:
        """Run recursive feature elimination, refitting after each removal."""
        feature_indices = np.arange(self.x.shape[1])
        learner = self._fit_learner(feature_indices)
        for feature_count in feature_counts:
            while len(feature_indices) > feature_count:
                feature_indices = np.delete(feature_indices, learner.compute_importance().argmin())
                learner = self._fit_learner(feature_indices)
            yield feature_indices, learner

    def _compute_importance(self, method: str) -> np.ndarray:
        if method == "l1":
            return fit_lasso(self.x, self.outcome, self.seed).compute_importance()
        full_learner = self._fit_learner(np.arange(self.x.shape[1]))
        return compute_permutation_importance(full_learner, self.x, self.outcome, self.seed)

    def select_features(self, method: str, feature_counts: list[int]) -> Iterator[tuple[np.ndarray, FittedLearner]]:
        """Yield the selected column indices, and the learner fitted on them, for each of `feature_counts`.

        `method` is "rfe", "l1" or "pi". `feature_counts` must be in descending order.
        """
        if method == "rfe":
            yield from self._eliminate_features(feature_counts)
            return
        ranking = np.arange(self.x.shape[1])
        if feature_counts[-1] < self.x.shape[1]:
            ranking = np.argsort(-self._compute_importance(method), kind="stable")
        for feature_count in feature_counts:
            feature_indices = np.sort(ranking[:feature_count])
            yield feature_indices, self._fit_learner(feature_indices)
