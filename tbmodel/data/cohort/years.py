"""Validation and encoding of diagnosis years."""

import datetime

import numpy as np
import pandas as pd

from tbmodel.language import N_

MAX_YEARS = 15  # earlier patients are assigned to the first of the most recent MAX_YEARS years


def to_calendar_years(years: np.ndarray) -> np.ndarray:
    """Round `years` down to integers. A future year is a data entry error, and becomes NaN."""
    return np.where(years < datetime.date.today().year + 1, np.floor(years), np.nan)


def to_year_categories(years: np.ndarray) -> pd.Categorical:
    """Convert `years` to string categories.

    NaN becomes the category "unknown", so that the counts sum to the total, unless every year is NaN.
    """
    labels = pd.Series(years).astype("Int64").astype(str)
    return pd.Categorical(labels if labels.isna().all() else labels.fillna(N_("unknown")))


def compute_year_range(years: np.ndarray) -> tuple[int, int] | None:
    """Return the first and last of `years`, ignoring outlier years with few patients, or None if none remains."""
    unique_years, patient_counts = np.unique(years[~np.isnan(years)], return_counts=True)
    has_min_count = patient_counts >= min(10, len(years) / 50)
    if not has_min_count.any():
        return None
    # A sparse year counts only next to a dense one. After a gap it is probably a typo, and would extrapolate the trend.
    is_dense = patient_counts >= patient_counts[has_min_count].mean() / 4
    dense_years = unique_years[is_dense]
    is_adjacent = np.isin(unique_years - 1, dense_years) | np.isin(unique_years + 1, dense_years)
    included_years = unique_years[has_min_count & (is_dense | is_adjacent)]
    return int(included_years[0]), int(included_years[-1])


def build_year_indicators(years: np.ndarray | None, year_range: tuple[int, int] | None) -> np.ndarray | None:
    """One-hot encode `years` over the last `MAX_YEARS` of `year_range`, shape `(n_rows, n_years)`.

    Years outside that range are clipped to it, and a row with an unknown year gets the distribution of the known
    years. Returns None if no year is known or `year_range` is a single year.
    """
    if years is None or year_range is None:
        return None
    first_year, last_year = year_range
    if first_year == last_year or np.isnan(years).all():
        return None
    encoded_years = np.arange(max(first_year, last_year - MAX_YEARS + 1), last_year + 1)
    one_hot = years.clip(encoded_years[0], encoded_years[-1])[:, None] == encoded_years
    year_distribution = one_hot.sum(axis=0) / one_hot.sum()
    return np.where(np.isnan(years)[:, None], year_distribution, one_hot)
