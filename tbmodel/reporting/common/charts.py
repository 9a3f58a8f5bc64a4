"""Plotly chart builders with a shared style. Series differ in dash or marker as well as in colour."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from tbmodel.language import localize_separators
from tbmodel.stats.intervals import Band

TEAL = "#0f5c63"
BLUE = "#1f66ad"
ORANGE = "#b8530a"
PURPLE = "#8a4a9e"
GREY = "#66757a"
TEXT_COLOUR = "#17262b"
PALETTE = (TEAL, ORANGE, BLUE, PURPLE, GREY, "#8a7400", TEXT_COLOUR)
DASH_STYLES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot", "solid")
PLOTLY_CONFIG = {"displayModeBar": False, "responsive": True}


class LineSeries(NamedTuple):
    """One line of a chart. If `y` is a `Band`, its interval is shaded behind the line."""

    name: str
    x: np.ndarray
    y: Band | np.ndarray
    colour: str = TEAL
    dash: str = "solid"


def _to_rounded_list(values: Any) -> list[float]:
    return np.round(np.asarray(values, float), 4).tolist()


def _build_line_traces(line: LineSeries) -> list[dict]:
    """Return the scatter trace of `line`, preceded by a filled interval trace if `line.y` is a `Band`."""
    x = _to_rounded_list(line.x)
    traces = []
    if isinstance(line.y, Band):
        outline = {
            "x": x + x[::-1],
            "y": _to_rounded_list(np.append(line.y.low, line.y.high[::-1])),
            "line": {"width": 0},
        }
        fill_style = {
            "fill": "toself",
            "fillcolor": line.colour,
            "opacity": 0.13,
            "hoverinfo": "skip",
            "showlegend": False,
        }
        traces.append(outline | fill_style)
    y = line.y.value if isinstance(line.y, Band) else line.y
    traces.append(
        {
            "x": x,
            "y": _to_rounded_list(y),
            "name": line.name,
            "line": {"color": line.colour, "dash": line.dash, "width": 2.4},
        }
    )
    return [trace | {"type": "scatter", "mode": "lines", "legendgroup": line.name} for trace in traces]


def build_axis(title: str, is_percent: bool = False, limits: Sequence[float] | None = None, **overrides: Any) -> dict:
    """Build a Plotly axis layout with the range `limits`; `is_percent` labels proportions as percentages."""
    return {
        "automargin": True,
        "fixedrange": True,
        "gridcolor": "#e6ecee",
        "zerolinecolor": "#c6d2d6",
        "title": {"text": title, "standoff": 8},
        "tickformat": ".0%" if is_percent else "",
        "range": limits,
        **overrides,
    }


def build_marker_trace(name: str, x: Any, y: Any, colour: str = TEXT_COLOUR, symbol: str = "circle") -> dict:
    """Build a scatter trace with one marker per `(x, y)` pair."""
    style = {"color": colour, "size": 11, "symbol": symbol}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": _to_rounded_list(x),
        "y": _to_rounded_list(y),
        "marker": style,
        "cliponaxis": False,
    }


def build_chart(
    lines: Sequence[LineSeries],
    x_axis: dict,
    y_axis: dict,
    marker: tuple[float, str] | None = None,
    extra_traces: Sequence[dict] = (),
    **layout: Any,
) -> go.Figure:
    """Build a figure from `lines` and `extra_traces`, with `layout` overriding the shared style.

    `marker` is the `(x, label)` of an optional vertical reference line.
    """
    base_layout = {
        "template": {},
        "separators": localize_separators(".,"),
        "xaxis": x_axis,
        "yaxis": y_axis,
        "height": 360,
        "margin": {"l": 8, "r": 18, "t": 26, "b": 8},
        "font": {"family": '"Source Sans", system-ui, sans-serif', "size": 13, "color": TEXT_COLOUR},
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        "plot_bgcolor": "white",
        "hovermode": "x unified",
    }
    if marker:
        marker_x, marker_label = marker
        coordinate_system = {"xref": "x", "yref": "paper"}
        base_layout["shapes"] = [
            coordinate_system
            | {
                "type": "line",
                "x0": marker_x,
                "x1": marker_x,
                "y0": 0,
                "y1": 1,
                "line": {"color": TEXT_COLOUR, "width": 1.2},
            }
        ]
        base_layout["annotations"] = [
            coordinate_system | {"x": marker_x, "y": 1, "text": marker_label, "showarrow": False, "yanchor": "bottom"}
        ]
    traces = [trace for line in lines for trace in _build_line_traces(line)]
    # Plotly's validation takes several times as long as the rest of a rerun on λ; tests validate each figure instead.
    return go.Figure([*traces, *extra_traces], base_layout | layout, _validate=False)
