"""Tests that the policy and performance figures, which are built without validation, are valid Plotly figures."""

import plotly.graph_objects as go
import pytest

from tbmodel.policies.comparison import compare_policies
from tbmodel.reporting.model.performance_figures import plot_calibration_curve, plot_roc_curve
from tbmodel.reporting.policy import policy_figures, policy_tables
from tests.support.adjusted_models import build_adjusted_model

pytestmark = pytest.mark.parametrize("setting", ["own", "ZAF"])


def test_figures_pass_plotly_validation(setting):
    model = build_adjusted_model("demo", setting)
    performance = model.bundle.performance.out_of_sample
    comparison = compare_policies(model, 3)
    figures = [
        policy_figures.plot_rule_thresholds(model, 3),
        policy_figures.plot_model_net_benefit(model, 3),
        policy_figures.plot_best_policy_map(model, comparison),
        policy_figures.plot_frontier(model, comparison),
        plot_roc_curve(performance),
        plot_calibration_curve(performance, 540),
    ]
    for pair in policy_figures.METRIC_PAIRS:
        figures.append(policy_figures.plot_metrics_by_threshold(pair, model.curves.compute_metric_band, 0.25))
    for figure in figures:
        assert go.Figure(figure.to_dict()).data


def test_curve_frames_have_no_missing_values(setting):
    model = build_adjusted_model("demo", setting)
    assert policy_tables.build_trade_off_curves_frame(model).notna().all(axis=None)
    assert policy_tables.build_threshold_curves_frame(model).notna().all(axis=None)
