"""Tests of setting parsing and of a setting's effect on the risk."""

import numpy as np
import pytest
from scipy.special import logit

import tbmodel
from tbmodel.errors import InputError
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.setting import parse_setting


@pytest.mark.parametrize(("text", "expected_key"), [("moldova", "MDA"), ("mda", "MDA"), ("Guinea", "GIN")])
def test_parse_setting_accepts_country_name_or_code(text, expected_key):
    assert parse_setting(text).key == expected_key


@pytest.mark.parametrize("text", ["Atlantis", "Republic", "30/20", "1/5"])
def test_parse_setting_rejects_unknown_country_or_invalid_counts(text):
    with pytest.raises(InputError):
        parse_setting(text)


def test_setting_from_counts_shifts_log_odds_and_widens_interval():
    answers = {"age": 30, "previously_treated": "yes"}
    source_risk = tbmodel.recommend("moldova", answers, setting="own").risk
    shifted_risk = tbmodel.recommend("moldova", answers, setting="3/30").risk
    expected_shift = logit(3.5 / 31) - logit(189 / 674)
    assert logit(shifted_risk.value) - logit(source_risk.value) == pytest.approx(expected_shift)
    assert np.ptp(logit(shifted_risk)) > 2 * np.ptp(logit(source_risk))


def test_foreign_setting_ignores_district(bundle, register):
    patients = register.drop(columns="flq")
    risk_with_district = tbmodel.predict(bundle, patients, setting="IND").risk
    risk_without_district = tbmodel.predict(bundle, patients.drop(columns="district"), setting="IND").risk
    assert risk_with_district.equals(risk_without_district)
    model = AdjustedModel(bundle, parse_setting("IND"), "calibrated")
    assert model.curves.performance is bundle.performance_without_district
