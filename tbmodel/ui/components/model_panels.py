"""Panels for a training job's progress and result, and for uploading, using and saving a private model."""

from functools import partial

import streamlit as st

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.bundle_file import build_bundle_file_name, parse_bundle_file, save_with_unique_name
from tbmodel.errors import TbModelError
from tbmodel.jobs.queue import JobStatus, TrainingJob, TrainingRequest
from tbmodel.language import _, ngettext
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.reporting.model import training_summary
from tbmodel.reporting.model.documents import render_validation_report
from tbmodel.storage.artifact_format import MAX_FILE_BYTES
from tbmodel.tables.reader import Upload
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import get_page_path
from tbmodel.ui.framework.server_patches import get_connection_monitor
from tbmodel.ui.framework.session import AppContext
from tbmodel.validation.external_validation import ExternalValidation


def render_verdict_download(context: AppContext, validation: ExternalValidation) -> None:
    """Render the download button for the validation report."""
    display.render_download(
        _("Save the verdict"), "verdict.html", lambda: render_validation_report(validation, context.trade_off)
    )


def _load_model_upload(context: AppContext, upload: Upload) -> None:
    """Parse `upload` as a bundle and select it, or record the error message."""
    try:
        bundle = parse_bundle_file(*upload)
    except TbModelError as error:
        context.state.messages["model"] = str(error)
    else:
        name = context.state.keep_model(bundle)
        context.state.activate_model(name, bundle)


def render_model_uploader(context: AppContext) -> None:
    """Render the uploader for a model file, and the error of the last upload."""
    label = _("A model file (.tbmodel) that you or a colleague downloaded")
    widgets.render_file_uploader("model_file", label, partial(_load_model_upload, context), MAX_FILE_BYTES // 10**6)
    if error_message := context.state.messages.pop("model", ""):
        display.render_notice(error_message, "stop")


def _save_model(context: AppContext, name: str, key: str) -> None:
    """Save the private model `name` for all sessions, or record the error message under `key`."""
    assert context.catalog.save_directory is not None
    model_store = context.state.model_store
    try:
        saved_path = save_with_unique_name(model_store.bundles[name], context.catalog.save_directory)
        model_store.saved_names[name] = saved_path.stem
    except TbModelError as error:
        context.state.messages[key] = str(error)


def render_model_actions(context: AppContext, bundle: Bundle, key: str) -> None:
    """Add `bundle` to the model store, and render buttons to select, download and save it.

    `key` distinguishes the widgets and messages of several panels on one page.
    """
    state = context.state
    name = state.keep_model(bundle)
    with st.container(horizontal=True):
        if state.selections.model != name:
            st.button(_("Use it on every page"), type="primary", on_click=state.activate_model, args=(name, bundle))
        elif st.button(_("Advise a patient with it"), f"advise-{key}", type="primary"):
            st.switch_page(get_page_path("patient"))
        display.render_download(_("Download the model"), build_bundle_file_name(bundle), bundle.to_bytes, key)
        if context.catalog.save_directory and name not in state.model_store.saved_names:
            st.button(_("Save it for everyone"), f"save-{key}", on_click=_save_model, args=(context, name, key))
    if error_message := state.messages.pop(key, ""):
        display.render_notice(error_message, "stop")
    storage_note = _("Unless it is downloaded or saved, it is lost when this tab is closed or reloaded.")
    if name in state.model_store.saved_names:
        storage_note = _("It is saved, and everyone can now choose it as %s.") % state.model_store.saved_names[name]
    usage_note = _("It is in use on every page.") if state.selections.model == name else ""
    display.render_notice(join_sentences([usage_note, storage_note]))


def start_training_job(context: AppContext, request: TrainingRequest) -> None:
    """Enqueue `request`, unless this session already has a queued or running job."""
    model_store = context.state.model_store
    if not model_store.has_active_job:
        is_connected, disconnect_timeout = get_connection_monitor()
        model_store.job = TrainingJob(request, is_connected, disconnect_timeout)


@st.fragment(run_every=0.5)
def _render_progress_bar(job: TrainingJob) -> None:
    """Poll `job`, and rerun the whole page once it has finished."""
    if job.is_finished:
        st.rerun()
    queued_text = ngettext(
        "Waiting for %d other model to finish first.",
        "Waiting for %d other models to finish first.",
        job.queue_position,
    )
    running_text = _("Training. You can use the other pages meanwhile.")
    st.progress(job.progress, queued_text % job.queue_position if job.queue_position else running_text)


def render_job_progress(job: TrainingJob) -> None:
    """Render the progress bar and the cancel button of `job`."""
    _render_progress_bar(job)
    st.button(_("Cancel"), on_click=job.cancel)


def render_job_result(context: AppContext, job: TrainingJob, current_request: TrainingRequest | None) -> None:
    """Render the model or error of a finished `job`, with a warning if it does not match `current_request`."""
    if job.status == JobStatus.CANCELLED:
        display.render_notice(_("Training was cancelled. Your file and matching are as they were."))
    elif job.bundle is None:
        default_message = _("Training stopped before it finished, perhaps for lack of memory. Try again.")
        display.render_notice(
            join_sentences([job.error_message or default_message, _("Your file and matching are as they were.")]),
            "stop",
        )
    else:
        bundle = job.bundle
        if current_request is None or not job.matches_request(current_request):
            display.render_notice(
                _("This model is from before your last change above. To include it, train again."), "warn"
            )
        display.render_macro("render_simulated_warning", bundle.provenance.is_simulated)
        model = context.get_adjusted_model(get_source_setting(bundle), bundle)
        display.render_macro("render_headline", *training_summary.summarize_trained_model(model))
        render_model_actions(context, bundle, "trained")
        comparison_text, comparison_table = training_summary.compare_with_shipped_model(bundle, job.baseline_metrics)
        display.render_text(comparison_text)
        display.render_table(comparison_table)
        display.render_caption(coverage.describe_setting_basis(model))
