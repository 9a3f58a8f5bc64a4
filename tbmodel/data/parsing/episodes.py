"""Grouping of rows into TB episodes.

An export may have one row per specimen. Resistant patients give more specimens, so counting rows would inflate the
prevalence. In a patient list, one row may hold a result that another row of the same episode lacks.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tbmodel.data.parsing.clinical_values import combine_clinical_values, merge_clinical_values
from tbmodel.data.parsing.outcome import RESISTANT_CODE, combine_results_by_group
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import assign_patient_indices
from tbmodel.data.parsing.patients import Patients
from tbmodel.data.parsing.values import normalise_district
from tbmodel.data.schema.aliases import MISSING_VALUE_ALIASES
from tbmodel.data.schema.columns import (
    CLINICAL_COLUMNS,
    ELIGIBILITY_COLUMNS,
    FLQ_RESULT_COLUMNS,
    PLANNED_REGIMEN,
    RIFAMPICIN,
    SUSPICION_COLUMNS,
)
from tbmodel.tables.text import normalise_name

# Maximum difference between the rows of one episode, by column; the default is 0.
# Results, dates and CLINICAL_COLUMNS are not compared.
EPISODE_TOLERANCES = {"age": 1, "microscopy": 1} | {
    column.name: 1 for column in (*SUSPICION_COLUMNS, *ELIGIBILITY_COLUMNS)
}
_PERMANENT_FINDING_NAMES = ("optic_neuritis", "failed_bpalm", "katg", "inha")


def _encode_district_text(parsed: ParsedTable) -> np.ndarray:
    """Return a district code per row, or NaN if it is missing.

    The codes come from the cell text, because every district that a model does not list is parsed as NaN.
    """
    inverse_indices, texts = pd.factorize(parsed.get_text("district"))
    keys = pd.Series(
        [None if normalise_name(text) in MISSING_VALUE_ALIASES else normalise_district(text) for text in texts],
        dtype=object,
    )
    return np.where(keys.isna(), np.nan, pd.factorize(keys)[0])[inverse_indices]


def assign_episode_indices(parsed: ParsedTable, patient_indices: np.ndarray) -> np.ndarray:
    """Return a zero-based episode index per row, in order of appearance.

    A patient's rows form one episode if their non-missing values agree within `EPISODE_TOLERANCES`. Otherwise the
    same test applies to the rows of each year, and if that fails too, only identical rows are grouped.
    """
    episode_codes = -1 - np.arange(len(parsed))
    if pd.Index(patient_indices).has_duplicates:
        columns = [parsed.columns[name] for name in parsed.values]
        names = [
            column.name
            for column in columns
            if column.kind not in ("result", "date") and column not in CLINICAL_COLUMNS
        ]
        attributes = pd.DataFrame({name: parsed.get_values(name) for name in ("year", *names)})
        attributes["district"] = _encode_district_text(parsed)
        tolerances = [EPISODE_TOLERANCES.get(name, 0) for name in attributes]
        # From the finest grouping to the coarsest: each consistent group overwrites the codes assigned before it.
        for key_names in (list(attributes), ["year"], []):
            key_columns = np.nan_to_num(attributes[key_names].to_numpy(float), nan=-1).T
            groups = attributes.groupby([patient_indices, *key_columns])
            group_indices = groups.ngroup().to_numpy()
            has_conflict = (groups.max() - groups.min() > tolerances).any(axis=1).to_numpy()
            first_free_code = max(int(episode_codes.max()), 0) + 1
            episode_codes = np.where(has_conflict[group_indices], episode_codes, first_free_code + group_indices)
    return pd.factorize(episode_codes)[0]


def merge_episode_values(parsed: ParsedTable, episode_indices: np.ndarray) -> ParsedTable:
    """Return a table in which each row holds the combined values of its episode. `parsed` is not modified.

    Resistant overrides susceptible, yes overrides no, and any value overrides NaN.
    """
    has_one_row_per_episode = episode_indices[-1] == len(episode_indices) - 1
    if has_one_row_per_episode:
        return parsed

    def merge_column(name: str, values: np.ndarray) -> np.ndarray:
        if parsed.columns[name].kind == "result":
            return combine_results_by_group(values, episode_indices).to_numpy()[episode_indices]
        return pd.Series(values).groupby(episode_indices).transform("max").to_numpy()

    return replace(parsed, values={name: merge_column(name, values) for name, values in parsed.values.items()})


def propagate_episode_results(parsed: ParsedTable) -> None:
    """Copy each episode's combined results to all of its rows, in place, for a table with one row per test."""
    patient_indices = assign_patient_indices(parsed.get_text("id"))
    merged = merge_episode_values(parsed, assign_episode_indices(parsed, patient_indices))
    parsed.values |= {name: values for name, values in merged.values.items() if parsed.columns[name].kind == "result"}


def _merge_clinical_columns(
    parsed: ParsedTable, patient_indices: np.ndarray, episode_indices: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each of CLINICAL_COLUMNS with the adverse values of a row shared by the rows that have its id.

    A resistance, an allergy or a yes in `_PERMANENT_FINDING_NAMES` holds for every episode, and anything else for its
    own and for others of that year. A row keeps its own weight.
    """
    merged_values = {}
    years = np.nan_to_num(parsed.get_values("year"))
    year_keys = pd.Series(years).groupby([patient_indices, years]).ngroup().to_numpy()
    for column in CLINICAL_COLUMNS:
        if column.name not in parsed.values or parsed.columns[column.name] != column:
            continue
        row_values = parsed.values[column.name]
        keys = patient_indices if column.kind == "result" or column.name == "allergies" else episode_indices
        combined = combine_clinical_values(row_values, keys, column).reindex(keys).to_numpy()
        if column.kind == "result":
            in_episode = combine_clinical_values(row_values, episode_indices, column).to_numpy()[episode_indices]
            combined = np.where(combined == RESISTANT_CODE, combined, in_episode)
        elif column.name in _PERMANENT_FINDING_NAMES:
            combined = np.where(np.isin(patient_indices, patient_indices[row_values == 1]), 1.0, combined)
        elif column.name == "weight":
            combined = np.where(np.isnan(row_values), combined, row_values)
        elif column.name not in ("height", "bmi"):
            # Rows of one id and year may be split into episodes by a mere typo, such as in the age.
            in_year = combine_clinical_values(row_values, year_keys, column).to_numpy()[year_keys]
            worst = merge_clinical_values(combined, in_year, column)
            combined = worst if column.is_numeric else np.where(worst > 0, worst, combined)
        merged_values[column.name] = combined
    return merged_values


def build_patients(parsed: ParsedTable) -> Patients:
    """Build the `Patients` of a patient list, one per row, with values merged as in `merge_episode_values`.

    There are two exceptions. A row inherits an FLQ result only if it is resistant, because a susceptible result may
    be outdated. A row inherits a rifampicin result only if it has none.
    """
    patient_indices = assign_patient_indices(parsed.get_text("id"))
    episode_indices = assign_episode_indices(parsed, patient_indices)
    values = dict(merge_episode_values(parsed, episode_indices).values)
    for name in values.keys() & {column.name for column in FLQ_RESULT_COLUMNS}:
        values[name] = np.where(values[name] == RESISTANT_CODE, RESISTANT_CODE, parsed.values[name])
    if RIFAMPICIN.name in parsed.values:
        row_results = parsed.values[RIFAMPICIN.name]
        values[RIFAMPICIN.name] = np.where(np.isnan(row_results), values[RIFAMPICIN.name], row_results)
    if pd.Index(patient_indices).has_duplicates:
        values |= _merge_clinical_columns(parsed, patient_indices, episode_indices)
    inverse_indices, districts = pd.factorize(parsed.get_text("district"))
    is_district_name = np.array([normalise_name(district) not in MISSING_VALUE_ALIASES for district in districts])
    return Patients(
        columns=parsed.columns,
        values=values,
        patient_indices=patient_indices,
        planned_regimen=parsed.get_text(PLANNED_REGIMEN.name),
        has_district=is_district_name[inverse_indices],
        invalid_cells=parsed.invalid_cells,
        unparsed_findings=parsed.unparsed_findings,
        joined_rows_by_sheet=parsed.joined_rows_by_sheet,
        has_outdated_result=parsed.has_outdated_result,
    )
