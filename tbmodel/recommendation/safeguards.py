"""Safeguards: the ordered checks that decide whether the model may be applied to a row.

`screen_patients` lists the checks in order of precedence. The pages, `predict` and the offline pages all call it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.parsing.outcome import RESISTANT_CODE, SUSCEPTIBLE_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import CellSelection, FindingType, InvalidCells
from tbmodel.data.parsing.patients import Patients
from tbmodel.data.parsing.predictors import get_source_columns
from tbmodel.data.schema.aliases import MISSING_VALUE_ALIASES
from tbmodel.data.schema.columns import (
    CLINICAL_COLUMNS,
    FLQ_RESULT_COLUMNS,
    MEASUREMENT_COLUMNS,
    PLANNED_REGIMEN,
    RIFAMPICIN,
    SUSPICION_COLUMNS,
    Column,
)
from tbmodel.guideline.rules import FLQ_RESULT_STATES, FlqResult
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.applicability import find_low_coverage_rows, find_out_of_range_rows
from tbmodel.recommendation.encoded_array import EncodedArray, encode_mask, map_rows
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus, Reason, ReasonCode
from tbmodel.tables.text import normalise_name

Reasons = tuple[Reason, ...]


class ScreeningResult(NamedTuple):
    """The outcome of the safeguards, one entry per row."""

    status: EncodedArray[AdviceStatus]
    reasons: EncodedArray[Reasons]
    regimen: EncodedArray[str]  # key of the planned regimen, or FIRST_OPEN; "" if its name is not recognised
    flq_result: EncodedArray[FlqResult]  # "unknown" unless the laboratory result determined `status`
    has_susceptible_row: np.ndarray  # some row with the same id has a susceptible result


class _Check(NamedTuple):
    """A safeguard that assigns `status` to the rows whose entry in `reasons` is not None."""

    status: AdviceStatus
    reasons: EncodedArray[Reason | None]


def screen_patients(
    model: AdjustedModel, guideline: ClinicalGuideline, patients: Patients, default_regimen: str, use_results: bool
) -> ScreeningResult:
    """Run the safeguards on every row. The first check that matches sets a row's status; with no match it is OK.

    A blank safeguard answer never blocks a row. `default_regimen` is the key for rows that name no regimen. With
    `use_results=False`, the FLQ results in the standard columns are ignored.
    """
    safeguards = _Safeguards(model, guideline, patients, default_regimen, use_results)
    checks = [
        # 1. The advice is for confirmed RR-TB only.
        *safeguards.check_rifampicin_resistance(),
        # 2. An invalid result or regimen name blocks the row, since any advice depends on it.
        *safeguards.check_invalid_results(),
        *safeguards.check_planned_regimen(),
        # 3. A cell that was not parsed may rule out RR-TB, show FLQ resistance, or rule out another drug.
        *safeguards.check_unparsed_findings(),
        # 4. A resistant FLQ result decides. In another row with the same id, it is a ground for suspicion.
        *safeguards.check_resistant_result(),
        # 5. An invalid cell that may conceal resistance takes precedence over a susceptible result.
        *safeguards.check_concealed_resistance(),
        # 6. A susceptible FLQ result decides, for its own row only.
        *safeguards.check_susceptible_result(),
        # 7. WHO's two grounds for suspicion: over four weeks of an FLQ, or contact with an FLQ-resistant case.
        #    With either, the model's estimate does not cover the patient.
        *safeguards.check_suspicion_grounds(),
        # 8. The remaining rows need the model, so its inputs must be valid and within its training population.
        *safeguards.check_model_inputs(),
        *safeguards.check_model_applicability(),
    ]
    status, first_reason = _select_first_match(checks, len(patients))

    has_deciding_result = status.match_value(AdviceStatus.FLQ_RESULT)
    is_decided_resistant = has_deciding_result & safeguards.is_resistant
    is_decided_susceptible = has_deciding_result & safeguards.is_susceptible
    result_codes = np.full(len(patients), FLQ_RESULT_STATES.index("unknown"), np.int8)
    result_codes[is_decided_resistant] = FLQ_RESULT_STATES.index("resistant")
    result_codes[is_decided_susceptible] = FLQ_RESULT_STATES.index("susceptible")

    # A ground for suspicion is reported whichever check matched first, unless resistance is confirmed.
    suspicion_reasons = [
        encode_mask(mask & ~safeguards.is_resistant, Reason(code)) for code, mask in safeguards.suspicion_masks.items()
    ]
    outdated_sample = encode_mask(
        safeguards.is_suspected & is_decided_susceptible, Reason(ReasonCode.SAMPLE_MAY_BE_OLD)
    )
    return ScreeningResult(
        status=status,
        reasons=merge_reasons(first_reason, *suspicion_reasons, outdated_sample),
        regimen=safeguards.regimen_keys,
        flq_result=EncodedArray(result_codes, FLQ_RESULT_STATES),
        has_susceptible_row=safeguards.propagate_by_patient([safeguards.is_susceptible]),
    )


class _Safeguards:
    """The row masks that the checks share, and the checks themselves, in the order of `screen_patients`."""

    def __init__(
        self,
        model: AdjustedModel,
        guideline: ClinicalGuideline,
        patients: Patients,
        default_regimen: str,
        use_results: bool,
    ) -> None:
        self.model = model
        self.guideline = guideline
        self.patients = patients
        self.rifampicin = patients.get_values(RIFAMPICIN.name)

        flq_outcome = compute_flq_outcome(patients.values if use_results else {}, len(patients))
        self.is_resistant = flq_outcome == RESISTANT_CODE
        self.is_susceptible = flq_outcome == SUSCEPTIBLE_CODE

        self.suspicion_masks = {
            ReasonCode(column.name): patients.get_yes_no_values(column.name) == 1 for column in SUSPICION_COLUMNS
        }
        self.is_suspected = self.propagate_by_patient(self.suspicion_masks.values())

        result_columns = (RIFAMPICIN, *FLQ_RESULT_COLUMNS) if use_results else (RIFAMPICIN,)
        self.invalid_results = self._get_invalid_cells(result_columns)
        self.invalid_suspicion_answers = self._get_invalid_cells(SUSPICION_COLUMNS)

        self.regimen_names: EncodedArray[str] = EncodedArray(*pd.factorize(patients.planned_regimen))
        self.regimen_keys = map_rows(lambda name: _parse_regimen(name, guideline, default_regimen), self.regimen_names)

    def check_rifampicin_resistance(self) -> Iterator[_Check]:
        """Match a rifampicin result other than resistant. A blank does not match."""
        is_not_resistant = ~np.isnan(self.rifampicin) & (self.rifampicin != RESISTANT_CODE)
        yield _build_check(is_not_resistant, AdviceStatus.NOT_RR_TB, ReasonCode.RIFAMPICIN_NOT_RESISTANT)

    def check_invalid_results(self) -> Iterator[_Check]:
        """Match an invalid rifampicin or FLQ result in the row itself."""
        yield from map(_build_invalid_cell_check, self.invalid_results)

    def check_planned_regimen(self) -> Iterator[_Check]:
        """Match an unrecognised regimen name."""

        def build_reason(name: str, key: str) -> Reason | None:
            return None if key else Reason(ReasonCode.UNKNOWN_REGIMEN, PLANNED_REGIMEN.label, name)

        yield _Check(AdviceStatus.UNREADABLE, map_rows(build_reason, self.regimen_names, self.regimen_keys))

    def check_unparsed_findings(self) -> Iterator[_Check]:
        """Match an unparsed finding about a drug, unless a standard column of the row already shows resistance."""
        recorded_outcome = compute_flq_outcome(self.patients.values, len(self.patients))  # regardless of `use_results`
        yield from _check_findings(
            self.patients, "rifampicin", ReasonCode.UNREAD_RIFAMPICIN, self.rifampicin != RESISTANT_CODE
        )
        yield from _check_findings(self.patients, "flq", ReasonCode.UNREAD_FLQ, recorded_outcome != RESISTANT_CODE)
        yield from _check_findings(self.patients, "drug", ReasonCode.UNREAD_DRUG, True)

    def check_resistant_result(self) -> Iterator[_Check]:
        """Match a resistant FLQ result in the row itself, then in any row with the same id."""
        yield _build_check(self.is_resistant, AdviceStatus.FLQ_RESULT, ReasonCode.LABORATORY_RESISTANT)
        has_resistant_row = self.propagate_by_patient([self.is_resistant])
        yield _build_check(has_resistant_row, AdviceStatus.SUSPECT, ReasonCode.OTHER_ROW_WARNS)

    def check_concealed_resistance(self) -> Iterator[_Check]:
        """Match an invalid result in any row with the same id, then an invalid suspicion answer in the row itself."""
        yield self._check_other_rows(self.invalid_results)
        # A row that step 7 will mark as suspected loses nothing through a second, invalid suspicion answer.
        will_be_suspected = self.is_suspected & ~self.is_susceptible
        for cells in self.invalid_suspicion_answers:
            yield _build_invalid_cell_check(cells, ~will_be_suspected)

    def check_susceptible_result(self) -> Iterator[_Check]:
        """Match a susceptible FLQ result in the row itself."""
        yield _build_check(self.is_susceptible, AdviceStatus.FLQ_RESULT, ReasonCode.LABORATORY_SUSCEPTIBLE)

    def check_suspicion_grounds(self) -> Iterator[_Check]:
        """Match a ground for suspicion in the row itself, then in any row with the same id."""
        for code, mask in self.suspicion_masks.items():
            yield _build_check(mask, AdviceStatus.SUSPECT, code)
        yield _build_check(self.is_suspected, AdviceStatus.SUSPECT, ReasonCode.OTHER_ROW_WARNS)

    def check_model_inputs(self) -> Iterator[_Check]:
        """Match an invalid predictor value, then an invalid suspicion answer in any row with the same id."""
        yield from _check_invalid_answers(self.patients, [column.name for column in self.model.input_schema])
        yield self._check_other_rows(self.invalid_suspicion_answers)

    def check_model_applicability(self) -> Iterator[_Check]:
        """Match a value outside the training range, then an empty row, then a group with low test coverage."""
        for mask, reason in find_out_of_range_rows(self.model, self.patients):
            yield _Check(AdviceStatus.OUT_OF_RANGE, encode_mask(mask, reason))
        if self.model.input_schema:  # a model without predictors can score an empty row
            value_masks = [~np.isnan(values) for values in self.patients.values.values()]
            has_any_value = self._combine_masks([self.patients.has_district, *value_masks])
            yield _build_check(~has_any_value, AdviceStatus.NEEDS_REVIEW, ReasonCode.ALL_INPUTS_MISSING)
        for mask, reason in find_low_coverage_rows(self.model, self.patients):
            yield _Check(AdviceStatus.OUT_OF_RANGE, encode_mask(mask, reason))

    def propagate_by_patient(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        """Return a mask of the rows that share an id with a row in any of `masks`, those rows included."""
        patient_indices = self.patients.patient_indices
        return np.isin(patient_indices, patient_indices[self._combine_masks(masks)])

    def _combine_masks(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        """Return the element-wise OR of `masks`; all false if there are none."""
        return np.any([np.zeros(len(self.patients), bool), *masks], axis=0)

    def _get_invalid_cells(self, columns: Collection[Column]) -> list[InvalidCells]:
        names = {column.name for column in columns}
        return [cells for cells in self.patients.invalid_cells if cells.column.name in names]

    def _check_other_rows(self, invalid_cells: Iterable[InvalidCells]) -> _Check:
        """Match the rows that share an id with a row of `invalid_cells`."""
        mask = self.propagate_by_patient(cells.row_mask for cells in invalid_cells)
        return _build_check(mask, AdviceStatus.UNREADABLE, ReasonCode.OTHER_ROW_UNREADABLE)


def _check_findings(
    patients: Patients, finding_type: FindingType, code: ReasonCode, scope: np.ndarray | bool
) -> Iterator[_Check]:
    """Match the rows in `scope` that have an unparsed finding, then those that share an id with such a row."""
    patient_indices = patients.patient_indices
    findings = [finding for finding in patients.unparsed_findings if finding.finding_type == finding_type]
    if findings and pd.Index(patient_indices).has_duplicates:
        row_index = pd.RangeIndex(len(patients))
        findings += [finding.reindex_by_key(patient_indices, patient_indices, row_index) for finding in findings]
    for finding in findings:
        yield _Check(AdviceStatus.NEEDS_REVIEW, _build_cell_reasons(finding, code, finding.header, scope))


def _check_invalid_answers(
    patients: Patients, names: Collection[str], scope: np.ndarray | bool = True
) -> Iterator[_Check]:
    """Match the rows in `scope` where an invalid cell leaves one of the columns `names` without a value."""
    for cells in patients.invalid_cells:
        mask = cells.row_mask & scope
        if cells.column.name not in names:
            derived_names = [name for name in names if cells.column.name in get_source_columns(name)]
            mask = mask & np.any([np.isnan(patients.get_values(name)) for name in derived_names], axis=0)
        if mask.any():
            yield _build_invalid_cell_check(cells, mask)


def hold_invalid_regimen_inputs(
    screening: ScreeningResult, patients: Patients, input_names: EncodedArray[frozenset[str]]
) -> ScreeningResult:
    """Return `screening` with a row held if a cell that its regimen depends on, in `input_names`, is invalid.

    Such a cell in another row with the same id holds it too. A row that is already held keeps its status.
    """
    is_open = screening.status.compute_mask(lambda status: status not in BLOCKING_STATUSES)
    checks: list[_Check] = []
    for names in input_names.values:
        checks += _check_invalid_answers(patients, names, is_open & input_names.match_value(names))
    for cells in patients.invalid_cells:
        if cells.column in CLINICAL_COLUMNS:
            shares_id = np.isin(patients.patient_indices, patients.patient_indices[cells.row_mask])
            is_needed = input_names.compute_mask(methodcaller("issuperset", {cells.column.name}))
            checks.append(
                _build_check(is_open & shares_id & is_needed, AdviceStatus.UNREADABLE, ReasonCode.OTHER_ROW_UNREADABLE)
            )
    return _apply_late_checks(screening, checks)


def hold_unreviewed_rows(screening: ScreeningResult, patients: Patients) -> ScreeningResult:
    """Return `screening` with a row held if it has text that nobody has reviewed, unless it is already held."""
    is_open = screening.status.compute_mask(lambda status: status not in BLOCKING_STATUSES)
    return _apply_late_checks(screening, list(_check_findings(patients, "unread", ReasonCode.UNREAD_TEXT, is_open)))


def _apply_late_checks(screening: ScreeningResult, checks: list[_Check]) -> ScreeningResult:
    """Return `screening` with the status and reason of the first of `checks` that matches a row."""
    if not checks:
        return screening
    statuses, first_reason = _select_first_match(checks, len(screening.has_susceptible_row))
    return screening._replace(
        status=map_rows(lambda old, new: old if new == AdviceStatus.OK else new, screening.status, statuses),
        reasons=map_rows(lambda reasons, reason: (reason,) if reason else reasons, screening.reasons, first_reason),
    )


def _parse_regimen(name: str, guideline: ClinicalGuideline, default_regimen: str) -> str:
    """Return the key of the regimen `name`: `default_regimen` if it is blank, and "" if it is not recognised."""
    alias = normalise_name(name)
    if alias in MISSING_VALUE_ALIASES:
        return default_regimen
    return guideline.regimen_aliases.get(alias, "")


def _build_check(mask: np.ndarray, status: AdviceStatus, code: ReasonCode) -> _Check:
    return _Check(status, encode_mask(mask, Reason(code)))


def _build_invalid_cell_check(cells: InvalidCells, scope: np.ndarray | bool = True) -> _Check:
    header = cells.column.label if cells.header == cells.column.name else cells.header
    code = ReasonCode.UNREADABLE if cells.is_unparseable else ReasonCode.UNREALISTIC
    if cells.column in MEASUREMENT_COLUMNS and not cells.is_unparseable:
        code = ReasonCode.AMBIGUOUS_UNIT
    return _Check(AdviceStatus.UNREADABLE, _build_cell_reasons(cells, code, header, scope))


def _build_cell_reasons(
    selection: CellSelection, code: ReasonCode, header: str, scope: np.ndarray | bool
) -> EncodedArray[Reason | None]:
    """Return a Reason that quotes the cell for each row in both `selection` and `scope`, and None for other rows."""
    value_indices, unique_values = pd.factorize(selection.cells)
    reasons = [None, *(Reason(code, header, value) for value in unique_values)]
    codes = np.zeros(len(selection.row_mask), int)
    codes[selection.row_mask] = value_indices + 1
    return EncodedArray(np.where(scope, codes, 0), reasons)


def _select_first_match(
    checks: Sequence[_Check], row_count: int
) -> tuple[EncodedArray[AdviceStatus], EncodedArray[Reason | None]]:
    """Return the status and reason of each row's first matching check, or OK and None if no check matches."""
    statuses = list(AdviceStatus)
    status_codes = np.full(row_count, statuses.index(AdviceStatus.OK), np.int8)
    reasons: list[Reason | None] = [None]
    reason_codes = np.zeros(row_count, int)
    for check in reversed(checks):  # an earlier check overwrites a later one
        is_match = check.reasons.compute_mask(bool)
        if not is_match.any():
            continue
        status_codes[is_match] = statuses.index(check.status)
        reason_codes[is_match] = len(reasons) + check.reasons.codes[is_match].astype(int)
        reasons.extend(check.reasons.values)
    return EncodedArray(status_codes, statuses), EncodedArray(reason_codes, reasons)


def merge_reasons(*arrays: EncodedArray[Reason | None]) -> EncodedArray[Reasons]:
    """Return each row's reasons from `arrays` as one tuple, in order, without None or duplicates."""
    return map_rows(lambda *reasons: tuple(dict.fromkeys(filter(None, reasons))), *arrays)
