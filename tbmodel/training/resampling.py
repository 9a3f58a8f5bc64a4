"""Evaluation of a fitter by Harrell's bootstrap and by cross-validation, refitting every step in each resample.

Each model is scored on every view of the dataset: see `views.py`.
"""

from collections.abc import Callable
from functools import partial
from itertools import batched, product
from typing import Any, NamedTuple

import numpy as np

from tbmodel.artifacts.bundle import ResamplingSummary
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.errors import TrainingError
from tbmodel.evaluation.assessment import get_forecast_sd, reweight_to_forecast_year
from tbmodel.evaluation.performance import OptimismCorrectedPerformance, OutOfSamplePerformance, Performance
from tbmodel.language import N_, _
from tbmodel.model.risk_model import RiskModel
from tbmodel.stats.net_benefit import compute_risk_histogram
from tbmodel.stats.splits import assign_patient_folds, generate_patient_bootstraps, select_weights
from tbmodel.stats.validation import (
    HeldOutPredictions,
    bootstrap_held_out_predictions,
    combine_repeats,
    compute_scores,
    count_replicates_per_repeat,
    find_corrected_threshold_indices,
)
from tbmodel.training.parallel import (
    ParallelConfig,
    TaskFailure,
    collect_successful_results,
    create_task_rng,
    run_task,
    run_tasks,
)
from tbmodel.training.pipelines import Fitter
from tbmodel.training.views import View, list_views

FOLD_COUNT = 5
RESAMPLING_STAGE = N_("Resampling")  # the stage that dominates the run time
# The first element of each task's `spawn_key`. Changing one changes the fitted models.
BOOTSTRAP_RNG_KEY = 0
SPLIT_RNG_KEY = 1
FOLD_RNG_KEY = 2
INTERVAL_RNG_KEY = 3
HOLDOUT_RNG_KEY = 4
ROLLING_ORIGIN_RNG_KEY = 5


def validate_sample_size(dataset: Dataset) -> None:
    """Raise TrainingError if `dataset` has too few patients, in total or in either outcome class."""
    if dataset.sample_size_error:
        raise TrainingError(dataset.sample_size_error)


def draw_bootstrap_rows(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    """Return the row indices of one bootstrap sample of patients."""
    return next(generate_patient_bootstraps(dataset.patient_indices, rng))


def assign_repeat_folds(dataset: Dataset, seed: int, repeat_index: int) -> np.ndarray:
    """Return each row's fold index in the cross-validation repeat `repeat_index`."""
    rng = create_task_rng(seed, SPLIT_RNG_KEY, repeat_index)
    return assign_patient_folds(dataset.is_resistant, dataset.patient_indices, FOLD_COUNT, rng)


class OptimismMeasurement(NamedTuple):
    """One model's row of `OptimismCorrectedPerformance`. The field names are keys of study checkpoints."""

    in_sample_scores: np.ndarray
    on_original_scores: np.ndarray
    in_sample: np.ndarray
    on_original: np.ndarray


def _evaluate_in_sample_and_original(
    metric: Callable[..., np.ndarray], dataset: Dataset, risk: np.ndarray, training_rows: np.ndarray
) -> list[np.ndarray]:
    outcome = dataset.is_resistant
    weight = dataset.scoring_weight
    return [
        metric(outcome[training_rows], risk[training_rows], weight=select_weights(weight, training_rows)),
        metric(outcome, risk, weight=weight),
    ]


def measure_optimism(dataset: Dataset, risk: np.ndarray, training_rows: np.ndarray) -> OptimismMeasurement:
    """Return the scores and histograms of `risk`, shape `(len(dataset),)`, on `training_rows` and on all rows."""
    scores = _evaluate_in_sample_and_original(compute_scores, dataset, risk, training_rows)
    histograms = _evaluate_in_sample_and_original(compute_risk_histogram, dataset, risk, training_rows)
    return OptimismMeasurement(*scores, *histograms)


def stack_optimism_measurements(measurements: list[OptimismMeasurement]) -> OptimismCorrectedPerformance:
    """Stack `measurements`, of which the first is the apparent performance and the others are bootstraps."""
    return OptimismCorrectedPerformance(
        in_sample_scores=np.array([measurement.in_sample_scores for measurement in measurements]),
        on_original_scores=np.array([measurement.on_original_scores for measurement in measurements]),
        in_sample=np.array([measurement.in_sample for measurement in measurements]),
        on_original=np.array([measurement.on_original for measurement in measurements]),
    )


def _predict_view_risks(model: RiskModel, dataset: Dataset) -> list[np.ndarray]:
    """Return the risks in each view, in the order of `list_views`."""
    schema = dataset.schema
    return [model.predict_risk(view.mask_features(dataset.features, schema)) for view in list_views(schema)]


class _ModelFit(NamedTuple):
    model: RiskModel
    training_rows: np.ndarray
    view_risks: list[np.ndarray]  # for all rows of the dataset


def _fit_model(fitter: Fitter, dataset: Dataset, rng: np.random.Generator, use_bootstrap: bool) -> _ModelFit:
    rows = draw_bootstrap_rows(dataset, rng) if use_bootstrap else np.arange(len(dataset))
    model = fitter(dataset.select_rows(rows), rng)
    return _ModelFit(model, rows, _predict_view_risks(model, dataset))


class BootstrapFit(NamedTuple):
    """A model with its optimism measurement in each view."""

    model: RiskModel
    optimism: list[OptimismMeasurement]


def _measure_fit(dataset: Dataset, fit: _ModelFit) -> BootstrapFit:
    return BootstrapFit(fit.model, [measure_optimism(dataset, risk, fit.training_rows) for risk in fit.view_risks])


def _run_bootstrap(fitter: Fitter, dataset: Dataset, rng: np.random.Generator) -> BootstrapFit:
    return _measure_fit(dataset, _fit_model(fitter, dataset, rng, use_bootstrap=True))


class FoldResult(NamedTuple):
    """The result of one cross-validation fold. Each list has one entry per view."""

    risks: list[np.ndarray]  # for all rows, including the training rows
    threshold_indices: list[np.ndarray]  # the paper's rule
    failure_count: int  # failed inner bootstraps


def _fit_threshold_rule(dataset: Dataset, fits: list[_ModelFit], view_index: int) -> np.ndarray:
    """Return the paper's rule from `fits`: the apparent fit, then the bootstrap fits."""
    histogram_pairs = [
        _evaluate_in_sample_and_original(compute_risk_histogram, dataset, fit.view_risks[view_index], fit.training_rows)
        for fit in fits
    ]
    in_sample, on_original = np.array(histogram_pairs).swapaxes(0, 1)
    return find_corrected_threshold_indices(in_sample[0], in_sample[1:], on_original[1:])


def _run_fold(
    fitter: Fitter, dataset: Dataset, is_held_out: np.ndarray, bootstrap_count: int, rng: np.random.Generator
) -> FoldResult:
    """Fit one fold, with an inner bootstrap because the paper's rule maximizes an optimism-corrected curve."""
    training_set = dataset.select_rows(~is_held_out)
    apparent_fit = _fit_model(fitter, training_set, rng, use_bootstrap=False)
    bootstrap_task = partial(_fit_model, fitter, training_set, rng, use_bootstrap=True)
    results = [run_task(bootstrap_task) for _index in range(bootstrap_count)]
    bootstrap_fits = [result for result in results if not isinstance(result, TaskFailure)]
    if not bootstrap_fits:
        raise ArithmeticError(results[0].reason)
    risks = _predict_view_risks(apparent_fit.model, dataset)
    fits = [apparent_fit, *bootstrap_fits]
    threshold_indices = [_fit_threshold_rule(training_set, fits, view_index) for view_index in range(len(risks))]
    return FoldResult(risks, threshold_indices, bootstrap_count - len(bootstrap_fits))


class _RepeatResult(NamedTuple):
    """One cross-validation repeat in which every fold succeeded."""

    fold_indices: np.ndarray
    fold_results: list[FoldResult]

    def build_predictions(self, view_index: int) -> HeldOutPredictions:
        """Return the held-out predictions in the view `view_index`."""
        risks = np.array([result.risks[view_index] for result in self.fold_results])
        threshold_indices = np.array([result.threshold_indices[view_index] for result in self.fold_results])
        return HeldOutPredictions.from_fold_risks(risks, self.fold_indices, threshold_indices)


def _collect_repeats(splits: list[np.ndarray], fold_results: list[Any]) -> list[_RepeatResult]:
    """Group `fold_results` by repeat, and drop each repeat that has a failed fold."""
    repeats = []
    for fold_indices, results in zip(splits, batched(fold_results, FOLD_COUNT, strict=True), strict=True):
        failures = [result for result in results if isinstance(result, TaskFailure)]
        repeats.append(failures[0] if failures else _RepeatResult(fold_indices, list(results)))
    error_template = N_("%(failed)d of %(all)d repeats of cross-validation failed (%(reason)s).")
    return collect_successful_results(repeats, error_template)


def _build_view_predictions(repeats: list[_RepeatResult], views: list[View]) -> list[list[HeldOutPredictions]]:
    """Return the held-out predictions by view and repeat.

    The knowledge levels share their largest `fitting_noise`, so that they get the same bootstrap samples and their
    replicates can be mixed.
    """
    predictions = {view: [repeat.build_predictions(index) for repeat in repeats] for index, view in enumerate(views)}

    def share_noise(view: View, repeat_index: int) -> HeldOutPredictions:
        levels = [predictions[other][repeat_index] for other in views if other.has_district == view.has_district]
        return predictions[view][repeat_index]._replace(fitting_noise=max(level.fitting_noise for level in levels))

    return [[share_noise(view, repeat_index) for repeat_index in range(len(repeats))] for view in views]


def _score_views(
    dataset: Dataset,
    predictions_by_view: list[list[HeldOutPredictions]],
    forecast_sd: float,
    seed: int,
    parallel: ParallelConfig,
) -> list[OutOfSamplePerformance]:
    """Bootstrap each view's held-out predictions, which have one entry per repeat."""
    repeat_count = len(predictions_by_view[0])
    tasks = [
        partial(
            bootstrap_held_out_predictions,
            dataset.is_resistant,
            dataset.patient_indices,
            predictions,
            count_replicates_per_repeat(repeat_count),
            create_task_rng(seed, INTERVAL_RNG_KEY, repeat_index),
            dataset.scoring_weight,
            forecast_sd,
        )
        for view_predictions in predictions_by_view
        for repeat_index, predictions in enumerate(view_predictions)
    ]
    replicates = run_tasks(tasks, parallel, N_("Intervals"))
    return [
        OutOfSamplePerformance.from_replicates(combine_repeats(list(view_replicates)), include_rule=True)
        for view_replicates in batched(replicates, repeat_count, strict=True)
    ]


class ResamplingResult(NamedTuple):
    """A fitted model with its resampled performance."""

    model: RiskModel
    bootstrap_models: list[RiskModel]
    performances: dict[View, Performance]
    held_out_predictions: list[HeldOutPredictions]  # one per cross-validation repeat, with districts unmasked
    resampling: ResamplingSummary


def resample_and_score(
    fitter: Fitter, dataset: Dataset, bootstrap_count: int, cv_repeats: int, seed: int, parallel: ParallelConfig
) -> ResamplingResult:
    """Fit a model on `dataset`, and estimate its performance for all RR-TB patients of its forecast year.

    Raises TrainingError if the fit fails, or if too many bootstraps or cross-validation repeats do.
    """
    model = run_task(partial(fitter, dataset, create_task_rng(seed, BOOTSTRAP_RNG_KEY, 0)))
    if isinstance(model, TaskFailure):
        raise TrainingError(_("The model could not be fitted: %s.") % model.reason)
    dataset = reweight_to_forecast_year(dataset, model)

    inner_bootstrap_count = max(2, bootstrap_count // 10)
    splits = [assign_repeat_folds(dataset, seed, repeat_index) for repeat_index in range(cv_repeats)]
    fold_tasks = []
    for repeat_index, fold_index in product(range(cv_repeats), range(FOLD_COUNT)):
        is_held_out = splits[repeat_index] == fold_index
        rng = create_task_rng(seed, FOLD_RNG_KEY, repeat_index, fold_index)
        fold_tasks.append(partial(_run_fold, fitter, dataset, is_held_out, inner_bootstrap_count, rng))
    bootstrap_tasks = [
        partial(_run_bootstrap, fitter, dataset, create_task_rng(seed, BOOTSTRAP_RNG_KEY, 1 + index))
        for index in range(bootstrap_count)
    ]
    results = run_tasks([*fold_tasks, *bootstrap_tasks], parallel, RESAMPLING_STAGE)

    error_template = N_("%(failed)d of %(all)d bootstraps failed (%(reason)s).")
    bootstrap_fits = collect_successful_results(results[len(fold_tasks) :], error_template)
    repeats = _collect_repeats(splits, results[: len(fold_tasks)])
    failure_count = sum(isinstance(result, TaskFailure) for result in results)
    failure_count += sum(result.failure_count for repeat in repeats for result in repeat.fold_results)

    apparent_fit = _measure_fit(dataset, _ModelFit(model, np.arange(len(dataset)), _predict_view_risks(model, dataset)))
    views = list_views(dataset.schema)
    predictions_by_view = _build_view_predictions(repeats, views)
    out_of_sample = _score_views(dataset, predictions_by_view, get_forecast_sd(model), seed, parallel)
    performances = {}
    for index, view in enumerate(views):
        corrected = stack_optimism_measurements([fit.optimism[index] for fit in (apparent_fit, *bootstrap_fits)])
        performances[view] = Performance(out_of_sample=out_of_sample[index], optimism_corrected=corrected)
    summary = ResamplingSummary(
        bootstrap_count=bootstrap_count,
        fold_count=FOLD_COUNT,
        cv_repeats=cv_repeats,
        inner_bootstrap_count=inner_bootstrap_count,
        failure_count=failure_count,
    )
    return ResamplingResult(model, [fit.model for fit in bootstrap_fits], performances, predictions_by_view[0], summary)
