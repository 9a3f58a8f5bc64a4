"""Tests of loading, validating and migrating a programme's clinical file."""

import io
import re
from pathlib import Path

import pandas as pd
import pytest

import tbmodel
from tbmodel.guideline.loader import DEFAULT_GUIDELINE_PATH, load_guideline
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.reporting.patient.patient_view import PatientView
from tests.support.adjusted_models import build_adjusted_model
from tests.support.environment import REPOSITORY_ROOT

FORMAT_1_PATH = REPOSITORY_ROOT / "tests/data/fixtures/clinical-format-1.toml"
FORMAT_2_PATH = REPOSITORY_ROOT / "tests/data/fixtures/clinical-format-2.toml"
CUSTOM_REGIMEN_TOML = """
[questions.neuropathy]
label = "Severe neuropathy"

[regimens.local]
name = "<b>Local</b>"
not_for = [{ answer = "neuropathy", text = "Not with neuropathy.", source = "our protocol", checked = true }]
unknown = { text = "Start it.", drugs = ["delamanid"], source = "our protocol" }
susceptible = { text = "Go on.", source = "our protocol" }
resistant = { text = "Go on.", source = "our protocol" }
"""


def test_custom_regimen_and_question_apply_to_list_and_form(cli):
    Path("custom.toml").write_text(DEFAULT_GUIDELINE_PATH.read_text() + CUSTOM_REGIMEN_TOML)
    Path("patients.csv").write_text("age,Severe neuropathy\n40,yes\n40,\n40,no\n")
    result = cli("predict", "moldova", "patients.csv", "--clinical", "custom.toml", "--regimen", "local")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table.eligibility_local.tolist() == ["not_eligible", "check_first", "eligible"]
    assert table.today[2] == "Start it. (Not checked against its source.)"
    assert "dlm-qt" in table.cautions[2]

    guideline = load_guideline("custom.toml")
    assert "Severe neuropathy" in [column.label for column in build_form_columns((), guideline).eligibility]
    assessment = assess_patient(build_adjusted_model(), guideline, {"age": 40}, "local")
    assert "<b>Local" not in PatientView(assessment, 2).render_printout()


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_message"),
    [
        ('answer = "pregnant"', 'answer = "pregnent"', "pregnent is not declared"),
        ('drugs = ["delamanid"]', 'drugs = ["delaminid"]', "delaminid is not declared"),
        ("format = 3", 'format = 3\ndefault_regimen = "long"', "long is not declared"),
        ("under_age = 14", "under = 14", "regimens.bpalm.not_for.0.under"),
        ("under_age = 14", "", "otherwise it matches every patient"),
        ("[regimens.bpalm.resistant]", "[regimens.bpalm.suspected]", "must define the step `resistant`"),
        ('name = "BDLLfxC"', 'name = "BPaLM"', "shares a name"),
        ("format = 3", "format = 4", "format"),
        ("format = 3", "format = ", "not valid TOML"),
        ('medicine = "efavirenz"', 'medicine = "efavirens"', "efavirens is not declared"),
        ('measurement = "qtcf"', 'measurement = "qt"', "qt is not declared"),
        ("above = 500", "", "needs below or above"),
        ("kg = [16, 30]", "kg = [30, 16]", "each range must rise"),
        ('regimens = ["bdllfxc"]', 'regimens = ["bpalm"]', "two dose tables"),
    ],
)
def test_invalid_clinical_file_error_names_file_and_cause(cli, valid_text, invalid_text, expected_message):
    Path("custom.toml").write_text(DEFAULT_GUIDELINE_PATH.read_text().replace(valid_text, invalid_text, 1))
    Path("patients.csv").write_text("age\n40\n")
    result = cli("predict", "moldova", "patients.csv", "--clinical", "custom.toml")
    assert result.exit_code == 1
    assert result.stdout == ""
    assert "custom.toml" in result.stderr
    assert expected_message in result.stderr


def test_format_1_migration_preserves_text_and_adds_rules(tmp_path):
    custom_regimen = '[regimens.ours]\nname = "Ours"\nyoungest = 6\nunknown = "Start ours."\nresistant = "Ask us."\n'
    text = FORMAT_1_PATH.read_text().replace("youngest = 14", "youngest = 15") + custom_regimen
    path = tmp_path / "format-1.toml"
    path.write_text(text)
    guideline = load_guideline(path)
    migrated_json = guideline.model_dump_json()
    original_strings = re.findall(r'"([^"\n]{12,})"', text)
    assert [string for string in original_strings if string not in migrated_json] == []
    assert list(guideline.regimens) == ["bpalm", "nine-month", "longer", "ours"]
    assert guideline.default_regimen == "longer"

    def recommend_regimen(regimen, **answers):
        return tbmodel.recommend("moldova", {"age": 40} | answers, 5, regimen=regimen, clinical=path)

    assert recommend_regimen("bpalm", age=14).status == "not_eligible"
    assert recommend_regimen("bpalm", pregnant="yes").status == "not_eligible"
    assert recommend_regimen("ours", age=5).status == "not_eligible"
    assert recommend_regimen("nine-month").status == "not_eligible"
    assert recommend_regimen("longer").choice == "DLM"
    assert recommend_regimen("ours").eligibility["ours"].openness == "check_first"
    assert "Newer guidance" in recommend_regimen("bpalm").if_resistant.step.caveat


def test_format_2_migration_preserves_text_and_default_regimen():
    guideline = load_guideline(FORMAT_2_PATH)
    original_texts = re.findall(r'(?:text|caveat|source) = "([^"\n]+)"', FORMAT_2_PATH.read_text("utf-8"))
    migrated_json = guideline.model_dump_json()
    assert len(original_texts) > 50
    assert [text for text in original_texts if text not in migrated_json] == []
    assert guideline.default_regimen == "longer"


@pytest.mark.parametrize(
    ("path", "expected_text"),
    [(FORMAT_1_PATH, "Start BPaLM even if"), (FORMAT_2_PATH, "Start bedaquiline, pretomanid")],
    ids=["format-1", "format-2"],
)
def test_stored_file_keeps_instruction_and_gains_no_dose(path, expected_text):
    patients = pd.DataFrame({"age": 40, "weight": 60, "bdq": ["S", "R"]})
    table = tbmodel.predict("moldova", patients, regimen="bpalm", clinical=path)
    assert expected_text in table.today[0]
    assert "linezolid" in table.drugs[0]
    assert "mg" not in table.doses[0]
    assert (table.action[1], table.drugs[1]) == ("refer", "")
