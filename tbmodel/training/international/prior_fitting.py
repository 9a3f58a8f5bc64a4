"""Fitting the `ResultPrior` to a collection of isolates."""

import numpy as np

from tbmodel.model.drug_results import ResultDistribution, ResultPrior, ResultTerm
from tbmodel.stats.result_patterns import RESULT_COUNT
from tbmodel.stats.result_pooling import (
    approximate_deviation_likelihood,
    fit_mix_offset,
    fit_populations,
    predict_country_deviations,
)
from tbmodel.training.international.isolates import Isolates


def _fit_prior_to_counts(phenotype_counts: np.ndarray, genotype_counts: np.ndarray) -> ResultPrior:
    """Fit the effects to phenotypes, since a catalogue's unclassified variants count as susceptible genotypes."""
    fit = fit_populations(phenotype_counts)
    return ResultPrior(
        phenotypes=ResultDistribution(mean=fit.mean, covariance=fit.covariance),
        genotype_offset=fit_mix_offset(genotype_counts, fit),
        countries={},
    )


def fit_result_prior(isolates: Isolates, country_counts: dict[str, int] | None = None) -> ResultPrior:
    """Fit a prior without `countries`. Each country's populations count `country_counts` times, by default once."""
    countries, phenotype_counts = isolates.count_by_population(isolates.phenotypes)
    _countries, genotype_counts = isolates.count_by_population(isolates.genotypes)
    repeats = 1 if country_counts is None else [country_counts.get(country, 0) for country in countries]
    return _fit_prior_to_counts(phenotype_counts.repeat(repeats, axis=0), genotype_counts.repeat(repeats, axis=0))


def add_country_distributions(
    prior: ResultPrior, isolates: Isolates, register_country: str, register_counts: np.ndarray
) -> ResultPrior:
    """Return `prior` with each country's distribution, given its isolates' phenotypes.

    A register with genotypes and `register_counts` counts as one more population of `register_country`.
    """
    countries, counts = isolates.count_by_population(isolates.phenotypes)
    phenotypes = prior.phenotypes
    means = np.vstack([np.tile(phenotypes.mean, (len(counts), 1)), phenotypes.mean + prior.genotype_offset])
    likelihood = approximate_deviation_likelihood(np.array([*counts, register_counts]), means, phenotypes.covariance)
    codes, country_indices = np.unique([*countries, register_country], return_inverse=True)
    deviations, covariances = predict_country_deviations(likelihood, phenotypes.covariance, country_indices)
    distributions = {
        str(code): ResultDistribution(mean=phenotypes.mean + deviation, covariance=covariance)
        for code, deviation, covariance in zip(codes, deviations, covariances, strict=True)
    }
    return prior.model_copy(update={"countries": distributions})


def compute_new_setting_log_ratios(prior: ResultPrior, results: np.ndarray) -> np.ndarray:
    """Return the log likelihood ratio of each row of `results` in a setting of which nothing is known."""
    term = ResultTerm(predictor_indices=np.arange(RESULT_COUNT), distribution=prior.get_distribution())
    return term.compute_log_odds(results)
