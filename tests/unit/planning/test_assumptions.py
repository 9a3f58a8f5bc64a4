"""Validation and serialisation of planning assumptions."""

import pytest

import tbmodel
from tbmodel.errors import InputError
from tbmodel.planning.assumptions import Assumptions, parse_assumptions, serialize_assumptions
from tests.support.plans import DETAILED_ASSUMPTIONS


def test_serialize_assumptions_round_trips():
    assumptions = Assumptions(**DETAILED_ASSUMPTIONS, aim="find")
    assert parse_assumptions(serialize_assumptions(assumptions, 2.5).encode(), "a.toml") == (assumptions, 2.5)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("test = 3", 'Unknown name "test"'),
        ("longer = 101", r"`longer` must be in \[0, 100\]; got 101"),
        ("longer = true", "`longer` must be a number; got True"),
        ("tests = 1.5", "`tests` must be an integer; got 1.5"),
        ("lambda = 11", r"`lambda` must be in \[0, 10\]"),
        ("format = 3", "too new"),
    ],
)
def test_parse_assumptions_rejects_invalid_file(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_assumptions(content.encode(), "a.toml")


def test_plan_has_no_cost_without_prices():
    assert tbmodel.plan("moldova", tests=10)["expected"]["cost"] is None


def test_budget_converts_to_tests_and_requires_test_price():
    assert tbmodel.plan("moldova", caseload=500, budget=1000, test_price=41)["tests"] == 24
    with pytest.raises(InputError, match="needs the price"):
        tbmodel.plan("moldova", budget=1000)
