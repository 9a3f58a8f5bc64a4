"""Inclusion criteria: the row masks that select a cohort from a parsed register."""

from dataclasses import dataclass

import numpy as np

from tbmodel.data.cohort.coverage import LowCoverageGroup, find_low_coverage_groups
from tbmodel.data.parsing.episodes import assign_episode_indices, merge_episode_values
from tbmodel.data.parsing.outcome import RESISTANT_CODE, SUSCEPTIBLE_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import assign_patient_indices
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import SUSPICION_COLUMNS, Schema


@dataclass(frozen=True)
class Inclusion:
    """Result of each inclusion criterion. Every array is a boolean mask of shape `(n_rows,)`."""

    is_representative: np.ndarray  # the one row that represents its episode
    is_rr_tb: np.ndarray  # representative, and rifampicin-resistant
    is_tested: np.ndarray  # RR-TB, with an FLQ outcome
    is_resistant: np.ndarray  # the FLQ outcome is resistant, in any row
    is_suspected: np.ndarray  # has a ground for suspicion, in any row
    is_eligible: np.ndarray  # RR-TB, and not suspected
    is_covered: np.ndarray  # eligible, and in no low-coverage group: the target population
    is_included: np.ndarray  # covered and tested: the rows of the dataset
    low_coverage_groups: tuple[LowCoverageGroup, ...]  # the groups detected in this register


def merge_episodes(parsed: ParsedTable) -> tuple[ParsedTable, np.ndarray]:
    """Return `parsed` with values merged within each episode, and a mask of one representative row per episode.

    The representative is the episode's first row that has a district, or else its first row.
    """
    # A rifampicin-susceptible specimen, or a row that the column map excludes, must not contribute to other rows.
    is_isolated = (parsed.get_values("xpert_rif") == SUSCEPTIBLE_CODE) | parsed.is_excluded
    unique_negative_indices = -1 - np.arange(len(parsed))
    patient_indices = np.where(is_isolated, unique_negative_indices, assign_patient_indices(parsed.get_text("id")))
    episode_indices = assign_episode_indices(parsed, patient_indices)
    has_district = (parsed.get_text("district") != "").reset_index(drop=True)
    is_representative = np.zeros(len(parsed), bool)
    is_representative[has_district.groupby(episode_indices).idxmax()] = True
    return merge_episode_values(parsed, episode_indices), is_representative


def apply_inclusion_criteria(
    parsed: ParsedTable,
    is_representative: np.ndarray,
    column_map: ColumnMap,
    candidate_predictors: Schema,
    excluded_groups: tuple[LowCoverageGroup, ...],
) -> Inclusion:
    """Apply the inclusion criteria to `parsed` and `is_representative`, as returned by `merge_episodes`.

    Possible members of `excluded_groups` are removed, and then `candidate_predictors` are searched for further
    low-coverage groups.
    """
    rifampicin = parsed.get_values("xpert_rif")
    is_rifampicin_resistant = rifampicin == RESISTANT_CODE
    if not parsed.has_column("xpert_rif"):
        is_rifampicin_resistant |= np.isnan(rifampicin)
    is_rr_tb = is_representative & is_rifampicin_resistant

    outcome = compute_flq_outcome(parsed.values, len(parsed), strict=column_map.outcome == "strict")
    is_tested = is_rr_tb & ~np.isnan(outcome)

    # The model is never applied to suspected patients, and including them would inflate the risks of the others.
    is_suspected = np.any([parsed.get_yes_no_values(column.name) == 1 for column in SUSPICION_COLUMNS], axis=0)
    is_eligible = is_rr_tb & ~is_suspected

    is_in_model_range = is_eligible.copy()
    for group in excluded_groups:
        is_in_model_range &= ~group.match_possible_patients(parsed)
    groups, is_covered = find_low_coverage_groups(parsed, candidate_predictors, is_in_model_range, is_tested)
    return Inclusion(
        is_representative=is_representative,
        is_rr_tb=is_rr_tb,
        is_tested=is_tested,
        is_resistant=outcome == RESISTANT_CODE,
        is_suspected=is_suspected,
        is_eligible=is_eligible,
        is_covered=is_covered,
        is_included=is_covered & is_tested,
        low_coverage_groups=groups,
    )
