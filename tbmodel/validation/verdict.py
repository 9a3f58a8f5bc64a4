"""The verdict of an external validation: whether to use, recalibrate or reject the model."""

from collections.abc import Sequence
from enum import StrEnum

from tbmodel.language import N_, _
from tbmodel.stats.intervals import Estimate

MIN_CLASS_COUNT_FOR_VERDICT = 30  # patients with each outcome
MIN_CLASS_COUNT_FOR_APPROVAL = 100  # patients with each outcome
MIN_USEFUL_AUC = 0.57
MAX_CALIBRATION_OFFSET = 0.2  # absolute calibration-in-the-large, in log-odds
MAX_SLOPE_DEVIATION = 0.25  # absolute difference between the calibration slope and 1


class Verdict(StrEnum):
    """The conclusion of an external validation. The values are written to the `verdict` key."""

    USE = N_("use")
    USE_IF_NEW = N_("use, if these patients are new")
    RECALIBRATE = N_("recalibrate")
    DO_NOT_USE = N_("do not use")
    INSUFFICIENT_DATA = N_("too few patients to tell")
    NONE = N_("no verdict")


def _exceeds_offset_tolerance(offset: Estimate) -> bool:
    return abs(offset.value) > MAX_CALIBRATION_OFFSET


def _exceeds_slope_tolerance(slope: Estimate) -> bool:
    return abs(slope.value - 1) > MAX_SLOPE_DEVIATION


def _describe_significant_miscalibration(offset: Estimate, slope: Estimate) -> str | None:
    """Describe the first estimate that exceeds its tolerance with an interval that excludes perfect calibration."""
    if _exceeds_offset_tolerance(offset):
        if offset.low > 0:
            return _("The model ranks patients, but its risks are too low here. Recalibrate it.")
        if offset.high < 0:
            return _("The model ranks patients, but its risks are too high here. Recalibrate it.")
    if _exceeds_slope_tolerance(slope):
        if slope.high < 1:
            return _("The model ranks patients, but its risks are too extreme here. Recalibrate it.")
        if slope.low > 1:
            return _("The model ranks patients, but its risks are too alike here. Recalibrate it.")
    return None


def _describe_approval(slope: Estimate, gain: Estimate) -> str:
    calibration_template = _(
        "The model ranks patients, and nothing shows that its risks are off: the slope is %(value).2f (%(low).2f to "
        "%(high).2f)."
    )
    if gain.low > 0:
        gain_sentence = _("At this λ it beats the better blanket policy.")
    else:
        gain_sentence = _("At this λ it is not shown to beat the better blanket policy.")
    return " ".join([calibration_template % slope._asdict(), gain_sentence])


def determine_verdict(
    minority_class_count: int,
    scores: dict[str, Estimate],
    gain: Estimate,
    missing_predictors: Sequence[str],
    is_overlap_ruled_out: bool,
) -> tuple[Verdict, str]:
    """Return the verdict and its explanation, from the first condition that holds.

    `gain` is the net benefit over the better baseline. `missing_predictors` names the model's predictors that the
    register lacks. `is_overlap_ruled_out` is whether the register is known not to overlap the training data.
    """
    if missing_predictors:
        message = _(
            "The file has no answers for %s, which the model uses, so this is not a fair test of it. Add them, or "
            "say which columns hold them."
        )
        return Verdict.NONE, message % ", ".join(missing_predictors)
    sample_size_message = _(
        "The rarer outcome has %(fewest)d patients. Approving a model takes %(needed)d resistant and %(needed)d "
        "susceptible patients, and an AUC clearly above chance."
    ) % {"fewest": minority_class_count, "needed": MIN_CLASS_COUNT_FOR_APPROVAL}
    if minority_class_count < MIN_CLASS_COUNT_FOR_VERDICT:
        return Verdict.INSUFFICIENT_DATA, sample_size_message

    auc = scores["auc"]
    if auc.low <= 0.5:
        if auc.high < MIN_USEFUL_AUC:
            return Verdict.DO_NOT_USE, _("The model ranks these patients no better than chance. Train a local model.")
        return Verdict.INSUFFICIENT_DATA, sample_size_message

    offset = scores["calibration_in_the_large"]
    slope = scores["calibration_slope"]
    if miscalibration_message := _describe_significant_miscalibration(offset, slope):
        return Verdict.RECALIBRATE, miscalibration_message
    if gain.high < 0:
        return Verdict.DO_NOT_USE, _("At this λ the model does worse than giving everyone the same drug.")
    if minority_class_count < MIN_CLASS_COUNT_FOR_APPROVAL:
        return Verdict.INSUFFICIENT_DATA, sample_size_message
    if _exceeds_offset_tolerance(offset) or _exceeds_slope_tolerance(slope):
        return Verdict.INSUFFICIENT_DATA, _(
            "The model ranks patients, but its risks look off, and there are too few patients to be sure: see its "
            "calibration. It is not approved. Test it on more patients, or recalibrate it."
        )

    approval_message = _describe_approval(slope, gain)
    if is_overlap_ruled_out:
        return Verdict.USE, approval_message
    warning = _("Whether it learned from these same patients could not be checked. If it did, this result is void.")
    return Verdict.USE_IF_NEW, " ".join([warning, approval_message])
