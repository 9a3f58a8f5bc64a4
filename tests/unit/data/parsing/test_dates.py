"""Parsing of dates, and the ages and years derived from them."""

import datetime

import pytest

from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tests.support.registers import build_workbook, make_csv_upload


@pytest.mark.parametrize(
    "dates",
    [
        "25.03.1980,24.03.2020",
        "3/25/80,3/24/20",
        "1980-03-25,2020-03-24 09:30",
        "25 Mar 1980,24-Mar-2020",
        "29305,43914",
    ],
)
def test_read_patients_derives_age_and_year_from_dates(dates):
    parsed = read_patients(make_csv_upload(f"Date of birth,Date of diagnosis\n{dates}"), ColumnMap())
    assert parsed.values["age"][0] == 39
    assert parsed.values["year"][0] == 2020
    assert parsed.ambiguities == []


def test_read_patients_parses_workbook_dates_and_preserves_text_ids():
    rows = [["id", "dob", "diagnosis_date", "flq"], ["007", datetime.date(1980, 2, 1), datetime.date(2020, 1, 2), "R"]]
    parsed = read_patients(make_csv_upload(build_workbook({"2020": rows})), ColumnMap())
    assert parsed.get_text("id").tolist() == ["007"]
    assert parsed.values["age"][0] == 39
