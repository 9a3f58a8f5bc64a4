"""Your own data page: upload and map a register, then train, validate or recalibrate a model."""

import streamlit as st

from tbmodel.language import _
from tbmodel.ui.components import model_panels, training_steps
from tbmodel.ui.components.column_map_editor import ColumnMapEditor
from tbmodel.ui.components.uploaders import render_table_input
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import handle_errors, initialize_page

context = initialize_page()
state = context.state
request = None
st.title(_("A model from your own register"), anchor=False)
with st.container(key="own-steps"), handle_errors():
    st.header(_("1. Upload"), anchor=False)
    label = _("Your RR-TB register (Excel or CSV). Keep the patients who have no FLQ result in it.")
    render_table_input(context, "register", label, None)
    editor = ColumnMapEditor(state, "register", allows_extra_predictors=True)
    editor.render_read_options()
    editor.render_preview()

    st.header(_("2. Say what the columns mean"), anchor=False)
    display.render_caption(
        _("Sure matches are filled in. A result is never guessed. Name every column that holds an FLQ result.")
    )
    editor.render_mapping_form(show_unmapped=not editor.has_uploaded_map)
    editor.render_map_actions(lambda: training_steps.get_population_name(context, editor))
    cohort = training_steps.require_cohort(context, editor.matching)

    st.header(_("3. Check the patients"), anchor=False)
    training_steps.render_cohort_summary(cohort)

    st.header(_("4. Make the model"), anchor=False)
    request = training_steps.render_task_step(context, editor, cohort)

job = state.model_store.job
with st.container(key="own-result"):
    if job and not job.is_finished:
        model_panels.render_job_progress(job)
    elif job:
        if job.bundle:
            st.header(_("5. Does it help?"), anchor=False)
        model_panels.render_job_result(context, job, request)

with st.expander(_("Open a model file"), key="model-file"):
    model_panels.render_model_uploader(context)
    is_private_model = state.selections.model in state.model_store.bundles
    is_job_result = job is not None and job.bundle is context.bundle
    if is_private_model and not is_job_result:
        display.render_notice(_("In use: %s") % context.bundle.label)
        model_panels.render_model_actions(context, context.bundle, "opened")
