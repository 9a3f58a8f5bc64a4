"""Export of scikit-learn's fitted trees to serializable arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tbmodel.model.scorers import LEAF, TreeEnsemble


def export_trees(trees: Sequence[Any], leaf_scale: float = 1.0) -> TreeEnsemble:
    """Concatenate depth-first `Tree` objects, multiplying leaf values by `leaf_scale`.

    A leaf's value is its last output: the probability of resistance, or a regression value.
    """
    node_counts = np.array([tree.node_count for tree in trees])
    to_right = np.concatenate([tree.children_right - np.arange(tree.node_count) for tree in trees])
    is_leaf = to_right < 0
    outputs = np.concatenate([tree.value[:, 0, -1] for tree in trees])
    return TreeEnsemble(
        roots=(node_counts.cumsum() - node_counts).astype(np.int32),
        feature=np.where(is_leaf, LEAF, np.concatenate([tree.feature for tree in trees])).astype(np.int16),
        value=np.where(is_leaf, leaf_scale * outputs, np.concatenate([tree.threshold for tree in trees])),
        to_right=np.where(is_leaf, 0, to_right).astype(np.int32),
    )
