"""Fitted learners as serializable arrays. Each maps features `x`, shape `(n_samples, n_features)`, to log-odds."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import logit

from tbmodel.language import _
from tbmodel.storage.serialization import Array, SerializableModel

LEAF = -1
_MAX_PATHS_PER_BATCH = 100_000  # rows × trees; keeps the working arrays in the CPU cache


class LinearScorer(SerializableModel):
    """A linear predictor."""

    kind: Literal["linear"] = "linear"
    weights: Array
    intercept: float

    def compute_log_odds(self, x: np.ndarray) -> np.ndarray:
        """Return the affine function of `x`, shape `(n_samples,)`."""
        return x @ self.weights + self.intercept


class NetworkScorer(SerializableModel):
    """A neural network with one tanh hidden layer."""

    kind: Literal["network"] = "network"
    hidden_weights: Array
    hidden_bias: Array
    output: LinearScorer

    def compute_log_odds(self, x: np.ndarray) -> np.ndarray:
        """Return the output of the forward pass, shape `(n_samples,)`."""
        return self.output.compute_log_odds(np.tanh(x @ self.hidden_weights + self.hidden_bias))


class TreeEnsemble(SerializableModel):
    """The nodes of all trees in depth-first order, so that a node's left child has the next index."""

    roots: Array  # the node index of each tree's root
    feature: Array  # the feature index of a split, or `LEAF`
    value: Array  # the threshold of a split, or the output of a leaf
    to_right: Array  # the index of the right child minus the index of the node

    @model_validator(mode="after")
    def _validate_acyclic(self) -> Self:
        invalid_nodes = np.flatnonzero((self.feature != LEAF) & (self.to_right < 1))
        if len(invalid_nodes):
            node = invalid_nodes[0]
            message = _("`to_right` must be at least 1 at every split node; got %(value)s at node %(node)d")
            raise ValueError(message % {"value": self.to_right[node], "node": node})
        return self

    def sum_leaf_values(self, x: np.ndarray) -> np.ndarray:
        """Return the sum of all trees' outputs, shape `(n_samples,)`."""
        batch_size = max(1, _MAX_PATHS_PER_BATCH // len(self.roots))
        x = np.ascontiguousarray(x, dtype=np.float32)  # scikit-learn compares features as float32
        batch_starts = range(0, max(len(x), 1), batch_size)
        return np.concatenate([self._traverse_trees(x[start : start + batch_size]) for start in batch_starts])

    def _traverse_trees(self, x: np.ndarray) -> np.ndarray:
        """Advance every (row, tree) path one level per iteration, and return each row's sum of leaf values."""
        nodes = np.tile(self.roots, len(x)).astype(np.intp)
        row_starts = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        flat_x = x.ravel()
        active_paths = np.flatnonzero(self.feature[nodes] != LEAF)
        while len(active_paths):
            active_nodes = nodes[active_paths]
            is_left = flat_x[row_starts[active_paths] + self.feature[active_nodes]] <= self.value[active_nodes]
            active_nodes += np.where(is_left, 1, self.to_right[active_nodes])
            nodes[active_paths] = active_nodes
            active_paths = active_paths[self.feature[active_nodes] != LEAF]
        return self.value[nodes].reshape(len(x), len(self.roots)).sum(axis=1)


class ForestScorer(SerializableModel):
    """A random forest whose leaves hold probabilities."""

    kind: Literal["forest"] = "forest"
    trees: TreeEnsemble

    def compute_log_odds(self, x: np.ndarray) -> np.ndarray:
        """Return the log-odds of the trees' mean probability, shape `(n_samples,)`."""
        return logit(self.trees.sum_leaf_values(x) / len(self.trees.roots))


class BoostedScorer(SerializableModel):
    """A linear model plus boosted trees, which receive its log-odds as an extra last feature."""

    kind: Literal["boosted"] = "boosted"
    base: LinearScorer
    trees: TreeEnsemble

    def compute_log_odds(self, x: np.ndarray) -> np.ndarray:
        """Return the linear model's log-odds plus the trees' correction, shape `(n_samples,)`."""
        base_log_odds = self.base.compute_log_odds(x)
        return base_log_odds + self.trees.sum_leaf_values(np.column_stack([x, base_log_odds]))


Scorer = Annotated[LinearScorer | NetworkScorer | ForestScorer | BoostedScorer, Field(discriminator="kind")]
