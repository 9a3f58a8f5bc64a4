"""The log-linear model of the other drugs' results, against closed forms and simulated truth."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from tbmodel.stats.result_patterns import (
    EFFECTS,
    MIX,
    PARAMETER_COUNT,
    compute_log_ratios,
    compute_predictive_log_ratios,
    compute_result_shares,
    count_patterns,
    encode_patterns,
    match_result_shares,
)
from tbmodel.stats.result_pooling import fit_population, fit_populations
from tests.support import drug_results
from tests.support.drug_results import SUSCEPTIBLE_SHARES, simulate_results

FLAT_PRIOR = (np.zeros(PARAMETER_COUNT), 100 * np.eye(PARAMETER_COUNT))


def build_independent_parameters(shares=SUSCEPTIBLE_SHARES):
    return np.concatenate([logit(shares), drug_results.EFFECTS, np.zeros(PARAMETER_COUNT - 12)])[None]


def test_log_ratio_of_independent_results_is_the_sum_of_their_log_ratios():
    resistant_shares = expit(logit(SUSCEPTIBLE_SHARES) + drug_results.EFFECTS)
    expected = np.log(
        resistant_shares[1] / SUSCEPTIBLE_SHARES[1] * (1 - resistant_shares[2]) / (1 - SUSCEPTIBLE_SHARES[2])
    )
    patterns = encode_patterns(np.array([[np.nan, 1, 0, 2, np.nan, np.nan], [np.nan] * 6]))
    assert compute_log_ratios(build_independent_parameters())[0, patterns] == pytest.approx([expected, 0])


def test_effects_equal_those_of_logistic_regression_on_complete_results():
    outcome, results = simulate_results(20_000, 0)
    parameters, _covariance = fit_population(count_patterns(encode_patterns(results), outcome), *FLAT_PRIOR)
    assert parameters[EFFECTS] == pytest.approx(LogisticRegression(alpha=1e-9).fit(results, outcome).coef_[0], abs=0.01)


def test_fit_is_unbiased_if_resistant_patients_are_tested_more_often():
    outcome, results = simulate_results(40_000, 1)
    is_untested = np.random.default_rng(1).random(len(outcome)) < np.where(outcome, 0.1, 0.7)
    results[is_untested, 1:4] = np.nan
    parameters, _covariance = fit_population(count_patterns(encode_patterns(results), outcome), *FLAT_PRIOR)
    assert parameters[EFFECTS] == pytest.approx(drug_results.EFFECTS, abs=0.1)


def test_pooled_effects_are_within_populations_even_if_prevalence_follows_the_mix():
    counts = []
    for seed, shift in enumerate(np.linspace(-1.5, 1.5, 20)):
        shares = expit(logit(SUSCEPTIBLE_SHARES) + shift)
        outcome, results = simulate_results(1500, seed, expit(shift), shares, effects=np.zeros(6))
        counts.append(count_patterns(encode_patterns(results), outcome))
    fit = fit_populations(np.array(counts))
    assert fit.mean[EFFECTS] == pytest.approx(np.zeros(6), abs=0.13)
    assert np.sqrt(np.diag(fit.covariance)[MIX]) == pytest.approx(np.full(6, 0.87), abs=0.15)


def test_uncertain_mix_shrinks_the_contrast_between_results():
    mixes = [build_independent_parameters(expit(logit(SUSCEPTIBLE_SHARES) + shift)) for shift in (-1.5, 0, 1.5)]
    patterns = encode_patterns(np.array([[0.0] * 6, [1.0] * 6]))
    known_contrast = np.diff(compute_predictive_log_ratios(mixes[1])[patterns])
    uncertain_contrast = np.diff(compute_predictive_log_ratios(np.vstack(mixes))[patterns])
    assert known_contrast == pytest.approx(drug_results.EFFECTS.sum())
    assert 0 < uncertain_contrast < 0.7 * known_contrast


def test_match_result_shares_reaches_the_stated_shares():
    parameters = np.random.default_rng(0).normal(0, 0.7, (20, PARAMETER_COUNT))
    shares = np.array([np.nan, 0.9, 0.54, np.nan, np.nan, 0.05])
    matched_shares = compute_result_shares(match_result_shares(parameters, 0.28, shares), 0.28)
    assert matched_shares[:, [1, 2, 5]] == pytest.approx(np.tile([0.9, 0.54, 0.05], (20, 1)), abs=1e-3)
