"""Risk histograms, policy rates and optimal thresholds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, matthews_corrcoef

from tbmodel.stats.net_benefit import (
    HISTOGRAM_UNITS_PER_PATIENT,
    THRESHOLDS,
    TRADE_OFFS,
    compute_calibrated_threshold,
    compute_risk_histogram,
    find_best_threshold_indices,
    interpolate_rates,
    is_assigned_dlm,
)
from tests.support.simulated_risks import SEEDS, simulate_outcomes_and_risks, simulate_weighted_risks


@given(SEEDS, st.sampled_from(TRADE_OFFS[1:].tolist()))
def test_interpolate_rates_matches_per_patient_metrics(seed, trade_off):
    outcome, risk = simulate_outcomes_and_risks(seed)
    threshold = 1 / (1 + trade_off)
    is_flagged = risk >= threshold
    expected_benefit = np.mean(np.where(is_flagged, np.where(outcome, trade_off, -1), 0))
    rates = interpolate_rates(compute_risk_histogram(outcome, risk), np.array([threshold]))
    assert rates.compute_delta_net_benefit(trade_off)[0] == pytest.approx(expected_benefit)
    assert rates.q[0] == pytest.approx(np.mean(is_flagged | ~outcome))
    assert rates.f1[0] == pytest.approx(f1_score(outcome, is_flagged))
    assert rates.mcc[0] == pytest.approx(matthews_corrcoef(outcome, is_flagged))


def test_risk_histogram_counts_all_patients_at_threshold_0_and_none_at_1():
    histogram = compute_risk_histogram(np.array([True, False]), np.array([1.0, 0.0]))
    assert histogram[:, [0, -1]].tolist() == [[1, 0], [1, 0]]


@given(SEEDS)
def test_risk_histogram_with_integer_weights_matches_repeated_rows(seed):
    outcome, risk, weight = simulate_weighted_risks(seed)
    expected = HISTOGRAM_UNITS_PER_PATIENT * compute_risk_histogram(outcome.repeat(weight), risk.repeat(weight))
    assert (compute_risk_histogram(outcome, risk, weight) == expected).all()


def test_is_assigned_dlm_is_false_at_trade_off_0():
    assert not is_assigned_dlm(np.array([1.0, 0.0]), compute_calibrated_threshold(np.array(0.0))).any()


def test_is_assigned_dlm_includes_the_threshold():
    assert is_assigned_dlm(np.array([0.25]), 0.25).all()


def test_best_thresholds_of_calibrated_risks_equal_the_calibrated_thresholds():
    # The risks are uniform on [0, 1].
    true_positive_share = (1 - THRESHOLDS**2) / 2
    false_positive_share = (1 - THRESHOLDS) ** 2 / 2
    indices = find_best_threshold_indices(true_positive_share, false_positive_share)
    assert THRESHOLDS[indices] == pytest.approx(THRESHOLDS)
