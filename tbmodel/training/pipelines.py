"""The named pipelines. Each is a `Fitter`, which fits a calibrated model using only the dataset it receives."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from tbmodel.artifacts.bundle_file import load_international_bundle
from tbmodel.data.cohort.dataset import Dataset, find_district_index
from tbmodel.data.schema.columns import RESULT_PREDICTORS, Schema
from tbmodel.errors import UnknownNameError
from tbmodel.model.drug_results import ResultPrior
from tbmodel.model.encoder_fitting import build_background
from tbmodel.model.risk_model import RiskModel
from tbmodel.stats.calibration import compute_weighted_mean, fit_monotonic_calibration, solve_log_odds_offset
from tbmodel.stats.splits import assign_patient_folds
from tbmodel.training.district_prevalence import build_paper_design_matrix
from tbmodel.training.learners.auto import fit_auto_pipeline

PAPER_PIPELINES = ("lr-rfe", "lr-l1", "lr-pi", "nn-pi", "rf-rfe", "rf-pi")  # learner, then selection method
PIPELINES = ("auto", *PAPER_PIPELINES)
CALIBRATION_FOLDS = 3

Fitter = Callable[[Dataset, np.random.Generator], RiskModel]


def fit_uncalibrated_model(pipeline: str, feature_count: int, dataset: Dataset, rng: np.random.Generator) -> RiskModel:
    """Select `feature_count` features and fit the learner of `pipeline`, one of `PAPER_PIPELINES`."""
    # Imported lazily, so that `auto` avoids the import time of scikit-learn.
    from tbmodel.training.learners.feature_selection import FeatureSelector

    learner, method = pipeline.split("-")
    encoder, x = build_paper_design_matrix(dataset, rng)
    selector = FeatureSelector(learner, x, dataset.is_resistant, int(rng.integers(2**31)))
    feature_indices, fitted_learner = next(selector.select_features(method, [feature_count]))
    encoder = encoder.select_features(feature_indices)
    return RiskModel(
        encoder=encoder,
        scorer=fitted_learner.export_scorer(),
        background=build_background(dataset, encoder, is_additive=learner == "lr"),
        prevalence=float(dataset.is_resistant.mean()),
    )


def _fit_paper_pipeline(pipeline: str, feature_count: int, dataset: Dataset, rng: np.random.Generator) -> RiskModel:
    """Fit `pipeline` on all of `dataset`, with a calibration line fitted on its cross-validated log-odds."""
    fold_indices = assign_patient_folds(dataset.is_resistant, dataset.patient_indices, CALIBRATION_FOLDS, rng)
    log_odds = np.empty(len(dataset))
    for fold_index in range(CALIBRATION_FOLDS):
        is_held_out = fold_indices == fold_index
        fold_model = fit_uncalibrated_model(pipeline, feature_count, dataset.select_rows(~is_held_out), rng)
        log_odds[is_held_out] = fold_model.predict_log_odds(dataset.features[is_held_out])
    intercept, slope = fit_monotonic_calibration(dataset.is_resistant, log_odds)
    model = fit_uncalibrated_model(pipeline, feature_count, dataset, rng)
    return model.model_copy(update={"intercept": intercept, "slope": slope})


def _fit_no_district_offset(model: RiskModel, dataset: Dataset) -> RiskModel:
    """Return `model` with the `no_district_offset` that preserves its mean risk when districts are masked."""
    if find_district_index(dataset.schema) not in model.used_predictor_indices:
        return model
    mean_risk = compute_weighted_mean(model.predict_risk(dataset.features), dataset.population_weight)
    masked_log_odds = model.predict_log_odds(dataset.mask_district().features)
    offset = solve_log_odds_offset(masked_log_odds, mean_risk, dataset.population_weight)
    return model.model_copy(update={"no_district_offset": model.no_district_offset + offset})


def fit_with_population_calibration(fitter: Fitter, dataset: Dataset, rng: np.random.Generator) -> RiskModel:
    """Run `fitter`, and set the intercept and prevalence for all RR-TB patients of the forecast year, tested or not."""
    model = _fit_no_district_offset(fitter(dataset, rng), dataset)
    weight = dataset.population_weight
    if weight is None and model.trend is None:
        return model
    log_odds = model.predict_log_odds(dataset.features)
    observed_prevalence = compute_weighted_mean(dataset.is_resistant, weight)
    offset = solve_log_odds_offset(log_odds + model.compute_year_offsets(dataset), observed_prevalence, weight)
    prevalence = compute_weighted_mean(expit(log_odds + offset), weight)
    return model.model_copy(update={"intercept": model.intercept + offset, "prevalence": prevalence})


def select_result_prior(pipeline: str, schema: Schema) -> ResultPrior | None:
    """Return the shipped international prior if `pipeline` is `auto` and `schema` has another drug's result."""
    if pipeline != "auto" or not any(column in RESULT_PREDICTORS for column in schema):
        return None
    return load_international_bundle().result_prior


def build_fitter(pipeline: str, feature_count: int = 12, result_prior: ResultPrior | None = None) -> Fitter:
    """Return the fitter named `pipeline`. Raises UnknownNameError for a name that is not in PIPELINES.

    `auto` ignores `feature_count`, and the others ignore `result_prior`.
    """
    if pipeline not in PIPELINES:
        raise UnknownNameError("pipeline", pipeline, PIPELINES)
    fitter: Fitter = partial(_fit_paper_pipeline, pipeline, feature_count)
    if pipeline == "auto":
        fitter = partial(fit_auto_pipeline, result_prior=result_prior.get_distribution() if result_prior else None)
    return partial(fit_with_population_calibration, fitter)
