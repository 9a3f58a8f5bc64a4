"""A log-linear model of six binary drug results, given the FLQ outcome.

    log P(x | y) = mix · x + y effects · x + Σ interactions[i, j] x[i] x[j] − log Z(y)

`effects` are the log odds ratios of FLQ resistance, and `mix` sets how common each result is. The model is conditional
on y, so a collection's prevalence does not enter it. A *pattern* is a patient's six results, any of which may be
missing. Its probability is the sum over the missing results, so the choice of tests does not enter either.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

RESULT_COUNT = 6
MIX = slice(0, RESULT_COUNT)
EFFECTS = slice(RESULT_COUNT, 2 * RESULT_COUNT)
VARYING_PARAMETER_COUNT = 2 * RESULT_COUNT  # the interactions, which follow, are common to all populations
_MISSING_CODE = 2
_SHARE_MATCHING_STEPS = 12

_PROFILES = np.array(list(product((0, 1), repeat=RESULT_COUNT)))  # (64, RESULT_COUNT): the complete patterns
PATTERNS = np.array(list(product((0, 1, _MISSING_CODE), repeat=RESULT_COUNT)))
PATTERN_COUNT = len(PATTERNS)
_IS_MISSING = PATTERNS == _MISSING_CODE
# (PATTERN_COUNT, 64): 1 where the profile agrees with every result that the pattern has.
_COMPATIBILITY = ((PATTERNS[:, None] == _PROFILES) | _IS_MISSING[:, None]).all(axis=2).astype(float)
# (PATTERN_COUNT, 64): 1 at the index of the pattern's panel, which is the set of results that it has.
_PANELS = (_IS_MISSING[:, None] == _PROFILES).all(axis=2).astype(float)
_PAIR_PRODUCTS = np.column_stack([_PROFILES[:, i] * _PROFILES[:, j] for i, j in combinations(range(RESULT_COUNT), 2)])
# (2, 64, PARAMETER_COUNT): the sufficient statistics of each outcome and profile.
_STATISTICS = np.array([np.hstack([_PROFILES, outcome * _PROFILES, _PAIR_PRODUCTS]) for outcome in (0, 1)], float)
PARAMETER_COUNT = _STATISTICS.shape[2]


def encode_patterns(results: np.ndarray) -> np.ndarray:
    """Return the pattern index of each row of `results`, shape `(n_rows, RESULT_COUNT)`.

    A result is 0 for susceptible and 1 for resistant. Any other value, NaN included, is missing.
    """
    codes = np.where((results == 0) | (results == 1), results, _MISSING_CODE).astype(np.intp)
    return codes @ 3 ** np.arange(RESULT_COUNT)[::-1]


def count_patterns(patterns: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return the number of rows with each outcome and pattern, shape `(2, PATTERN_COUNT)`."""
    return np.bincount(patterns + PATTERN_COUNT * outcome, minlength=2 * PATTERN_COUNT).reshape(2, -1).astype(float)


def _compute_profile_probabilities(parameters: np.ndarray) -> np.ndarray:
    """Return P(profile | outcome), shape `(n, 2, 64)`, for `parameters` of shape `(n, PARAMETER_COUNT)`."""
    return softmax((_STATISTICS @ parameters.T).transpose(2, 0, 1), axis=2)


def _compute_pattern_log_ratios(probabilities: np.ndarray) -> np.ndarray:
    pattern_probabilities = probabilities @ _COMPATIBILITY.T
    log_ratios = np.log(pattern_probabilities[..., 1, :] / pattern_probabilities[..., 0, :])
    log_ratios[..., -1] = 0  # the pattern without results, whose ratio is 1 up to rounding
    return log_ratios


def compute_log_ratios(parameters: np.ndarray) -> np.ndarray:
    """Return each pattern's log likelihood ratio for FLQ resistance, shape `(len(parameters), PATTERN_COUNT)`."""
    return _compute_pattern_log_ratios(_compute_profile_probabilities(parameters))


def compute_predictive_log_ratios(parameters: np.ndarray) -> np.ndarray:
    """Return each pattern's log likelihood ratio, with the likelihoods averaged over the rows of `parameters`.

    The more the rows differ, the more a result says about the population and the less about the patient, so the
    ratios shrink toward 1.
    """
    return _compute_pattern_log_ratios(_compute_profile_probabilities(parameters).mean(axis=0))


def compute_result_shares(parameters: np.ndarray, prevalence: float) -> np.ndarray:
    """Return the share of all patients with each result resistant, shape `(len(parameters), RESULT_COUNT)`."""
    return np.array([1 - prevalence, prevalence]) @ _compute_profile_probabilities(parameters) @ _PROFILES


def match_result_shares(parameters: np.ndarray, prevalence: float, shares: np.ndarray) -> np.ndarray:
    """Return `parameters` with each row's mix adjusted to `shares`, in (0, 1), by iterative proportional fitting.

    `shares` has shape `(RESULT_COUNT,)`. The mix parameter of a NaN share is unchanged.
    """
    matched = parameters.copy()
    for _step, index in product(range(_SHARE_MATCHING_STEPS), np.flatnonzero(~np.isnan(shares))):
        matched[:, index] += logit(shares[index]) - logit(compute_result_shares(matched, prevalence)[:, index])
    return matched


class GaussianLikelihood(NamedTuple):
    """Each population's log-likelihood, approximated as `score · θ − θ · information · θ / 2`."""

    information: np.ndarray  # (n_populations, PARAMETER_COUNT, PARAMETER_COUNT)
    score: np.ndarray  # (n_populations, PARAMETER_COUNT)

    def marginalize(self, covariance: np.ndarray) -> GaussianLikelihood:
        """Return the likelihood of a mean around which θ varies with `covariance`, which may be singular."""
        inflation = np.eye(PARAMETER_COUNT) + self.information @ covariance
        solved = np.linalg.solve(inflation, np.concatenate([self.information, self.score[..., None]], axis=-1))
        return GaussianLikelihood(solved[..., :-1], solved[..., -1])

    def sum_groups(self, group_indices: np.ndarray) -> GaussianLikelihood:
        """Return the joint likelihood of each group of populations. `group_indices` has one entry per population."""
        membership = np.eye(group_indices.max() + 1)[group_indices].T
        return GaussianLikelihood(*(np.tensordot(membership, array, axes=1) for array in self))

    def centre(self, mean: np.ndarray) -> GaussianLikelihood:
        """Return the likelihood of θ − `mean`."""
        return self._replace(score=self.score - np.matvec(self.information, mean))

    def compute_posterior(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each population's posterior mean and covariance under a zero-mean normal prior."""
        information, score = self.marginalize(covariance)
        return score @ covariance, covariance - covariance @ information @ covariance

    def compute_log_evidence(self, covariance: np.ndarray) -> float:
        """Return the log of the likelihood averaged over a zero-mean normal prior, summed over the populations."""
        means, _covariances = self.compute_posterior(covariance)
        _signs, log_determinants = np.linalg.slogdet(np.eye(PARAMETER_COUNT) + self.information @ covariance)
        return float(np.sum(means * self.score) - log_determinants.sum()) / 2


def approximate_likelihood(counts: np.ndarray, parameters: np.ndarray) -> GaussianLikelihood:
    """Expand the log-likelihood of `counts`, shape `(n_populations, 2, PATTERN_COUNT)`, around `parameters`.

    The information is Fisher's, given each population's panels.
    """
    panel_counts = counts @ _PANELS @ _PANELS.T
    is_used = panel_counts.any(axis=(0, 1))
    compatibility = _COMPATIBILITY[is_used]
    probabilities = _compute_profile_probabilities(parameters)
    pattern_probabilities = probabilities @ compatibility.T
    weighted_statistics = probabilities[..., None] * _STATISTICS
    conditional_means = compatibility @ weighted_statistics / pattern_probabilities[..., None]
    pattern_scores = conditional_means - weighted_statistics.sum(axis=2, keepdims=True)
    expected_counts = panel_counts[..., is_used] * pattern_probabilities
    information = ((pattern_scores * expected_counts[..., None]).swapaxes(2, 3) @ pattern_scores).sum(axis=1)
    gradient = (counts[..., None, is_used] @ pattern_scores).sum(axis=(1, 2))
    return GaussianLikelihood(information, gradient + np.matvec(information, parameters))
