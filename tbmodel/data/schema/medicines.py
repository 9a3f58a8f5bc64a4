"""Recognition of medicine names in free text, from the vocabulary in medicines.toml."""

import re
from collections.abc import Mapping
from pathlib import Path

from tbmodel.data.schema.columns import ALLERGIES, FLQ_DRUGS, OTHER_MEDICINE, UNRECOGNISED_MEDICINE, Column
from tbmodel.language import N_
from tbmodel.storage.toml import read_toml
from tbmodel.tables.text import strip_accents

_VOCABULARY = read_toml(Path(__file__).with_suffix(".toml"))
DRUG_KEYWORDS: dict[str, str] = _VOCABULARY["drugs"]  # drug → space-separated keywords
MEDICINE_KEYWORDS: dict[str, str] = _VOCABULARY["medicines"]  # level of the `medicines` column → keywords
# What a form shows for each group of medicines. Any other level is its own label.
MEDICINE_LABELS = {
    "protease inhibitor": N_("ritonavir, or a boosted protease inhibitor"),
    "rifamycin": N_("rifampicin, or another rifamycin"),
    "inducing anticonvulsant": N_("carbamazepine, phenytoin or phenobarbital"),
    "serotonergic": N_("a serotonergic drug, such as an antidepressant"),
    "antacid or mineral": N_("an antacid, iron, zinc or calcium"),
}
_DOSE_PATTERN = re.compile(r"\d+(?:mg|g|ml|мг)?")


def _fold_text(text: str) -> str:
    return strip_accents(text.lower(), latin_only=False)


def _compile_keywords(keywords: str) -> re.Pattern[str]:
    return re.compile("|".join(_fold_text(keywords).replace("*", r"\w*").split()))


_DRUG_PATTERNS = {drug: _compile_keywords(keywords) for drug, keywords in DRUG_KEYWORDS.items()}
_MEDICINE_PATTERNS = {level: _compile_keywords(keywords) for level, keywords in MEDICINE_KEYWORDS.items()}
_FLQ_CLASS_PATTERN = _compile_keywords(_VOCABULARY["drug_classes"]["fluoroquinolone"])
_FILLER_PATTERN = _compile_keywords(_VOCABULARY["filler"])
_NONE_PATTERN = _compile_keywords(_VOCABULARY["none"])
_DENIAL_FILLER_PATTERN = _compile_keywords(_VOCABULARY["denial_filler"])


def _tokenise_names(text: str) -> list[str]:
    """Split `text` into lower-case words. The suffix of a boosted drug, as in "LPV/r", becomes "ritonavir"."""
    text = re.sub(r"(?<=\w{3})/r\b", " ritonavir", _fold_text(text))
    text = re.sub(r"(?<=[^\W\d_]{3})(?=\d)|(?<=3tc)(?=[^\W\d_])", " ", text)  # "EFV600", "TDF3TCEFV"
    return re.findall(r"[^\W_]+", text)


def _is_denial(tokens: list[str]) -> bool:
    remaining_tokens = [token for token in tokens if not _DENIAL_FILLER_PATTERN.fullmatch(token)]
    return bool(remaining_tokens) and all(token == "0" or _NONE_PATTERN.fullmatch(token) for token in remaining_tokens)


def _match_token(token: str, patterns: Mapping[str, re.Pattern[str]]) -> str | None:
    return next((name for name, pattern in patterns.items() if pattern.fullmatch(token)), None)


def identify_drugs(text: str) -> set[str]:
    """Return the TB drugs that `text` names, by their standard English names."""
    return {drug for token in _tokenise_names(text) if (drug := _match_token(token, _DRUG_PATTERNS))}


def _classify_token(token: str, column: Column) -> tuple[str, ...]:
    """Return the levels of `column`, which is `medicines` or `allergies`, that one word stands for."""
    drug = _match_token(token, _DRUG_PATTERNS)
    medicine = _match_token(token, _MEDICINE_PATTERNS)
    if drug in FLQ_DRUGS or _FLQ_CLASS_PATTERN.fullmatch(token):
        # Taking an FLQ is no interaction, but it may be a ground to suspect resistance, so it needs a check.
        return FLQ_DRUGS if column == ALLERGIES else (UNRECOGNISED_MEDICINE,)
    for level in (drug, medicine):
        if level in column.levels:
            return (level,)
    return (OTHER_MEDICINE,) if drug or medicine else (UNRECOGNISED_MEDICINE,)


def identify_levels(text: str, column: Column) -> set[str]:
    """Return the levels of the list `column` that `text` names: none for a denial, such as "none" or "NKDA".

    Any word that is not in the vocabulary adds UNRECOGNISED_MEDICINE, so that it is never taken as harmless.
    """
    levels = {level for level in column.levels if " " in level and level in text.lower()}
    for level in levels:
        text = text.lower().replace(level, " ")
    tokens = [token for token in _tokenise_names(text) if not _FILLER_PATTERN.fullmatch(token)]
    # "Allergies not known" and "not reported" mean unknown, unlike "no known allergies".
    is_uncertain = re.search(r"(?i)\?|\bnot (?:known|reported)|\bnon connu|\bno conocid", text)
    if not levels and not is_uncertain and _is_denial(tokens):
        return set()
    for token in tokens:
        if not _DOSE_PATTERN.fullmatch(token):
            levels.update(_classify_token(token, column))
    return levels or {UNRECOGNISED_MEDICINE}


def list_selectable_levels(column: Column) -> tuple[str, ...]:
    """Return the levels of the list `column` that a form offers."""
    return tuple(level for level in column.levels if level != UNRECOGNISED_MEDICINE)
