"""Patient list page: recommendations for every row of an uploaded table."""

from functools import partial
from typing import Any

import streamlit as st

from tbmodel.data.schema.columns import PLANNED_REGIMEN
from tbmodel.language import _
from tbmodel.planning.ranking import compute_test_ranks
from tbmodel.policies.setting import NO_SETTING
from tbmodel.recommendation.patient_form import build_form_columns
from tbmodel.recommendation.patient_list import ScoredPatientList, score_patient_list
from tbmodel.recommendation.recommend import RecommendationBatch
from tbmodel.reporting.common.pagination import build_page_labels
from tbmodel.reporting.patient import list_view
from tbmodel.reporting.policy import policy_messages
from tbmodel.ui.components import controls, plan_inputs
from tbmodel.ui.components.column_map_editor import handle_unresolved_mapping, render_mapping_section
from tbmodel.ui.components.result_inputs import render_mix_section
from tbmodel.ui.components.review_screen import render_review_section
from tbmodel.ui.components.uploaders import render_notices, render_table_input
from tbmodel.ui.framework import display, widgets
from tbmodel.ui.framework.router import fragment, initialize_page


def get_test_ranks(recommendations: RecommendationBatch) -> Any:
    """Return each patient's testing priority if the list is sorted by it, and None otherwise."""
    if state.list_order != "tests":
        return None
    return compute_test_ranks(recommendations, state.selections.build_assumptions())


@fragment
def render_results(scored_list: ScoredPatientList, page: list_view.ListPage | None, rows_container: Any) -> None:
    """Render the summary and rows. `page` is None in testing order, which depends on the trade-off."""
    recommendations = scored_list.scored_patients.recommend_treatment(context.trade_off)
    page = page or list_view.select_page(scored_list, "tests", int(page_key), get_test_ranks(recommendations))
    display.render_macro("render_count_tiles", list_view.count_by_category(recommendations), context.trade_off)
    if list_view.depends_on_trade_off(recommendations):
        display.render_text(list_view.describe_choice_counts(recommendations))
        controls.render_trade_off_slider(context)
        display.render_macro(
            "render_trade_off",
            context.trade_off,
            model,
            policy_messages.format_no_gain_warning(recommendations.policy_comparison),
        )
        controls.render_supply_warning(context, model)
    with rows_container:
        display.render_macro(
            "render_list_rows", list_view.build_list_rows(page, recommendations), template="patient.html"
        )


def build_result_frame() -> Any:
    """Return the result table at the current trade-off."""
    recommendations = scored_list.scored_patients.recommend_treatment(context.trade_off)
    return list_view.build_result_table(scored_list, recommendations, True, get_test_ranks(recommendations))


def build_workbook() -> bytes:
    """Return the results at the current trade-off as an Excel workbook."""
    return list_view.build_result_workbook(
        build_result_frame(), scored_list.scored_patients.recommend_treatment(context.trade_off)
    )


context = initialize_page()
state = context.state
guideline = context.catalog.guideline
st.header(_("Patient list"), anchor=False)
selected_model = controls.render_selectors(context, with_regimen=True)
render_mix_section(context, selected_model)
columns = (*build_form_columns((selected_model or context.bundle).input_schema, guideline).columns, PLANNED_REGIMEN)
label = _("A list of patients, one a row (CSV or Excel)")
render_table_input(context, "list", label, columns)
if selected_model is None:  # results, safeguards and eligibility need no setting
    controls.render_setting_prompt(context)
model = selected_model or context.get_adjusted_model(NO_SETTING)
schema = (*guideline.custom_columns, *model.bundle.predictors)
editor = render_mapping_section(state, "list", schema, model.input_schema)
with handle_unresolved_mapping(editor) as (upload, column_map):
    column_map = state.uploads.review.apply_decisions(column_map, editor.matching.parsed.table.headers)
    scored_list = state.call_cached(score_patient_list, model, guideline, state.selections.regimen, upload, column_map)
render_review_section(state, scored_list.parsed_table, column_map)
summary_container = st.container()
display.render_text(_(guideline.send_sample))
with st.container(horizontal=True):
    display.render_download(_("Excel"), "recommendations.xlsx", build_workbook)
    display.render_csv_download(_("CSV"), "recommendations", build_result_frame)
render_notices(scored_list.notices)

st.header(_("Every patient"), anchor=False)
page_labels = build_page_labels(len(scored_list.scored_patients))
page_key = state.list_page if state.list_page in page_labels else next(iter(page_labels))
with st.container(horizontal=True, key="paging"):
    order_labels = {name: _(title) for name, title in list_view.SORT_ORDER_LABELS.items()}
    widgets.render_selectbox("order", _("Order"), order_labels, state.list_order, state.set_list_order)
    if len(page_labels) > 1:
        widgets.render_selectbox("rows", _("Rows"), page_labels, page_key, partial(setattr, state, "list_page"))
is_test_order = state.list_order == "tests"
if is_test_order:
    plan_inputs.render_testing_aim_input(context)
    display.render_caption(
        _("A ground for suspicion comes first, then patients with no risk to go on. Downloads add test_rank.")
    )
rows_container = st.container()
display.render_caption(list_view.describe_guideline_basis(guideline))
with summary_container:
    fixed_page = None if is_test_order else list_view.select_page(scored_list, state.list_order, int(page_key))
    render_results(scored_list, fixed_page, rows_container)
