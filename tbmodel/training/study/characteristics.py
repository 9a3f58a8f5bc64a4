"""The table of patient characteristics by outcome, with missingness."""

import numpy as np

from tbmodel.artifacts.labels import QUARTILES_TEMPLATE
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.schema.columns import Column
from tbmodel.language import N_


def _format_count_and_percent(mask: np.ndarray) -> str:
    return f"{mask.sum():,} ({mask.mean():.0%})"


def _format_quartiles(values: np.ndarray) -> str:
    if not len(values):
        return ""
    return QUARTILES_TEMPLATE % tuple(f"{quantile:g}" for quantile in np.quantile(values, [0.5, 0.25, 0.75]))


def _summarize_column(column: Column, values: np.ndarray) -> dict[str, str]:
    """Return the table cells of one predictor, keyed by row label."""
    is_missing = np.isnan(values)
    if column.is_numeric:
        cells = {N_("median (quartiles)"): _format_quartiles(values[~is_missing])}
    elif column.kind == "district":
        cells = {N_("number of districts"): str(len(np.unique(values[~is_missing])))}
    else:
        cells = {level: _format_count_and_percent(values == code) for code, level in enumerate(column.levels)}
    return cells | {N_("missing"): _format_count_and_percent(is_missing)}


def build_characteristics_table(dataset: Dataset) -> tuple[dict[str, str], ...]:
    """Return the table's rows, keyed by header, in the English form that `Study.characteristics` stores."""
    mask_by_group = {
        N_("All"): np.ones(len(dataset), bool),
        N_("FLQ-resistant"): dataset.is_resistant,
        N_("FLQ-susceptible"): ~dataset.is_resistant,
    }
    patient_counts = {group: f"{mask.sum():,}" for group, mask in mask_by_group.items()}
    rows = [{N_("Characteristic"): N_("Patients"), N_("Level"): "", **patient_counts}]
    for column, values in zip(dataset.schema, dataset.features.T, strict=True):
        summaries = {group: _summarize_column(column, values[mask]) for group, mask in mask_by_group.items()}
        for level in summaries["All"]:
            cells = {group: summary[level] for group, summary in summaries.items()}
            rows.append({N_("Characteristic"): column.label, N_("Level"): level, **cells})
    return tuple(rows)
