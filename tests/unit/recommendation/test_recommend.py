"""Tests of the drug choice and of its consistency with the best policy."""

from hypothesis import given, settings
from hypothesis import strategies as st

import tbmodel
from tbmodel.guideline.loader import load_guideline
from tbmodel.policies.baselines import Policy
from tbmodel.policies.comparison import compare_policies
from tbmodel.recommendation.patient_assessment import assess_patient
from tests.support.adjusted_models import ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY
from tests.support.predictions import predict_upload

BASELINE_CHOICES = {Policy.FLQ_FOR_ALL: "FLQ", Policy.DLM_FOR_ALL: "DLM"}


@settings(max_examples=150)
@given(ADJUSTED_MODEL_STRATEGY, TRADE_OFF_STRATEGY, st.integers(20, 80), st.sampled_from(["yes", "no"]))
def test_choice_never_contradicts_best_policy(model, trade_off, age, risk_factor):
    answers = {"age": age, "previously_treated": risk_factor, "incarcerated": risk_factor}
    assessment = assess_patient(model, load_guideline(), answers, "longer")
    recommendation = assessment.scored_patients.recommend_treatment(trade_off)[0]
    risk = recommendation.risk
    assert 0 < risk.low < risk.value < risk.high < 1

    threshold_choice = "DLM" if trade_off > 0 and risk.value >= recommendation.threshold else "FLQ"
    best_policy = compare_policies(model, trade_off).best_policy
    assert recommendation.choice == BASELINE_CHOICES.get(best_policy, threshold_choice)

    has_override_reason = any(reason.code.startswith("model_") for reason in recommendation.reasons)
    assert has_override_reason == (recommendation.choice != threshold_choice)

    is_in_dlm_range = any(first <= trade_off <= last for first, last in assessment.dlm_trade_off_ranges)
    assert is_in_dlm_range == (recommendation.choice == "DLM")


def test_undecided_comparison_keeps_threshold_choice():
    notices = []
    tbmodel.policy("moldova", 2, setting="UKR", notify=notices.append)
    assert "no clear winner" in notices[0]
    assert "each patient's choice stands" in notices[2]
    assert tbmodel.recommend("moldova", {"age": 45, "previously_treated": "yes"}, 2, setting="UKR").choice == "DLM"


def test_baseline_overrides_choice_when_model_is_worse(register):
    table = tbmodel.predict("demo-network", register, 1.5, rule="optimism-corrected", ignore_results=True)
    high_risk_rows = table[table.risk >= table.threshold]
    assert set(high_risk_rows.recommendation) == {"FLQ"}
    assert high_risk_rows.note.str.contains("clearly worse").all()


def test_regimen_without_drug_choice_gets_risk_but_no_choice():
    table = predict_upload("age,previously_treated\n20,yes", regimen="bpalm")
    assert table.regimen[0] == "BPaLM"
    assert table.recommendation[0] == ""
    assert table.risk[0] > 0.2
