"""Stored performance."""

import pytest
from pydantic import ValidationError

from tbmodel.evaluation.performance import OutOfSamplePerformance


def subsample_thresholds(performance, step):
    return OutOfSamplePerformance(
        score_replicates=performance.score_replicates,
        histograms=performance.histograms[..., ::step],
        thresholds=performance.thresholds[::step],
    )


def test_histograms_on_a_coarser_grid_are_interpolated(bundle):
    original = bundle.performance.out_of_sample
    interpolated = subsample_thresholds(original, 2)
    assert interpolated.histograms.shape == original.histograms.shape
    assert (interpolated.histograms[..., ::2] == original.histograms[..., ::2]).all()


def test_histograms_with_too_few_thresholds_are_rejected(bundle):
    with pytest.raises(ValidationError, match=r"`thresholds` must have at least \d+ entries; got \d+"):
        subsample_thresholds(bundle.performance.out_of_sample, 4)
