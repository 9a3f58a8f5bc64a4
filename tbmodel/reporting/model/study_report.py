"""A study as one standalone HTML document, with its tables as CSV files."""

import html
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from tbmodel.artifacts.labels import translate_feature_name
from tbmodel.artifacts.study import Study, StudyCandidate
from tbmodel.evaluation.performance import EVALUATION_BASES, EvaluationBasis
from tbmodel.language import _
from tbmodel.reporting.common.charts import (
    DASH_STYLES,
    PALETTE,
    PURPLE,
    TEAL,
    LineSeries,
    build_axis,
    build_chart,
    build_marker_trace,
)
from tbmodel.reporting.common.export import to_csv
from tbmodel.reporting.common.html import render_with_plotly
from tbmodel.reporting.common.labels import BASIS_LABELS, format_basis_label
from tbmodel.reporting.model import study_tables
from tbmodel.reporting.policy import policy_figures
from tbmodel.storage.files import write_result

MAX_PLOTTED_FEATURES = 20


def plot_auc_comparison(study: Study) -> go.Figure:
    """Plot each candidate's out-of-sample and optimism-corrected AUC, with the highest ranked at the top."""
    candidates = study.candidates[::-1]
    rows = np.arange(len(candidates))
    aucs = [candidate.auc.value for candidate in candidates]
    corrected_aucs = [candidate.corrected_auc.value for candidate in candidates]
    labels = [study_tables.get_candidate_label(candidate) for candidate in candidates]
    marker_traces = [
        build_marker_trace(_(BASIS_LABELS["out_of_sample"]), aucs, rows, TEAL),
        build_marker_trace(_(BASIS_LABELS["optimism_corrected"]), corrected_aucs, rows, PURPLE, "diamond-open"),
    ]
    return build_chart(
        [],
        build_axis(_("AUC"), limits=(0.4, 1)),
        build_axis("", tickvals=rows.tolist(), ticktext=labels, zeroline=False),
        marker=(0.5, _("chance")),
        extra_traces=marker_traces,
        height=130 + 26 * len(rows),
        hovermode="closest",
    )


def _plot_feature_sweep(study: Study, uses_districts: bool, basis: EvaluationBasis) -> go.Figure:
    """Plot AUC against feature count for each candidate that selects features, with its selected count marked."""
    candidates = [
        candidate
        for candidate in study.candidates
        if candidate.uses_districts == uses_districts and candidate.feature_count
    ]
    candidates.sort(key=lambda candidate: candidate.pipeline)
    feature_counts = np.array(study.feature_counts)
    lines = []
    selected_counts = []
    selected_aucs = []
    for index, candidate in enumerate(candidates):
        aucs = candidate.auc_by_feature_count[basis]
        lines.append(LineSeries(candidate.pipeline, feature_counts, aucs, PALETTE[index], DASH_STYLES[index]))
        insertion_index = int(np.searchsorted(feature_counts, candidate.feature_count or 0))
        selected_index = min(insertion_index, len(feature_counts) - 1)
        selected_counts.append(feature_counts[selected_index])
        selected_aucs.append(aucs[selected_index])
    return build_chart(
        lines,
        build_axis(_("Number of features")),
        build_axis(format_basis_label(_("AUC"), basis), limits=(0.4, 1)),
        extra_traces=[build_marker_trace(_("Number chosen"), selected_counts, selected_aucs)],
    )


def _plot_selection_frequencies(candidate: StudyCandidate) -> go.Figure:
    top_features = list(candidate.selection_frequencies.items())[:MAX_PLOTTED_FEATURES]
    names, frequencies = zip(*reversed(top_features), strict=True)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": frequencies,
        "y": [html.escape(translate_feature_name(name)) for name in names],
        "marker": {"color": TEAL},
    }
    return build_chart(
        [],
        build_axis(_("Bootstraps that chose it"), is_percent=True, limits=(0, 1)),
        build_axis(""),
        extra_traces=[bars],
        height=90 + 20 * len(names),
        hovermode="closest",
    )


def _build_candidate_figures(candidate: StudyCandidate, prevalence: float) -> dict[str, go.Figure]:
    """Return the figures of `candidate`, keyed by translated title."""

    def get_bands(curve_name: str) -> dict:
        return {_(BASIS_LABELS[basis]): candidate.get_band(basis, curve_name) for basis in EVALUATION_BASES}

    def plot_metric_pair(pair: str) -> go.Figure:
        return policy_figures.plot_metrics_by_threshold(pair, lambda name, basis: candidate.get_band(basis, name))

    figures = {}
    if candidate.selection_frequencies:
        figures[_("Figure C. How often each feature is selected")] = _plot_selection_frequencies(candidate)
    return figures | {
        _("Gain over the better blanket policy"): policy_figures.plot_gain(get_bands("gain")),
        _("Figure D, A. Sensitivity and specificity"): plot_metric_pair("accuracy"),
        _("Figure D, B. Effective regimens and needless DLM"): plot_metric_pair("regimens"),
        _("Figure E. The threshold p*(λ)"): policy_figures.plot_thresholds(get_bands("p_star")),
        _("Figure E. Net benefit over FLQ for all"): policy_figures.plot_net_benefit(
            get_bands("delta_net_benefit"), prevalence
        ),
        _("Figure F. F1 and Matthews correlation"): plot_metric_pair("agreement"),
    }


def render_study_report(study: Study) -> str:
    """Render `study` as a standalone HTML document."""
    titles = {False: _("Figure A. Without districts"), True: _("Figure B. With district prevalence")}
    sweep_figures = {}
    if len(study.feature_counts) > 1:
        for uses_districts in sorted({candidate.uses_districts for candidate in study.candidates}):
            for basis in EVALUATION_BASES[::-1]:
                title = format_basis_label(titles[uses_districts], basis)
                sweep_figures[title] = _plot_feature_sweep(study, uses_districts, basis)
    prevalence = study.flow.resistant / study.flow.used
    return render_with_plotly(
        "study.html",
        study=study,
        characteristics_table=study_tables.build_characteristics_table(study),
        auc_figure=plot_auc_comparison(study),
        sweep_figures=sweep_figures,
        candidate_figures=[
            (candidate, _build_candidate_figures(candidate, prevalence)) for candidate in study.candidates
        ],
    )


def write_study_report(study: Study, output_directory: Path) -> None:
    """Write `report.html` and one CSV file per table of `study` to `output_directory`."""
    write_result(output_directory / "report.html", render_study_report(study).encode(), "study")
    for name, table in study_tables.build_csv_tables(study).items():
        write_result(output_directory / f"{name}.csv", to_csv(table, for_spreadsheet=True), "study")
