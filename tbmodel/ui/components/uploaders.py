"""File inputs. An upload stays in the session's memory until it is replaced or removed."""

from functools import partial

import streamlit as st

from tbmodel.data.mapping.source_systems import SOURCE_SYSTEMS
from tbmodel.data.schema.columns import Schema
from tbmodel.data.schema.template import build_data_dictionary, build_template, get_template_columns
from tbmodel.language import _
from tbmodel.reporting.model.template_workbook import build_template_workbook
from tbmodel.tables.reader import Upload
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import InputRequired
from tbmodel.ui.framework.session import AppContext
from tbmodel.ui.state.session_state import SessionState
from tbmodel.ui.state.upload_state import COLUMN_MAP_SLOTS, TableSlot, UploadSlot

MAX_TABLE_MEGABYTES = 25


def render_file_input(state: SessionState, slot: UploadSlot, label: str, max_megabytes: int) -> None:
    """Render the uploader for `slot`, and the name and remove button of its current file."""
    with st.container(key=f"file-{slot}", gap="xsmall"):
        widgets.render_file_uploader(slot, label, partial(state.set_file, slot), max_megabytes)
        if upload := state.uploads.files.get(slot):
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                display.render_macro("render_text", _("Uploaded: %s") % upload.name, "file-name")
                st.button(_("Remove"), f"remove-{slot}", on_click=state.set_file, args=(slot, None))


def render_table_input(context: AppContext, slot: TableSlot, label: str, template_schema: Schema | None) -> None:
    """Render the uploader for a table, with its templates and column map inputs.

    The templates have the columns of `template_schema`, or those of a full register if it is None.
    """
    state = context.state
    guideline = context.catalog.guideline
    columns = get_template_columns(list(guideline.regimens), template_schema)
    schema = (*guideline.custom_columns, *context.bundle.predictors)
    render_file_input(state, slot, label, MAX_TABLE_MEGABYTES)
    with st.expander(_("A template, or a column map from last time"), key="file-aids"):
        with st.container(horizontal=True):
            display.render_download(_("Template (Excel)"), "template.xlsx", lambda: build_template_workbook(columns))
            display.render_csv_download(_("Template (CSV)"), "template", lambda: build_template(columns))
            display.render_csv_download(_("Data dictionary"), "data-dictionary", lambda: build_data_dictionary(schema))
        render_file_input(state, COLUMN_MAP_SLOTS[slot], _("A column map that you saved"), 1)
        system_labels = {"": _("None")} | {name: _(system.title) for name, system in SOURCE_SYSTEMS.items()}
        help_text = _("None of these maps has met a real export.")
        widgets.render_selectbox(
            "system",
            _("Or a shipped column map"),
            system_labels,
            state.uploads.source_system,
            state.uploads.select_source_system,
            help=help_text,
        )


def require_file(state: SessionState, slot: TableSlot) -> Upload:
    """Return the table in `slot`, and render the name of its column map. Raises InputRequired if there is no table."""
    if slot not in state.uploads.files:
        display.render_caption(_(display.UPLOAD_RETENTION_NOTE))
        raise InputRequired
    map_file = state.uploads.files.get(COLUMN_MAP_SLOTS[slot])
    if map_name := (map_file.name if map_file else state.uploads.source_system):
        display.render_caption(_("The file is read with the column map %s.") % map_name)
    return state.uploads.files[slot]


def render_notices(notices: list[str]) -> None:
    """Render `notices` in one box, one per line."""
    if notices:
        display.render_notice("\n".join(notices))
