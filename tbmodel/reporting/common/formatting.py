"""Locale-aware formatting of numbers, percentages, intervals and dates."""

import datetime
from collections.abc import Iterable, Sequence

from babel.dates import format_date

from tbmodel.language import ENGLISH, _, get_language, get_locale, localize_separators
from tbmodel.stats.intervals import Estimate


def join_sentences(sentences: Iterable[str]) -> str:
    """Join the non-empty `sentences` with spaces."""
    return " ".join(sentence for sentence in sentences if sentence)


def format_number(value: float, digits: int = 2, signed: bool = False) -> str:
    """Format `value` with `digits` decimals and localized separators; `signed` prefixes a positive result with "+"."""
    rounded = round(value, digits) + 0.0  # adding 0.0 turns -0.0 into 0.0
    sign = "+" if signed and rounded else ""
    return localize_separators(f"{rounded:{sign},.{digits}f}").replace("-", "−")


def format_full_precision(value: float) -> str:
    """Format `value` with up to 15 significant digits and localized separators."""
    return localize_separators(f"{value:,.15g}")


def format_compact_number(value: float) -> str:
    """Format `value` with up to six significant digits, as `%g` does in a translated message."""
    return localize_separators(f"{value:g}")


def capitalize_first(text: str) -> str:
    """Upper-case the first character of `text` and, unlike `str.capitalize`, leave the rest unchanged."""
    return text[:1].upper() + text[1:]


def format_long_date(date: datetime.date) -> str:
    """Format `date` as ISO 8601 in English, and in the locale's long format in any other language."""
    return date.isoformat() if get_language() == ENGLISH else format_date(date, "long", get_locale(get_language()))


def format_short_date(date: datetime.date) -> str:
    """Format `date` with an abbreviated month name, such as "8 Feb 2027", which no date order can confuse."""
    return format_date(date, "d MMM y", get_locale(get_language()))


def format_range(low: str, high: str) -> str:
    """Join two formatted bounds with the translated "to"."""
    return _("%(low)s to %(high)s") % {"low": low, "high": high}


def format_estimate(estimate: Sequence[float], digits: int = 2, scale: float = 1, signed: bool = False) -> str:
    """Format the `(value, low, high)` triple `estimate`, multiplied by `scale`, as "value (low to high)"."""
    value, low, high = (format_number(part * scale, digits, signed) for part in estimate)
    return f"{value} ({format_range(low, high)})"


def add_percent_sign(number_text: str) -> str:
    """Localize `number_text` and add the percent sign at the current locale's position."""
    if get_language() == ENGLISH:
        return f"{number_text}%"
    pattern = get_locale(get_language()).percent_formats[None]
    return pattern.prefix[0] + localize_separators(number_text) + pattern.suffix[0]


def format_percent(proportion: float, digits: int = 0) -> str:
    """Format `proportion` as a percentage with `digits` decimals.

    A proportion strictly between 0 and 1 is never rounded to 0% or 100%, which would read as impossible or certain: it
    is formatted as a bound, such as "<1%" or ">99%".
    """
    resolution = 10.0**-digits
    if 0 < 100 * proportion < resolution / 2:
        return "<" + add_percent_sign(f"{resolution:g}")
    if 100 - resolution / 2 <= 100 * proportion < 100:
        return ">" + add_percent_sign(f"{100 - resolution:g}")
    return add_percent_sign(f"{100 * proportion:.{digits}f}")


def format_percent_estimate(estimate: Estimate) -> str:
    """Format a proportion and its interval in whole percentages, as in "12% (8% to 17%)"."""
    interval = format_range(format_percent(estimate.low), format_percent(estimate.high))
    return f"{format_percent(estimate.value)} ({interval})"


def find_distinguishing_precision(risk: float, threshold: float) -> int:
    """Return the fewest decimals at which `risk` and `threshold` format as different percentages, capped at 2."""
    for digits in range(2):
        if format_percent(risk, digits) != format_percent(threshold, digits):
            return digits
    return 2


def _format_closed_range(start: float, end: float) -> str:
    if start == end:
        return format_compact_number(start)
    return format_range(format_compact_number(start), format_compact_number(end))


def format_ranges(ranges: Sequence[tuple[float, float]]) -> str:
    """Format `(start, end)` pairs as a list such as "1 to 3, 5", or "nowhere" if `ranges` is empty."""
    separator = "; " if localize_separators(".") == "," else ", "
    return separator.join(_format_closed_range(start, end) for start, end in ranges) or _("nowhere")
