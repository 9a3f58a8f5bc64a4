"""The local share of RR-TB patients who are resistant to each of the other drugs: stated, or counted in a register."""

from collections.abc import Mapping

import numpy as np

from tbmodel.data.cohort.cohort import assemble_cohort
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import RESULT_PREDICTORS
from tbmodel.errors import InputError, UnknownNameError, validate_range
from tbmodel.language import _
from tbmodel.tables.reader import TableSource

MIN_RESULT_COUNT = 30  # per drug, for a share counted in a register
SHARE_LIMITS = (0.005, 0.995)  # a stated 0% or 100% must not make a result impossible
ResultShares = tuple[tuple[str, float], ...]  # (column name, fraction), in the order of RESULT_PREDICTORS


def convert_percentages(percentages: Mapping[str, float]) -> ResultShares:
    """Convert `percentages`, by column name, to fractions. Raise InputError for an invalid name or value."""
    names = [column.name for column in RESULT_PREDICTORS]
    for name, percentage in percentages.items():
        if name not in names:
            raise UnknownNameError("mix", name, names)
        validate_range("mix", percentage, 0, 100)
    return tuple(
        (name, float(np.clip(percentages[name] / 100, *SHARE_LIMITS))) for name in names if name in percentages
    )


def read_result_shares(source: TableSource, column_map: ColumnMap) -> ResultShares:
    """Count the shares among the RR-TB episodes of a register, which needs no FLQ results.

    Raise InputError if no drug has MIN_RESULT_COUNT results.
    """
    parsed = read_patients(source, column_map, RESULT_PREDICTORS, partial=True, baseline=True)
    results = assemble_cohort(parsed, column_map, RESULT_PREDICTORS).target_population.features
    percentages = {
        column.name: 100 * float(np.nanmean(values))
        for column, values in zip(RESULT_PREDICTORS, results.T, strict=True)
        if np.sum(~np.isnan(values)) >= MIN_RESULT_COUNT
    }
    if not percentages:
        message = _("%(file)s gives no local mix: none of %(names)s has %(count)d results in RR-TB patients.")
        names = ", ".join(column.name for column in RESULT_PREDICTORS)
        raise InputError(message % {"file": parsed.table.name, "names": names, "count": MIN_RESULT_COUNT})
    return convert_percentages(percentages)
