"""Tests of the safeguards and their order of precedence, through `tbmodel.predict`."""

import numpy as np
import pandas as pd
import pytest

import tbmodel
from tests.support.predictions import MOLDOVA_BUNDLE, predict_upload

ANSWERS = {"age": 30, "previously_treated": "yes"}


@pytest.mark.parametrize(
    ("overrides", "expected_status", "expected_choice"),
    [
        ({}, "ok", "DLM"),
        ({"xpert_rif": "", "prior_flq": "unknown", "flq": "contaminated"}, "ok", "DLM"),
        ({"flq": "S", "prior_flq": "yes", "age": 3}, "flq_result_known", "FLQ"),
        ({"flq": "S", "mfx_mgit": "R"}, "flq_result_known", "DLM"),
        ({"xpert_rif": "S", "flq": "R"}, "rr_tb_not_confirmed", ""),
        ({"xpert_rif": "indeterminate"}, "rr_tb_not_confirmed", ""),
        ({"prior_flq": "yes"}, "suspect_resistance", ""),
        ({"flq_contact": "Y"}, "suspect_resistance", ""),
        ({"flq_contact": "maybe"}, "unreadable", ""),
        ({"flq": "S", "lfx": "??"}, "unreadable", ""),
        ({"age": 4}, "outside_model_range", ""),
        ({"age": 400}, "unreadable", ""),
        ({"sex": "not asked by this model"}, "needs_review", ""),
    ],
)
def test_safeguards_take_precedence_over_model(overrides, expected_status, expected_choice):
    table = tbmodel.predict(MOLDOVA_BUNDLE, pd.DataFrame([ANSWERS | overrides, ANSWERS]), 5)
    row, control_row = table.itertuples()
    assert row.status == expected_status
    assert row.recommendation == expected_choice
    assert control_row.status == "ok"
    if expected_status == "ok":
        assert row.risk == control_row.risk
    else:
        assert np.isnan(row.risk)
        assert row.note


@pytest.mark.parametrize(
    ("header", "value"),
    [("FLQ DST", "1"), ("Levofloxacin result", "Resistant (high level)"), ("Drug resistance type", "Pre-XDR")],
)
def test_unparsed_finding_blocks_only_its_row(header, value):
    text = f"age,{header},INH resistance,DST date\n40,{value},R,2024-01-01\n40,,R,2024-01-01"
    assert predict_upload(text).status.tolist() == ["needs_review", "ok"]


@pytest.mark.parametrize("header", ["ТЛЧ ФХ", "Fluorochinolone", "SL-LPA", "gyrA", "Second test"])
def test_resistant_result_under_nonstandard_header_never_gets_flq(header):
    resistant_choice, untested_choice = predict_upload(f"id,age,{header}\n1,40,уст\n2,50,\n").recommendation
    assert resistant_choice in ("", "DLM")
    assert untested_choice == "FLQ"


def test_unrelated_tests_with_result_like_values_do_not_block():
    table = predict_upload("id,age,HIV,Amikacin\n1,40,R,R\n2,50,not done,S\n")
    assert table.status.tolist() == ["ok", "ok"]


def test_resistance_and_suspicion_propagate_to_rows_of_same_patient():
    table = predict_upload("id,age,flq,prior_flq\n01,60,R,\n1,60,,\n2,60,,yes\n2,60,,\n,60,R,\n,60,,\n,61,,")
    # Without an id, a row with the same age as a resistant row may be the same patient, so it gets no choice.
    assert table.recommendation.tolist() == ["DLM", "DLM", "", "", "DLM", "", "FLQ"]


@pytest.mark.parametrize(
    ("rows", "expected_statuses", "expected_note"),
    [
        (["1,40,R,R,", "1,,,,"], "flq_result_known flq_result_known", "found FLQ resistance"),
        (["1,40,R,S,", "1,40,,,"], "flq_result_known ok", "Another row with this id has a susceptible"),
        (["1,40,S,,", "1,,,,"], "rr_tb_not_confirmed rr_tb_not_confirmed", "not confirmed"),
        (["1,40,S,S,", "1,40,R,,"], "rr_tb_not_confirmed ok", "Another row"),
        (["1,28,R,R,", "1,58,R,,"], "flq_result_known suspect_resistance", "another person"),
        (["1,28,R,R,", "1,31,R,S,"], "flq_result_known suspect_resistance", "shows FLQ resistance"),
        (["1,40,R,Resistnt,", "1,40,R,S,"], "unreadable unreadable", "another row"),
        (["1,40,R,,6 months", "1,40,R,,"], "unreadable unreadable", "another row"),
        (["pending,40,R,R,", "pending,40,R,,"], "flq_result_known ok", ""),
    ],
)
def test_shared_id_propagates_warnings_but_not_susceptibility(rows, expected_statuses, expected_note):
    table = predict_upload("id,age,xpert_rif,flq,prior_flq\n" + "\n".join(rows))
    assert table.status.tolist() == expected_statuses.split()
    assert expected_note in table.note[1]


def test_susceptible_result_does_not_suppress_suspicion_warning():
    assert "sample was taken since" in predict_upload("age,flq,prior_flq\n40,S,yes").note[0]
