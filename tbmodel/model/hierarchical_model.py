"""The hierarchical logistic model of a dataset, used both for resistance and for the probability of being tested."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.years import build_year_indicators
from tbmodel.model.drug_results import ResultDistribution, ResultTerm, fit_result_term
from tbmodel.model.encoder_fitting import append_lookup_feature, build_background, fit_encoder, is_pooled
from tbmodel.model.encoding import ROLE_DISTRICT, ROLE_POOLED, Encoder
from tbmodel.model.risk_model import RiskModel, TemporalTrend
from tbmodel.model.scorers import LinearScorer
from tbmodel.stats.calibration import solve_log_odds_offset
from tbmodel.stats.hierarchical import Factor, HierarchicalFit, fit_hierarchical_logistic

MAX_SELECTION_WEIGHT = 10  # as a multiple of the mean weight


def _build_treatment_history_mask(dataset: Dataset, encoder: Encoder) -> np.ndarray:
    """Return a 0/1 mask of the features whose sum indicates previous treatment, a known risk factor."""
    index_by_name = {column.name: index for index, column in enumerate(dataset.schema)}
    history_index = index_by_name.get("previously_treated", index_by_name.get("treatment_history", -1))
    return ((encoder.predictor_indices == history_index) & (encoder.role > 0)).astype(float)


def build_temporal_trend(fit: HierarchicalFit, dataset: Dataset) -> TemporalTrend | None:
    """Return the year effects of `fit` relative to the forecast year, or None if it has no year effects."""
    if fit.year_effects is None or dataset.year_range is None:
        return None
    effects = fit.year_effects.mean
    return TemporalTrend(
        last_year=dataset.year_range[1],
        year_offsets=effects[:-1] - effects[-1],
        forecast_sd=fit.year_effects.forecast_sd,
    )


def _fit_model_and_log_odds(dataset: Dataset, results: ResultTerm | None = None) -> tuple[RiskModel, np.ndarray]:
    """Return the model fitted with `results` as an offset, and its in-sample log-odds, shape `(n_samples,)`."""
    result_indices = results.used_predictor_indices if results else []
    encoder = fit_encoder(dataset, use_paper_encoding=False, skipped_indices=result_indices)
    x = encoder.encode(dataset.features)
    history_mask = _build_treatment_history_mask(dataset, encoder)
    feature_count = len(history_mask)
    factors = {
        index: Factor.from_values(values, len(column.levels))
        for index, (column, values) in enumerate(zip(dataset.schema, dataset.features.T, strict=True))
        if is_pooled(column) and not np.isnan(values).all()
    }
    # A factor's missing-value indicator is fitted and then discarded; omitting it would bias all the level effects.
    missing_indicators = np.isnan(dataset.features[:, list(factors)])
    design = np.column_stack([x, x @ history_mask, missing_indicators])
    fit = fit_hierarchical_logistic(
        dataset.is_resistant,
        design,
        has_expected_effect=np.arange(design.shape[1]) >= feature_count,
        factors=list(factors.values()),
        year_indicators=build_year_indicators(dataset.diagnosis_year, dataset.year_range),
        offset=results.compute_log_odds(dataset.features) if results else 0.0,
        row_weight=dataset.row_weight,
    )

    prevalence = float(dataset.is_resistant.mean())
    forecast_effect = fit.year_effects.mean[-1] if fit.year_effects else 0
    intercept = fit.intercept + forecast_effect
    if missing_indicators.any():
        missingness_effects = missing_indicators @ fit.weights[feature_count + 1 :]
        intercept += solve_log_odds_offset(fit.log_odds - missingness_effects, prevalence)
    for (index, factor), effects in zip(factors.items(), fit.factor_effects, strict=False):
        level_counts = np.bincount(factor.codes, minlength=factor.level_count)[: factor.level_count]
        role = ROLE_DISTRICT if dataset.schema[index].kind == "district" else ROLE_POOLED
        fill_value = 0.0 if role == ROLE_DISTRICT else float(level_counts @ effects / level_counts.sum())
        encoder = append_lookup_feature(encoder, index, np.where(level_counts, effects, np.nan), fill_value, role)
    feature_weights = fit.weights[:feature_count] + fit.weights[feature_count] * history_mask
    model = RiskModel(
        encoder=encoder,
        scorer=LinearScorer(weights=np.append(feature_weights, np.ones(len(factors))), intercept=intercept),
        background=build_background(dataset, encoder, is_additive=True),
        prevalence=prevalence,
        trend=build_temporal_trend(fit, dataset),
        results=results,
    )
    return model, fit.log_odds


def fit_linear_model(dataset: Dataset, result_prior: ResultDistribution | None = None) -> RiskModel:
    """Fit the hierarchical logistic model of resistance. Its risks are for the year after `dataset.year_range`.

    Without `result_prior`, the other drugs' results are ordinary predictors.
    """
    model, _ = _fit_model_and_log_odds(dataset, fit_result_term(dataset, result_prior) if result_prior else None)
    return model


def add_selection_weights(cohort: Cohort) -> Cohort:
    """Return `cohort` with inverse-probability-of-testing weights, so that the tested represent all its patients.

    The year is not a covariate of that probability: a patient of any year represents similar patients of the forecast
    year. The weights do not depend on the outcome, so they are not refitted in each resample.
    """
    dataset = cohort.dataset
    population = cohort.target_population
    is_tested = population.is_tested
    if is_tested.all() or not is_tested.any():
        return cohort
    testing_dataset = Dataset(dataset.schema, population.features, is_tested, np.arange(len(is_tested)))
    _, log_odds = _fit_model_and_log_odds(testing_dataset)
    weight = (is_tested.mean() / expit(log_odds[is_tested])).clip(max=MAX_SELECTION_WEIGHT)
    return replace(cohort, dataset=replace(dataset, population_weight=weight / weight.mean()))
