"""Hierarchical logistic regression: shrunk features, partially pooled factors and year effects.

Each Newton step solves a weighted least-squares problem and re-estimates the priors (see `priors.py`). A factor's
block of the Hessian is diagonal, so it is marginalized in time linear in its levels. Several factors are updated in
round-robin order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from tbmodel.stats.priors import (
    YearEffects,
    compute_factor_posterior_variances,
    compute_feature_prior_variances,
    estimate_year_effects,
)

MAX_NEWTON_STEPS = 200
PRIOR_UPDATE_STEPS = 8
TOLERANCE = 0.02  # on a step's change in log-odds; that step is still applied, so the remaining error is far smaller
INITIAL_PRIOR_VARIANCE = 0.05


class Factor(NamedTuple):
    """A categorical predictor whose level effects are partially pooled."""

    codes: np.ndarray  # (n_samples,); a missing value has the code `level_count`, and no effect
    level_count: int

    @classmethod
    def from_values(cls, values: np.ndarray, level_count: int) -> Factor:
        """Build a factor from level codes stored as floats, with NaN for missing."""
        return cls(np.nan_to_num(values, nan=level_count).astype(int), level_count)

    def build_indicator_matrix(self) -> sparse.csc_array:
        """Return the one-hot matrix of `codes`, shape `(level_count + 1, n_samples)`."""
        row_count = len(self.codes)
        return sparse.csc_array(
            (np.ones(row_count), self.codes, np.arange(row_count + 1)), shape=(self.level_count + 1, row_count)
        )


class HierarchicalFit(NamedTuple):
    """The posterior mode of a hierarchical logistic regression."""

    intercept: float
    weights: np.ndarray  # (n_features,)
    factor_effects: list[np.ndarray]  # one array of shape (level_count,) per factor
    year_effects: YearEffects | None  # None if `year_indicators` was None
    log_odds: np.ndarray  # (n_samples,) fitted values


def _update_prior_covariance(
    information: np.ndarray, score: np.ndarray, prior_covariance: np.ndarray, has_expected_effect: np.ndarray
) -> tuple[np.ndarray, YearEffects | None]:
    """Re-estimate the prior covariance of each feature and of the years, holding the other priors fixed."""
    # Column 0 is the score and the other columns are the information, with all priors marginalized.
    marginal = np.linalg.solve(
        np.eye(len(score)) + information @ prior_covariance, np.column_stack([score, information])
    )
    feature_count = len(has_expected_effect)
    updated_covariance = np.zeros_like(prior_covariance)
    features = np.arange(feature_count)
    feature_information = marginal[features, features + 1].clip(0)
    shrinkage = 1 - feature_information * prior_covariance[features, features]
    updated_covariance[features, features] = compute_feature_prior_variances(
        feature_information / shrinkage, marginal[:feature_count, 0] / shrinkage, has_expected_effect
    )
    if feature_count == len(score):
        return updated_covariance, None

    years = slice(feature_count, None)
    year_information = marginal[years, feature_count + 1 :]
    year_likelihood = np.linalg.solve(
        np.eye(len(year_information)) - year_information @ prior_covariance[years, years],
        np.column_stack([marginal[years, 0], year_information]),
    )
    year_effects = estimate_year_effects(year_likelihood[:, 1:], year_likelihood[:, 0])
    updated_covariance[years, years] = year_effects.covariance
    return updated_covariance, year_effects


def fit_hierarchical_logistic(
    outcome: np.ndarray,
    x: np.ndarray,
    has_expected_effect: np.ndarray,
    factors: Sequence[Factor] = (),
    year_indicators: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
    row_weight: np.ndarray | float = 1.0,
) -> HierarchicalFit:
    """Fit `outcome` on the features `x`, shape `(n_samples, n_features)`, and on `factors` and years.

    `has_expected_effect` marks the columns of `x` that are shrunk less. `year_indicators` has shape
    `(n_samples, n_years)`. `offset` is added to the log-odds. For aggregated rows, `outcome` is the proportion and
    `row_weight` the patient count. Raises ArithmeticError if the fit does not converge.
    """
    row_count, feature_count = x.shape
    year_columns = [] if year_indicators is None else [year_indicators]
    design = np.column_stack([np.ones(row_count), x, *year_columns])
    factors = list(factors) or [Factor(np.zeros(row_count, int), 0)]
    factor_count = len(factors)
    effects = [np.zeros(factor.level_count + 1) for factor in factors]
    posterior_variances = [np.zeros(factor.level_count) for factor in factors]
    indicator_matrices = [factor.build_indicator_matrix() for factor in factors]
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = logit(outcome.mean()) - np.mean(offset)
    prior_covariance = INITIAL_PRIOR_VARIANCE * np.eye(design.shape[1] - 1)
    log_odds = design @ coefficients + offset
    year_effects = None
    step_sizes = []
    for step in range(MAX_NEWTON_STEPS * factor_count):
        factor_index = step % factor_count
        factor = factors[factor_index]
        should_update_priors = step < PRIOR_UPDATE_STEPS * factor_count
        risk = expit(log_odds)
        weight = row_weight * risk * (1 - risk)
        block_log_odds = design @ coefficients + effects[factor_index][factor.codes]
        working_response = weight * block_log_odds + row_weight * (outcome - risk)
        weighted_columns = np.column_stack([working_response, design * weight[:, None]])
        level_sums = (indicator_matrices[factor_index] @ weighted_columns)[:-1]
        level_score = level_sums[:, 0]
        cross_information = level_sums[:, 1:]
        if should_update_priors and factor.level_count:
            posterior_variances[factor_index] = compute_factor_posterior_variances(
                cross_information[:, 0], level_score - cross_information @ coefficients
            )
        level_variances = posterior_variances[factor_index]

        # Marginalize the factor, then the intercept, whose prior is flat.
        joint = design.T @ weighted_columns - (cross_information.T * level_variances) @ level_sums
        reduced = joint[1:] - np.outer(joint[1:, 1] / joint[0, 1], joint[0])
        score = reduced[:, 0]
        information = reduced[:, 2:]
        if should_update_priors:
            prior_covariance, year_effects = _update_prior_covariance(
                information, score, prior_covariance, has_expected_effect
            )
        slopes = prior_covariance @ np.linalg.solve(np.eye(len(score)) + information @ prior_covariance, score)
        intercept = (joint[0, 0] - joint[0, 2:] @ slopes) / joint[0, 1]
        new_coefficients = np.append(intercept, slopes)
        new_effects = np.append(level_variances * (level_score - cross_information @ new_coefficients), 0)

        # Damp the step so that no row's log-odds changes by more than 2.
        log_odds_step = design @ new_coefficients + new_effects[factor.codes] - block_log_odds
        step_sizes.append(np.abs(log_odds_step).max())
        damping = 2 / max(step_sizes[-1], 2)
        coefficients += damping * (new_coefficients - coefficients)
        effects[factor_index] += damping * (new_effects - effects[factor_index])
        log_odds += damping * log_odds_step
        if len(step_sizes) >= factor_count and max(step_sizes[-factor_count:]) < TOLERANCE:
            weights = coefficients[1 : 1 + feature_count]
            factor_effects = [level_effects[:-1] for level_effects in effects]
            return HierarchicalFit(float(coefficients[0]), weights, factor_effects, year_effects, log_odds)
    raise ArithmeticError(f"hierarchical logistic regression did not converge in {len(step_sizes)} Newton steps")
