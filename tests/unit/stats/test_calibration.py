"""Logistic recalibration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from tbmodel.stats.calibration import compute_clipped_risk, fit_monotonic_calibration
from tests.support.simulated_risks import SEEDS


@given(SEEDS, st.floats(-40, 40))
def test_monotonic_calibration_has_nonnegative_slope_and_bounded_risks(seed, true_slope):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=120)
    outcome = rng.random(120) < expit(true_slope * score)
    intercept, slope = fit_monotonic_calibration(outcome, score)
    risk = compute_clipped_risk(intercept + slope * score)
    assert slope >= 0
    assert risk.min() > 0
    assert risk.max() < 1
    assert risk.mean() == pytest.approx(outcome.mean(), abs=1e-3)
