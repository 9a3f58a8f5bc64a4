"""Rendering of a reader study's results as text, HTML and CSV."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from tbmodel.language import N_, _, format_count, ngettext
from tbmodel.reporting.common.charts import BLUE, GREY, ORANGE, build_axis, build_chart, build_marker_trace
from tbmodel.reporting.common.display_table import DisplayTable, format_text_table
from tbmodel.reporting.common.export import to_csv
from tbmodel.reporting.common.formatting import format_estimate, format_number, join_sentences
from tbmodel.reporting.common.html import render_with_plotly
from tbmodel.stats.multi_reader import DIAGNOSTIC_METRICS, MIN_READERS, AssistanceEffect
from tbmodel.storage.files import check_output_file, write_result
from tbmodel.xray.reader_study.results import ASSISTED, UNASSISTED, DiagnosticMetrics, ReaderStudyResults

_METRIC_LABELS = (N_("Accuracy"), N_("Sensitivity"), N_("Specificity"), N_("PPV"), N_("NPV"))
_MEAN_LABEL = N_("Readers' mean")
REPORT_FILENAMES = ("report.html", "overall.csv", "by_reader.csv")
COMMAND_NAME = "xray readers"

# Keyed by (reader, condition).
_MetricRows = dict[tuple[str, str], DiagnosticMetrics]


def _format_reader_name(results: ReaderStudyResults, reader_id: str) -> str:
    """Return the translated name of a study's numbered reader, or a name from an external table unchanged."""
    if reader_id in results.reader_numbers:
        return _("Reader %s") % results.reader_numbers[reader_id]
    return reader_id


def _get_mean_rows(results: ReaderStudyResults) -> _MetricRows:
    return {(_MEAN_LABEL, condition): metrics for condition, metrics in results.mean_metrics.items()}


def _format_table_row(name: str, condition: str, metrics: DiagnosticMetrics) -> list[str]:
    cells = [format_estimate(estimate) if estimate else _("n/a") for estimate in metrics.values()]
    return [f"{name}, {_(condition)}", *cells]


def _build_table(rows: list[list[str]]) -> DisplayTable:
    return DisplayTable([_("Who"), *map(_, _METRIC_LABELS)], rows)


def _build_mean_table(results: ReaderStudyResults) -> DisplayTable:
    return _build_table(
        [_format_table_row(_(_MEAN_LABEL), condition, metrics) for condition, metrics in results.mean_metrics.items()]
    )


def _build_reader_table(results: ReaderStudyResults) -> DisplayTable:
    return _build_table(
        [
            _format_table_row(_format_reader_name(results, reader_id), condition, metrics)
            for (reader_id, condition), metrics in results.metrics_by_reader.items()
        ]
    )


def _encode_csv(metric_rows: _MetricRows) -> bytes:
    """Return untranslated CSV with the value and both confidence bounds of each metric."""
    metric_columns = [name + suffix for name in DIAGNOSTIC_METRICS for suffix in ("", "_low", "_high")]
    rows = []
    for key, metrics in metric_rows.items():
        row: list[str | float] = [*key]
        for estimate in metrics.values():
            row.extend(estimate or [np.nan] * 3)
        rows.append(row)
    return to_csv(pd.DataFrame(rows, columns=["reader", "condition", *metric_columns]))


def _format_study_size(results: ReaderStudyResults) -> str:
    answers = results.answers
    reader_count = answers.reader.nunique()
    if results.unanswered_count:
        template = ngettext(
            "%(readers)d reader gave %(answers)s answers on %(cases)d cases; %(unanswered)s are still to come.",
            "%(readers)d readers gave %(answers)s answers on %(cases)d cases; %(unanswered)s are still to come.",
            reader_count,
        )
    else:
        template = ngettext(
            "%(readers)d reader gave %(answers)s answers on %(cases)d cases.",
            "%(readers)d readers gave %(answers)s answers on %(cases)d cases.",
            reader_count,
        )
    return template % {
        "readers": reader_count,
        "answers": format_count(len(answers)),
        "cases": answers.case.nunique(),
        "unanswered": format_count(results.unanswered_count),
    }


def _format_effect(effect: AssistanceEffect | None) -> str:
    """Format the change in accuracy, in percentage points, with its interval and p-value."""
    if effect is None:
        template = _(
            "The effect of assistance cannot be tested: that takes %d readers who differ, and cases read both ways."
        )
        return template % MIN_READERS
    if effect.accuracy_difference.low > 0:
        template = _(
            "Assistance helped: accuracy changed by %(change)s points, %(p)s, allowing for both readers and cases."
        )
    elif effect.accuracy_difference.high < 0:
        template = _(
            "Assistance did harm: accuracy changed by %(change)s points, %(p)s, allowing for both readers and cases."
        )
    else:
        template = _(
            "No clear effect of assistance: accuracy changed by %(change)s points, %(p)s, allowing for both readers "
            "and cases."
        )
    p_value_text = (
        f"p < {format_number(0.001, 3)}" if effect.p_value < 0.001 else f"p = {format_number(effect.p_value, 3)}"
    )
    return template % {"change": format_estimate(effect.accuracy_difference, 1, 100, signed=True), "p": p_value_text}


def format_conclusion(results: ReaderStudyResults) -> str:
    """Format the study's size, the excluded readers and the effect of assistance as one paragraph."""
    sentences = [_format_study_size(results)]
    if results.excluded_readers:
        names = ", ".join(_format_reader_name(results, reader_id) for reader_id in results.excluded_readers)
        sentences.append(_("Left out of the means, for too few answers: %s.") % names)
    sentences.append(_format_effect(results.assistance_effect))
    return join_sentences(sentences)


def _build_accuracy_figure(results: ReaderStudyResults) -> go.Figure:
    """Build a dumbbell chart of unassisted and assisted accuracy, for each reader who has both."""
    accuracies = {
        key: metrics["accuracy"].value for key, metrics in results.metrics_by_reader.items() if metrics["accuracy"]
    }
    reader_ids = [
        reader_id
        for reader_id, condition in reversed(accuracies)
        if condition == UNASSISTED and (reader_id, ASSISTED) in accuracies
    ]
    unassisted_accuracies = [accuracies[reader_id, UNASSISTED] for reader_id in reader_ids]
    assisted_accuracies = [accuracies[reader_id, ASSISTED] for reader_id in reader_ids]
    rows = list(range(len(reader_ids)))
    line_traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": [unassisted_accuracies[row], assisted_accuracies[row]],
            "y": [row, row],
            "line": {"color": GREY},
            "showlegend": False,
        }
        for row in rows
    ]
    marker_traces = [
        build_marker_trace(_("Alone"), unassisted_accuracies, rows, BLUE, "circle-open"),
        build_marker_trace(_("Assisted"), assisted_accuracies, rows, ORANGE, "diamond"),
    ]
    tick_labels = [html.escape(_format_reader_name(results, reader_id)) for reader_id in reader_ids]
    return build_chart(
        [],
        build_axis(_("Accuracy"), True),
        build_axis("", tickvals=rows, ticktext=tick_labels, zeroline=False),
        extra_traces=line_traces + marker_traces,
        height=140 + 28 * len(rows),
        hovermode="closest",
    )


def format_results(results: ReaderStudyResults) -> str:
    """Format the table of means, or a single reader's table, and the conclusion as plain text."""
    has_several_readers = results.answers.reader.nunique() > 1
    table = _build_mean_table(results) if has_several_readers else _build_reader_table(results)
    return f"{format_text_table(table)}\n\n{format_conclusion(results)}"


def write_report(results: ReaderStudyResults, output_directory: Path) -> None:
    """Write `REPORT_FILENAMES` to `output_directory`, after checking that each file may be written."""
    for filename in REPORT_FILENAMES:
        check_output_file(output_directory / filename, COMMAND_NAME)
    document = render_with_plotly(
        "readers.html",
        conclusion=format_conclusion(results),
        mean_table=_build_mean_table(results),
        reader_table=_build_reader_table(results),
        accuracy_figure=_build_accuracy_figure(results),
        metadata={_(label): _(value) for label, value in results.metadata.items()},
    )
    contents = (document.encode(), _encode_csv(_get_mean_rows(results)), _encode_csv(results.metrics_by_reader))
    for filename, content in zip(REPORT_FILENAMES, contents, strict=True):
        write_result(output_directory / filename, content, COMMAND_NAME)
