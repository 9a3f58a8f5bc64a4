"""A reference model of one session, with expected results from the Python API. It shares no code with the pages."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

import tbmodel

DEFAULT_TRADE_OFF = 2.0
DEFAULT_REGIMEN = "first-open"
POPULATION_BY_MODEL = {"international": None, "moldova": "Moldova", "demo": "simulated", "demo-network": "simulated"}
COMMON_ANSWERS = {
    "xpert_rif": "resistant",
    "prior_flq": "no",
    "flq_contact": "no",
    "tb_site": "pulmonary",
    "severe_site": "no",
    "prior_regimen_drugs": "no",
    "medicines": "no",
    "allergies": "no",
}
NEW_PATIENT_ANSWERS = COMMON_ANSWERS | {
    "age": "58",
    "sex": "female",
    "weight": "61",
    "pregnant": "no",
    "breastfeeding": "no",
    "declines_contraception": "no",
    "previously_treated": "no",
    "treatment_history": "new",
    "incarcerated": "no",
    "living_conditions": "satisfactory",
}
RELAPSE_PATIENT_ANSWERS = COMMON_ANSWERS | {
    "age": "27",
    "sex": "male",
    "weight": "58",
    "previously_treated": "yes",
    "treatment_history": "relapse",
    "incarcerated": "yes",
    "living_conditions": "unsatisfactory",
}
EXAMPLE_ANSWERS = {
    "first-episode": NEW_PATIENT_ANSWERS,
    "treated-before": RELAPSE_PATIENT_ANSWERS,
    "in-india": NEW_PATIENT_ANSWERS,
    "contact": NEW_PATIENT_ANSWERS | {"flq_contact": "yes"},
}
COUNT_INPUT_NAMES = {"resistant", "tested"}
COUNT_SETTING_TEMPLATES = {"counts": "{resistant}/{tested}", "own-counts": "own:{resistant}/{tested}"}

load_cached_bundle = cache(tbmodel.load)


@cache
def get_expected_verdict(model, register_path, trade_off, setting, rule):
    """Return the API's validation verdict for `model` on the register."""
    return tbmodel.validate(load_cached_bundle(model), register_path, trade_off, setting=setting, rule=rule)["verdict"]


@cache
def get_expected_xray_score(image_path):
    """Return the API's score for the image."""
    from tbmodel.api import xray

    return xray.predict(image_path).score[0]


def parse_number(text):
    """Parse `text`, which has a decimal point or a decimal comma."""
    return float(text.replace(",", "."))


def normalize_number(text):
    """Format the number in `text` as the query string does."""
    return f"{parse_number(text):.15g}"


@dataclass
class ExpectedState:
    """The selections and inputs of one session. None means that the user has not made the selection."""

    language: str = "en"
    page_history: list[str] = field(default_factory=lambda: ["patient"])
    model: str = "international"
    setting_option: str | None = None  # "own", "counts", "own-counts" or a country code
    setting_population: str | None = None  # the model's population when `setting_option` was selected
    trade_off: float | None = None
    rule: str | None = None
    regimen: str = DEFAULT_REGIMEN
    example: str | None = None  # on the Patient page
    presented_example: str | None = None  # on the Present page
    numeric_inputs: dict[str, str] = field(default_factory=dict)  # the text as typed
    answers: dict[str, str] = field(default_factory=dict)
    uploads: dict[str, Path] = field(default_factory=dict)  # by page name

    @property
    def page_name(self):
        """The URL path of the current page."""
        return self.page_history[-1]

    @property
    def bundle(self):
        """The selected model's bundle."""
        return load_cached_bundle(self.model)

    @property
    def effective_trade_off(self):
        """The selected trade-off, or the default."""
        return DEFAULT_TRADE_OFF if self.trade_off is None else self.trade_off

    @property
    def is_patient_edited(self):
        """Whether the answers differ from the example's, or from an empty form if there is no example."""
        nonempty_answers = {name: answer for name, answer in self.answers.items() if answer}
        return nonempty_answers != EXAMPLE_ANSWERS.get(self.example, {})

    @property
    def valid_setting_option(self):
        """`setting_option`, or None if it refers to the population of a previously selected model."""
        has_population_changed = self.setting_population != POPULATION_BY_MODEL[self.model]
        if self.setting_option in ("own", "own-counts") and has_population_changed:
            return None
        return self.setting_option

    @property
    def selected_setting(self):
        """The API's `setting` argument for the user's selection, or None if the selection is incomplete."""
        if self.valid_setting_option not in COUNT_SETTING_TEMPLATES:
            return self.valid_setting_option
        if not self.numeric_inputs.keys() >= COUNT_INPUT_NAMES:
            return None
        return COUNT_SETTING_TEMPLATES[self.setting_option].format(**self.numeric_inputs)

    @property
    def active_example(self):
        """The example patient on the current page, or None."""
        return {"patient": self.example, "present": self.presented_example}.get(self.page_name)

    @property
    def example_setting(self):
        """The setting of an example patient if the user has selected none."""
        return "own" if POPULATION_BY_MODEL[self.model] == "simulated" else "MDA"

    @property
    def effective_setting(self):
        """`selected_setting`, unless the active example overrides it or supplies a default."""
        if self.active_example == "in-india":
            return "IND"
        if self.active_example and not self.valid_setting_option:
            return self.example_setting
        return self.selected_setting

    @property
    def planning_inputs(self):
        """`numeric_inputs` without the setting's counts."""
        return {name: text for name, text in self.numeric_inputs.items() if name not in COUNT_INPUT_NAMES}

    @property
    def query_params(self):
        """The query parameters that the URL must have."""
        params = {
            "language": None if self.language == "en" else self.language,
            "model": self.model,
            "setting": self.selected_setting or self.valid_setting_option,
            "lambda": None if self.trade_off is None else f"{self.trade_off:g}",
            "rule": self.rule,
            "regimen": None if self.regimen == DEFAULT_REGIMEN else self.regimen,
            "example": None if self.is_patient_edited else self.example,
            "show": self.presented_example,
        }
        params |= {name: normalize_number(text) for name, text in self.planning_inputs.items()}
        return {name: value for name, value in params.items() if value}

    def reset_patient(self, example):
        """Replace the answers with those of `example`, or clear them if it is None."""
        self.example = example
        self.answers = dict(EXAMPLE_ANSWERS.get(example, {}))

    def reset_session(self):
        """Discard everything that the URL does not encode, as a reload or a server restart does."""
        self.reset_patient(None if self.is_patient_edited else self.example)
        self.uploads.clear()
        self.numeric_inputs = {name: normalize_number(text) for name, text in self.numeric_inputs.items()}
        if self.setting_option not in COUNT_SETTING_TEMPLATES or not self.selected_setting:
            self.numeric_inputs = self.planning_inputs
        self.setting_option = self.valid_setting_option

    def predict_patients(self, patients):
        """Return the API's prediction table for `patients`, a path or a DataFrame."""
        regimen = "longer" if self.page_name == "present" else self.regimen
        options = {"setting": self.effective_setting or self.example_setting, "rule": self.rule, "regimen": regimen}
        return tbmodel.predict(self.bundle, patients, self.effective_trade_off, **options)

    def predict_current_patient(self):
        """Return the prediction row of the patient on the current page."""
        answers = EXAMPLE_ANSWERS[self.presented_example] if self.page_name == "present" else self.answers
        # Without an `xpert_rif` column, the API would take RR-TB as confirmed.
        patients = pd.DataFrame([{"id": "1", "age": "", "xpert_rif": ""} | answers])
        return self.predict_patients(patients).iloc[0]

    def has_advice(self):
        """Return whether the page displays advice for the current patient."""
        prediction = self.predict_current_patient()
        plan_uses_risk = prediction.status == "ok" and prediction.regimen == "Longer regimen"
        needs_setting = plan_uses_risk and not self.effective_setting
        return prediction.status != "needs_review" and not needs_setting

    def compute_policy(self):
        """Return the policy headline and the table of outcomes per 100 patients."""
        notices = []
        supply = parse_number(self.numeric_inputs.get("supply", "100"))
        options = {"setting": self.effective_setting, "rule": self.rule, "supply": supply, "notify": notices.append}
        table = tbmodel.policy(self.bundle, self.effective_trade_off, **options)
        headline = notices[0].split(": ", 1)[1]
        return headline, table

    def compute_plan(self):
        """Return the API's plan for `planning_inputs`."""
        assumptions = {name: parse_number(text) for name, text in self.planning_inputs.items()}
        return tbmodel.plan(
            self.bundle, self.effective_trade_off, setting=self.effective_setting, assumptions=assumptions
        )
