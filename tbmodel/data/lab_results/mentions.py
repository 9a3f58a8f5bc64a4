"""Keyword matching that assigns topics to headers and cells. The keywords are in mentions.toml."""

import re
from enum import StrEnum, auto
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute

from tbmodel.data.schema.columns import DRUG_RESULT_COLUMNS
from tbmodel.data.schema.medicines import DRUG_KEYWORDS, identify_drugs
from tbmodel.storage.toml import read_toml
from tbmodel.tables.text import CYRILLIC_TO_LATIN, strip_accents


class Topic(StrEnum):
    """The category of a token. Each value except `UNKNOWN` is a key of mentions.toml."""

    OFX = auto()
    LFX = auto()
    MFX = auto()
    FLQ = auto()
    OTHER_FLQ = auto()
    GENE = auto()
    SECOND_LINE = auto()
    XDR = auto()
    RIFAMPICIN = auto()
    RR_TB = auto()
    NOT_RR_TB = auto()
    OTHER_DRUG = auto()
    RESISTANT = auto()
    RESISTANCE = auto()
    SUSCEPTIBLE = auto()
    DETECTED = auto()
    UNDETECTED = auto()
    POSITIVE = auto()
    NEGATIVE = auto()
    NEGATION = auto()
    YES = auto()
    NO_RESULT = auto()
    MTB = auto()
    LEVEL = auto()
    RIFAMPICIN_TEST = auto()
    TEST = auto()
    ABOUT_TEST = auto()
    DONE = auto()
    ANY_DRUG = auto()
    FILLER = auto()
    PRIOR = auto()
    TREATMENT = auto()
    CONTACT = auto()
    DATE = auto()
    IDENTIFIER = auto()
    NAME = auto()
    UNKNOWN = auto()


RESULT_COLUMN_BY_TOPIC = {
    Topic.OFX: "ofx",
    Topic.LFX: "lfx",
    Topic.MFX: "mfx",
    Topic.FLQ: "flq",
    Topic.RIFAMPICIN: "xpert_rif",
}
FLQ_TOPICS = frozenset({Topic.OFX, Topic.LFX, Topic.MFX, Topic.FLQ, Topic.OTHER_FLQ, Topic.GENE})
DRUG_TOPICS = FLQ_TOPICS | {Topic.RIFAMPICIN, Topic.OTHER_DRUG}
RESISTANCE_TOPICS = frozenset({Topic.RESISTANT, Topic.RESISTANCE})
NEGATION_TOPICS = frozenset({Topic.NEGATION, Topic.NEGATIVE, Topic.UNDETECTED})

# Substitutions at the resistance codons of gyrA and gyrB, such as D94G or Asp94Gly.
MUTATION_PATTERN = (
    r"(?i)\b(?:[gads]|gly|ala|ser|asp|[net]|asn|glu|thr)(?:88|89|90|91|94|446|461|499|500|501|504)(?:[a-z]|[a-z]{3})\b"
)
# A laboratory's shorthand for resistance that includes an FLQ, such as "HRSEOf" or "H R Lf".
RESISTANCE_PROFILE_PATTERN = r"(?i)\bh\W*r(?:\W*(?:[sez]|km|am|cm|eto|pas|cs))*\W*(?:ofx?|lfx?|mfx?)"
YEAR_PATTERN = r"(?<!\d)(19|20)\d\d(?!\d)"  # text that contains a year may refer to an earlier episode
# Tokenising drops digits and signs, so "2 ряда", "RIF-" and "МБТ (+)" are first rewritten as words.
_SECOND_LINE_PATTERN = r"(?:2|ii|іі)[^ ]{0,4}[ -](?:ряд|line|ligne)[a-zа-я]*|linia (?:a )?(?:2|ii)"
_SIGN_PATTERN = re.compile(r"(?<=[^\W\d_])(?:\s*\(([+-])\)|([+-])(?=$|[\s,;./)])|\s+([+-])$)")
_TOKEN_BY_SIGN = {"+": "positive", "-": "negative"}
_INVISIBLE_CHARACTER_PATTERN = re.compile(r"[\u200b\u00ad\ufeff]")
_ABBREVIATION_PATTERN = re.compile(r"(?i)flq|fq(?![nls]\b)|[lmo]fx|lvx|mox\b|gyr[ab]|фх(?!н)|second.line")
_CASE_OR_SCRIPT_BOUNDARY_PATTERN = re.compile(
    r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=[А-я]{2})"
)
# в and н resemble Latin letters only in upper case, as in ids. Keyword matching leaves them unchanged.
_KEYWORD_HOMOGLYPHS = {code: latin for code, latin in CYRILLIC_TO_LATIN.items() if chr(code) not in "вн"}


def fold_text(text: str) -> str:
    """Lower-case `text`, and remove accents of any script and invisible characters."""
    return _INVISIBLE_CHARACTER_PATTERN.sub("", strip_accents(text.lower(), latin_only=False))


_KEYWORDS = [
    (fold_text(keyword), Topic(topic))
    for topic, keywords in read_toml(Path(__file__).with_suffix(".toml")).items()
    for keyword in keywords.split()
]
_KEYWORDS += [
    (fold_text(keyword), Topic.OTHER_DRUG) for drug in DRUG_RESULT_COLUMNS for keyword in DRUG_KEYWORDS[drug].split()
]
_TOPIC_BY_EXACT_KEYWORD = {keyword: topic for keyword, topic in reversed(_KEYWORDS) if "*" not in keyword}
_WILDCARD_KEYWORDS = [(keyword, topic) for keyword, topic in _KEYWORDS if "*" in keyword]
# Group n of this pattern is _WILDCARD_KEYWORDS[n - 1].
_WILDCARD_PATTERN = re.compile("|".join(f"({keyword.replace('*', '.*')})" for keyword, _topic in _WILDCARD_KEYWORDS))
_PHRASES = [keyword.replace("_", " ").replace("*", "[a-z]*") for keyword, _topic in _KEYWORDS if "_" in keyword]
_PHRASE_PATTERN = re.compile(rf"\b(?:{'|'.join(_PHRASES)})\b")


def _classify_token(token: str) -> Topic:
    """Return the topic of the first keyword that matches `token`, preferring exact matches to wildcards."""
    if token not in _TOPIC_BY_EXACT_KEYWORD and re.search("[a-z]", token):
        token = token.translate(_KEYWORD_HOMOGLYPHS)  # a Latin word may be typed partly in Cyrillic
    if token in _TOPIC_BY_EXACT_KEYWORD:
        return _TOPIC_BY_EXACT_KEYWORD[token]
    match = _WILDCARD_PATTERN.fullmatch(token)
    if match is None:
        return Topic.UNKNOWN
    _keyword, topic = _WILDCARD_KEYWORDS[(match.lastindex or 1) - 1]
    return topic


def tokenise_text(text: str) -> list[str]:
    """Split `text` into lower-case alphabetic tokens. A known phrase becomes one token, joined by underscores."""
    text = re.sub(_SECOND_LINE_PATTERN, " second line ", fold_text(text))
    text = _SIGN_PATTERN.sub(lambda match: f" {_TOKEN_BY_SIGN[match[match.lastindex or 0]]} ", text)
    text = " ".join(re.findall(r"[^\W\d_]+", text))
    return _PHRASE_PATTERN.sub(lambda match: match[0].replace(" ", "_"), text).split()


def expand_signs(cells: list[str]) -> list[str]:
    """Replace the cells "+" and "-" with "positive" and "negative" if `cells` contains a "+".

    In a column with no plus sign, a dash denotes an empty cell and is left unchanged.
    """
    signs = [cell.strip().replace("–", "-").replace("−", "-") for cell in cells]
    if "+" not in signs:
        return cells
    return [_TOKEN_BY_SIGN.get(sign, cell) for sign, cell in zip(signs, cells, strict=True)]


def extract_topics(text: str) -> list[Topic]:
    """Return the topic of each token of `text`, in order."""
    return [_classify_token(token) for token in tokenise_text(text)]


def extract_header_topics(header: str) -> set[Topic]:
    """Return the topics of `header`, also splitting concatenated words such as "prevLfxUse" or "resflq".

    The split is discarded if it adds unknown tokens and contains no drug or XDR keyword.
    """
    split_header = _CASE_OR_SCRIPT_BOUNDARY_PATTERN.sub(" ", _ABBREVIATION_PATTERN.sub(r" \g<0> ", header))
    topics = extract_topics(header)
    split_topics = extract_topics(split_header)
    adds_unknown_tokens = split_topics.count(Topic.UNKNOWN) > topics.count(Topic.UNKNOWN)
    if adds_unknown_tokens and not set(split_topics) & (DRUG_TOPICS | {Topic.XDR}):
        return set(topics)
    return set(split_topics)


def extract_drug_topics(header: str) -> set[Topic]:
    """Return the drugs in the most specific part of `header` that names any: one for "LPA (Rif/Inh) - Inh"."""
    last_segment = header.rpartition(" - ")[2]
    if extract_header_topics(last_segment) == {Topic.MTB}:
        return set()
    for text in (re.sub(r"\(.*?\)", " ", last_segment), last_segment, header):
        if drug_topics := extract_header_topics(text) & DRUG_TOPICS:
            return drug_topics
    return set()


def find_other_drug_column(text: str) -> str | None:
    """Return the result or mutation column of the one drug, other than rifampicin or an FLQ, that `text` names."""
    for segment in (text.rpartition(" - ")[2], text):
        tokens = [token for token in tokenise_text(segment) if _classify_token(token) in DRUG_TOPICS]
        names = {token if token in ("katg", "inha") else _find_result_name(token) for token in tokens}
        if names:
            return names.pop() if len(names) == 1 else None
    return None


def _find_result_name(token: str) -> str | None:
    drugs = identify_drugs(token) & DRUG_RESULT_COLUMNS.keys()
    return DRUG_RESULT_COLUMNS[drugs.pop()].name if drugs else None


def match_regex(cells: pd.Series | pyarrow.Array, pattern: str) -> np.ndarray:
    """Return a boolean mask of the `cells` that contain `pattern`, using RE2, which pandas would not select here."""
    mask = pyarrow.compute.match_substring_regex(pyarrow.array(cells, pyarrow.large_string()), pattern)
    return np.asarray(mask, bool)


def list_keywords(topics: set[Topic]) -> list[str]:
    """Return the keywords of `topics`, with "*" for any letters and "_" for a space."""
    return [keyword for keyword, topic in _KEYWORDS if topic in topics]
