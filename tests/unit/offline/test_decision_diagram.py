"""Tests of decision diagram construction."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tbmodel.offline.decision_diagram import build_decision_diagram


@given(arrays(np.int8, array_shapes(max_dims=4, max_side=3), elements=st.integers(0, 3)))
def test_decision_diagram_reproduces_every_table_entry(leaf_indices):
    diagram = build_decision_diagram(leaf_indices)
    for index in np.ndindex(leaf_indices.shape):
        reference = diagram.root
        while reference >= 0:
            axis, *children = diagram.nodes[reference]
            reference = children[index[axis]]
        assert ~reference == leaf_indices[index]
