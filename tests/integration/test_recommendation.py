"""Tests of recommendations over every combination of answers, through the page, a list and the Python API."""

import itertools
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import tbmodel
from tbmodel.api.prediction import predict_with_recommendations
from tbmodel.data.schema.columns import ELIGIBILITY_COLUMNS, SUSPICION_COLUMNS
from tbmodel.guideline.loader import load_guideline
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.recommendation.recommend import RecommendationBatch
from tbmodel.reporting.patient import recommendation_messages
from tbmodel.reporting.patient.patient_view import PatientView
from tbmodel.ui.state.form_state import PatientFormState
from tests.support.adjusted_models import build_adjusted_model
from tests.support.registers import FAST_TRAINING_OPTIONS

GUIDELINE = load_guideline()
MODEL = build_adjusted_model()
TRADE_OFF = 2.5
ANSWER_OPTIONS = {
    "planned_regimen": list(GUIDELINE.regimens),
    "age": ["", 9, 20, 70],  # unknown, below the limits of BPaLM and the model, and one on each side of p*
    "flq": ["", "susceptible", "resistant"],
    "xpert_rif": ["", "resistant", "no result"],
    **{column.name: ["", "yes", "no"] for column in (*SUSPICION_COLUMNS, *ELIGIBILITY_COLUMNS)},
}
# Further questions that could close a regimen. Every non-empty row answers no to them.
CONSTANT_QUESTION_NAMES = ("declines_contraception", "pericardial_tb", "extrapulmonary_beyond_nodes")


class ScoredGrid(NamedTuple):
    """The Cartesian product of ANSWER_OPTIONS, scored as one list."""

    patients: pd.DataFrame
    table: pd.DataFrame
    batch: RecommendationBatch


@pytest.fixture(scope="module")
def scored_grid():
    patients = pd.DataFrame(itertools.product(*ANSWER_OPTIONS.values()), columns=list(ANSWER_OPTIONS))
    has_answer = (patients.drop(columns="planned_regimen") != "").any(axis=1)
    patients = patients.assign(**dict.fromkeys(CONSTANT_QUESTION_NAMES, np.where(has_answer, "no", "")))
    return ScoredGrid(patients, *predict_with_recommendations(MODEL.bundle, patients, TRADE_OFF, setting="own"))


def round_risk(recommendation):
    if recommendation.risk_choice is None:
        return recommendation
    risk = tuple(np.round(recommendation.risk_choice.risk, 10))
    risk_choice = recommendation.risk_choice._replace(risk=risk)
    return replace(recommendation, risk=recommendation.risk and risk, risk_choice=risk_choice)


def split_sentences(text):
    return set(re.split(r"(?<=[.)]) ", text.strip())) - {""}


def assert_interfaces_agree(scored_grid, row_indices):
    """Assert that the Patient page and `tbmodel.recommend` reproduce the list's result for each of `row_indices`."""
    columns = build_form_columns(MODEL.input_schema, GUIDELINE).columns
    input_rows = scored_grid.patients.iloc[row_indices].to_dict("records")
    output_rows = scored_grid.table.iloc[row_indices].itertuples()
    for row_index, answers, output_row in zip(row_indices, input_rows, output_rows, strict=True):
        regimen = answers.pop("planned_regimen")
        form_state = PatientFormState({name: str(answer) for name, answer in answers.items()})
        form_answers, _error_message = form_state.parse_answers(columns)
        view = PatientView(assess_patient(MODEL, GUIDELINE, form_answers, regimen), TRADE_OFF)
        api_recommendation = tbmodel.recommend(MODEL.bundle, answers, TRADE_OFF, setting="own", regimen=regimen)
        expected = round_risk(scored_grid.batch[row_index])
        assert round_risk(view.recommendation) == expected, answers
        assert round_risk(api_recommendation) == expected, answers
        assert output_row.advice == view.headline.text
        # The page shows the reasons that concern the risk under its second headline.
        page_text = " ".join(headline.detail for headline in (view.headline, view.choice_headline) if headline)
        assert split_sentences(view.headline.detail) <= split_sentences(output_row.note) <= split_sentences(page_text)
        assert output_row.today == view.instructions.get("Today", "")


@pytest.mark.slow
def test_page_list_and_api_agree_on_random_rows(scored_grid):
    assert_interfaces_agree(scored_grid, np.random.default_rng(0).choice(len(scored_grid.patients), 200))


@pytest.mark.slow
def test_page_list_and_api_agree_on_every_distinct_instruction_and_reason(scored_grid):
    table = scored_grid.table.reset_index(drop=True)
    row_indices = table.drop_duplicates(["regimen", "action", "today", "drugs", "reasons"]).index
    assert_interfaces_agree(scored_grid, row_indices)


def compute_expected_eligibility(patients):
    """Return the masks `(is_excluded, has_unanswered_rule)`, from a restatement of the rules in clinical.toml."""
    is_yes = patients == "yes"
    is_blank = patients == ""
    regimen = patients.planned_regimen
    common_questions = ["severe_site", "prior_regimen_drugs"]
    exclusion_questions = {
        "bpalm": [*common_questions, "pregnant", "breastfeeding"],
        "bdllfxc": common_questions,
        "modified-nine-month": common_questions,
        "nine-month": [*common_questions, "extensive_disease"],
    }
    is_excluded = (regimen == "bpalm") & (patients.age == 9)
    is_excluded |= regimen.str.contains("nine") & (patients.flq != "susceptible")
    is_excluded |= (regimen == "bdllfxc") & is_yes.prior_flq & (patients.flq != "susceptible")
    has_unanswered_rule = (regimen == "bpalm") & is_blank.age
    has_unanswered_rule |= (regimen == "bdllfxc") & is_blank.prior_flq & (patients.flq != "susceptible")
    # Either answer selects the linezolid form, and then the other no longer matters.
    ethionamide_questions = ["pregnant", "breastfeeding"]
    is_form_undecided = is_blank[ethionamide_questions].any(axis=1) & ~is_yes[ethionamide_questions].any(axis=1)
    has_unanswered_rule |= (regimen == "nine-month") & is_form_undecided
    for key, questions in exclusion_questions.items():
        is_excluded |= (regimen == key) & is_yes[questions].any(axis=1)
        has_unanswered_rule |= (regimen == key) & is_blank[questions].any(axis=1)
    return is_excluded, has_unanswered_rule


def test_plan_never_starts_regimen_for_excluded_patient(scored_grid):
    patients = scored_grid.patients
    table = scored_grid.table
    is_excluded, has_unanswered_rule = compute_expected_eligibility(patients)
    is_empty = (patients.drop(columns="planned_regimen") == "").all(axis=1)
    is_blocked = table.status.isin(["rr_tb_not_confirmed", "needs_review"])
    is_child_contact = (patients.age == 9) & (patients.flq_contact == "yes") & (patients.xpert_rif != "resistant")
    assert is_blocked.equals((patients.xpert_rif == "no result") | is_empty | is_child_contact)
    assert (table.action[is_child_contact] == "refer").all()
    assert (table.drugs[is_blocked | is_excluded] == "").all()
    assert not (table.action[has_unanswered_rule | (patients.xpert_rif == "")] == "start").any()
    assert (table.today[is_blocked] == "").all()
    assert table.risk[is_excluded].isna().all()
    assert table.today.str.startswith("Do not give").equals(is_excluded & ~is_blocked)
    assert table.today.str.startswith("Only once eligibility").equals(has_unanswered_rule & ~is_excluded & ~is_blocked)
    assert set(table.status[is_excluded & ~is_blocked]) == {"not_eligible", "suspect_resistance"}


def test_only_longer_regimen_gets_drug_choice(scored_grid):
    is_shorter_regimen = scored_grid.patients.planned_regimen != "longer"
    assert set(scored_grid.table.recommendation[is_shorter_regimen]) == {""}


def test_note_reports_suspicion_unless_resistance_is_confirmed(scored_grid):
    patients = scored_grid.patients
    is_suspected = (patients.flq_contact == "yes") & (patients.flq != "resistant")
    assert scored_grid.table.note[is_suspected].str.contains("suspect resistance").all()


def test_cautions_match_drugs_in_instruction(scored_grid):
    non_prescribing_phrases = r"Drop \w+\."
    for plan in scored_grid.batch.plans.values:
        instruction = re.sub(non_prescribing_phrases, "", recommendation_messages.format_instruction(plan.today))
        drugs = {drug for drug in GUIDELINE.drugs if drug in instruction}
        assert drugs == set(plan.drugs), instruction
        expected = tuple(key for key, caution in GUIDELINE.cautions.items() if drugs.intersection(caution.drugs))
        assert plan.cautions == expected, instruction


def test_predict_workbook_has_formatting_and_notes_sheet(cli):
    Path("patients.csv").write_text("id,age\n1,40\n")
    assert cli("predict", "moldova", "patients.csv", "--out", "results.xlsx").exit_code == 0
    with zipfile.ZipFile("results.xlsx") as archive:
        sheet_xml = archive.read("xl/worksheets/sheet1.xml").decode()
        styles_xml = archive.read("xl/styles.xml").decode()
    assert 'state="frozen"' in sheet_xml
    assert "<autoFilter" in sheet_xml
    assert 'customWidth="1"' in sheet_xml
    assert "0.0%" in styles_xml
    assert 'wrapText="1"' in styles_xml
    notes = dict(CalamineWorkbook.from_path("results.xlsx").get_sheet_by_index(1, load_merged_cells=False).to_python())
    assert "prolongs QT" in notes["flq-qt"]
    assert "better than chance" in notes["Model"]


def test_eligibility_rule_reads_custom_predictor_with_standard_name(register):
    table = register.assign(pregnant=np.where(register.index % 3, "no", "yes"))
    column_map = {"predictors": {"pregnant": {"levels": ["yes", "no"]}}}  # the reverse of the standard level order
    bundle = tbmodel.train(table, columns=column_map, **FAST_TRAINING_OPTIONS)
    assert tbmodel.recommend(bundle, {"pregnant": "yes"}, regimen="bpalm").status == "not_eligible"
    assert tbmodel.recommend(bundle, {"pregnant": "no"}, regimen="bpalm").status == "ok"
