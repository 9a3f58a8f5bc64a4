"""Compression of an n-dimensional lookup table into a reduced, ordered decision diagram."""

from typing import NamedTuple

import numpy as np

from tbmodel.recommendation.encoded_array import EncodedArray, map_rows


class DecisionDiagram(NamedTuple):
    """A diagram in which a reference `r >= 0` is an index into `nodes`, and `r < 0` is the leaf `~r`."""

    root: int
    nodes: list[list[int]]  # each is [axis, one child reference per index along that axis]


def build_decision_diagram(leaf_indices: np.ndarray) -> DecisionDiagram:
    """Return a diagram in which following an index of `leaf_indices`, a table of integers >= 0, reaches its entry."""
    nodes: list[list[int]] = []
    references = ~leaf_indices.ravel().astype(np.int64)
    for axis in reversed(range(leaf_indices.ndim)):
        child_columns = references.reshape(-1, leaf_indices.shape[axis]).T
        child_tuples = map_rows(lambda *children: children, *map(_encode_integers, child_columns))
        parent_references = []
        for children in child_tuples.values:
            if len(set(children)) == 1:  # the result does not depend on this axis, so no node is needed
                parent_references.append(children[0])
            else:
                parent_references.append(len(nodes))
                nodes.append([axis, *children])
        references = np.array(parent_references)[child_tuples.codes]
    return DecisionDiagram(int(references[0]), nodes)


def _encode_integers(values: np.ndarray) -> EncodedArray[int]:
    minimum = int(values.min())
    return EncodedArray(values - minimum, range(minimum, int(values.max()) + 1))
