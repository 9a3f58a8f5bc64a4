"""Plain-text reports for the commands that check a register, or train, show, evaluate or validate a model."""

from typing import Any

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.labels import SIMULATED_WARNING
from tbmodel.artifacts.study import Study
from tbmodel.data.readers.register import RegisterCheck
from tbmodel.data.schema.column_map import quote_string
from tbmodel.evaluation.performance import SubgroupPerformance
from tbmodel.language import N_, _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.reporting.common import coverage
from tbmodel.reporting.common.display_table import DisplayTable, format_text_table
from tbmodel.reporting.common.formatting import capitalize_first, format_number, format_range, join_sentences
from tbmodel.reporting.common.labels import METRIC_LABELS
from tbmodel.reporting.common.model_messages import (
    OPTIMISM_NOTE,
    describe_auc,
    describe_benefit_ranges,
    describe_setting_prevalence,
    describe_stored_performance,
)
from tbmodel.reporting.common.result_messages import build_level_table, describe_result_training
from tbmodel.reporting.model.country_validation import build_country_validation_table, summarize_countries
from tbmodel.reporting.model.evidence_tables import (
    TEMPORAL_VALIDATION_CAPTION,
    build_metrics_table,
    build_performance_table,
    build_subgroup_table,
)
from tbmodel.reporting.model.study_tables import GAIN_NOTE, build_ranking_table, format_study_conclusion
from tbmodel.validation.verdict import Verdict

_INLINE_RULE_LABELS = {"calibrated": N_("calibrated rule"), "optimism-corrected": N_("optimism-corrected rule")}
# Labels for the keys that `evaluate` returns. Other keys, such as q and f1, are symbols and are not translated.
_EVALUATION_LABELS = {
    "patients": N_("patients"),
    "resistant": N_("resistant"),
    "rows_skipped": N_("rows skipped"),
    "lambda": N_("lambda"),
    "threshold": N_("threshold"),
    "auc": N_("auc"),
    "auc_interval": N_("auc interval"),
    "brier": N_("brier"),
    "calibration_in_the_large": N_("calibration in the large"),
    "calibration_intercept": N_("calibration intercept"),
    "calibration_slope": N_("calibration slope"),
    "sensitivity": N_("sensitivity"),
    "specificity": N_("specificity"),
    "delta_net_benefit": N_("delta net benefit"),
    "delta_net_benefit_interval": N_("delta net benefit interval"),
    "delta_net_benefit_of_dlm_for_all": N_("delta net benefit of dlm for all"),
    "gain_over_better_blanket": N_("gain over better blanket"),
}


def _join_paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _format_simulated_warning(is_simulated: bool) -> str:
    return capitalize_first(_(SIMULATED_WARNING)) if is_simulated else ""


def format_check_report(check: RegisterCheck) -> str:
    """Format the cohort flow, mapped columns, testing coverage, problems and verdict of a register `check`."""
    cohort = check.cohort
    coverage_summary = check.cohort.coverage
    columns = ", ".join(
        name if name == header else f"{name} ({quote_string(header)})"
        for name, header in check.headers_by_column.items()
    )
    if cohort.problems:
        verdict = _("To mend before training: %d.") % len(cohort.problems)
    elif cohort.dataset.sample_size_error:
        verdict = join_sentences([_("The register reads, but cannot train a model."), cohort.dataset.sample_size_error])
    else:
        verdict = _("The register reads without a problem.")
    return _join_paragraphs(
        "\n".join([cohort.flow.describe(), _("Columns read: %s") % columns, *cohort.notices]),
        "\n".join(coverage.describe_tested_population(coverage_summary, coverage_summary.low_coverage_groups))
        if coverage_summary.tested
        else "",
        format_text_table(coverage.build_coverage_table(coverage_summary)) if coverage_summary.tested else "",
        *(_("PROBLEM: %s") % problem for problem in cohort.problems),
        verdict,
    )


def _format_country_validation(bundle: Bundle) -> list[str]:
    if bundle.collection is None:
        return []
    validations = bundle.collection.validations
    return [summarize_countries(validations), format_text_table(build_country_validation_table(validations))]


def format_bundle_report(bundle: Bundle) -> str:
    """Format the cohort, predictors, default λ and performance of `bundle` in its source population."""
    model = AdjustedModel(bundle, get_source_setting(bundle), bundle.rule)
    if bundle.trade_off is None:
        trade_off_message = _("λ = %(value)g (a starting value); %(rule)s.")
    else:
        trade_off_message = _("λ = %(value)g (set by the programme); %(rule)s.")
    discrimination = describe_auc(bundle.performance.out_of_sample.scores["auc"])
    header_lines = [
        bundle.label,
        bundle.flow.describe(),
        _("Predictors: %s.") % ", ".join(column.name for column in bundle.input_schema),
        trade_off_message % {"value": bundle.default_trade_off, "rule": _(_INLINE_RULE_LABELS[bundle.rule])},
    ]
    return _join_paragraphs(
        "\n".join(header_lines),
        join_sentences([describe_setting_prevalence(model), coverage.describe_setting_basis(model)]),
        describe_result_training(bundle),
        f"{discrimination}\n{describe_benefit_ranges(bundle.beneficial_trade_off_ranges)}",
        describe_stored_performance(model) if bundle.drug_results else "",
        format_text_table(build_performance_table(bundle)),
        _(OPTIMISM_NOTE),
        format_text_table(build_level_table(model, bundle.default_trade_off)),
        *_format_country_validation(bundle),
        _(TEMPORAL_VALIDATION_CAPTION) if bundle.later_years else "",
        format_text_table(build_subgroup_table(bundle.later_years)),
    )


def format_study_report(study: Study) -> str:
    """Format the ranking table and conclusion of `study`."""
    return _join_paragraphs(
        _format_simulated_warning(study.provenance.is_simulated),
        format_text_table(build_ranking_table(study)),
        _(GAIN_NOTE),
        format_study_conclusion(study),
    )


def format_evaluation_report(result: dict[str, Any]) -> str:
    """Format the dictionary that `evaluate` returns as a two-column table."""

    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return format_range(*map(format_value, value))
        if value is None:
            return _("not defined")
        return format_number(value, 0 if isinstance(value, int) else 3)

    rows = [
        [_(_EVALUATION_LABELS.get(name, name)), format_value(value)]
        for name, value in result.items()
        if name != "not_defined"
    ]
    return _join_paragraphs(format_text_table(DisplayTable([_("Measure"), _("Value")], rows)), result["not_defined"])


def format_validation_report(result: dict[str, Any]) -> str:
    """Format the metrics, subgroups and verdict in the dictionary that `validate` returns."""
    metrics = {name: list(result[name].values()) for name in METRIC_LABELS if name in result}
    counts = {"patients": format_number(result["patients"], 0), "resistant": format_number(result["resistant"], 0)}
    header_lines = [
        _("Model: %s") % result["model"],
        _("Setting: %(setting)s; λ = %(lambda)g") % result,
        _("Tested on %(patients)s patients, %(resistant)s FLQ-resistant.") % counts,
    ]
    return _join_paragraphs(
        _format_simulated_warning(result["simulated"]),
        "\n".join(header_lines),
        format_text_table(build_metrics_table(metrics)) if metrics else "",
        format_text_table(build_subgroup_table(SubgroupPerformance(**group) for group in result["groups"])),
        join_sentences([_("Verdict: %s.") % _(result["verdict"]), result["reason"]]),
        _("To recalibrate it, run tbmodel update.") if result["verdict"] == Verdict.RECALIBRATE else "",
    )
