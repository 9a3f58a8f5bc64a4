"""Tests of the rounding and labelling of numbers in displayed text."""

from tbmodel.artifacts.study import load_study
from tbmodel.reporting.common import model_messages
from tbmodel.reporting.common.formatting import find_distinguishing_precision, format_percent
from tbmodel.reporting.model import study_tables
from tests.support.adjusted_models import SHIPPED_BUNDLES
from tests.support.environment import REPOSITORY_ROOT

STUDY_PATH = REPOSITORY_ROOT / "models/demo-study"


def test_format_percent_does_not_round_to_0_or_100():
    assert [format_percent(fraction) for fraction in (0.001, 0.9991, 0.334)] == ["<1%", ">99%", "33%"]


def test_find_distinguishing_precision_separates_close_values():
    assert find_distinguishing_precision(0.331, 1 / 3) == 1


def test_describe_dlm_ranges_reports_exact_boundary():
    assert "λ = 2.1" in model_messages.describe_dlm_ranges([(2.1, 10)])


def test_explain_study_discrepancy_reports_both_aucs():
    explanation = study_tables.explain_study_discrepancy(load_study(STUDY_PATH), SHIPPED_BUNDLES["demo-network"])
    assert "0.56, need not equal the 0.50 above" in explanation


def test_ranking_table_labels_pipeline_with_title_and_key():
    labels = [row[0] for row in study_tables.build_ranking_table(load_study(STUDY_PATH)).rows]
    assert "Logistic, features by permutation (lr-pi)" in labels
