"""Tests that text which is suspicious by its words, header or sheet still holds once the ordinary texts are cleared."""

import pytest

from tbmodel.errors import InputError
from tbmodel.tables.reader import Upload
from tests.support.predictions import format_outcomes, predict_after_clearing_ordinary_texts, predict_upload
from tests.support.registers import build_workbook

BASE_HEADER = "id,age,previously_treated"
TWO_PATIENTS = f"{BASE_HEADER}|P1,50,no|P2,51,no"


def build_upload(**sheets):
    """Return a workbook with one sheet per keyword. "|" separates rows, and "," separates cells."""
    grids = {sheet_name: [row.split(",") for row in rows.split("|")] for sheet_name, rows in sheets.items()}
    return Upload("list.xlsx", build_workbook(grids))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (f"{BASE_HEADER},Risk factors,|,,,Diabetes,Contact with XDR|P1,50,no,no,yes|P2,51,no,,", "review model"),
        (f"{BASE_HEADER},Classification,|,,,MDR,pre-XDR|P1,50,no,,1|P2,51,no,,", "review model"),
        (f"{BASE_HEADER},Lfx,|,,,MGIT,LJ|P1,50,no,,R|P2,51,no,,", "DLM model"),
        (f",,,Fluoroquinolone resistance,|{BASE_HEADER},LPA,MGIT|P1,50,no,,yes|P2,51,no,,", "review model"),
        (f",,,Previous fluoroquinolone use,|{BASE_HEADER},Yes/No,Months|P1,50,no,yes,6|P2,51,no,,", "review model"),
        (f"{BASE_HEADER},Source case DST,|,,,Rif,Lfx|P1,50,no,R,R|P2,51,no,,", "review model"),
        (f",,,Previous episode DST,|{BASE_HEADER},Rif,Lfx|P1,50,no,R,R|P2,51,no,,", "review model"),
        (f"{BASE_HEADER},Lfx 2019|P1,50,no,R|P2,51,no,", "review model"),
        (f"List of pre-XDR TB patients (FQ resistant) 2024,,|{TWO_PATIENTS}", "review review"),
        (f"MDR/XDR-TB register,,|{TWO_PATIENTS}", "model model"),
        (f"Second-line TB treatment register,,|{TWO_PATIENTS}", "model model"),
        (f"Patients awaiting FLQ DST,,|{TWO_PATIENTS}", "model model"),
        (f"{BASE_HEADER}|Pre-XDR-TB,,|P1,50,no|MDR-TB,,|P2,51,no", "review review review review"),
        (f"{BASE_HEADER}|P1*,50,no|P2,51,no|* resistant to levofloxacin,,", "review review review"),
        (f"{TWO_PATIENTS}|P2 is Lfx resistant,,", "review review review"),
        (f"{BASE_HEADER},Lfx|P1,50,no,|,50,no,R|P2,51,no,", "review DLM model"),
        (f"{BASE_HEADER},Lfx|P1,50,no,|-//-,50,no,R|P2,51,no,", "review DLM model"),
        (f"{BASE_HEADER},Lfx|MD 001,50,no,|MD2,51,no,|MD001,50,no,R", "review model DLM"),
        (f"{BASE_HEADER},RR-TB|P1,50,no,-|P2,51,no,", "review model"),
        (f"{BASE_HEADER},gyrA WT3|P1,50,no,-|P2,51,no,+", "review review"),
        (f"{BASE_HEADER},INH,R,EMB|P1,50,no,1,0,0|P2,51,no,,,", "review model"),
        (f"{BASE_HEADER},Lfx|P1,50,no,У|P2,51,no,", "DLM model"),
        (f"{BASE_HEADER},Xpert XDR|P1,50,no,FLQ Resistance DETECTED|P2,51,no,", "DLM model"),
    ],
)
def test_labels_apply_equally_to_csv_and_workbook(rows, expected):
    for content in (rows.replace("|", "\n"), build_upload(Patients=rows)):
        assert format_outcomes(predict_after_clearing_ordinary_texts(content)) == expected


@pytest.mark.parametrize(
    ("sheet_name", "rows"),
    [
        ("FQ resistant", "id|P1"),
        ("pre-XDR", "id,date|P1,2024-01-05"),
        ("Previous FQ use", "id,weeks|P1,22"),
        ("Contacts", "id,Lfx|P1,R"),
        ("Sheet2", "id,contact name,Lfx|P1,Ion,R"),
        ("Lab", "Card,RIF|P-1,S"),
        ("Lab", "id,Lfx|P2,|P01,R"),
        ("Lab", "id,Lfx|P2,|Р1,R"),
    ],
)
def test_secondary_sheet_flags_only_the_matching_patient(sheet_name, rows):
    upload = build_upload(Patients=TWO_PATIENTS, **{sheet_name: rows})
    assert format_outcomes(predict_upload(upload)) == "review model"
    assert format_outcomes(predict_upload(upload, columns={"ignore": [sheet_name]})) == "model model"


@pytest.mark.parametrize(
    "rows",
    [
        "Drug,P1,P2|Lfx,R,",
        "P1 is resistant to Lfx",
        "P1 Levo R||id,age",
    ],
)
def test_sheet_that_cannot_be_joined_holds_every_patient(rows):
    upload = build_upload(Patients=TWO_PATIENTS, Lab=rows)
    assert format_outcomes(predict_after_clearing_ordinary_texts(upload)) == "review review"


@pytest.mark.parametrize(
    "rows",
    ["Card,Xpert|P1,MTB DETECTED; Rif Resistance NOT DETECTED", "Card,Comment|P1,pre-XDR|2001,ok|2002,ok", "P1,Levo R"],
)
def test_sheet_with_unusual_id_header_holds_its_patient(rows):
    upload = build_upload(Patients=TWO_PATIENTS, Lab=rows)
    assert predict_after_clearing_ordinary_texts(upload).status[0] == "needs_review"


def test_title_in_an_unknown_script_holds_every_patient():
    assert format_outcomes(predict_upload(build_upload(Patients=f"喹诺酮耐药患者|{TWO_PATIENTS}"))) == "review review"


def test_sheet_name_flags_all_rows_unless_ignored():
    upload = build_upload(**{"pre-XDR": TWO_PATIENTS})
    assert format_outcomes(predict_upload(upload)) == "review review"
    assert format_outcomes(predict_upload(upload, columns={"ignore": ["pre-XDR"]})) == "model model"


def test_ambiguous_sheet_error_suggests_no_sheet_name():
    with pytest.raises(InputError, match='sheet = "…"'):
        predict_upload(build_upload(One=TWO_PATIENTS, Two=TWO_PATIENTS))


FLAGGED_REMARKS = [
    "МБТ+ Риф-",
    "Риф (-)",
    "failed BPaLM",
    "on BPaLM for 3 months in 2023",
    "treated for MDR-TB in 2021",
    "relapse after MDR regimen",
    "лечился от МЛУ в 2020",
    "fracaso esquema MDR",
    "échec schéma court TB-MR",
    "чувствительность сохранена",
    "sensibilitate păstrată",
    "R sens",
    "TB pharmacosensible",
    "INH mono",
    "Нрез-ТБ",
    "M. avium",
    "микобактериоз",
    "micobacteria no tuberculosa",
    "пре-РРТБ",
    "TBUR",
    "on second line",
    "failed shorter regimen",
    "MDR treatment 2019",
    "лечился по IV режиму",
    "tratat MDR",
    "моно",
]
PRIOR_TREATMENT_HEADERS = [
    "Ранее получал препараты 2 ряда",
    "Лечение ПТП II ряда в прошлом",
    "Лечился препаратами резервного ряда",
    "Отримував препарати ІІ ряду",
    "Tratament anterior linia 2",
    "Tratamiento previo 2a línea",
    "Previous BPaLM",
    "Traitement antérieur 2e ligne",
]


@pytest.mark.parametrize(
    ("header", "flagged_value"),
    [
        *(("Remarks", remark) for remark in FLAGGED_REMARKS),
        *((header, "yes") for header in PRIOR_TREATMENT_HEADERS),
        ("GeneXpert", "MTB+ RIF-"),
        ("Previous regimen", "BPaLM"),
        ("Type of TB", "DS"),
        ("Type of TB", "H mono/poly"),
        ("Resistance pattern", "INH"),
        ("Date FQ resistance confirmed", "2024-01-05"),
        ("Mfx resistance detected (if tested)", "yes"),
        ("Lfx MIC code", "16"),
        ("Pregnancy suspected at visit", "yes"),
        ("FQ resistance absent", "no"),
        ("FQ resistance excluded", "no"),
        ("FQ resistance ruled out", "no"),
        ("Eligible for FQ treatment", "no"),
        ("Address", "Lev resistant"),
        ("DST method", "Lfx R"),
        ("MDR register no", "XDR"),
    ],
)
def test_alternative_phrasings_are_suspicious(header, flagged_value):
    text = f"{BASE_HEADER},{header}\nA,60,no,{flagged_value}\nB,61,no,"
    assert format_outcomes(predict_after_clearing_ordinary_texts(text)) == "review model"
