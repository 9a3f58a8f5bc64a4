"""String normalisation for matching headers, cell values and ids."""

import re
import unicodedata
from typing import Literal

# Lower-case Cyrillic letters, mapped to the Latin letters that they resemble in either case.
CYRILLIC_TO_LATIN = str.maketrans("авеорсухмнткі", "abeopcyxmhtki")

_COMBINING_MARKS = re.compile(r"[\u0300-\u036f]+")
_LATIN_COMBINING_MARKS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")


def strip_accents(text: str, *, form: Literal["NFD", "NFKD"] = "NFKD", latin_only: bool = True) -> str:
    """Decompose lower-case `text` to the Unicode normal form `form` and remove its combining accents.

    With `latin_only`, only accents on a-z are removed, because the marks of Cyrillic and Indic scripts distinguish
    letters. The result is not recomposed.
    """
    pattern = _LATIN_COMBINING_MARKS if latin_only else _COMBINING_MARKS
    return pattern.sub("", unicodedata.normalize(form, text))


def normalise_cell(text: str) -> str:
    """Return the comparison key of a cell: `text` without case, Latin accents, whitespace or punctuation.

    Meaningful signs are preserved, so "-1", "1.5", "1-12", "<15", "HIV+", "HIV-" and the uncertain "S?" stay distinct.
    """
    key = strip_accents(text.casefold()).strip()
    key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)  # "1.0" equals "1"
    key = re.sub(r"(?<=\d)[\s_/:–—-]+(?=\d)", "~", key)  # "1-12" differs from "11-2"
    return re.sub(r"[\s_/()\[\]:;'’\"\u200b\ufeff]|(?<!\d)[.,]|[.,](?!\d)|(?<=.)[-–—](?=.)", "", key)


def normalise_name(text: str) -> str:
    """Return the comparison key of a header or name: `normalise_cell(text)` without a trailing "?" or "*"."""
    return re.sub(r"(?<=\w)[?*]+$", "", normalise_cell(text))
