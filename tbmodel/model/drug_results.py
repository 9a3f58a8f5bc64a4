"""The term that the other drugs' results add to a patient's log-odds, and its prior for a new population."""

from functools import cache, cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.schema.columns import RESULT_PREDICTORS, Schema
from tbmodel.stats.result_patterns import (
    VARYING_PARAMETER_COUNT,
    compute_log_ratios,
    compute_predictive_log_ratios,
    count_patterns,
    encode_patterns,
    match_result_shares,
)
from tbmodel.stats.result_pooling import fit_population
from tbmodel.storage.serialization import Array, SerializableModel

ResultMethod = Literal["phenotype", "genotype"]
RESULT_METHODS: tuple[ResultMethod, ...] = ("phenotype", "genotype")
ABSENT_INDEX = -1
DRAW_COUNT = 256
LOG_RATIO_DECIMALS = 4  # so that the pocket page's table equals the app's
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)  # one per varying parameter


class LocalMix(NamedTuple):
    """What a user knows about the results in their setting."""

    method: ResultMethod | None = None  # None if it is unknown or mixed
    shares: tuple[tuple[str, float], ...] = ()  # (name in RESULT_PREDICTORS, resistant fraction of RR-TB patients)


@cache
def _build_normal_draws() -> np.ndarray:
    """Return antithetic quasi-random draws with an identity covariance, shape `(DRAW_COUNT, len(_PRIMES))`.

    They use no random generator, so a stored model's risks do not depend on NumPy's version.
    """
    draws = ndtri(np.outer(np.arange(1, DRAW_COUNT // 2 + 1), np.sqrt(_PRIMES)) % 1)
    whitened = np.linalg.solve(np.linalg.cholesky(draws.T @ draws / len(draws)), draws.T).T
    return np.stack([whitened, -whitened], axis=1).reshape(DRAW_COUNT, -1)


class ResultDistribution(SerializableModel):
    """A normal distribution of one population's parameters in `stats.result_patterns`."""

    mean: Array
    covariance: Array

    def draw_parameters(self) -> np.ndarray:
        """Return `DRAW_COUNT` parameter vectors that represent the distribution."""
        varying = slice(VARYING_PARAMETER_COUNT)
        parameters = np.tile(self.mean, (DRAW_COUNT, 1))
        parameters[:, varying] += _build_normal_draws() @ np.linalg.cholesky(self.covariance[varying, varying]).T
        return parameters


class ResultPrior(SerializableModel):
    """How the parameters vary between populations, as fitted to an international collection of isolates."""

    phenotypes: ResultDistribution
    genotype_offset: Array  # added to the mean where the results are genotypes
    countries: dict[str, ResultDistribution]  # by ISO 3166 alpha-3 code: a new population there, by phenotype

    def get_distribution(self, country: str = "", method: ResultMethod | None = None) -> ResultDistribution:
        """Return the distribution of a new population. An unknown `method` is either one with equal probability."""
        base = self.countries.get(country, self.phenotypes)
        genotype_probability = {"phenotype": 0.0, "genotype": 1.0, None: 0.5}[method]
        method_variance = genotype_probability * (1 - genotype_probability)
        return ResultDistribution(
            mean=base.mean + genotype_probability * self.genotype_offset,
            covariance=base.covariance + method_variance * np.outer(self.genotype_offset, self.genotype_offset),
        )


class ResultTerm(SerializableModel):
    """The log likelihood ratio of a patient's results. It is 0 for a patient without any."""

    predictor_indices: Array  # one per entry of RESULT_PREDICTORS; ABSENT_INDEX if the model lacks it
    distribution: ResultDistribution
    mix_shares: Array | None = None  # stated shares that the mix must match, NaN where unstated; needs `prevalence`
    prevalence: float | None = None

    @cached_property
    def _parameters(self) -> np.ndarray:
        parameters = self.distribution.draw_parameters()
        if self.mix_shares is None or self.prevalence is None:
            return parameters
        return match_result_shares(parameters, self.prevalence, self.mix_shares)

    @cached_property
    def log_ratios(self) -> np.ndarray:
        """Return the term for each pattern, shape `(PATTERN_COUNT,)`."""
        return compute_predictive_log_ratios(self._parameters).round(LOG_RATIO_DECIMALS)

    @cached_property
    def errors(self) -> np.ndarray:
        """Return draws of the error of `log_ratios`, shape `(DRAW_COUNT, PATTERN_COUNT)`."""
        return compute_log_ratios(self._parameters) - self.log_ratios

    @property
    def used_predictor_indices(self) -> list[int]:
        """Return the indices of the predictors that the term reads."""
        return [index for index in self.predictor_indices.tolist() if index != ABSENT_INDEX]

    def get_patterns(self, predictors: np.ndarray) -> np.ndarray:
        """Return the pattern index of each row of `predictors`, shape `(n_samples, n_predictors)`."""
        results = predictors[:, self.predictor_indices]
        return encode_patterns(np.where(self.predictor_indices == ABSENT_INDEX, np.nan, results))

    def compute_log_odds(self, predictors: np.ndarray) -> np.ndarray:
        """Return the term for each row of `predictors`."""
        return self.log_ratios[self.get_patterns(predictors)]

    def transfer(self, distribution: ResultDistribution, mix: LocalMix, prevalence: float) -> Self:
        """Return the term for a population with `distribution`, `prevalence` and the shares in `mix`."""
        stated_shares = dict(mix.shares)
        shares = np.array([stated_shares.get(column.name, np.nan) for column in RESULT_PREDICTORS])
        return type(self)(
            predictor_indices=self.predictor_indices,
            distribution=distribution,
            mix_shares=shares if stated_shares else None,
            prevalence=prevalence,
        )


def find_result_indices(schema: Schema) -> np.ndarray:
    """Return the index in `schema` of each of RESULT_PREDICTORS, or ABSENT_INDEX."""
    return np.array([schema.index(column) if column in schema else ABSENT_INDEX for column in RESULT_PREDICTORS])


def fit_result_term(dataset: Dataset, prior: ResultDistribution) -> ResultTerm:
    """Update `prior` with the results and outcomes of `dataset`."""
    indices = find_result_indices(dataset.schema)
    patterns = ResultTerm(predictor_indices=indices, distribution=prior).get_patterns(dataset.features)
    counts = dataset.row_weight * count_patterns(patterns, dataset.is_resistant)
    mean, covariance = fit_population(counts, prior.mean, prior.covariance)
    return ResultTerm(predictor_indices=indices, distribution=ResultDistribution(mean=mean, covariance=covariance))
