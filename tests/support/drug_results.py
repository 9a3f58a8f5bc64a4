"""Simulated patients whose other drugs' results have a known relation to FLQ resistance."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

RESULT_NAMES = ["inh", "emb", "pza", "stm", "katg", "inha"]
EFFECTS = np.array([0.3, 0.6, 0.7, 0.7, 0.7, 0.7])  # log odds ratios
SUSCEPTIBLE_SHARES = np.array([0.9, 0.5, 0.4, 0.7, 0.7, 0.2])  # resistant results among the FLQ-susceptible


def simulate_results(patient_count, seed, prevalence=0.3, shares=SUSCEPTIBLE_SHARES, effects=EFFECTS):
    """Return the FLQ outcome and six results, which are independent given it."""
    rng = np.random.default_rng(seed)
    outcome = rng.random(patient_count) < prevalence
    probabilities = expit(logit(shares) + outcome[:, None] * effects)
    return outcome, (rng.random(probabilities.shape) < probabilities).astype(float)


def simulate_result_register(patient_count, seed, **options):
    """Return `simulate_results` as a register, with an age and a history that predict nothing."""
    outcome, results = simulate_results(patient_count, seed, **options)
    rng = np.random.default_rng([seed, 1])
    register = pd.DataFrame(np.where(results == 1, "R", "S"), columns=RESULT_NAMES)
    register[["katg", "inha"]] = np.where(results[:, 4:] == 1, "yes", "no")
    return register.assign(
        id=[f"SIM-{seed}-{index}" for index in range(patient_count)],
        age=rng.integers(18, 80, patient_count),
        previously_treated=rng.choice(["yes", "no"], patient_count),
        flq=np.where(outcome, "R", "S"),
    )
