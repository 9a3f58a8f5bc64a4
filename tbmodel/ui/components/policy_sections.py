"""The Policy page's collapsible sections. Each renders only while it is expanded."""

from functools import partial

import pandas as pd
import streamlit as st

from tbmodel.language import N_, _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.comparison import PolicyComparison, ProgrammeResources, compare_policies
from tbmodel.reporting.common import model_messages
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.policy import policy_figures, policy_tables
from tbmodel.reporting.policy.brief import render_policy_brief
from tbmodel.ui.components import controls
from tbmodel.ui.components.result_inputs import KNOWLEDGE_SECTION_TITLE, render_level_table
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import get_page_path
from tbmodel.ui.framework.session import AppContext

MODEL_COMPARISON_TITLE = N_("Models side by side")
DEFAULT_COMPARED_MODEL_COUNT = 3


def render_trade_off_curves(context: AppContext, model: AdjustedModel, policies: PolicyComparison) -> None:
    """Render net benefit and the risk threshold as functions of the trade-off."""
    left_column, right_column = st.columns(2)
    with left_column:
        display.render_figure(
            policy_figures.plot_model_net_benefit(model, policies.trade_off),
            _("Net benefit over FLQ for all, with 95% bands"),
        )
    with right_column:
        display.render_figure(
            policy_figures.plot_rule_thresholds(model, policies.trade_off), _("The risk from which a patient gets DLM")
        )
    display.render_text(policy_tables.format_rules_caption(policies.trade_off))
    display.render_table(policy_tables.build_rules_table(model, policies.trade_off))
    display.render_caption(_(model_messages.OPTIMISM_NOTE))
    display.render_csv_download(
        _("Curves by λ"), "curves-by-lambda", lambda: policy_tables.build_trade_off_curves_frame(model)
    )


def render_threshold_curves(context: AppContext, model: AdjustedModel, policies: PolicyComparison) -> None:
    """Render classification metrics as functions of the risk threshold, and the DLM frontier."""
    titles = {
        "accuracy": _("Sensitivity and specificity"),
        "regimens": _("Effective regimens and needless DLM"),
        "agreement": _("F1 and Matthews correlation"),
    }
    cells = [*st.columns(2), *st.columns(2)]
    for cell, (metric_pair, title) in zip(cells, titles.items(), strict=False):
        with cell:
            display.render_figure(
                policy_figures.plot_metrics_by_threshold(
                    metric_pair, model.curves.compute_metric_band, policies.threshold
                ),
                title,
            )
    with cells[-1]:
        display.render_figure(
            policy_figures.plot_frontier(model, policies), _("What more DLM buys: higher and further left is better")
        )
    display.render_csv_download(
        _("Curves by threshold"), "curves-by-threshold", lambda: policy_tables.build_threshold_curves_frame(model)
    )


def render_gain_figures(context: AppContext, model: AdjustedModel, policies: PolicyComparison) -> None:
    """Render the gain over the best baseline, and the best policy by trade-off and prevalence."""
    left_column, right_column = st.columns(2)
    with left_column:
        display.render_figure(
            policy_figures.plot_gain({_("Model, out of sample"): model.gain}, policies.trade_off),
            _("With ample DLM, it helps where its whole 95% band is above zero"),
        )
    with right_column:
        display.render_figure(
            policy_figures.plot_best_policy_map(model, policies), _("Which policy to follow, by λ and prevalence")
        )
        display.render_caption(
            _(
                "The map takes each prevalence to be as uncertain as yours, and the model to rank patients as it "
                "did at home."
            )
        )


def _get_compared_model_names(context: AppContext) -> tuple[str, ...]:
    """Return the selected model names in catalog order, or the first DEFAULT_COMPARED_MODEL_COUNT by default."""
    selected_names = context.state.selections.compared_models
    if selected_names is None:
        return tuple(context.catalog.bundles)[:DEFAULT_COMPARED_MODEL_COUNT]
    return tuple(name for name in context.catalog.bundles if name in selected_names)


def render_comparison_selector(context: AppContext) -> None:
    """Render the selector for the models to compare."""
    on_change = partial(setattr, context.state.selections, "compared_models")
    widgets.render_multiselect(
        "compare", _("Models"), controls.build_model_labels(context), _get_compared_model_names(context), on_change
    )


def render_model_comparison(context: AppContext, model: AdjustedModel, policies: PolicyComparison) -> None:
    """Render a table, a figure and a download that compare the selected models in the setting of `model`."""
    bundles = {name: context.catalog.bundles[name] for name in _get_compared_model_names(context)}
    models = {
        name: context.get_adjusted_model(model.setting, bundle, shares=model.shares)
        for name, bundle in bundles.items()
        if bundle.has_population or not model.is_source_population
    }
    if len(models) < len(bundles):
        display.render_caption(
            _("A model with no population of its own is compared only in a country or with local counts.")
        )
    if not models:
        return
    provenances = [compared_model.bundle.provenance for compared_model in models.values()]
    has_simulated_model = any(provenance.is_simulated for provenance in provenances)
    # The selectors already display this warning if the selected model is simulated.
    display.render_macro("render_simulated_warning", has_simulated_model and not model.bundle.provenance.is_simulated)
    populations = {provenance.population for provenance in provenances}
    if model.is_source_population and len(populations) > 1:
        display.render_notice(
            _(
                "Each model is shown in its own population. Choose a country or local counts to give them one "
                "prevalence."
            )
        )

    def build_table() -> DisplayTable:
        model_labels = controls.build_model_labels(context)
        return policy_tables.build_model_comparison_table(
            {model_labels[name]: compared_model for name, compared_model in models.items()}, policies.trade_off
        )

    def build_export_frame() -> pd.DataFrame:
        setting_name = model.setting.name or "Each model's own population"
        return build_table().to_frame().assign(**{"lambda": policies.trade_off}, setting=setting_name)

    display.render_table(build_table())
    display.render_figure(
        policy_figures.plot_gain(
            {name: compared_model.gain for name, compared_model in models.items()}, policies.trade_off
        ),
        _("Gain out of sample, by model"),
    )
    display.render_csv_download(_("Comparison"), "models", build_export_frame, in_english=True)


def render_downloads(context: AppContext, model: AdjustedModel, programme: ProgrammeResources) -> None:
    """Render the downloads of the policy brief and table, and a button that opens the Plan page."""

    def compare_current_policies() -> PolicyComparison:
        return compare_policies(model, context.trade_off, programme)

    with st.container(horizontal=True):
        display.render_download(
            _("Two-page brief"), "policy-brief.html", lambda: render_policy_brief(model, compare_current_policies())
        )
        display.render_csv_download(
            _("Table per 100"),
            "policies",
            lambda: policy_tables.build_policy_frame(model, compare_current_policies()),
            in_english=True,
        )
        if st.button(_("Plan tests, costs and orders"), icon=":material/arrow_forward:"):
            st.switch_page(get_page_path("plan"))


def render_knowledge_levels(context: AppContext, model: AdjustedModel, policies: PolicyComparison) -> None:
    """Render the gain for each kind of result that patients may have before their FLQ result."""
    render_level_table(model, policies.trade_off)


def list_section_titles(model: AdjustedModel) -> list[str]:
    """Return the keys of SECTIONS that apply to `model`."""
    return [title for title in SECTIONS if model.uses_results or title != KNOWLEDGE_SECTION_TITLE]


SECTIONS = {
    KNOWLEDGE_SECTION_TITLE: render_knowledge_levels,
    N_("Where the model helps"): render_gain_figures,
    N_("Net benefit and threshold across λ (the paper's Figure E)"): render_trade_off_curves,
    N_("Accuracy and regimens across thresholds (Figures D and F)"): render_threshold_curves,
    MODEL_COMPARISON_TITLE: render_model_comparison,
}
