"""Tables of the expected outcomes of each policy, threshold rule and model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tbmodel.evaluation.curves import CURVE_THRESHOLDS, THRESHOLD_METRICS
from tbmodel.evaluation.performance import EVALUATION_BASES, THRESHOLD_RULES, ThresholdRule
from tbmodel.language import ENGLISH, N_, _, speaking
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import Policy
from tbmodel.policies.comparison import PolicyComparison, compare_policies
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.export_columns import add_context_columns, build_band_columns
from tbmodel.reporting.common.formatting import format_estimate, format_number, format_percent, format_ranges
from tbmodel.reporting.common.labels import RULE_LABELS, format_basis_label
from tbmodel.reporting.policy.policy_messages import describe_rapid_test, get_policy_label
from tbmodel.stats.intervals import compute_percentile_interval
from tbmodel.stats.net_benefit import TRADE_OFFS, Rates

DLM_COURSES_HEADER = N_("DLM courses in all")


def build_policy_table(comparison: PolicyComparison, caseload: int | None = None) -> DisplayTable:
    """Tabulate each policy's outcomes per 100 patients or, given `caseload`, in whole patients a year."""

    def scale_count(count: float) -> float:
        return round(count / 10, 2) + 0.0 if caseload is None else round(count)

    return DisplayTable.from_records(
        {
            _("Policy"): get_policy_label(policy, comparison),
            _("Effective regimen (q)"): scale_count(counts.effective_treatment_count),
            _("Left on an FLQ that will not work"): scale_count(counts.false_negatives),
            _("Needless DLM (c)"): scale_count(counts.false_positives),
            _("Net benefit (ΔU)"): scale_count(counts.compute_delta_net_benefit(comparison.trade_off)),
            _(DLM_COURSES_HEADER): scale_count(counts.dlm_course_count),
        }
        for policy, counts in comparison.compute_outcome_counts(caseload or 1000).items()
    )


@speaking(ENGLISH)
def build_policy_frame(model: AdjustedModel, comparison: PolicyComparison, caseload: int | None = None) -> pd.DataFrame:
    """Build the policy table for export, with context columns. The result is the same in every language."""
    table = build_policy_table(comparison, caseload).to_frame()
    courses = table.pop(DLM_COURSES_HEADER)  # re-added below, to keep column positions stable for other programs
    unit = f"patients a year, of {caseload:.0f}" if caseload else "per 100 patients"
    table["lambda"] = comparison.trade_off
    return add_context_columns(table, model).assign(
        rapid_test=describe_rapid_test(comparison.resources.rapid_test),
        **{DLM_COURSES_HEADER: courses},
        unit=unit,
        dlm_supply_per_100=round(100 * comparison.resources.dlm_supply, 6),
    )


def format_rules_caption(trade_off: float) -> str:
    """Return the caption of the table from `build_rules_table`."""
    return _(
        "What each rule gains at λ = %(value)g, per 100 patients and with ample DLM, over whichever blanket policy "
        "turns out better:"
    ) % {"value": trade_off}


def build_rules_table(model: AdjustedModel, trade_off: float) -> DisplayTable:
    """Tabulate each threshold rule's out-of-sample and optimism-corrected gain over the best baseline, per 100."""

    def build_record(rule: ThresholdRule) -> dict[str, str]:
        comparison = compare_policies(model, trade_off, rule=rule)
        corrected_gain_replicates = model.curves.compute_replicates(
            Rates.compute_gain, np.array([trade_off]), rule, "optimism_corrected"
        )[:, 0]
        return {
            _("Rule"): _(RULE_LABELS[rule]),
            _("Threshold p*"): format_percent(comparison.threshold, 1),
            _("Gain, out of sample"): format_estimate(comparison.gain_over_best_baseline_per_100, 1, signed=True),
            _("Gain, optimism-corrected"): format_estimate(
                compute_percentile_interval(corrected_gain_replicates), 1, 100, signed=True
            ),
        }

    return DisplayTable.from_records(map(build_record, THRESHOLD_RULES))


def build_model_comparison_table(models: Mapping[str, AdjustedModel], trade_off: float) -> DisplayTable:
    """Tabulate performance and outcomes at `trade_off`, with one column per entry of `models`."""

    def build_column(model: AdjustedModel) -> dict[str, str]:
        comparison = compare_policies(model, trade_off)
        performance = model.curves.performance
        counts = comparison.compute_outcome_counts(1000)[Policy.MODEL]
        return {
            _("Prevalence"): format_percent(comparison.prevalence),
            **{
                format_basis_label(_("AUC"), basis): format_estimate(getattr(performance, basis).scores["auc"])
                for basis in EVALUATION_BASES
            },
            _("Effective regimen, per 100"): format_number(counts.effective_treatment_count / 10, 1),
            _("Needless DLM, per 100"): format_number(counts.false_positives / 10, 1),
            _("DLM courses in all, per 100"): format_number(counts.dlm_course_count / 10, 1),
            _("Gain over the better blanket policy, per 100"): format_estimate(
                comparison.gain_over_best_baseline_per_100, 1
            ),
            _("Helps at λ"): format_ranges(model.beneficial_trade_off_ranges),
        }

    columns = [build_column(model) for model in models.values()]
    metric_labels = columns[0] if columns else {}
    rows = [[label, *(column[label] for column in columns)] for label in metric_labels]
    return DisplayTable([_("Measure"), *models], rows)


def build_trade_off_curves_frame(model: AdjustedModel) -> pd.DataFrame:
    """Tabulate each rule's threshold p* and net benefit ΔU, with intervals, one row per value of λ."""
    bands = {f"p_star_{rule}": model.curves.compute_threshold_band(rule) for rule in THRESHOLD_RULES}
    bands |= {
        f"delta_u_{rule}_rule_{basis}": model.curves.compute_delta_net_benefit_band(rule, basis)
        for rule in THRESHOLD_RULES
        for basis in EVALUATION_BASES
    }
    table = pd.DataFrame({"lambda": TRADE_OFFS} | build_band_columns(bands))
    return add_context_columns(table, model).assign(delta_u_unit="per patient")


def build_threshold_curves_frame(model: AdjustedModel) -> pd.DataFrame:
    """Tabulate each metric of `THRESHOLD_METRICS` on both evaluation bases, with intervals, one row per threshold."""
    bands = {
        f"{name}_{basis}": model.curves.compute_metric_band(name, basis)
        for basis in EVALUATION_BASES
        for name in THRESHOLD_METRICS
    }
    return add_context_columns(pd.DataFrame({"threshold": CURVE_THRESHOLDS} | build_band_columns(bands)), model)
