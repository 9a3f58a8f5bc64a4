"""Non-fatal messages about how a register or patient list was parsed."""

from collections.abc import Iterable

from tbmodel.data.parsing.outcome import find_contradictory_rows
from tbmodel.data.parsing.parsed_table import ParsedTable, UnparsedFinding, format_row_numbers
from tbmodel.data.parsing.patient_ids import ROUNDED_ID_PATTERN
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.language import N_, _
from tbmodel.tables.layout import SkipReason

_SKIP_MESSAGES = {
    SkipReason.TITLE: N_("Passed over, above the header: %(count)d (rows %(rows)s)."),
    SkipReason.EMPTY: N_("Passed over, as empty: %(count)d (rows %(rows)s)."),
    SkipReason.REPEATED_HEADER: N_("Passed over, as the header again: %(count)d (rows %(rows)s)."),
    SkipReason.UNITS: N_("Passed over, as units: %(count)d (rows %(rows)s)."),
    SkipReason.FOOTER: N_("Passed over, as totals or signatures: %(count)d (rows %(rows)s)."),
    SkipReason.EXAMPLE: N_("Passed over, as the template's examples: %(count)d (rows %(rows)s)."),
}


def build_parsing_notices(parsed: ParsedTable, column_map: ColumnMap) -> list[str]:
    """Return notices on missing and inferred columns, contradictory results, rounded ids and skipped input."""
    notices = list(parsed.notices)
    if "xpert_rif" not in parsed.values:
        notices.append(_("There is no xpert_rif column, so all rows are taken as RR-TB."))
    missing_names = [name for name in column_map.columns if not parsed.has_column(name)]
    if missing_names and not column_map.optional:
        notices.append(_("The column map names %s, which this file does not have.") % ", ".join(missing_names))
    if parsed.inferred_result_columns:
        inferred_columns = ", ".join(
            f"{quote_string(parsed.table.headers[index])} ({name})"
            for index, (name, _row_mask) in parsed.inferred_result_columns.items()
        )
        notices.append(_("Also read as results, where any resistant one decides: %s.") % inferred_columns)
    is_contradictory = find_contradictory_rows(parsed.values, len(parsed))
    if is_contradictory.any():
        rows = format_row_numbers(parsed.table.cells.index[is_contradictory])
        notices.append(_("The flq column contradicts the drug columns in rows %s. They count as resistant.") % rows)
    if parsed.get_text("id").str.fullmatch(ROUNDED_ID_PATTERN, case=False).any():
        notices.append(_("Ids that a spreadsheet has rounded, such as 2.00123E+12, are not taken as ids."))
    return notices + build_skipped_input_notices(parsed)


def build_skipped_input_notices(parsed: ParsedTable) -> list[str]:
    """Return one notice per reason for skipping rows, and one that lists the unused columns."""
    notices = [
        _(_SKIP_MESSAGES[reason]) % {"count": len(rows), "rows": format_row_numbers(rows.index)}
        for reason, rows in parsed.table.skipped_rows.items()
    ]
    unused_headers = [parsed.table.headers[index] for index in parsed.unused_column_indices]
    if unused_headers:
        notices.append(_("Columns not read: %s.") % ", ".join(unused_headers))
    return notices


def list_unreviewed_labels(findings: Iterable[UnparsedFinding]) -> list[str]:
    """Return the quoted, distinct headers of those `findings` that hold a row for unreviewed text."""
    headers = (finding.header for finding in findings if finding.finding_type == "unread" and finding.row_mask.any())
    return list(map(quote_string, dict.fromkeys(headers)))


def build_review_notices(findings: list[UnparsedFinding]) -> list[str]:
    """Return the cause and the remedy of each of `findings`, for a user of the command line or of Python."""
    findings = [finding for finding in findings if finding.row_mask.any()]
    recognised = [finding for finding in findings if finding.finding_type != "unread"]
    notices = list(dict.fromkeys(f"{finding.describe()} {finding.describe_fix()}" for finding in recognised))
    described_headers = {finding.header for finding in recognised}
    unread = [finding for finding in findings if finding.header not in described_headers]
    if labels := list_unreviewed_labels(unread):
        message = _("Patients are held for text that was not read, in: %s. Review it on the Patient list page.")
        notices.append(message % ", ".join(labels))
    if keys := list(map(quote_string, dict.fromkeys(finding.ignore_key for finding in unread if finding.ignore_key))):
        message = _(
            "If none of that can change a treatment, clear it with %(options)s "
            "(in a column map, ignore = [%(headers)s])."
        )
        notices.append(message % {"options": " ".join(f"--ignore {key}" for key in keys), "headers": ", ".join(keys)})
    return notices
