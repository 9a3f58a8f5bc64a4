"""Navigation, styling and error handling around every page."""

import json
import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from pathlib import Path
from typing import Any

import streamlit as st

from tbmodel.errors import DependencyError, TbModelError
from tbmodel.language import N_, _, get_language, get_locale, list_languages
from tbmodel.paths import APP_ROOT
from tbmodel.reporting.common.html import render_template
from tbmodel.ui.framework import display, session, widgets
from tbmodel.ui.framework.server_patches import patch_server
from tbmodel.ui.state.app_config import AppConfig

PAGES = {
    "": {"start": N_("Start")},
    N_("Clinician"): {"patient": N_("Patient"), "patient_list": N_("Patient list"), "xray": N_("X-ray")},
    N_("Programme"): {
        "policy": N_("Policy"),
        "plan": N_("Plan"),
        "own_data": N_("Your own data"),
        "present": N_("Present"),
    },
    N_("Analyst"): {"evidence": N_("Evidence"), "validate": N_("Validate")},
}
# A reader study is served alone, because the X-ray page would give a reader predictions for unassisted cases.
READER_STUDY_PAGES = {"": {"reader_study": N_("Reader study")}}
_is_routed = ContextVar("routed", default=False)


class InputRequired(Exception):
    """Raised to end a page that is waiting for user input. Unlike `st.stop`, it lets the router finish the run."""


def get_page_path(name: str) -> Path:
    """Return the path of the script for the page `name`."""
    return APP_ROOT / "pages" / f"{name}.py"


@cache
def _read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


@cache
def _build_style_element(_language: str) -> str:
    """Return the app's `<style>` element, cached per language.

    Streamlit's built-in labels have no translations, so the style sheet replaces them through CSS variables.
    """
    labels = {"menu": _("Menu"), "upload": _("Upload"), "skip": _("Skip to main content")}
    escaped_labels = {name: "".join(f"\\{ord(character):06x}" for character in label) for name, label in labels.items()}
    css_variables = "".join(f'--word-{name}: "{label}";' for name, label in escaped_labels.items())
    return f"<style>:root {{{css_variables}}}{render_template('parts.css')}{_read_asset('app.css')}</style>"


@contextmanager
def handle_errors() -> Iterator[None]:
    """Suppress InputRequired, render a TbModelError's message, and render a generic notice for other exceptions.

    Only the type and traceback are logged: Streamlit would log the message, which may contain patient data.
    """
    try:
        yield
    except InputRequired:
        pass
    except TbModelError as error:
        display.render_notice(str(error), "stop")
    except Exception as error:
        logging.getLogger("tbmodel").error(
            "%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        )
        display.render_notice(
            _("Something went wrong, so no result is shown. Please tell whoever runs this app."), "stop"
        )


def fragment(function: Callable[..., None]) -> Callable[..., None]:
    """Decorate `function` as a Streamlit fragment that handles errors and updates the URL.

    Use it for the trade-off slider and the results that depend on it. Each element in it adds latency.
    """

    @wraps(function)
    def run_fragment(*args: Any) -> None:
        with handle_errors():
            function(*args)
        session.get_context().write_query_params()

    return st.fragment(run_fragment)


def _build_navigation() -> Any:
    page_titles_by_group = READER_STUDY_PAGES if AppConfig.from_environment().reader_study else PAGES
    groups = {}
    for group, page_titles in page_titles_by_group.items():
        group_label = _(group) if group else ""
        groups[group_label] = [st.Page(get_page_path(name), title=_(title)) for name, title in page_titles.items()]
    return st.navigation(groups, position="top")


def _render_language_selector(context: session.AppContext) -> None:
    language_names = {code: (get_locale(code).display_name or code).capitalize() for code in list_languages()}
    with st.container(key="language"):
        widgets.render_selectbox(
            "language",
            _("Language"),
            language_names,
            get_language(),
            context.state.set_language,
            label_visibility="collapsed",
        )


def run_router() -> None:
    """Run the requested page between the shared header and the snapshot that screen.js checks."""
    _is_routed.set(True)
    session.activate_language()
    try:
        patch_server()
    except DependencyError as error:  # only under `streamlit run`: `tbmodel app` exits before it listens
        st.navigation([st.Page(get_page_path("start"))], position="hidden")
        display.render_notice(str(error), "stop")
        return
    page = _build_navigation()
    st.set_page_config(f"{page.title} · tbmodel", Path(__file__).with_name("icon.svg"), "wide")
    st.html(_build_style_element(get_language()))
    hidden_container = st.container(key="hidden")
    with hidden_container:
        st.html(f"<script>{_read_asset('screen.js')}</script>", unsafe_allow_javascript=True)
        st.button(_("Ask the server again"), key="refresh")
    with handle_errors():
        context = session.begin_run()
        _render_language_selector(context)
        with handle_errors():
            page.run()
        display.render_macro("render_translation_note")
        context.write_query_params()
        context.finished_run_count += 1
        with hidden_container:
            display.render_macro(
                "render_state_snapshot", json.dumps(context.build_run_snapshot()), template="screen.html"
            )


def initialize_page() -> session.AppContext:
    """Return the session's context.

    Every page must call this first, because a deep link to a newly started server runs the page without app.py.
    """
    if not _is_routed.get():
        _build_navigation()
        st.rerun()
    return session.get_context()
