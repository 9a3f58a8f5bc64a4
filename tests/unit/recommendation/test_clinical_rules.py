"""Table-driven tests of the shipped clinical rules; each row of clinical_rules.md is one test case."""

import html
from pathlib import Path

import pytest

import tbmodel
from tbmodel.data.schema.columns import ELIGIBILITY_COLUMNS, FINDING_COLUMNS, SUSPICION_COLUMNS
from tbmodel.guideline.loader import load_guideline
from tbmodel.guideline.schema import FIRST_OPEN
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.reporting.patient.patient_view import PatientView
from tests.support.adjusted_models import build_adjusted_model

MODEL = build_adjusted_model()
DEFAULT_ANSWERS = {
    "age": 40,
    "sex": "female",
    "medicines": "none",
    "allergies": "none",
    "xpert_rif": "resistant",
    **{column.name: "no" for column in (*SUSPICION_COLUMNS, *ELIGIBILITY_COLUMNS, *FINDING_COLUMNS)},
}
ELIGIBILITY_BY_CELL = {"yes": "eligible", "longer?": "eligible", "check": "check_first", "no": "not_eligible"}
DRUGS_BY_ABBREVIATION = {
    "B": "bedaquiline",
    "C": "clofazimine",
    "Cs": "cycloserine",
    "D": "delamanid",
    "E": "ethambutol",
    "Eto": "ethionamide",
    "H": "isoniazid",
    "L": "linezolid",
    "Lfx": "levofloxacin",
    "M": "moxifloxacin",
    "Pa": "pretomanid",
    "Z": "pyrazinamide",
}


def split_cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def parametrize_table_rows(header):
    """Return a decorator that parametrises `row` over every Markdown table that has the column `header`."""
    rows = []
    for block in Path(__file__).with_name("clinical_rules.md").read_text("utf-8").split("\n\n"):
        lines = [split_cells(line) for line in block.splitlines()]
        if header in lines[0]:
            rows += [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
    assert rows
    return pytest.mark.parametrize("row", rows, ids=lambda row: f"{row.get('Planned', '')} {row['Patient']}")


def parse_answers(row):
    """Return DEFAULT_ANSWERS, overridden by the `name: value` pairs in the row's Patient cell."""
    answers = dict(DEFAULT_ANSWERS)
    for pair in filter(None, row["Patient"].split(", ")):
        name, text = pair.split(": ")
        if text == "?":
            answers[name] = ""
        else:
            answers[name] = float(text) if text[0].isdigit() else text
    return answers


def build_view(row):
    assessment = assess_patient(MODEL, load_guideline(), parse_answers(row), row["Planned"] or FIRST_OPEN)
    return PatientView(assessment, 2.5)


@parametrize_table_rows("bpalm")
def test_eligibility_matches_rule_table(row):
    recommendation = tbmodel.recommend(MODEL.bundle, parse_answers(row))
    cells = {regimen: cell for regimen, cell in row.items() if regimen != "Patient"}
    actual = [(key, option.openness, bool(option.concerns)) for key, option in recommendation.eligibility.items()]
    assert actual == [(key, ELIGIBILITY_BY_CELL[cell], cell == "longer?") for key, cell in cells.items()]
    expected_regimen = next((key for key, cell in cells.items() if cell != "no"), "")
    assert recommendation.preferred_regimen == expected_regimen
    expected_actions = {"yes": "start", "check": "check_first", "longer?": "review"}
    assert recommendation.action == (expected_actions[cells[expected_regimen]] if expected_regimen else "refer")


@parametrize_table_rows("Drugs")
def test_treatment_plan_matches_rule_table(row):
    regimen = row["Planned"] or None
    recommendation = tbmodel.recommend(
        MODEL.bundle, parse_answers(row), float(row["λ"]), setting="own", regimen=regimen
    )
    expected_drugs = {DRUGS_BY_ABBREVIATION[abbreviation] for abbreviation in row["Drugs"].split()}
    assert recommendation.status == row["Status"]
    assert recommendation.action == row["Action"]
    assert recommendation.choice == row["Choice"]
    assert bool(recommendation.risk) == bool(row["Risk"])
    assert set(recommendation.drugs) == expected_drugs

    # Every drug has a caution, and every caution concerns one of the drugs.
    drugs_by_caution = [set(load_guideline().cautions[key].drugs) for key in recommendation.cautions]
    assert expected_drugs <= set().union(*drugs_by_caution)
    assert all(drugs & expected_drugs for drugs in drugs_by_caution)


@parametrize_table_rows("Says")
def test_printout_text_matches_rule_table(row):
    text = html.unescape(build_view(row).render_printout().split("</style>")[1])
    assert [phrase for phrase in row["Says"].split("; ") if phrase not in text] == []
    assert [phrase for phrase in row["Does not say"].split("; ") if phrase in text] == []


@parametrize_table_rows("Warning")
def test_headline_warning_matches_rule_table(row):
    headline = build_view(row).headline
    assert headline.text.startswith("Start")
    assert row["Warning"] in headline.detail
    assert row["Warning"] not in build_view(row | {"Patient": ""}).headline.detail
