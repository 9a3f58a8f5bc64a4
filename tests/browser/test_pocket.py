"""The pocket page, run offline in Chromium, against the Python API."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tbmodel
from tbmodel.api.prediction import predict_with_recommendations
from tbmodel.data.schema.columns import (
    ALLERGIES,
    DISPLAYED_LEVELS,
    DRUG_RESULT_COLUMNS,
    FLQ_DRUGS,
    MEDICINES,
    RESULT_LEVELS,
    YES_NO,
)
from tbmodel.data.schema.medicines import list_selectable_levels
from tbmodel.guideline.loader import load_guideline
from tbmodel.language import speaking
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.reporting.patient.prescription_messages import build_prescription_row
from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population
from tests.support.browser.driver import PHONE_VIEWPORT
from tests.support.drug_results import simulate_result_register
from tests.support.registers import FAST_TRAINING_OPTIONS

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "data" / "fixtures"
# Fills the form from each row and returns the displayed results, under the column names of `tbmodel.predict`.
# A cell is an option index, the text of a number, or for a list `[option index, ...levels]`.
EVALUATE_PATIENTS_SCRIPT = """({names, rows}) => {
    const form = document.forms[0];
    const fields = names.map(name => form.elements[name]);
    const checkboxes = [...form.querySelectorAll('[type=checkbox]')];
    const getText = name => form.querySelector(`[data-text=${name}]`).textContent;
    const getItems = name => [...form.querySelector(`[data-list=${name}]`).children];
    return rows.map(row => {
        const checkedNames = [];
        row.forEach((cell, index) => {
            const [value, ...levels] = [cell].flat();
            fields[index].value = value;
            checkedNames.push(...levels.map(level => `${names[index]}/${level}`));
        });
        checkboxes.forEach(checkbox => checkbox.checked = checkedNames.includes(checkbox.name));
        form.oninput();
        const regimens = [...form.querySelectorAll('li[data-class]')];
        return JSON.stringify({
            ...document.getElementById('result').dataset,
            ...Object.fromEntries(['today', 'if_susceptible', 'if_resistant'].map(name => [name, getText(name)])),
            ...Object.fromEntries(regimens.map(item =>
                [item.dataset.class.replace('status-', 'eligibility_'), item.className])),
            advice: getText('headline'),
            note: ['note', 'choiceNote', 'unseen'].map(getText).join(' '),
            checklist: getItems('checklist').map(item => item.textContent).join(' '),
            prescription: getItems('prescription').map(item => [...item.children].map(cell => cell.textContent)),
        });
    });
}"""
UNRECOGNISED_NAME = "xyzzy"
BAND_EDGES = {
    "weight": [3, 5, 7, 10, 16, 24, 30, 36, 46, 70],
    "age": [0.01, 0.25, 0.5, 14, 15, 80.01, 86.01],
}
# The limit of each measurement, which is drawn with its two neighbours, and a normal value.
LIMIT_AND_NORMAL_VALUES = {
    "bmi": (17, 22),
    "haemoglobin": (8, 13),
    "neutrophils": (0.75, 3),
    "platelets": (150, 250),
    "qtcf": (500, 410),
    "albumin": (2.8, 4),
}
# Written from the sources, and not read from the clinical file.
DRUGS_BY_INTERACTING_MEDICINE = {
    "efavirenz": {"bedaquiline", "pretomanid"},
    "zidovudine": {"linezolid"},
    "rifamycin": {"bedaquiline"},
    "inducing anticonvulsant": {"bedaquiline", "delamanid"},
}
QT_PROLONGING_DRUGS = {"bedaquiline", "clofazimine", "delamanid", *FLQ_DRUGS}


def open_pocket_page(browser, directory, bundle, **options):
    """Export the pocket page and open it offline. Returns the page and a live list of the URLs that it requests."""
    path = directory / "pocket.html"
    document = tbmodel.pocket(bundle, path, **options)
    assert len(document.encode()) < 100_000
    page = browser.new_context(offline=True, viewport=PHONE_VIEWPORT).new_page()
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    page.goto(path.as_uri())
    page.locator("form").wait_for()
    return page, request_urls


def list_form_columns(bundle, guideline):
    """Return the columns that the pocket page must ask for, by name."""
    columns = {column.name: column for column in build_form_columns(bundle.input_schema, guideline).columns}
    derived_names = {"height", "previously_treated"} if "treatment_history" in columns else {"height"}
    return {name: column for name, column in columns.items() if name not in derived_names}


def draw_cell(rng, column, abnormal_rate):
    """Return a random value of `column` as text, which is abnormal with a probability near `abnormal_rate`."""
    is_abnormal = rng.random() < abnormal_rate
    if column.name in BAND_EDGES:
        edges = BAND_EDGES[column.name]
        is_at_edge = rng.random() < (0.3 if column.name == "age" else 0.8)
        return f"{rng.choice(edges) - rng.choice([0, 0.01]) if is_at_edge else rng.integers(16, 80):g}"
    if column.name in LIMIT_AND_NORMAL_VALUES:
        limit, normal_value = LIMIT_AND_NORMAL_VALUES[column.name]
        return f"{limit + rng.choice([-0.01, 0, 0.01]) if rng.random() < 3 * abnormal_rate else normal_value:g}"
    if column.is_numeric:
        return str(rng.integers(13))
    if column.kind == "list":
        levels = rng.choice(list_selectable_levels(column), 2, replace=False)
        return ", ".join(levels) if rng.random() < 3 * abnormal_rate else UNRECOGNISED_NAME if is_abnormal else "none"
    if column.name == "xpert_rif":
        return "no result" if rng.random() < 0.05 else "resistant"
    if column.name == "flq":
        return rng.choice(["", "susceptible", "resistant"], p=[0.5, 0.35, 0.15])
    if column.levels == RESULT_LEVELS:
        return "resistant" if is_abnormal else "susceptible"
    if column.levels == YES_NO:
        return "yes" if is_abnormal or (column.name == "previously_treated" and rng.random() < 0.5) else "no"
    return rng.choice(column.levels)


def simulate_patients(bundle, patient_count, clinical=None):
    """Return seeded random patients with every input of the form, and a planned regimen for most."""
    rng = np.random.default_rng(0)
    guideline = load_guideline(clinical)
    columns = list_form_columns(bundle, guideline)
    regimen_keys = ["first-open", "first-open", guideline.drug_choice_regimen, *guideline.regimens]
    rows = []
    for _index in range(patient_count):
        abnormal_rate, missing_rate = rng.choice([0.02, 0.06, 0.15]), rng.choice([0, 0.1, 0.5])
        row = {name: draw_cell(rng, column, abnormal_rate) for name, column in columns.items()}
        row = {name: "" if rng.random() < missing_rate else str(value) for name, value in row.items()}
        rows.append(row | {"planned_regimen": str(rng.choice(regimen_keys))})
    return pd.DataFrame(rows)


def encode_cell(column, text):
    """Convert the cell `text` of `column` to the value that EVALUATE_PATIENTS_SCRIPT enters."""
    if column.is_numeric:
        return text
    if column.kind == "list":
        return {"": ["0"], "none": ["2"], UNRECOGNISED_NAME: ["1"]}.get(text, ["1", *text.split(", ")])
    levels = DISPLAYED_LEVELS.get(column.levels, column.levels)
    return str(["", *(("resistant", "no result") if column.name == "xpert_rif" else levels)].index(text))


def evaluate_patients(page, columns, patients):
    """Enter each of `patients` in the pocket page, and return the displayed results."""
    cells = {name: [encode_cell(column, text) for text in patients[name]] for name, column in columns.items()}
    cells["regimen"] = patients.planned_regimen.replace("first-open", "").tolist()
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    results = page.evaluate(
        f"argument => ({EVALUATE_PATIENTS_SCRIPT})(JSON.parse(argument))",
        json.dumps({"names": list(cells), "rows": rows}),
    )
    return pd.DataFrame(map(json.loads, results))


def list_ruled_out_drugs(patient):
    """Return the drugs that the resistances, allergies, medicines and findings of `patient` rule out."""
    drugs = {drug for drug, column in DRUG_RESULT_COLUMNS.items() if patient.get(column.name) == "resistant"}
    drugs.update(patient[ALLERGIES.name].split(", "))
    for medicine in patient[MEDICINES.name].split(", "):
        drugs |= DRUGS_BY_INTERACTING_MEDICINE.get(medicine, set())
    if patient["flq"] == "resistant" or drugs.intersection(FLQ_DRUGS):
        drugs.update(FLQ_DRUGS)
    if float(patient["qtcf"] or "nan") > 500:
        drugs |= QT_PROLONGING_DRUGS
    if float(patient["albumin"] or "nan") < 2.8:
        drugs.add("delamanid")
    if patient["optic_neuritis"] == "yes":
        drugs.add("linezolid")
    if "yes" in (patient["pregnant"], patient["breastfeeding"], patient["inha"]):
        drugs.add("ethionamide")
    return drugs


def list_expected_prescriptions(batch):
    """Return each patient's prescription rows, with the cells in the page's order."""
    regimens = batch.scored_patients.guideline.regimens
    prescriptions = []
    for index in range(len(batch.scored_patients)):
        rows = [
            build_prescription_row(drug, regimens[batch.plans[index].regimen]) for drug in batch.prescriptions[index]
        ]
        prescriptions.append([[row.drug, row.duration, row.dose, row.tablets, row.alternatives] for row in rows])
    return prescriptions


def assert_risks_match(actual, expected):
    """Assert that the page shows the API's risk and interval, and no other risk under the status "ok"."""
    risks = np.array([text.split(",") if text else [np.nan] * 3 for text in actual.estimates], float)
    # For a closed regimen, only the page shows the risk, as part of the choice for a longer regimen.
    is_compared = (expected.status != "not_eligible").to_numpy()
    expected_risks = expected[["risk", "risk_low", "risk_high"]].to_numpy(float)[is_compared]
    assert risks[is_compared, 0] == pytest.approx(expected_risks[:, 0], abs=1e-9, nan_ok=True)
    assert risks[is_compared, 1:] == pytest.approx(expected_risks[:, 1:], abs=0.005, nan_ok=True)


def split_sentences(text):
    """Return the sentences of `text`, sorted, since the page divides a note between two panels."""
    return sorted(re.split(r"(?<=[.)])\s+", text.strip()))


def assert_page_matches_api(browser, directory, bundle, patients, language="en", compares_notes=True, **options):
    """Assert that the pocket page returns the API's results, makes no further request and stores nothing.

    Returns the page's results.
    """
    page, request_urls = open_pocket_page(browser, directory, bundle, language=language, **options)
    columns = list_form_columns(bundle, load_guideline(options.get("clinical")))
    actual = evaluate_patients(page, columns, patients)
    with speaking(language):
        expected, batch = predict_with_recommendations(bundle, patients, intervals=True, **options)
        expected_prescriptions = list_expected_prescriptions(batch)
    names = ["status", "action", "advice", "drugs", "checklist", "today", "if_susceptible", "if_resistant"]
    for name in (*names, *expected.filter(like="eligibility_")):
        assert actual[name].tolist() == expected[name].tolist(), name
    plans = [batch.plans[index] for index in range(len(patients))]
    assert actual.choice.tolist() == [plan.longer_choice if plan.result == "unknown" else "" for plan in plans]
    assert actual.prescription.tolist() == expected_prescriptions
    assert_risks_match(actual, expected)
    if compares_notes:
        assert list(map(split_sentences, actual.note)) == list(map(split_sentences, expected.note))
    assert len(request_urls) == 1
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    return actual


def assert_no_ruled_out_drug(patients, actual):
    """Assert that no plan in `actual` has a drug that its row of `patients` rules out."""
    for patient, drugs in zip(patients.to_dict("records"), actual.drugs, strict=True):
        assert not drugs or list_ruled_out_drugs(patient).isdisjoint(drugs.split(";")), patient


@pytest.mark.parametrize("patient_count", [300, pytest.param(4000, marks=pytest.mark.slow)])
def test_pocket_page_matches_api_on_random_patients(browser, tmp_path, patient_count):
    bundle = tbmodel.load("international")
    patients = simulate_patients(bundle, patient_count)
    options = {"trade_off": 2.5, "setting": "31/110", "method": "genotype", "mix": {"emb": 80}}
    actual = assert_page_matches_api(browser, tmp_path, bundle, patients, **options)
    assert_no_ruled_out_drug(patients, actual)
    assert set(actual.action) == {"start", "check_first", "review", "change", "refer"}
    assert set(actual.choice) == {"", "FLQ", "DLM"}
    assert {drug for drugs in actual.drugs for drug in drugs.split(";")} == {"", *load_guideline().drugs}


@pytest.mark.slow
def test_pocket_page_matches_api_on_safeguard_grid(browser, tmp_path):
    values_by_column = {
        "age": ["", "0", "13.99", "14", "14.99", "15", "86", "86.01"],
        "xpert_rif": ["", "resistant", "no result"],
        "flq": ["", "resistant", "susceptible"],
        **{name: ["", "yes", "no"] for name in ("previously_treated", "prior_flq", "flq_contact")},
        "planned_regimen": ["first-open", "longer"],
    }
    patients = pd.DataFrame(itertools.product(*values_by_column.values()), columns=list(values_by_column))
    bundle = tbmodel.load("moldova")
    patients = patients[(patients.drop(columns="planned_regimen") != "").any(axis=1)].reset_index(drop=True)
    patients = patients.reindex(
        columns=[*list_form_columns(bundle, load_guideline()), "planned_regimen"], fill_value=""
    )
    actual = assert_page_matches_api(browser, tmp_path, bundle, patients, trade_off=2.5, setting="31/110")
    assert set(actual.choice) == {"", "FLQ", "DLM"}


@pytest.mark.slow
def test_pocket_page_matches_api_for_demo_model_in_russian(browser, tmp_path):
    bundle = tbmodel.load("demo")
    patients = simulate_patients(bundle, 1500)
    actual = assert_page_matches_api(browser, tmp_path, bundle, patients, "ru", trade_off=4)
    assert_no_ruled_out_drug(patients, actual)
    assert actual.choice.value_counts()[["FLQ", "DLM"]].min() > 50
    assert actual.advice.str.contains("[а-я]").any()


@pytest.mark.slow
@pytest.mark.parametrize("file_name", ["clinical-format-1.toml", "clinical-format-2.toml"])
def test_pocket_page_matches_api_for_stored_clinical_file(browser, tmp_path, file_name):
    bundle = tbmodel.load("moldova")
    clinical = FIXTURE_DIRECTORY / file_name
    patients = simulate_patients(bundle, 1000, clinical)
    actual = assert_page_matches_api(browser, tmp_path, bundle, patients, trade_off=2.5, clinical=clinical)
    assert_no_ruled_out_drug(patients, actual)


@pytest.mark.slow
@pytest.mark.parametrize("drug_results", ["international", "local"])
def test_pocket_page_matches_api_for_a_register_with_results_alone(browser, tmp_path, drug_results):
    register = simulate_result_register(400, 0)[["id", "emb", "pza", "katg", "flq"]]
    bundle = tbmodel.train(register, drug_results=drug_results, **FAST_TRAINING_OPTIONS)
    assert_page_matches_api(browser, tmp_path, bundle, simulate_patients(bundle, 600))


@pytest.mark.slow
def test_pocket_page_matches_api_for_low_coverage_groups(browser, tmp_path):
    register = FlawedPopulation(Population(1), has_selective_testing=False).simulate_register(2500, 1)
    largest_districts = register.district.value_counts().index[:2]
    is_untested = register.district.isin(largest_districts) | (register.treatment_history == "new")
    bundle = tbmodel.train(register.assign(flq=register.flq.mask(is_untested)), **FAST_TRAINING_OPTIONS)
    patients = simulate_patients(bundle, 600)
    # The page's note has an ellipsis in place of a district's name.
    actual = assert_page_matches_api(browser, tmp_path, bundle, patients, compares_notes=False, regimen="bpalm")
    assert len(bundle.low_coverage_groups) == 3
    assert {"ok", "outside_model_range", "not_eligible"} <= set(actual.status)


@pytest.mark.slow
def test_pocket_page_applies_limits_to_measurements_declared_as_predictors(browser, tmp_path):
    rng = np.random.default_rng(0)
    register = FlawedPopulation(Population(1), has_selective_testing=False).simulate_register(800, 1)[
        ["age", "treatment_history", "flq"]
    ]
    register = register.assign(qtcf=rng.integers(350, 560, len(register)), albumin=rng.integers(20, 50, len(register)))
    predictors = {
        "qtcf": {"label": "Corrected QT", "range": [200, 900], "unit": "ms"},
        "albumin": {"label": "Serum albumin", "range": [0, 80], "unit": "g/L"},
    }
    bundle = tbmodel.train(register, columns={"predictors": predictors}, **FAST_TRAINING_OPTIONS)
    page, _request_urls = open_pocket_page(browser, tmp_path, bundle, regimen="bdllfxc")
    enter_adult(page, "Male")
    for qtcf, albumin, has_drugs in [("500", "28", True), ("500.01", "28", False), ("500", "27.99", False)]:
        page.get_by_label("Corrected QT").fill(qtcf)
        page.get_by_label("Serum albumin").fill(albumin)
        assert bool(page.get_attribute("#result", "data-drugs")) == has_drugs


def get_question(page, label):
    """Return the radio group whose label is `label`."""
    return page.get_by_role("radiogroup", name=label, exact=True)


def select_answer(page, label, option):
    """Select `option` in the radio group `label`."""
    get_question(page, label).get_by_label(option, exact=True).check()


def enter_adult(page, sex):
    """Enter a 34-year-old of 55 kg with confirmed RR-TB."""
    page.get_by_label("Age (years)").fill("34")
    page.get_by_label("Weight (kg)").fill("55")
    select_answer(page, "Sex", sex)
    select_answer(page, "RR-TB confirmed", "Yes")


@pytest.fixture
def page(browser, tmp_path):
    """Return the pocket page of the Moldova model."""
    return open_pocket_page(browser, tmp_path, "international", trade_off=2.5, setting="189/674")[0]


def test_pocket_form_gives_a_man_a_prescription_without_pregnancy_questions(page):
    enter_adult(page, "Male")
    assert get_question(page, "Pregnant").is_hidden()
    assert page.inner_text("#pinned").startswith("Check first")
    assert page.locator("[data-if=isProvisional]").is_visible()
    page.get_by_role("button", name="No to the rest").click()
    assert page.inner_text("#pinned") == "Start BPaLM"
    assert page.locator("[data-if=isProvisional]").is_hidden()
    linezolid_cells = page.locator("[data-list=prescription] li", has_text="Linezolid").locator("span")
    assert linezolid_cells.all_text_contents() == ["Linezolid", "26 weeks", "600 mg once a day", "1 × 600 mg", ""]

    select_answer(page, "Other medicines", "Yes")
    assert page.inner_text("#pinned") == "Check first: Other medicines"
    page.get_by_label("Efavirenz").check()
    assert "bedaquiline" not in page.get_attribute("#result", "data-drugs")


def test_pocket_form_keeps_explicit_unknown_after_no_to_the_rest(page):
    enter_adult(page, "Female")
    select_answer(page, "Pregnant", "Unknown")
    page.get_by_role("button", name="No to the rest").click()
    assert page.inner_text("#pinned") == "Check first: Pregnant"
    select_answer(page, "Sex", "Male")
    assert get_question(page, "Pregnant").is_hidden()
    assert get_question(page, "Breastfeeding").is_hidden()
    assert page.inner_text("#pinned") == "Start BPaLM"


@pytest.mark.parametrize("is_reload", [False, True])
def test_pocket_form_is_cleared_by_new_patient_and_by_reload(page, is_reload):
    enter_adult(page, "Male")
    select_answer(page, "Drug allergies", "Yes")
    page.get_by_role("checkbox", name="Linezolid").check()
    page.select_option("#regimen", "longer")
    if is_reload:
        page.reload()
    else:
        page.get_by_role("button", name="New patient").click()
    expect(page.locator("[data-if=empty]")).to_be_visible()
    assert page.locator("input:checked").count() == 0
    assert page.get_by_label("Age (years)").input_value() == ""
    assert page.input_value("#regimen") == ""
    assert page.locator("#pinned").is_hidden()
    assert get_question(page, "Pregnant").is_visible()


def test_pocket_form_updates_advice_validates_age_and_expires(page):
    age_input = page.get_by_label("Age (years)")
    treatment_question = page.get_by_role("radiogroup", name="Treated for TB before")
    assert page.locator("#pinned").is_hidden()
    assert page.locator("#expired").is_hidden()
    assert "λ" not in page.inner_text("main")

    age_input.press_sequentially("27")
    treatment_question.get_by_label("Yes").check()
    assert page.inner_text("[data-text=choiceHeadline]") == "Replace the FLQ with DLM"
    assert "Close call" not in page.inner_text("#result")
    treatment_question.get_by_label("Unknown").check()
    assert "Close call" in page.inner_text("#result")

    age_input.fill("2y")
    assert page.locator("#pinned").is_hidden()
    assert "Check the number" in page.inner_text("#result")

    age_input.fill("27")
    page.clock.install(time="2100-01-01")
    page.reload()
    expect(page.locator("#expired")).to_be_visible()
    assert age_input.input_value() == ""


@pytest.mark.parametrize("language", ["en", "es", "fr", "ro", "ru"])
def test_wall_card_prints_on_one_page(browser, language):
    page = browser.new_context().new_page()
    page.set_content(tbmodel.pocket("demo", trade_off=3, language=language, wall_card=True))
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
