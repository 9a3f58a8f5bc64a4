"""Tests on small invented files, each of a kind that is easy to misread. They are in tests/data/cases."""

import pytest

import tbmodel
from tests.support.environment import REPOSITORY_ROOT
from tests.support.predictions import format_outcomes

CASES_DIRECTORY = REPOSITORY_ROOT / "tests/data/cases"


def predict_case(file_name, map_name=None, **options):
    directory = CASES_DIRECTORY / "patients"
    return tbmodel.predict("moldova", directory / file_name, columns=map_name and directory / map_name, **options)


@pytest.mark.parametrize(
    ("file_name", "map_name", "expected"),
    [
        ("nurse_notes.csv", None, "model review review review"),
        ("russian_resistance_shorthand.csv", None, "model review review"),
        ("drug_panel_plus_minus.csv", None, "review review"),
        ("colour_legend_below_table.xlsx", None, "review review review"),
        ("lab_sheet_with_own_primary_key.xlsx", None, "DLM model model FLQ DLM"),
        ("lab_sheet_with_own_serial_numbers.xlsx", None, "model FLQ model DLM model"),
        ("kobo_repeat_group.xlsx", "kobo_repeat_group.toml", "model model FLQ model DLM model"),
        ("autonumber_beside_patient_id.csv", None, "model DLM DLM"),
        ("kobo_second_submission.csv", None, "model DLM DLM"),
        ("two_samples_one_patient.csv", None, "DLM DLM model"),
        ("ordinary_values.csv", None, "DLM FLQ model"),
    ],
)
def test_each_patient_gets_own_result_or_is_held(file_name, map_name, expected):
    assert format_outcomes(predict_case(file_name, map_name)) == expected


@pytest.mark.parametrize(
    ("file_name", "map_name", "expected"),
    [
        ("age_unit_column.csv", None, [True, False]),
        ("six_digit_birth_date.csv", "day_first.toml", [True, True]),
        ("kobo_group_prefixes.csv", None, [True, True]),
    ],
)
def test_bpalm_is_closed_to_children_and_in_pregnancy(file_name, map_name, expected):
    predictions = predict_case(file_name, map_name, regimen="bpalm")
    assert (predictions.status == "not_eligible").tolist() == expected


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("bikram_sambat_dates.csv", "around the year 2080"),
        ("stata_day_numbers.csv", "around the year 1963"),
        ("ethiopian_diagnosis_dates.csv", "about 8 years after"),
    ],
)
def test_check_names_dates_of_another_calendar(cli, file_name, expected):
    result = cli("check", str(CASES_DIRECTORY / "registers" / file_name))
    assert result.exit_code != 0
    assert expected in result.stdout + result.stderr
