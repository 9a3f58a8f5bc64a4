"""The common representation of a patient list and of a single patient entered through the form or the API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tbmodel.data.parsing.parsed_table import ColumnValues, InvalidCells, UnparsedFinding
from tbmodel.data.parsing.values import parse_cells, validate_numbers
from tbmodel.data.schema.columns import PLANNED_REGIMEN, RIFAMPICIN, STANDARD_COLUMNS_BY_NAME, Column, Schema
from tbmodel.errors import InputError, UnknownNameError
from tbmodel.language import _

PatientInputs = Mapping[str, Any]  # a number, a level, a text with its unit, or a list of names; None if unknown


@dataclass(frozen=True, eq=False)
class Patients(ColumnValues):
    """Patients in standard columns, with the parsing diagnostics. Every array has shape `(n_rows,)`."""

    columns: dict[str, Column]
    values: dict[str, np.ndarray]
    patient_indices: np.ndarray  # equal for rows that share an id
    planned_regimen: pd.Series  # unparsed text
    has_district: np.ndarray  # also true for a district that the model does not list
    invalid_cells: list[InvalidCells] = field(default_factory=list)
    unparsed_findings: list[UnparsedFinding] = field(default_factory=list)
    joined_rows_by_sheet: dict[str, np.ndarray] = field(default_factory=dict)  # sheet name → mask of the joined rows
    has_outdated_result: np.ndarray | bool = False  # a susceptible FLQ result was dropped for its age

    def __len__(self) -> int:
        return len(self.patient_indices)


def _parse_input_value(value: Any, column: Column) -> float:
    """Return `value` as a number or level code of `column`, or raise `InputError`."""
    if column.is_numeric and not isinstance(value, str):
        cells = validate_numbers([float(value)], column)
    elif column.kind == "list" and isinstance(value, list | tuple):
        cells = parse_cells(["; ".join(value) or "none"], column)
    elif column.kind != "date":
        cells = parse_cells([str(value)], column)
    else:
        raise InputError(_("%s takes a number here, and a date can only be read from a list.") % column.name)
    if cells.is_unparseable[0] or cells.is_out_of_range[0]:
        allowed_values = ", ".join(column.levels) or "{:g}–{:g}".format(*column.range or (0, 0))
        allowed_values = f"{allowed_values} {_(column.unit)}".strip()
        message = _("%(name)s cannot be %(answer)r. It takes: %(allowed)s.")
        raise InputError(message % {"name": column.name, "answer": value, "allowed": allowed_values})
    return float(cells.values[0])


def parse_single_patient(inputs: PatientInputs, schema: Schema) -> Patients:
    """Build a one-row `Patients` from numbers and levels keyed by column name. None and NaN mean unknown.

    Raises `InputError` for an invalid value, or a name that is neither a standard column nor in `schema`.
    """
    columns = STANDARD_COLUMNS_BY_NAME | {column.name: column for column in schema}
    for name in inputs:
        if name not in columns:
            raise UnknownNameError("patient", name, columns)
    provided_inputs = {
        name: value for name, value in inputs.items() if isinstance(value, list | tuple) or not pd.isna(value)
    }
    values = {
        name: np.array([_parse_input_value(value, columns[name])])
        for name, value in provided_inputs.items()
        if columns[name].kind != "text"
    }
    values.setdefault(RIFAMPICIN.name, np.array([np.nan]))  # unlike a list, one patient is not assumed to have RR-TB
    return Patients(
        columns=columns,
        values=values,
        patient_indices=np.zeros(1, int),
        planned_regimen=pd.Series([str(provided_inputs.get(PLANNED_REGIMEN.name, ""))]),
        has_district=np.array([bool(provided_inputs.get("district"))]),
    )
