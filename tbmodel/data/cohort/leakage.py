"""Detection of target leakage: predictors recorded after the FLQ result, which are unavailable at decision time."""

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import FLQ_TOPICS, Topic, extract_header_topics
from tbmodel.data.schema.columns import PREDICTORS, RESULT_PREDICTORS, Column

MIN_LEAKAGE_GROUP_SIZE = 10
MIN_GROUP_PURITY = 0.97
_MAX_BINS = 20
_MIN_JACCARD_INDEX = 0.85
_HIGH_PREVALENCE = 0.8


def _bin_by_quantile(values: np.ndarray) -> np.ndarray:
    """Return a quantile bin per value, with at most `_MAX_BINS` bins of at least twice the minimum group size."""
    percentiles = pd.Series(values).rank(pct=True).to_numpy()
    max_scale = _MAX_BINS - 0.001  # keeps percentile 1.0 in the last bin
    return np.floor(percentiles * min(max_scale, len(values) / (2 * MIN_LEAKAGE_GROUP_SIZE)))


def has_outcome_leakage(column: Column, header: str, values: np.ndarray, is_resistant: np.ndarray) -> bool:
    """Return whether a custom column is named like an FLQ result, or `values` nearly determine `is_resistant`.

    Both arrays have shape `(n_rows,)`. NaN counts as a value, because missingness can leak the outcome too.
    """
    if column.name not in {predictor.name for predictor in (*PREDICTORS, *RESULT_PREDICTORS)}:
        topics = extract_header_topics(f"{column.name} {header}")
        if topics & (FLQ_TOPICS | {Topic.XDR}):
            return True
    if column.is_numeric and len(np.unique(values)) > _MAX_BINS:
        values = _bin_by_quantile(values)
    group_keys = np.nan_to_num(values, nan=-np.inf)
    groups = pd.Series(is_resistant).groupby(group_keys).agg(patients="size", resistant="sum", prevalence="mean")
    groups = groups[groups.patients >= MIN_LEAKAGE_GROUP_SIZE]

    if is_resistant.mean() > _HIGH_PREVALENCE:
        # Almost every group is then nearly pure in resistant patients, so test the susceptible class instead.
        pure_susceptible_count = groups.patients[groups.prevalence <= 1 - MIN_GROUP_PURITY].sum()
        return bool(pure_susceptible_count >= 0.5 * (~is_resistant).sum() > 0)

    resistant_count = is_resistant.sum()
    pure_resistant_count = groups.resistant[groups.prevalence >= MIN_GROUP_PURITY].sum()
    if pure_resistant_count >= 0.5 * resistant_count > 0:
        return True
    # Jaccard index between the resistant patients and the members of majority-resistant groups.
    majority_groups = groups[groups.prevalence > 0.5]
    intersection_count = majority_groups.resistant.sum()
    union_count = majority_groups.patients.sum() + resistant_count - intersection_count
    return bool(intersection_count / max(union_count, 1) >= _MIN_JACCARD_INDEX)
