"""Tests of the validation verdict."""

import pytest

from tbmodel.stats.intervals import Estimate
from tbmodel.validation.verdict import Verdict, determine_verdict


@pytest.mark.parametrize(
    ("slope", "offset", "expected_verdict"),
    [
        ((0.55, 0.05, 1.05), (0, -0.2, 0.2), Verdict.INSUFFICIENT_DATA),
        ((1, 0.8, 1.2), (0.25, -0.02, 0.5), Verdict.INSUFFICIENT_DATA),
        ((0.55, 0.3, 0.8), (0, -0.2, 0.2), Verdict.RECALIBRATE),
        ((0.9, 0.6, 1.2), (0, -0.2, 0.2), Verdict.USE),
    ],
)
def test_determine_verdict_approves_only_calibration_within_tolerance(slope, offset, expected_verdict):
    scores = {
        "auc": Estimate(0.6, 0.53, 0.67),
        "calibration_slope": Estimate(*slope),
        "calibration_in_the_large": Estimate(*offset),
    }
    gain = Estimate(0.02, 0.01, 0.03)
    verdict, _reason = determine_verdict(120, scores, gain, missing_predictors=[], is_overlap_ruled_out=True)
    assert verdict == expected_verdict
