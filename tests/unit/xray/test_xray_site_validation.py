"""Tests of threshold selection and of the comparison with WHO's triage target."""

import numpy as np
import pytest

from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.stats.intervals import compute_wilson_interval
from tests.support.environment import REPOSITORY_ROOT, require_xray_extra
from tests.support.xray_images import write_real_manifest

require_xray_extra(whole_module=True)

from tbmodel.xray.artifacts import SITE_FORMAT, SiteCalibration
from tbmodel.xray.manifest import read_manifest
from tbmodel.xray.site_validation import (
    build_site_summary,
    calibrate_site,
    classify_triage_result,
    compute_triage_threshold,
)


@pytest.mark.parametrize(
    ("true_positive_count", "true_negative_count", "expected"),
    [(195, 180, "met"), (184, 180, "not established"), (150, 180, "not met"), (195, 110, "not met")],
)
def test_classify_triage_result_uses_both_intervals(true_positive_count, true_negative_count, expected):
    site = SITE_FORMAT.load(REPOSITORY_ROOT / "tests/data/fixtures/site-format-1", SiteCalibration)
    estimates = {
        "sensitivity": compute_wilson_interval(true_positive_count, 200),
        "specificity": compute_wilson_interval(true_negative_count, 200),
    }
    assert classify_triage_result(site.model_copy(update=estimates)) == expected


def test_calibrate_site_selects_threshold_that_meets_the_target(data_directory, tmp_path):
    manifest = read_manifest(write_real_manifest(data_directory, tmp_path / "site.csv", 400), ColumnMap())
    probabilities = np.where(manifest.has_tb, 0.3, 0) + np.random.default_rng(0).uniform(0.1, 0.45, 400)
    site = calibrate_site("", "", manifest, probabilities)
    summary = build_site_summary(site)
    assert summary["who_triage_target"] == "met"
    assert site.sensitivity.low >= 0.9
    assert summary["threshold_score"] == pytest.approx(100 * site.threshold)
    assert summary["threshold_probability"] != pytest.approx(site.threshold)


def test_compute_triage_threshold_has_90_percent_expected_sensitivity():
    rng = np.random.default_rng(0)
    sensitivities = [1 - compute_triage_threshold(rng.random(29)) for _simulation in range(4000)]
    assert 0.897 <= np.mean(sensitivities) <= 0.917
