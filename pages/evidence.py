"""Evidence page: the provenance and out-of-sample performance of the selected model."""

import streamlit as st

from tbmodel.language import _
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.reporting.common import coverage, model_messages, result_messages
from tbmodel.reporting.model import country_validation, evidence_tables, study_tables
from tbmodel.reporting.model.country_figures import plot_country_aucs, plot_country_gains
from tbmodel.reporting.model.documents import render_model_card
from tbmodel.reporting.model.performance_figures import plot_calibration_curve, plot_roc_curve
from tbmodel.reporting.model.study_report import plot_auc_comparison, render_study_report
from tbmodel.ui.components import controls
from tbmodel.ui.framework import display
from tbmodel.ui.framework.router import initialize_page

context = initialize_page()
bundle = context.bundle
guideline = context.catalog.guideline
with st.container(horizontal=True, vertical_alignment="bottom"):
    controls.render_model_selector(context)
    display.render_download(_("Model card"), "model-card.html", lambda: render_model_card(bundle, guideline))
display.render_macro("render_simulated_warning", bundle.provenance.is_simulated)
performance = bundle.performance.out_of_sample
model = context.get_adjusted_model(get_source_setting(bundle))

if bundle.collection:
    validations = bundle.collection.validations
    st.header(_("Does it work in a country that it has not seen?"), anchor=False)
    display.render_notice(country_validation.summarize_countries(validations))
    left_column, right_column = st.columns(2, gap="large")
    with left_column:
        display.render_figure(plot_country_aucs(validations), _("Telling patients apart, with 95% intervals"))
    with right_column:
        display.render_figure(plot_country_gains(validations), _("Gain over the better blanket policy"))
    display.render_caption(_(country_validation.VALIDATION_NOTE))
    with st.expander(_("The figures by country")):
        display.render_table(country_validation.build_country_validation_table(validations))

st.header(_("How well does it work?"), anchor=False)
auc_text = model_messages.describe_auc(performance.scores["auc"])
benefit_text = model_messages.describe_benefit_ranges(bundle.beneficial_trade_off_ranges)
display.render_notice(f"{auc_text} {benefit_text}")
display.render_caption(f"{model_messages.describe_stored_performance(model)} {coverage.describe_data_age(bundle)}")
if model.uses_results:
    display.render_table(result_messages.build_level_table(model, bundle.default_trade_off))
left_column, right_column = st.columns(2, gap="large")
with left_column:
    display.render_figure(
        plot_roc_curve(performance), _("Telling patients apart (ROC): higher above the diagonal is better")
    )
with right_column:
    display.render_figure(
        plot_calibration_curve(performance, bundle.flow.used),
        _("Are the risks right? Closer to the diagonal is better"),
    )
display.render_table(evidence_tables.build_performance_table(bundle))
display.render_caption(_(model_messages.OPTIMISM_NOTE))

if bundle.later_years:
    st.header(_("Did it hold up in later years?"), anchor=False)
    display.render_text(_(evidence_tables.TEMPORAL_VALIDATION_CAPTION))
    display.render_table(evidence_tables.build_subgroup_table(bundle.later_years))

if bundle.testing:
    st.header(_("Who was tested?"), anchor=False)
    left_column, right_column = st.columns(2, gap="large")
    with left_column:
        for sentence in coverage.describe_tested_population(bundle.testing, bundle.low_coverage_groups):
            display.render_text(sentence)
    with right_column:
        display.render_table(coverage.build_coverage_table(bundle.testing, "previously_treated", "year"))
    if (district_table := coverage.build_coverage_table(bundle.testing, "district")).rows:
        with st.expander(_("Testing by district")):
            display.render_table(district_table)

st.header(_("Where did it come from?"), anchor=False)
left_column, right_column = st.columns(2, gap="large")
with left_column:
    if bundle.drug_results:
        display.render_text(result_messages.describe_result_training(bundle))
    display.render_text(bundle.provenance.localized_source)
    display.render_text(_("Predictors: %s.") % ", ".join(_(column.label) for column in bundle.input_schema))
    display.render_macro("render_definition_list", evidence_tables.build_provenance_summary(bundle))
with right_column:
    if bundle.collection:
        display.render_caption(_("The patients behind the effects of age and history:"))
    display.render_table(evidence_tables.build_flow_table(bundle.flow))

with st.expander(_("Were there enough patients?")):
    sentence, sample_size_table = evidence_tables.assess_sample_size(bundle)
    display.render_text(sentence)
    display.render_table(sample_size_table)

if bundle.subgroups:
    with st.expander(_("By subgroup and district")):
        display.render_table(evidence_tables.build_subgroup_table(bundle.subgroups))
        display.render_caption(
            _("Tested patients, each at their own year's level. Groups of fewer than 10 are left out.")
        )
        display.render_csv_download(
            _("Subgroups"),
            "subgroups",
            lambda: evidence_tables.build_subgroup_table(bundle.subgroups).to_frame().assign(model=bundle.label),
            in_english=True,
        )

study = context.catalog.find_study(bundle)
if study and (section := display.create_lazy_expander(_("Against the paper's six pipelines"))).open:
    with section:
        display.render_notice(study_tables.explain_study_discrepancy(study, bundle))
        display.render_text(study_tables.format_study_conclusion(study))
        display.render_table(study_tables.build_ranking_table(study))
        display.render_caption(_(study_tables.GAIN_NOTE))
        display.render_figure(
            plot_auc_comparison(study), _("The wider the gap, the more a model memorises its patients")
        )
        display.render_download(_("Full report"), "study.html", lambda: render_study_report(study))  # type: ignore[arg-type]
