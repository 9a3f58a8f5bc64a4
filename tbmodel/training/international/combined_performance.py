"""The performance of a register's model and the results' term together, although no patient has both kinds of data.

The two are assumed to be independent given the FLQ outcome. A patient's risk is then the register model's, shifted by
the log likelihood ratio of an isolate with the same outcome, so the risk histograms are a convolution.
"""

from typing import NamedTuple

import numpy as np

from tbmodel.evaluation.performance import OptimismCorrectedPerformance, OutOfSamplePerformance, Performance
from tbmodel.model.drug_results import ResultPrior
from tbmodel.stats.net_benefit import (
    THRESHOLDS,
    find_best_threshold_indices,
    interpolate_rates,
    normalize_histograms,
    shift_risk,
)
from tbmodel.stats.validation import compute_scores
from tbmodel.training.international.isolates import Isolates
from tbmodel.training.international.prior_fitting import compute_new_setting_log_ratios

_BIN_RISKS = np.tile((THRESHOLDS[1:] + THRESHOLDS[:-1]) / 2, 2)
_BIN_OUTCOMES = np.repeat([False, True], len(THRESHOLDS) - 1)


class PriorFits(NamedTuple):
    """The priors fitted to all isolates, to all but one country's, and to bootstrap samples of the countries."""

    full: ResultPrior
    held_out: dict[str, ResultPrior]  # by the country left out
    bootstraps: list[ResultPrior]
    bootstrap_counts: list[dict[str, int]]  # per bootstrap, how often each country was drawn


class _Scorer(NamedTuple):
    """Isolates with the results of one knowledge level, from the countries that can be tested at that level."""

    isolates: Isolates
    countries: list[str]

    def convolve(self, histograms: np.ndarray, prior: ResultPrior, country_weights: dict[str, float]) -> np.ndarray:
        """Return `histograms` shifted by the log ratios of the isolates. Each country has its weight in each class."""
        isolates = self.isolates
        log_ratios, value_indices = np.unique(
            compute_new_setting_log_ratios(prior, isolates.phenotypes), return_inverse=True
        )
        probabilities = np.zeros((2, len(log_ratios)))
        for country, weight in country_weights.items():
            for outcome in (0, 1):
                indices = value_indices[(isolates.country == country) & (isolates.is_resistant == outcome)]
                probabilities[outcome] += weight * np.bincount(indices, minlength=len(log_ratios)) / len(indices)
        flagged_shares = np.zeros(histograms.shape)
        for log_ratio, class_probabilities in zip(log_ratios, probabilities.T, strict=True):
            if class_probabilities.any():
                rates = interpolate_rates(histograms, shift_risk(THRESHOLDS, -log_ratio))
                shares = np.stack([1 - rates.specificity, rates.sensitivity], axis=-2)
                flagged_shares += class_probabilities[:, None] * shares
        return flagged_shares / flagged_shares[..., :1] * histograms[..., :1]


def _compute_histogram_scores(histograms: np.ndarray) -> np.ndarray:
    """Return `compute_scores` of each of `histograms`, with every patient at the centre of their bin."""
    scores = []
    for histogram in histograms:
        weight = -np.diff(histogram).ravel()
        is_occupied = weight > 1e-9
        scores.append(compute_scores(_BIN_OUTCOMES[is_occupied], _BIN_RISKS[is_occupied], weight=weight[is_occupied]))
    return np.array(scores)


def _combine_out_of_sample(
    base: Performance, scorer: _Scorer, fits: PriorFits, rng: np.random.Generator
) -> OutOfSamplePerformance:
    """Average the held-out countries; each replicate of `base` is paired with a bootstrap sample of them."""
    countries = scorer.countries
    held_out = []
    under_rule = []
    for country in countries:
        prior = fits.held_out[country]
        histograms = scorer.convolve(base.out_of_sample.histograms, prior, {country: 1})
        # The paper's rule is read off the curve of the other countries, whose optimism is negligible.
        training_weights = {other: 1.0 for other in countries if other != country}
        training_histogram = scorer.convolve(base.optimism_corrected.in_sample[0], prior, training_weights)
        training_rates = interpolate_rates(training_histogram, THRESHOLDS)
        held_out.append(histograms)
        under_rule.append(
            histograms[..., find_best_threshold_indices(training_rates.true_positive_share, training_rates.c)]
        )
    equal_shares = np.full(len(countries), 1 / len(countries))
    weights = np.vstack(
        [equal_shares, rng.multinomial(len(countries), equal_shares, base.out_of_sample.replicate_count)]
    )
    histograms, rule_histograms = (np.einsum("rc,crot->rot", weights, arrays) for arrays in (held_out, under_rule))
    return OutOfSamplePerformance(
        score_replicates=_compute_histogram_scores(histograms),
        histograms=normalize_histograms(histograms),
        rule_histograms=normalize_histograms(rule_histograms),
    )


def _combine_optimism(
    base: OptimismCorrectedPerformance, scorer: _Scorer, fits: PriorFits
) -> OptimismCorrectedPerformance:
    """Pair each bootstrap of `base` with one of the countries, and score it on that sample and on all countries."""
    all_weights = dict.fromkeys(scorer.countries, 1.0)
    in_sample = []
    on_original = []
    for index, prior in enumerate([fits.full, *fits.bootstraps][: len(base.in_sample)]):
        counts = fits.bootstrap_counts[index - 1] if index else all_weights
        sample_weights = {country: float(counts[country]) for country in scorer.countries if country in counts}
        in_sample.append(scorer.convolve(base.in_sample[index], prior, sample_weights or all_weights))
        on_original.append(scorer.convolve(base.on_original[index], prior, all_weights))
    return OptimismCorrectedPerformance(
        in_sample_scores=_compute_histogram_scores(np.array(in_sample)),
        on_original_scores=_compute_histogram_scores(np.array(on_original)),
        in_sample=normalize_histograms(np.array(in_sample)),
        on_original=normalize_histograms(np.array(on_original)),
    )


def combine_performance(
    base: Performance, isolates: Isolates, countries: list[str], fits: PriorFits, rng: np.random.Generator
) -> Performance:
    """Return the performance of the model of `base` with the results of `isolates`, averaged over `countries`."""
    scorer = _Scorer(isolates, countries)
    return Performance(
        out_of_sample=_combine_out_of_sample(base, scorer, fits, rng),
        optimism_corrected=_combine_optimism(base.optimism_corrected, scorer, fits),
    )
