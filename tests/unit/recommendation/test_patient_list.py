"""Tests of reading and scoring a patient list."""

import io
from pathlib import Path

import pandas as pd
import pytest

import tbmodel
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import InputError
from tests.support.predictions import MOLDOVA_BUNDLE, predict_upload


def test_predict_derives_previously_treated_from_treatment_history():
    by_history = pd.DataFrame({"age": 40, "treatment_history": ["new", "relapse"]})
    by_flag = pd.DataFrame({"age": 40, "previously_treated": ["no", "yes"]})
    expected_risk = tbmodel.predict(MOLDOVA_BUNDLE, by_flag).risk
    assert tbmodel.predict(MOLDOVA_BUNDLE, by_history).risk.equals(expected_risk)


def test_predict_rejects_column_map_with_missing_header():
    with pytest.raises(InputError, match='no column "Q7"'):
        predict_upload("age,Q7a\n40,yes", columns=ColumnMap(columns={"prior_flq": "Q7"}))


def test_predict_blocks_rows_excluded_by_column_map():
    table = predict_upload("age,Xpert\n40,1\n40,0", columns=ColumnMap(keep={"Xpert": ["1"]}))
    assert table.status.tolist() == ["ok", "rr_tb_not_confirmed"]


@pytest.mark.parametrize(
    "text",
    [
        "id,age,DST,\n,,LFX,MFX\n1,60,R,S\nTotal,,,",
        "id,age,DST,,\n,,LFX,MFX,OFX\n1,60,R,S,S",
        "id,age,flq\n,(years),\n1,６０,R",
    ],
)
def test_predict_skips_second_header_row_and_totals_row(text):
    rows = predict_upload(text)[["id", "status", "recommendation"]].to_numpy().tolist()
    assert rows == [["1", "flq_result_known", "DLM"]]


def test_predict_merges_rows_of_one_episode_unless_districts_differ():
    assert predict_upload("id,age,previously_treated\n3,27,\n3,,yes").risk.nunique() == 1
    patients = pd.DataFrame({"id": 1, "age": [27, None], "district": ["Kyiv", "Lviv"]})
    assert tbmodel.predict("demo", patients).risk.nunique() == 2


def test_predict_preserves_dataframe_index(register):
    patients = register.drop(columns="flq").sort_values("age")
    assert tbmodel.predict(MOLDOVA_BUNDLE, patients).id.equals(patients.id)
    indexed_patients = patients.set_index("id").rename(columns={"age": "A"})
    table = tbmodel.predict(MOLDOVA_BUNDLE, indexed_patients, columns={"columns": {"age": "A"}})
    assert table.index.tolist() == patients.id.tolist()
    assert table.id.tolist() == patients.id.tolist()


def test_predict_reports_reasons_for_sparse_rows(cli):
    Path("patients.csv").write_text("id,age,sex,xpert_rif\n1,,,\n2,40,,\n3,40,,unknown\n4,,male,R\n5,40,,R\n")
    table = pd.read_csv(io.StringIO(cli("predict", "moldova", "patients.csv").stdout), keep_default_na=False)
    assert table.reasons.tolist() == [
        "nothing_known",
        *["check_first rifampicin_not_given"] * 2,
        "check_first no_predictor_known",
        "check_first",
    ]
    assert table.status[0] == "needs_review"
    assert table.recommendation[0] == ""
    assert (table.note[:4] != "").all()
    assert table.reminder.str.contains("Send a sample").all()
    assert "0.58" in table.model_standing[4]


def test_planned_regimen_column_overrides_default_regimen(cli):
    Path("patients.csv").write_text("age,Planned regimen\n9,\n9,BDLLfxC\n40,Longer regimen\n40,9-month\n40,BPaL\n")
    table = pd.read_csv(io.StringIO(cli("predict", "moldova", "patients.csv", "--regimen", "bpalm").stdout))
    assert table.status.tolist() == ["not_eligible", "outside_model_range", "ok", "not_eligible", "unreadable"]
    assert table.regimen[:3].tolist() == ["BPaLM", "BDLLfxC", "Longer regimen"]
