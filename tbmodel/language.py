"""Language selection, and the interface to `tbmodel.locales` that the rest of the package imports."""

from collections.abc import Iterator
from contextlib import contextmanager

from tbmodel.errors import UnknownNameError
from tbmodel.locales.catalogs import (
    ENGLISH,
    LOCALES_ENV_VAR,
    PLACEHOLDER_PATTERN,
    find_catalog_files,
    get_locale,
    is_valid_translation,
    read_catalog,
)
from tbmodel.locales.context import get_language, override_language, register_language_resolver, set_language
from tbmodel.locales.number_format import format_count, localize_separators
from tbmodel.locales.translation import N_, TranslatedString, _, ngettext

__all__ = [
    "ENGLISH",
    "LOCALES_ENV_VAR",
    "N_",
    "PLACEHOLDER_PATTERN",
    "TranslatedString",
    "_",
    "find_catalog_files",
    "format_count",
    "get_language",
    "get_locale",
    "is_valid_translation",
    "list_languages",
    "localize_separators",
    "match_language",
    "ngettext",
    "read_catalog",
    "register_language_resolver",
    "set_language",
    "speaking",
]


def list_languages() -> list[str]:
    """Return the available language codes: English, then the others in alphabetical order."""
    return [ENGLISH, *sorted(find_catalog_files().keys() - {ENGLISH})]


def match_language(tag: str | None) -> str | None:
    """Return the available language code that best matches `tag`, such as "ru" for "ru-MD", or None."""
    requested_code = (tag or "").replace("-", "_").lower()
    base_code = requested_code.partition("_")[0]
    available_codes = {code.lower(): code for code in list_languages()}
    return available_codes.get(requested_code) or available_codes.get(base_code)


@contextmanager
def speaking(tag: str | None) -> Iterator[None]:
    """Activate a language inside the `with` block.

    Parameters
    ----------
    tag : str or None
        Language tag, such as "ru" or "ru-MD". None keeps the active language.

    Raises
    ------
    UnknownNameError
        If no available language matches `tag`.
    """
    code = match_language(tag) if tag else get_language()
    if code is None:
        raise UnknownNameError("language", tag, list_languages())
    with override_language(code):
        yield
