"""Recognition of cells that cannot hold a result: dates, and values that fit a kind of passive_columns.toml."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import Topic, extract_header_topics, fold_text, match_regex
from tbmodel.data.review.clinical_words import has_clinical_word
from tbmodel.data.schema.aliases import MISSING_VALUE_ALIASES, NO_MEASUREMENT_ALIASES
from tbmodel.storage.toml import read_toml
from tbmodel.tables.text import normalise_cell

_VOCABULARY = read_toml(Path(__file__).with_suffix(".toml"))
_VALUE_PATTERNS: Mapping[str, str] = _VOCABULARY["values"]
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|янв|фев|мар|апр|ма[йя]|июн|июл|авг|сен|окт|ноя|дек)\pL*\.?"
)
_DATE_PATTERN = (
    rf"(?i)^((19|20)\d\d[./-]{_DAY}[./-]{_DAY}|{_DAY}[./-]{_DAY}[./-](19|20)?\d\d"
    rf"|{_DAY}[ ./-]{_MONTH_NAME}[ ./,-]+(19|20)?\d\d|{_MONTH_NAME} {_DAY},? (19|20)\d\d)"
    r"([ T]\d\d?:[\d:.+Z-]+( ?[ap]m)?)?$"
)
_DATE_NUMBER_PATTERN = r"^\d{5,8}(\.\d+)?$"  # a date only under a date's header
_MAX_PLACEHOLDER_LENGTH = 20


def _compile_keywords(keywords: str) -> re.Pattern[str]:
    return re.compile("|".join(fold_text(keywords).replace("*", r"\w*").split()))


_QUALIFIER_PATTERN = _compile_keywords(_VOCABULARY["qualifiers"])
_PATTERN_BY_KIND = {kind: _compile_keywords(keywords) for kind, keywords in _VOCABULARY["kinds"].items()}


def identify_column_kind(header: str) -> str | None:
    """Return the kind of column that `header` names, or None unless every one of its words is known."""
    spaced_header = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).replace("№", " no ").replace("#", " no ")
    words = re.findall(r"[^\W\d_]+", fold_text(spaced_header))
    patterns = (_QUALIFIER_PATTERN, *_PATTERN_BY_KIND.values())
    if not all(any(pattern.fullmatch(word) for pattern in patterns) for word in words):
        return None
    return next((kind for kind, pattern in _PATTERN_BY_KIND.items() if any(map(pattern.fullmatch, words))), None)


def is_date(texts: pd.Series, header: str = "") -> np.ndarray:
    """Return a mask of the stripped `texts` that are one whole date, with or without a time."""
    is_date_column = Topic.DATE in extract_header_topics(header)
    return match_regex(texts, f"{_DATE_PATTERN}|{_DATE_NUMBER_PATTERN}" if is_date_column else _DATE_PATTERN)


def fits_kind(texts: pd.Series, kind: str) -> np.ndarray:
    """Return a mask of the stripped `texts` that have the form of `kind` and no clinical word."""
    single_spaced_texts = texts.str.replace("[\t\n\r \xa0\u202f]+", " ", regex=True)
    is_fitting = match_regex(single_spaced_texts, f"(?i)^(?:{_VALUE_PATTERNS[kind]})$")
    return is_fitting if kind in ("phone", "unrelated_test") else is_fitting & ~has_clinical_word(texts)


def find_passive_texts(texts: pd.Series, header: str) -> np.ndarray:
    """Return a mask of the stripped, non-empty `texts` under `header` that need no review."""
    is_passive = is_date(texts, header)
    kind = identify_column_kind(header)
    if kind:
        is_passive |= fits_kind(texts, kind)
    if kind or Topic.DATE in extract_header_topics(header):
        placeholders = MISSING_VALUE_ALIASES | NO_MEASUREMENT_ALIASES | {"none"}
        indices = np.flatnonzero(~is_passive & (texts.str.len() <= _MAX_PLACEHOLDER_LENGTH))
        is_passive[indices] = [normalise_cell(text) in placeholders for text in texts.iloc[indices]]
    return is_passive
