"""The Policy page's inputs: three calculators that suggest a trade-off."""

import streamlit as st

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import find_max_trade_off_within_supply
from tbmodel.policies.comparison import ProgrammeResources, find_trade_off_for_sensitivity
from tbmodel.reporting.common.formatting import join_sentences
from tbmodel.stats.net_benefit import MAX_TRADE_OFF
from tbmodel.ui.components.controls import render_numeric_input
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import InputRequired, handle_errors
from tbmodel.ui.framework.session import AppContext


def require_programme(context: AppContext) -> ProgrammeResources:
    """Return the programme's resources. If an input is invalid, render the error and raise InputRequired."""
    try:
        return context.state.selections.build_programme()
    except InputError as error:
        display.render_macro("render_rejection", _("Check the entry on the Policy or Plan page"), str(error))
        raise InputRequired from None


def _render_trade_off_suggestion(
    context: AppContext, trade_off: float | None, key: str, fallback_advice: str = ""
) -> None:
    """Render a button that applies `trade_off`, or `fallback_advice` if it is None or exceeds MAX_TRADE_OFF."""
    if trade_off is None or trade_off > MAX_TRADE_OFF:
        display.render_caption(join_sentences([_("That needs a λ above %g.") % MAX_TRADE_OFF, fallback_advice]))
    else:
        st.button(
            _("Set λ to %g") % trade_off,
            key=f"offer-{key}",
            on_click=context.state.selections.set_trade_off,
            args=(trade_off,),
        )


def render_trade_off_calculators(context: AppContext, model: AdjustedModel) -> None:
    """Render calculators that derive a trade-off from a ratio, a target sensitivity or a limited DLM supply."""
    parse_input = context.state.selections.parse_input
    ratio_column, target_column, supply_column = st.columns(3, border=True)
    with ratio_column, handle_errors():
        st.markdown(_("**From a trade-off**"))
        render_numeric_input(context, "accepted")
        render_numeric_input(context, "gained", "1")
        if (accepted_count := parse_input("accepted")) is not None:
            gained_count = parse_input("gained") or 1
            _render_trade_off_suggestion(context, round(accepted_count / gained_count, 2), "sentence")
    with target_column, handle_errors():
        st.markdown(_("**From a target**"))
        render_numeric_input(context, "target")
        if (target_percent := parse_input("target")) is not None:
            fallback_advice = _("Consider DLM for all, or a rapid test.")
            _render_trade_off_suggestion(
                context, find_trade_off_for_sensitivity(model, target_percent / 100), "target", fallback_advice
            )
    with supply_column, handle_errors():
        st.markdown(_("**From a limited supply**"))
        render_numeric_input(context, "supply", _("No limit"))
        if (supply_percent := parse_input("supply")) is not None:
            _render_trade_off_suggestion(
                context, find_max_trade_off_within_supply(model.curves, model.rule, supply_percent / 100), "supply"
            )
