"""An equivalent of `RandomForestClassifier(100, min_samples_leaf=5)` without its per-tree overhead.

At the size of a register, cloning and validating a tree takes longer than fitting it, so this module calls
scikit-learn's private tree builder directly. A test checks that both give the same predictions.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from sklearn.tree._criterion import Gini
from sklearn.tree._splitter import BestSplitter
from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

from tbmodel.model.scorers import ForestScorer
from tbmodel.training.learners.tree_export import export_trees

TREE_COUNT = 100
MIN_SAMPLES_LEAF = 5
_INT32_MAX = np.iinfo(np.int32).max
_CLASS_COUNTS = np.array([2], dtype=np.intp)  # one output with two classes

# Called with row indices, a feature index and that feature's new values; returns the scores of the modified rows.
Rescorer = Callable[[np.ndarray, int, np.ndarray], np.ndarray]


def replace_feature_values(x: np.ndarray, rows: np.ndarray, feature_index: int, values: np.ndarray) -> np.ndarray:
    """Return a copy of `x[rows]` with the column `feature_index` set to `values`."""
    modified = x.take(rows, axis=0)
    modified[:, feature_index] = values
    return modified


class _ConstantRandomState(int):
    """A stub for the newly seeded RandomState from which a splitter draws exactly one integer."""

    def randint(self, _low: int, _high: int) -> int:
        return int(self)


@lru_cache(maxsize=2)
def _draw_tree_bootstraps(seed: int, row_count: int) -> list[tuple[_ConstantRandomState, np.ndarray]]:
    """Return each tree's splitter seed and bootstrap counts, which all steps of feature elimination share."""
    bootstraps = []
    random_state = np.random.RandomState()
    for tree_seed in np.random.RandomState(seed).randint(_INT32_MAX, size=TREE_COUNT):
        random_state.seed(tree_seed)
        counts = np.bincount(random_state.randint(0, row_count, row_count), minlength=row_count).astype(float)
        random_state.seed(tree_seed)
        bootstraps.append((_ConstantRandomState(random_state.randint(0, _INT32_MAX)), counts))
    return bootstraps


class FittedForest:
    """The paper's random forest, fitted on construction."""

    def __init__(self, x: np.ndarray, outcome: np.ndarray, seed: int) -> None:
        x = np.asfortranarray(x, dtype=np.float32)
        target = outcome.astype(float)[:, None]
        criterion = Gini(1, _CLASS_COUNTS)
        max_features = max(1, int(np.sqrt(x.shape[1])))
        category_counts = np.full(x.shape[1], -1, np.intp)  # -1 marks a feature as numeric
        self.trees = []
        for random_state, sample_weight in _draw_tree_bootstraps(seed, len(x)):
            splitter = BestSplitter(criterion, max_features, MIN_SAMPLES_LEAF, 0.0, random_state, None)
            builder = DepthFirstTreeBuilder(splitter, 2 * MIN_SAMPLES_LEAF, MIN_SAMPLES_LEAF, 0.0, _INT32_MAX, 0.0)
            tree = Tree(x.shape[1], _CLASS_COUNTS, 1, category_counts)
            builder.build(tree, x, target, sample_weight)
            self.trees.append(tree)

    def compute_importance(self) -> np.ndarray:
        """Return each feature's decrease in impurity, normalized per tree and summed over trees."""
        return np.sum([tree.compute_feature_importances() for tree in self.trees], axis=0)

    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        """Return the trees' mean leaf probability, shape `(n_samples,)`."""
        x = np.ascontiguousarray(x, dtype=np.float32)
        probability_sum = np.zeros(len(x))
        for tree in self.trees:
            probability_sum += tree.value[:, 0, 1].take(tree.apply(x))
        return probability_sum / TREE_COUNT

    def build_rescorer(self, x: np.ndarray) -> Rescorer:
        """Return a Rescorer for `x` that re-evaluates only the few trees that split on the modified feature."""
        x = np.ascontiguousarray(x, dtype=np.float32)
        leaf_values = [np.ascontiguousarray(tree.value[:, 0, 1]) for tree in self.trees]
        original_scores = np.array(
            [values.take(tree.apply(x)) for tree, values in zip(self.trees, leaf_values, strict=True)]
        )
        split_features = [set(tree.feature.tolist()) for tree in self.trees]

        def rescore_rows(rows: np.ndarray, feature_index: int, values: np.ndarray) -> np.ndarray:
            modified = replace_feature_values(x, rows, feature_index, values)
            tree_scores = original_scores.take(rows, axis=1)
            for tree_index, tree in enumerate(self.trees):
                if feature_index in split_features[tree_index]:
                    tree_scores[tree_index] = leaf_values[tree_index].take(tree.apply(modified))
            return tree_scores.sum(axis=0) / TREE_COUNT

        return rescore_rows

    def export_scorer(self) -> ForestScorer:
        """Return the forest as serializable arrays."""
        return ForestScorer(trees=export_trees(self.trees))
