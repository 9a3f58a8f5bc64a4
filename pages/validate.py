"""Validate page: external validation of the selected model on an uploaded register."""

from typing import Any

import streamlit as st

from tbmodel.language import _
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.export_columns import add_context_columns
from tbmodel.reporting.model import evidence_tables
from tbmodel.reporting.model.performance_figures import plot_calibration_curve, plot_roc_curve
from tbmodel.reporting.policy import policy_figures
from tbmodel.ui.components import controls
from tbmodel.ui.components.column_map_editor import handle_unresolved_mapping, render_mapping_section
from tbmodel.ui.components.model_panels import render_verdict_download
from tbmodel.ui.components.result_inputs import render_mix_section
from tbmodel.ui.components.uploaders import render_notices, render_table_input
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import fragment, get_page_path, initialize_page
from tbmodel.validation.external_validation import ExternalValidation, validate_model


@fragment
def render_verdict(validation: ExternalValidation, figure_container: Any) -> None:
    """Render the verdict and metrics, and the net benefit figure unless `figure_container` is None."""
    trade_off = context.trade_off
    metrics = validation.compute_metrics(trade_off)
    display.render_macro("render_verdict", *validation.compute_verdict(metrics), trade_off)
    controls.render_trade_off_slider(context)
    display.render_macro(
        "render_validation_metrics", trade_off, validation.model, evidence_tables.build_metrics_table(metrics)
    )
    if figure_container is not None:
        with figure_container:
            figure = policy_figures.plot_net_benefit(
                {_("Model"): validation.delta_net_benefit}, validation.prevalence, trade_off
            )
            display.render_figure(figure, _("Net benefit over FLQ for all on these patients, with its 95% band"))


context = initialize_page()
st.header(_("Does this model work here?"), anchor=False)
selected_model = controls.render_selectors(context)
render_mix_section(context, selected_model)
label = _("A register with FLQ results, which the model has not seen (CSV or Excel)")
render_table_input(context, "register", label, None)
model = controls.require_setting(context, selected_model)
editor = render_mapping_section(context.state, "register", model.bundle.predictors, model.input_schema)
with handle_unresolved_mapping(editor) as (upload, column_map):
    validation = context.state.call_cached(validate_model, model, upload, column_map)
cohort = validation.cohort
display.render_macro("render_simulated_warning", cohort.is_simulated and not model.bundle.provenance.is_simulated)
display.render_text(" ".join([cohort.flow.describe(), *coverage.build_register_notices(cohort.coverage)]))
main_container = st.container(key="explorer")
section = display.create_lazy_expander(_("Net benefit across λ")) if validation.performance else None
with main_container:
    render_verdict(validation, section.container() if section is not None and section.open else None)
with st.container(horizontal=True):
    render_verdict_download(context, validation)
    for task, label in (("update", _("Recalibrate it on these patients")), ("train", _("Train a model on them"))):
        if st.button(label, on_click=setattr, args=(context.state.model_store, "task", task)):
            st.switch_page(get_page_path("own_data"))

if validation.performance:
    left_column, right_column = st.columns(2, gap="large")
    with left_column:
        display.render_figure(plot_roc_curve(validation.performance), _("Telling these patients apart (ROC)"))
    with right_column:
        display.render_figure(
            plot_calibration_curve(validation.performance, cohort.flow.used), _("Are the risks right here?")
        )
if validation.subgroups:
    with st.expander(_("By district and year")):
        display.render_table(evidence_tables.build_subgroup_table(validation.subgroups))
        display.render_csv_download(
            _("By district and year"),
            "validation",
            lambda: add_context_columns(evidence_tables.build_subgroup_table(validation.subgroups).to_frame(), model),
            in_english=True,
        )
with st.expander(_("How the file was read")):
    render_notices(cohort.notices)
