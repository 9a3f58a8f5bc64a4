"""The cohort: the RR-TB episodes of a register on which a model is trained or validated."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tbmodel.data.cohort.coverage import HISTORY_COLUMN, CoverageSummary, LowCoverageGroup, compute_group_coverage
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.flow import CohortFlow, compute_cohort_flow
from tbmodel.data.cohort.inclusion import Inclusion, apply_inclusion_criteria, merge_episodes
from tbmodel.data.cohort.notices import build_cohort_notices
from tbmodel.data.cohort.predictor_selection import get_candidate_predictors, select_predictors
from tbmodel.data.cohort.problems import find_parsing_problems, find_predictor_problems, has_flq_result_column
from tbmodel.data.cohort.years import compute_year_range, to_calendar_years, to_year_categories
from tbmodel.data.parsing.notices import build_parsing_notices
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import assign_patient_indices, merge_duplicate_patients, normalise_ids
from tbmodel.data.parsing.predictors import build_feature_matrix, find_missing_predictors, get_predictor_values
from tbmodel.data.parsing.result_timing import ResultTiming
from tbmodel.data.parsing.values import find_district_names, normalise_district
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Schema
from tbmodel.errors import AmbiguousInputError


class TargetPopulation(NamedTuple):
    """The RR-TB patients, tested or not, that a dataset represents. Its tested rows are the dataset's, in order."""

    features: np.ndarray  # (n_patients, n_predictors)
    is_tested: np.ndarray
    districts: pd.Categorical  # names from this register, not from the model
    diagnosis_year: np.ndarray


@dataclass(frozen=True)
class Cohort:
    """A register's dataset and target population, with its row counts, testing coverage and diagnostics."""

    dataset: Dataset
    target_population: TargetPopulation
    flow: CohortFlow
    coverage: CoverageSummary
    result_timing: ResultTiming
    ids: np.ndarray  # normalised id per dataset row; "" if missing
    districts: pd.Categorical  # per dataset row; names from this register, not from the model
    missing_predictors: list[str]  # the model's predictors that the register lacks
    year_range: tuple[int, int] | None  # from the diagnosis years, or else from the column map
    file_name: str
    has_results: bool  # whether there is an FLQ result column, even an empty one
    is_simulated: bool
    notices: list[str]
    problems: list[str]  # fatal errors: see `require_valid`

    def require_valid(self) -> Self:
        """Return this cohort, or raise `AmbiguousInputError` with all of `problems` if there are any."""
        if self.problems:
            raise AmbiguousInputError("\n".join(self.problems))
        return self


def _build_district_categories(parsed: ParsedTable, row_mask: np.ndarray) -> pd.Categorical:
    """Return the district of each row in `row_mask`, named by its most frequent variant among those rows."""
    inverse_indices, texts = pd.factorize(parsed.get_text("district")[row_mask])
    names = find_district_names(list(texts), np.bincount(inverse_indices))
    names_by_key = {normalise_district(name): name for name in names}
    return pd.Categorical([names_by_key.get(normalise_district(text)) for text in texts])[inverse_indices]


def _build_dataset(
    population: TargetPopulation, predictors: Schema, ids: pd.Series, is_resistant: np.ndarray
) -> Dataset:
    """Build the dataset from the tested rows of `population`. `ids` and `is_resistant` have one entry per such row."""
    features = population.features[population.is_tested]
    years = population.diagnosis_year[population.is_tested]
    patient_indices = merge_duplicate_patients(assign_patient_indices(ids), np.column_stack([features, is_resistant]))
    return Dataset(
        schema=predictors,
        features=features,
        is_resistant=is_resistant,
        patient_indices=patient_indices,
        row_weight=len(np.unique(patient_indices)) / max(len(patient_indices), 1),
        diagnosis_year=years,
        year_range=compute_year_range(years),
    )


def _summarise_coverage(
    parsed: ParsedTable, inclusion: Inclusion, years: np.ndarray, eligible_districts: pd.Categorical, baseline_days: int
) -> CoverageSummary:
    """Count the tested patients among the eligible rows, overall and by treatment history, year and district."""
    is_eligible = inclusion.is_eligible
    history_codes = np.nan_to_num(get_predictor_values(parsed, HISTORY_COLUMN.name), nan=-1).astype(int)
    factors = {
        HISTORY_COLUMN.name: pd.Categorical.from_codes(history_codes, HISTORY_COLUMN.levels)[is_eligible],
        "year": to_year_categories(years[is_eligible]),
        "district": eligible_districts,
    }
    is_tested = inclusion.is_tested[is_eligible]
    return CoverageSummary(
        patients=len(is_tested),
        tested=int(is_tested.sum()),
        groups=compute_group_coverage(factors, is_tested),
        low_coverage_groups=inclusion.low_coverage_groups,
        baseline_days=baseline_days,
        dated_samples=parsed.sample_counts["dated"],
        non_baseline_samples=parsed.sample_counts["outside"],
    )


def assemble_cohort(
    parsed: ParsedTable,
    column_map: ColumnMap,
    schema: Schema | None = None,
    excluded_groups: tuple[LowCoverageGroup, ...] = (),
    use_results: bool = True,
) -> Cohort:
    """Merge the rows of `parsed` into episodes, apply the inclusion criteria and build the cohort.

    For an existing model, pass its predictors as `schema` and its low-coverage groups as `excluded_groups`. If
    `schema` is None, predictors are selected from the register, the other drugs' results among them if `use_results`.
    Errors are collected in `Cohort.problems`, not raised.
    """
    parsed, is_representative = merge_episodes(parsed)
    candidates = get_candidate_predictors(parsed, column_map, use_results) if schema is None else schema
    inclusion = apply_inclusion_criteria(parsed, is_representative, column_map, candidates, excluded_groups)
    predictors = select_predictors(parsed, candidates, inclusion) if schema is None else schema

    years = to_calendar_years(parsed.get_values("year"))
    eligible_districts = _build_district_categories(parsed, inclusion.is_eligible)
    population = TargetPopulation(
        features=build_feature_matrix(parsed, predictors)[inclusion.is_covered],
        is_tested=inclusion.is_tested[inclusion.is_covered],
        districts=eligible_districts[inclusion.is_covered[inclusion.is_eligible]],
        diagnosis_year=years[inclusion.is_covered],
    )
    ids = parsed.get_text("id")[inclusion.is_included]
    dataset = _build_dataset(population, predictors, ids, inclusion.is_resistant[inclusion.is_included])
    flow = compute_cohort_flow(inclusion, dataset.patient_indices)

    problems, notices = find_parsing_problems(parsed, candidates, inclusion.is_suspected)
    if schema is None:
        problems += find_predictor_problems(parsed, dataset, column_map)
    notices += build_parsing_notices(parsed, column_map)
    notices += build_cohort_notices(parsed, inclusion, flow, predictors)
    return Cohort(
        dataset=dataset,
        target_population=population,
        flow=flow,
        coverage=_summarise_coverage(parsed, inclusion, years, eligible_districts, column_map.baseline_days),
        result_timing=ResultTiming(**parsed.sample_counts),
        ids=normalise_ids(ids).to_numpy(),
        districts=population.districts[population.is_tested],
        missing_predictors=find_missing_predictors(parsed, schema or ()),
        year_range=dataset.year_range or column_map.years,
        file_name=parsed.table.name,
        has_results=has_flq_result_column(parsed),
        is_simulated=column_map.simulated or parsed.is_simulated,
        notices=notices,
        problems=problems,
    )
