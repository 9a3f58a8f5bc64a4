"""Coverage of FLQ testing, overall and by patient group.

A model is trained on tested patients and applied to untested ones, so it is not valid for a group that is rarely
tested. The register contains both, which makes such groups detectable.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import bdtr

from tbmodel.data.cohort.dataset import MIN_PATIENTS
from tbmodel.data.parsing.parsed_table import ColumnValues, ParsedTable
from tbmodel.data.parsing.predictors import get_predictor_values
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME, Column, Schema
from tbmodel.language import N_
from tbmodel.storage.serialization import stored_as

HISTORY_COLUMN = STANDARD_COLUMNS_BY_NAME["previously_treated"]
MIN_GROUP_SIZE = 10  # smaller groups are uninformative, and could identify a patient
AGE_GROUPS = ((0, 14.99), (15, 24.99), (25, 44.99), (45, 64.99), (65, 110))
# A group has low coverage if its tested share is below LOW_COVERAGE_THRESHOLD, is more than MIN_COVERAGE_RATIO times
# lower than that of the other patients, and a one-sided binomial test gives p < SIGNIFICANCE_LEVEL.
LOW_COVERAGE_THRESHOLD = 0.1
MIN_COVERAGE_RATIO = 4
SIGNIFICANCE_LEVEL = 0.001
MIN_TESTED_PATIENTS = 5
MIN_SUBSTANTIAL_SHARE = 0.25  # a patient with an unknown value plausibly belongs to a group of at least this share


class GroupCoverage(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Numbers of patients and of tested patients at one level of a factor."""

    factor: str  # "district", "year" or "previously_treated"
    level: str
    patients: int
    tested: int


class LowCoverageGroup(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Rarely tested patients whose number or level code is in `[low, high]`. The model gives them no risk."""

    name: str  # column name
    label: str
    level: str
    low: float
    high: float
    patients: int
    tested: int
    includes_unknown: bool = stored_as("holds_unknown")  # whether a patient with a NaN value is a possible member

    def match_patients(self, patients: ColumnValues) -> np.ndarray:
        """Return a mask of the `patients` whose value is in `[low, high]`."""
        values = get_predictor_values(patients, self.name)
        return (values >= self.low) & (values <= self.high)

    def match_possible_patients(self, patients: ColumnValues) -> np.ndarray:
        """Return the mask of `match_patients`, extended to unknown values if `includes_unknown` is true."""
        is_member = self.match_patients(patients)
        if not self.includes_unknown:
            return is_member
        return is_member | np.isnan(get_predictor_values(patients, self.name))


class CoverageSummary(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """FLQ testing coverage among RR-TB patients with no ground for suspicion."""

    patients: int
    tested: int
    groups: tuple[GroupCoverage, ...]
    low_coverage_groups: tuple[LowCoverageGroup, ...] = stored_as("hardly_tested")
    baseline_days: int
    dated_samples: int  # results with both a sample date and a diagnosis date or year
    non_baseline_samples: int = stored_as("other_samples")  # dated results outside the window, treated as missing


def _iterate_candidate_groups(
    column: Column, values: np.ndarray, is_tested: np.ndarray
) -> Iterator[tuple[float, float, str]]:
    """Yield `(low, high, label)` for each group to test. Levels, of which there may be thousands, are prefiltered."""
    if column.name == "age":
        yield from ((low, high, f"{low}–{int(high)}") for low, high in AGE_GROUPS)
    tested_shares = pd.Series(is_tested).groupby(values).mean() if column.levels else {}
    for code, level in enumerate(column.levels):
        if column == HISTORY_COLUMN or tested_shares.get(float(code), 1) < LOW_COVERAGE_THRESHOLD:
            yield code, code, level


def _has_well_covered_years(year_indices: np.ndarray, is_tested: np.ndarray) -> bool:
    """Return whether at least half of a group's results come from years in which it had substantial coverage."""
    tested_counts = np.bincount(year_indices, is_tested)
    is_well_covered = tested_counts >= MIN_SUBSTANTIAL_SHARE * np.bincount(year_indices)
    return bool(tested_counts[is_well_covered].sum() >= max(MIN_TESTED_PATIENTS, tested_counts.sum() / 2))


def _has_low_coverage(
    group_mask: np.ndarray, reference_mask: np.ndarray, is_tested: np.ndarray, year_indices: np.ndarray
) -> bool:
    """Return whether the rows of `group_mask` were tested significantly less than those of `reference_mask`."""
    patient_count = group_mask.sum()
    tested_count = is_tested[group_mask].sum()
    reference_share = is_tested[reference_mask].sum() / max(reference_mask.sum(), 1)
    return bool(
        patient_count >= MIN_GROUP_SIZE
        and tested_count < patient_count * min(LOW_COVERAGE_THRESHOLD, reference_share / MIN_COVERAGE_RATIO)
        and bdtr(tested_count, patient_count, reference_share) < SIGNIFICANCE_LEVEL
        and not _has_well_covered_years(year_indices[group_mask], is_tested[group_mask])
    )


def _is_history_level_unrepresented(group_mask: np.ndarray, is_unknown: np.ndarray, is_tested: np.ndarray) -> bool:
    """Return whether one level of `previously_treated` is nearly absent from the tested patients.

    Treatment history predicts resistance in every setting, so a model cannot be extrapolated to an absent level.
    Returns False if many values are unknown, because some registers leave the cell empty for "no".
    """
    return bool(
        is_tested[~group_mask & ~is_unknown].sum() >= MIN_PATIENTS
        and is_tested[group_mask].sum() < MIN_TESTED_PATIENTS
        and is_tested[is_unknown].sum() < MIN_SUBSTANTIAL_SHARE * is_tested.sum()
    )


def _get_display_labels(column: Column, level: str, parsed: ParsedTable) -> tuple[str, str]:
    """Return the column and level labels, in terms of `treatment_history` if the value was derived from it."""
    if column == HISTORY_COLUMN and HISTORY_COLUMN.name not in parsed.values:
        level_label = N_("new") if level == "no" else N_("other than new")
        return STANDARD_COLUMNS_BY_NAME["treatment_history"].label, level_label
    return column.label, level


def find_low_coverage_groups(
    parsed: ParsedTable, columns: Schema, is_eligible: np.ndarray, is_tested: np.ndarray
) -> tuple[tuple[LowCoverageGroup, ...], np.ndarray]:
    """Return the low-coverage groups of the history column and `columns`, and a mask of eligible rows in none of them.

    Both masks have shape `(n_rows,)`. Each group is removed before the next is tested.
    """
    groups = []
    is_covered = is_eligible.copy()
    year_indices = np.unique(parsed.get_values("year"), return_inverse=True)[1]
    for column in dict.fromkeys((HISTORY_COLUMN, *columns)):
        values = get_predictor_values(parsed, column.name)
        is_unknown = np.isnan(values)
        for low, high, level in _iterate_candidate_groups(column, values[is_covered], is_tested[is_covered]):
            group_mask = is_covered & (values >= low) & (values <= high)
            is_unrepresented = column == HISTORY_COLUMN and _is_history_level_unrepresented(
                group_mask, is_unknown, is_tested & is_covered
            )
            if is_unrepresented or _has_low_coverage(group_mask, is_covered & ~group_mask, is_tested, year_indices):
                column_label, level_label = _get_display_labels(column, level, parsed)
                is_large = column.kind != "district" and group_mask.sum() >= MIN_SUBSTANTIAL_SHARE * is_eligible.sum()
                group = LowCoverageGroup(
                    name=column.name,
                    label=column_label,
                    level=level_label,
                    low=low,
                    high=high,
                    patients=group_mask.sum(),
                    tested=is_tested[group_mask].sum(),
                    includes_unknown=is_unrepresented or bool(is_large),
                )
                groups.append(group)
                is_covered &= ~group.match_possible_patients(parsed)
    return tuple(groups), is_covered


def build_reportable_group_masks(levels: pd.Categorical) -> dict[str, np.ndarray]:
    """Return a row mask for each level with at least `MIN_GROUP_SIZE` rows.

    If fewer than `MIN_GROUP_SIZE` rows remain, they join the largest group. Otherwise, subtracting the groups from
    the total would disclose their counts.
    """
    sizes = levels.value_counts()
    masks = {
        level: levels.codes == code for code, level in enumerate(levels.categories) if sizes[level] >= MIN_GROUP_SIZE
    }
    remainder_mask = ~np.isin(levels.codes, np.flatnonzero(sizes.to_numpy() >= MIN_GROUP_SIZE))
    if masks and remainder_mask.sum() < MIN_GROUP_SIZE:
        masks[sizes.idxmax()] |= remainder_mask
    return masks


def compute_group_coverage(factors: dict[str, pd.Categorical], is_tested: np.ndarray) -> tuple[GroupCoverage, ...]:
    """Count patients and tested patients at each level of `factors` that has at least `MIN_GROUP_SIZE` rows."""
    groups = []
    for factor, levels in factors.items():
        counts = pd.Series(is_tested).groupby(levels).agg(["size", "sum"])
        for level, patient_count, tested_count in counts.itertuples():
            if patient_count >= MIN_GROUP_SIZE:
                groups.append(
                    GroupCoverage(factor=factor, level=str(level), patients=patient_count, tested=tested_count)
                )
    return tuple(groups)
