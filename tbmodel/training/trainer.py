"""Training a bundle from a cohort."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.provenance import Provenance
from tbmodel.artifacts.result_evidence import ResultEvidence
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import TrainingError
from tbmodel.evaluation.assessment import assess_subgroups
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, KnowledgeLevel
from tbmodel.evaluation.performance import Performance, SubgroupPerformance, ThresholdRule
from tbmodel.language import N_, _
from tbmodel.model.drug_results import ResultPrior
from tbmodel.model.encoder_fitting import fit_encoder, get_district_codes
from tbmodel.model.hierarchical_model import add_selection_weights
from tbmodel.model.region_fitting import estimate_annual_caseload, fit_regions_from_cohort
from tbmodel.model.risk_model import RiskModel
from tbmodel.model.sketch import build_sketches
from tbmodel.stats.intervals import compute_wilson_interval
from tbmodel.storage.serialization import serialize_model
from tbmodel.training.holdout_validation import run_holdout_validation, run_rolling_origin_validation
from tbmodel.training.parallel import ParallelConfig
from tbmodel.training.pipelines import build_fitter, select_result_prior
from tbmodel.training.resampling import ResamplingResult, resample_and_score, validate_sample_size
from tbmodel.training.views import View
from tbmodel.version import __version__

MAX_BOOTSTRAP_MODEL_BYTES = 2_000_000  # the total size of the stored bootstrap models
MIN_BOOTSTRAP_MODELS = 10  # takes precedence over `MAX_BOOTSTRAP_MODEL_BYTES`


class TrainingConfig(NamedTuple):
    """The options of `tbmodel.train` that determine the bundle."""

    pipeline: str
    features: int
    trade_off: float | None
    rule: ThresholdRule
    bootstraps: int
    cv_repeats: int | None  # None selects `compute_default_cv_repeats`
    leave_out: str | None
    use_result_prior: bool = True


def validate_training_dataset(dataset: Dataset) -> None:
    """Raise TrainingError if `dataset` has too few patients or no predictor."""
    validate_sample_size(dataset)
    if not dataset.schema:
        raise TrainingError(
            _("The register has no predictor that varies. `tbmodel check` shows which columns are read.")
        )


def compute_default_cv_repeats(dataset: Dataset, pipeline: str) -> int:
    """Return a number of repeats inversely proportional to `len(dataset)`, to stabilize small registers' estimates."""
    max_repeats = 10 if pipeline == "auto" else 2  # a paper pipeline takes about 100 times longer per fit
    return int(np.clip(5400 // len(dataset), 1, max_repeats))


def build_provenance(cohort: Cohort, column_map: ColumnMap, command: str, seed: int) -> Provenance:
    """Describe a run on `cohort`. The population and source default to the file name unless `column_map` sets them."""
    default_population = N_("Simulated population") if cohort.is_simulated else Path(cohort.file_name).stem
    default_source = N_("Simulated patients.") if cohort.is_simulated else cohort.file_name
    return Provenance(
        population=column_map.population or default_population,
        country=column_map.country,
        source=column_map.source or default_source,
        is_simulated=cohort.is_simulated,
        data_fingerprints=(cohort.dataset.fingerprint,),
        seed=seed,
        versions={"tbmodel": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
        command=command,
    )


def _prepare_bootstrap_models(models: list[RiskModel]) -> tuple[RiskModel, ...]:
    """Return as many of `models` as fit in `MAX_BOOTSTRAP_MODEL_BYTES`, without their `results`."""
    models = [model.model_copy(update={"results": None}) for model in models]
    _fields, arrays = serialize_model(models[0])
    max_count = max(MIN_BOOTSTRAP_MODELS, MAX_BOOTSTRAP_MODEL_BYTES // len(arrays))
    return tuple(models[:max_count])


def compute_training_ranges(
    dataset: Dataset, previous_ranges: dict[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    """Return the minimum and maximum of each predictor of kind "number", widened to include `previous_ranges`."""
    ranges = {}
    for column, values in zip(dataset.schema, dataset.features.T, strict=True):
        if column.kind == "number":
            all_values = np.append(values, previous_ranges.get(column.name, []))
            ranges[column.name] = (np.nanmin(all_values), np.nanmax(all_values))
    return ranges


def _count_candidate_parameters(dataset: Dataset) -> int:
    """Return the number of encoded features, plus one per district after the first."""
    district_count = get_district_codes(dataset).district_count
    return len(fit_encoder(dataset).predictor_indices) + max(district_count - 1, 0)


def _build_result_evidence(
    cohort: Cohort, performances: dict[View, Performance], prior: ResultPrior | None
) -> ResultEvidence | None:
    """Return None if no other drug's result is a predictor."""
    if View(level="none") not in performances:
        return None

    def get_levels(has_district: bool) -> dict[KnowledgeLevel, Performance]:
        views = [View(has_district, level) for level in KNOWLEDGE_LEVELS]
        return {view.level: performances[view] for view in views if view in performances}

    return ResultEvidence(
        timing=cohort.result_timing,
        levels=get_levels(has_district=True),
        levels_without_district=get_levels(has_district=False) or None,
        prior=prior,
    )


def assemble_bundle(
    cohort: Cohort,
    result: ResamplingResult,
    result_prior: ResultPrior | None,
    later_years: tuple[SubgroupPerformance, ...] = (),
    **fields: Any,
) -> Bundle:
    """Build a bundle from `cohort` and `result`; `fields` supplies the other fields of `Bundle`.

    Only the `later_years` that are reportable subgroups on their own are stored.
    """
    performance = result.performances[View()]
    if cohort.dataset.population_weight is None and result.model.trend is None:
        prevalence = compute_wilson_interval(cohort.flow.resistant, cohort.flow.used)
    else:
        prevalence = performance.out_of_sample.prevalence
    subgroups = assess_subgroups(cohort, result.held_out_predictions, result.model.compute_year_offsets(cohort.dataset))
    reportable_years = {
        subgroup.level for subgroup in subgroups if subgroup.factor == "Year" and not subgroup.includes_small_groups
    }
    return Bundle(
        flow=cohort.flow,
        prevalence=prevalence,
        years=cohort.year_range,
        testing=cohort.coverage,
        caseload=estimate_annual_caseload(cohort),
        regions=fit_regions_from_cohort(cohort),
        resampling=result.resampling,
        model=result.model,
        bootstrap_models=_prepare_bootstrap_models(result.bootstrap_models),
        performance=performance,
        performance_without_district=result.performances.get(View(has_district=False)),
        drug_results=_build_result_evidence(cohort, result.performances, result_prior),
        subgroups=subgroups,
        later_years=tuple(year for year in later_years if year.level in reportable_years),
        **fields,
    )


def train_bundle(cohort: Cohort, config: TrainingConfig, provenance: Provenance, parallel: ParallelConfig) -> Bundle:
    """Fit and evaluate a model on `cohort`. Raises TrainingError if it is too small, or if too many fits fail."""
    validate_training_dataset(cohort.dataset)
    cohort = add_selection_weights(cohort)
    dataset = cohort.dataset
    result_prior = select_result_prior(config.pipeline, dataset.schema) if config.use_result_prior else None
    fitter = build_fitter(config.pipeline, config.features, result_prior)
    seed = provenance.seed
    holdout_validation = None
    if config.leave_out:
        holdout_validation = run_holdout_validation(fitter, dataset, config.leave_out, seed, parallel)
    cv_repeats = config.cv_repeats or compute_default_cv_repeats(dataset, config.pipeline)
    return assemble_bundle(
        cohort,
        resample_and_score(fitter, dataset, config.bootstraps, cv_repeats, seed, parallel),
        result_prior,
        later_years=run_rolling_origin_validation(fitter, dataset, seed, parallel),
        provenance=provenance,
        pipeline=config.pipeline,
        trade_off=config.trade_off,
        rule=config.rule,
        predictors=dataset.schema,
        training_ranges=compute_training_ranges(dataset, {}),
        low_coverage_groups=cohort.coverage.low_coverage_groups,
        parameter_count=_count_candidate_parameters(dataset),
        holdout_validation=holdout_validation,
        sketches=build_sketches(cohort),
    )
