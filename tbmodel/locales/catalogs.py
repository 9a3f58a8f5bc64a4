"""Discovery, validation and compilation of the gettext catalogs.

Each language is one `.po` file, read on first use. Files in the directory `TBMODEL_LOCALES` override the shipped ones.
Babel is imported inside the functions, so that English output never loads it.
"""

import io
import os
import re
from functools import cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from babel import Locale
    from babel.messages import Catalog, Message

ENGLISH = "en"
LOCALES_DIRECTORY = Path(__file__).parent
LOCALES_ENV_VAR = "TBMODEL_LOCALES"
PLACEHOLDER_PATTERN = re.compile(r"%(?:\((\w+)\))?([+]?(?:\.\d+)?[sdfgr%])")  # groups: name, conversion
_MARKUP_PATTERN = re.compile(r"</?\w[^>]*>?|\*\*|\]\(")


class _MessageSignature(NamedTuple):
    """The parts of a message that its translations must preserve."""

    named_placeholders: set[tuple[str, str]]
    positional_conversions: list[str]
    has_unescaped_percent: bool
    markup: list[str]


def find_catalog_files() -> dict[str, Path]:
    """Return the path of each `.po` file by language code, such as "ru" or "pt_BR"."""
    directories = [LOCALES_DIRECTORY]
    if override_directory := os.environ.get(LOCALES_ENV_VAR):
        directories.append(Path(override_directory))
    return {path.stem: path for directory in directories for path in sorted(directory.glob("*.po"))}


@cache
def get_locale(code: str) -> Locale:
    """Return the Babel locale of `code`, or the English locale if Babel has none."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(code)
    except UnknownLocaleError, ValueError:
        return Locale(ENGLISH)


def _parse_signature(text: str) -> _MessageSignature:
    placeholders = [(name, conversion) for name, conversion in PLACEHOLDER_PATTERN.findall(text) if conversion != "%"]
    is_format_string = bool(placeholders) or "%%" in text
    return _MessageSignature(
        named_placeholders={(name, conversion) for name, conversion in placeholders if name},
        positional_conversions=[conversion for name, conversion in placeholders if not name],
        has_unescaped_percent=is_format_string and "%" in PLACEHOLDER_PATTERN.sub("", text),
        markup=sorted(_MARKUP_PATTERN.findall(text)),
    )


def is_valid_translation(message: Message) -> bool:
    """Return whether `message` is not fuzzy, and every plural form has the placeholders and markup of the source."""
    source = message.id[-1] if message.pluralizable else message.id
    forms = message.string if message.pluralizable else [message.string]
    if message.fuzzy or not forms:
        return False
    expected_signature = _parse_signature(str(source))
    return all(form and _parse_signature(str(form)) == expected_signature for form in forms)


def read_catalog(code: str) -> Catalog:
    """Parse the `.po` file of the language `code`. Raise KeyError if there is none."""
    from babel.messages.pofile import read_po

    with find_catalog_files()[code].open("rb") as stream:
        return read_po(stream, locale=get_locale(code))


@cache
def load_translations(code: str) -> NullTranslations:
    """Compile the catalog of the language `code` in memory.

    An invalid translation falls back to English, because formatting it would raise an error or omit a value.
    """
    if code not in find_catalog_files():
        return NullTranslations()
    from babel.messages.mofile import write_mo

    catalog = read_catalog(code)
    invalid_ids = [message.id for message in catalog if message.id and not is_valid_translation(message)]
    for message_id in invalid_ids:
        catalog.delete(message_id)
    buffer = io.BytesIO()
    write_mo(buffer, catalog)
    buffer.seek(0)
    return GNUTranslations(buffer)
