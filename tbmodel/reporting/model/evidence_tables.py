"""Tables of a model's provenance, cohort flow and performance."""

from collections.abc import Iterable, Mapping, Sequence

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.cohort.flow import CohortFlow
from tbmodel.data.schema.columns import Schema
from tbmodel.evaluation.performance import EVALUATION_BASES, SubgroupPerformance
from tbmodel.language import N_, _, ngettext
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import (
    capitalize_first,
    format_estimate,
    format_number,
    format_percent,
    format_percent_estimate,
)
from tbmodel.reporting.common.labels import BASIS_LABELS, METRIC_LABELS, format_pipeline_label
from tbmodel.stats.sample_size import compute_riley_sample_sizes

TEMPORAL_VALIDATION_CAPTION = N_("Each year's tested patients, as predicted by a model of the years before it alone:")


def build_flow_table(flow: CohortFlow) -> DisplayTable:
    """Tabulate the number of rows read, excluded at each step, and used."""
    steps = {
        _("Read"): flow.read,
        **({_("Joined to another row of the patient"): flow.repeated} if flow.repeated else {}),
        _("Not RR-TB"): flow.not_rr_tb,
        _("No FLQ result"): flow.no_flq_result,
        _("A ground for suspicion"): flow.suspected,
        **({_("In a group hardly ever tested"): flow.low_coverage} if flow.low_coverage else {}),
        _("Used"): flow.used,
        _("Of those, FLQ-resistant"): flow.resistant,
    }
    return DisplayTable([_("Rows"), _("Count")], list(steps.items()))


def build_performance_table(bundle: Bundle) -> DisplayTable:
    """Tabulate each metric of `bundle` with its interval, with one column per kind of evaluation."""
    columns = {_(BASIS_LABELS[basis]): getattr(bundle.performance, basis).scores for basis in EVALUATION_BASES}
    if bundle.performance_without_district:
        columns[_("Out of sample, district unknown")] = bundle.performance_without_district.out_of_sample.scores
    if bundle.holdout_validation:
        columns[capitalize_first(bundle.holdout_validation.title)] = bundle.holdout_validation.result.scores
    return DisplayTable.from_records(
        {_("Measure"): _(label)}
        | {title: format_estimate(scores[name], 3 if name == "brier" else 2) for title, scores in columns.items()}
        for name, label in METRIC_LABELS.items()
        if name in bundle.performance.out_of_sample.scores and (bundle.model.slope or name != "calibration_slope")
    )


def build_metrics_table(metrics: Mapping[str, Sequence[float]]) -> DisplayTable:
    """Tabulate `metrics`, which maps keys of `METRIC_LABELS` to `(value, low, high)`."""
    return DisplayTable(
        [_("Measure"), _("Value (95% interval)")],
        [[_(label), format_estimate(metrics[name], 3)] for name, label in METRIC_LABELS.items() if name in metrics],
    )


def _format_subgroup_label(group: SubgroupPerformance) -> str:
    message = (
        _("%(factor)s: %(level)s, and a few others") if group.includes_small_groups else _("%(factor)s: %(level)s")
    )
    return message % {"factor": _(group.factor), "level": _(group.level)}


def build_subgroup_table(groups: Iterable[SubgroupPerformance]) -> DisplayTable:
    """Tabulate the size, observed prevalence, mean predicted risk and AUC of each subgroup."""
    return DisplayTable.from_records(
        {
            _("Group"): _format_subgroup_label(group),
            _("Patients"): group.patient_count,
            _("Found resistant"): format_percent_estimate(group.observed_prevalence),
            _("Predicted"): format_percent(group.mean_predicted_risk),
            _("AUC"): format_estimate(group.auc) if group.auc else _("too few"),
        }
        for group in groups
    )


def assess_sample_size(bundle: Bundle) -> tuple[str, DisplayTable]:
    """Compare the training sample size with Riley's criteria; return the conclusion and the required sizes."""
    required_sizes = compute_riley_sample_sizes(bundle.parameter_count, bundle.flow.resistant / bundle.flow.used)
    patient_count = bundle.flow.distinct_patients
    criteria = (_("Shrinkage of at most 10%"), _("Optimism in R² of at most 0.05"), _("Prevalence within 5 points"))
    requirement = ngettext(
        "For %(parameters)d candidate parameter, Riley's criteria ask for %(needed)s patients, assuming that the "
        "model explains 15%% of the most that it could. The register has %(patients)s.",
        "For %(parameters)d candidate parameters, Riley's criteria ask for %(needed)s patients, assuming that the "
        "model explains 15%% of the most that it could. The register has %(patients)s.",
        bundle.parameter_count,
    ) % {
        "parameters": bundle.parameter_count,
        "needed": format_number(max(required_sizes), 0),
        "patients": format_number(patient_count, 0),
    }
    if patient_count >= max(required_sizes):
        verdict = _("That is enough.")
    else:
        verdict = _("That is too few for an unshrunk model: expect wide intervals.")
    return f"{requirement} {verdict}", DisplayTable(
        [_("Aim"), _("Patients needed")], list(zip(criteria, required_sizes, strict=True))
    )


def format_column_labels(columns: Schema) -> str:
    """Join the translated labels of `columns` with semicolons."""
    return "; ".join(_(column.label) for column in columns)


def build_provenance_summary(bundle: Bundle) -> dict[str, str]:
    """Map translated labels to the version, pipeline and resampling settings of `bundle`."""
    resampling = bundle.resampling
    parent = bundle.provenance.parent
    recalibrated = _("%(version)s, recalibrated from %(parent)s") % {"version": bundle.version, "parent": parent}
    counts = {
        "repeats": resampling.cv_repeats,
        "folds": resampling.fold_count,
        "bootstraps": resampling.bootstrap_count,
    }
    return {
        _("Version"): recalibrated if parent else bundle.version,
        _("Pipeline"): format_pipeline_label(bundle.pipeline),
        _("Validation"): _("%(repeats)d × %(folds)d folds, %(bootstraps)d bootstraps") % counts,
        _("Failed resamples"): str(resampling.failure_count),
    }
