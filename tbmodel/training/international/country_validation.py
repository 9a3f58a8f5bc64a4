"""Validation of the international model in each country, under a model fitted without that country."""

import numpy as np
from scipy.special import logit

from tbmodel.artifacts.result_evidence import CountryValidation
from tbmodel.stats.discrimination import compute_delong_interval
from tbmodel.stats.intervals import compute_percentile_interval
from tbmodel.stats.net_benefit import (
    SUMMARY_TRADE_OFFS,
    compute_calibrated_threshold,
    compute_observed_rates,
    is_assigned_dlm,
    shift_risk,
)
from tbmodel.stats.validation import REPLICATE_COUNT
from tbmodel.training.international.isolates import Isolates

MIN_ISOLATES = 60
MIN_ISOLATES_PER_OUTCOME = 15


def list_testable_countries(isolates: Isolates) -> list[str]:
    """Return the countries with at least MIN_ISOLATES, and MIN_ISOLATES_PER_OUTCOME of each outcome."""
    codes, indices = np.unique(isolates.country, return_inverse=True)
    counts = np.bincount(indices)
    resistant_counts = np.bincount(indices, isolates.is_resistant)
    minority_counts = np.minimum(resistant_counts, counts - resistant_counts)
    return codes[(counts >= MIN_ISOLATES) & (minority_counts >= MIN_ISOLATES_PER_OUTCOME)].tolist()


def compute_mean_gain(outcome: np.ndarray, risk: np.ndarray) -> float:
    """Return the net benefit per patient over the better baseline, averaged over SUMMARY_TRADE_OFFS."""
    is_dlm = is_assigned_dlm(risk, compute_calibrated_threshold(SUMMARY_TRADE_OFFS)[:, None])
    return float(compute_observed_rates(outcome, is_dlm).compute_gain(SUMMARY_TRADE_OFFS).mean())


def validate_country(
    country: str, outcome: np.ndarray, log_ratios: np.ndarray, has_history: bool, rng: np.random.Generator
) -> CountryValidation:
    """Score the risks that follow from the prevalence of `outcome` and each patient's held-out `log_ratios`.

    The gain's interval is from a bootstrap within each outcome, since the prevalence is given.
    """
    risk = shift_risk(np.full(len(outcome), outcome.mean()), log_ratios)
    gains = [compute_mean_gain(outcome, risk)]
    for _replicate in range(REPLICATE_COUNT):
        sample = risk.copy()
        for mask in (outcome, ~outcome):
            sample[mask] = rng.choice(risk[mask], mask.sum())
        gains.append(compute_mean_gain(outcome, sample))
    return CountryValidation(
        country=country,
        has_history=has_history,
        patient_count=len(outcome),
        resistant_count=int(outcome.sum()),
        auc=compute_delong_interval(outcome, logit(risk)),
        mean_risk=float(risk.mean()),
        gain=compute_percentile_interval(np.array(gains)),
    )
