"""Tests of parsing and formatting the text of numeric inputs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.errors import InputError
from tbmodel.ui.state.numeric_inputs import NUMERIC_INPUTS, format_numeric_input, parse_numeric_input

COLUMNS = NUMERIC_INPUTS | STANDARD_COLUMNS_BY_NAME


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("age", "4,5", 4.5),
        ("age", " 45 ", 45),
        ("age", "４５", 45),
        ("age", "4,500", 4.5),
        ("age", "", None),
        ("age", "unknown", None),
        ("dlm_price", "1200,50", 1200.5),
        ("dlm_price", "1 200,50", 1200.5),
        ("dlm_price", "1,200.50", 1200.5),
        ("dlm_price", "25.750.500", 25_750_500),
        ("caseload", "1,200", 1200),
        ("caseload", "1.200", 1200),
        ("household_contacts", "14", 11),
    ],
)
def test_parse_numeric_input_accepts_either_decimal_mark(name, text, expected):
    assert parse_numeric_input(text, COLUMNS[name]) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("dlm_price", "1,200", "decimal or a number of thousands"),
        ("caseload", "1.000", "decimal or a number of thousands"),
        ("caseload", "4,5", "not a whole number"),
        ("age", "200", "from 0 to 110"),
        ("age", "4 5", "not a number"),
        ("age", "-4", "not a number"),
        ("supply", "1e999", "not a number"),
    ],
)
def test_parse_numeric_input_rejects_ambiguous_or_invalid_text(name, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_numeric_input(text, COLUMNS[name])


@given(st.floats(0, 1e12) | st.integers(0, 10**7).map(lambda thousandths: thousandths / 1000))
def test_format_numeric_input_round_trips(value):
    assert parse_numeric_input(format_numeric_input(value), NUMERIC_INPUTS["dlm_price"]) == value
