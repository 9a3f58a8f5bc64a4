"""Reader study page: a reader signs in and answers one case at a time."""

import streamlit as st

from tbmodel.language import _
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import InputRequired, initialize_page
from tbmodel.ui.state.app_config import AppConfig
from tbmodel.xray.reader_study.store import ReaderStudyStore

state = initialize_page().state
study_directory = AppConfig.from_environment().reader_study
assert study_directory is not None
store = ReaderStudyStore(study_directory)
ANSWER_LABELS = {True: _("TB"), False: _("Not TB")}


def submit_answer(reader_id: int, position: int) -> None:
    """Save the answer to the case at `position`, or record why it was not saved.

    As a callback, it also runs when another tab has advanced and this case is no longer rendered.
    """
    if (answer := st.session_state.get(f"answer-{reader_id}-{position}")) is None:
        state.messages["reading"] = _("Choose TB or Not TB first.")
    elif (stored_answer := store.save_answer(reader_id, position, answer)) != answer:
        message = _(
            'Case %(case)d was already answered "%(answer)s" in another tab. That answer stands, and this one was not '
            "saved."
        )
        state.messages["reading"] = message % {"case": position, "answer": ANSWER_LABELS[stored_answer]}


if state.xray.reader_id is None:
    st.title(_("Reader study"), anchor=False)
    if state.xray.was_signed_in:
        sign_in_notice = _(
            "The server restarted or the page was reloaded, so enter your code again. Your earlier answers are saved. "
            "If the last one was not, you will see that case again."
        )
        display.render_notice(sign_in_notice, "warn")
    display.render_markdown("reader_study")
    with st.form("sign-in", clear_on_submit=True, width=420):
        access_code = st.text_input(_("Your access code"), type="password", autocomplete="off")
        if st.form_submit_button(_("Start or go on"), type="primary"):
            if (reader_id := store.find_reader(access_code)) is not None:
                state.xray.set_reader(reader_id)
                st.rerun()
            display.render_notice(_("That code is not known. Check it with the organiser."), "stop")
    raise InputRequired

case = store.get_next_case(state.xray.reader_id)
with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
    title = _("Case %(position)d of %(total)d") % case._asdict() if case else _("All cases are read. Thank you.")
    st.header(title, anchor=False, width="content")
    st.button(_("Sign out Reader %d") % state.xray.reader_id, on_click=state.xray.set_reader, args=(None,))
with st.container(key="reading-notice"):
    if message := state.messages.pop("reading", ""):
        display.render_notice(message, "stop")

if case:
    image_column, form_column = st.columns([3, 1], gap="medium")
    with image_column:
        display.render_macro("render_xray_images", case.image_uri, case.heat_map_uri, 0.6, template="xray.html")
    with form_column:
        display.render_macro("render_definition_list", case.localised_covariates)
        display.render_macro("render_assistance", case.category, case.position, template="xray.html")
        # Selecting and submitting are separate steps, so that a double click cannot answer the next case.
        with st.form(f"case-{state.xray.reader_id}-{case.position}", border=False):
            key = f"answer-{state.xray.reader_id}-{case.position}"
            st.segmented_control(
                _("Your diagnosis"),
                list(ANSWER_LABELS),
                format_func=ANSWER_LABELS.__getitem__,
                key=key,
                width="stretch",
            )
            st.form_submit_button(
                _("Save and go on"),
                type="primary",
                width="stretch",
                on_click=submit_answer,
                args=(state.xray.reader_id, case.position),
            )
