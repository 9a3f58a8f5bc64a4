"""Derivation of the FLQ outcome from laboratory results: 1 is resistant, 0 susceptible and NaN undetermined."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tbmodel.data.schema.columns import FLQ_DRUG_LABELS, RESISTANT, RESULT_LEVELS, SUSCEPTIBLE, TEST_METHOD_SUFFIXES

RESISTANT_CODE = RESULT_LEVELS.index(RESISTANT)
SUSCEPTIBLE_CODE = RESULT_LEVELS.index(SUSCEPTIBLE)


def _combine_conclusive_results(results: list[np.ndarray], row_count: int, require_all: bool = False) -> np.ndarray:
    """Return per row: resistant if any result is; else susceptible if any (with `require_all`, each) is; else NaN."""
    stacked = np.array(results).reshape(len(results), row_count)
    is_resistant = (stacked == RESISTANT_CODE).any(axis=0)
    susceptible_mask = stacked == SUSCEPTIBLE_CODE
    is_susceptible = susceptible_mask.all(axis=0) if require_all else susceptible_mask.any(axis=0)
    return np.where(is_resistant, RESISTANT_CODE, np.where(is_susceptible, SUSCEPTIBLE_CODE, np.nan))


def _combine_drug_columns(values: Mapping[str, np.ndarray], row_count: int, strict: bool) -> np.ndarray:
    """Combine the test methods of each fluoroquinolone, and then the drugs."""
    drug_outcomes = []
    for drug in FLQ_DRUG_LABELS:
        results = [values[drug + suffix] for suffix in TEST_METHOD_SUFFIXES if drug + suffix in values]
        drug_outcomes.append(_combine_conclusive_results(results, row_count))
    return _combine_conclusive_results(drug_outcomes, row_count, require_all=strict)


def combine_test_results(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Combine two arrays of result codes elementwise, by precedence: resistant, susceptible, no result, NaN."""
    conclusive = _combine_conclusive_results([first, second], len(first))
    return np.where(np.isnan(conclusive), np.fmax(first, second), conclusive)


def combine_results_by_group(values: np.ndarray, group_keys: np.ndarray) -> pd.Series:
    """Return one result code per group, indexed by group key, with the precedence of `combine_test_results`."""
    conclusive = np.where((values == RESISTANT_CODE) | (values == SUSCEPTIBLE_CODE), values, np.nan)
    maxima = pd.DataFrame({"conclusive": conclusive, "any": values}).groupby(group_keys).max()
    return maxima.conclusive.fillna(maxima["any"])


def compute_flq_outcome(values: Mapping[str, np.ndarray], row_count: int, strict: bool = False) -> np.ndarray:
    """Return the FLQ outcome from the summary and per-drug columns in `values`, shape `(row_count,)`.

    Any resistant result makes the outcome resistant. With `strict`, a susceptible outcome requires all three drugs
    to be susceptible, as in the paper's supplement.
    """
    summary = values.get("flq", np.full(row_count, np.nan))
    if strict:
        summary = np.where(summary == RESISTANT_CODE, RESISTANT_CODE, np.nan)
    return _combine_conclusive_results([summary, _combine_drug_columns(values, row_count, strict)], row_count)


def find_contradictory_rows(values: Mapping[str, np.ndarray], row_count: int) -> np.ndarray:
    """Return a mask of the rows in which the `flq` summary and the per-drug columns give opposite outcomes."""
    summary = values.get("flq", np.full(row_count, np.nan))
    drug_outcome = _combine_drug_columns(values, row_count, strict=False)
    only_summary_resistant = (summary == RESISTANT_CODE) & (drug_outcome == SUSCEPTIBLE_CODE)
    only_drugs_resistant = (summary == SUSCEPTIBLE_CODE) & (drug_outcome == RESISTANT_CODE)
    return only_summary_resistant | only_drugs_resistant
