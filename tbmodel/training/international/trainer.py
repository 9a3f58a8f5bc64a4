"""Assembly of the international bundle: a register's age and treatment history, and the isolates' results."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.provenance import Provenance
from tbmodel.artifacts.result_evidence import CountryValidation, IsolateCollection, ResultEvidence
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.schema.columns import RESULT_PREDICTORS, STANDARD_COLUMNS_BY_NAME, Schema
from tbmodel.evaluation.knowledge_levels import (
    CULTURE_RESULT_NAMES,
    KNOWLEDGE_LEVELS,
    LPA_RESULT_NAMES,
    KnowledgeLevel,
    KnowledgeShares,
    mix_performances,
)
from tbmodel.evaluation.performance import Performance
from tbmodel.language import N_
from tbmodel.model.drug_results import ResultTerm, find_result_indices
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.model.risk_model import RiskModel
from tbmodel.model.sketch import build_sketches
from tbmodel.stats.result_patterns import count_patterns, encode_patterns
from tbmodel.training.international.combined_performance import PriorFits, combine_performance
from tbmodel.training.international.country_validation import list_testable_countries, validate_country
from tbmodel.training.international.isolates import Isolates
from tbmodel.training.international.prior_fitting import (
    add_country_distributions,
    compute_new_setting_log_ratios,
    fit_result_prior,
)
from tbmodel.training.parallel import ParallelConfig, create_task_rng, run_tasks
from tbmodel.training.resampling import FOLD_COUNT, assign_repeat_folds
from tbmodel.training.trainer import TrainingConfig, train_bundle

HISTORY_PREDICTORS: Schema = tuple(STANDARD_COLUMNS_BY_NAME[name] for name in ("age", "previously_treated"))
INTERNATIONAL_PREDICTORS: Schema = (*HISTORY_PREDICTORS, *RESULT_PREDICTORS)
ASSUMED_SHARES = KnowledgeShares(lpa=0.3, culture=0.1)  # starting values, from no data
POPULATION_NAME = N_("International")
_RNG_KEY = 6  # follows the keys in `resampling.py`
_RESULT_NAMES = [column.name for column in RESULT_PREDICTORS]


def _fit_priors(isolates: Isolates, countries: list[str], count: int, seed: int, parallel: ParallelConfig) -> PriorFits:
    """Fit to all isolates, without each of `countries`, and to `count` bootstrap samples of all countries."""
    codes = np.unique(isolates.country)
    samples = create_task_rng(seed, _RNG_KEY, 0).choice(codes, (count, len(codes))).tolist()
    bootstrap_counts = [dict(Counter(sample)) for sample in samples]
    held_out_counts = [{code: 1 for code in codes if code != country} for country in countries]
    tasks = [partial(fit_result_prior, isolates, counts) for counts in (None, *held_out_counts, *bootstrap_counts)]
    full, *others = run_tasks(tasks, parallel, N_("Countries"))
    held_out = dict(zip(countries, others, strict=False))
    bootstraps = others[len(countries) :]
    return PriorFits(full, held_out, bootstraps, bootstrap_counts)


def _select_level(isolates: Isolates, level: KnowledgeLevel) -> Isolates:
    """Return the isolates that have the results of `level`, with their other phenotypes and mutations masked."""
    results = dict(zip(_RESULT_NAMES, isolates.phenotypes.T, strict=True))
    if level == "lpa":
        results["inh"] = np.maximum(results["katg"], results["inha"])  # the assay infers isoniazid from the mutations
    names, required_name = (LPA_RESULT_NAMES, "inh") if level == "lpa" else (CULTURE_RESULT_NAMES, "emb")
    visible = np.where(np.isin(_RESULT_NAMES, names), np.column_stack(list(results.values())), np.nan)
    return replace(isolates, phenotypes=visible).select_rows(~np.isnan(results[required_name]))


def _build_levels(
    base: Performance, isolates: Isolates, fits: PriorFits, seed: int
) -> dict[KnowledgeLevel, Performance]:
    levels: dict[KnowledgeLevel, Performance] = {"none": base}
    for index, level in enumerate(KNOWLEDGE_LEVELS[1:]):
        level_isolates = _select_level(isolates, level)
        rng = create_task_rng(seed, _RNG_KEY, 1, index)
        levels[level] = combine_performance(base, level_isolates, list_testable_countries(level_isolates), fits, rng)
    return levels


def _cross_validate_log_ratios(history: Dataset, seed: int) -> np.ndarray:
    """Return each row's log-odds, relative to the prevalence, under a model of the other folds."""
    fold_indices = assign_repeat_folds(history, seed, 0)
    log_ratios = np.empty(len(history))
    for fold_index in range(FOLD_COUNT):
        is_held_out = fold_indices == fold_index
        model = fit_linear_model(history.select_rows(~is_held_out))
        log_ratios[is_held_out] = model.predict_log_odds(history.features[is_held_out]) - logit(model.prevalence)
    return log_ratios


def _validate_countries(isolates: Isolates, fits: PriorFits, seed: int) -> list[CountryValidation]:
    validations = []
    for index, country in enumerate(list_testable_countries(isolates)):
        held_out = isolates.select_rows(isolates.country == country)
        log_ratios = compute_new_setting_log_ratios(fits.held_out[country], held_out.phenotypes)
        rng = create_task_rng(seed, _RNG_KEY, 2, index)
        validations.append(validate_country(country, held_out.is_resistant, log_ratios, False, rng))
    return validations


def _append_result_predictors(model: RiskModel) -> RiskModel:
    background = np.full((1, len(INTERNATIONAL_PREDICTORS)), np.nan)
    return model.model_copy(update={"background": background})


def train_international_bundle(
    isolates: Isolates, cohort: Cohort, bootstrap_count: int, provenance: Provenance, parallel: ParallelConfig
) -> Bundle:
    """Fit and validate the international model. `cohort` has INTERNATIONAL_PREDICTORS, with genotypes as results."""
    seed = provenance.seed
    history_features, register_results = np.hsplit(cohort.dataset.features, [len(HISTORY_PREDICTORS)])
    history = replace(cohort.dataset, schema=HISTORY_PREDICTORS, features=history_features)
    history_population = cohort.target_population._replace(
        features=cohort.target_population.features[:, : len(HISTORY_PREDICTORS)]
    )
    history_cohort = replace(cohort, dataset=history, target_population=history_population)
    config = TrainingConfig("auto", 0, None, "calibrated", bootstrap_count, None, None)
    base = train_bundle(history_cohort, config, provenance, parallel)

    held_out_countries = sorted({*list_testable_countries(isolates), provenance.country})
    fits = _fit_priors(isolates, held_out_countries, bootstrap_count, seed, parallel)
    register_counts = count_patterns(encode_patterns(register_results), history.is_resistant)
    prior = add_country_distributions(fits.full, isolates, provenance.country, register_counts)
    results = ResultTerm(
        predictor_indices=find_result_indices(INTERNATIONAL_PREDICTORS), distribution=prior.get_distribution()
    )

    register_log_ratios = _cross_validate_log_ratios(history, seed)
    register_log_ratios += compute_new_setting_log_ratios(fits.held_out[provenance.country], register_results)
    register_validation = validate_country(
        provenance.country, history.is_resistant, register_log_ratios, True, create_task_rng(seed, _RNG_KEY, 3)
    )
    collection = IsolateCollection(
        isolate_count=len(isolates),
        country_count=len(np.unique(isolates.country)),
        validations=(*_validate_countries(isolates, fits, seed), register_validation),
        assumed_shares=ASSUMED_SHARES,
    )
    levels = _build_levels(base.performance, isolates, fits, seed)
    fields = {name: getattr(base, name) for name in Bundle.model_fields} | {
        "provenance": provenance.model_copy(update={"population": POPULATION_NAME}),
        "predictors": INTERNATIONAL_PREDICTORS,
        "model": _append_result_predictors(base.model).model_copy(update={"results": results}),
        "bootstrap_models": tuple(map(_append_result_predictors, base.bootstrap_models)),
        "performance": mix_performances(list(levels.values()), ASSUMED_SHARES),
        "drug_results": ResultEvidence(timing=cohort.result_timing, levels=levels, prior=prior, collection=collection),
        "sketches": build_sketches(cohort),
        # These describe the register alone.
        "testing": None,
        "caseload": None,
        "subgroups": (),
    }
    return Bundle.model_validate(fields)
