"""Parsing of levels, numbers and districts."""

import numpy as np
import pytest

from tbmodel.errors import InputError
from tests.support.registers import parse_cohort, parse_column_values


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("sex", ["M", " Male", "f", "N/A"], ["male", "male", "female", None]),
        ("education", ["None", "NONE", ""], ["none", "none", None]),
        (
            "flq",
            ["Res", "sensitive", "Contaminated", "not done", "-"],
            ["resistant", "susceptible", "no result", "no result", None],
        ),
        (
            "xpert_rif",
            [
                "RIF resistance DETECTED",
                "NOT DETECTED",
                "MTB DETECTED LOW; Rif Resistance NOT DETECTED",
                "MTB not detected",
            ],
            ["resistant", "susceptible", "susceptible", "no result"],
        ),
        (
            "treatment_history",
            ["Treatment after failure", "treatment after loss to follow up"],
            ["after failure", "after loss to follow-up"],
        ),
        ("age", ["41,5", "41 years", "4 1", "999", "-3", "6 months"], [41.5, 41, None, None, None, 0.5]),
        ("household_contacts", ["14", "11+", "3+", "2.5"], [11, 11, None, None]),
        ("district", ["Bălți", "BALTI ", "Bălți", "Anenii  Noi", "anenii-noi"], ["Bălți"] * 3 + ["Anenii Noi"] * 2),
        ("district", ["पुणे", "पाणे"], ["पुणे", "पाणे"]),
    ],
)
def test_value_parsers_recognise_aliases(name, texts, expected):
    assert parse_column_values(name, *texts) == expected


def test_wildcard_code_does_not_match_empty_or_inconclusive_cells():
    values = parse_column_values("flq", "1", "2", "", "contaminated", values={"flq": {"1": "R", "*": "S"}})
    assert values == ["resistant", "susceptible", None, "no result"]


def test_parse_numbers_requires_decimal_key_for_ambiguous_separator():
    text = "cd4;flq\n1,200;R\n350;S"
    declaration = "[predictors.cd4]\nrange = [0, 3000]"
    with pytest.raises(InputError, match="decimal = "):
        parse_cohort(text, declaration)
    cohort = parse_cohort(text, f'decimal = "."\n{declaration}')
    assert cohort.dataset.features[:, 0].tolist() == [1200, 350]


def test_out_of_range_value_becomes_unknown_and_is_reported():
    cohort = parse_cohort("age,flq\n250,R\n40,S\n30,S")
    assert cohort.flow.used == 3
    assert np.isnan(cohort.dataset.features[0, 0])
    assert any('1 value is unrealistic: "250" (rows 2)' in notice for notice in cohort.notices)
