"""Downloads for offline use: the pocket page and the wall card."""

from collections.abc import Callable

import streamlit as st

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.offline.pocket_page import render_pocket_page
from tbmodel.offline.wall_card import render_wall_card
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.ui.framework import display
from tbmodel.ui.framework.session import AppContext


def _render_validated_download(
    label: str, file_name: str, validate: Callable[[], object], build_content: Callable[[], str]
) -> None:
    """Render a download button, or the InputError that `validate` raises. A download cannot display an error."""
    try:
        validate()
    except InputError as error:
        display.render_notice(str(error))
    else:
        display.render_download(label, file_name, build_content)


def render_offline_downloads(context: AppContext, model: AdjustedModel) -> None:
    """Render an expander with the pocket page and wall card downloads for `model`."""
    if not (section := display.create_lazy_expander(_("For a phone with no signal, or the wall"))).open:
        return
    guideline = context.catalog.guideline
    regimen = context.state.selections.regimen
    call_cached = context.state.call_cached
    with section:
        display.render_text(
            _(
                "The pocket version is one small file that can be sent by messenger. It holds this model, setting, λ, "
                "regimen and language, and no patient."
            )
        )
        with st.container(horizontal=True):
            _render_validated_download(
                _("Pocket version"),
                "tb-pocket.html",
                lambda: call_cached(render_pocket_page, model, guideline, regimen, model.bundle.default_trade_off),
                lambda: render_pocket_page(model, guideline, regimen, context.trade_off),
            )
            _render_validated_download(
                _("Wall card"),
                "tb-wall-card.html",
                lambda: call_cached(render_wall_card, model, guideline, model.bundle.default_trade_off),
                lambda: render_wall_card(model, guideline, context.trade_off),
            )
