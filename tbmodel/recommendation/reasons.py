"""Status and reason codes of a recommendation. `reporting/patient/recommendation_messages.py` formats them."""

from enum import StrEnum
from typing import NamedTuple

from tbmodel.data.schema.columns import format_range
from tbmodel.language import _


class AdviceStatus(StrEnum):
    """The outcome of the safeguards and eligibility rules. The values are written to the `status` column."""

    OK = "ok"
    FLQ_RESULT = "flq_result_known"
    NOT_RR_TB = "rr_tb_not_confirmed"
    SUSPECT = "suspect_resistance"
    NOT_ELIGIBLE = "not_eligible"
    OUT_OF_RANGE = "outside_model_range"
    UNREADABLE = "unreadable"
    NEEDS_REVIEW = "needs_review"


# A row that is not confirmed RR-TB, or whose data is invalid or ambiguous, gets no treatment plan.
BLOCKING_STATUSES = frozenset({AdviceStatus.NOT_RR_TB, AdviceStatus.UNREADABLE, AdviceStatus.NEEDS_REVIEW})


class ReasonCode(StrEnum):
    """The cause of a status or a warning. The values are written to the `reasons` column."""

    RIFAMPICIN_NOT_RESISTANT = "rifampicin_not_resistant"
    RIFAMPICIN_NOT_GIVEN = "rifampicin_not_given"
    LABORATORY_RESISTANT = "laboratory_resistant"
    LABORATORY_SUSCEPTIBLE = "laboratory_susceptible"
    SAMPLE_MAY_BE_OLD = "sample_may_be_old"
    PRIOR_FLQ = "prior_flq"
    FLQ_CONTACT = "flq_contact"
    OTHER_ROW_WARNS = "other_row_warns"
    OTHER_ROW_UNREADABLE = "other_row_unreadable"
    OTHER_ROW_SUSCEPTIBLE = "other_row_susceptible"
    UNREAD_FLQ = "unread_flq"
    UNREAD_RIFAMPICIN = "unread_rifampicin"
    UNREAD_DRUG = "unread_drug"
    UNREAD_TEXT = "unread_text"
    OUTDATED_SUSCEPTIBLE = "outdated_susceptible"
    AMBIGUOUS_UNIT = "ambiguous_unit"
    JOINED_ROWS = "joined_rows"
    JOINED_SHEET = "joined_sheet"
    UNREADABLE = "unreadable"
    UNREALISTIC = "unrealistic"
    UNKNOWN_REGIMEN = "unknown_regimen"
    ALL_INPUTS_MISSING = "nothing_known"
    NO_PREDICTOR_KNOWN = "no_predictor_known"
    NO_SETTING = "no_setting"
    BEYOND_RANGE = "beyond_range"
    LOW_COVERAGE = "hardly_tested"
    POSSIBLY_LOW_COVERAGE = "may_be_hardly_tested"
    DISTRICT_NOT_USED = "district_not_used"
    OTHER_REGION = "other_region"
    ANSWER_UNSEEN = "answer_unseen"
    HISTORY_CONTRADICTS = "history_contradicts"
    NOT_ELIGIBLE = "not_eligible"
    CHECK_FIRST = "check_first"
    CONSIDER_LONGER = "consider_longer"
    CHILD_CONTACT = "child_contact"
    CHOICE_RULED_OUT = "choice_ruled_out"
    MODEL_WORSE = "model_worse"
    MODEL_GIVES_ONE_DRUG = "model_gives_one_drug"


# The reasons that follow from the treatment plan, and not from the safeguards or the risk.
PLAN_REASON_CODES = (
    ReasonCode.CHILD_CONTACT,
    ReasonCode.NOT_ELIGIBLE,
    ReasonCode.CONSIDER_LONGER,
    ReasonCode.CHECK_FIRST,
    ReasonCode.CHOICE_RULED_OUT,
)


class Reason(NamedTuple):
    """A reason code and the arguments of its message, stored in English whatever the current language."""

    code: ReasonCode
    column: str = ""  # the column's header, or its label if the input is not a file
    value: str = ""  # the cell text, or another value that the message quotes
    training_range: tuple[float, float, str] | None = None  # (low, high, unit), if `value` is a range

    @property
    def message_arguments(self) -> dict[str, str]:
        """Return `column` and `value` in the current language. Cell text and unparsed headers are not translated."""
        if self.training_range:
            value = format_range(*self.training_range)
        elif self.code in (ReasonCode.LOW_COVERAGE, ReasonCode.POSSIBLY_LOW_COVERAGE):
            value = _(self.value)  # a level of a categorical column
        else:
            value = self.value
        is_raw_header = self.code.startswith("unread_")
        return {"column": self.column if is_raw_header else _(self.column), "value": value}
