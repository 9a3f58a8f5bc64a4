"""The comparison of You et al.: six pipelines with and without district prevalence, plus `auto`."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib

from tbmodel.artifacts.provenance import Provenance
from tbmodel.artifacts.study import STUDY_FORMAT, Study, StudyCandidate
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.errors import TrainingError
from tbmodel.language import N_, _
from tbmodel.model.encoder_fitting import fit_encoder, get_district_codes
from tbmodel.stats.intervals import compute_percentile_interval
from tbmodel.stats.validation import count_replicates_per_repeat
from tbmodel.training.parallel import ParallelConfig, Task, TaskFailure, collect_successful_results
from tbmodel.training.pipelines import PIPELINES
from tbmodel.training.study.characteristics import build_characteristics_table
from tbmodel.training.study.checkpoints import run_with_checkpoints
from tbmodel.training.study.steps import StepResult, get_learner_pipelines, run_bootstrap_step, run_cv_repeat_step
from tbmodel.training.study.summary import combine_cv_steps, summarize_candidate

LEARNERS = ("rf", "nn", "lr", "auto")  # slowest first, to minimize idle cores at the end of the run
DEFAULT_FEATURE_COUNTS = (*range(1, 17), 18, 20, 25, 30, 40, 60)
_ERROR_TEMPLATE_BY_STEP_KIND = {
    "bootstrap": N_("%(failed)d of %(all)d bootstraps of %(learner)s failed (%(reason)s)."),
    "round": N_("%(failed)d of %(all)d rounds of %(learner)s failed (%(reason)s)."),
}


def _build_variants(dataset: Dataset) -> dict[bool, Dataset]:
    """Return the variants of `dataset` that have at least one feature, keyed by whether they use districts."""
    variants = {}
    if len(fit_encoder(dataset).predictor_indices):
        variants[False] = dataset.mask_district()
    if get_district_codes(dataset).district_count:
        variants[True] = dataset
    return variants


def _get_feature_counts(dataset: Dataset, feature_count: int | None) -> list[int]:
    """Return `feature_count`, or the default sweep, capped at the number of features and in ascending order."""
    max_count = len(fit_encoder(dataset).predictor_indices)
    if get_district_codes(dataset).district_count:
        max_count += 1
    requested_counts = (feature_count,) if feature_count else DEFAULT_FEATURE_COUNTS
    return sorted({min(count, max_count) for count in requested_counts})


def _format_step_name(learner: str, uses_districts: bool, kind: str, index: int) -> str:
    return f"{learner}-{'with' if uses_districts else 'without'}-{kind}-{index}"


def _build_tasks(
    variants: dict[bool, Dataset], feature_counts: list[int], bootstrap_count: int, cv_repeats: int, seed: int
) -> dict[str, Task]:
    """Return every step of the study, keyed by its checkpoint name."""
    run_repeat_step = partial(run_cv_repeat_step, replicate_count=count_replicates_per_repeat(cv_repeats))
    tasks: dict[str, Task] = {}
    for kind, run_step, step_count in (
        ("round", run_repeat_step, cv_repeats),
        ("bootstrap", run_bootstrap_step, 1 + bootstrap_count),
    ):
        for learner, uses_districts, index in product(LEARNERS, variants, range(step_count)):
            name = _format_step_name(learner, uses_districts, kind, index)
            tasks[name] = partial(run_step, learner, variants[uses_districts], feature_counts, seed, index)
    return tasks


def _summarize_pipeline(
    results: dict[str, Any],
    learner: str,
    pipeline: str,
    variant_keys: list[bool],
    feature_counts: list[int],
    bootstrap_count: int,
    cv_repeats: int,
) -> list[StudyCandidate]:
    """Return one candidate of `pipeline` per variant, from the step `results` of its `learner`."""
    pipeline_index = get_learner_pipelines(learner).index(pipeline)

    def select_steps(uses_districts: bool, kind: str, indices: range) -> list[StepResult]:
        steps = [results[_format_step_name(learner, uses_districts, kind, index)] for index in indices]
        steps = collect_successful_results(steps, _ERROR_TEMPLATE_BY_STEP_KIND[kind], learner=learner)
        return [{name: array[pipeline_index] for name, array in step.items()} for step in steps]

    candidate_count = len(PIPELINES) * len(variant_keys)
    candidates = []
    auc_replicates = {}
    for uses_districts in variant_keys:
        # The apparent step is collected separately, so that its failure always raises.
        bootstrap_steps = select_steps(uses_districts, "bootstrap", range(1))
        bootstrap_steps += select_steps(uses_districts, "bootstrap", range(1, 1 + bootstrap_count))
        cv_steps = select_steps(uses_districts, "round", range(cv_repeats))
        candidate = summarize_candidate(
            pipeline, uses_districts, feature_counts, bootstrap_steps, cv_steps, candidate_count
        )
        auc_replicates[uses_districts] = combine_cv_steps(cv_steps).score_replicates[:, 0]
        if len(auc_replicates) == 2 and len(auc_replicates[True]) == len(auc_replicates[False]):
            difference = compute_percentile_interval(auc_replicates[True] - auc_replicates[False])
            candidate = candidate.model_copy(update={"district_auc_difference": difference})
        candidates.append(candidate)
    return candidates


def run_study(
    cohort: Cohort,
    provenance: Provenance,
    output_directory: Path,
    feature_count: int | None,
    bootstrap_count: int,
    cv_repeats: int,
    parallel: ParallelConfig,
) -> Study:
    """Run or resume the study, and save it in `output_directory`, which holds the checkpoints until it completes.

    A `feature_count` of None sweeps `DEFAULT_FEATURE_COUNTS`. Raises TrainingError if `cohort` has no predictor, or if
    too many steps fail.
    """
    STUDY_FORMAT.validate_output_directory(output_directory)
    dataset = cohort.dataset.drop_years_and_weights()
    seed = provenance.seed
    variants = _build_variants(dataset)
    if not variants:
        raise TrainingError(_("The register has no predictor to study."))
    feature_counts = _get_feature_counts(dataset, feature_count)
    tasks = _build_tasks(variants, feature_counts, bootstrap_count, cv_repeats, seed)
    options = repr((dataset.schema, feature_counts, seed, cv_repeats, provenance.versions))
    checkpoint_key = joblib.hash((dataset.features, dataset.is_resistant, dataset.patient_indices, options))
    results = run_with_checkpoints(tasks, output_directory / f"steps-{checkpoint_key[:12]}", parallel)

    candidates = []
    for learner in LEARNERS:
        for pipeline in get_learner_pipelines(learner):
            candidates += _summarize_pipeline(
                results, learner, pipeline, list(variants), feature_counts, bootstrap_count, cv_repeats
            )
    study = Study(
        provenance=provenance,
        flow=cohort.flow,
        bootstrap_count=bootstrap_count,
        cv_repeats=cv_repeats,
        failure_count=sum(isinstance(result, TaskFailure) for result in results.values()),
        feature_counts=tuple(feature_counts),
        candidates=tuple(sorted(candidates, key=lambda candidate: -candidate.gain.value)),
        characteristics=build_characteristics_table(dataset),
    )
    study.save(output_directory)
    return study
