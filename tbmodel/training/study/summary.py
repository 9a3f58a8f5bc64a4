"""Aggregation of one pipeline's step results into a `StudyCandidate`."""

from collections import Counter

import numpy as np
from scipy.special import ndtri

from tbmodel.artifacts.study import StudyCandidate
from tbmodel.evaluation.curves import MIN_GAIN, THRESHOLD_METRICS, PerformanceCurves
from tbmodel.evaluation.performance import (
    EvaluationBasis,
    OptimismCorrectedPerformance,
    OutOfSamplePerformance,
    Performance,
    ThresholdRule,
)
from tbmodel.stats.intervals import Band, Estimate, compute_percentile_interval
from tbmodel.stats.net_benefit import SUMMARY_TRADE_OFFS, TRADE_OFFS, Rates, find_trade_off_ranges
from tbmodel.stats.validation import HeldOutReplicates, combine_repeats, compute_auc_632_plus
from tbmodel.training.resampling import OptimismMeasurement, stack_optimism_measurements
from tbmodel.training.study.steps import StepResult, select_feature_count_index

# The paper thresholds the raw score at the optimum of its corrected curve; a deployed model is calibrated.
RULE_BY_BASIS: dict[EvaluationBasis, ThresholdRule] = {
    "out_of_sample": "calibrated",
    "optimism_corrected": "optimism-corrected",
}


def combine_cv_steps(cv_steps: list[StepResult]) -> OutOfSamplePerformance:
    """Return the out-of-sample performance of one pipeline over its cross-validation repeats."""
    repeats = [HeldOutReplicates(step["scores"], step["tallies"], step["tallies"]) for step in cv_steps]
    return OutOfSamplePerformance.from_replicates(combine_repeats(repeats))


def _combine_bootstrap_steps(bootstrap_steps: list[StepResult], count_index: int) -> OptimismCorrectedPerformance:
    measurements = []
    for step in bootstrap_steps:
        measurements.append(OptimismMeasurement(*(step[name][count_index] for name in OptimismMeasurement._fields)))
    return stack_optimism_measurements(measurements)


def _compute_stored_curves(curves: PerformanceCurves, basis: EvaluationBasis) -> dict[str, np.ndarray]:
    rule = RULE_BY_BASIS[basis]
    bands = {name: curves.compute_metric_band(name, basis) for name in THRESHOLD_METRICS} | {
        "p_star": curves.compute_threshold_band(rule),
        "delta_net_benefit": curves.compute_delta_net_benefit_band(rule, basis),
        "gain": curves.compute_gain_band(rule, basis),
    }
    return {name: np.array(band, np.float32) for name, band in bands.items()}


def _compute_mean_gain(curves: PerformanceCurves, basis: EvaluationBasis) -> np.ndarray:
    """Return replicates of the gain, averaged over `SUMMARY_TRADE_OFFS`."""
    trade_offs = SUMMARY_TRADE_OFFS
    return curves.compute_replicates(Rates.compute_gain, trade_offs, RULE_BY_BASIS[basis], basis).mean(axis=1)


def _find_min_significant_trade_off(delta_net_benefit: Band) -> float | None:
    """Return the λ from which the band's lower bound stays positive up to the maximum λ, or None."""
    ranges = find_trade_off_ranges(delta_net_benefit.low > MIN_GAIN)
    return next((start for start, end in ranges if end == TRADE_OFFS[-1]), None)


def _compute_selection_frequencies(steps: list[StepResult], count_index: int) -> dict[str, float]:
    """Return the share of `steps` that selected each feature, in descending order."""
    selection_counts: Counter[str] = Counter()
    for step in steps:
        selection_counts.update(map(str, step["names"][step["selected"][count_index]]))
    return {name: count / len(steps) for name, count in selection_counts.most_common()}


def summarize_candidate(
    pipeline: str,
    uses_districts: bool,
    feature_counts: list[int],
    bootstrap_steps: list[StepResult],
    cv_steps: list[StepResult],
    candidate_count: int,
) -> StudyCandidate:
    """Summarize `pipeline` at the feature count that its corrected AUC selects.

    `bootstrap_steps` starts with the apparent fit. The pipeline axis is already removed from every step's arrays.
    `candidate_count` is the number of comparisons in the Bonferroni correction.
    """
    apparent_step, *resampled_steps = bootstrap_steps
    corrected_sweep = [
        _combine_bootstrap_steps(bootstrap_steps, index) for index in range(len(apparent_step["selected"]))
    ]
    corrected_aucs = np.array([performance.scores["auc"].value for performance in corrected_sweep])
    count_index = select_feature_count_index(corrected_aucs)
    corrected = corrected_sweep[count_index]
    out_of_sample = combine_cv_steps(cv_steps)
    curves = PerformanceCurves(Performance(out_of_sample=out_of_sample, optimism_corrected=corrected))
    stored_curves = {basis: _compute_stored_curves(curves, basis) for basis in RULE_BY_BASIS}
    corrected_net_benefit = Band(*stored_curves["optimism_corrected"]["delta_net_benefit"])
    gain = _compute_mean_gain(curves, "out_of_sample")
    gain_lower_bound = gain[0] + ndtri(0.025 / candidate_count) * gain[1:].std()
    fold_aucs = np.concatenate([step["fold_aucs"] for step in cv_steps], axis=1)
    selected_fold_aucs = fold_aucs[count_index]
    apparent_auc = float(corrected.in_sample_scores[0, 0])
    out_of_bag_auc = float(np.nanmean([step["out_of_bag"][count_index] for step in resampled_steps]))
    return StudyCandidate(
        pipeline=pipeline,
        uses_districts=uses_districts,
        feature_count=None if pipeline == "auto" else int(apparent_step["selected"][count_index].sum()),
        apparent_auc=apparent_auc,
        corrected_auc=corrected.scores["auc"],
        auc_632_plus=compute_auc_632_plus(apparent_auc, out_of_bag_auc),
        table_a_auc=Estimate(selected_fold_aucs.mean(), selected_fold_aucs.min(), selected_fold_aucs.max()),
        auc=out_of_sample.scores["auc"],
        brier=out_of_sample.scores["brier"],
        gain=compute_percentile_interval(gain),
        corrected_gain=compute_percentile_interval(_compute_mean_gain(curves, "optimism_corrected")),
        has_significant_gain=bool(gain_lower_bound > MIN_GAIN),
        beneficial_trade_off_ranges=tuple(curves.find_beneficial_ranges("calibrated")),
        min_significant_trade_off=_find_min_significant_trade_off(corrected_net_benefit),
        auc_by_feature_count={
            "optimism_corrected": np.resize(corrected_aucs, len(feature_counts)),
            "out_of_sample": np.resize(fold_aucs.mean(axis=1), len(feature_counts)),
        },
        selection_frequencies=_compute_selection_frequencies(resampled_steps, count_index),
        curves=stored_curves,
    )
