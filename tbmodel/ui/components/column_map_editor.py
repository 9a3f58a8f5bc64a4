"""The editor that maps a file's columns and codes. Every page that takes a table uses it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from tbmodel.data.mapping.draft import to_toml
from tbmodel.data.mapping.edits import (
    adapt_register_map,
    assign_code,
    assign_role,
    remove_free_text_codes,
    remove_headers,
)
from tbmodel.data.mapping.matching import ROLE_UNMAPPED, ColumnMatch, TableMatching, ValueCode
from tbmodel.data.parsing.predictors import find_missing_predictors
from tbmodel.data.readers.upload import match_file
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import RESULT_PREDICTORS, Schema
from tbmodel.errors import AmbiguousInputError, InputError
from tbmodel.language import _
from tbmodel.reporting.model import mapping_view
from tbmodel.tables.reader import Upload, list_sheet_names
from tbmodel.ui.components.uploaders import require_file
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import InputRequired
from tbmodel.ui.state.session_state import SessionState
from tbmodel.ui.state.upload_state import COLUMN_MAP_SLOTS, EditedColumnMap, TableSlot

MAX_VISIBLE_UNMAPPED_COLUMNS = 30


@dataclass
class ColumnMapEditor:
    """The column map editor for the table in `slot`. Its constructor raises InputRequired if the slot is empty."""

    state: SessionState
    slot: TableSlot
    schema: Schema = ()
    allows_extra_predictors: bool = False

    def __post_init__(self) -> None:
        self.upload: Upload = require_file(self.state, self.slot)

    @property
    def matching(self) -> TableMatching:
        """The table's columns and codes under the current column map. Raises InputError if the table is unreadable."""
        column_map = self.state.uploads.get_column_map(self.slot)
        return self.state.call_cached(match_file, self.upload, column_map, self.schema, self.slot == "list")

    def _apply_edit(self, build_column_map: Callable[[], ColumnMap]) -> None:
        """Store the result of `build_column_map`, or its InputError as a warning.

        The map is built lazily, because an earlier edit may have been applied in the same run.
        """
        try:
            headers = self.matching.parsed.table.headers
            self.state.uploads.edited_maps[self.slot] = EditedColumnMap(build_column_map(), headers)
        except InputError as error:
            self.state.uploads.warnings[self.slot] = str(error)

    def _set_map_field(self, key: str, value: str) -> None:
        self._apply_edit(lambda: self.matching.column_map.model_copy(update={key: value}))

    def render_read_options(self) -> None:
        """Render the sheet selector for a workbook with several sheets, or the encoding selector for a text file."""
        column_map = self.state.uploads.get_column_map(self.slot)
        sheets = self.state.call_cached(list_sheet_names, self.upload)
        if len(sheets) > 1:
            key = "sheet"
            label = _("Sheet with the patients")
            options = {"": _("Find it")} | {sheet: sheet for sheet in sheets}
        elif not sheets:
            key = "encoding"
            label = _("Encoding, if letters look wrong")
            options = {name: _(title) for name, title in mapping_view.ENCODING_LABELS.items()}
        else:
            return
        current_value = getattr(column_map, key) or ""
        widgets.render_selectbox(
            key,
            label,
            options | {current_value: options.get(current_value, current_value)},
            current_value,
            partial(self.state.uploads.set_read_option, self.slot, key),
            width=340,
        )

    def render_preview(self) -> None:
        """Render the table's size and its first rows."""
        display.render_caption(mapping_view.describe_table_size(self.matching))
        display.render_macro("render_table_preview", mapping_view.build_preview_table(self.matching))

    def _render_code_selector(self, code: ValueCode, column_key: str) -> None:
        """Render the select box that maps the raw value of `code` to a standard value."""

        def on_change(mapped_value: str) -> None:
            self._apply_edit(lambda: assign_code(self.matching.column_map, code, mapped_value))

        label = _('%(column)s, code "%(code)s", means') % {
            "column": _(code.column.label),
            "code": mapping_view.truncate_cell(code.raw_value),
        }
        name = f"code {column_key} {code.raw_value}"
        widgets.render_selectbox(
            name,
            label,
            mapping_view.build_value_options(
                code, self.allows_extra_predictors and code.column.name in self.matching.column_map.predictors
            ),
            code.mapped_value,
            on_change,
            placeholder=_("Choose"),
        )

    def _render_column_row(self, match: ColumnMatch) -> None:
        """Render the summary, role selector and code selectors of one column."""

        def on_change(role: str) -> None:
            self._apply_edit(lambda: assign_role(self.matching, match, role))

        title = mapping_view.format_column_title(match)
        column_key = f"{match.column_index} {title}"
        with st.container(key=f"match-{display.hash_key(column_key)}"):
            display.render_macro(
                "render_column_summary",
                title,
                match.is_unresolved,
                mapping_view.format_column_remark(self.matching, match),
                [*map(mapping_view.truncate_cell, match.examples)],
            )
            with st.container(gap="xsmall"):
                widgets.render_selectbox(
                    f"role {column_key}",
                    _('What is "%s"?') % mapping_view.truncate_cell(title),
                    mapping_view.build_role_options(self.matching, match, self.allows_extra_predictors),
                    match.role,
                    on_change,
                    label_visibility="collapsed",
                )
                with st.container(horizontal=True, gap="xsmall"):
                    for code in match.codes:
                        self._render_code_selector(code, column_key)

    def render_mapping_form(self, show_unmapped: bool) -> None:
        """Render the unresolved and edited options and columns, with the remaining columns in an expander.

        `show_unmapped` also displays up to MAX_VISIBLE_UNMAPPED_COLUMNS unmapped columns outside the expander.
        """
        matching = self.matching
        base_map = self.state.uploads.load_base_column_map(self.slot)
        edited_map = matching.column_map
        for key, (question, options) in mapping_view.build_format_questions(matching).items():
            if key in matching.ambiguous_map_keys or getattr(edited_map, key) != getattr(base_map, key):
                widgets.render_selectbox(
                    key,
                    question,
                    options,
                    getattr(edited_map, key) or None,
                    partial(self._set_map_field, key),
                    width=340,
                    placeholder=_("Choose"),
                )
        if matching.other_ambiguities and (missing_headers := matching.missing_headers):
            display.render_notice(
                _("The column map names columns that this file lacks: %s.") % ", ".join(missing_headers), "warn"
            )
            st.button(
                _("Go on without them"),
                on_click=self._apply_edit,
                args=(lambda: remove_headers(edited_map, missing_headers),),
            )
        elif matching.other_ambiguities:
            display.render_notice("\n".join(matching.other_ambiguities), "stop")
        if warning := self.state.uploads.warnings.pop(self.slot, ""):
            display.render_notice(warning, "warn")
        unmapped_matches = [match for match in matching.matches if match.role == ROLE_UNMAPPED]
        visible_unmapped_matches = unmapped_matches[:MAX_VISIBLE_UNMAPPED_COLUMNS] if show_unmapped else []
        collapsed_matches = []
        with st.container(key="matches", gap=None):
            for match in matching.matches:
                is_visible_unmapped = any(match is unmapped_match for unmapped_match in visible_unmapped_matches)
                if match.is_unresolved or matching.is_modified(base_map, match) or is_visible_unmapped:
                    self._render_column_row(match)
                else:
                    collapsed_matches.append(match)
        if (
            collapsed_matches
            and (section := display.create_lazy_expander(_("The other columns, and how each is read"))).open
        ):
            with section:
                for match in collapsed_matches:
                    self._render_column_row(match)

    def render_map_actions(self, get_population: Callable[[], str] = str) -> None:
        """Render the download and reset buttons. A non-empty `get_population()` names the saved map's population."""

        def build_toml() -> str:
            column_map = remove_free_text_codes(self.matching, self.state.uploads.load_base_column_map(self.slot))
            return to_toml(column_map.model_copy(update={"population": get_population() or column_map.population}))

        with st.container(horizontal=True, vertical_alignment="center"):
            display.render_download(_("Save the column map"), "column-map.toml", build_toml)
            if self.slot in self.state.uploads.edited_maps:
                st.button(
                    _("Start the matching again"), on_click=self.state.uploads.reset_column_map, args=(self.slot,)
                )

    @property
    def has_uploaded_map(self) -> bool:
        """Whether the user has uploaded a column map for this table."""
        return COLUMN_MAP_SLOTS[self.slot] in self.state.uploads.files


def render_mapping_section(
    state: SessionState, slot: TableSlot, schema: Schema, input_schema: Schema
) -> ColumnMapEditor:
    """Render and return the editor on a page whose main subject is not the mapping.

    It is collapsed unless the mapping is unresolved or edited, or a column of `input_schema` is missing while a column
    of the file is unmapped.
    """
    editor = ColumnMapEditor(state, slot, schema)
    try:
        matching = editor.matching
    except InputError:
        editor.render_read_options()
        raise
    # Most lists lack some other drug's result, which is no sign of a header that was not recognised.
    expected_columns = tuple(column for column in input_schema if column not in RESULT_PREDICTORS)
    has_missing_predictors = bool(find_missing_predictors(matching.parsed, expected_columns))
    has_unmapped_columns = any(match.role == ROLE_UNMAPPED for match in matching.matches)
    show_unmapped = has_missing_predictors and has_unmapped_columns
    edited_maps = state.uploads.edited_maps
    needs_attention = bool(
        matching.unresolved_count
        or matching.other_ambiguities
        or show_unmapped
        or slot in edited_maps
        or slot in state.uploads.warnings
    )
    section: Any = (
        st.container(border=True) if needs_attention else display.create_lazy_expander(_("Columns and codes"))
    )
    if needs_attention or section.open:
        with section:
            if needs_attention:
                st.subheader(_("Columns and codes"), anchor=False)
            editor.render_read_options()
            editor.render_preview()
            if slot == "list" and "register" in edited_maps and slot not in edited_maps:
                register_map = adapt_register_map(edited_maps["register"].column_map)
                copied_map = EditedColumnMap(register_map, matching.parsed.table.headers)
                st.button(_("Match it like my register"), on_click=edited_maps.update, args=({slot: copied_map},))
            editor.render_mapping_form(show_unmapped=show_unmapped)
            editor.render_map_actions()
    return editor


@contextmanager
def handle_unresolved_mapping(editor: ColumnMapEditor) -> Iterator[tuple[Upload, ColumnMap]]:
    """Yield the upload and its column map, and convert AmbiguousInputError to a prompt.

    While the editor has unresolved items, render their count and raise InputRequired. The error's own message, which
    explains how to write a column map file, would not help here.
    """
    try:
        yield editor.upload, editor.matching.column_map
    except AmbiguousInputError:
        if not (unresolved_count := editor.matching.unresolved_count):
            raise
        display.render_notice(mapping_view.describe_open_questions(unresolved_count), "warn")
        raise InputRequired from None
