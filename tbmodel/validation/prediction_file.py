"""Parsing of a table of observed outcomes and predicted risks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.parsing.values import ParsedCells, parse_levels, parse_numbers
from tbmodel.data.schema.aliases import get_value_aliases
from tbmodel.data.schema.columns import RESISTANT, STANDARD_COLUMNS_BY_NAME, SUSCEPTIBLE, YES_NO, Column
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Table
from tbmodel.tables.reader import TableSource, read_table
from tbmodel.tables.text import normalise_cell, normalise_name

_OUTCOME_COLUMN = Column(name="outcome", kind="category", label="Outcome", levels=YES_NO)
_RISK_COLUMN = Column(name="risk", kind="number", label="Risk", range=(0, 1))
_OUTCOME_BY_RESULT = {RESISTANT: "yes", SUSCEPTIBLE: "no"}


class Predictions(NamedTuple):
    """The complete rows of a table of predictions."""

    outcome: np.ndarray  # boolean, shape (n_rows,)
    risk: np.ndarray  # shape (n_rows,)
    skipped_row_count: int  # rows without an outcome or without a risk


def parse_outcomes(cells: list[str]) -> ParsedCells:
    """Parse yes/no values or FLQ results to 1 and 0. A result that is neither resistant nor susceptible gives NaN."""
    result_aliases = get_value_aliases(STANDARD_COLUMNS_BY_NAME["flq"])

    def convert_result(cell: str) -> str:
        alias = normalise_cell(cell)
        return _OUTCOME_BY_RESULT.get(result_aliases[alias], "") if alias in result_aliases else cell

    return parse_levels([convert_result(cell) for cell in cells], _OUTCOME_COLUMN)


def _parse_risks(cells: list[str]) -> ParsedCells:
    return parse_numbers(cells, _RISK_COLUMN, None)


def _parse_column(
    table: Table, header: str, parser: Callable[[list[str]], ParsedCells], error_template: str
) -> np.ndarray:
    """Parse the column `header`. Raise InputError, formatted from `error_template`, for its first invalid cell."""
    cells = table.cells[table.find_column(header)]
    value_indices, unique_values = pd.factorize(cells)
    parsed_cells = parser(list(unique_values))
    is_invalid = (parsed_cells.is_unparseable | parsed_cells.is_out_of_range)[value_indices]
    if is_invalid.any():
        invalid_cells = cells[is_invalid]
        arguments = {"header": header, "row": invalid_cells.index[0], "cell": invalid_cells.iloc[0]}
        raise InputError(error_template % arguments)
    return parsed_cells.values[value_indices]


def read_predictions(source: TableSource, outcome_header: str, risk_header: str) -> Predictions:
    """Read two columns of `source`, skipping incomplete rows. Raise InputError for a missing column or invalid cell."""
    table = read_table(source, {normalise_name(outcome_header), normalise_name(risk_header)})
    outcome_error = _('Column "%(header)s" must hold 1 or 0, yes or no, or R or S, but row %(row)s has "%(cell)s".')
    risk_error = _('Column "%(header)s" must hold a risk from 0 to 1, but row %(row)s has "%(cell)s".')
    outcome = _parse_column(table, outcome_header, parse_outcomes, outcome_error)
    risk = _parse_column(table, risk_header, _parse_risks, risk_error)
    is_complete = ~np.isnan(outcome) & ~np.isnan(risk)
    return Predictions(outcome[is_complete] == 1, risk[is_complete], int(np.count_nonzero(~is_complete)))
