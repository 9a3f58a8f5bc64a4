"""Analysis of readers' answers: CheXaid's Supplementary Tables 2 and 3, and the effect of assistance."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tbmodel.data.readers.strict_table import read_strict_table
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Column
from tbmodel.errors import InputError
from tbmodel.language import N_, _
from tbmodel.stats.intervals import Estimate
from tbmodel.stats.multi_reader import (
    DIAGNOSTIC_METRICS,
    AssistanceEffect,
    compute_diagnostic_metrics,
    compute_reader_mean_interval,
    estimate_assistance_effect,
)
from tbmodel.tables.reader import TableSource
from tbmodel.xray.reader_study.store import ReaderStudyStore
from tbmodel.xray.schema import build_yes_no_column

UNASSISTED = N_("alone")
ASSISTED = N_("assisted")
ALGORITHM = N_("algorithm")
CONDITIONS = (UNASSISTED, ASSISTED, ALGORITHM)
_ID_COLUMNS = ("reader", "case")
_BINARY_COLUMNS = ("tb", "assisted", "answer", "algorithm")

DiagnosticMetrics = dict[str, Estimate | None]


def _read_answers(source: TableSource, column_map: ColumnMap) -> pd.DataFrame:
    """Read an external answer table. Raise InputError for a duplicate reading or conflicting `tb` labels."""
    columns = (
        *(Column(name=name, kind="text", label=name) for name in _ID_COLUMNS),
        *(build_yes_no_column(name, name) for name in _BINARY_COLUMNS),
    )
    parsed_table = read_strict_table(source, columns, (*_ID_COLUMNS, "tb", "assisted"), column_map)
    ids = {name: parsed_table.get_text(name) for name in _ID_COLUMNS}
    values = {name: parsed_table.get_values(name) for name in _BINARY_COLUMNS}
    answers = pd.DataFrame(ids | values)
    for name in _ID_COLUMNS:  # merge identifiers that differ only in case or Unicode form
        normalised_ids = answers[name].str.normalize("NFKC").str.casefold()
        answers[name] = answers.groupby(normalised_ids)[name].transform("first")
    is_duplicate = answers.duplicated([*_ID_COLUMNS, "assisted"])
    if is_duplicate.any():
        message = _("Row %(row)d of %(file)s repeats a reader's answer to a case.")
        raise InputError(message % {"row": is_duplicate.idxmax(), "file": parsed_table.table.name})
    has_conflicting_label = answers.tb != answers.groupby("case").tb.transform("first")
    if has_conflicting_label.any():
        message = _("Row %(row)d of %(file)s gives a case another truth than an earlier row.")
        raise InputError(message % {"row": has_conflicting_label.idxmax(), "file": parsed_table.table.name})
    return answers


@dataclass(frozen=True, eq=False)
class ReaderStudyResults:
    """The answered readings of a study, with statistics that are computed on access."""

    answers: pd.DataFrame  # columns: reader, case, tb, assisted, answer, algorithm
    unanswered_count: int
    # Both are empty for an external answer table.
    metadata: dict[str, str] = field(default_factory=dict)
    reader_numbers: dict[str, int] = field(default_factory=dict)

    @cached_property
    def metrics_by_reader(self) -> dict[tuple[str, str], DiagnosticMetrics]:
        """The metrics by (reader, condition). As in the paper, the algorithm is scored on the assisted cases."""
        metrics = {}
        for reader, readings in self.answers.groupby("reader", sort=False):
            assisted_readings = readings[readings.assisted == 1]
            for condition, subset, prediction_column in (
                (UNASSISTED, readings[readings.assisted == 0], "answer"),
                (ASSISTED, assisted_readings, "answer"),
                (ALGORITHM, assisted_readings.dropna(subset="algorithm"), "algorithm"),
            ):
                if len(subset):
                    metrics[str(reader), condition] = compute_diagnostic_metrics(
                        subset.tb.to_numpy(bool), subset[prediction_column].to_numpy(bool)
                    )
        return metrics

    @cached_property
    def excluded_readers(self) -> list[str]:
        """The readers with fewer than half the median answer count, whom an unweighted mean would overweight."""
        answer_counts = self.answers.reader.value_counts(sort=False)
        return answer_counts.index[answer_counts < answer_counts.median() / 2].tolist()

    def _collect_metric_values(self, condition: str, metric_name: str) -> np.ndarray:
        """Return one value per included reader for whom the metric is defined under `condition`."""
        estimates = [
            metrics[metric_name]
            for (reader, reader_condition), metrics in self.metrics_by_reader.items()
            if reader_condition == condition and reader not in self.excluded_readers
        ]
        return np.array([estimate.value for estimate in estimates if estimate])

    @property
    def mean_metrics(self) -> dict[str, DiagnosticMetrics]:
        """The mean of each metric over the included readers, with a t interval, by condition."""
        means = {}
        for condition in CONDITIONS:
            values = {name: self._collect_metric_values(condition, name) for name in DIAGNOSTIC_METRICS}
            if len(values["accuracy"]):
                means[condition] = {name: compute_reader_mean_interval(values[name]) for name in DIAGNOSTIC_METRICS}
        return means

    @cached_property
    def assistance_effect(self) -> AssistanceEffect | None:
        """The change in accuracy under assistance, or None if the design cannot identify it."""
        answers = self.answers
        reader_indices, _readers = pd.factorize(answers["reader"])
        case_indices, _cases = pd.factorize(answers["case"])
        is_correct = (answers.answer == answers.tb).to_numpy()
        return estimate_assistance_effect(reader_indices, case_indices, answers.assisted.to_numpy(bool), is_correct)


def load_results(source: TableSource, column_map: ColumnMap) -> ReaderStudyResults:
    """Load answers from a study's directory or an external table. Raise InputError if there are none."""
    store = ReaderStudyStore(Path(source)) if isinstance(source, str | Path) and Path(source).is_dir() else None
    readings = store.get_readings() if store else _read_answers(source, column_map)
    answers = readings.dropna(subset="answer")
    if answers.empty:
        raise InputError(_("There is no answer yet, or no column named answer."))
    unanswered_count = len(readings) - len(answers)
    if store is None:
        return ReaderStudyResults(answers, unanswered_count)
    return ReaderStudyResults(answers, unanswered_count, store.get_metadata(), store.get_reader_numbers())
