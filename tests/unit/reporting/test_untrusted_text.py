"""Tests that user-supplied text cannot become a spreadsheet formula or HTML markup."""

import io
import re
import zipfile

import pandas as pd
import pytest

import tbmodel
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.guideline.loader import load_guideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import compare_policies
from tbmodel.policies.setting import parse_setting
from tbmodel.recommendation.patient_assessment import assess_patient
from tbmodel.reporting.common.export import to_csv, to_excel
from tbmodel.reporting.model.documents import render_model_card
from tbmodel.reporting.patient.patient_view import PatientView
from tbmodel.reporting.policy.brief import render_policy_brief
from tests.support.environment import REPOSITORY_ROOT
from tests.support.predictions import predict_upload
from tests.support.registers import FAST_TRAINING_OPTIONS


def test_export_preserves_input_rows_and_escapes_formulas():
    table = predict_upload(
        'id;age;status;=cmd\n007;40;alive;=1+1\n008;old;"a;b";@SUM(A1)\n;;x;-5',
        ignore=["status", "=cmd", "Text outside the table"],
    )
    exported = pd.read_csv(io.BytesIO(to_csv(table)), dtype=str, keep_default_na=False)
    assert exported.unknown.tolist() == ["previously_treated", "", ""]
    assert exported.id.tolist() == ["007", "008", ""]
    assert exported.status.tolist() == ["ok", "unreadable", "needs_review"]
    assert exported["status (input)"].tolist() == ["alive", "a;b", "x"]
    assert exported["'=cmd"].tolist() == ["'=1+1", "'@SUM(A1)", "-5"]
    with zipfile.ZipFile(io.BytesIO(to_excel(table))) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in archive.read("xl/sharedStrings.xml")


@pytest.mark.parametrize("dtype", [str, object, "category"])
def test_to_csv_escapes_formula_for_every_text_dtype(dtype):
    table = pd.DataFrame({"a": pd.Series(["=1+1", None], dtype=dtype), "b": 1})
    assert to_csv(table) == b'a,b\n"\'=1+1",1\n,1\n'


def test_documents_escape_html_in_user_text(register):
    markup = "<img src=x onerror=alert(1)>"
    table = register.assign(district=register.district.replace(register.district.mode()[0], markup))
    bundle = tbmodel.train(table, columns=ColumnMap(population=markup), **FAST_TRAINING_OPTIONS)
    model = AdjustedModel(bundle, parse_setting("own"), "calibrated")
    guideline = load_guideline()
    documents = [
        PatientView(assess_patient(model, guideline, {"district": markup}, "longer"), 2).render_printout(),
        render_model_card(bundle, guideline),
        render_policy_brief(model, compare_policies(model, 2)),
    ]
    for document in documents:
        assert markup not in document
        assert "&lt;img src=x" in document
        assert "simulated patients: not for care" in document


def test_templates_pass_only_literals_to_unescaped_gettext():
    template_paths = list((REPOSITORY_ROOT / "tbmodel").rglob("*.html"))
    assert template_paths
    for path in template_paths:
        assert not re.findall(r"""\b_\([^"'].*""", path.read_text("utf-8")), path.name
