"""A vectorised search for words about drugs, resistance or contraindications.

A text without one is not thereby safe. The search only puts texts first in a review, and disqualifies a value that
would otherwise pass as a name or an address.
"""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow.compute

from tbmodel.data.lab_results.mentions import (
    FLQ_TOPICS,
    MUTATION_PATTERN,
    RESISTANCE_PROFILE_PATTERN,
    RESISTANCE_TOPICS,
    Topic,
    fold_text,
    list_keywords,
    match_regex,
)
from tbmodel.data.schema.medicines import MEDICINE_KEYWORDS

# Keywords that are also names, parts of addresses, or letters in a code.
_HOMONYMS = {
    "lev",
    "gati",
    "rif",
    "риф",
    "sus",
    "cap",
    "kan",
    "pas",
    "eth",
    "eto",
    "tee",
    "tle",
    "cip",
    "kana*",
    "amika*",
}
_SHORT_KEYWORDS = {"fq", "фх"}
_MIN_KEYWORD_LENGTH = 3
ALLERGY_KEYWORDS = [
    "allerg*",
    "alerg*",
    "аллерг*",
    "алерг*",
    "intol*",
    "непереносим*",
    "anaphyla*",
    "contraindic*",
    "противопоказ*",
]
_CONDITION_KEYWORDS = [
    "pregnan*",
    "беремен*",
    "вагітн*",
    "gravid*",
    "embaraz*",
    "enceinte",
    "qtc",
    "qtcf",
    "anaemi*",
    "anemi*",
    "анеми*",
    "infant",
]
RESISTANCE_KEYWORDS = list_keywords({*RESISTANCE_TOPICS, Topic.XDR, Topic.GENE})
_CLINICAL_KEYWORDS = [
    *RESISTANCE_KEYWORDS,
    *list_keywords({*FLQ_TOPICS, Topic.OTHER_DRUG, Topic.RIFAMPICIN, Topic.NOT_RR_TB, Topic.SUSCEPTIBLE, Topic.MTB}),
    *(keyword for level in ("efavirenz", "zidovudine") for keyword in MEDICINE_KEYWORDS[level].split()),
    *ALLERGY_KEYWORDS,
    *_CONDITION_KEYWORDS,
]
_HISTORY_KEYWORDS = [
    *list_keywords({Topic.RR_TB, Topic.SECOND_LINE}),
    *("bpal*", "regimen*", "fail*", "mono*", "режим*", "моно*", "fracaso", "echec", "esec"),
]
_RESULT_CODE_PATTERN = r"^\+|(?:^|\PL)(?:r|res|ds|rif|риф|у)(?:$|\PL)"


@cache
def _build_keyword_pattern(keywords: tuple[str, ...]) -> str:
    """Return an RE2 pattern for `keywords`. It has few Unicode classes, since RE2 compiles each anew on every call."""
    alternatives = [
        fold_text(keyword).replace("_", r"[\s./_-]+")
        for keyword in keywords
        if keyword in _SHORT_KEYWORDS or (len(keyword) >= _MIN_KEYWORD_LENGTH and keyword not in _HOMONYMS)
    ]
    words = "|".join(keyword for keyword in alternatives if not keyword.endswith("*"))
    stems = "|".join(keyword.removesuffix("*") for keyword in alternatives if keyword.endswith("*"))
    return rf"(?:^|\PL)(?:(?:{words})(?:$|\PL)|{stems})".replace("*", r"\S*")


def has_keyword(texts: pd.Series, keywords: list[str], *other_patterns: str) -> np.ndarray:
    """Return a mask of the `texts` that have one of `keywords` as a whole word, or match one of `other_patterns`.

    `keywords` must include both whole words and stems, which end in "*".
    """
    folded = pyarrow.compute.utf8_lower(pyarrow.compute.utf8_normalize(pyarrow.array(texts, "large_string"), "NFKD"))
    folded = pyarrow.compute.replace_substring_regex(folded, r"[\p{Mn}\p{Cf}]", "")
    return match_regex(folded, "|".join([_build_keyword_pattern(tuple(keywords)), *other_patterns]))


def has_clinical_word(texts: pd.Series) -> np.ndarray:
    """Return a mask of the `texts` that mention a drug, a resistance, a mutation, an allergy or a contraindication."""
    return has_keyword(texts, _CLINICAL_KEYWORDS, MUTATION_PATTERN, RESISTANCE_PROFILE_PATTERN)


def is_suspicious_text(texts: pd.Series) -> np.ndarray:
    """Return a mask of the `texts` that have a clinical word, a result's code, or a word about earlier treatment."""
    return has_clinical_word(texts) | has_keyword(texts, _HISTORY_KEYWORDS, _RESULT_CODE_PATTERN)
