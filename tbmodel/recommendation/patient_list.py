"""Reading and scoring of a patient list. Every input row is kept, in its original order."""

from typing import NamedTuple

from tbmodel.data.parsing.episodes import build_patients
from tbmodel.data.parsing.notices import build_parsing_notices, build_review_notices
from tbmodel.data.parsing.outcome import RESISTANT_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.predictors import get_source_columns, require_predictors
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import CLINICAL_COLUMNS, DATE_COLUMNS, PREDICTORS, YEAR
from tbmodel.errors import AmbiguousInputError
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.reasons import AdviceStatus
from tbmodel.recommendation.recommend import ScoredPatients, score_patients
from tbmodel.tables.reader import TableSource


class ScoredPatientList(NamedTuple):
    """A patient list as parsed, with the λ-independent results for each row."""

    parsed_table: ParsedTable
    scored_patients: ScoredPatients
    notices: list[str]  # messages about the input file, for the user
    review_notices: list[str]  # why rows are held, for a caller that has no review screen


def score_patient_list(
    model: AdjustedModel,
    guideline: ClinicalGuideline,
    regimen: str,
    source: TableSource,
    column_map: ColumnMap,
    use_results: bool = True,
) -> ScoredPatientList:
    """Read `source` and pass its rows to `score_patients`, with `regimen` for rows that name none.

    Raise AmbiguousInputError if a column that can affect the result is ambiguous.
    """
    schema = (*guideline.custom_columns, *model.bundle.predictors)
    parsed_table = read_patients(source, column_map, schema, partial=True)
    notices = require_predictors(parsed_table, model.input_schema)
    unused_names = _find_unused_columns(model, guideline, column_map)
    ambiguities = [ambiguity for ambiguity in parsed_table.ambiguities if ambiguity.column_name not in unused_names]
    if ambiguities:
        raise AmbiguousInputError("\n".join(ambiguity.message for ambiguity in ambiguities))

    scored_patients = score_patients(model, guideline, build_patients(parsed_table), regimen, use_results)

    needs_review = scored_patients.screening.status.match_value(AdviceStatus.NEEDS_REVIEW)
    is_resistant = compute_flq_outcome(scored_patients.patients.values, len(needs_review)) == RESISTANT_CODE
    findings = [
        finding.filter_rows(needs_review & ~(is_resistant & (finding.finding_type == "flq") & finding.is_linked))
        for finding in parsed_table.unparsed_findings
    ]
    for cells in parsed_table.invalid_cells:
        if cells.column.name not in unused_names:
            notices.append(f"{cells.describe()} {cells.describe_cell_fix()}")
    notices.extend(build_parsing_notices(parsed_table, column_map))
    return ScoredPatientList(parsed_table, scored_patients, notices, build_review_notices(findings))


def _find_unused_columns(model: AdjustedModel, guideline: ClinicalGuideline, column_map: ColumnMap) -> set[str]:
    """Return the names of the predictor and date columns that neither `model` nor `guideline` depends on."""
    input_columns = (*model.input_schema, *guideline.required_columns)
    used_names = {name for column in input_columns for name in get_source_columns(column.name)}
    optional_columns = (*PREDICTORS, *CLINICAL_COLUMNS, *DATE_COLUMNS, YEAR, *column_map.predictors.values())
    return {column.name for column in optional_columns} - used_names
