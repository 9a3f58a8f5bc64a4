"""A partially pooled forecast of each region's log-odds of resistance in the next year.

The hierarchical logistic fit gives the national trend. A region's deviation from it is an initial offset, a random walk
and independent yearly noise. A Kalman filter runs for every region under a grid of those three SDs, and the results
are averaged by marginal likelihood.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from tbmodel.stats.hierarchical import Factor, fit_hierarchical_logistic
from tbmodel.stats.priors import FACTOR_SDS, INNOVATION_SD

INITIAL_OFFSET_SDS = np.append(0.05, FACTOR_SDS[1:])  # never 0: no data can show that regions are identical
# Each maps an SD, in log-odds per year, to its prior probability.
RANDOM_WALK_PRIOR = {0.0: 0.5, 0.08: 0.3, 0.2: 0.2}
YEAR_NOISE_PRIOR = {0.0: 0.5, 0.15: 0.25, 0.4: 0.15, 0.8: 0.1}
SINGLE_PERIOD_SD = 0.2  # assumed SD of a region's annual change, which one period of data cannot estimate


class RegionForecast(NamedTuple):
    """Forecasts on the log-odds scale, excluding any offset."""

    log_odds: np.ndarray  # (n_regions,)
    region_sd: np.ndarray  # (n_regions,) SD of the error that is independent between regions
    shared_sd: float  # SD of the error that is common to all regions


def _run_kalman_filter(information: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of each region's deviation in the next year.

    `deviations` are the observations and `information` their precisions, both of shape `(n_years, n_regions)`.
    """
    year_count, region_count = deviations.shape
    if year_count > 1:
        sd_grid = list(product(INITIAL_OFFSET_SDS, RANDOM_WALK_PRIOR, YEAR_NOISE_PRIOR))
    else:
        sd_grid = [(initial_sd, 0.0, 0.0) for initial_sd in INITIAL_OFFSET_SDS]
    variance, walk_variance, noise_variance = (np.array(sd_grid) ** 2).T[:, :, None]
    log_evidence = np.log([RANDOM_WALK_PRIOR[walk_sd] * YEAR_NOISE_PRIOR[noise_sd] for _, walk_sd, noise_sd in sd_grid])
    mean = np.zeros((len(sd_grid), region_count))
    for precision, observation in zip(information, deviations, strict=True):
        innovation = observation - mean
        inflation = 1 + precision * (variance + noise_variance)
        log_evidence -= (np.log(inflation) + precision * innovation**2 / inflation).sum(axis=1) / 2
        gain = variance * precision / inflation
        mean = mean + gain * innovation
        variance = variance * (1 - gain) + walk_variance
    weights = softmax(log_evidence)
    mixture_mean = weights @ mean
    next_year_variance = noise_variance if year_count > 1 else SINGLE_PERIOD_SD**2
    return mixture_mean, weights @ (variance + next_year_variance + (mean - mixture_mean) ** 2)


def forecast_regions(
    resistant_counts: np.ndarray,
    tested_counts: np.ndarray,
    region: Factor,
    year_indicators: np.ndarray | None,
    offset: np.ndarray | float = 0,
) -> RegionForecast:
    """Forecast each level of `region` from rows that are single patients or aggregated counts.

    `year_indicators` has shape `(n_rows, n_years)`. `offset` is the log-odds of each row's other risk factors.
    """
    row_count = len(tested_counts)
    fit = fit_hierarchical_logistic(
        resistant_counts / tested_counts,
        x=np.empty((row_count, 0)),
        has_expected_effect=np.empty(0, bool),
        factors=[region],
        year_indicators=year_indicators,
        offset=offset,
        row_weight=tested_counts,
    )
    risk = expit(fit.log_odds)
    period_indicators = np.ones((row_count, 1)) if year_indicators is None else year_indicators

    def sum_by_year_and_region(values: np.ndarray) -> np.ndarray:
        return (region.build_indicator_matrix() @ (period_indicators * values[:, None]))[:-1].T

    information = sum_by_year_and_region(tested_counts * risk * (1 - risk))
    score = sum_by_year_and_region(resistant_counts - tested_counts * risk)
    mean, variance = _run_kalman_filter(information, fit.factor_effects[0] + score / information.clip(1e-12))
    if fit.year_effects is None:
        forecast_effect = 0.0
        forecast_sd = INNOVATION_SD
    else:
        forecast_effect = fit.year_effects.mean[-1]
        forecast_sd = fit.year_effects.forecast_sd
    # A region with few results is shrunk toward the national estimate, and inherits that estimate's variance.
    between_region_variance = np.mean(mean**2 + variance)
    shrinkage = 1 / (1 + between_region_variance * information.sum(axis=0))
    national_variance = between_region_variance / (1 - shrinkage).sum()
    region_sd = np.sqrt(variance + shrinkage**2 * national_variance)
    return RegionForecast(fit.intercept + forecast_effect + mean, region_sd, forecast_sd)
