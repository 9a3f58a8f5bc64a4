"""Forest plots of the international model's validation by country."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from tbmodel.artifacts.result_evidence import CountryValidation
from tbmodel.language import _
from tbmodel.reporting.common.charts import ORANGE, TEAL, build_axis, build_chart, build_marker_trace
from tbmodel.reporting.model.country_validation import format_validation_label, sort_by_size
from tbmodel.stats.intervals import Estimate

_ROW_HEIGHT = 24  # pixels
_MARGIN_HEIGHT = 90


def _plot_forest(
    validations: list[CountryValidation], estimates: list[Estimate], title: str, reference: tuple[float, str]
) -> go.Figure:
    values, lows, highs = np.array(estimates).T
    colours = [ORANGE if validation.has_history else TEAL for validation in validations]
    positions = list(range(len(validations)))
    error_bars = {"array": (highs - values).tolist(), "arrayminus": (values - lows).tolist(), "color": TEAL, "width": 0}
    trace = build_marker_trace(title, values, positions) | {
        "marker": {"color": colours, "size": 9, "symbol": "square"},
        "error_x": error_bars,
        "hoverinfo": "x",
    }
    labels = list(map(format_validation_label, validations))
    return build_chart(
        [],
        build_axis(title),
        build_axis("", limits=(len(positions) - 0.5, -0.5), tickvals=positions, ticktext=labels, zeroline=False),
        marker=reference,
        extra_traces=[trace],
        height=_ROW_HEIGHT * len(positions) + _MARGIN_HEIGHT,
        hovermode="closest",
        showlegend=False,
    )


def plot_country_aucs(validations: Sequence[CountryValidation]) -> go.Figure:
    """Plot each country's AUC with its 95% interval."""
    ordered = sort_by_size(validations)
    return _plot_forest(ordered, [validation.auc for validation in ordered], _("AUC"), (0.5, _("Chance")))


def plot_country_gains(validations: Sequence[CountryValidation]) -> go.Figure:
    """Plot each country's mean gain per 100 patients with its 95% interval."""
    ordered = sort_by_size(validations)
    gains = [Estimate(*(100 * np.array(validation.gain))) for validation in ordered]
    return _plot_forest(ordered, gains, _("Gain per 100"), (0, _("No gain")))
