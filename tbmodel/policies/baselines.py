"""Comparison of a model with the two baselines: FLQ for all (treat-none) and DLM for all (treat-all).

The Policy page's headline, its map and each patient's drug choice all derive from `compare_with_baselines`.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from tbmodel.caching import cache_per_object
from tbmodel.evaluation.curves import MIN_GAIN, PerformanceCurves
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.stats.intervals import Band, Estimate, compute_percentile_band
from tbmodel.stats.net_benefit import TRADE_OFFS, Rates

MIN_BORDERLINE_DISAGREEMENT = 0.1  # fraction of replicates that must disagree for a choice to be borderline
PREVALENCE_GRID = np.arange(2, 99, 2) / 100


class Policy(StrEnum):
    """A strategy for choosing between an FLQ and DLM."""

    MODEL = "model"
    FLQ_FOR_ALL = "flq_for_all"
    DLM_FOR_ALL = "dlm_for_all"
    RAPID_TEST = "rapid_test"


class ComparisonOutcome(StrEnum):
    """The result of comparing the model with the baselines at one λ."""

    SUPERIOR = "helps"  # significantly better than both baselines
    UNDECIDED = "undecided"  # no significant difference from the reference baseline
    INFERIOR = "worse"  # significantly worse than a baseline
    ONE_DRUG = "one_drug"  # assigns the reference baseline's drug to every patient


class BaselineComparison(NamedTuple):
    """The comparison at each of several λ. Gains are in net benefit per patient."""

    effective_trade_offs: np.ndarray  # the λ whose p* is applied; below the requested λ if the DLM supply binds
    rates: Rates  # row 0 is the estimate, and the other rows are replicates
    is_baseline_dlm: np.ndarray  # whether the reference baseline is DLM for all, as opposed to FLQ for all
    gain_over_baseline: Band  # over the reference baseline
    gain_over_best_baseline: Band  # over the better baseline of each replicate
    outcomes: np.ndarray  # ComparisonOutcome values
    is_baseline_borderline: np.ndarray  # whether enough replicates prefer the other baseline

    @property
    def best_policies(self) -> np.ndarray:
        """Return the Policy value to follow at each λ, or "" where the outcome is UNDECIDED."""
        baselines = np.where(self.is_baseline_dlm, Policy.DLM_FOR_ALL, Policy.FLQ_FOR_ALL)
        return np.select(
            [self.outcomes == ComparisonOutcome.SUPERIOR, self.outcomes == ComparisonOutcome.UNDECIDED],
            [Policy.MODEL, ""],
            baselines,
        )


def _exceeds_supply(
    supply: float, curves: PerformanceCurves, rule: ThresholdRule, trade_offs: np.ndarray
) -> np.ndarray:
    """Return, for each λ, whether the model assigns DLM to more than `supply` of held-out or training patients."""
    held_out_share = curves.compute_operating_points(trade_offs, rule).dlm_share[0]
    training_share = curves.compute_training_dlm_share(trade_offs, rule)
    return np.maximum(held_out_share, training_share) > supply + 1e-12


def find_max_trade_off_within_supply(curves: PerformanceCurves, rule: ThresholdRule, supply: float) -> float:
    """Return the largest λ in TRADE_OFFS up to which the model assigns DLM to at most the fraction `supply`."""
    has_exceeded = np.logical_or.accumulate(_exceeds_supply(supply, curves, rule, TRADE_OFFS))
    return float(TRADE_OFFS[~has_exceeded][-1])


def compare_with_baselines(
    curves: PerformanceCurves, rule: ThresholdRule, trade_offs: np.ndarray, supply: float = 1.0
) -> BaselineComparison:
    """Compare the model with both baselines at each λ in `trade_offs`.

    `supply` is the fraction of patients for whom DLM is available. Below 1 it rules out DLM for all, and caps λ.
    """
    has_full_supply = supply >= 1
    effective_trade_offs = trade_offs
    if not has_full_supply:
        max_trade_off = find_max_trade_off_within_supply(curves, rule, supply)
        effective_trade_offs = np.where(_exceeds_supply(supply, curves, rule, trade_offs), max_trade_off, trade_offs)

    # Net benefits are relative to FLQ for all, with shape (1 + n_replicates, n_trade_offs).
    rates = curves.compute_operating_points(effective_trade_offs, rule)
    model_benefit = rates.compute_delta_net_benefit(trade_offs)
    dlm_benefit = rates.compute_dlm_for_all_benefit(trade_offs) if has_full_supply else np.zeros_like(model_benefit)
    gains = np.hstack([model_benefit, model_benefit - dlm_benefit, model_benefit - np.maximum(dlm_benefit, 0)])
    stacked_bands = np.array(compute_percentile_band(gains))  # one quantile call for all three gains
    gain_over_flq, gain_over_dlm, gain_over_best = (Band(*rows) for rows in np.split(stacked_bands, 3, axis=1))

    is_worse_than_flq = gain_over_flq.high < -MIN_GAIN
    is_worse_than_dlm = gain_over_dlm.high < -MIN_GAIN
    dlm_share = curves.compute_training_dlm_share(effective_trade_offs, rule)
    assigns_one_drug = (dlm_share == 0) | (dlm_share == 1)
    outcomes = np.select(
        [curves.is_beneficial(gain_over_best.low), is_worse_than_flq | is_worse_than_dlm, assigns_one_drug],
        [ComparisonOutcome.SUPERIOR, ComparisonOutcome.INFERIOR, ComparisonOutcome.ONE_DRUG],
        ComparisonOutcome.UNDECIDED,
    )

    # The reference baseline is the only one that outperforms the model; else the one that the model coincides with;
    # else the one with the higher estimate.
    is_dlm_better = dlm_benefit > 0
    is_baseline_dlm = np.select(
        [is_worse_than_flq != is_worse_than_dlm, outcomes == ComparisonOutcome.ONE_DRUG],
        [is_worse_than_dlm, dlm_share == 1],
        is_dlm_better[0],
    )
    disagreement_rate = np.mean(is_dlm_better != is_baseline_dlm, axis=0)
    return BaselineComparison(
        effective_trade_offs=effective_trade_offs,
        rates=rates,
        is_baseline_dlm=is_baseline_dlm,
        gain_over_baseline=Band(*np.where(is_baseline_dlm, gain_over_dlm, gain_over_flq)),
        gain_over_best_baseline=gain_over_best,
        outcomes=outcomes,
        is_baseline_borderline=disagreement_rate >= MIN_BORDERLINE_DISAGREEMENT,
    )


@cache_per_object(max_size=1)
def compute_best_policies(model: AdjustedModel) -> np.ndarray:
    """Return `BaselineComparison.best_policies` for each λ in TRADE_OFFS, with a full DLM supply."""
    return compare_with_baselines(model.curves, model.rule, TRADE_OFFS).best_policies


@cache_per_object(max_size=8)
def compute_best_policy_grid(model: AdjustedModel, supply: float = 1.0) -> np.ndarray:
    """Return `BaselineComparison.best_policies`, shape `(len(PREVALENCE_GRID), len(TRADE_OFFS))`.

    Each grid prevalence gets the log-odds interval width of the setting. The row nearest the setting's prevalence uses
    the setting itself, so that it agrees with the Policy page's headline.
    """
    setting_prevalence = model.prevalence.value
    interval_offsets = logit(model.prevalence) - logit(setting_prevalence)

    def build_curves(prevalence: float) -> PerformanceCurves:
        shift = float(logit(prevalence) - logit(model.bundle.model.prevalence))
        estimate = Estimate(*expit(logit(prevalence) + interval_offsets))
        return PerformanceCurves(model.curves.performance, shift, estimate)

    grid_curves = [build_curves(prevalence) for prevalence in PREVALENCE_GRID]
    nearest_index = np.abs(PREVALENCE_GRID - setting_prevalence).argmin()
    grid_curves[nearest_index] = model.curves
    comparisons = (compare_with_baselines(curves, model.rule, TRADE_OFFS, supply) for curves in grid_curves)
    return np.array([comparison.best_policies for comparison in comparisons])
