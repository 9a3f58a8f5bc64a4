"""The pages, English labels, input values and selectors that the random walk uses."""

import re
from typing import NamedTuple

from tbmodel.artifacts.countries import load_countries
from tbmodel.language import _

PAGE_TITLES = {
    "": "Start",
    "patient": "Patient",
    "patient_list": "Patient list",
    "policy": "Policy",
    "plan": "Plan",
    "evidence": "Evidence",
    "validate": "Validate",
    "present": "Present",
    "xray": "X-ray",
    "own_data": "Your own data",
}
PAGES_WITH_COUNT_INPUTS = ("patient", "patient_list", "policy", "plan", "validate")
PAGES_WITH_SETTING = (*PAGES_WITH_COUNT_INPUTS, "present")
PAGES_WITH_UPLOAD = ("patient_list", "validate", "xray")

MODEL_LABELS = {
    "international": "international (",
    "moldova": "moldova (",
    "demo": "demo (",
    "demo-network": "demo-network",
}
SETTING_LABELS = {
    "own": "%(population)s: %(share)s (the model's patients)",
    "counts": "Local counts from elsewhere…",
    "own-counts": "The same population, with new counts…",
    "IND": "IND",
    "UKR": "UKR",
    "PER": "PER",
}
SETTING_LABELS_BY_MODEL = {
    "international": {key: label for key, label in SETTING_LABELS.items() if not key.startswith("own")}
    | {"counts": "Local counts…"},
    "moldova": {key: label for key, label in SETTING_LABELS.items() if key != "own"},
}
RULE_LABELS = {"calibrated": "Calibrated rule", "optimism-corrected": "Paper's rule"}
REGIMEN_LABELS = {
    "first-open": "The first that is open",
    "longer": "Longer regimen",
    "bpalm": "BPaLM",
    "bdllfxc": "BDLLfxC",
}
CHOICE_LABELS = {"FLQ": "Keep the FLQ", "DLM": "Replace the FLQ with DLM"}
CHOICE_COUNT_MESSAGE = (
    "In a longer regimen, with no FLQ result yet: keep the FLQ for %(flq)s, and replace it with DLM for %(dlm)s."
)
# The API's action -> the label of its tile on the Patient list page.
TILE_LABELS = {
    "start": "start",
    "check_first": "check first",
    "review": "consider a longer regimen",
    "change": "not eligible for the planned regimen",
    "refer": "refer to an expert committee",
}
SUSPICION_TILE_LABEL = "suspect resistance: test urgently"
NO_PLAN_TILE_LABEL = "no recommendation: see each note"
EXAMPLE_LABELS = {
    "first-episode": "Age 58, first episode",
    "treated-before": "Age 27, treated before",
    "in-india": "Age 58, first episode, in India",
    "contact": "Contact of a resistant case",
}
INTERNAL_ERROR_MESSAGE = "Something went wrong, so no result is shown. Please tell whoever runs this app."


class NumericInput(NamedTuple):
    """A text input for a number, the expander that contains it, and the values that the walk types."""

    label: str
    expander_title: str | None
    values: tuple[str, ...]


COST_EXPANDER_TITLE = "Tests against the model, in money"
TRADE_OFF_EXPANDER_TITLE = "Help me choose λ"
NUMERIC_INPUTS = {
    "tested": NumericInput("RR-TB patients tested for FLQ resistance", None, ("240", "95")),
    "resistant": NumericInput("Of those, found resistant", None, ("31", "60")),
    "caseload": NumericInput("RR-TB patients a year", None, ("500", "1250")),
    "tests": NumericInput("Rapid FLQ tests a year", None, ("40", "300")),
    "dlm_price": NumericInput("Price of a DLM course", COST_EXPANDER_TITLE, ("1200,50", "25750500")),
    "flq_price": NumericInput("Price of an FLQ course", COST_EXPANDER_TITLE, ("90", "29.16")),
    "supply": NumericInput("DLM courses for every 100 patients", TRADE_OFF_EXPANDER_TITLE, ("60", "12,5", "100")),
}
AGE_VALUES = ("8", "4,5", "27", "40", "45.5", "61")
WEIGHT_VALUES = ("14", "33,5", "52", "80")
YES_NO_OPTIONS = {"yes": "yes", "no": "no", "Unknown": ""}
# Column name -> the question's label, and the answer for each button label. The last option is the empty answer.
QUESTIONS = {
    "prior_flq": ("Over 4 weeks of an FLQ before", YES_NO_OPTIONS),
    "flq_contact": ("Contact of an FLQ-resistant case", YES_NO_OPTIONS),
    "pregnant": ("Pregnant", YES_NO_OPTIONS),
    "severe_site": ("CNS, bone, joint or miliary TB", YES_NO_OPTIONS),
    "flq": ("FLQ result", {"Resistant": "resistant", "Susceptible": "susceptible", "Not yet": ""}),
}
# The form omits these questions while they are unanswered and cannot change the plan.
CONDITIONAL_QUESTION_NAMES = {"pregnant", "severe_site"}
# Key -> the press count, and the change in the trade-off per press.
SLIDER_KEYS = {
    "ArrowRight": (3, 0.1),
    "ArrowLeft": (2, -0.1),
    "PageUp": (1, 1),
    "PageDown": (1, -1),
    "Home": (1, -10),
}
MAX_TRADE_OFF = 10
OVERSIZED_FILE_NAME = "too-large.csv"

BANNER_SELECTOR = "#screen-banner"
EXPANDER_SELECTOR = "[data-testid=stMain] summary"
PRESENT_OPTIONS_SELECTOR = ".st-key-tucked-away details"
SNAPSHOT_SCRIPT = """() => {
    const main = document.querySelector('[data-testid=stMain]');
    const findAll = selector => [...main.querySelectorAll(selector)];
    const findFirst = selector => main.querySelector(selector);
    const getOpacity = element => element ? getComputedStyle(element).opacity * getOpacity(element.parentElement) : 1;
    const parseCell = cell => Number(cell.textContent.replace('−', '-').replace(',', '.'));
    const isReady = document.querySelector('[data-test-script-state=notRunning][data-test-connection-state=CONNECTED]');
    const isLoading = Boolean(findFirst('[data-stale=true], [data-testid=stSkeleton]')) || !findFirst('.tb');
    const isCurrent = (document.body.dataset.screen ?? 'current') === 'current';
    return {
        sliderValue: findFirst('input[type=range][aria-label*="λ"]')?.getAttribute('aria-valuetext'),
        resultTradeOffs: findAll('[data-lambda]').map(element => Number(element.dataset.lambda)),
        headlines: findAll('.answer .words').map(element => element.textContent.trim()),
        choiceHeadline: findFirst('.answer.choice .words')?.textContent.trim(),
        drugs: findFirst('[data-drugs]')?.dataset.drugs,
        tileTexts: findAll('.tiles .answer').map(tile => tile.textContent),
        risk: findFirst('[data-risk]')?.dataset.risk,
        xrayScore: findFirst('[data-score]')?.dataset.score,
        dimmedFlags: findAll('.answer').map(element => getOpacity(element) < 0.5),
        firstTableRow: findAll('.beside tbody tr:first-child td').map(parseCell),
        inputValues: Object.fromEntries(findAll('input[aria-label]').map(input => [input.ariaLabel, input.value])),
        buttonGroups: findAll('[data-testid=stButtonGroup]')
            .map(group => [group.textContent, group.querySelector('[data-selected]')?.textContent]),
        hasRowRisks: findAll('.rows .chance').some(element => element.textContent.trim()),
        text: main.innerText,
        isBusy: !isReady || isLoading || !isCurrent,
        url: location.href,
    };
}"""


def get_option_text(label):
    """Return a substring of the option `label` as displayed in the active language.

    For a country code it is the country's name. Otherwise it is the longest part between the placeholders.
    """
    if country := load_countries().countries.get(label):
        return f"{country.get_localized_name(label)} ("
    literal_parts = re.split(r"%\(?\w*\)?s", _(label))
    return max(literal_parts, key=len).strip()


def get_weight_label():
    """Return the label of the weight input in the active language."""
    return f"{_('Weight')} ({_('kg')})"


def get_age_label():
    """Return the label of the age input in the active language."""
    return f"{_('Age')} ({_('years')})"
