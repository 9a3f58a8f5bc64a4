"""Tests of the assessment of a single patient."""

import pytest

import tbmodel
from tbmodel.errors import InputError
from tbmodel.guideline.loader import load_guideline
from tbmodel.recommendation.patient_assessment import DecisionStability, assess_patient
from tbmodel.reporting.patient.patient_view import PatientView
from tests.support.adjusted_models import build_adjusted_model

ANSWERS = {"age": 30, "previously_treated": "yes"}


def assess_answers(answers):
    return assess_patient(build_adjusted_model(), load_guideline(), answers, "longer")


def test_value_outside_training_range_gets_warning_and_no_risk():
    view = PatientView(assess_answers(ANSWERS | {"age": 14}), 2)
    assert view.recommendation.risk is None
    assert "outside the range that the model saw (15 to 86 years)" in view.choice_headline.detail


def test_stability_is_borderline_only_near_threshold():
    assessment = assess_answers(ANSWERS)
    first_dlm_trade_off = assessment.dlm_trade_off_ranges[0][0]
    risk = PatientView(assessment, 2).recommendation.risk
    lower_limit_trade_off = 0.999 / risk.low - 1  # p* = 1 / (1 + λ) is just above `risk.low`
    assert PatientView(assessment, first_dlm_trade_off).stability.is_borderline
    assert PatientView(assessment, lower_limit_trade_off).stability.is_borderline
    assert PatientView(assessment, 8).stability == DecisionStability(disagreement_rate=0, is_borderline=False)


def test_stability_description_reports_undecided_comparison():
    assessment = assess_answers(ANSWERS)
    assert "not shown to beat FLQ for all" in PatientView(assessment, 2).stability_description
    assert "not shown" not in PatientView(assessment, 2.5).stability_description


def test_risk_contribution_sign_follows_answer():
    treated_contributions = dict(assess_answers(ANSWERS).risk_contributions)
    untreated_contributions = dict(assess_answers({"previously_treated": "no"}).risk_contributions)
    assert treated_contributions["previously_treated"] > 0
    assert untreated_contributions["previously_treated"] < 0


@pytest.mark.parametrize(
    ("name", "value"), [("age", 200), ("age", "forty"), ("pregnant", "maybe"), ("pregnent", "yes")]
)
def test_recommend_rejects_invalid_answer(name, value):
    with pytest.raises(InputError, match=name):
        tbmodel.recommend("moldova", {name: value})
