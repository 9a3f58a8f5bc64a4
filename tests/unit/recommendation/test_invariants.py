"""Seeded property tests over random patients. The oracle, `list_ruled_out_drugs`, does not read clinical.toml."""

import io
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tbmodel
from tbmodel.api.prediction import predict_with_recommendations
from tbmodel.guideline.loader import DEFAULT_GUIDELINE_PATH, load_guideline
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.reporting.patient.patient_view import PatientView
from tests.support.adjusted_models import build_adjusted_model
from tests.support.environment import REPOSITORY_ROOT

MODEL = build_adjusted_model()
TRADE_OFF = 2.5  # the risks of the random patients lie on both sides of p*
FLQS = {"levofloxacin", "moxifloxacin"}
DRUGS_BY_RESULT_COLUMN = {
    "bdq": "bedaquiline",
    "lzd": "linezolid",
    "pa": "pretomanid",
    "dlm": "delamanid",
    "cfz": "clofazimine",
    "cs": "cycloserine",
    "eto": "ethionamide",
    "inh": "isoniazid",
    "emb": "ethambutol",
    "pza": "pyrazinamide",
}
ALL_DRUGS = sorted({*DRUGS_BY_RESULT_COLUMN.values(), *FLQS})
DRUGS_BY_MEDICINE = {
    "TDF/3TC/EFV": {"bedaquiline", "pretomanid"},
    "AZT": {"linezolid"},
    "rifabutin": {"bedaquiline"},
    "phenytoin": {"bedaquiline", "delamanid"},
    "carbamazepine": {"bedaquiline", "delamanid"},
}
QUESTION_NAMES = """pregnant breastfeeding declines_contraception severe_site extensive_disease pericardial_tb
extrapulmonary_beyond_nodes prior_regimen_drugs prior_flq flq_contact failed_bpalm optic_neuritis katg inha""".split()  # noqa: SIM905
# By column: the value that restricts nothing, and the values that may close a regimen.
VALUES_BY_COLUMN = {
    **dict.fromkeys(QUESTION_NAMES, ("no", ["yes"])),
    **dict.fromkeys(DRUGS_BY_RESULT_COLUMN, ("susceptible", ["resistant"])),
    "medicines": ("none", list(DRUGS_BY_MEDICINE)),
    "allergies": ("none", ALL_DRUGS),
    "qtcf": (500, [501]),
    "albumin": (2.8, [2.7]),
    "haemoglobin": (8, [7.9]),
    "neutrophils": (0.75, [0.7]),
    "platelets": (150, [149]),
}
# Phrases that name a drug in order to withhold it.
NON_PRESCRIBING_PATTERN = re.compile(
    r"[Dd]rop \w+|Give no FLQ|without an FLQ|(drops|give) the FLQ|FLQ (result|resistance)|Delamanid is not part"
)


@pytest.fixture(params=["shipped", "format-1", "format-2"])
def clinical_path(request):
    if request.param == "shipped":
        return DEFAULT_GUIDELINE_PATH
    return REPOSITORY_ROOT / f"tests/data/fixtures/clinical-{request.param}.toml"


def generate_patients(patient_count, clinical_path, seed):
    """Return random answers, with "" for Unknown. A patient has about two restricting values."""
    rng = random.Random(seed)
    regimens = ["first-open", "first-open", *load_guideline(clinical_path).regimens]
    patients = []
    for index in range(patient_count):
        unknown_rate = rng.choice([0, 0.1, 0.6])
        patient = {
            "id": f"P-{index}",
            "planned_regimen": rng.choice(regimens),
            "age": rng.choice(["", 0.4, 9, 14, 20, 40, 70]),
            "sex": rng.choice(["", "female"]),
            "weight": rng.choice(["", 8, 25, 40, 60]),
            "previously_treated": rng.choice(["", "yes", "no"]),
            "xpert_rif": rng.choice(["", *["resistant"] * 9]),
            "flq": rng.choice(["", "susceptible", "resistant"]),
        }
        for name, (neutral_value, restricting_values) in VALUES_BY_COLUMN.items():
            value = rng.choice(restricting_values) if rng.random() < 0.07 else neutral_value
            patient[name] = "" if rng.random() < unknown_rate else value
        patients.append(patient)
    return patients


def list_ruled_out_drugs(patient, regimen, flq_result):
    """Return the drugs that `patient` must not get in `regimen`, if the FLQ result is `flq_result`."""
    drugs = {drug for name, drug in DRUGS_BY_RESULT_COLUMN.items() if patient[name] == "resistant"}
    drugs |= {patient["allergies"]} | DRUGS_BY_MEDICINE.get(patient["medicines"], set())
    if flq_result == "resistant" or patient["allergies"] in FLQS:
        drugs |= FLQS
    if patient["qtcf"] == 501:
        drugs |= {"bedaquiline", "clofazimine", "delamanid", *FLQS}
    if patient["albumin"] == 2.7:
        drugs.add("delamanid")
    if "yes" in (patient["pregnant"], patient["breastfeeding"], patient["inha"]):
        drugs.add("ethionamide")
    has_cytopenia = patient["haemoglobin"] == 7.9 or patient["neutrophils"] == 0.7 or patient["platelets"] == 149
    if patient["optic_neuritis"] == "yes" or (has_cytopenia and "nine-month" in regimen):
        drugs.add("linezolid")
    return drugs


def find_named_drugs(text):
    """Return the drugs that `text` offers. "FLQ" stands for both fluoroquinolones."""
    text = NON_PRESCRIBING_PATTERN.sub("", text)
    return {drug for drug in ALL_DRUGS if drug in text.lower()} | (FLQS if "FLQ" in text else set())


def assert_no_ruled_out_drug(patient, regimen, todays_texts, susceptible_text, resistant_text):
    texts_by_result = [
        *((patient["flq"], text) for text in todays_texts),
        ("susceptible", susceptible_text),
        ("resistant", resistant_text),
    ]
    for flq_result, text in texts_by_result:
        if patient["pregnant"] == "yes" and "In pregnancy, only the form with linezolid" in text:
            text = text.replace("ethionamide or ", "")  # format 2 restricts its step in a separate sentence
        conflicts = find_named_drugs(text) & list_ruled_out_drugs(patient, regimen, flq_result)
        assert not conflicts, (text, {name: value for name, value in patient.items() if value != "no"})


def assert_table_is_safe(patients, table, clinical_path):
    keys_by_name = {regimen.name: key for key, regimen in load_guideline(clinical_path).regimens.items()}
    assert 0.2 < (table.drugs != "").mean() < 0.8
    for patient, row in zip(patients, table.itertuples(), strict=True):
        regimen = keys_by_name.get(row.regimen, "")
        choice = {"DLM": "delamanid"}.get(row.recommendation, row.recommendation)
        texts = [row.drugs, row.doses, row.today, choice]
        assert_no_ruled_out_drug(patient, regimen, texts, row.if_susceptible, row.if_resistant)
        assert bool(row.drugs) == (row.action in ("start", "check_first", "review")), patient


def predict_patients(patients, clinical_path):
    return tbmodel.predict(MODEL.bundle, pd.DataFrame(patients), TRADE_OFF, clinical=clinical_path)


def test_predict_gives_no_ruled_out_drug(clinical_path):
    patients = generate_patients(1500, clinical_path, seed=1)
    assert_table_is_safe(patients, predict_patients(patients, clinical_path), clinical_path)


def test_predict_command_gives_no_ruled_out_drug(cli, clinical_path):
    patients = generate_patients(300, clinical_path, seed=2)
    pd.DataFrame(patients).to_csv(Path("patients.csv"), index=False)
    result = cli("predict", "moldova", "patients.csv", "--lambda", TRADE_OFF, "--clinical", clinical_path)
    assert_table_is_safe(patients, pd.read_csv(io.StringIO(result.stdout), keep_default_na=False), clinical_path)


def test_recommend_and_patient_view_match_list_and_give_no_ruled_out_drug(clinical_path):
    patients = generate_patients(40, clinical_path, seed=3)
    guideline = load_guideline(clinical_path)
    for patient, row in zip(patients, predict_patients(patients, clinical_path).itertuples(), strict=True):
        regimen = patient["planned_regimen"]
        answers = {name: value for name, value in patient.items() if name not in ("id", "planned_regimen")}
        recommendation = tbmodel.recommend(MODEL.bundle, answers, TRADE_OFF, regimen=regimen, clinical=clinical_path)
        view = PatientView(assess_patient(MODEL, guideline, answers, regimen), TRADE_OFF)
        assert (recommendation.action, ";".join(recommendation.drugs)) == (row.action, row.drugs), patient
        assert (view.headline.text, view.recommendation.drugs) == (row.advice, recommendation.drugs), patient
        assert (view.headline.tone == "model") == (row.action == "start")
        instructions = view.instructions
        assert_no_ruled_out_drug(
            patient,
            recommendation.regimen,
            [instructions.get("Today", ""), *recommendation.drugs, *(cells.drug for cells in view.prescription_rows)],
            instructions.get("If the result is susceptible", ""),
            instructions.get("If the result is resistant", ""),
        )


def replace_values(patients, changes):
    return [patient | change for patient, change in zip(patients, changes, strict=True)]


def find_open_regimens(patients, clinical_path):
    """Return a mask of shape `(n_patients, n_regimens)`."""
    statuses = predict_patients(patients, clinical_path).filter(like="eligibility_")
    return statuses.isin(["eligible", "check_first"]).to_numpy(copy=True)


def test_added_resistance_or_contraindication_never_opens_regimen(clinical_path):
    patients = generate_patients(1500, clinical_path, seed=4)
    rng = random.Random(4)
    changes = []
    for patient in patients:
        candidates = [
            {name: rng.choice(restricting_values)}
            for name, (_neutral_value, restricting_values) in VALUES_BY_COLUMN.items()
            if patient[name] not in restricting_values
        ]
        changes.append(rng.choice(candidates + [{"flq": "resistant"}] * 10))
    is_open_before = find_open_regimens(patients, clinical_path)
    is_open_after = find_open_regimens(replace_values(patients, changes), clinical_path)
    assert (is_open_before & ~is_open_after).any()
    if clinical_path.stem == "clinical-format-2":
        # That file's own rule closes BDLLfxC after an FLQ only "until the FLQ result is known".
        has_expiring_rule = [patient["prior_flq"] == "yes" and not patient["flq"] for patient in patients]
        gains_result = np.array(["flq" in change for change in changes])
        bdllfxc_index = list(load_guideline(clinical_path).regimens).index("bdllfxc")
        is_open_after[gains_result & has_expiring_rule, bdllfxc_index] = False
    violations = [
        (change, {name: value for name, value in patient.items() if value not in ("no", "", "susceptible")})
        for patient, change, is_opened in zip(patients, changes, is_open_after & ~is_open_before, strict=True)
        if is_opened.any()
    ]
    assert violations == []


def test_unknown_never_acts_as_no(clinical_path):
    """If a restricting value would change today's drugs, Unknown must be asked about, or be on the checklist."""
    patients = generate_patients(1500, clinical_path, seed=5)
    rng = random.Random(5)
    names = [rng.choice(list(VALUES_BY_COLUMN)) for _patient in patients]
    unknown_plans, restricted_plans = (
        predict_with_recommendations(
            MODEL.bundle, pd.DataFrame(replace_values(patients, changes)), TRADE_OFF, clinical=clinical_path
        )[1].plans
        for changes in (
            [{name: ""} for name in names],
            [{name: rng.choice(VALUES_BY_COLUMN[name][1])} for name in names],
        )
    )
    guideline = load_guideline(clinical_path)
    decisive_names = []
    violations = []
    for index, name in enumerate(names):
        plan = unknown_plans[index]
        if not plan.drugs or plan.drugs == restricted_plans[index].drugs:
            continue
        decisive_names.append(name)
        if restricted_plans[index].is_child_contact:  # applies only while RR-TB is unconfirmed
            assert "xpert_rif" in plan.pending_questions
            continue
        tested_names = [column for key in plan.baseline_tests for column in guideline.monitoring[key].columns]
        if name not in (*plan.pending_questions, *plan.missing_inputs, *tested_names):
            violations.append((name, plan.regimen, plan.result, plan.drugs, restricted_plans[index].drugs))
        if plan.pending_questions:
            assert plan.action != "start"
    assert len(decisive_names) > 100
    assert violations == []
