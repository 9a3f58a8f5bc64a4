"""Validation of column maps."""

import pytest

from tbmodel.data.schema.column_map import MAX_MAP_BYTES, ColumnMap, parse_column_map
from tbmodel.errors import InputError


@pytest.mark.parametrize(
    ("toml_text", "expected_message"),
    [
        ("[predictors.age]", r"\[predictors.age\] must not have the name of a standard column"),
        ('[predictors.seen]\nkind = "date"', "must be number, count or category; got date"),
        ("[predictors.cd4]\nrange = [9, 1]", r"minimum < maximum; got \[9.0, 1.0\]"),
        ('[predictors.ward]\nlevels = ["a", "A"]', "got 2, of which 1 distinct"),
        ('[columns]\nage = ["a", "b"]', r"age in \[columns\] must be one header"),
        ("[columns]\nflq = []", r"flq in \[columns\] .* got \[\]"),
        ("age =", "not valid TOML"),
    ],
)
def test_parse_column_map_reports_invalid_key_and_value(toml_text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_column_map(toml_text.encode())


def test_parse_column_map_enforces_size_limit():
    assert parse_column_map(b" " * MAX_MAP_BYTES) == ColumnMap()
    with pytest.raises(InputError, match="size limit of 1,000,000 bytes"):
        parse_column_map(b" " * (MAX_MAP_BYTES + 1))
