"""Delivery of notices to the caller's optional `notify` callback."""

from collections.abc import Callable

from tbmodel.data.cohort.cohort import Cohort
from tbmodel.data.schema.columns import RESULT_PREDICTORS
from tbmodel.language import _
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.result_messages import describe_result_timing

NoticeCallback = Callable[[str], None] | None


def emit_notices(notify: NoticeCallback, *notices: str) -> None:
    """Call `notify`, unless it is None, with each non-empty string in `notices`."""
    for notice in notices:
        if notify and notice:
            notify(notice)


def emit_cohort_notices(notify: NoticeCallback, cohort: Cohort) -> None:
    """Emit the row flow, parsing notices and testing coverage of `cohort`, and whether it is simulated."""
    coverage_notices = coverage.build_register_notices(cohort.coverage)
    emit_notices(notify, cohort.flow.describe(), *cohort.notices, *coverage_notices)
    if any(column in RESULT_PREDICTORS for column in cohort.dataset.schema):
        emit_notices(notify, describe_result_timing(cohort.result_timing))
    if cohort.is_simulated:
        emit_notices(notify, _("These patients are simulated."))
