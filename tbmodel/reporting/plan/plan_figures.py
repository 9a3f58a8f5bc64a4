"""Figures of a programme plan."""

import html

import numpy as np
import plotly.graph_objects as go

from tbmodel.language import _
from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.planning.scenarios import ScenarioComparison
from tbmodel.policies.baselines import Policy
from tbmodel.reporting.common.charts import (
    BLUE,
    GREY,
    ORANGE,
    TEAL,
    TEXT_COLOUR,
    LineSeries,
    build_axis,
    build_chart,
    build_marker_trace,
)
from tbmodel.reporting.common.formatting import format_number
from tbmodel.reporting.plan.plan_messages import get_best_policy_label, get_region_label
from tbmodel.reporting.plan.plan_tables import SCENARIO_LABELS, argsort_by_prevalence

# Policy → (colour, marker symbol, dash style). The empty key is for regions whose best policy is undecided.
POLICY_STYLES = {
    Policy.FLQ_FOR_ALL: (BLUE, "square", "dot"),
    Policy.MODEL: (TEAL, "circle", "solid"),
    "": (GREY, "circle-open", "solid"),
    Policy.DLM_FOR_ALL: (ORANGE, "diamond", "dash"),
}
MAX_LABELLED_REGIONS = 60
MAX_LABEL_LENGTH = 22


def get_testing_benefit_title(plan: ProgrammePlan) -> str:
    """Return the title of the figure from `plot_testing_benefit`."""
    if plan.assumptions.aim == "find":
        return _("Resistant patients found in a year, by number of tests")
    return _("Net benefit that tests add in a year, by their number")


def plot_testing_benefit(plan: ProgrammePlan) -> go.Figure:
    """Plot the gain in the plan's objective against the number of tests, allocated by the rule and at random."""
    strategy = plan.strategy
    objective = plan.objective
    grid = np.linspace(0, strategy.suspected_count + strategy.candidate_count, 61)
    test_counts = np.unique(np.append(grid, [plan.test_count, strategy.suspected_count]))
    rule_totals = strategy.compute_expected_totals(test_counts)[objective]
    random_totals = strategy.compute_expected_totals(test_counts, at_random=True)[objective]
    lines = [
        LineSeries(_("By the rule"), test_counts, (rule_totals - rule_totals[0]).round(1)),
        LineSeries(_("At random"), test_counts, (random_totals - rule_totals[0]).round(1), GREY, "dash"),
    ]
    marker = (plan.test_count, _("Yours: %s") % format_number(plan.test_count, 0)) if plan.test_count else None
    y_title = _("Resistant patients found") if objective == "found" else _("Net benefit added")
    return build_chart(
        lines, build_axis(_("Rapid tests a year"), hoverformat=",.0f"), build_axis(y_title), marker, height=320
    )


def plot_regional_prevalence(plan: ProgrammePlan) -> go.Figure:
    """Plot each region's prevalence and 95% interval in descending order, styled by its best policy."""
    region_indices = argsort_by_prevalence(plan)
    best_policies = plan.area.compare_regional_policies(plan.trade_off).best_policies
    names = np.array([get_region_label(name) for name in plan.area.regions.names])[region_indices]
    prevalence, low, high = (part[region_indices] for part in plan.area.prevalence)
    has_labels = len(region_indices) <= MAX_LABELLED_REGIONS
    traces = []
    for policy, (colour, symbol, _dash) in POLICY_STYLES.items():
        rows = np.flatnonzero(best_policies[region_indices] == policy)
        if rows.size:
            # NaN separates one region's interval from the next within a single trace.
            interval_bounds = np.column_stack([low[rows], high[rows], rows * np.nan]).round(4).ravel().tolist()
            line_style = {"color": colour, "width": 1.5 if has_labels else 0.6}
            traces.append(
                {
                    "type": "scatter",
                    "mode": "lines",
                    "x": interval_bounds,
                    "y": rows.repeat(3).tolist(),
                    "line": line_style,
                }
                | {"opacity": 0.5, "showlegend": False, "hoverinfo": "skip"}
            )
            marker_trace = build_marker_trace(get_best_policy_label(policy), prevalence[rows], rows, colour, symbol)
            marker_trace["marker"]["size"] = 8 if has_labels else 4
            labels = [html.escape(name) for name in names[rows]]
            traces.append(marker_trace | {"text": labels, "hovertemplate": "%{text}: %{x:.0%}<extra></extra>"})
    tick_labels = [
        html.escape(name if len(name) <= MAX_LABEL_LENGTH else f"{name[: MAX_LABEL_LENGTH - 1]}…") for name in names
    ]
    tick_options = (
        {"tickvals": list(range(len(region_indices))), "ticktext": tick_labels}
        if has_labels
        else {"showticklabels": False}
    )
    y_axis = build_axis(
        "" if has_labels else _("Regions"),
        limits=(len(region_indices) - 0.4, -0.6),
        showgrid=False,
        zeroline=False,
        **tick_options,
    )
    x_axis = build_axis(_("FLQ-resistant"), is_percent=True, limits=(0, min(1, 1.05 * high.max())))
    height = 130 + 17 * len(region_indices) if has_labels else 520
    return build_chart([], x_axis, y_axis, extra_traces=traces, hovermode="closest", height=height, showlegend=True)


def plot_cost_benefit(comparison: ScenarioComparison) -> go.Figure:
    """Plot net benefit against cost for each policy, from no tests up to the maximum useful number."""
    lines = [
        LineSeries(
            _(SCENARIO_LABELS[policy]),
            totals["cost"].round(),
            totals["net_benefit"].round(1),
            POLICY_STYLES[policy][0],
            POLICY_STYLES[policy][2],
        )
        for policy, totals in comparison.cost_benefit_curves.items()
    ]
    plan_totals = comparison.plan.expected_totals
    plan_marker = build_marker_trace(
        _(SCENARIO_LABELS["plan"]), [plan_totals["cost"]], [plan_totals["net_benefit"]], TEXT_COLOUR, "star"
    )
    return build_chart(
        lines,
        build_axis(_("Cost a year")),
        build_axis(_("Net benefit")),
        extra_traces=[plan_marker],
        hovermode="closest",
    )
