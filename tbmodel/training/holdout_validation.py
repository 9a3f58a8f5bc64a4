"""Geographic and temporal validation: hold out whole districts or later years, to measure transportability."""

from dataclasses import replace
from functools import partial

import numpy as np

from tbmodel.artifacts.bundle import HoldoutValidation
from tbmodel.artifacts.labels import TEMPORAL_HOLDOUT_TEMPLATE
from tbmodel.data.cohort.coverage import MIN_GROUP_SIZE
from tbmodel.data.cohort.dataset import MIN_PATIENTS_PER_OUTCOME, Dataset
from tbmodel.data.cohort.years import MAX_YEARS
from tbmodel.errors import TrainingError
from tbmodel.evaluation.assessment import assess_predictions, assess_subgroup, reweight_to_forecast_year
from tbmodel.evaluation.performance import SubgroupPerformance
from tbmodel.language import N_, _
from tbmodel.model.encoder_fitting import get_district_codes
from tbmodel.stats.splits import assign_patient_folds
from tbmodel.stats.validation import HeldOutPredictions
from tbmodel.training.parallel import (
    ParallelConfig,
    TaskFailure,
    collect_successful_results,
    create_task_rng,
    run_tasks,
)
from tbmodel.training.pipelines import Fitter
from tbmodel.training.resampling import FOLD_COUNT, HOLDOUT_RNG_KEY, ROLLING_ORIGIN_RNG_KEY, validate_sample_size


def _fit_and_predict(
    fitter: Fitter, training_set: Dataset, predictors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return fitter(training_set, rng).predict_risk(predictors)


def _run_district_holdout(fitter: Fitter, dataset: Dataset, seed: int, parallel: ParallelConfig) -> HoldoutValidation:
    """Cross-validate with whole districts as groups. Rows without a district are not scored."""
    _index, codes, district_count = get_district_codes(dataset)
    if district_count < FOLD_COUNT:
        message = _("Leaving out districts needs at least %(needed)d; the register has %(named)d.")
        raise TrainingError(message % {"needed": FOLD_COUNT, "named": district_count})
    fold_indices = assign_patient_folds(
        np.zeros(len(codes), bool), codes, FOLD_COUNT, create_task_rng(seed, HOLDOUT_RNG_KEY)
    )
    has_district = codes < district_count
    tasks = []
    for fold_index in range(FOLD_COUNT):
        held_out_patients = dataset.patient_indices[has_district & (fold_indices == fold_index)]
        training_set = dataset.select_rows(~np.isin(dataset.patient_indices, held_out_patients))
        validate_sample_size(training_set)
        rng = create_task_rng(seed, HOLDOUT_RNG_KEY, fold_index)
        tasks.append(partial(_fit_and_predict, fitter, training_set, dataset.features[has_district], rng))
    results = run_tasks(tasks, parallel, N_("Leaving out"))
    risks = collect_successful_results(results, N_("%(failed)d of %(all)d left-out folds failed (%(reason)s)."))
    predictions = HeldOutPredictions.from_fold_risks(np.array(risks), fold_indices[has_district])

    full_model = fitter(dataset, create_task_rng(seed, HOLDOUT_RNG_KEY, FOLD_COUNT))
    weighted_dataset = reweight_to_forecast_year(dataset, full_model)
    # The estimand is the performance in a new district, so the bootstrap resamples districts instead of patients.
    test_set = replace(weighted_dataset, patient_indices=codes).select_rows(has_district)
    result = assess_predictions(test_set, predictions, seed)
    return HoldoutValidation(scheme=N_("districts left out"), patient_count=len(test_set), result=result)


def _get_years_after_first(dataset: Dataset) -> range:
    if dataset.year_range is None:
        return range(0)
    first_year, last_year = dataset.year_range
    return range(first_year + 1, last_year + 1)


def _run_temporal_holdout(fitter: Fitter, dataset: Dataset, seed: int) -> HoldoutValidation:
    """Hold out the shortest run of final years that has `MIN_PATIENTS_PER_OUTCOME` in each outcome class."""
    for start_year in reversed(_get_years_after_first(dataset)):
        assert dataset.diagnosis_year is not None
        test_set = dataset.select_rows(dataset.diagnosis_year >= start_year)
        if test_set.minority_class_count < MIN_PATIENTS_PER_OUTCOME:
            continue
        training_set = dataset.select_before_year(start_year)
        validate_sample_size(training_set)
        risk = _fit_and_predict(fitter, training_set, test_set.features, create_task_rng(seed, HOLDOUT_RNG_KEY, 0))
        result = assess_predictions(test_set, HeldOutPredictions(risk, np.zeros(len(test_set), int)), seed)
        scheme = TEMPORAL_HOLDOUT_TEMPLATE % start_year
        return HoldoutValidation(scheme=scheme, patient_count=len(test_set), result=result)
    message = _(
        "Leaving out the latest period needs a year or diagnosis_date column that spans two years or more, with "
        "%(each)d resistant and %(each)d susceptible patients after the first."
    )
    raise TrainingError(message % {"each": MIN_PATIENTS_PER_OUTCOME})


def run_holdout_validation(
    fitter: Fitter, dataset: Dataset, leave_out: str, seed: int, parallel: ParallelConfig
) -> HoldoutValidation:
    """Validate `fitter` with `leave_out` "district" or "period". Raises TrainingError if `dataset` is too small."""
    if leave_out == "district":
        return _run_district_holdout(fitter, dataset, seed, parallel)
    return _run_temporal_holdout(fitter, dataset, seed)


def run_rolling_origin_validation(
    fitter: Fitter, dataset: Dataset, seed: int, parallel: ParallelConfig
) -> tuple[SubgroupPerformance, ...]:
    """Score each year with a model fitted on the earlier years, skipping years with too little data or a failed fit."""
    tasks = []
    outcome_by_year = {}
    for year in _get_years_after_first(dataset)[-MAX_YEARS:]:
        training_set = dataset.select_before_year(year)
        test_set = dataset.select_rows(np.asarray(dataset.diagnosis_year == year))
        if not training_set.sample_size_error and len(test_set) >= MIN_GROUP_SIZE:
            rng = create_task_rng(seed, ROLLING_ORIGIN_RNG_KEY, year)
            tasks.append(partial(_fit_and_predict, fitter, training_set, test_set.features, rng))
            outcome_by_year[year] = test_set.is_resistant
    risks = run_tasks(tasks, parallel, N_("Later years")) if tasks else []
    return tuple(
        assess_subgroup(N_("Year"), str(year), outcome, [HeldOutPredictions(risk, np.zeros(len(risk), int))])
        for (year, outcome), risk in zip(outcome_by_year.items(), risks, strict=True)
        if not isinstance(risk, TaskFailure)
    )
