"""Tests that a list's resistances, allergies, medicines and measurements reach the plan, however they are written."""

import pytest

from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.template import get_template_columns
from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tests.support.predictions import predict_upload
from tests.support.registers import build_workbook, make_csv_upload

HEADER = "id,age,sex,previously_treated,xpert_rif,prior_flq,flq_contact,severe_site,prior_regimen_drugs"
ANSWERS = "35,male,no,R,no,no,no,no"
TWO_PATIENTS = f"{HEADER}|P1,{ANSWERS}|P2,{ANSWERS}"
ADVERSE_VALUES = [
    ("bdq", "R"),
    ("medicines", "EFV"),
    ("allergies", "linezolid"),
    ("qtcf", "540"),
    ("optic_neuritis", "yes"),
]


def predict_outcomes(content, **options):
    """Return "held" for each row that is held, and else its action. In CSV text, "|" separates rows."""
    predictions = predict_upload(content.replace("|", "\n") if isinstance(content, str) else content, **options)
    is_held = predictions.status.isin(["needs_review", "unreadable"])
    return predictions.action.astype(str).mask(is_held, "held").tolist()


def build_list(header, cells):
    """Return CSV text with one uncomplicated adult for each of `cells`, which fill the column `header`."""
    return "|".join([f"{HEADER},{header}", *(f'P{index},{ANSWERS},"{cell}"' for index, cell in enumerate(cells))])


def build_upload(**sheets):
    grids = {name: [row.split(",") for row in rows.split("|")] for name, rows in sheets.items()}
    return Upload("list.xlsx", build_workbook(grids))


@pytest.mark.parametrize(
    ("header", "expected", "cells"),
    [
        ("BDQ MGIT", "refer", "R|Resistant|у"),
        ("bdq", "held", "+|I|R?|S/R"),
        ("Rv0678", "held", "yes"),
        ("Resistant to", "held", "Bdq|INH, RIF, LZD|Cs"),
        ("Notes", "held", "BdqR|Lzd res|Pa resistant|Bdq, Rif resistant|on EFV|QTc 540|QT prolonged"),
        ("Notes", "held", "Lzd intolerance|anaphylaxis with linezolid|непереносимость линезолида|allergic to moxi"),
        ("ART", "refer", "EFV|TLE|TLE400|TDF/3TC/EFV600|TDF3TCEFV|эфавиренз|ЭФВ"),
        ("ART", "start", "TLD|LPV/r|none|-|not on ART|не принимает"),
        ("ART", "check_first", "yes|omeprazole"),
        ("medicines", "held", "linezolid allergy"),
        ("Allergies (specify)", "refer", "linezolid|Lzd (rash)"),
        ("allergies", "start", "NKDA|no known drug allergies|nil known|denies|не отягощен|penicillin"),
        ("allergies", "check_first", "yes|linzolid|none?"),
        ("Hb", "held", "75|130|<7|low"),
        ("Hb", "review", "75 g/L|7,5"),
        ("Hb", "start", "13|not done|ND|normal"),
        ("Baseline QTcF", "refer", "540"),
        ("ECG", "held", "540|QTc 540|prolonged"),
        ("ECG", "start", "2026-05-12"),
    ],
)
def test_cell_gives_expected_outcome(header, expected, cells):
    cells = cells.split("|")
    assert dict(zip(cells, predict_outcomes(build_list(header, cells)), strict=True)) == dict.fromkeys(cells, expected)


@pytest.mark.parametrize(
    ("header", "cell", "name", "expected"),
    [
        ("Hb", "75 g/L", "haemoglobin", 7.5),
        ("Hb", "7.5E+00", "haemoglobin", 7.5),
        ("Hb (g/L) baseline", "75", "haemoglobin", 7.5),
        ("Гемоглобин г/л", "130", "haemoglobin", 13),
        ("platelets", "90 ×10⁹/L", "platelets", 90),
        ("PLT (10^3/uL)", "90", "platelets", 90),
        ("Platelets (/mm3)", "90,000", "platelets", 90),
    ],
)
def test_measurement_is_converted_from_its_unit(header, cell, name, expected):
    parsed = read_patients(make_csv_upload(build_list(header, [cell]).replace("|", "\n")), ColumnMap())
    assert parsed.values[name].tolist() == [expected]


def test_worst_of_several_readings_counts():
    rows = f"{HEADER},QTc,Baseline QTcF|P1,{ANSWERS},540,410|P2,{ANSWERS},,540|P3,{ANSWERS},400,410"
    assert predict_outcomes(rows) == ["refer", "refer", "start"]


@pytest.mark.parametrize(("header", "cell"), ADVERSE_VALUES)
def test_adverse_value_reaches_linked_rows(header, cell):
    first_rows = f"{HEADER},{header}|P2,{ANSWERS},|P1,{ANSWERS},"
    continuation_row = "," * HEADER.count(",")
    for last_row in (continuation_row, f"P1,{ANSWERS}", f"P1,{ANSWERS.replace('35', '53')}"):
        outcomes = predict_outcomes(f"{first_rows}|{last_row},{cell}")
        assert outcomes[0] == "start"
        assert outcomes[1] in ("held", "refer")
    for sheet_id in ("P1", "p-1"):
        outcomes = predict_outcomes(build_upload(Patients=TWO_PATIENTS, Lab=f"id,{header}|{sheet_id},{cell}"))
        assert outcomes[0] in ("held", "refer")
        assert outcomes[1] == "start"


def test_invalid_result_in_continuation_row_or_sheet_holds_patient():
    continuation_row = "," * HEADER.count(",")
    assert predict_outcomes(f"{HEADER},bdq|P1,{ANSWERS},|{continuation_row},R?")[0] == "held"
    assert predict_outcomes(build_upload(Patients=TWO_PATIENTS, Lab="id,bdq|P1,R?")) == ["held", "start"]


@pytest.mark.parametrize(("header", "cell"), [("eto", "R"), ("inha", "yes")])
def test_non_core_resistance_in_continuation_row_holds_patient(header, cell):
    first_rows = f"{HEADER},{header}|P1,{ANSWERS},{cell}|P2,{ANSWERS},"
    continuation_row = "," * HEADER.count(",")
    assert predict_outcomes(f"{first_rows}|{continuation_row},{cell}")[:2] == ["start", "held"]


def test_sheet_of_resistant_results_without_matching_id_raises():
    with pytest.raises(InputError, match="no id in common"):
        predict_upload(build_upload(Patients=TWO_PATIENTS, Lab="id,bdq|X9,R"))


@pytest.mark.parametrize(
    ("result", "expected"), [("Bdq,R", "refer"), ("Bdq/Cfz,R", "held"), ("Bdq,I", "held"), ("Bdq,S", "start")]
)
def test_row_for_each_drug(result, expected):
    assert predict_outcomes(f"{HEADER},drug,result|P1,{ANSWERS},Lfx,S|P1,{ANSWERS},{result}") == [expected] * 2


@pytest.mark.parametrize("label", ["Bdq resistant", "On efavirenz", "Linezolid allergy"])
def test_label_holds_its_patients(label):
    assert predict_outcomes(build_upload(Patients=TWO_PATIENTS, **{label: "id|P1"})) == ["held", "start"]
    assert predict_outcomes(f"{HEADER}|P1*,{ANSWERS}|P2,{ANSWERS}|* {label}")[:2] == ["held", "held"]
    assert predict_outcomes(f"{HEADER}|P1 ({label}),{ANSWERS}|P2,{ANSWERS}") == ["held", "start"]
    assert predict_outcomes(f"{label} patients|{TWO_PATIENTS}") == ["held", "held"]


def test_id_without_spaces_is_not_a_remark():
    assert predict_outcomes(f"{HEADER},bdq|bedaquiline-resistant,{ANSWERS},R") == ["refer"]


def test_usual_title_holds_no_patient():
    assert predict_outcomes(f"Bedaquiline register for drug-resistant TB|{TWO_PATIENTS}") == ["start", "start"]


@pytest.mark.parametrize("note", ["ethionamide resistant", "katG and inhA mutations"])
def test_note_on_other_drug_holds_patient(note):
    assert predict_outcomes(f"{HEADER},flq,Notes|P1,{ANSWERS},S,{note}") == ["held"]


@pytest.mark.parametrize(("header", "old_date"), [("sample date", "1 March 2019"), ("DST date", "01.03.2019")])
def test_old_susceptible_result_is_dropped(header, old_date):
    results = ["S,2019-03-01", f"S,{old_date}", "S,2026-10-20", "R,2019-03-01"]
    rows = [f"P{index},{ANSWERS},2026-11-01,{result}" for index, result in enumerate(results)]
    predictions = predict_upload("\n".join([f"{HEADER},diagnosis date,flq,{header}", *rows]))
    assert predictions.status.tolist() == ["ok", "ok", "flq_result_known", "flq_result_known"]


def test_own_output_read_back_keeps_patient_from_starting():
    first_result = predict_upload(build_list("bdq", ["R", "S"]).replace("|", "\n"))
    assert predict_upload(first_result.to_csv(index=False)).action[0] in ("review", "refer")


def test_template_accepts_free_text_for_medicines_and_allergies():
    levels_by_name = {column.name: column.levels for column in get_template_columns(["bpalm"])}
    assert levels_by_name["medicines"] == levels_by_name["allergies"] == ()
