"""A collection of rifampicin-resistant isolates, with each one's country, FLQ outcome and other results."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tbmodel.data.readers.strict_table import read_strict_table
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import RESULT_PREDICTORS, YES_NO, Column
from tbmodel.stats.result_patterns import count_patterns, encode_patterns
from tbmodel.tables.reader import TableSource

_PHENOTYPE_NAMES = tuple(column.name for column in RESULT_PREDICTORS)
_GENOTYPE_NAMES = tuple(
    f"{column.name}_genotype" if column.kind == "result" else column.name for column in RESULT_PREDICTORS
)


@dataclass(frozen=True)
class Isolates:
    """One entry per isolate. Results have shape `(n_isolates, len(RESULT_PREDICTORS))`, with 1, 0 or NaN."""

    country: np.ndarray  # ISO 3166 alpha-3 codes
    source: np.ndarray  # the contributing study; a *population* is one source in one country
    is_resistant: np.ndarray
    phenotypes: np.ndarray  # with katG and inhA
    genotypes: np.ndarray  # with katG and inhA

    def __len__(self) -> int:
        return len(self.country)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the isolates at `rows`, a boolean mask or an array of indices."""
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def count_by_population(self, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each population's country, and its `count_patterns` of `results`."""
        patterns = encode_patterns(results)
        rows_by_population = pd.Series(patterns).groupby([self.country, self.source]).indices
        counts = [count_patterns(patterns[rows], self.is_resistant[rows]) for rows in rows_by_population.values()]
        return np.array([self.country[rows[0]] for rows in rows_by_population.values()]), np.array(counts)


def _define_column(name: str) -> Column:
    if name in ("country", "source"):
        return Column(name=name, kind="text", label=name)
    return Column(name=name, kind="category", label=name, levels=YES_NO if name in ("katg", "inha") else ("S", "R"))


def read_isolates(source: TableSource) -> Isolates:
    """Read a table with the columns `country`, `source`, `flq`, RESULT_PREDICTORS, and `inh_genotype` and so on.

    Raises InputError for an invalid cell, or an empty one in the first three columns.
    """
    required_names = ("country", "source", "flq")
    names = dict.fromkeys((*required_names, *_PHENOTYPE_NAMES, *_GENOTYPE_NAMES))
    parsed = read_strict_table(source, tuple(map(_define_column, names)), required_names, ColumnMap())
    return Isolates(
        country=parsed.get_text("country").to_numpy(str),
        source=parsed.get_text("source").to_numpy(str),
        is_resistant=parsed.values["flq"] == 1,
        phenotypes=np.column_stack([parsed.get_values(name) for name in _PHENOTYPE_NAMES]),
        genotypes=np.column_stack([parsed.get_values(name) for name in _GENOTYPE_NAMES]),
    )
