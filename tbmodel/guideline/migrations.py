"""Migrations of a clinical file from formats 1 and 2. Each keeps the programme's wording, and adds no dose."""

from copy import deepcopy
from typing import Any, Literal

from pydantic import BaseModel, Field

from tbmodel.data.schema.medicines import identify_drugs
from tbmodel.guideline.regimens import RESULT_BY_STEP_KEY
from tbmodel.guideline.rules import GuidelineEntry
from tbmodel.language import N_, _

_FLQ_DRUGS = ["levofloxacin", "moxifloxacin"]
_DRUGS_BY_CAUTION_GROUP = {"FLQ": _FLQ_DRUGS, "DLM": ["delamanid"]}
_TomlTable = dict[str, Any]
_SECOND_LINE_DRUGS = ["bedaquiline", "clofazimine", "cycloserine", "delamanid", "linezolid", "pretomanid"]
# A step of format 2 listed every drug that its text offers. For each such list in the file shipped then: the drugs
# that are alternatives to the others, and so are not given with them.
_ALTERNATIVES_BY_DRUG_LIST = {
    "levofloxacin moxifloxacin bedaquiline linezolid clofazimine cycloserine": ["moxifloxacin"],
    "bedaquiline linezolid clofazimine cycloserine delamanid": ["delamanid"],
    "bedaquiline linezolid pyrazinamide moxifloxacin levofloxacin clofazimine delamanid": [
        "levofloxacin",
        "clofazimine",
        "delamanid",
    ],
    "bedaquiline levofloxacin moxifloxacin clofazimine pyrazinamide ethambutol isoniazid ethionamide linezolid": [
        "moxifloxacin",
        "ethionamide",
    ],
}


class _RegimenV1(GuidelineEntry, frozen=True):
    """A regimen table of format 1. Field names are its TOML keys."""

    name: str
    advises: bool = False  # whether the regimen involves the choice between an FLQ and DLM
    youngest: float = 0  # minimum age in years; 0 for no limit
    unknown: str
    resistant: str


class _GuidelineV1(GuidelineEntry, frozen=True):
    """A clinical file of format 1. Field names are its TOML keys."""

    date: str
    review: str
    send_sample: str
    suspect: str
    who_for: str
    sources: str
    regimens: dict[str, _RegimenV1] = Field(min_length=1)
    cautions: dict[Literal["FLQ", "DLM"], list[str]] = Field(min_length=2)


class _StepOutline(BaseModel):
    drugs: list[str] = []


class _RegimenOutline(BaseModel):
    unknown: _StepOutline | None = None
    susceptible: _StepOutline | None = None
    resistant: _StepOutline | None = None
    replaced: _StepOutline | None = None
    suspected: _StepOutline | None = None


class _Format2Outline(BaseModel):
    """The parts of a format 2 file that its migration reads. The rest is validated afterwards."""

    drugs: list[str]
    default_regimen: str
    regimens: dict[str, _RegimenOutline]


def is_format_1(document: _TomlTable) -> bool:
    """Return whether `document` lacks both `format` and `edition`, which later formats require."""
    return "format" not in document and "edition" not in document


def migrate_format_1(document: _TomlTable, default_document: _TomlTable) -> _TomlTable:
    """Convert `document` to the current format, with its own text and the rules of the shipped `default_document`.

    Raise pydantic's ValidationError if `document` is not a valid format 1 file.
    """
    old_guideline = _GuidelineV1.model_validate(document)
    default_regimens = default_document["regimens"]
    # The shipped regimens keep their order of preference, and the programme's custom regimens follow.
    keys = [key for key in default_regimens | old_guideline.regimens if key in old_guideline.regimens]
    cautions = {}
    for group, texts in old_guideline.cautions.items():
        for number, text in enumerate(texts, start=1):
            caution = _build_cited_text(f"{group}: {text}", drugs=_DRUGS_BY_CAUTION_GROUP[group])
            cautions[f"{group.lower()}-{number}"] = caution
    return old_guideline.model_dump() | {
        "format": 3,
        "avoid": default_document["avoid"],
        "edition": default_document["edition"],
        "default_regimen": next(iter(old_guideline.regimens)),
        "drugs": default_document["drugs"],
        "regimens": {key: _migrate_regimen(key, old_guideline.regimens[key], default_regimens) for key in keys},
        "cautions": cautions,
    }


def migrate_format_2(document: _TomlTable, default_document: _TomlTable) -> _TomlTable:
    """Convert `document` to the current format, adding the shipped rules that rule out a drug."""
    document = deepcopy(document)
    _Format2Outline.model_validate(document)
    for key, regimen in document["regimens"].items():
        regimen["avoid"] = default_document["regimens"].get(key, {}).get("avoid", [])
        for step in (regimen[step_key] for step_key in RESULT_BY_STEP_KEY if step_key in regimen):
            drugs = step.get("drugs", [])
            alternatives = _ALTERNATIVES_BY_DRUG_LIST.get(" ".join(drugs), [])
            step["drugs"] = [drug for drug in drugs if drug not in alternatives]
            step["also_offers"] = alternatives if drugs else _SECOND_LINE_DRUGS
    drugs = list(dict.fromkeys([*document["drugs"], *default_document["drugs"]]))
    return document | {"format": 3, "drugs": drugs, "avoid": default_document["avoid"]}


def _build_cited_text(text: str, **fields: Any) -> _TomlTable:
    """Return a table of `text` and `fields`, attributed to the programme's file and marked as unchecked."""
    return {"text": text, "source": N_("the programme's clinical file"), "checked": False, **fields}


def _migrate_regimen(key: str, old_regimen: _RegimenV1, default_regimens: _TomlTable) -> _TomlTable:
    """Convert one regimen. A shipped regimen inherits the shipped rules; any other always gives CHECK_FIRST."""
    template = default_regimens["longer"] if old_regimen.advises else default_regimens.get(key)
    if template is None:
        template = {
            "susceptible": _build_cited_text(
                N_("Go on with the regimen."), also_offers=[*_FLQ_DRUGS, *_SECOND_LINE_DRUGS]
            )
        }
    regimen: _TomlTable = template | {"name": old_regimen.name, "also_called": []}
    if key not in default_regimens:
        notice = _build_cited_text(N_("The clinical file gives no rules of eligibility for this regimen."))
        regimen |= {"check_always": notice, "length": "", "remark": None}
    if not old_regimen.advises:
        regimen |= {"replaced": None, "suspected": None}

    rules = list(regimen.get("not_for", []))
    if min_age := old_regimen.youngest:
        age_rule = _build_cited_text(_("Not for patients under %g.") % min_age, under_age=min_age)
        rules = [age_rule, *(rule for rule in rules if "under_age" not in rule)]

    for result, text in {"unknown": old_regimen.unknown, "resistant": old_regimen.resistant}.items():
        if not text.strip():
            continue
        excludes_all = any(rule.get("results") == [result] and "answer" not in rule for rule in rules)
        if excludes_all:  # the text replaces that of the exclusion rule
            rules = [rule for rule in rules if rule.get("results") != [result]]
            rules.append(_build_cited_text(text, results=[result]))
        elif old_regimen.advises and result == "unknown":  # in format 1 this text was a remark, not an instruction
            regimen["remark"] = _build_cited_text(text)
        else:
            # The drugs of a programme's own regimen are not known, so any ruled-out second-line drug excludes it.
            default_step = {"also_offers": [*(_FLQ_DRUGS if result == "unknown" else []), *_SECOND_LINE_DRUGS]}
            regimen[result] = (
                _replace_step_text(regimen[result], text)
                if result in regimen
                else default_step | _build_cited_text(text)
            )
    return regimen | {"not_for": rules}


def _replace_step_text(shipped_step: _TomlTable, text: str) -> _TomlTable:
    """Return `shipped_step` with the programme's `text`, falling back to itself if that names a ruled-out drug."""
    first_option = {key: value for key, value in shipped_step.items() if key != "otherwise"}
    further_drugs = identify_drugs(text).intersection(_SECOND_LINE_DRUGS).difference(shipped_step["drugs"])
    otherwise = [first_option, *shipped_step.get("otherwise", [])]
    return shipped_step | _build_cited_text(text, also_offers=sorted(further_drugs), otherwise=otherwise)
