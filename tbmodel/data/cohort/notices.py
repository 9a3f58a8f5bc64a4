"""Non-fatal messages about how a cohort was assembled."""

import numpy as np

from tbmodel.data.cohort.flow import CohortFlow
from tbmodel.data.cohort.inclusion import Inclusion
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.schema.columns import Schema
from tbmodel.language import _, format_count, ngettext


def build_cohort_notices(parsed: ParsedTable, inclusion: Inclusion, flow: CohortFlow, predictors: Schema) -> list[str]:
    """Return notices on missing rifampicin results, merged rows, repeated patients and the selected `predictors`."""
    notices = []
    missing_count = np.isnan(parsed.get_values("xpert_rif")[inclusion.is_representative]).sum()
    if parsed.has_column("xpert_rif") and missing_count:
        message = ngettext(
            "Of the rows that are not RR-TB, %s has no rifampicin result at all.",
            "Of the rows that are not RR-TB, %s have no rifampicin result at all.",
            missing_count,
        )
        notices.append(message % format_count(missing_count))
    if flow.repeated:
        notices.append(_("Rows with one id that agree on every predictor count once, as resistant if any of them is."))
    repeat_count = flow.used - flow.distinct_patients
    if repeat_count:
        message = ngettext(
            "%s row repeats a patient as another episode, or as a copy without an id.",
            "%s rows repeat a patient as another episode, or as a copy without an id.",
            repeat_count,
        )
        hint = _(
            "They stay on one side of every split. If ids start again each year or in each district, join that "
            'column to them in the column map: id = ["id", "year"].'
        )
        notices.append(f"{message % format_count(repeat_count)} {hint}")
    names = ", ".join(column.name for column in predictors)
    notices.append(_("Predictors: %s.") % names if names else _("Predictors: none."))
    return notices
