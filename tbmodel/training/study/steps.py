"""The steps of a study: one learner on one bootstrap sample, or on one cross-validation repeat.

A step returns only counts and summary metrics, never per-patient values, so it can be written to a checkpoint.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.stats.calibration import apply_calibration, compute_clipped_logit, fit_monotonic_calibration
from tbmodel.stats.discrimination import compute_auc, compute_mean_fold_auc
from tbmodel.stats.validation import HeldOutPredictions, bootstrap_held_out_predictions
from tbmodel.training.district_prevalence import build_paper_design_matrix
from tbmodel.training.parallel import create_task_rng
from tbmodel.training.pipelines import PIPELINES, build_fitter, select_result_prior
from tbmodel.training.resampling import (
    BOOTSTRAP_RNG_KEY,
    FOLD_COUNT,
    FOLD_RNG_KEY,
    INTERVAL_RNG_KEY,
    OptimismMeasurement,
    assign_repeat_folds,
    draw_bootstrap_rows,
    measure_optimism,
)

AUC_TOLERANCE = 0.01

StepResult = dict[str, np.ndarray]  # by checkpoint key; axis 0 of each array is over the learner's pipelines


def get_learner_pipelines(learner: str) -> list[str]:
    """Return the names of the pipelines that use `learner`."""
    return [pipeline for pipeline in PIPELINES if pipeline.split("-")[0] == learner]


def select_feature_count_index(aucs: np.ndarray) -> int:
    """Return the index of the smallest feature count whose AUC is within `AUC_TOLERANCE` of the maximum."""
    return int(np.argmax(aucs >= aucs.max() - AUC_TOLERANCE))


class _SweepResult(NamedTuple):
    scores: np.ndarray  # (n_pipelines, n_feature_counts, n_samples), for all rows of the dataset
    is_selected: np.ndarray  # (n_pipelines, n_feature_counts, n_features)
    feature_names: list[str]


def _fit_sweep(
    learner: str, dataset: Dataset, training_rows: np.ndarray, feature_counts: list[int], rng: np.random.Generator
) -> _SweepResult:
    """Fit each pipeline of `learner` at each of the ascending `feature_counts`; `auto` is fitted once."""
    training_set = dataset.select_rows(training_rows)
    if learner == "auto":
        fitter = build_fitter("auto", result_prior=select_result_prior("auto", dataset.schema))
        risk = fitter(training_set, rng).predict_risk(dataset.features)
        return _SweepResult(risk[None, None], np.zeros((1, 1, 0), bool), [])
    # Imported lazily, so that only worker processes pay the import time of scikit-learn.
    from tbmodel.training.learners.feature_selection import FeatureSelector

    encoder, training_x = build_paper_design_matrix(training_set, rng)
    x = encoder.encode(encoder.mask_unseen_levels(dataset.features))
    selector = FeatureSelector(learner, training_x, training_set.is_resistant, int(rng.integers(2**31)))
    pipelines = get_learner_pipelines(learner)
    scores = np.empty((len(pipelines), len(feature_counts), len(dataset)))
    is_selected = np.zeros((len(pipelines), len(feature_counts), training_x.shape[1]), bool)
    for pipeline_index, pipeline in enumerate(pipelines):
        _learner, method = pipeline.split("-")
        selections = selector.select_features(method, feature_counts[::-1])
        count_indices = reversed(range(len(feature_counts)))
        for count_index, (feature_indices, fitted_learner) in zip(count_indices, selections, strict=True):
            scores[pipeline_index, count_index] = fitted_learner.predict_scores(x[:, feature_indices])
            is_selected[pipeline_index, count_index, feature_indices] = True
    return _SweepResult(scores, is_selected, encoder.get_feature_names(dataset.schema))


def run_bootstrap_step(
    learner: str, dataset: Dataset, feature_counts: list[int], seed: int, bootstrap_index: int
) -> StepResult:
    """Return the optimism, out-of-bag AUC and selected features of one bootstrap. Index 0 is the apparent fit."""
    rng = create_task_rng(seed, BOOTSTRAP_RNG_KEY, bootstrap_index)
    rows = draw_bootstrap_rows(dataset, rng) if bootstrap_index else np.arange(len(dataset))
    sweep = _fit_sweep(learner, dataset, rows, feature_counts, rng)
    is_out_of_bag = np.bincount(rows, minlength=len(dataset)) == 0
    out_of_bag_outcome = dataset.is_resistant[is_out_of_bag]
    metrics: dict[str, list] = {name: [] for name in (*OptimismMeasurement._fields, "out_of_bag")}
    for pipeline_scores in sweep.scores:
        measurements = [measure_optimism(dataset, score, rows) for score in pipeline_scores]
        for name in OptimismMeasurement._fields:
            metrics[name].append([getattr(measurement, name) for measurement in measurements])
        out_of_bag_aucs = [compute_auc(out_of_bag_outcome, score[is_out_of_bag]) for score in pipeline_scores]
        metrics["out_of_bag"].append(out_of_bag_aucs)
    return {name: np.array(values) for name, values in metrics.items()} | {
        "selected": sweep.is_selected,
        "names": np.array([sweep.feature_names] * len(sweep.scores), dtype=str),
    }


def _compute_nested_risks(
    outcome: np.ndarray, fold: np.ndarray, outer_scores: np.ndarray, inner_scores: np.ndarray
) -> np.ndarray:
    """Return each fold model's risks for all rows, with its feature count and calibration fitted on the other folds.

    The scores have shape `(n_folds, n_feature_counts, n_samples)`, and the result `(n_folds, n_samples)`.
    """
    risks = np.empty((FOLD_COUNT, len(fold)))
    for fold_index in range(FOLD_COUNT):
        is_training = fold != fold_index
        inner_aucs = [
            compute_mean_fold_auc(outcome[is_training], score[is_training], fold[is_training])
            for score in inner_scores[fold_index]
        ]
        count_index = select_feature_count_index(np.array(inner_aucs))
        inner_log_odds = compute_clipped_logit(inner_scores[fold_index, count_index, is_training])
        line = fit_monotonic_calibration(outcome[is_training], inner_log_odds)
        risks[fold_index] = apply_calibration(line, compute_clipped_logit(outer_scores[fold_index, count_index]))
    return risks


def _compute_fold_aucs(outcome: np.ndarray, fold: np.ndarray, outer_scores: np.ndarray) -> np.ndarray:
    """Return the held-out AUC of each uncalibrated score, shape `(n_pipelines, n_feature_counts, n_folds)`."""
    pipeline_count, fold_count, sweep_length, _row_count = outer_scores.shape
    aucs = np.empty((pipeline_count, sweep_length, fold_count))
    for pipeline_index, count_index, fold_index in np.ndindex(aucs.shape):
        is_held_out = fold == fold_index
        score = outer_scores[pipeline_index, fold_index, count_index, is_held_out]
        aucs[pipeline_index, count_index, fold_index] = compute_auc(outcome[is_held_out], score)
    return aucs


def run_cv_repeat_step(
    learner: str, dataset: Dataset, feature_counts: list[int], seed: int, repeat_index: int, replicate_count: int
) -> StepResult:
    """Return the score replicates, histogram replicates and fold AUCs of one repeat of nested cross-validation."""
    fold = assign_repeat_folds(dataset, seed, repeat_index)
    outcome = dataset.is_resistant

    def fit_without_folds(*excluded_folds: int) -> np.ndarray:
        rng = create_task_rng(seed, FOLD_RNG_KEY, repeat_index, *excluded_folds)
        return _fit_sweep(learner, dataset, ~np.isin(fold, excluded_folds), feature_counts, rng).scores

    # (n_pipelines, n_folds, n_feature_counts, n_samples)
    outer_scores = np.stack([fit_without_folds(fold_index) for fold_index in range(FOLD_COUNT)], axis=1)
    if learner == "auto":
        risks = outer_scores[:, :, 0]
    else:
        # A model fitted without two folds is an inner model for both, which halves the cost of nesting.
        inner_scores = np.zeros(outer_scores.shape)
        for first_fold, second_fold in combinations(range(FOLD_COUNT), 2):
            scores = fit_without_folds(first_fold, second_fold)
            inner_scores[:, first_fold][..., fold == second_fold] = scores[..., fold == second_fold]
            inner_scores[:, second_fold][..., fold == first_fold] = scores[..., fold == first_fold]
        score_pairs = zip(outer_scores, inner_scores, strict=True)
        risks = np.array([_compute_nested_risks(outcome, fold, outer, inner) for outer, inner in score_pairs])

    replicates = []
    for pipeline_risks in risks:
        predictions = HeldOutPredictions.from_fold_risks(pipeline_risks, fold)
        # All candidates use the same bootstrap samples, so that their differences are paired.
        rng = create_task_rng(seed, INTERVAL_RNG_KEY, repeat_index)
        replicates.append(
            bootstrap_held_out_predictions(outcome, dataset.patient_indices, predictions, replicate_count, rng)
        )
    return {
        "scores": np.array([pipeline_replicates.scores for pipeline_replicates in replicates]),
        "tallies": np.array([pipeline_replicates.histograms for pipeline_replicates in replicates]),
        "fold_aucs": _compute_fold_aucs(outcome, fold, outer_scores),
    }
