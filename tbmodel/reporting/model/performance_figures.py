"""ROC and calibration figures of out-of-sample performance."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
import plotly.graph_objects as go

from tbmodel.evaluation.curves import compute_calibration_curve
from tbmodel.evaluation.performance import OutOfSamplePerformance
from tbmodel.language import _
from tbmodel.reporting.common.charts import GREY, TEAL, LineSeries, build_axis, build_chart, build_marker_trace
from tbmodel.stats.intervals import compute_percentile_band
from tbmodel.stats.net_benefit import THRESHOLDS


def plot_roc_curve(performance: OutOfSamplePerformance) -> go.Figure:
    """Plot the ROC curve with a 95% band over the replicates that contain no NaN."""
    sensitivity = performance.compute_replicates(attrgetter("sensitivity"), THRESHOLDS[::-1])
    specificity = performance.compute_replicates(attrgetter("specificity"), THRESHOLDS[::-1])
    fpr_grid = np.linspace(0, 1, 51)
    is_complete = ~np.isnan(sensitivity + specificity).any(axis=1)
    replicates = zip(1 - specificity[is_complete], sensitivity[is_complete], strict=True)
    curves = np.array([np.interp(fpr_grid, fpr, tpr) for fpr, tpr in replicates])
    lines = [
        LineSeries(_("Model"), fpr_grid, compute_percentile_band(curves)),
        LineSeries(_("Chance"), fpr_grid, fpr_grid, GREY, "dash"),
    ]
    return build_chart(
        lines,
        build_axis(_("Susceptible patients given DLM"), is_percent=True, limits=(0, 1)),
        build_axis(_("Resistant patients given DLM"), is_percent=True, limits=(0, 1.01)),
    )


def plot_calibration_curve(performance: OutOfSamplePerformance, patient_count: int) -> go.Figure:
    """Plot observed against predicted risk in 3 to 10 groups, one per 100 of `patient_count`."""
    group_count = int(np.clip(patient_count // 100, 3, 10))
    predicted, observed = compute_calibration_curve(performance, group_count)
    limits: Sequence[float] = (0, min(1.0, 1.1 * max(observed.high.max(), predicted.max())))
    lines = [
        LineSeries(_("Perfect"), np.array(limits), np.array(limits), GREY, "dash"),
        LineSeries(_("Observed, with 95% band"), predicted, observed),
    ]
    marker_traces = [build_marker_trace(_("Groups of patients"), predicted, observed.value, TEAL)]
    return build_chart(
        lines,
        build_axis(_("Predicted risk"), is_percent=True, limits=limits),
        build_axis(_("Found resistant"), is_percent=True, limits=limits),
        extra_traces=marker_traces,
        hovermode="closest",
    )
