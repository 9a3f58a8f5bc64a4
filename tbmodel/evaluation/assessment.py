"""Scoring held-out risks against outcomes, overall and by subgroup."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.coverage import MIN_GROUP_SIZE, build_reportable_group_masks
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.years import to_year_categories
from tbmodel.evaluation.performance import OutOfSamplePerformance, SubgroupPerformance
from tbmodel.language import N_
from tbmodel.model.risk_model import RiskModel
from tbmodel.stats.calibration import compute_tilt_weights
from tbmodel.stats.discrimination import compute_hanley_mcneil_interval, compute_mean_fold_auc
from tbmodel.stats.intervals import compute_wilson_interval
from tbmodel.stats.net_benefit import shift_risk
from tbmodel.stats.validation import REPLICATE_COUNT, HeldOutPredictions, bootstrap_held_out_predictions

AGE_BANDS = {N_("under 25"): 25, "25–44": 45, "45–64": 65, N_("65 and over"): np.inf}  # label: exclusive upper bound


def reweight_to_forecast_year(dataset: Dataset, model: RiskModel) -> Dataset:
    """Return `dataset` with importance weights from each row's diagnosis year to the forecast year of `model`."""
    if model.trend is None:
        return dataset
    year_offsets = model.compute_year_offsets(dataset)
    diagnosis_year_risk = shift_risk(model.predict_risk(dataset.features), year_offsets)
    weight = compute_tilt_weights(dataset.is_resistant, diagnosis_year_risk, -year_offsets)
    return replace(dataset, forecast_weight=weight)


def get_forecast_sd(model: RiskModel) -> float:
    """Return the SD of the forecast year's log-odds, or 0 if `model` has no temporal trend."""
    return model.trend.forecast_sd if model.trend else 0.0


def assess_predictions(
    dataset: Dataset, predictions: HeldOutPredictions, seed: int = 0, forecast_sd: float = 0.0
) -> OutOfSamplePerformance:
    """Score `predictions` against the outcomes in `dataset`, with `REPLICATE_COUNT` bootstrap replicates."""
    replicates = bootstrap_held_out_predictions(
        dataset.is_resistant,
        dataset.patient_indices,
        predictions,
        REPLICATE_COUNT,
        np.random.default_rng(seed),
        dataset.scoring_weight,
        forecast_sd,
    )
    return OutOfSamplePerformance.from_replicates(replicates)


def _build_subgroup_factors(cohort: Cohort) -> dict[str, pd.Categorical]:
    """Return each row's level of age band, every categorical predictor, district and year, keyed by English label."""
    factors = {}
    for column, values in zip(cohort.dataset.schema, cohort.dataset.features.T, strict=True):
        if column.name == "age":
            factors[column.label] = pd.cut(values, [-np.inf, *AGE_BANDS.values()], right=False, labels=list(AGE_BANDS))
        elif column.kind == "category":
            factors[column.label] = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), column.levels)
    assert cohort.dataset.diagnosis_year is not None
    return factors | {N_("District"): cohort.districts, N_("Year"): to_year_categories(cohort.dataset.diagnosis_year)}


def assess_subgroup(
    factor: str,
    level: str,
    outcome: np.ndarray,
    repeats: list[HeldOutPredictions],
    year_offsets: np.ndarray | float = 0.0,
) -> SubgroupPerformance:
    """Return the calibration and AUC of one subgroup's tested patients, averaged over `repeats`.

    `year_offsets` shifts the risks to each row's diagnosis year. The AUC needs `MIN_GROUP_SIZE` patients per class.
    """
    case_count = int(outcome.sum())
    control_count = int((~outcome).sum())
    auc = np.nan
    if min(case_count, control_count) >= MIN_GROUP_SIZE:
        auc = float(np.mean([compute_mean_fold_auc(outcome, repeat.risk, repeat.fold_indices) for repeat in repeats]))
    mean_risks = [shift_risk(repeat.risk, year_offsets).mean() for repeat in repeats]
    return SubgroupPerformance(
        factor=factor,
        level=level,
        patient_count=len(outcome),
        resistant_count=case_count,
        observed_prevalence=compute_wilson_interval(case_count, len(outcome)),
        mean_predicted_risk=float(np.mean(mean_risks)),
        auc=None if np.isnan(auc) else compute_hanley_mcneil_interval(auc, case_count, control_count),
    )


def assess_subgroups(
    cohort: Cohort, repeats: list[HeldOutPredictions], year_offsets: np.ndarray | float = 0.0
) -> tuple[SubgroupPerformance, ...]:
    """Apply `assess_subgroup` to every reportable level of age band, categorical predictor, district and year."""
    outcome = cohort.dataset.is_resistant
    row_offsets = np.broadcast_to(year_offsets, len(outcome))
    subgroups = []
    for factor, levels in _build_subgroup_factors(cohort).items():
        for level, mask in build_reportable_group_masks(levels).items():
            subgroup_repeats = [HeldOutPredictions(repeat.risk[mask], repeat.fold_indices[mask]) for repeat in repeats]
            subgroup = assess_subgroup(factor, level, outcome[mask], subgroup_repeats, row_offsets[mask])
            includes_small_groups = bool((levels[mask] != level).any())
            subgroups.append(subgroup.model_copy(update={"includes_small_groups": includes_small_groups}))
    return tuple(subgroups)
