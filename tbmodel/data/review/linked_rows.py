"""Propagation of warnings between rows that may be one patient's, although they do not share an id."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import match_regex
from tbmodel.data.parsing.clinical_values import get_clinical_values, has_list_level
from tbmodel.data.parsing.outcome import RESISTANT_CODE, SUSCEPTIBLE_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import FindingType, ParsedTable, UnparsedFinding
from tbmodel.data.parsing.patient_ids import assign_patient_indices, compute_fuzzy_id_keys, normalise_ids
from tbmodel.data.review.passive_columns import identify_column_kind
from tbmodel.data.schema.aliases import PERSON_ID_HEADERS, ROW_COUNTER_HEADERS
from tbmodel.data.schema.columns import (
    ALLERGIES,
    DRUG_RESULT_COLUMNS,
    ELIGIBILITY_COLUMNS,
    FINDING_COLUMNS,
    MEDICINES,
    MUTATION_COLUMNS,
    OTHER_MEDICINE,
    PREDICTORS,
    RIFAMPICIN,
    SUSPICION_COLUMNS,
    UNRECOGNISED_MEDICINE,
)
from tbmodel.tables.text import normalise_name

_INTERACTING_MEDICINES = ("efavirenz", "zidovudine", "inducing anticonvulsant", "rifamycin")
# A value outside these bounds is reported if it cannot be attributed to a patient. They rule out no drug themselves,
# and are stricter than the limits in the clinical file.
_UNREMARKABLE_RANGES = {
    "qtcf": (0, 450),
    "haemoglobin": (10, np.inf),
    "neutrophils": (1, np.inf),
    "platelets": (150, np.inf),
    "albumin": (3, np.inf),
}


def _find_adverse_values(parsed: ParsedTable) -> dict[tuple[str, str], np.ndarray]:
    """Return the rows with a value that may rule out a drug, by column name and level. No mask is all false."""
    masks = {}
    for name in parsed.values.keys() & _UNREMARKABLE_RANGES.keys():
        minimum, maximum = _UNREMARKABLE_RANGES[name]
        values = get_clinical_values(parsed, name)
        masks[name, ""] = (values < minimum) | (values > maximum)
    for column in DRUG_RESULT_COLUMNS.values():
        if column.name in parsed.values:
            masks[column.name, ""] = get_clinical_values(parsed, column.name) == RESISTANT_CODE
    for column in (*ELIGIBILITY_COLUMNS, *FINDING_COLUMNS, *MUTATION_COLUMNS):
        if column.name in parsed.values:
            masks[column.name, ""] = get_clinical_values(parsed, column.name) == 1
    for column, levels in (
        (MEDICINES, (*_INTERACTING_MEDICINES, UNRECOGNISED_MEDICINE)),
        (ALLERGIES, tuple(level for level in ALLERGIES.levels if level != OTHER_MEDICINE)),
    ):
        if column.name in parsed.values:
            values = get_clinical_values(parsed, column.name)
            masks |= {(column.name, level): has_list_level(values, column, level) == 1 for level in levels}
    for invalid_cells in parsed.invalid_cells:
        if invalid_cells.column.name in _UNREMARKABLE_RANGES:
            key = (invalid_cells.column.name, "invalid")
            masks[key] = masks.get(key, False) | invalid_cells.row_mask
    return {key: mask for key, mask in sorted(masks.items()) if mask.any()}


def _collect_flq_evidence(parsed: ParsedTable) -> Iterator[UnparsedFinding]:
    """Yield the values that were read and speak against an FLQ, or against RR-TB."""

    def build_finding(header: str, value: str, row_mask: np.ndarray, finding_type: FindingType) -> UnparsedFinding:
        cells = pd.Series(value, parsed.table.cells.index[row_mask], dtype=str)
        return UnparsedFinding(parsed.qualify_label(header), row_mask, cells, finding_type, is_linked=True)

    yield build_finding(RIFAMPICIN.label, "S", parsed.get_values(RIFAMPICIN.name) == SUSCEPTIBLE_CODE, "rifampicin")
    yield build_finding("FLQ", "R", compute_flq_outcome(parsed.values, len(parsed)) == RESISTANT_CODE, "flq")
    for column in SUSPICION_COLUMNS:
        yield build_finding(column.label, "yes", parsed.get_yes_no_values(column.name) == 1, "flq")


def has_warning_values(parsed: ParsedTable) -> bool:
    """Return whether any value that was read shows a resistance, a ground for suspicion or a contraindication."""
    return any(finding.row_mask.any() for finding in _collect_flq_evidence(parsed)) or bool(
        _find_adverse_values(parsed)
    )


def propagate_warnings(
    source: ParsedTable, target: ParsedTable, source_keys: np.ndarray, target_keys: np.ndarray
) -> list[UnparsedFinding]:
    """Return the findings and adverse values of `source`, for the rows of `target` that have the same key."""
    row_numbers = target.table.cells.index
    findings = [
        finding.reindex_by_key(source_keys, target_keys, row_numbers)
        for finding in (*source.unparsed_findings, *_collect_flq_evidence(source))
        if finding.row_mask.any()
    ]
    if target.is_register:  # an adverse value changes a patient's plan, and nothing that a model learns
        return findings
    target_masks = _find_adverse_values(target)
    patient_indices = assign_patient_indices(target.get_text("id"))
    for (name, level), row_mask in _find_adverse_values(source).items():
        header = source.get_header(name) if name in source.column_indices else source.columns[name].label
        texts = source.get_text(name)[row_mask].replace("", "R")  # a result may have no column of its own
        finding = UnparsedFinding(source.qualify_label(header), row_mask, texts, "drug", is_linked=True)
        is_recorded = target_masks.get((name, level), np.zeros(len(target), bool))
        has_record = np.isin(patient_indices, patient_indices[is_recorded])
        findings.append(finding.reindex_by_key(source_keys, target_keys, row_numbers).filter_rows(~has_record))
    return findings


def _link_continuation_rows(parsed: ParsedTable) -> Iterator[np.ndarray]:
    """Link each row that has no id and no new predictor value to the previous row.

    Merged cells, once exported to CSV, produce such rows, which hold only a further result.
    """
    has_id_column = "id" in parsed.column_indices
    if not has_id_column and 0 not in parsed.unused_column_indices:
        return
    ids = parsed.get_text("id") if has_id_column else parsed.table.cells[0]
    has_id = match_regex(ids, r"[\pL\pN]")  # a ditto mark is not an id
    allows_repeated_values = has_id_column and has_id.mean() >= 0.5
    starts_patient = has_id.copy()
    for column in PREDICTORS:
        if column.name in parsed.values:
            values = parsed.values[column.name]
            has_new_value = ~np.isnan(values)
            if allows_repeated_values:
                has_new_value &= values != np.roll(values, 1)
            starts_patient |= has_new_value
    if not starts_patient.all():
        yield np.cumsum(starts_patient)


def _link_similar_ids(parsed: ParsedTable) -> Iterator[np.ndarray]:
    """Link rows whose ids are equal only under fuzzy matching."""
    if "id" not in parsed.column_indices:
        return
    ids = parsed.get_text("id")
    fuzzy_keys = compute_fuzzy_id_keys(ids)
    if fuzzy_keys.duplicated().sum() > normalise_ids(ids).duplicated().sum():
        yield np.where(fuzzy_keys == "", -1 - np.arange(len(parsed)), pd.factorize(fuzzy_keys)[0])


def _link_by_unused_identifiers(parsed: ParsedTable) -> Iterator[np.ndarray]:
    """Link rows of similar age that share an unused identifier or name, unless the id already identifies a person.

    A further identifier of the person always links rows.
    """
    has_person_id = "id" in parsed.column_indices and "sample" not in parsed.get_header("id").lower()
    row_count = len(parsed)
    for column_index in parsed.unused_column_indices:
        header = parsed.table.headers[column_index]
        is_identifier = column_index == 0 or identify_column_kind(header) in ("identifier", "name")
        if normalise_name(header) in ROW_COUNTER_HEADERS:
            continue
        if normalise_name(header) not in PERSON_ID_HEADERS and (has_person_id or not is_identifier):
            continue
        keys = normalise_ids(parsed.table.cells[column_index].str.strip())
        codes, unique_keys = pd.factorize(keys)
        # The lower bound excludes a clinic's name or number, which would link all rows.
        if row_count / 10 <= len(unique_keys) < row_count:
            ages = pd.Series(parsed.get_values("age")).groupby(codes)
            has_conflicting_ages = (ages.transform("max") - ages.transform("min") > 1).to_numpy()
            yield np.where((keys != "").to_numpy() & ~has_conflicting_ages, codes, -1 - np.arange(row_count))


def flag_linked_rows(parsed: ParsedTable) -> None:
    """Extend `parsed.unparsed_findings` to the rows that may belong to the same patient.

    Each link is an array of integer keys, in which a row without a link has a unique negative key.
    """
    links = [*_link_continuation_rows(parsed), *_link_similar_ids(parsed), *_link_by_unused_identifiers(parsed)]
    linked_findings = [finding for keys in links for finding in propagate_warnings(parsed, parsed, keys, keys)]
    parsed.unparsed_findings += linked_findings
