"""Shrinkage priors of the hierarchical model. Each is a discrete mixture, weighted by its marginal likelihood.

Every mixture has a zero-effect component, so without signal the risks shrink toward the prevalence. The data enter as
a Gaussian likelihood with all other parameters marginalized: an `information` and a `score`.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

EFFECT_SDS = np.array([0, 0.12, 0.25, 0.5, 1.0])
# Each row is a sparsity profile: the share of a register's features whose effect has each of `EFFECT_SDS`.
_SPARSITY_PROFILES = np.array(
    [
        [1.0, 0, 0, 0, 0],
        [0.9, 0, 0.03, 0.05, 0.02],
        [0.75, 0, 0.1, 0.12, 0.03],
        [0.5, 0.1, 0.2, 0.15, 0.05],
        [0, 0.7, 0.3, 0, 0],
        [0, 0.1, 0.3, 0.4, 0.2],
    ]
)
_PROFILE_PRIOR = np.array([0.2, 0.25, 0.25, 0.15, 0.1, 0.05])
_EXPECTED_EFFECT_PROFILE = np.array([0.1, 0, 0.1, 0.6, 0.2])  # for an established risk factor
FACTOR_SDS = np.array([0, 0.15, 0.3, 0.5, 0.75, 1.1, 1.6])

# Each maps an SD, in log-odds per year, to its prior probability.
_TREND_PRIOR = {0: 0.4, 0.08: 0.3, 0.2: 0.3}
_RANDOM_WALK_PRIOR = {0: 0.6, 0.1: 0.25, 0.25: 0.15}
_YEAR_NOISE_PRIOR = {0: 0.7, 0.15: 0.2, 0.4: 0.1}
LEVEL_CHANGE_SD = 0.7
SLOPE_CHANGE_SD = 0.2
CHANGE_POINT_PROBABILITY = 0.3
TREND_DAMPING = 0.85  # the fraction of the annual trend that is extrapolated to the forecast year
INNOVATION_SD = 0.1  # SD of the forecast year's change in log-odds that is independent of all earlier years


def _compute_posterior_weights(log_evidence: np.ndarray, prior: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the posterior probability of each mixture component."""
    weights = prior * np.exp(log_evidence - log_evidence.max())
    return weights / weights.sum()


def compute_feature_prior_variances(
    information: np.ndarray, score: np.ndarray, has_expected_effect: np.ndarray
) -> np.ndarray:
    """Return, per feature, the variance of the normal prior that gives the same shrinkage as the mixture prior."""
    variance = EFFECT_SDS[:, None] ** 2
    inflation = 1 + variance * information  # (n_sds, n_features)
    log_evidence = (variance * score**2 / inflation - np.log(inflation)) / 2
    evidence = np.exp(log_evidence - log_evidence.max(axis=0)) + 1e-300
    sd_prior = np.where(has_expected_effect, _EXPECTED_EFFECT_PROFILE[:, None], _SPARSITY_PROFILES[:, :, None])
    joint = sd_prior * evidence  # (n_profiles, n_sds, n_features)
    profile_evidence = joint.sum(axis=1)
    profile_weights = _compute_posterior_weights(np.log(profile_evidence).sum(axis=1), _PROFILE_PRIOR)
    posterior = np.einsum("asf,af->sf", joint, profile_weights[:, None] / profile_evidence)
    return (posterior * variance / inflation).sum(axis=0) / (posterior / inflation).sum(axis=0)


def compute_factor_posterior_variances(information: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Return the posterior variance of each level of a factor, such as a district, whose levels share one prior SD."""
    variance = FACTOR_SDS[:, None] ** 2
    inflation = 1 + variance * information
    posterior_variance = variance / inflation
    # The intercept has a flat prior.
    intercept_information = (information / inflation).sum(axis=1) + 1e-12
    intercept_score = (score / inflation).sum(axis=1)
    twice_log_evidence = (
        posterior_variance @ score**2
        - np.log(inflation).sum(axis=1)
        + intercept_score**2 / intercept_information
        - np.log(intercept_information)
    )
    return _compute_posterior_weights(twice_log_evidence / 2) @ posterior_variance


@cache
def _build_year_covariances(year_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's covariance over `year_count` years and the forecast year, and its prior probability."""
    year = np.arange(year_count + 1.0)
    damped_year = np.minimum(year, year_count - 1 + TREND_DAMPING)
    trend_kernel = np.outer(damped_year, damped_year)
    walk_kernel = np.minimum.outer(year, year)
    noise_kernel = np.eye(year_count + 1)
    covariances = []
    probabilities = []
    for trend_sd, walk_sd, noise_sd in product(_TREND_PRIOR, _RANDOM_WALK_PRIOR, _YEAR_NOISE_PRIOR):
        covariances.append(trend_sd**2 * trend_kernel + walk_sd**2 * walk_kernel + noise_sd**2 * noise_kernel)
        probabilities.append(
            (1 - CHANGE_POINT_PROBABILITY)
            * _TREND_PRIOR[trend_sd]
            * _RANDOM_WALK_PRIOR[walk_sd]
            * _YEAR_NOISE_PRIOR[noise_sd]
        )

    change_covariances = [
        LEVEL_CHANGE_SD**2 * np.outer(year >= change_year, year >= change_year) for change_year in range(1, year_count)
    ]
    for change_year in range(1, year_count - 1):
        before = np.minimum(damped_year, change_year)
        after = np.maximum(damped_year - change_year, 0)
        change_covariances.append(SLOPE_CHANGE_SD**2 * (np.outer(before, before) + np.outer(after, after)))
    for covariance in change_covariances:
        covariances.append(covariance)
        probabilities.append(CHANGE_POINT_PROBABILITY / len(change_covariances))
    return np.array(covariances), np.array(probabilities)


class YearEffects(NamedTuple):
    """The posterior of the year effects, on the log-odds scale."""

    covariance: np.ndarray  # (n_years, n_years): the prior covariance, averaged with the posterior weights
    mean: np.ndarray  # (n_years + 1,); the last entry is the forecast year
    forecast_sd: float  # SD of the forecast year's effect minus the mean effect of the other years


def estimate_year_effects(information: np.ndarray, score: np.ndarray) -> YearEffects:
    """Estimate year effects under a mixture of trend, random-walk, independent-noise and single change-point priors."""
    year_count = len(score)
    covariances, prior = _build_year_covariances(year_count)
    inflation = np.eye(year_count) + information @ covariances[:, :-1, :-1]
    likelihood = np.broadcast_to(np.column_stack([score, information]), (len(prior), year_count, year_count + 1))
    marginal = np.linalg.solve(inflation, likelihood)
    means = np.einsum("cij,cj->ci", covariances[:, :, :-1], marginal[:, :, 0])
    log_evidence = (means[:, :-1] @ score - np.linalg.slogdet(inflation)[1]) / 2
    weights = _compute_posterior_weights(log_evidence, prior)

    contrast = np.append(np.full(year_count, -1 / year_count), 1)
    cross_covariance = covariances @ contrast
    observed_covariance = cross_covariance[:, :-1]
    explained_variances = np.einsum("ci,cij,cj->c", observed_covariance, marginal[:, :, 1:], observed_covariance)
    variances = cross_covariance @ contrast - explained_variances
    forecasts = means @ contrast
    forecast_variance = weights @ (variances + (forecasts - weights @ forecasts) ** 2) + INNOVATION_SD**2
    mean_covariance = np.einsum("c,cij->ij", weights, covariances[:, :-1, :-1])
    return YearEffects(mean_covariance, weights @ means, float(np.sqrt(forecast_variance)))
