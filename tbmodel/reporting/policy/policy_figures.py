"""Threshold and net benefit figures: Figures D, E and F of You et al., the gain curve and the policy map."""

from collections.abc import Callable, Mapping

import numpy as np
import plotly.graph_objects as go

from tbmodel.evaluation.curves import CURVE_THRESHOLDS
from tbmodel.evaluation.performance import EVALUATION_BASES, THRESHOLD_RULES, EvaluationBasis
from tbmodel.language import N_, _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import PREVALENCE_GRID, Policy, compute_best_policy_grid
from tbmodel.policies.comparison import PolicyComparison
from tbmodel.reporting.common.charts import (
    BLUE,
    DASH_STYLES,
    ORANGE,
    PALETTE,
    PURPLE,
    TEAL,
    TEXT_COLOUR,
    LineSeries,
    build_axis,
    build_chart,
    build_marker_trace,
)
from tbmodel.reporting.common.formatting import format_compact_number, format_percent
from tbmodel.reporting.common.labels import RULE_LABELS, format_basis_label
from tbmodel.reporting.policy.policy_messages import POLICY_LABELS, UNDECIDED_LABEL, get_policy_label
from tbmodel.stats.intervals import Band
from tbmodel.stats.net_benefit import TRADE_OFFS, Rates, build_baseline_rates

METRIC_PAIRS = {
    "accuracy": {"sensitivity": N_("Sensitivity"), "specificity": N_("Specificity")},
    "regimens": {"q": N_("Effective regimen (q)"), "c": N_("Needless DLM (c)")},
    "agreement": {"f1": N_("F1"), "mcc": N_("MCC")},
}
_MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up")


def _build_trade_off_axis() -> dict:
    return build_axis(_("Trade-off λ"), limits=(0, 10))


def _build_trade_off_marker(trade_off: float | None) -> tuple[float, str] | None:
    return None if trade_off is None else (trade_off, f"λ = {format_compact_number(trade_off)}")


def _scale_to_100_patients(curve: Band) -> Band:
    return Band(*(100 * part for part in curve))


def plot_metrics_by_threshold(
    pair: str, get_band: Callable[[str, EvaluationBasis], Band], threshold: float | None = None
) -> go.Figure:
    """Plot the two metrics `METRIC_PAIRS[pair]` against the risk threshold, on both bases (Figures D and F).

    `get_band(metric, basis)` supplies each curve, and `threshold` adds a vertical marker.
    """
    dash_styles = {"out_of_sample": ("solid", "longdash"), "optimism_corrected": ("dot", "dashdot")}
    lines = [
        LineSeries(format_basis_label(_(label), basis), CURVE_THRESHOLDS, get_band(name, basis), colour, dash)
        for basis in EVALUATION_BASES
        for (name, label), colour, dash in zip(
            METRIC_PAIRS[pair].items(), (BLUE, ORANGE), dash_styles[basis], strict=True
        )
    ]
    marker = None if threshold is None else (threshold, f"p* = {format_percent(threshold)}")
    y_axis = (
        build_axis(_("Score"))
        if pair == "agreement"
        else build_axis(_("Share of patients"), is_percent=True, limits=(-0.02, 1.02))
    )
    return build_chart(
        lines, build_axis(_("Threshold for DLM"), is_percent=True, limits=(0, 1)), y_axis, marker, height=400
    )


def _build_trade_off_series(curves: Mapping[str, Band]) -> list[LineSeries]:
    colours = (TEAL, PURPLE, *PALETTE[4:], BLUE, ORANGE)
    return [
        LineSeries(name, TRADE_OFFS, curve, colours[index % len(colours)], DASH_STYLES[index % len(DASH_STYLES)])
        for index, (name, curve) in enumerate(curves.items())
    ]


def plot_thresholds(thresholds: Mapping[str, Band], trade_off: float | None = None) -> go.Figure:
    """Plot each band of `thresholds` against λ, with a marker at `trade_off` (Figure E, first panel)."""
    return build_chart(
        _build_trade_off_series(thresholds),
        _build_trade_off_axis(),
        build_axis(_("Threshold p*(λ)"), is_percent=True, limits=(0, 1.02)),
        _build_trade_off_marker(trade_off),
    )


def plot_rule_thresholds(model: AdjustedModel, trade_off: float) -> go.Figure:
    """Plot the threshold p*(λ) of `model` under each threshold rule."""
    return plot_thresholds(
        {_(RULE_LABELS[rule]): model.curves.compute_threshold_band(rule) for rule in THRESHOLD_RULES}, trade_off
    )


def plot_net_benefit(curves: Mapping[str, Band], prevalence: float, trade_off: float | None = None) -> go.Figure:
    """Plot `curves` and both baselines as net benefit per 100 patients against λ (Figure E, second panel)."""
    flq_net_benefit, dlm_net_benefit = 100 * build_baseline_rates(prevalence).compute_delta_net_benefit(TRADE_OFFS)
    lines = _build_trade_off_series({name: _scale_to_100_patients(curve) for name, curve in curves.items()})
    lines += [
        LineSeries(_(POLICY_LABELS[Policy.FLQ_FOR_ALL]), TRADE_OFFS, flq_net_benefit, BLUE, "dot"),
        LineSeries(_(POLICY_LABELS[Policy.DLM_FOR_ALL]), TRADE_OFFS, dlm_net_benefit, ORANGE, "dashdot"),
    ]
    y_max = max(dlm_net_benefit.max(), 5, *(100 * curve.high.max() for curve in curves.values()))
    return build_chart(
        lines,
        _build_trade_off_axis(),
        build_axis(_("Net benefit ΔU per 100"), limits=(-0.2 * y_max, y_max * 1.03)),
        _build_trade_off_marker(trade_off),
    )


def plot_model_net_benefit(model: AdjustedModel, trade_off: float) -> go.Figure:
    """Plot the net benefit of `model` against λ, on both evaluation bases."""
    curves = {
        format_basis_label(_("Model"), basis): model.curves.compute_delta_net_benefit_band(model.rule, basis)
        for basis in EVALUATION_BASES
    }
    return plot_net_benefit(curves, model.prevalence.value, trade_off)


def plot_gain(gains: Mapping[str, Band], trade_off: float | None = None) -> go.Figure:
    """Plot each band of `gains` over the best baseline against λ, per 100 patients."""
    lines = _build_trade_off_series({name: _scale_to_100_patients(curve) for name, curve in gains.items()})
    lines.append(LineSeries(_("Better blanket policy"), TRADE_OFFS[[0, -1]], np.zeros(2), TEXT_COLOUR, "dot"))
    return build_chart(
        lines, _build_trade_off_axis(), build_axis(_("Gain per 100 patients")), _build_trade_off_marker(trade_off)
    )


def plot_frontier(model: AdjustedModel, comparison: PolicyComparison) -> go.Figure:
    """Plot the effective regimen rate against the unnecessary DLM rate over all thresholds, with each policy marked."""
    effective_rate = model.curves.compute_metric_band("q").value
    unnecessary_dlm_rate = model.curves.compute_metric_band("c").value
    rates = {
        get_policy_label(policy, comparison): Rates(*map(np.atleast_1d, (*accuracy, comparison.prevalence)))
        for policy, accuracy in comparison.accuracy.items()
    }
    marker_traces = [
        build_marker_trace(name, policy_rates.c, policy_rates.q, colour, symbol)
        for (name, policy_rates), colour, symbol in zip(
            rates.items(), (TEAL, BLUE, ORANGE, PURPLE), _MARKER_SYMBOLS, strict=True
        )
    ]
    lines = [LineSeries(_("Model at any threshold"), unnecessary_dlm_rate, effective_rate)]
    return build_chart(
        lines,
        build_axis(_("Needless DLM (c)"), is_percent=True),
        build_axis(_("Effective regimen (q)"), is_percent=True),
        extra_traces=marker_traces,
        hovermode="closest",
        height=400,
    )


def plot_best_policy_map(model: AdjustedModel, comparison: PolicyComparison) -> go.Figure:
    """Plot the best policy as a heat map over λ and prevalence, with the current λ and setting marked."""
    best_policies = compute_best_policy_grid(model, comparison.resources.dlm_supply)
    colours = {Policy.FLQ_FOR_ALL: "#b9d4ee", Policy.MODEL: TEAL, "": "#eceff0", Policy.DLM_FOR_ALL: "#f0c193"}
    names = [_(POLICY_LABELS[Policy(policy)] if policy else UNDECIDED_LABEL) for policy in colours]
    codes = np.select([best_policies == policy for policy in colours], range(len(colours)))
    colour_scale = [
        [(index + edge) / len(colours), colour] for index, colour in enumerate(colours.values()) for edge in (0, 1)
    ]
    heatmap = {
        "type": "heatmap",
        "x": TRADE_OFFS.tolist(),
        "y": PREVALENCE_GRID.tolist(),
        "z": codes.tolist(),
        "zmin": 0,
        "zmax": len(colours) - 1,
        "colorscale": colour_scale,
        "showscale": False,
        "text": np.array(names)[codes].tolist(),
        "hovertemplate": "λ %{x}, %{y}: %{text}<extra></extra>",
    }
    legend_traces = [
        build_marker_trace(name, [np.nan], [np.nan], colour, "square")
        for name, colour in zip(names, colours.values(), strict=True)
    ]
    current_marker = build_marker_trace(
        _("Your λ and setting"), [comparison.trade_off], [model.prevalence.value], "#f5c400", "diamond"
    )
    current_marker["marker"] |= {"size": 14, "line": {"color": TEXT_COLOUR, "width": 1.5}}
    # Label each baseline at a fixed grid cell, unless the supply limit makes another policy best there.
    annotations = [
        {"x": TRADE_OFFS[column], "y": PREVALENCE_GRID[row], "text": _(POLICY_LABELS[policy]), "showarrow": False}
        for policy, row, column in ((Policy.FLQ_FOR_ALL, 2, 16), (Policy.DLM_FOR_ALL, 40, 75))
        if best_policies[row, column] == policy
    ]
    y_axis = build_axis(_("FLQ resistance"), is_percent=True, limits=(0, 1))
    return build_chart(
        [],
        _build_trade_off_axis(),
        y_axis,
        extra_traces=[heatmap, *legend_traces, current_marker],
        annotations=annotations,
        hovermode="closest",
        height=400,
    )
