"""The steps of the Your own data page, from a mapped register to a training request."""

from functools import partial
from pathlib import Path

import streamlit as st

from tbmodel.data.cohort.cohort import Cohort, assemble_cohort
from tbmodel.data.mapping.matching import TableMatching
from tbmodel.jobs.queue import TrainingRequest
from tbmodel.language import N_, _
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.reporting.common.model_messages import describe_trade_off
from tbmodel.reporting.model import evidence_tables, mapping_view, training_summary
from tbmodel.ui.components import controls, model_panels
from tbmodel.ui.components.column_map_editor import ColumnMapEditor
from tbmodel.ui.components.uploaders import render_notices
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import InputRequired, handle_errors
from tbmodel.ui.framework.session import AppContext
from tbmodel.validation.external_validation import read_validation_cohort, validate_model

TASK_LABELS = {"train": N_("Train a new model"), "validate": N_("Test a model"), "update": N_("Recalibrate a model")}
MAX_POPULATION_NAME_LENGTH = 80


def _build_cohort(matching: TableMatching) -> Cohort:
    return assemble_cohort(matching.parsed, matching.column_map)


def require_cohort(context: AppContext, matching: TableMatching) -> Cohort:
    """Return the cohort of `matching`.

    Raises InputRequired while the mapping is unresolved or has no FLQ result, and InputError if the cohort is invalid.
    """
    cohort = context.state.call_cached(_build_cohort, matching)
    has_unresolved_codes = any(match.unresolved_codes for match in matching.matches)
    blocking_messages = []
    if matching.unresolved_count and (cohort.problems or has_unresolved_codes):
        blocking_messages.append(mapping_view.describe_open_questions(matching.unresolved_count))
    if not cohort.has_results:
        blocking_messages.append(_("No column is read as an FLQ result yet. Say above which columns hold them."))
    if blocking_messages:
        display.render_notice(join_sentences(blocking_messages), "warn")
    if blocking_messages or matching.other_ambiguities:
        raise InputRequired
    return cohort.require_valid()


def render_cohort_summary(cohort: Cohort) -> None:
    """Render the sample size check, inclusion flow, predictors and testing coverage of `cohort`."""
    display.render_macro("render_simulated_warning", cohort.is_simulated)
    display.render_notice(*training_summary.describe_cohort_size(cohort))
    left_column, right_column = st.columns(2, gap="medium")
    with left_column:
        display.render_table(evidence_tables.build_flow_table(cohort.flow))
    with right_column:
        display.render_text(training_summary.describe_predictors(cohort))
        coverage_notices = coverage.build_register_notices(cohort.coverage)
        for sentence in coverage_notices or [coverage.describe_testing_coverage(cohort.coverage)]:
            display.render_text(sentence)
    with st.expander(_("Who was tested")):
        display.render_text(
            " ".join([coverage.describe_baseline_window(cohort.coverage), _(coverage.UNMEASURED_SELECTION_NOTE)])
        )
        display.render_table(coverage.build_coverage_table(cohort.coverage))
    with st.expander(_("How the file was read")):
        render_notices(cohort.notices)


def _render_validation_task(context: AppContext, editor: ColumnMapEditor) -> None:
    """Validate the selected model on the uploaded register, and render the verdict."""
    model = controls.require_setting(context, controls.render_selectors(context))
    validation = context.state.call_cached(validate_model, model, editor.upload, editor.matching.column_map)
    metrics = validation.compute_metrics(context.trade_off)
    display.render_macro("render_verdict", *validation.compute_verdict(metrics), context.trade_off)
    controls.render_trade_off_slider(context)
    display.render_macro("render_trade_off", context.trade_off, model)
    model_panels.render_verdict_download(context, validation)


def _get_default_population_name(editor: ColumnMapEditor) -> str:
    return editor.matching.column_map.population or Path(editor.upload.name).stem


def get_population_name(context: AppContext, editor: ColumnMapEditor) -> str:
    """Return the entered population name, else that of the column map, else the stem of the file name."""
    return context.state.model_store.input_texts.get("population", "").strip() or _get_default_population_name(editor)


def _build_training_request(context: AppContext, editor: ColumnMapEditor) -> TrainingRequest:
    column_map = editor.matching.column_map.model_copy(update={"population": get_population_name(context, editor)})
    parent = context.bundle if context.state.model_store.task == "update" else None
    return TrainingRequest(editor.upload, column_map, context.trade_off, parent)


def _render_training_task(context: AppContext, editor: ColumnMapEditor, cohort: Cohort) -> None:
    """Render the form that starts a training or recalibration job."""
    state = context.state
    is_recalibration = context.state.model_store.task == "update"
    if is_recalibration:
        controls.render_model_selector(context)
        display.render_caption(
            _("This keeps the model's ranking of patients, and moves its risks to your register's level.")
        )
    left_column, right_column = st.columns(2, gap="medium")
    with left_column:
        label = _("Whose patients are these?")
        widgets.render_text_input(
            "words",
            label,
            state.model_store.input_texts,
            "population",
            placeholder=_get_default_population_name(editor),
            max_chars=MAX_POPULATION_NAME_LENGTH,
        )
    with right_column:
        controls.render_trade_off_slider(context)
        display.render_text(describe_trade_off(context.trade_off))
    if is_recalibration:  # raise any input error before the job is queued
        state.call_cached(read_validation_cohort, context.bundle, editor.upload, editor.matching.column_map)
    if not state.model_store.has_active_job:
        can_train = not cohort.dataset.sample_size_error and bool(cohort.dataset.schema)
        if st.button(_("Recalibrate") if is_recalibration else _("Train"), type="primary", disabled=not can_train):
            model_panels.start_training_job(context, _build_training_request(context, editor))
            st.rerun()


def render_task_step(context: AppContext, editor: ColumnMapEditor, cohort: Cohort) -> TrainingRequest:
    """Render the task selector and the task's form, and return the training request for the current inputs."""
    state = context.state
    task_labels = {name: _(title) for name, title in TASK_LABELS.items()}
    on_change = partial(setattr, state.model_store, "task")
    widgets.render_segmented_control(
        "task", _("What to do"), task_labels, state.model_store.task, on_change, label_visibility="collapsed", wrap=True
    )
    with handle_errors():
        if state.model_store.task == "validate":
            _render_validation_task(context, editor)
        else:
            _render_training_task(context, editor, cohort)
    return _build_training_request(context, editor)
