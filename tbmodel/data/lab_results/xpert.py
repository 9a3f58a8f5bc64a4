"""Parser of GeneXpert result text, such as "MTB DETECTED LOW|Rif Resistance NOT DETECTED", in each input language."""

import re

from tbmodel.data.lab_results.mentions import (
    RESULT_COLUMN_BY_TOPIC,
    Topic,
    extract_topics,
    find_other_drug_column,
    tokenise_text,
)
from tbmodel.data.schema.columns import NO_RESULT, RESISTANT, SUSCEPTIBLE

MTB_KEY = "mtb"
OTHER_DRUG_KEY = "other"
# Each token is encoded as one symbol, so that the grammar of a clause is a regular expression.
_SYMBOL_BY_TOPIC = dict.fromkeys((*RESULT_COLUMN_BY_TOPIC, Topic.OTHER_DRUG), "X") | {
    Topic.MTB: "M",
    Topic.LEVEL: "L",
    Topic.RESISTANCE: "R",
    Topic.RESISTANT: "A",
    Topic.SUSCEPTIBLE: "S",
    Topic.DETECTED: "D",
    Topic.UNDETECTED: "U",
    Topic.NEGATION: "N",
    Topic.NO_RESULT: "I",
}
_DRUG_RESISTANCE_PATTERN = "L?(?:X[RA]|[RA]X)"
_RESULT_BY_CLAUSE_PATTERN = {
    rf"{_DRUG_RESISTANCE_PATTERN}(?:ND|U)|N{_DRUG_RESISTANCE_PATTERN}D|XS": SUSCEPTIBLE,
    rf"(?:{_DRUG_RESISTANCE_PATTERN}|X)I": NO_RESULT,
    rf"{_DRUG_RESISTANCE_PATTERN}D|XA": RESISTANT,
    "ML*(?:ND|U)": NO_RESULT,
    "ML*DL*": "",
}


def _match_clause(symbols: str) -> tuple[str, str] | None:
    """Return the clause at the start of `symbols` and its result, or None if no pattern matches."""
    for pattern, result in _RESULT_BY_CLAUSE_PATTERN.items():
        if match := re.match(pattern, symbols):
            return match[0], result
    return None


def parse_xpert_result(cell: str) -> dict[str, str] | None:
    """Return the results in `cell` by standard column name, `MTB_KEY` or `OTHER_DRUG_KEY`.

    The value of `MTB_KEY` is "" if MTB was detected and `NO_RESULT` if not. A resistant result overrides any other
    for the same key. Returns None unless every token belongs to a clause.
    """
    if re.search(r"[?*#\d]", cell):
        return None
    results: dict[str, str] = {}
    for segment in re.split(r"[;|,\n]", cell):
        token_topics = zip(tokenise_text(segment), extract_topics(segment), strict=True)
        tokens = [token for token, topic in token_topics if topic != Topic.FILLER]
        topics = [topic for topic in extract_topics(segment) if topic != Topic.FILLER]
        symbols = "".join(_SYMBOL_BY_TOPIC.get(topic, "?") for topic in topics)
        offset = 0
        while offset < len(symbols):
            match = _match_clause(symbols[offset:])
            if match is None:
                return None
            clause, result = match
            if "X" in clause:
                drug_index = offset + clause.index("X")
                key = (
                    RESULT_COLUMN_BY_TOPIC.get(topics[drug_index])
                    or find_other_drug_column(tokens[drug_index])
                    or OTHER_DRUG_KEY
                )
            else:
                key = MTB_KEY
            if results.get(key) != RESISTANT:
                results[key] = result
            offset += len(clause)
    return results or None
