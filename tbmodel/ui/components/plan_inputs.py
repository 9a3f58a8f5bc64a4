"""The Plan page's inputs: numeric assumptions, region counts and assumptions files."""

from functools import partial

import streamlit as st

from tbmodel.data.readers.region_counts import REGION_COUNTS_TEMPLATE
from tbmodel.language import N_, _, localize_separators
from tbmodel.planning.assumptions import DEFAULT_ASSUMPTIONS, DIAGNOSTIC_PRESETS, MOLDOVA_EXAMPLE, serialize_assumptions
from tbmodel.reporting.common.formatting import format_number
from tbmodel.reporting.plan.plan_messages import AIM_LABELS
from tbmodel.ui.components.controls import render_numeric_input
from tbmodel.ui.components.uploaders import render_file_input
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.session import AppContext

UNTESTED_ODDS_RATIO_LABELS = {
    0.5: N_("Half the odds"),
    1.0: N_("The same"),
    1.5: N_("1.5 times"),
    2.0: N_("Twice the odds"),
}


def _render_assumption_inputs(context: AppContext, *names: str) -> None:
    """Render the numeric inputs `names` in a grid, each with its default as the placeholder."""
    with st.container(key=f"inputs-{names[0]}"):
        for name in names:
            default = DEFAULT_ASSUMPTIONS[name]
            placeholder = None if default is None else localize_separators(f"{default:g}")
            render_numeric_input(context, name, placeholder)


def render_volume_inputs(context: AppContext, recorded_caseload: float | None) -> None:
    """Render the caseload and test count inputs. `recorded_caseload` is the caseload's placeholder."""
    placeholder = _("%s, as of late") % format_number(recorded_caseload, 0) if recorded_caseload else None
    with st.container(horizontal=True, key="essentials"):
        render_numeric_input(context, "caseload", placeholder)
        render_numeric_input(context, "tests")


def render_testing_aim_input(context: AppContext) -> None:
    """Render the selector for the objective that tests are allocated by."""
    state = context.state
    aim_labels = {aim: _(name) for aim, name in AIM_LABELS.items()}
    help_text = _("A test settles most where the choice of drug is closest, and finds most where the risk is highest.")
    widgets.render_segmented_control(
        "aim",
        _("The tests' aim"),
        aim_labels,
        state.selections.aim,
        partial(setattr, state.selections, "aim"),
        help=help_text,
    )


def render_cost_inputs(context: AppContext) -> None:
    """Render the diagnostic presets and the inputs for test accuracy, prices and budget."""
    with st.container(horizontal=True, gap="xsmall"):
        for preset in DIAGNOSTIC_PRESETS.values():
            st.button(
                _(preset.name),
                on_click=context.state.selections.set_assumption_values,
                args=(preset.assumption_values,),
            )
        st.button(
            _("Example: Moldova's prices"),
            on_click=context.state.selections.set_assumption_values,
            args=(MOLDOVA_EXAMPLE,),
        )
    _render_assumption_inputs(
        context, "sensitivity", "specificity", "no_result", "days", "test_price", "budget", "dlm_price", "flq_price"
    )


def render_procurement_inputs(context: AppContext) -> None:
    """Render the inputs that determine the drug order."""
    names = (
        "longer",
        "suspected",
        "suspected_resistant",
        "supply",
        "routine",
        "routine_days",
        "dlm_months",
        "flq_months",
    )
    _render_assumption_inputs(context, *names)


def render_untested_odds_input(context: AppContext) -> None:
    """Render the selector for the odds ratio of resistance in untested patients, including a custom value."""
    state = context.state
    selected_ratio = state.selections.untested_odds_ratio
    labels = {selected_ratio: localize_separators(f"{selected_ratio:g}")}
    labels |= {odds_ratio: _(label) for odds_ratio, label in UNTESTED_ODDS_RATIO_LABELS.items()}
    widgets.render_segmented_control(
        "untested",
        _("What if the untested differ? Their resistance, against like patients who were tested"),
        {str(odds_ratio): label for odds_ratio, label in sorted(labels.items())},
        str(selected_ratio),
        lambda odds_ratio: state.selections.set_assumption_values({"untested": float(odds_ratio)}),
        wrap=True,
    )


def render_region_counts_uploader(context: AppContext) -> None:
    """Render the uploader and the template download for counts by region and year."""
    display.render_text(
        _("With no register of patients, give a row for each region and year: notified, tested and resistant.")
    )
    render_file_input(context.state, "regions", _("Counts by region and year (CSV or Excel)"), 5)
    display.render_csv_download(_("Template (CSV)"), "region-counts", lambda: REGION_COUNTS_TEMPLATE)


def render_assumptions_file_controls(context: AppContext) -> None:
    """Render the uploader and the download button for an assumptions file."""
    state = context.state
    widgets.render_file_uploader("assumptions", _("Load assumptions that you saved"), state.load_assumptions, 1)
    if message := state.messages.get("assumptions"):
        display.render_notice(message)
    display.render_download(
        _("Save the assumptions"),
        "assumptions.toml",
        lambda: serialize_assumptions(state.selections.build_assumptions(), context.trade_off),
    )
