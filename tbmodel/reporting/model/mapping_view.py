"""Labels, options and remarks for the column map editor."""

from tbmodel.data.mapping.matching import (
    ROLE_CUSTOM_PREDICTOR,
    ROLE_IGNORED,
    ROLE_UNMAPPED,
    ColumnMatch,
    TableMatching,
    ValueCode,
)
from tbmodel.data.review.outside_text import translate_label
from tbmodel.data.schema.columns import FLQ_RESULT_COLUMNS, RIFAMPICIN, SUSPICION_COLUMNS
from tbmodel.language import N_, _, ngettext
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import capitalize_first, format_number, join_sentences
from tbmodel.tables.text import normalise_name

RESULT_COLUMNS = (*FLQ_RESULT_COLUMNS, RIFAMPICIN)
PREVIEW_ROW_COUNT = 5
MAX_CELL_LENGTH = 40
ENCODING_LABELS = {
    "": N_("Detect it"),
    "utf-8": N_("Unicode (UTF-8)"),
    "utf-16": N_("Unicode (UTF-16)"),
    "cp1251": N_("Cyrillic (Windows-1251)"),
    "cp1250": N_("Central European (Windows-1250)"),
    "cp1252": N_("Western (Windows-1252)"),
}
# Column map key → (question, label of each option).
FORMAT_QUESTIONS = {
    "date_order": (
        N_("In these dates, which comes first?"),
        {"day-first": N_("The day: 02/03 is 2 March"), "month-first": N_("The month: 02/03 is 3 February")},
    ),
    "decimal": (N_("Which mark starts the decimals?"), {",": N_("A comma: 1,5"), ".": N_("A point: 1.5")}),
}


def build_format_questions(matching: TableMatching) -> dict[str, tuple[str, dict[str, str]]]:
    """Map each column map key that the editor may ask about to its question, and the label of each option."""
    questions = {
        key: (_(question), {value: _(label) for value, label in labels.items()})
        for key, (question, labels) in FORMAT_QUESTIONS.items()
    }
    join_headers = [header for ambiguity in matching.parsed.ambiguities for header in ambiguity.options]
    join_options = {header: header for header in (*join_headers, matching.column_map.join_on) if header}
    return questions | {"join_on": (_("Which column of the other sheet identifies the patient?"), join_options)}


def truncate_cell(text: str) -> str:
    """Truncate `text` to `MAX_CELL_LENGTH` characters, appending an ellipsis if it was longer."""
    return text if len(text) <= MAX_CELL_LENGTH else f"{text[:MAX_CELL_LENGTH]}…"


def build_preview_table(matching: TableMatching) -> DisplayTable:
    """Tabulate the first `PREVIEW_ROW_COUNT` rows of the uploaded table, with row numbers and truncated cells."""
    table = matching.parsed.table
    rows = table.cells.head(PREVIEW_ROW_COUNT).map(truncate_cell).itertuples()
    return DisplayTable([_("Row"), *table.headers], [[str(row_number), *cells] for row_number, *cells in rows])


def describe_table_size(matching: TableMatching) -> str:
    """State the number of rows and columns read, and the sheet name if there is one."""
    table = matching.parsed.table
    counts = {"rows": format_number(len(table.cells), 0), "columns": len(table.headers), "sheet": table.sheet_name}
    if table.sheet_name:
        return (
            _('%(rows)s rows and %(columns)d columns were read from the sheet "%(sheet)s". These are the first:')
            % counts
        )
    return _("%(rows)s rows and %(columns)d columns were read. These are the first:") % counts


def _select_labels(labels: dict[str, str], names: list[str]) -> dict[str, str]:
    return {name: labels[name] for name in names if name in labels}


def format_column_title(match: ColumnMatch) -> str:
    """Return the header of `match`, or its number if it has none, prefixed by its sheet unless that is the main one."""
    if match.sheet is None:
        return translate_label(match.header)
    name = match.header or _("Column %d, with no header") % (match.column_index + 1)
    return match.sheet.qualify_label(name)


def build_role_options(matching: TableMatching, match: ColumnMatch, allow_extra_predictor: bool) -> dict[str, str]:
    """Map each role that `match` can be assigned to its label. Result columns, needed most often, are listed first."""
    options = {ROLE_UNMAPPED: _("Not read")} if match.role == ROLE_UNMAPPED else {}
    options[ROLE_IGNORED] = _("Leave out: it shows no resistance") if match.unparsed_finding else _("Leave out")
    labels = {name: _(column.label) for name, column in matching.parsed.columns.items()}
    if not match.has_unique_header:
        if not normalise_name(match.header):
            options = {ROLE_UNMAPPED: _("Not read")}
        return options | _select_labels(labels, [match.role])
    if match.sheet is not matching.parsed:
        # Only result and suspicion columns are joined from another sheet.
        joinable_names = [column.name for column in (*RESULT_COLUMNS, *SUSPICION_COLUMNS)]
        return options | _select_labels(labels, [*joinable_names, match.role])
    if allow_extra_predictor and not match.unparsed_finding and match.role not in matching.column_map.predictors:
        options[ROLE_CUSTOM_PREDICTOR] = _("A further predictor")
    return (
        options
        | _select_labels(labels, [column.name for column in RESULT_COLUMNS])
        | labels
        | {name: _("Predictor: %s") % labels[name] for name in matching.column_map.predictors}
    )


def build_value_options(code: ValueCode, allow_new_level: bool) -> dict[str, str]:
    """Map each value to which `code.raw_value` can be recoded to its label; "" is Unknown.

    With `allow_new_level`, a categorical column also accepts the raw value as a new level.
    """
    options = {level: capitalize_first(_(level)) for level in code.column.levels}
    if allow_new_level and code.column.levels:
        options[code.raw_value] = _("An answer of its own")
    options[""] = _("Unknown")
    if code.mapped_value and not code.column.levels:
        options[code.mapped_value] = code.mapped_value
    return options


def _describe_match_problem(match: ColumnMatch) -> str:
    """Describe the unparsed finding, conflicting header or invalid cells of `match`; "" if it has none."""
    if match.unparsed_finding and match.unparsed_finding.finding_type == "flq":
        return (
            _(
                "It may show FLQ resistance, or a ground to suspect it (%s). If it does, do not leave it out: "
                "say what it is, or enter it in the file's FLQ result column."
            )
            % match.unparsed_finding.message_arguments["words"]
        )
    if match.unparsed_finding:
        return _("It may show that a patient has no RR-TB (%s).") % match.unparsed_finding.message_arguments["words"]
    if match.conflicting_header:
        return _('It looks like the same thing as "%s". Leave one of them out.') % match.conflicting_header
    return f"{match.invalid_cells.describe()} {match.invalid_cells.describe_cell_fix()}" if match.invalid_cells else ""


def format_column_remark(matching: TableMatching, match: ColumnMatch) -> str:
    """Return the remark displayed under a column: its problem, or the valid range of a numeric custom predictor."""
    if match.sheet and not match.has_unique_header and match.role == ROLE_UNMAPPED:
        return join_sentences(
            [_describe_match_problem(match), _("To use it, give it a header of its own in the file, and upload that.")]
        )
    custom_predictor = matching.column_map.predictors.get(match.role)
    if custom_predictor and custom_predictor.range:
        return _("A number from %g to %g. Any other is read as Unknown.") % custom_predictor.range
    return _describe_match_problem(match)


def describe_open_questions(question_count: int) -> str:
    """State that `question_count` mapping questions are unanswered."""
    return (
        ngettext(
            "%d question above is open. Answer it to go on.",
            "%d questions above are open. Answer them to go on.",
            question_count,
        )
        % question_count
    )
