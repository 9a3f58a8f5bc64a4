"""Fitting `RegionEstimates` from a table of counts or from a cohort."""

import datetime

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.cohort.coverage import MIN_TESTED_PATIENTS, build_reportable_group_masks
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.years import MAX_YEARS, build_year_indicators
from tbmodel.data.readers.region_counts import UNNAMED_REGION, find_total_regions
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.model.regions import CountBasedRegionEstimates, RegionEstimates
from tbmodel.stats.hierarchical import Factor
from tbmodel.stats.region_forecast import forecast_regions

CASELOAD_WINDOW_YEARS = 3  # the forecast caseload is the mean of this many most recent years
MIN_COMPLETE_YEAR_RATIO = 0.6  # a last year with a smaller fraction of the previous year's patients is incomplete
COUNT_ROUNDING_BASE = 5  # stored counts from a register are rounded to a multiple of this
CASE_MIX_PRIOR_SIZE = 30  # the weight, in patients, of the national case mix in a region's case mix


def _compute_recent_caseloads(counts: pd.DataFrame) -> tuple[pd.Series, int | None]:
    """Return each region's mean annual caseload, and the last year if it is excluded as incomplete.

    A missing row counts as 0.
    """
    notified_by_year = counts.pivot_table("notified", counts.year.fillna(0), "region", "sum", fill_value=0)
    totals = notified_by_year.sum(axis=1)
    last_year = int(notified_by_year.index[-1])
    is_incomplete = len(totals) > 1 and (
        last_year == datetime.date.today().year or totals.iloc[-1] < MIN_COMPLETE_YEAR_RATIO * totals.iloc[-2]
    )
    if is_incomplete:
        return notified_by_year[:-1].tail(CASELOAD_WINDOW_YEARS).mean(), last_year
    return notified_by_year.tail(CASELOAD_WINDOW_YEARS).mean(), None


def fit_regions_from_counts(counts: pd.DataFrame) -> CountBasedRegionEstimates:
    """Forecast each region from `counts`: columns region, year, notified, tested and resistant.

    There is one row per region and year; `year` may be all NaN. Raises InputError unless the counts include both
    outcomes and a recently notified patient.
    """
    total_row_names = find_total_regions(counts)
    counts = counts[~counts.region.isin(total_row_names)]
    codes, names = pd.factorize(counts.region, sort=True)
    year_range = None if counts.year.isna().all() else (int(counts.year.min()), int(counts.year.max()))
    is_outdated = counts.year <= counts.year.max() - MAX_YEARS
    is_usable = ((counts.tested > 0) & ~is_outdated).to_numpy()
    if not 0 < counts.resistant[is_usable].sum() < counts.tested[is_usable].sum():
        raise InputError(_("The counts need some patients found resistant, and some found susceptible."))
    forecast = forecast_regions(
        counts.resistant.to_numpy(float)[is_usable],
        counts.tested.to_numpy(float)[is_usable],
        Factor(codes[is_usable], len(names)),
        build_year_indicators(counts.year.to_numpy(float)[is_usable], year_range),
    )
    recent_caseloads, incomplete_year = _compute_recent_caseloads(counts)
    region_sums = counts.groupby("region").sum().loc[names]
    caseloads = recent_caseloads[names].to_numpy()
    is_active = caseloads > 0
    if not is_active.any():
        raise InputError(_("No patient was notified in the latest years, so there is no one to plan for."))
    return CountBasedRegionEstimates(
        names=tuple(names[is_active]),
        patient_share=caseloads[is_active] / caseloads.sum(),
        share_tested=(region_sums.tested / region_sums.notified).to_numpy()[is_active],
        log_odds=forecast.log_odds[is_active],
        region_sd=forecast.region_sd[is_active],
        shared_sd=forecast.shared_sd,
        caseload=caseloads.sum(),
        year=year_range[1] + 1 if year_range else None,
        total_row_names=tuple(total_row_names),
        inactive_names=tuple(names[~is_active]),
        incomplete_year=incomplete_year,
    )


def _merge_small_districts(districts: pd.Categorical) -> pd.Categorical:
    """Return each patient's reportable region; a patient in no reportable group gets `UNNAMED_REGION`."""
    names = np.full(len(districts), UNNAMED_REGION, object)
    for name, mask in build_reportable_group_masks(districts).items():
        names[mask] = name
    return pd.Categorical(names)


def _round_counts(counts: np.ndarray) -> np.ndarray:
    return COUNT_ROUNDING_BASE * np.round(counts / COUNT_ROUNDING_BASE)


def _list_low_coverage_districts(cohort: Cohort) -> list[str]:
    """Return one district name per patient whose district was excluded from `cohort` for low test coverage."""
    districts = []
    for group in cohort.coverage.low_coverage_groups:
        if group.name == "district":
            districts += [group.level] * group.patients
    return districts


def estimate_annual_caseload(cohort: Cohort) -> float | None:
    """Return the recent mean number of patients per year, including low-coverage districts; None without dates."""
    year_range = cohort.dataset.year_range
    if year_range is None:
        return None
    years = cohort.target_population.diagnosis_year
    last_year = year_range[1]
    first_year = max(year_range[0], last_year - CASELOAD_WINDOW_YEARS + 1)
    dated_count = ((years >= first_year) & (years <= last_year)).sum()
    known_year_fraction = np.mean(~np.isnan(years))
    excluded_count = len(_list_low_coverage_districts(cohort))
    patient_count = dated_count / known_year_fraction * (1 + excluded_count / len(years))
    return float(_round_counts(np.asarray(patient_count / (last_year - first_year + 1))))


def _estimate_prevalence(region_log_odds: np.ndarray, codes: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return each region's mean risk over its case mix, shrunk toward the national case mix.

    `codes` is each patient's region, and `offset` the log-odds of their other risk factors.
    """
    region_count = len(region_log_odds)
    risk_sums = np.bincount(codes, expit(offset + region_log_odds[codes]), region_count)
    national_offsets = np.quantile(offset, (np.arange(50) + 0.5) / 50)
    prior_prevalence = expit(region_log_odds[:, None] + national_offsets).mean(axis=1)
    patient_counts = np.bincount(codes, minlength=region_count)
    return (risk_sums + CASE_MIX_PRIOR_SIZE * prior_prevalence) / (patient_counts + CASE_MIX_PRIOR_SIZE)


def fit_regions_from_cohort(cohort: Cohort) -> RegionEstimates | None:
    """Forecast each reportable district, including low-coverage ones. Returns None if there are fewer than two.

    Untested patients are assumed to have the risk of tested patients with the same region and predictor values.
    """
    dataset = cohort.dataset
    population = cohort.target_population
    regions = _merge_small_districts(pd.Categorical([*population.districts, *_list_low_coverage_districts(cohort)]))
    region_count = len(regions.categories)
    if region_count < 2:
        return None
    codes = regions.codes[: len(population.is_tested)].astype(int)
    patient_counts = np.bincount(regions.codes)
    tested_counts = np.bincount(codes, population.is_tested, region_count)
    predictors = Dataset(dataset.schema, population.features, population.is_tested, codes).mask_district().features
    offset = fit_linear_model(dataset).predict_log_odds(predictors) if dataset.schema else np.zeros(len(codes))
    # A region's estimate could disclose one or two individual results, so those inform only the national estimate.
    factor_code_by_region = np.where(tested_counts < MIN_TESTED_PATIENTS, region_count, np.arange(region_count))
    weight = np.full(len(dataset), dataset.row_weight)
    forecast = forecast_regions(
        dataset.is_resistant * weight,
        weight,
        Factor(factor_code_by_region[codes[population.is_tested]], region_count),
        build_year_indicators(dataset.diagnosis_year, dataset.year_range),
        offset[population.is_tested],
    )
    rounded_counts = _round_counts(patient_counts)
    is_fully_tested = (tested_counts == patient_counts).all()
    return RegionEstimates(
        names=tuple(regions.categories),
        patient_share=rounded_counts / rounded_counts.sum(),
        share_tested=np.where(is_fully_tested, np.nan, _round_counts(tested_counts) / rounded_counts),
        log_odds=logit(_estimate_prevalence(forecast.log_odds, codes, offset)),
        region_sd=forecast.region_sd,
        shared_sd=forecast.shared_sd,
        caseload=estimate_annual_caseload(cohort),
        year=dataset.year_range[1] + 1 if dataset.year_range else None,
    )
