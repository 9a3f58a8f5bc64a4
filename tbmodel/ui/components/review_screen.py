"""The screen on which a person reviews the text of a patient list that was not read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.review.items import ReviewGroup, ReviewItem, build_review_groups
from tbmodel.data.review.outside_text import translate_label
from tbmodel.data.schema.column_map import ColumnMap, ReviewDecision
from tbmodel.language import _
from tbmodel.reporting.patient import review_view
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.state.session_state import SessionState

type DecisionRecorder = Callable[[dict[str, list[str]], ReviewDecision], None]


def _render_item(group: ReviewGroup, item: ReviewItem, key: str, record_decisions: DecisionRecorder) -> None:
    with st.container(key=f"review-item-{key}"):
        display.render_macro("render_review_texts", [item], template="patient.html")
        widgets.render_segmented_control(
            f"review {key}",
            _('What is "%s"?') % item.text,
            review_view.build_decision_options(group),
            item.decision,
            partial(record_decisions, {group.label: [item.text]}),
            owner=(group.label, item.text),
            label_visibility="collapsed",
        )


def _render_clear_buttons(group: ReviewGroup, key: str, record_decisions: DecisionRecorder) -> None:
    """Render a button for each kind of text. Neither moves once it is used, so that a double click is harmless."""
    for is_suspicious, label in ((False, _("Clear the ordinary texts")), (True, _("Clear the suspicious texts"))):
        if sum(item.is_suspicious == is_suspicious for item in group.items):
            texts = group.list_undecided(is_suspicious)
            arguments = ({group.label: texts}, "clear")
            button_key = f"review-clear-{key}-{is_suspicious}"
            st.button(label, button_key, on_click=record_decisions, args=arguments, disabled=not texts)


def _render_group(
    state: SessionState, group: ReviewGroup, key: str, is_compact: bool, record_decisions: DecisionRecorder
) -> None:
    expanded_labels = state.uploads.review.expanded_labels
    layout = review_view.build_group_layout(group, not is_compact or group.label in expanded_labels)
    title = translate_label(group.label)
    with st.container(key=f"review-group-{key}", gap="xsmall"):
        display.render_macro("render_column_summary", title, False, review_view.describe_group(group), [])
        for item_index, item in enumerate(layout.rows):
            _render_item(group, item, f"{key}-{item_index}", record_decisions)
        display.render_macro("render_review_texts", layout.tags, template="patient.html")
        with st.container(horizontal=True, gap="xsmall"):
            _render_clear_buttons(group, key, record_decisions)
            if layout.tags:
                label = _("Decide one by one")
                st.button(label, f"review-expand-{key}", on_click=expanded_labels.add, args=(group.label,))


def render_review_section(state: SessionState, parsed: ParsedTable, column_map: ColumnMap) -> None:
    """Render the unread texts of `parsed`, if any. The section collapses once each has a decision."""
    groups = state.call_cached(build_review_groups, parsed, column_map)
    if not groups:
        return
    is_pending = any(item.decision is None for group in groups for item in group.items)
    section: Any = (
        st.container(border=True, key="review") if is_pending else display.create_lazy_expander(_("Reviewed text"))
    )
    if not is_pending and not section.open:
        return
    record_decisions = state.uploads.review.record_decisions
    with section:
        if is_pending:
            st.subheader(_("Text to review"), anchor=False)
        display.render_text(
            _(
                "A patient gets no advice until their text is reviewed. Clear what is not relevant to treatment. "
                "Enter any other result, allergy or medicine in its standard column. Suspicious texts are amber."
            )
        )
        is_compact = review_view.is_compact(groups)
        for group_index, group in enumerate(groups):
            _render_group(state, group, str(group_index), is_compact, record_decisions)
        if ordinary_texts := review_view.list_ordinary_texts(groups):
            label = _("I have read them: clear all ordinary texts")
            st.button(label, type="primary", on_click=record_decisions, args=(ordinary_texts, "clear"))
