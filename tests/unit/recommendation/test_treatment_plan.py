"""Regression tests of the plan for the whole patient, in a list and on the Patient page."""

import io

import pandas as pd
import pytest

from tbmodel.data.schema.columns import SUSPICION_COLUMNS
from tbmodel.guideline.loader import load_guideline
from tbmodel.guideline.schema import FIRST_OPEN
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.patient_form import build_form_columns, select_relevant_columns
from tbmodel.reporting.patient.patient_view import PatientView
from tbmodel.ui.state.form_state import PatientFormState
from tests.support.adjusted_models import build_adjusted_model
from tests.support.environment import REPOSITORY_ROOT
from tests.support.predictions import predict_upload

GUIDELINE = load_guideline()
MODEL = build_adjusted_model()
FORM_COLUMNS = build_form_columns(MODEL.input_schema, GUIDELINE)


def build_form_view(form_state, regimen):
    answers, error_message = form_state.parse_answers(FORM_COLUMNS.columns)
    assert error_message == ""
    return PatientView(assess_patient(MODEL, GUIDELINE, answers, regimen), 2)


def submit_form(regimen=FIRST_OPEN, **answers):
    """Return the view after entering `answers` and pressing "No to the rest". None leaves a question unanswered."""
    answers = {"age": "40", "weight": "60", "sex": "female", "xpert_rif": "resistant"} | answers
    form_state = PatientFormState({name: answer for name, answer in answers.items() if answer is not None})
    displayed_columns = select_relevant_columns(FORM_COLUMNS.eligibility, build_form_view(form_state, regimen).patient)
    form_state.fill_unanswered_with_no((*SUSPICION_COLUMNS, *displayed_columns))
    return build_form_view(form_state, regimen)


@pytest.mark.parametrize("options", [(), ("--regimen", "bpalm")])
def test_other_results_change_plan(cli, options):
    result = cli("predict", "moldova", REPOSITORY_ROOT / "tests/data/cases/other_results.csv", *options)
    table = pd.read_csv(io.StringIO(result.stdout), keep_default_na=False, index_col="id")
    referred_rows = table.loc[["xdr", "bedaquiline-resistant", "long-qt", "efavirenz"]]
    assert set(referred_rows.action) == {"refer"}
    assert set(referred_rows[["drugs", "doses", "recommendation"]].to_numpy().flat) == {""}
    for note, cause in zip(referred_rows.note, ["bedaquiline", "bedaquiline", "QTcF", "Efavirenz"], strict=True):
        assert cause in note
    assert table.action["anaemia"] == "review"
    assert table.advice["anaemia"].startswith("Consider a longer regimen")
    assert table.advice["uncomplicated"] == "Start BPaLM"
    assert table.preferred_regimen["uncomplicated"] == "bpalm"
    assert table.drugs["uncomplicated"] == "bedaquiline;pretomanid;linezolid;moxifloxacin"
    assert "linezolid 600 mg once a day" in table.doses["uncomplicated"].split(";")


def test_no_to_the_rest_starts_bpalm_for_uncomplicated_adult():
    assert submit_form().headline.text == "Start BPaLM"


def test_no_to_the_rest_preserves_explicit_unknown():
    headline = submit_form(pregnant="").headline
    assert (headline.tone, headline.text) == ("check", "Check first: Pregnant")


def test_form_omits_pregnancy_questions_for_male_patient():
    assessment = assess_patient(MODEL, GUIDELINE, {"age": 40, "sex": "male"}, FIRST_OPEN)
    names = {column.name for column in select_relevant_columns(FORM_COLUMNS.eligibility, assessment)}
    assert "severe_site" in names
    assert not names & {"pregnant", "breastfeeding", "declines_contraception"}


def test_unanswered_rr_tb_question_warns_on_page_and_printout():
    view = submit_form(xpert_rif=None)
    assert view.headline.text == "Check first: RR-TB confirmed"
    assert "No rifampicin result is given" in view.headline.detail
    assert "No rifampicin result is given" in view.render_printout()


@pytest.mark.parametrize("regimen", [FIRST_OPEN, "longer"])
def test_resistant_result_has_no_dlm_headline_without_delamanid(regimen):
    view = submit_form(regimen, flq="resistant")
    assert "delamanid" not in view.recommendation.drugs
    assert view.choice_headline is None
    assert "DLM" not in view.headline.text
    assert "DLM" not in predict_upload("age,flq\n40,R", regimen=regimen).advice[0]


@pytest.mark.parametrize("name", ["flq_contact", "prior_flq"])
def test_suspicion_in_longer_regimen_refers_without_drugs(name):
    view = submit_form("longer", **{name: "yes"})
    assert view.recommendation.action == "refer"
    assert view.prescription_rows == []
    assert "bedaquiline" not in view.instructions["Today"]


@pytest.mark.parametrize(("age", "has_choice"), [(12, False), (14.9, False), (15, True), (86, True), (89, False)])
def test_choice_requires_age_within_training_range(age, has_choice):
    view = submit_form(age=str(age))
    assert bool(view.recommendation.longer_choice) == has_choice
    assert bool(view.recommendation.risk) == has_choice
    assert ("outside the range that the model saw (15 to 86 years)" in view.choice_headline.detail) != has_choice
    assert view.recommendation.drugs


def test_old_result_counts_only_if_resistant():
    header = "id,age,treatment_history,diagnosis_date,flq_sample_date,flq\n"
    rows = ["2026-03-01,2019-05-01,S", "2026-03-01,2019-05-01,R", "2026-03-01,2026-03-02,S"]
    text = "".join(f"P-{index},30,after failure,{row}\n" for index, row in enumerate(rows))
    table = predict_upload(header + text, regimen="longer", setting="own")
    assert table.status.tolist() == ["ok", "flq_result_known", "flq_result_known"]
    assert table.recommendation.tolist() == ["DLM", "DLM", "FLQ"]
    assert "too old" in table.note[0]
    assert "Send a sample" in table.reminder[0]


def test_haemoglobin_in_ambiguous_unit_holds_row():
    table = predict_upload("id,age,sex,haemoglobin\nA,40,male,75\nB,41,male,75 g/L\nC,42,male,13\n")
    assert (table.status[0], table.drugs[0]) == ("unreadable", "")
    assert "add its unit" in table.note[0]
    assert table.advice[1].startswith("Consider a longer regimen")
