"""The selectors at the top of a page, numeric inputs, and the trade-off slider."""

import unicodedata
from contextlib import suppress
from functools import partial

import streamlit as st

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.countries import load_countries
from tbmodel.errors import InputError
from tbmodel.guideline.schema import FIRST_OPEN
from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import get_default_setting, get_example_setting, get_source_setting
from tbmodel.policies.setting import MIN_TESTED_COUNT, SOURCE_POPULATION_KEY, Setting
from tbmodel.recommendation.example_patients import ExamplePatient
from tbmodel.reporting.common.coverage import format_year_range
from tbmodel.reporting.common.formatting import format_percent
from tbmodel.reporting.common.labels import RULE_LABELS
from tbmodel.reporting.policy.policy_messages import format_supply_warning
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.tables.text import strip_accents
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import InputRequired
from tbmodel.ui.framework.session import AppContext
from tbmodel.ui.state.numeric_inputs import NUMERIC_INPUTS
from tbmodel.ui.state.selections import COUNT_SETTINGS, LOCAL_COUNTS, SOURCE_POPULATION_COUNTS


def build_model_labels(context: AppContext) -> dict[str, str]:
    """Return the display label of each bundle in the catalog, by name."""

    def format_label(name: str, bundle: Bundle) -> str:
        if name in context.state.model_store.bundles:
            name = _("Yours: %(population)s, %(version)s") % {
                "population": _(bundle.provenance.population),
                "version": name[-4:],
            }
        label_template = _("%s (simulated)") if bundle.provenance.is_simulated else _("%s (real data)")
        return label_template % name

    return {name: format_label(name, bundle) for name, bundle in context.catalog.bundles.items()}


def render_model_selector(context: AppContext) -> None:
    """Render the select box for the model."""
    selections = context.state.selections
    on_change = partial(setattr, selections, "model")
    widgets.render_selectbox("model", _("Model"), build_model_labels(context), selections.model, on_change)


def _get_sort_key(name: str) -> str:
    """Return a sort key that ignores case and Latin diacritics, so that Égypte sorts under E."""
    return unicodedata.normalize("NFC", strip_accents(name.casefold(), form="NFD"))


def _build_source_options(bundle: Bundle, setting_choice: str | None) -> dict[str, str]:
    """Return the labels of the settings that refer to the bundle's own population.

    If its country's current estimate replaces that population, the old figure appears only while a link selects it.
    """
    if not bundle.has_population:
        return {}
    options = {}
    if get_default_setting(bundle).country is None or setting_choice == SOURCE_POPULATION_KEY:
        options[SOURCE_POPULATION_KEY] = _("%(population)s: %(share)s (the model's patients)") % {
            "population": _(bundle.provenance.population),
            "share": format_percent(bundle.prevalence.value),
        }
    return options | {SOURCE_POPULATION_COUNTS: _("The same population, with new counts…")}


def _build_setting_options(bundle: Bundle, regions: dict[str, Setting], setting_choice: str | None) -> dict[str, str]:
    """Return the label of each setting by key: the source population, local counts, `regions`, then countries."""
    options = _build_source_options(bundle, setting_choice)
    options[LOCAL_COUNTS] = _("Local counts from elsewhere…") if bundle.has_population else _("Local counts…")
    for key, region in regions.items():
        assert region.prevalence is not None
        label_template = (
            _("%(region)s (the model's region): %(share)s")
            if region.is_source_region
            else _("%(region)s (your table): %(share)s")
        )
        options[key] = label_template % {"region": region.name, "share": format_percent(region.prevalence.value)}
    countries = load_countries().countries
    country_names = {code: country.get_localized_name(code) for code, country in countries.items()}
    for code, country in sorted(countries.items(), key=lambda item: _get_sort_key(country_names[item[0]])):
        options[code] = _("%(country)s (WHO, %(years)s): about %(share)s") % {
            "country": country_names[code],
            "years": format_year_range(*country.years),
            "share": format_percent(country.prevalence.value),
        }
    return options


def render_numeric_input(context: AppContext, name: str, placeholder: str | None = None) -> None:
    """Render the input `NUMERIC_INPUTS[name]`, bound to its unparsed text in the selections."""
    widgets.render_text_input(
        name, _(NUMERIC_INPUTS[name].label), context.state.selections.input_texts, name, placeholder=placeholder
    )


def render_model_only_selectors(context: AppContext) -> AdjustedModel:
    """Render the model selector alone, and return the model in its source population.

    A plan for uploaded regions needs no setting selector, because each region is a setting.
    """
    with st.container(key="choices", gap="xsmall"):
        with st.container(horizontal=True, key="context", vertical_alignment="bottom"):
            render_model_selector(context)
            display.render_macro(
                "render_text", _("Regions: %s") % context.state.uploads.files["regions"].name, "file-name"
            )
        display.render_macro("render_simulated_warning", context.bundle.provenance.is_simulated)
    return context.get_adjusted_model(get_source_setting(context.bundle))


def _format_setting_placeholder(bundle: Bundle, example: ExamplePatient | None) -> str:
    if example and (country_name := get_example_setting(bundle).name):
        return _("%s, for this example") % country_name
    return _("Where are the patients?")


def render_selectors(
    context: AppContext, with_regimen: bool = False, with_rule: bool = False, example: ExamplePatient | None = None
) -> AdjustedModel | None:
    """Render the model and setting selectors, and optionally those for the regimen and threshold rule.

    Returns the model adjusted to the setting, or None until a valid setting is selected. The country of `example`, if
    it has one, overrides the selected setting.
    """
    state = context.state
    bundle = context.bundle
    example_country = example.country if example else None
    setting_choice = example_country or state.get_setting_choice(bundle)
    with st.container(key="choices", gap="xsmall"):
        with st.container(horizontal=True, key="context"):
            render_model_selector(context)
            widgets.render_selectbox(
                "setting",
                _("Setting of this example") if example_country else _("Setting"),
                _build_setting_options(bundle, state.get_region_settings(bundle), setting_choice),
                setting_choice,
                lambda setting_key: state.selections.select_setting(setting_key, bundle),
                placeholder=_format_setting_placeholder(bundle, example),
                disabled=bool(example_country),
            )
            if with_regimen:
                regimen_labels = {FIRST_OPEN: _("The first that is open")} | {
                    key: _(regimen.name) for key, regimen in context.catalog.guideline.regimens.items()
                }
                widgets.render_selectbox(
                    "regimen", _("Planned regimen"), regimen_labels, state.selections.regimen, state.select_regimen
                )
            if with_rule or state.selections.rule not in (None, bundle.rule):
                help_text = _("Calibrated: p* = 1/(1+λ). The paper's: the best point of the optimism-corrected curve.")
                rule = state.selections.rule or bundle.rule
                on_change = partial(setattr, state.selections, "rule")
                rule_labels = {key: _(name) for key, name in RULE_LABELS.items()}
                widgets.render_selectbox("rule", _("Threshold rule"), rule_labels, rule, on_change, help=help_text)
        if setting_choice in COUNT_SETTINGS:
            with st.container(horizontal=True, vertical_alignment="bottom"):
                render_numeric_input(context, "tested", _("At least %d") % MIN_TESTED_COUNT)
                render_numeric_input(context, "resistant")
        model = None
        try:
            if setting := state.resolve_example_setting(example, bundle) if example else state.resolve_setting(bundle):
                mix = state.selections.build_local_mix() if bundle.result_prior else None
                model = context.get_adjusted_model(setting, mix=mix)
        except InputError as error:
            display.render_notice(str(error), "stop")
        display.render_macro("render_simulated_warning", bundle.provenance.is_simulated)
    return model


def render_setting_prompt(context: AppContext) -> None:
    """Render a prompt to select a setting, or to complete the local counts."""
    bundle = context.bundle
    if context.state.get_setting_choice(bundle) in COUNT_SETTINGS:
        display.render_notice(_("Give both local counts above, or choose another setting."))
        return
    display.render_notice(
        _(
            "Choose the setting above first: how common FLQ resistance is there moves the risk more than any answer "
            "does. "
            "Recent local counts are best, then your country's reports to WHO."
        )
    )
    render_setting_button(context)


def render_setting_button(context: AppContext) -> None:
    """Render a button that selects the model's default setting, if it has one."""
    bundle = context.bundle
    setting = get_default_setting(bundle)
    if setting.country:
        label = _("Use the current estimate for %s") % setting.name
    elif setting.key:
        label = _("Use the model's own population (%s)") % _(bundle.provenance.population)
    else:
        return
    select_setting = partial(context.state.selections.select_setting, setting.key, bundle)
    st.button(display.escape_markdown(label), on_click=select_setting, wrap=True)


def require_setting(context: AppContext, model: AdjustedModel | None) -> AdjustedModel:
    """Return `model`. If it is None, render the setting prompt and raise InputRequired."""
    if model is None:
        render_setting_prompt(context)
        raise InputRequired
    return model


def render_supply_warning(context: AppContext, model: AdjustedModel) -> None:
    """Render a warning if the current trade-off needs more DLM than the supply entered on the Policy page.

    The supply never changes an individual recommendation.
    """
    with suppress(InputError):
        supply_percent = context.state.selections.parse_input("supply")
        if supply_percent is not None and (
            warning := format_supply_warning(model, context.trade_off, supply_percent / 100)
        ):
            display.render_notice(warning, "warn")


def render_trade_off_slider(context: AppContext) -> None:
    """Render the trade-off slider.

    Call it in a fragment, after a result that has a `data-lambda` attribute and before the `render_trade_off` macro.
    """
    widgets.render_slider(
        "lambda",
        _("Trade-off λ"),
        MAX_TRADE_OFF,
        context.trade_off,
        context.state.selections.set_trade_off,
        0.1,
        format="%g",
    )
