"""Conversion between session state and URL query parameters.

The URL carries every selection and no patient data: only known names and parsed numbers are written to it.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tbmodel.data.mapping.source_systems import SOURCE_SYSTEMS
from tbmodel.errors import InputError
from tbmodel.evaluation.performance import THRESHOLD_RULES
from tbmodel.guideline.schema import FIRST_OPEN
from tbmodel.language import match_language
from tbmodel.model.drug_results import RESULT_METHODS
from tbmodel.planning.assumptions import AIMS
from tbmodel.policies.region_settings import REGION_KEY_PREFIX, resolve_setting
from tbmodel.policies.setting import SOURCE_POPULATION_KEY
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.ui.state.app_config import ModelCatalog
from tbmodel.ui.state.numeric_inputs import PLANNING_INPUTS, format_numeric_input, parse_numeric_input
from tbmodel.ui.state.selections import COUNT_SETTINGS, LOCAL_COUNTS, SOURCE_POPULATION_COUNTS, Selections
from tbmodel.ui.state.session_state import SessionState

type QueryParams = Mapping[str, Sequence[str]]
UPLOAD_MARKER = "uploaded"  # a URL cannot carry the file, so the receiving session reports that it is missing
NO_SELECTION = "none"  # an explicitly empty selection; omitting the parameter would restore the default
DEFAULT_AIM = AIMS[0]


def _encode_setting(state: SessionState, catalog: ModelCatalog) -> str | None:
    """Return the `setting` parameter: the resolved key, or the bare choice if its counts are missing or invalid."""
    bundle = catalog.bundles[state.selections.model]
    with suppress(InputError):
        if setting := state.resolve_setting(bundle):
            return setting.key
    if setting_choice := state.get_setting_choice(bundle):
        return setting_choice
    return NO_SELECTION if catalog.default_setting else None


def encode_query_params(state: SessionState, catalog: ModelCatalog) -> dict[str, list[str]]:
    """Return the query parameters that restore the selections of `state`. Invalid numeric inputs are omitted."""
    selections = state.selections
    values = {
        "language": selections.language,
        "model": selections.model,
        "setting": _encode_setting(state, catalog),
        "lambda": None if selections.trade_off is None else f"{selections.trade_off:g}",
        "rule": selections.rule,
        "regimen": None if selections.regimen == catalog.default_regimen else selections.regimen,
        "example": None if state.patient.is_edited else state.patient.example_name,
        "show": selections.presented_example,
        "columns": state.uploads.source_system or None,
        "regions": UPLOAD_MARKER if "regions" in state.uploads.files else None,
        "reading": "yes" if state.xray.was_signed_in else None,
        "method": selections.result_method or None,
        "aim": None if selections.aim == DEFAULT_AIM else selections.aim,
    }
    for column in PLANNING_INPUTS:
        with suppress(InputError):
            if (number := selections.parse_input(column.name)) is not None:
                values[column.name] = format_numeric_input(number)
    query_params = {name: [value] for name, value in values.items() if value is not None}
    if selections.compared_models is not None:
        query_params["compare"] = list(selections.compared_models) or [NO_SELECTION]
    return query_params


def _decode_setting(selections: Selections, text: str, catalog: ModelCatalog) -> None:
    """Apply the `setting` parameter `text` to `selections`. Raises InputError if it is invalid."""
    if text == NO_SELECTION:
        return
    bundle = catalog.bundles[selections.model]
    if text == SOURCE_POPULATION_COUNTS:
        resolve_setting(SOURCE_POPULATION_KEY, bundle)  # raises if the bundle has no population
    setting_choice = text if text in COUNT_SETTINGS else resolve_setting(text, bundle).key
    if "/" in setting_choice and not setting_choice.startswith(REGION_KEY_PREFIX):
        source_prefix, _separator, counts = setting_choice.rpartition(":")
        resistant_text, tested_text = counts.split("/")
        selections.input_texts["resistant"] = resistant_text
        selections.input_texts["tested"] = tested_text
        setting_choice = SOURCE_POPULATION_COUNTS if source_prefix else LOCAL_COUNTS
    selections.select_setting(setting_choice, bundle)


def decode_query_params(query_params: QueryParams, catalog: ModelCatalog) -> tuple[SessionState, list[str]]:
    """Create a session from `query_params`, using the defaults of `catalog` for missing or invalid parameters.

    Returns the state and the names of the parameters that could not be restored.
    """
    last_values = {name: values[-1] for name, values in query_params.items() if values}
    invalid_names = []

    def parse_option(name: str, options: Collection[str]) -> Any:
        if name in last_values and last_values[name] not in options:
            invalid_names.append(name)
            return None
        return last_values.get(name)

    setting_text = last_values.get("setting", catalog.default_setting or NO_SELECTION)
    selections = Selections(
        model=parse_option("model", catalog.bundles) or catalog.find_default_model(setting_text),
        regimen=parse_option("regimen", (FIRST_OPEN, *catalog.guideline.regimens)) or catalog.default_regimen,
        language=match_language(last_values.get("language")),
        rule=parse_option("rule", THRESHOLD_RULES),
        result_method=parse_option("method", RESULT_METHODS),
        presented_example=parse_option("show", EXAMPLE_PATIENTS),
    )
    state = SessionState(selections)
    state.uploads.source_system = parse_option("columns", SOURCE_SYSTEMS) or ""
    state.xray.was_signed_in = "reading" in last_values
    selections.aim = parse_option("aim", AIMS) or DEFAULT_AIM
    state.reset_patient(parse_option("example", EXAMPLE_PATIENTS))
    try:
        _decode_setting(selections, setting_text, catalog)
    except InputError:
        invalid_names.append("setting")
    if selections.source_population and "model" in invalid_names:
        # The URL refers to the source population of the missing model, not to that of the fallback model.
        selections.setting_choice = None
        selections.source_population = None
    if "lambda" in last_values:
        with suppress(ValueError):
            trade_off = float(last_values["lambda"])
            if 0 <= trade_off <= MAX_TRADE_OFF:
                selections.set_trade_off(trade_off)
        if selections.trade_off is None:
            invalid_names.append("lambda")
    for column in PLANNING_INPUTS:
        try:
            if (number := parse_numeric_input(last_values.get(column.name, ""), column)) is not None:
                selections.input_texts[column.name] = format_numeric_input(number)
        except InputError:
            invalid_names.append(column.name)
    if "language" in last_values and selections.language is None:
        invalid_names.append("language")
    if "regions" in last_values:
        invalid_names.append("regions")
    if "compare" in query_params:
        requested_models = set(query_params["compare"])
        selections.compared_models = tuple(name for name in catalog.bundles if name in requested_models)
        if requested_models - {*selections.compared_models, NO_SELECTION}:
            invalid_names.append("compare")
    return state, invalid_names


def reset_stale_selections(selections: Selections, catalog: ModelCatalog) -> list[str]:
    """Reset the model and regimen to their defaults if `catalog` no longer has them, and return the removed names.

    This is the only change to the selections that no user action causes.
    """
    stale_names = []
    if selections.model not in catalog.bundles:
        stale_names.append(selections.model)
        selections.model = catalog.find_default_model()
    if selections.regimen not in (FIRST_OPEN, *catalog.guideline.regimens):
        stale_names.append(selections.regimen)
        selections.regimen = catalog.default_regimen
    return stale_names
