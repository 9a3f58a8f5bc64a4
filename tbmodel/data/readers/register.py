"""Reading a register into a cohort, either strictly or with a full diagnostic report."""

from dataclasses import dataclass

from tbmodel.data.cohort.cohort import Cohort, assemble_cohort
from tbmodel.data.mapping.draft import draft_column_map
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Schema
from tbmodel.tables.reader import TableSource


@dataclass(frozen=True)
class RegisterCheck:
    """Diagnostic report on a register. `cohort.problems` lists its fatal errors."""

    cohort: Cohort
    headers_by_column: dict[str, str]  # column name → matched header
    draft: str  # a column map in TOML, for the analyst to complete


def check_register(source: TableSource, column_map: ColumnMap) -> RegisterCheck:
    """Parse a register and draft its column map, collecting all problems instead of raising on the first."""
    parsed = read_patients(source, column_map, baseline=True)
    return RegisterCheck(
        cohort=assemble_cohort(parsed, column_map),
        headers_by_column={name: parsed.get_header(name) for name in parsed.column_indices},
        draft=draft_column_map(parsed, column_map),
    )


def read_cohort(
    source: TableSource, column_map: ColumnMap, schema: Schema | None = None, use_results: bool = True
) -> Cohort:
    """Read a register into a cohort, using a model's predictors if `schema` is given.

    Otherwise the predictors are selected from the register, the other drugs' results among them if `use_results`.
    Raises `InputError` if the file is unreadable, and its subclass `AmbiguousInputError` if the cohort has problems.
    """
    parsed = read_patients(source, column_map, schema or (), baseline=True)
    return assemble_cohort(parsed, column_map, schema, use_results=use_results).require_valid()
