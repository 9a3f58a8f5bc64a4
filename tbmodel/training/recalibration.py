"""Recalibration of a model on a new register. Only the effects of the other drugs' results are fitted again."""

from functools import partial
from itertools import cycle

import numpy as np

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.labels import RECALIBRATED_SOURCE_TEMPLATE
from tbmodel.artifacts.provenance import Provenance
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.years import build_year_indicators
from tbmodel.model.drug_results import ResultDistribution, ResultPrior, fit_result_term
from tbmodel.model.hierarchical_model import build_temporal_trend
from tbmodel.model.risk_model import RiskModel
from tbmodel.model.sketch import build_sketches
from tbmodel.stats.calibration import fit_monotonic_calibration
from tbmodel.stats.hierarchical import fit_hierarchical_logistic
from tbmodel.training.parallel import ParallelConfig, create_task_rng
from tbmodel.training.pipelines import Fitter, fit_with_population_calibration
from tbmodel.training.resampling import (
    BOOTSTRAP_RNG_KEY,
    ResamplingResult,
    draw_bootstrap_rows,
    resample_and_score,
    validate_sample_size,
)
from tbmodel.training.trainer import assemble_bundle, compute_default_cv_repeats, compute_training_ranges

SLOPE_PRECISION = 1 / 0.4**2  # the slope has a normal prior with SD 0.4, centred on the parent model's slope


def _recalibrate_model(
    parent: RiskModel, result_prior: ResultDistribution | None, dataset: Dataset, _rng: np.random.Generator
) -> RiskModel:
    """Refit the calibration line and trend on the uncalibrated score, which is informative even if the slope was 0."""
    results = fit_result_term(dataset, result_prior) if result_prior else None
    reset_fields = {"intercept": 0.0, "slope": 1.0, "no_district_offset": 0.0, "results": results}
    uncalibrated = parent.model_copy(update=reset_fields)
    score = uncalibrated.predict_log_odds(dataset.features)
    outcome = dataset.is_resistant
    intercept, slope = fit_monotonic_calibration(outcome, score, SLOPE_PRECISION, parent.slope)
    year_indicators = build_year_indicators(dataset.diagnosis_year, dataset.year_range)
    trend = None
    if year_indicators is not None:
        fit = fit_hierarchical_logistic(
            outcome,
            x=np.empty((len(dataset), 0)),
            has_expected_effect=np.empty(0, bool),
            year_indicators=year_indicators,
            offset=slope * score,
            row_weight=dataset.row_weight,
        )
        trend = build_temporal_trend(fit, dataset)
    updated_fields = {"intercept": intercept, "slope": slope, "prevalence": float(outcome.mean()), "trend": trend}
    return uncalibrated.model_copy(update=updated_fields)


def _build_recalibration_fitter(parent: RiskModel, result_prior: ResultPrior | None) -> Fitter:
    distribution = result_prior.get_distribution() if result_prior else None
    return partial(fit_with_population_calibration, partial(_recalibrate_model, parent, distribution))


def _resample_recalibration(
    parent: Bundle, dataset: Dataset, bootstrap_count: int, seed: int, parallel: ParallelConfig
) -> ResamplingResult:
    cv_repeats = compute_default_cv_repeats(dataset, "auto")
    fitter = _build_recalibration_fitter(parent.model, parent.result_prior)
    result = resample_and_score(fitter, dataset, bootstrap_count, cv_repeats, seed, parallel)
    # A patient's interval must include the parent's uncertainty, so its bootstrap models are recalibrated too.
    bootstrap_models = []
    for index, parent_model in zip(range(bootstrap_count), cycle(parent.bootstrap_models)):
        rng = create_task_rng(seed, BOOTSTRAP_RNG_KEY, index + 1)
        bootstrap_sample = dataset.select_rows(draw_bootstrap_rows(dataset, rng))
        bootstrap_models.append(_build_recalibration_fitter(parent_model, parent.result_prior)(bootstrap_sample, rng))
    return result._replace(bootstrap_models=bootstrap_models)


def update_bundle(
    parent: Bundle,
    cohort: Cohort,
    trade_off: float | None,
    bootstrap_count: int,
    provenance: Provenance,
    parallel: ParallelConfig,
) -> Bundle:
    """Return `parent` recalibrated and re-evaluated on `cohort`, which `provenance` describes.

    A `trade_off` of None keeps the parent's. Raises TrainingError if `cohort` is too small.
    """
    validate_sample_size(cohort.dataset)
    lineage = {
        "parent": parent.version,
        "source": RECALIBRATED_SOURCE_TEMPLATE % {"later": provenance.source, "first": parent.provenance.source},
        "is_simulated": provenance.is_simulated or parent.provenance.is_simulated,
        "data_fingerprints": provenance.data_fingerprints + parent.provenance.data_fingerprints,
    }
    return assemble_bundle(
        cohort,
        _resample_recalibration(parent, cohort.dataset, bootstrap_count, provenance.seed, parallel),
        parent.result_prior,
        provenance=provenance.model_copy(update=lineage),
        pipeline=parent.pipeline,
        trade_off=parent.trade_off if trade_off is None else trade_off,
        rule=parent.rule,
        predictors=parent.predictors,
        training_ranges=compute_training_ranges(cohort.dataset, parent.training_ranges),
        low_coverage_groups=parent.low_coverage_groups,  # recalibration estimates no effects for these groups
        parameter_count=2,
        sketches=build_sketches(cohort) + parent.sketches,
    )
