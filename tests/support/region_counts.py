"""Simulated tables of regional surveillance counts."""

import numpy as np
import pandas as pd
from scipy.special import expit


def simulate_region_counts(region_count: int, seed: int = 9001) -> pd.DataFrame:
    """Return counts of notified, tested and resistant patients for `region_count` regions in 2018 to 2025."""
    rng = np.random.default_rng(seed)
    years = np.arange(2018, 2026)
    notified = rng.poisson(rng.gamma(1.5, 20, (region_count, 1)), (region_count, len(years)))
    tested = rng.binomial(notified, 0.6)
    resistant = rng.binomial(tested, expit(rng.normal(-1.2, 0.7, (region_count, 1))))
    region_names = [f"Simulated {number}" for number in range(region_count)]
    index = pd.MultiIndex.from_product([region_names, years], names=["region", "year"])
    counts = {"notified": notified, "tested": tested, "resistant": resistant}
    return pd.DataFrame({name: values.ravel() for name, values in counts.items()}, index).reset_index()
