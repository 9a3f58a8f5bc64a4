"""Error messages name a parameter in the caller's spelling."""

import math
import pickle

import pytest

import tbmodel
from tbmodel.errors import InputError, UnknownNameError, validate_range


def test_range_error_uses_python_name_or_command_line_option(cli):
    result = cli("train", "register.csv", "--out", "bundle", "--lambda", 11)
    assert result.stderr == "tbmodel: --lambda must be in [0, 10]; got 11.\n"
    with pytest.raises(InputError) as error_info:
        tbmodel.train("register.csv", trade_off=11)
    assert str(error_info.value) == "`trade_off` must be in [0, 10]; got 11."


@pytest.mark.parametrize("value", [None, 0, 2.5, 10])
def test_validate_range_accepts_none_and_inclusive_bounds(value):
    validate_range("trade_off", value, 0, 10)


@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "2"])
def test_validate_range_without_maximum_requires_finite_number(value):
    with pytest.raises(InputError, match="`trade_off` must be a finite number of at least 0; got"):
        validate_range("trade_off", value, 0)


def test_unknown_name_error_round_trips_through_pickle():
    error = pickle.loads(pickle.dumps(UnknownNameError("rule", "x", ["a", "b"])))
    assert isinstance(error, UnknownNameError)
    assert str(error) == 'Unknown name "x" in `rule`; expected one of: a, b.'
