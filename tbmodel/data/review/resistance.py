"""Recognition of unread text that shows FLQ resistance, or that a strain is not rifampicin-resistant.

Such text stops training, and gives a held patient a specific reason. It is recognised only in familiar words, so a
patient list does not depend on it: see `unread_cells.py`.
"""

import re

import pandas as pd

from tbmodel.data.lab_results.headers import is_flq_header
from tbmodel.data.lab_results.mentions import (
    FLQ_TOPICS,
    MUTATION_PATTERN,
    NEGATION_TOPICS,
    RESISTANCE_PROFILE_PATTERN,
    RESISTANCE_TOPICS,
    Topic,
    expand_signs,
    extract_drug_topics,
    extract_header_topics,
    extract_topics,
    match_regex,
    tokenise_text,
)
from tbmodel.data.parsing.parsed_table import FindingType
from tbmodel.data.review.clinical_words import has_clinical_word
from tbmodel.data.review.passive_columns import identify_column_kind, is_date
from tbmodel.data.schema.aliases import get_value_aliases
from tbmodel.data.schema.columns import RESISTANT, STANDARD_COLUMNS_BY_NAME
from tbmodel.tables.text import normalise_cell

_RESISTANT_TOKENS = {"r", "res", "у"}
_OTHER_SUBJECT_TOPICS = {Topic.RIFAMPICIN, Topic.OTHER_DRUG, Topic.RR_TB, Topic.ANY_DRUG, Topic.NOT_RR_TB}
_RIFAMPICIN_TOPICS = {Topic.RIFAMPICIN, Topic.RR_TB, Topic.RIFAMPICIN_TEST}
_RISK_FACTOR_TOPICS = {*RESISTANCE_TOPICS, Topic.PRIOR, Topic.CONTACT, Topic.XDR, Topic.GENE}
_INVERTING_TOPICS = {*NEGATION_TOPICS, Topic.SUSCEPTIBLE, Topic.NOT_RR_TB}  # in a header, these swap yes and no
_DOUBLE_NEGATION_PATTERN = re.compile(r"(?i)\b(?:not|cannot be) (?:excluded|ruled out)|\bне исключ\w*")
_ALL_DRUGS_PATTERN = re.compile(r"(?i)\b(?:all|всем|усіх|всіх|toate|tous|todos)\b")
_SHORT_TEXT_PATTERN = r"^\D{1,14}$|^[01]$"


def _parse_result(text: str) -> str | None:
    """Return the level of a result column that `text` denotes, "" for a missing value, or None."""
    return get_value_aliases(STANDARD_COLUMNS_BY_NAME["flq"]).get(normalise_cell(text))


def _is_resistant_code(text: str) -> bool:
    return _parse_result(text.rstrip("?*")) == RESISTANT


def _is_denial(text: str) -> bool:
    topics = set(extract_topics(text))
    is_negative = bool(topics & NEGATION_TOPICS) and topics <= NEGATION_TOPICS | {Topic.DETECTED}
    return normalise_cell(text) in ("0", "n", "unchecked") or is_negative


def _classify_clause(clause: str, has_other_subject: bool) -> FindingType | None:
    """Classify one clause by its own words. With `has_other_subject`, a bare "resistant" is about that subject."""
    topics = set(extract_topics(_DOUBLE_NEGATION_PATTERN.sub("", clause)))
    is_resistant = bool(topics & RESISTANCE_TOPICS or _RESISTANT_TOKENS & set(tokenise_text(clause)))
    is_negated = bool(topics & {*NEGATION_TOPICS, Topic.SUSCEPTIBLE})
    if Topic.XDR in topics or (topics & FLQ_TOPICS and is_resistant and not topics & NEGATION_TOPICS):
        return "flq"
    if topics & RESISTANCE_TOPICS and not is_negated and _ALL_DRUGS_PATTERN.search(clause):
        return "flq"
    if topics & RESISTANCE_TOPICS and not (is_negated or has_other_subject or topics & _OTHER_SUBJECT_TOPICS):
        return "flq"
    if Topic.NOT_RR_TB in topics or (Topic.RIFAMPICIN in topics and is_negated and not topics & FLQ_TOPICS):
        return "rifampicin"
    return None


def classify_text(text: str, has_other_subject: bool = False) -> FindingType | None:
    """Return what `text` shows by its own words, with "flq" in preference to "rifampicin"."""
    if re.search(MUTATION_PATTERN, text) or re.search(RESISTANCE_PROFILE_PATTERN, text):
        return "flq"
    finding_types = {_classify_clause(clause, has_other_subject) for clause in re.split(r"[;|\n]|[.,]\s", text)}
    return min(filter(None, finding_types), default=None)


def _select_flq_column_findings(texts: pd.Series, header: str) -> list[str]:
    """Return the `texts` under an FLQ `header` that are not susceptible, missing, a denial or details of the test."""
    topics = extract_header_topics(header)
    names_risk_factor = bool(topics & _RISK_FACTOR_TOPICS)
    describes_test = (
        bool(topics & {Topic.DATE, Topic.DONE, Topic.IDENTIFIER, Topic.TREATMENT}) and not names_risk_factor
    )
    if describes_test:
        return [text for text in texts[match_regex(texts, _SHORT_TEXT_PATTERN)] if _is_resistant_code(text)]
    accepts_denial = names_risk_factor and not topics & _INVERTING_TOPICS
    if not names_risk_factor:
        texts = texts[~is_date(texts)]
    return [
        text
        for text, expanded_text in zip(texts, expand_signs(list(texts)), strict=True)
        if _parse_result(expanded_text) in (RESISTANT, None) and not (accepts_denial and _is_denial(expanded_text))
    ]


def _classify_short_texts(texts: list[str], header: str) -> dict[str, FindingType]:
    """Classify codes such as "R" and "no", whose subject is in `header`."""
    topics = extract_header_topics(header)
    if topics & _RIFAMPICIN_TOPICS and not topics & {Topic.OTHER_DRUG, Topic.DONE, *_INVERTING_TOPICS}:
        pairs = zip(texts, expand_signs(texts), strict=True)
        return {text: "rifampicin" for text, code in pairs if _is_denial(code) or _parse_result(code) == "susceptible"}
    # Right, left and both, and rural and urban, also use "R".
    has_other_letters = any(len(text) == 1 and text.upper() in "BLU" for text in texts)
    is_drug_letter = len(header) == 1 and header.isalpha()
    if extract_drug_topics(header) or identify_column_kind(header) or has_other_letters or is_drug_letter:
        return {}
    return {text: "flq" for text in texts if _is_resistant_code(text)}


def classify_texts(texts: pd.Series, header: str) -> dict[str, FindingType]:
    """Return the finding type of each of the distinct, stripped `texts` under `header` that has one."""
    type_by_text = _classify_short_texts(list(texts[match_regex(texts, _SHORT_TEXT_PATTERN)]), header)
    has_other_subject = (
        bool(extract_drug_topics(header) - FLQ_TOPICS) or identify_column_kind(header) == "unrelated_test"
    )
    candidates = texts[has_clinical_word(texts)]
    patterns = candidates.str.replace(r"\d{4,}", "0", regex=True)  # texts that differ in a number are classified once
    type_by_pattern = {pattern: classify_text(pattern, has_other_subject) for pattern in patterns.unique()}
    for text, pattern in zip(candidates, patterns, strict=True):
        if finding_type := type_by_pattern[pattern]:
            type_by_text[text] = finding_type
    if is_flq_header(header):
        type_by_text |= dict.fromkeys(_select_flq_column_findings(texts, header), "flq")
    return type_by_text
