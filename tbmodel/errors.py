"""Exceptions that are reported to the user, and helpers that name a parameter in the caller's spelling."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from tbmodel.locales.translation import _

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_REPORTED_FIELDS = 3
_option_names: ContextVar[Mapping[str, str]] = ContextVar("option_names")


class TbModelError(Exception):
    """Base class of the errors that are reported as a message, without a traceback."""


class InputError(TbModelError):
    """An input file, column map or parameter is invalid."""


class AmbiguousInputError(InputError):
    """A table has columns or codes that cannot be parsed without an entry in the column map."""


class UnknownNameError(InputError):
    """A parameter holds a name that is not among its valid names."""

    def __init__(self, parameter: str, name: object, valid_names: Iterable[str]) -> None:
        message = _('Unknown name "%(name)s" in %(parameter)s; expected one of: %(names)s.')
        super().__init__(
            message % {"name": name, "parameter": format_parameter(parameter), "names": ", ".join(valid_names)}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the formatted message, so that the error can cross a process boundary."""
        return BaseException.__new__, (type(self), *self.args)


class BundleError(TbModelError):
    """A stored model or study is missing, corrupted or modified, or has an unsupported format version."""


class DependencyError(TbModelError):
    """An installed library lacks an attribute that tbmodel relies on."""


class TrainingError(TbModelError):
    """The register has insufficient data to fit a model."""


@contextmanager
def use_option_names(option_names: Mapping[str, str]) -> Iterator[None]:
    """Make `format_parameter` use `option_names`, such as {"trade_off": "--lambda"}, inside the `with` block."""
    token = _option_names.set(option_names)
    try:
        yield
    finally:
        _option_names.reset(token)


def format_parameter(parameter: str) -> str:
    """Return the running command's option for the Python name `parameter`, or else that name in backticks."""
    return _option_names.get({}).get(parameter, f"`{parameter}`")


def _format_value(value: object) -> str:
    """Format `value` as it would be typed, with a decimal point in every language."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return repr(value) if isinstance(value, str) else str(value)


def _is_in_range(value: Any, minimum: float, maximum: float) -> bool:
    try:
        return bool(minimum <= value <= maximum and value != math.inf)
    except TypeError:
        return False


def validate_range(parameter: str, value: object, minimum: float, maximum: float = math.inf) -> None:
    """Raise InputError unless `value` is None or a finite number in [`minimum`, `maximum`].

    `parameter` is the Python name of the parameter that holds `value`.
    """
    if value is None or _is_in_range(value, minimum, maximum):
        return
    if maximum == math.inf:
        message = _("%(parameter)s must be a finite number of at least %(minimum)s; got %(value)s.")
    else:
        message = _("%(parameter)s must be in [%(minimum)s, %(maximum)s]; got %(value)s.")
    fields = {
        "parameter": format_parameter(parameter),
        "minimum": _format_value(minimum),
        "maximum": _format_value(maximum),
        "value": _format_value(value),
    }
    raise InputError(message % fields)


def format_validation_error(error: ValidationError) -> str:
    """Format the first `MAX_REPORTED_FIELDS` entries of `error` as "field.path: message", separated by semicolons."""
    entries = []
    for detail in error.errors()[:MAX_REPORTED_FIELDS]:
        field_path = ".".join(map(str, detail["loc"]))
        message = detail["msg"].removeprefix("Value error, ")
        entries.append(": ".join(part for part in (field_path, message) if part))
    return "; ".join(entries)
