"""Checking and simulation of registers, and the register template."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from tbmodel.api.options import validate_options
from tbmodel.data.readers.register import RegisterCheck, check_register
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.data.schema.template import build_data_dictionary, build_template, get_template_columns
from tbmodel.simulation.population import Population
from tbmodel.tables.reader import TableSource

if TYPE_CHECKING:
    from tbmodel.api.output import WorkbookBuilder


def check(register: TableSource, columns: ColumnMapSource = None, *, ignore: str | Sequence[str] = ()) -> RegisterCheck:
    """Parse a register and report its row flow, testing coverage and problems, without training.

    Parameters
    ----------
    register : DataFrame, str or Path
        RR-TB patients with FLQ results, as a DataFrame or a CSV, TSV, Excel or OpenDocument file.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    ignore : str or list of str, optional
        Headers or sheets to clear as a whole: they are neither read nor reviewed.

    Returns
    -------
    RegisterCheck
        The parsed `cohort`, and a `draft` column map as TOML text.

    Raises
    ------
    InputError
        If the register or the column map cannot be read.

    Examples
    --------
    >>> result = tbmodel.check(tbmodel.simulate(200))
    >>> result.cohort.flow.used, result.cohort.problems
    (200, [])
    """
    return check_register(register, load_column_map(columns, ignore))


def simulate(
    patients: int, seed: int = 0, *, prevalence: float = 0.19, signal: float = 1.0, population_seed: int | None = None
) -> pd.DataFrame:
    """Simulate a register.

    Parameters
    ----------
    patients : int
        Number of rows.
    seed : int, default 0
        Seed of every random number generator.
    prevalence : float, default 0.19
        Fraction of patients with FLQ resistance, in [0.01, 0.95].
    signal : float, default 1.0
        Multiplier of every predictor's effect, in [0, 3]. At 0 the outcome is pure noise.
    population_seed : int, optional
        Seed of the districts and effects, so that several registers can share them. Defaults to `seed`.

    Returns
    -------
    DataFrame
        One row per patient, in the standard columns.

    Raises
    ------
    InputError
        If a parameter is out of range.

    Examples
    --------
    >>> len(tbmodel.simulate(540, seed=1))
    540
    """
    validate_options(
        patients=patients, seed=seed, prevalence=prevalence, signal=signal, population_seed=population_seed
    )
    population = Population(seed if population_seed is None else population_seed, prevalence, signal)
    return population.sample_register(patients, seed)[0]


def build_register_template(as_dictionary: bool = False) -> tuple[pd.DataFrame, WorkbookBuilder | None]:
    """Return the register template and the builder of its workbook or, if `as_dictionary`, the data dictionary."""
    from tbmodel.guideline.loader import load_guideline  # `simulate` and `check` do not need these
    from tbmodel.reporting.model.template_workbook import build_template_workbook

    if as_dictionary:
        return build_data_dictionary(), None
    columns = get_template_columns(list(load_guideline().regimens))
    return build_template(columns), lambda _table: build_template_workbook(columns)
