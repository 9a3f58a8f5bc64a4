"""Inputs about the other drugs' results in a setting: their local mix, and how many patients have them."""

from contextlib import suppress
from functools import partial

import streamlit as st

from tbmodel.errors import InputError
from tbmodel.language import N_, _
from tbmodel.model.drug_results import RESULT_METHODS
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common import result_messages
from tbmodel.ui.components.controls import render_numeric_input
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.session import AppContext
from tbmodel.ui.state.numeric_inputs import MIX_INPUT_NAMES

KNOWLEDGE_SECTION_TITLE = N_("Who has other drugs' results first, and the gain")


def render_mix_section(context: AppContext, model: AdjustedModel | None) -> None:
    """Render an expander for the method and the local shares of the results, if the selected model can use them."""
    if context.bundle.result_prior is None:
        return
    section = display.create_lazy_expander(_("Your laboratory's method and usual results"))
    if not section.open:
        return
    selections = context.state.selections
    with section:
        labels = dict(zip(RESULT_METHODS, (_("Culture (phenotype)"), _("Genes (genotype)")), strict=True))
        widgets.render_segmented_control(
            "method",
            _("How the results are obtained"),
            labels | {"": _("Either")},
            selections.result_method or "",
            partial(setattr, selections, "result_method"),
            wrap=True,
        )
        display.render_text(
            _("Of your RR-TB patients, what percentage is resistant? Leave empty what you do not know.")
        )
        with st.container(key="inputs-mix"):
            for input_name in MIX_INPUT_NAMES.values():
                render_numeric_input(context, input_name, _("Unknown"))
        if model:
            display.render_caption(result_messages.describe_local_mix(model))


def render_share_inputs(context: AppContext) -> None:
    """Render the inputs for the shares of patients who have each kind of result before their FLQ result."""
    collection = context.bundle.collection
    texts = context.state.selections.input_texts
    is_default = collection is not None and not any(texts.get(name) for name in ("lpa", "culture"))
    with st.container(horizontal=True, key="knowledge-shares", vertical_alignment="bottom"):
        for name in ("lpa", "culture"):
            default = getattr(collection.assumed_shares, name) if collection and is_default else None
            render_numeric_input(context, name, None if default is None else f"{100 * default:g}")


def apply_knowledge_shares(context: AppContext, model: AdjustedModel) -> AdjustedModel:
    """Return `model` with the entered shares. Invalid ones are ignored here, and reported by `require_programme`."""
    with suppress(InputError):
        return context.get_adjusted_model(
            model.setting, mix=model.mix, shares=context.state.selections.build_knowledge_shares()
        )
    return model


def render_level_table(model: AdjustedModel, trade_off: float) -> None:
    """Render the gain at each knowledge level."""
    display.render_table(result_messages.build_level_table(model, trade_off))
    display.render_caption(_("Each row is the gain over the better blanket policy if every patient had those results."))
