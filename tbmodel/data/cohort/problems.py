"""Fatal errors that prevent a register from being used for training or validation."""

import numpy as np

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.leakage import has_outcome_leakage
from tbmodel.data.parsing.notices import list_unreviewed_labels
from tbmodel.data.parsing.outcome import RESISTANT_CODE, compute_flq_outcome
from tbmodel.data.parsing.parsed_table import InvalidCells, ParsedTable
from tbmodel.data.parsing.predictors import get_source_columns
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.data.schema.columns import (
    FLQ_RESULT_COLUMNS,
    PLANNED_REGIMEN,
    PREDICTORS,
    REDEFINABLE_COLUMNS,
    RESULT_PREDICTORS,
    Schema,
)
from tbmodel.language import _, format_count, ngettext

MAX_DISTRICTS = 2_000
MAX_UNPARSEABLE_SHARE = 0.05  # a larger share of numbers or dates indicates an unsupported format, not typos


def has_flq_result_column(parsed: ParsedTable) -> bool:
    """Return whether `parsed` has any FLQ result column, even an empty one."""
    return any(column.name in parsed.values for column in FLQ_RESULT_COLUMNS)


def _find_unused_columns(parsed: ParsedTable, schema: Schema) -> set[str]:
    """Return the names of the columns that a model with the predictors `schema` ignores. Their errors are not fatal."""
    optional_names = {column.name for column in REDEFINABLE_COLUMNS if parsed.columns[column.name] == column}
    optional_names |= {column.name for column in (*PREDICTORS, PLANNED_REGIMEN)}
    return optional_names - {name for column in schema for name in get_source_columns(column.name)}


def _is_fatal(invalid_cells: InvalidCells, unused_names: set[str]) -> bool:
    if invalid_cells.column.name in unused_names or not invalid_cells.is_unparseable:
        return False
    if invalid_cells.column in RESULT_PREDICTORS:  # any subset of them may be known
        return False
    return bool(invalid_cells.column.levels) or invalid_cells.row_mask.mean() > MAX_UNPARSEABLE_SHARE


def find_predictor_problems(parsed: ParsedTable, dataset: Dataset, column_map: ColumnMap) -> list[str]:
    """Return a message for each predictor that is declared but absent, has too many levels, or leaks the outcome."""
    problems = [
        _("The column map declares %s, but the file has no such column. Name its header under [columns].") % name
        for name in column_map.predictors
        if name not in parsed.column_indices
    ]
    for column, values in zip(dataset.schema, dataset.features.T, strict=True):
        source_names = [name for name in get_source_columns(column.name) if name in parsed.column_indices]
        header = parsed.get_header(source_names[0]) if source_names else column.name  # a result may have no header
        if len(column.levels) > MAX_DISTRICTS:
            message = ngettext(
                "Column %(header)s has %(count)s value; the limit is %(limit)s.",
                "Column %(header)s has %(count)s values; the limit is %(limit)s.",
                len(column.levels),
            )
            counts = {"count": format_count(len(column.levels)), "limit": format_count(MAX_DISTRICTS)}
            problems.append(message % {"header": quote_string(header), **counts})
        elif has_outcome_leakage(column, header, values, dataset.is_resistant):
            message = _(
                "Column %(header)s gives the FLQ result away, so it cannot be a predictor. Leave it out (in a column "
                "map, ignore = [%(header)s])."
            )
            problems.append(message % {"header": quote_string(header)})
    return problems


def _describe_unparsed_findings(parsed: ParsedTable, is_suspected: np.ndarray) -> list[str]:
    """Return a message per unparsed finding, skipping episodes that are excluded or whose parsed values imply it."""
    rifampicin = parsed.get_values("xpert_rif")
    may_be_rr_tb = (rifampicin == RESISTANT_CODE) | np.isnan(rifampicin)
    is_flq_resistant = compute_flq_outcome(parsed.values, len(parsed)) == RESISTANT_CODE
    is_assumed_rr_tb = np.zeros(len(parsed), bool) if parsed.has_column("xpert_rif") else np.isnan(rifampicin)
    affected_rows = {
        "flq": may_be_rr_tb & ~is_suspected & ~is_flq_resistant & ~np.asarray(parsed.is_outside_baseline),
        "rifampicin": is_assumed_rr_tb,
    }
    findings = (
        finding.filter_rows(affected_rows[finding.finding_type])
        for finding in parsed.unparsed_findings
        if finding.finding_type in affected_rows
    )
    messages = (f"{finding.describe()} {finding.describe_fix()}" for finding in findings if finding.row_mask.any())
    return list(dict.fromkeys(messages))


def find_parsing_problems(parsed: ParsedTable, schema: Schema, is_suspected: np.ndarray) -> tuple[list[str], list[str]]:
    """Return the fatal error messages, and the warnings about invalid cells that are treated as unknown.

    `schema` holds a model's predictors, or the candidates for training. `is_suspected` has shape `(n_rows,)`.
    """
    unused_names = _find_unused_columns(parsed, schema)
    problems = [ambiguity.message for ambiguity in parsed.ambiguities if ambiguity.column_name not in unused_names]
    warnings = []
    for invalid_cells in parsed.invalid_cells:
        if _is_fatal(invalid_cells, unused_names):
            problems.append(f"{invalid_cells.describe()} {invalid_cells.describe_fix()}")
        else:
            consequence = _("Taken as unknown.")
            warnings.append(f"{invalid_cells.describe()} {consequence}")
    if labels := list_unreviewed_labels(parsed.unparsed_findings):
        warnings.append(_("Text that was not read, and that nobody has reviewed, is in: %s.") % ", ".join(labels))
    problems += _describe_unparsed_findings(parsed, is_suspected)
    if not has_flq_result_column(parsed):
        message = _(
            "%s has no FLQ result: no column flq, ofx, lfx or mfx. `tbmodel check` drafts a column map for other "
            "headers."
        )
        problems.append(message % parsed.table.name)
    return problems, warnings
