"""The gettext functions. Mark whole sentences with them, and use named placeholders: %(name)s."""

import re
from collections.abc import Mapping
from typing import Any

from tbmodel.locales.catalogs import ENGLISH, PLACEHOLDER_PATTERN, load_translations
from tbmodel.locales.context import get_language
from tbmodel.locales.number_format import localize_separators


class TranslatedString(str):
    """A translated message whose `%` operator formats %f and %g with the active language's decimal separator."""

    def __mod__(self, values: Any) -> str:
        positional_values = iter(values if isinstance(values, tuple) else (values,))

        def format_placeholder(match: re.Match) -> str:
            name, conversion = match.groups()
            if conversion == "%":
                return "%"
            value = values[name] if name and isinstance(values, Mapping) else next(positional_values)
            text = f"%{conversion}" % (value,)
            return localize_separators(text) if conversion[-1] in "fg" else text

        return PLACEHOLDER_PATTERN.sub(format_placeholder, self)


def _(message: str) -> str:
    """Translate `message` to the active language. Text with no translation, such as a custom label, is unchanged."""
    code = get_language()
    if code == ENGLISH or not message:
        return message
    return TranslatedString(load_translations(code).gettext(message))


def ngettext(singular: str, plural: str, count: int) -> str:
    """Translate a message into the active language's plural form for `count`."""
    code = get_language()
    if code == ENGLISH:
        return singular if count == 1 else plural
    return TranslatedString(load_translations(code).ngettext(singular, plural, int(count)))


def N_(message: str) -> str:
    """Mark the constant `message` for extraction and return it unchanged. Translate it with `_` when it is rendered."""
    return message
