"""Random risks and outcomes for property tests of the statistics."""

import numpy as np
from hypothesis import strategies as st

SEEDS = st.integers(0, 10**6)


def simulate_outcomes_and_risks(seed, patient_count=200):
    """Return boolean outcomes and their calibrated risks, which are rounded to create ties."""
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 5, patient_count).round(2).clip(0.01, 0.99)
    return rng.random(patient_count) < risk, risk


def simulate_weighted_risks(seed, patient_count=80):
    """Return boolean outcomes, their risks, and integer weights from 1 to 3."""
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.05, 0.95, patient_count).round(1).clip(0.05, 0.95)
    weight = rng.integers(1, 4, patient_count)
    return rng.random(patient_count) < risk, risk, weight
