"""The app's numeric inputs. Their text is stored unparsed, and parsed by the same rules as a file's cells."""

import numpy as np

from tbmodel.data.parsing.values import parse_numbers
from tbmodel.data.schema.columns import MEASUREMENT_COLUMNS, RESULT_PREDICTORS, Column
from tbmodel.errors import InputError
from tbmodel.language import N_, _, localize_separators
from tbmodel.planning.assumptions import NUMERIC_ASSUMPTIONS
from tbmodel.policies.setting import MAX_TESTED_COUNT
from tbmodel.xray.schema import PREVALENCE_RANGE


def _build_count_column(name: str, label: str, minimum: int, maximum: int) -> Column:
    return Column(name=name, kind="count", label=label, range=(minimum, maximum))


def _build_number_column(name: str, label: str, maximum: float) -> Column:
    return Column(name=name, kind="number", label=label, range=(0, maximum))


LOCAL_COUNT_INPUTS = (
    _build_count_column("tested", N_("RR-TB patients tested for FLQ resistance"), 0, MAX_TESTED_COUNT),
    _build_count_column("resistant", N_("Of those, found resistant"), 0, MAX_TESTED_COUNT),
)
MIX_INPUT_NAMES = {column.name: f"mix_{column.name}" for column in RESULT_PREDICTORS}
# Each name is also a query parameter.
PLANNING_INPUTS = (
    *NUMERIC_ASSUMPTIONS.values(),
    *(_build_number_column(MIX_INPUT_NAMES[column.name], column.label, 100) for column in RESULT_PREDICTORS),
    _build_count_column("accepted", N_("We accept this many needless DLM courses…"), 0, 1000),
    _build_count_column("gained", N_("…for this many more effective regimens"), 1, 1000),
    _build_number_column("target", N_("Resistant patients who should get DLM (%)"), 100),
    Column(
        name="tb_prevalence", kind="number", label=N_("TB among the patients X-rayed here (%)"), range=PREVALENCE_RANGE
    ),
)
NUMERIC_INPUTS = {column.name: column for column in (*LOCAL_COUNT_INPUTS, *PLANNING_INPUTS)}


def parse_numeric_input(text: str, column: Column) -> float | None:
    """Parse `text` as a value of `column`, or return None if it is empty or means unknown.

    Both a point and a comma are tried as the decimal mark. Raises InputError if they give different valid values, or if
    neither gives a value within `column.range`.
    """
    if not text.strip():
        return None
    parse_results = [parse_numbers([text], column, decimal_mark) for decimal_mark in ".,"]
    values = sorted({float(result.values[0]) for result in parse_results if not np.isnan(result.values[0])})
    if len(values) == 1:
        return values[0]
    if not values and not any(result.is_unparseable[0] or result.is_out_of_range[0] for result in parse_results):
        return None
    assert column.range is not None
    if values:
        message = _('%(label)s: "%(typed)s" could be a decimal or a number of thousands. Type %(whole)s, or add a 0.')
    elif column in MEASUREMENT_COLUMNS:
        message = _(
            '%(label)s: "%(typed)s" is not from %(low)s to %(high)s %(unit)s. If it is in another unit, type that too.'
        )
    elif column.kind == "count":
        message = _('%(label)s: "%(typed)s" is not a whole number from %(low)s to %(high)s.')
    else:
        message = _('%(label)s: "%(typed)s" is not a number from %(low)s to %(high)s.')
    minimum, maximum = (localize_separators(f"{bound:,.15g}") for bound in column.range)
    suggestion = format_numeric_input(max(values, default=0))
    arguments = {"label": _(column.label), "typed": text, "low": minimum, "high": maximum, "whole": suggestion}
    raise InputError(message % (arguments | {"unit": _(column.unit)}))


def format_numeric_input(value: float) -> str:
    """Format `value` so that `parse_numeric_input` returns it unchanged.

    Exactly three decimals would be ambiguous with a thousands separator, so a zero is appended to them.
    """
    text = np.format_float_positional(value, trim="-")
    return f"{text}0" if text[-4:-3] == "." else text
