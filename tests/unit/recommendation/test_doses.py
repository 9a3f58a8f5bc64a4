"""Tests of doses, tablet counts and the monitoring calendar.

The expected values restate WHO's 2022 dosing tables, and are independent of clinical.toml.
"""

import datetime
import math
import re

import pandas as pd
import pytest

import tbmodel
from tbmodel.guideline.loader import load_guideline
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.prescription import build_prescription
from tbmodel.reporting.patient.patient_view import PatientView
from tbmodel.reporting.patient.prescription_messages import build_prescription_row, group_monitoring_dates
from tests.support.adjusted_models import build_adjusted_model

GUIDELINE = load_guideline()
MODEL = build_adjusted_model()
EPSILON = 0.001  # subtracted from the exclusive upper limit of a band
MAX_WEIGHT_KG = 250
MWF = "on Monday, Wednesday and Friday"
NO_DOSE = "See the national dosing table."
# A cell has the daily mg for each tablet strength in its header. "dt" is dispersible, and "-" is not used.
WEIGHT_TABLES = (
    """\
kg | Levofloxacin: 100 dt / 250 | Moxifloxacin: 100 dt / 400 | Linezolid: 150 dt / 600 | Cycloserine: 125 / 250
3 to <5 | 50 / 50 | 40 / 40 | 37.5 / - | 25 / 25
5 to <7 | 100 / 125 | 80 / 80 | 75 / 75 | 50 / 50
7 to <10 | 150 / 125 | 150 / 120 | 150 / 150 | 125 / 125
10 to <16 | 200 / 250 | 200 / 200 | 150 / 150 | 250 / 250
16 to <24 | 300 / 375 | 300 / 300 | 300 / 300 | 375 / 500
24 to <30 | - / 500 | 400 / 400 | 300 / 300 | 500 / 500
30 to <36 | - / 750 | 400 / 400 | 300 / 300 | 500 / 500
36 to <46 | - / 750 | 400 / 400 | 450 / 450 | 500 / 500
from 46 | - / 1,000 | - / 400 | - / 600 | - / 750""",
    """\
kg | Ethambutol: 100 dt / 400 | Pyrazinamide: 150 dt / 400 / 500 | Ethionamide: 125 dt / 250 | Isoniazid: 100 dt / 300
3 to <5 | 50 / 60 | 75 / 100 / 100 | 37.5 / - | 50 / -
5 to <7 | 100 / 120 | 150 / 200 / 250 | 87.5 / 75 | 100 / -
7 to <10 | 200 / 160 | 300 / 300 / 250 | 125 / 125 | 150 / -
10 to <16 | 300 / 240 | 450 / 400 / 500 | 250 / 250 | 200 / -
16 to <24 | 400 / 400 | 750 / 800 / 750 | 375 / 500 | 300 / 300
24 to <30 | - / 600 | - / 1,000 / 1,000 | 500 / 500 | 400 / 450
30 to <36 | - / 800 | - / 1,200 / 1,250 | 500 / 500 | 400 / 450
36 to <46 | - / 800 | - / 1,600 / 1,500 | 500 / 500 | 450 / 450
46 to <70 | - / 1,200 | - / 1,600 / 1,500 | - / 750 | - / 600
from 70 | - / 1,600 | - / 2,000 / 2,000 | - / 1,000 | - / 600""",
)
REGIMENS_BY_DRUG = {
    "levofloxacin": ["longer", "nine-month"],
    "moxifloxacin": ["longer", "nine-month"],
    "linezolid": ["longer", "nine-month"],
    "cycloserine": ["longer"],
    "ethambutol": ["nine-month"],
    "pyrazinamide": ["nine-month"],
    "ethionamide": ["nine-month"],
    "isoniazid": ["nine-month"],
    "bedaquiline": ["longer", "nine-month"],
    "delamanid": ["longer"],
    "clofazimine": ["longer", "nine-month"],
}
ANY_AGE = (0.1, 100)
# Drug, interval of weight in kg, interval of age in years, and dose. Each interval excludes its upper limit.
SCHEDULED_BANDS = [
    ("bedaquiline", (3, 10), (0.01, 0.25), f"30 mg once a day for 2 weeks, then 10 mg {MWF}"),
    ("bedaquiline", (3, 7), (0.25, 100), f"60 mg once a day for 2 weeks, then 20 mg {MWF}"),
    ("bedaquiline", (7, 16), (0.25, 0.5), f"60 mg once a day for 2 weeks, then 20 mg {MWF}"),
    ("bedaquiline", (7, 10), (0.5, 100), f"80 mg once a day for 2 weeks, then 40 mg {MWF}"),
    ("bedaquiline", (10, 16), (0.5, 100), f"120 mg once a day for 2 weeks, then 60 mg {MWF}"),
    ("bedaquiline", (10, 16), (0.01, 0.25), NO_DOSE),
    ("bedaquiline", (16, 30), ANY_AGE, f"200 mg once a day for 2 weeks, then 100 mg {MWF}"),
    ("bedaquiline", (30, MAX_WEIGHT_KG), ANY_AGE, f"400 mg once a day for 2 weeks, then 200 mg {MWF}"),
    ("delamanid", (3, 5), ANY_AGE, "25 mg once a day"),
    ("delamanid", (5, 10), (0.01, 0.25), "25 mg once a day"),
    ("delamanid", (5, 10), (0.25, 100), "25 mg twice a day"),
    ("delamanid", (10, 16), ANY_AGE, "25 mg twice a day"),
    ("delamanid", (16, 30), ANY_AGE, "50 mg in the morning and 25 mg in the evening"),
    ("delamanid", (30, 46), (0.1, 15), "50 mg twice a day"),
    ("delamanid", (30, 46), (15, 100), f"{NO_DOSE} Sources differ on this dose."),
    ("delamanid", (46, MAX_WEIGHT_KG), ANY_AGE, "100 mg twice a day"),
    ("clofazimine", (3, 5), ANY_AGE, "50 mg on Monday and Friday"),
    ("clofazimine", (5, 10), ANY_AGE, f"50 mg {MWF}"),
    ("clofazimine", (10, 24), ANY_AGE, "50 mg once a day"),
    ("clofazimine", (24, MAX_WEIGHT_KG), ANY_AGE, "100 mg once a day"),
]
START_DATE = datetime.date(2027, 1, 15)


def list_edges(interval):
    """Return the lowest and the highest value of the half-open `interval`."""
    return [interval[0], interval[1] - EPSILON]


def parse_weight_tables():
    """Yield `(drug, weight interval, doses)` per cell, where each dose is `(strength, is_dispersible, mg)`."""
    for table in WEIGHT_TABLES:
        headers, *rows = (line.replace(",", "").split(" | ") for line in table.splitlines())
        for band, *cells in rows:
            interval = (*map(int, re.findall(r"\d+", band)), MAX_WEIGHT_KG)[:2]
            for header, cell in zip(headers[1:], cells, strict=True):
                drug, formulations = header.lower().split(": ")
                pairs = zip(formulations.split(" / "), cell.split(" / "), strict=True)
                doses = {(int(tablet.split()[0]), "dt" in tablet, float(mg)) for tablet, mg in pairs if mg != "-"}
                yield pytest.param(drug, interval, doses, id=f"{drug} {band} kg")


def build_row(regimen, drug, weight, age):
    (prescribed,) = build_prescription(GUIDELINE, regimen, (drug,), weight, age)
    return build_prescription_row(prescribed, GUIDELINE.regimens[regimen])


def build_view(regimen, **answers):
    answers = {"age": 40, "weight": 60, "xpert_rif": "resistant", "sex": "male"} | answers
    return PatientView(assess_patient(MODEL, GUIDELINE, answers, regimen), 2)


@pytest.mark.parametrize(("drug", "weight_interval", "expected_doses"), list(parse_weight_tables()))
def test_daily_dose_of_each_formulation_at_band_edges(drug, weight_interval, expected_doses):
    for regimen in REGIMENS_BY_DRUG[drug]:
        for weight in list_edges(weight_interval):
            if (regimen, drug) == ("nine-month", "linezolid") and 30 <= weight < 46:
                assert build_row(regimen, drug, weight, 40).dose == f"{NO_DOSE} Sources differ on this dose."
                continue
            (prescribed,) = build_prescription(GUIDELINE, regimen, (drug,), weight, 40)
            phases = [(band, phase) for band in prescribed.bands for phase in band.give]
            doses = {(band.tablet, band.tablet in prescribed.table.dispersible, phase.mg) for band, phase in phases}
            assert doses == expected_doses, (regimen, weight)
            assert {(phase.schedule, phase.weeks) for _band, phase in phases} == {("once_a_day", None)}


@pytest.mark.parametrize(("drug", "weight_interval", "age_interval", "expected_dose"), SCHEDULED_BANDS)
def test_dose_and_schedule_at_weight_and_age_edges(drug, weight_interval, age_interval, expected_dose):
    for regimen in REGIMENS_BY_DRUG[drug]:
        for weight in list_edges(weight_interval):
            for age in list_edges(age_interval):
                assert build_row(regimen, drug, weight, age).dose == expected_dose, (regimen, weight, age)


@pytest.mark.parametrize(
    ("regimen", "results"),
    [
        ("longer", {"flq": "S"}),
        ("longer", {"flq": "R", "cs": "R"}),
        ("nine-month", {"flq": "S"}),
        ("nine-month", {"flq": "S", "eto": "R"}),
    ],
)
def test_list_doses_equal_band_doses_at_every_edge(regimen, results):
    """`predict` rounds weight and age down to a band edge, which must not change a dose."""
    weights = [edge - offset for edge in (3, 5, 7, 10, 16, 24, 30, 36, 46, 70) for offset in (0, EPSILON)]
    ages = [0, 0.01, *(edge - offset for edge in (0.25, 0.5, 15) for offset in (0, EPSILON))]
    patients = pd.MultiIndex.from_product([weights, ages], names=["weight", "age"]).to_frame(index=False)
    table = tbmodel.predict(MODEL.bundle, patients.assign(**results), regimen=regimen)
    for (weight, age), drugs, doses in zip(patients.to_numpy(), table.drugs, table.doses, strict=True):
        assert drugs, (weight, age)
        for drug, entry in zip(drugs.split(";"), doses.split(";"), strict=True):
            dose = build_row(regimen, drug, weight, age).dose
            assert entry == f"{drug} {dose}" if " mg" in dose else not re.search(r"\d", entry), (weight, age)


@pytest.mark.parametrize(("age", "weight"), [(14, 35), (40, 60), (80, 120), (40, None)])
def test_bpalm_doses_do_not_depend_on_weight(age, weight):
    # The DAK's 1,200 mg of linezolid is an error.
    assert build_view("bpalm", age=age, weight=weight).prescription_rows == [
        (
            "Bedaquiline",
            f"400 mg once a day for 2 weeks, then 200 mg {MWF}",
            "4 × 100 mg, then 2 × 100 mg",
            "26 weeks",
            "Or 200 mg once a day for 8 weeks, then 100 mg once a day (2 × 100 mg, then 1 × 100 mg).",
        ),
        ("Pretomanid", "200 mg once a day", "1 × 200 mg", "26 weeks", ""),
        ("Linezolid", "600 mg once a day", "1 × 600 mg", "26 weeks", ""),
        ("Moxifloxacin", "400 mg once a day", "1 × 400 mg", "26 weeks", ""),
    ]


def test_bdllfxc_has_adult_doses_for_bedaquiline_and_linezolid_only():
    assert [(row.drug, row.dose) for row in build_view("bdllfxc").prescription_rows] == [
        ("Bedaquiline", f"400 mg once a day for 2 weeks, then 200 mg {MWF}"),
        ("Delamanid", f"{NO_DOSE} Schedule: twice a day for 8 weeks, then once a day for 16 weeks."),
        ("Linezolid", "600 mg once a day"),
        ("Levofloxacin", NO_DOSE),
        ("Clofazimine", NO_DOSE),
    ]
    assert build_row("bdllfxc", "bedaquiline", 60, 14).dose.startswith("400 mg")
    assert build_row("bdllfxc", "linezolid", 60, 18).dose == "600 mg once a day"
    assert build_row("bdllfxc", "linezolid", 60, 18 - EPSILON).dose == NO_DOSE


@pytest.mark.parametrize(
    ("regimen", "weight", "age"),
    [
        ("bpalm", 60, 14 - EPSILON),
        ("bpalm", 60, math.nan),
        ("bdllfxc", 60, 14 - EPSILON),
        ("bdllfxc", 60, math.nan),
        ("modified-nine-month", 60, 40),
        ("modified-nine-month", 20, 6),
        ("nine-month", 3 - EPSILON, 0.1),
        ("nine-month", math.nan, 40),
        ("longer", 3 - EPSILON, 0.1),
        ("longer", math.nan, 40),
    ],
)
def test_no_drug_has_dose_without_source(regimen, weight, age):
    for drug in GUIDELINE.drugs:
        row = build_row(regimen, drug, weight, age)
        assert "mg" not in row.dose + row.tablets + row.alternatives, drug


@pytest.mark.parametrize(
    ("drug", "weight", "age"),
    [("bedaquiline", 6, 0), ("bedaquiline", 12, math.nan), ("delamanid", 6, 0), ("delamanid", 40, math.nan)],
)
def test_age_dependent_dose_requires_exact_age(drug, weight, age):
    assert build_row("longer", drug, weight, age).dose.startswith("Give the age")


@pytest.mark.parametrize(
    ("regimen", "drug", "weight", "expected_tablets"),
    [
        ("longer", "bedaquiline", 12, "6 × 20 mg dispersible, then 3 × 20 mg dispersible"),
        ("longer", "bedaquiline", 20, "2 × 100 mg, then 1 × 100 mg"),
        ("longer", "delamanid", 12, "1 × 25 mg dispersible"),
        ("longer", "delamanid", 20, "2 × 25 mg dispersible in the morning and 1 × 25 mg dispersible in the evening"),
        ("longer", "delamanid", 60, "2 × 50 mg"),
        ("longer", "clofazimine", 20, "1 × 50 mg"),
        ("longer", "clofazimine", 60, "1 × 100 mg"),
        ("longer", "levofloxacin", 60, "4 × 250 mg"),
        (
            "longer",
            "levofloxacin",
            8,
            "1 × 100 mg dispersible, plus 5 mL from another tablet dispersed in 10 mL of water",
        ),
        ("longer", "linezolid", 4, "2.5 mL from one 150 mg dispersible tablet dispersed in 10 mL of water"),
        ("longer", "cycloserine", 4, "2 mL from one 125 mg tablet dispersed in 10 mL of water"),
        ("longer", "cycloserine", 60, "3 × 250 mg"),
        ("nine-month", "ethionamide", 6, "7 mL from one 125 mg dispersible tablet dispersed in 10 mL of water"),
        ("nine-month", "ethambutol", 25, "1 × 400 mg, plus 5 mL from another tablet dispersed in 10 mL of water"),
        ("nine-month", "isoniazid", 4, "5 mL from one 100 mg dispersible tablet dispersed in 10 mL of water"),
        ("nine-month", "pyrazinamide", 70, "4 × 500 mg"),
    ],
)
def test_tablet_count_equals_dose_over_strength(regimen, drug, weight, expected_tablets):
    assert build_row(regimen, drug, weight, 2).tablets == expected_tablets


def test_bedaquiline_has_no_100_mg_alternative_from_10_to_16_kg():
    # The DAK's 12 mL of a 10 mL solution is an error.
    assert build_row("longer", "bedaquiline", 12, 2).alternatives == ""


@pytest.mark.parametrize(
    ("regimen", "drug", "expected_duration"),
    [
        ("bdllfxc", "bedaquiline", "24 weeks"),
        ("nine-month", "bedaquiline", "6 months"),
        ("nine-month", "linezolid", "2 months"),
        ("nine-month", "clofazimine", "9 months"),
        ("longer", "levofloxacin", "18 to 20 months"),
    ],
)
def test_drug_duration(regimen, drug, expected_duration):
    assert build_row(regimen, drug, 60, 40).duration == expected_duration


def test_dose_notes_depend_on_weight_and_age():
    assert "paediatric expert" in build_view("longer", age=0.3, weight=5 - EPSILON).dose_notes
    assert "paediatric expert" not in build_view("longer", age=0.3, weight=5).dose_notes
    assert "Weigh children monthly" in build_view("longer", age=9, weight=25).dose_notes
    assert "Weigh children monthly" not in build_view("longer").dose_notes
    assert build_view("longer").render_printout().count("No clinician has reviewed these doses") == 1


def compute_dates_by_test(regimen, start_date=START_DATE, **answers):
    groups = group_monitoring_dates(build_view(regimen, **answers).recommendation, GUIDELINE, start_date)
    return {test: dates for dates, tests in groups for test in tests.split("; ")}


def list_month_dates(months):
    """Return START_DATE plus each of `months`."""
    return [datetime.date(2027 + month // 12, month % 12 + 1, 15) for month in months]


def test_bpalm_monitoring_dates():
    monthly_dates = list_month_dates(range(1, 7))
    week_2_date = datetime.date(2027, 1, 29)
    week_26_date = datetime.date(2027, 7, 16)
    assert compute_dates_by_test("bpalm") == {
        "Smear and culture": [*monthly_dates, week_26_date, *list_month_dates([12, 18])],
        "From this date, repeat the susceptibility tests if a smear or culture is positive": list_month_dates([4]),
        "Haemoglobin, neutrophils and platelets": monthly_dates,
        "Liver enzymes and bilirubin": [week_2_date, *monthly_dates],
        "ECG": [week_2_date, *monthly_dates],
        "Neuropathy screen": monthly_dates,
        "Visual acuity and colour vision": monthly_dates,
    }


def test_nine_month_monitoring_dates():
    monthly_dates = list_month_dates(range(1, 10))
    assert compute_dates_by_test("nine-month", flq="susceptible") == {
        "Smear and culture": monthly_dates,
        "From this date, repeat the susceptibility tests if a smear or culture is positive": list_month_dates([6]),
        "ECG": [datetime.date(2027, 1, 29), *monthly_dates],
        "Visual acuity and colour vision": monthly_dates,
        "TSH": list_month_dates([3, 6, 9]),
    }


def test_ecg_is_monthly_with_delamanid():
    assert compute_dates_by_test("bdllfxc")["ECG"] == list_month_dates(range(1, 7))


def test_monthly_dates_are_clamped_to_month_end_without_drift():
    dates = compute_dates_by_test("longer", datetime.date(2027, 1, 31))["Smear and culture"]
    assert len(dates) == 18
    assert dates[:2] == [datetime.date(2027, 2, 28), datetime.date(2027, 3, 31)]
    assert dates[12] == datetime.date(2028, 2, 29)


def test_checklist_has_baseline_tests_until_their_values_are_known():
    blood_count = "Haemoglobin, neutrophils and platelets."
    unconditional_tests = {
        "Liver enzymes and bilirubin.",
        "Potassium, calcium and magnesium: correct them.",
        "Neuropathy screen.",
        "Visual acuity and colour vision.",
    }
    conditional_tests = {"Pregnancy test.", blood_count, "ECG."}
    assert unconditional_tests | conditional_tests <= set(build_view("bpalm", sex="female").checklist)
    assert blood_count in build_view("bpalm", haemoglobin=13).checklist
    checklist = set(build_view("bpalm", haemoglobin=13, neutrophils=3, platelets=200, qtcf=400).checklist)
    assert unconditional_tests <= checklist
    assert not conditional_tests & checklist
