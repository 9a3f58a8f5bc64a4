"""Fitting the model of `result_patterns` to one population under a normal prior, or to many with random effects."""

from typing import NamedTuple

import numpy as np

from tbmodel.stats.result_patterns import (
    EFFECTS,
    MIX,
    PARAMETER_COUNT,
    GaussianLikelihood,
    approximate_likelihood,
)

MAX_STEP = 1.0  # on any parameter in one Fisher scoring step
TOLERANCE = 0.01
MAX_STEPS = 100
EM_STEPS = 20
MEAN_PRIOR_SD = 3.0
# The covariance between populations is shrunk toward these SDs, with the weight of that many populations.
MIX_PRIOR_SD = 0.7
EFFECT_PRIOR_SD = 0.3
COVARIANCE_PRIOR_WEIGHT = 4
COUNTRY_VARIANCE_SHARES = np.arange(10) / 10


def _limit_step(step: np.ndarray, step_index: int) -> np.ndarray:
    """Scale each row of `step` to at most MAX_STEP, and damp later steps so that an oscillation ends."""
    largest_changes = np.abs(step).max(axis=-1, keepdims=True).clip(MAX_STEP)
    return step * MAX_STEP / largest_changes / (1 + step_index // 10)


def fit_population(counts: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mode and covariance for `counts`, shape `(2, PATTERN_COUNT)`, under a normal prior.

    Raises ArithmeticError if Fisher scoring does not converge.
    """
    parameters = mean[None]
    for step_index in range(MAX_STEPS):
        likelihood = approximate_likelihood(counts[None], parameters).centre(mean)
        deviations, covariances = likelihood.compute_posterior(covariance)
        step = mean + deviations - parameters
        if np.abs(step).max() < TOLERANCE:
            return mean + deviations[0], covariances[0]
        parameters = parameters + _limit_step(step, step_index)
    raise ArithmeticError(f"the drug result model did not converge in {MAX_STEPS} Fisher scoring steps")


class PooledFit(NamedTuple):
    """The distribution of the parameters over populations. The interactions are common to all."""

    mean: np.ndarray  # (PARAMETER_COUNT,)
    covariance: np.ndarray  # between populations


def _build_diagonal_covariance(mix_sd: float, effect_sd: float) -> np.ndarray:
    variances = np.zeros(PARAMETER_COUNT)
    variances[MIX] = mix_sd**2
    variances[EFFECTS] = effect_sd**2
    return np.diag(variances)


def _run_em(counts: np.ndarray, start: PooledFit, mean_covariance: np.ndarray, fit_covariance: bool) -> PooledFit:
    """Fit by EM with a Laplace approximation. The mean's prior is normal, with `start.mean` and `mean_covariance`."""
    covariance = start.covariance
    parameters = np.tile(start.mean, (len(counts), 1))
    for step_index in range(EM_STEPS):
        likelihood = approximate_likelihood(counts, parameters)
        pooled = likelihood.marginalize(covariance).sum_groups(np.zeros(len(counts), int))
        mean = start.mean + pooled.centre(start.mean).compute_posterior(mean_covariance)[0][0]
        deviations, covariances = likelihood.centre(mean).compute_posterior(covariance)
        parameters += _limit_step(mean + deviations - parameters, step_index)
        if fit_covariance:
            scatter = deviations.T @ deviations + covariances.sum(axis=0) + COVARIANCE_PRIOR_WEIGHT * start.covariance
            covariance = scatter / (len(counts) + COVARIANCE_PRIOR_WEIGHT)
    return PooledFit(mean, covariance)


def fit_populations(counts: np.ndarray) -> PooledFit:
    """Fit the mean and covariance of the populations in `counts`, shape `(n_populations, 2, PATTERN_COUNT)`."""
    start = PooledFit(np.zeros(PARAMETER_COUNT), _build_diagonal_covariance(MIX_PRIOR_SD, EFFECT_PRIOR_SD))
    return _run_em(counts, start, MEAN_PRIOR_SD**2 * np.eye(PARAMETER_COUNT), fit_covariance=True)


def fit_mix_offset(counts: np.ndarray, fit: PooledFit) -> np.ndarray:
    """Return the change in the mean mix of `fit` that describes `counts`, with every other parameter fixed."""
    return _run_em(counts, fit, _build_diagonal_covariance(MEAN_PRIOR_SD, 0), fit_covariance=False).mean - fit.mean


def approximate_deviation_likelihood(
    counts: np.ndarray, means: np.ndarray, covariance: np.ndarray
) -> GaussianLikelihood:
    """Return the likelihood of each population's deviation from its row of `means`, expanded around its mode."""
    modes = [fit_population(population, mean, covariance)[0] for population, mean in zip(counts, means, strict=True)]
    return approximate_likelihood(counts, np.array(modes)).centre(means)


def predict_country_deviations(
    likelihood: GaussianLikelihood, covariance: np.ndarray, country_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, per country, the mean and covariance of the deviation of a new population in that country.

    `likelihood` is from `approximate_deviation_likelihood`, and `country_indices` has one entry per population.
    Populations of one country share a part of `covariance`, chosen from COUNTRY_VARIANCE_SHARES by marginal likelihood.
    """

    def pool_by_country(share: float) -> GaussianLikelihood:
        return likelihood.marginalize((1 - share) * covariance).sum_groups(country_indices)

    def compute_log_evidence(share: float) -> float:
        within_countries = likelihood.compute_log_evidence((1 - share) * covariance)
        return within_countries + pool_by_country(share).compute_log_evidence(share * covariance)

    share = max(COUNTRY_VARIANCE_SHARES, key=compute_log_evidence)
    deviations, covariances = pool_by_country(share).compute_posterior(share * covariance)
    return deviations, covariances + (1 - share) * covariance
