"""Planning assumptions, from which the page's fields, the query parameters, the file and the options derive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import tomli_w

from tbmodel.data.schema.columns import Column
from tbmodel.errors import InputError, UnknownNameError, format_parameter, validate_range
from tbmodel.evaluation.knowledge_levels import KnowledgeShares
from tbmodel.language import N_, _
from tbmodel.policies.comparison import RapidTest
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.storage.toml import parse_toml

Aim = Literal["regimen", "find"]  # test to choose the drug of a longer regimen, or to detect the most resistance
AIMS: tuple[Aim, ...] = ("regimen", "find")
FORMAT_VERSION = 2  # format 2 only adds keys
MAX_FILE_BYTES = 100_000
DAYS_PER_MONTH = 365.25 / 12
MAX_MONETARY_AMOUNT = 10**12


def _define_field(
    default: float | None, label: str, maximum: float = 100, minimum: float = 0, kind: str = "number"
) -> Any:
    """Return a dataclass field whose metadata defines the assumption's Column: its kind, label and range."""
    return field(default=default, metadata={"kind": kind, "label": label, "range": (minimum, maximum)})


@dataclass(frozen=True)
class Assumptions:
    """A programme's planning inputs: see docs/plan.md. Proportions are in percent, and prices have no default."""

    caseload: int | None = _define_field(None, N_("RR-TB patients a year"), 10**7, 1, "count")
    tests: int | None = _define_field(None, N_("Rapid FLQ tests a year"), 10**7, 0, "count")
    budget: float | None = _define_field(None, N_("Or a yearly budget for tests"), MAX_MONETARY_AMOUNT)
    aim: Aim = "regimen"
    longer: float = _define_field(100, N_("Patients on a longer regimen (%)"))
    suspected: float = _define_field(0, N_("Patients with a ground for suspicion (%)"))
    suspected_resistant: float = _define_field(50, N_("Of those, FLQ-resistant (%)"))
    supply: float | None = _define_field(None, N_("DLM courses for every 100 patients"))
    sensitivity: float = _define_field(round(100 * RapidTest().sensitivity), N_("Rapid test sensitivity (%)"))
    specificity: float = _define_field(round(100 * RapidTest().specificity), N_("Rapid test specificity (%)"))
    no_result: float = _define_field(0, N_("Rapid tests with no result (%)"))
    days: float = _define_field(0, N_("Days to a rapid test's result"), 365)
    routine: float = _define_field(0, N_("Patients who get a culture result anyway (%)"))
    routine_days: float = _define_field(42, N_("Days to that culture result"), 365)
    dlm_months: float = _define_field(5.52, N_("Months in a DLM course"), 36, 1)
    flq_months: float = _define_field(18, N_("Months in an FLQ course"), 36, 1)
    dlm_price: float | None = _define_field(None, N_("Price of a DLM course"), MAX_MONETARY_AMOUNT)
    flq_price: float | None = _define_field(None, N_("Price of an FLQ course"), MAX_MONETARY_AMOUNT)
    test_price: float | None = _define_field(None, N_("Price of a rapid test"), MAX_MONETARY_AMOUNT)
    untested: float = _define_field(
        1, N_("Odds of resistance in the untested, against like patients who were tested"), 10, 0.1
    )
    lpa: float | None = _define_field(None, N_("Patients with only a line-probe assay first (%)"))
    culture: float | None = _define_field(None, N_("Patients with first-line culture results first (%)"))

    def __post_init__(self) -> None:
        if self.aim not in AIMS:
            raise UnknownNameError("aim", self.aim, AIMS)
        for name, column in NUMERIC_ASSUMPTIONS.items():
            assert column.range is not None
            _validate_number(name, getattr(self, name), *column.range, is_integer=column.kind == "count")
        KnowledgeShares.from_percentages(self.lpa, self.culture)
        if self.budget is not None and self.tests is not None:
            raise InputError(_("Give a number of tests or a budget for them, not both."))
        if self.budget is not None and not self.test_price:
            raise InputError(_("A budget needs the price of a rapid test."))

    @property
    def available_test_count(self) -> int:
        """Rapid tests per year: `tests`, or the number that `budget` buys."""
        if self.budget is not None and self.test_price:
            return int(self.budget / self.test_price + 1e-9)
        return int(self.tests or 0)

    @property
    def knowledge_shares(self) -> KnowledgeShares | None:
        """`lpa` and `culture` as fractions, or None if neither is set."""
        return KnowledgeShares.from_percentages(self.lpa, self.culture)

    @property
    def has_prices(self) -> bool:
        """Whether all three prices are set."""
        return None not in (self.dlm_price, self.flq_price, self.test_price)

    @property
    def has_example_prices(self) -> bool:
        """Whether either drug price equals that in `MOLDOVA_PRICES`."""
        return any(getattr(self, name) == MOLDOVA_PRICES[name] for name in ("dlm_price", "flq_price"))


NUMERIC_ASSUMPTIONS = {
    definition.name: Column(name=definition.name, **definition.metadata)
    for definition in fields(Assumptions)
    if definition.metadata
}
DEFAULT_ASSUMPTIONS = {definition.name: definition.default for definition in fields(Assumptions)}


def _validate_number(name: str, value: object, minimum: float, maximum: float, is_integer: bool = False) -> None:
    """Raise InputError unless `value` is None or a number in the range, and integral if `is_integer`."""
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, int | float):
        message = _("%(parameter)s must be a number; got %(value)s.")
        raise InputError(message % {"parameter": format_parameter(name), "value": repr(value)})
    validate_range(name, value, minimum, maximum)
    if is_integer and value % 1:
        message = _("%(parameter)s must be an integer; got %(value)s.")
        raise InputError(message % {"parameter": format_parameter(name), "value": value})


class DiagnosticPreset(NamedTuple):
    """The accuracy and turnaround time of a named FLQ test, as assumption values, with their source."""

    name: str
    assumption_values: dict[str, float]
    source: str


DIAGNOSTIC_PRESETS = {
    "xpert": DiagnosticPreset(
        "Xpert MTB/XDR",
        {"sensitivity": 94, "specificity": 98, "no_result": 0, "days": 0},
        N_("Xpert MTB/XDR: 94% sensitivity (PMID 34627496), in under 90 minutes. The rest is our assumption."),
    ),
    "lpa": DiagnosticPreset(
        N_("Second-line LPA"),
        {"sensitivity": 86, "specificity": 99, "no_result": 23, "days": 7},
        N_(
            "Second-line LPA: 86% sensitivity and 99% specificity (PMC7512154); in one programme 23% gave no usable "
            "result (PMC11249600). The 7 days are our assumption."
        ),
    ),
    "culture": DiagnosticPreset(
        N_("Culture-based test"),
        {"sensitivity": 100, "specificity": 100, "no_result": 0, "days": 42},
        N_("The culture-based test is the reference, and takes weeks. The 42 days are our assumption."),
    ),
}
# Drug prices are US$ per month times the default course length. The only known test price in Moldova is the culture's.
MOLDOVA_PRICES = {"dlm_price": round(307.62 * 5.52, 2), "flq_price": round(4.86 * 18, 2), "test_price": 51.0}
MOLDOVA_EXAMPLE = (
    MOLDOVA_PRICES | DIAGNOSTIC_PRESETS["culture"].assumption_values | {"dlm_months": 5.52, "flq_months": 18}
)


def validate_assumption_names(names: Iterable[str], parameter: str = "assumptions") -> None:
    """Raise UnknownNameError, attributed to `parameter`, for the first of `names` that is not an assumption."""
    for name in names:
        if name not in DEFAULT_ASSUMPTIONS:
            raise UnknownNameError(parameter, name, DEFAULT_ASSUMPTIONS)


def build_assumptions(values: Mapping[str, Any]) -> Assumptions:
    """Build Assumptions from `values`, where None selects the default. Raise InputError for an invalid entry."""
    validate_assumption_names(values)
    return Assumptions(**{name: value for name, value in values.items() if value is not None})


def serialize_assumptions(assumptions: Assumptions, trade_off: float) -> str:
    """Return the TOML assumptions file. Defaults are written too, so that a later release cannot change the plan."""
    header = {"tbmodel": "assumptions", "format": FORMAT_VERSION, "lambda": trade_off}
    values = {name: value for name, value in vars(assumptions).items() if value is not None}
    return tomli_w.dumps(header | values)


def parse_assumptions(content: bytes, name: str) -> tuple[Assumptions, float | None]:
    """Parse the assumptions file `name`. Return the assumptions, and λ if it is stored. Raise InputError if invalid."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(_("%s is not a file of assumptions.") % name)
    values = parse_toml(content, name)
    if not values or values.pop("tbmodel", "assumptions") != "assumptions":
        raise InputError(_("%s is not a file of assumptions.") % name)
    if values.pop("format", FORMAT_VERSION) not in range(1, FORMAT_VERSION + 1):
        raise InputError(_("%s is too new for this release. Upgrade tbmodel.") % name)
    trade_off = values.pop("lambda", None)
    _validate_number("lambda", trade_off, 0, MAX_TRADE_OFF)
    return build_assumptions(values), trade_off
