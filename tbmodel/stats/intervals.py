"""Point estimates with 95% intervals.

In an array of *replicates*, row 0 is the point estimate and the other rows are its resampled values.
"""

from typing import NamedTuple

import numpy as np

Z_95 = 1.959963984540054


class Estimate(NamedTuple):
    """A point estimate and the bounds of its interval. The field names are output keys."""

    value: float
    low: float
    high: float


class Band(NamedTuple):
    """An estimate and its interval at each point of a curve. The field names are output keys."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def get_estimate(self, index: int) -> Estimate:
        """Return the estimate at point `index`."""
        return Estimate(*(float(values[index]) for values in self))


def compute_percentile_band(replicates: np.ndarray, tail: float = 0.025) -> Band:
    """Return the percentile intervals of `replicates`, shape `(1 + n_replicates, n_points)`, ignoring NaN.

    `tail` is the probability outside each bound.
    """
    resampled = replicates[1:]
    quantile = np.nanquantile if np.isnan(resampled).any() else np.quantile
    low, high = quantile(resampled, [tail, 1 - tail], axis=0)
    return Band(replicates[0], low, high)


def compute_percentile_interval(replicates: np.ndarray, tail: float = 0.025) -> Estimate:
    """Return the percentile interval of `replicates`, shape `(1 + n_replicates,)`."""
    return compute_percentile_band(replicates[:, None], tail).get_estimate(0)


def compute_wilson_interval(successes: float, trials: float) -> Estimate:
    """Return the proportion `successes / trials` with Wilson's score interval."""
    proportion = successes / trials
    denominator = 1 + Z_95**2 / trials
    centre = (proportion + Z_95**2 / (2 * trials)) / denominator
    half_width = Z_95 * np.sqrt(proportion * (1 - proportion) / trials + Z_95**2 / (4 * trials**2)) / denominator
    return Estimate(proportion, max(0.0, float(centre - half_width)), min(1.0, float(centre + half_width)))


def compute_clipped_normal_interval(value: float, variance: float) -> Estimate:
    """Return the normal-approximation interval of `value`, clipped to [0, 1]."""
    half_width = Z_95 * float(np.sqrt(variance))
    return Estimate(value, max(0.0, value - half_width), min(1.0, value + half_width))
