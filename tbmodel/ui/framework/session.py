"""The per-session context: the only object that the app stores in `st.session_state`."""

import secrets
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from tbmodel import language
from tbmodel.artifacts.bundle import Bundle
from tbmodel.evaluation.knowledge_levels import KnowledgeShares
from tbmodel.evaluation.performance import ThresholdRule
from tbmodel.language import _
from tbmodel.model.drug_results import LocalMix
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.setting import Setting
from tbmodel.ui.framework import display
from tbmodel.ui.state.app_config import AppConfig, ModelCatalog
from tbmodel.ui.state.model_store import PRIVATE_MODEL_PREFIX
from tbmodel.ui.state.query_params import decode_query_params, encode_query_params, reset_stale_selections
from tbmodel.ui.state.session_state import SessionState

CONTEXT_KEY = "context"
MAX_CACHED_ADJUSTED_MODELS = 16


@dataclass(slots=True)
class WidgetState:
    """The key and last known value of a widget. A change of `identity` forces a new widget."""

    key: str
    value: Any
    identity: Any


@dataclass(slots=True)
class AppContext:
    """The session state, the catalog of the current run, and the bookkeeping for rendered widgets."""

    state: SessionState
    catalog: ModelCatalog
    session_token: str = field(default_factory=lambda: secrets.token_hex(4))
    finished_run_count: int = 0
    created_widget_count: int = 0
    widget_states: dict[str, WidgetState] = field(default_factory=dict)
    expected_widget_values: dict[str, Any] = field(default_factory=dict)  # by widget key, for the current run
    served_bundles: tuple[Bundle, ...] = ()  # the bundles that are shared by all sessions
    private_models: deque[AdjustedModel] = field(default_factory=lambda: deque(maxlen=MAX_CACHED_ADJUSTED_MODELS))

    @property
    def bundle(self) -> Bundle:
        """The selected bundle."""
        return self.catalog.bundles[self.state.selections.model]

    @property
    def trade_off(self) -> float:
        """The current trade-off. Read it at the point of use: fragments and downloads run after their page."""
        return self.state.selections.get_trade_off(self.bundle)

    def get_adjusted_model(
        self,
        setting: Setting,
        bundle: Bundle | None = None,
        mix: LocalMix | None = None,
        shares: KnowledgeShares | None = None,
    ) -> AdjustedModel:
        """Return `bundle` (default: the selected one) adjusted to `setting`, under the selected threshold rule."""
        if bundle is not None and bundle is not self.bundle:  # a region's log-odds shift is specific to one bundle
            setting = replace(setting, log_odds_shift=None, is_source_region=False)
        bundle = bundle or self.bundle
        options = (setting, self.state.selections.rule or self.bundle.rule, mix or LocalMix(), shares)
        if any(bundle is served_bundle for served_bundle in self.served_bundles):
            return _get_shared_model(bundle, *options)
        # A private model is cached in this session alone, so that its bundle is freed when the session ends.
        for model in self.private_models:
            if model.bundle is bundle and (model.setting, model.rule, model.mix, model.shares) == options:
                return model
        self.private_models.append(AdjustedModel(bundle, *options))
        return self.private_models[-1]

    def write_query_params(self) -> None:
        """Update the URL from the state.

        The first run is skipped, because Streamlit would add a browser history entry; screen.js updates the URL then.
        """
        query_params = encode_query_params(self.state, self.catalog)
        if self.finished_run_count and query_params != _read_query_params():
            st.query_params.from_dict(query_params)

    def build_run_snapshot(self) -> dict[str, Any]:
        """Return the inputs that this run's results were computed from, which screen.js compares with the DOM."""
        return {
            "sessionToken": self.session_token,
            "language": language.get_language().replace("_", "-"),
            "runCount": self.finished_run_count,
            "hasUserData": self.state.has_user_data,
            "hasUnsavedWork": self.state.has_unsaved_work,
            "queryString": urlencode(encode_query_params(self.state, self.catalog), doseq=True),
            "widgetValues": self.expected_widget_values,
        }


@st.cache_resource(hash_funcs={Bundle: id, Setting: hash}, max_entries=128, show_spinner=False)
def _get_shared_model(
    bundle: Bundle, setting: Setting, rule: ThresholdRule, mix: LocalMix, shares: KnowledgeShares | None
) -> AdjustedModel:
    """Return a model that all sessions share, so that its curves are computed once. `bundle` must not be private."""
    return AdjustedModel(bundle, setting, rule, mix, shares)


def _read_query_params() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def get_context() -> AppContext:
    """Return the context of the current session, which `begin_run` creates."""
    return st.session_state[CONTEXT_KEY]


def _get_session_language() -> str | None:
    """Return the language of the current session, or None outside a session."""
    if get_script_run_ctx(suppress_warning=True) and CONTEXT_KEY in st.session_state:
        return get_context().state.selections.language or language.ENGLISH
    return None


# A callback or a fragment may run in a new thread, before any page has set the language.
language.register_language_resolver(_get_session_language)


def _detect_language() -> str | None:
    """Return the language of the URL, else of the configuration, else of the browser.

    Returns None if only the browser gives a language and it is English.
    """
    url_language = language.match_language(st.query_params.get("language"))
    if requested_language := url_language or AppConfig.from_environment().language:
        return requested_language
    browser_language = language.match_language(st.context.locale)
    return None if browser_language == language.ENGLISH else browser_language


def activate_language() -> None:
    """Set the translation language for the current run."""
    language.set_language(_get_session_language() or _detect_language() or language.ENGLISH)


def begin_run() -> AppContext:
    """Reload the catalog, create the context on the first run, render any notices, and return the context.

    Query parameters are read on the first run only. After that they are derived from the state.
    """
    catalog = AppConfig.from_environment().load_catalog()
    notices = list(catalog.load_errors)
    if CONTEXT_KEY not in st.session_state:
        state, invalid_names = decode_query_params(_read_query_params(), catalog)
        state.selections.language = _detect_language()
        st.session_state[CONTEXT_KEY] = AppContext(state, catalog)
        if "model" in invalid_names and st.query_params["model"].startswith(PRIVATE_MODEL_PREFIX):
            notices.append(
                _(
                    "This link names a model that was never saved, so it exists only in the tab that made it. Another "
                    "model is chosen below. To use that one here, upload its file under Your own data."
                )
            )
        elif "regions" in invalid_names:
            notices.append(
                _("This link was made with a table of regions, which it does not hold. Upload it again under Plan.")
            )
        elif invalid_names:
            notices.append(
                _("Part of this link could not be restored: %s. Check the choices below.") % ", ".join(invalid_names)
            )
    context = get_context()
    context.served_bundles = tuple(catalog.bundles.values())
    catalog.bundles |= context.state.model_store.bundles  # safe: each run loads a new catalog
    context.catalog = catalog
    context.expected_widget_values = {}
    for name in reset_stale_selections(context.state.selections, catalog):
        notices.append(_("%s is no longer served, so another is chosen in its place. Check it below.") % name)
    # Always render the container, so that the widgets below keep their element indices and their focus.
    with st.container(key="notices"):
        for notice in notices:
            display.render_notice(notice, "warn")
    return context
