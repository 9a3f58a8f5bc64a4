"""Validation of API options, and their formatting as the equivalent command line."""

import math
import shlex
from pathlib import Path

from tbmodel.errors import UnknownNameError, validate_range
from tbmodel.evaluation.performance import THRESHOLD_RULES, ThresholdRule
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.tables.limits import MAX_ROWS

MAX_SEED = 2**63
OPTION_RANGES: dict[str, tuple[float, float]] = {
    "batches": (1, 100_000),
    "bootstraps": (2, 5_000),
    "caseload": (1, math.inf),
    "cv_repeats": (1, 100),
    "culture": (0, 100),
    "features": (1, 10_000),
    "lpa": (0, 100),
    "patients": (1, MAX_ROWS),
    "population_seed": (0, MAX_SEED),
    "prevalence": (0.01, 0.95),
    "seed": (0, MAX_SEED),
    "signal": (0, 3),
    "supply": (0, 100),
    "trade_off": (0, MAX_TRADE_OFF),
}


def validate_rule(rule: ThresholdRule) -> ThresholdRule:
    """Return `rule`. Raise UnknownNameError if it is not in `THRESHOLD_RULES`."""
    if rule not in THRESHOLD_RULES:
        raise UnknownNameError("rule", rule, THRESHOLD_RULES)
    return rule


def validate_options(**options: object) -> dict[str, object]:
    """Return the `options` that are not None. Raise InputError for a value outside its range in `OPTION_RANGES`."""
    provided_options = {name: value for name, value in options.items() if value is not None}
    for name, value in provided_options.items():
        if name in OPTION_RANGES:
            validate_range(name, value, *OPTION_RANGES[name])
    return provided_options


def _format_flag(parameter: str) -> str:
    return "--lambda" if parameter == "trade_off" else "--" + parameter.replace("_", "-")


def format_command_line(arguments: list[str], files: dict[str, object], options: dict[str, object]) -> str:
    """Return the shell command `tbmodel ARGUMENTS --NAME VALUE ...` for `files` and `options`, by parameter name.

    Paths in `files` are reduced to their file names, because directories are machine-specific. Its other values, such
    as dicts, are omitted.
    """
    file_names = {name: Path(path).name for name, path in files.items() if isinstance(path, str | Path)}
    tokens = ["tbmodel", *arguments]
    for name, value in (file_names | options).items():
        tokens += [_format_flag(name), str(value)]
    return shlex.join(tokens)
