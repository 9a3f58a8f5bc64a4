"""Tests of dictionary-encoded arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tbmodel.recommendation.encoded_array import EncodedArray, map_rows

LETTERS = "abcd"
COLUMN_COUNT = 40  # 4**40 combinations overflow an int64 key


@given(st.lists(st.tuples(*[st.integers(0, 3)] * COLUMN_COUNT), min_size=1, max_size=30))
def test_map_rows_equals_row_by_row_evaluation(rows):
    columns = [EncodedArray(np.array(codes), LETTERS) for codes in zip(*rows, strict=True)]
    joined = map_rows(lambda *letters: "".join(letters), *columns)
    expected = ["".join(LETTERS[code] for code in row) for row in rows]
    assert list(joined.to_categorical()) == expected
