"""Decimal and thousands separators of the active language."""

from functools import cache

from tbmodel.locales.catalogs import ENGLISH, get_locale
from tbmodel.locales.context import get_language


@cache
def _build_separator_table(code: str) -> dict[int, str]:
    from babel.numbers import get_decimal_symbol, get_group_symbol

    locale = get_locale(code)
    return str.maketrans({".": get_decimal_symbol(locale), ",": get_group_symbol(locale)})


def localize_separators(text: str) -> str:
    """Replace "." and "," in `text`, which holds formatted numbers, with the active language's separators."""
    code = get_language()
    if code == ENGLISH:
        return text
    return text.translate(_build_separator_table(code))


def format_count(count: float) -> str:
    """Format `count` as a whole number with the active language's thousands separator."""
    return localize_separators(f"{count:,.0f}")
