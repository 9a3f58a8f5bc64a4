"""Plain-language summaries of a cohort before training, and of a newly trained model."""

from math import hypot

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.cohort.cohort import Cohort
from tbmodel.language import _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import ComparisonOutcome
from tbmodel.policies.comparison import compare_policies
from tbmodel.reporting.common import model_messages
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import format_compact_number, format_estimate, format_number
from tbmodel.reporting.common.headline import Headline
from tbmodel.reporting.policy import policy_messages
from tbmodel.validation.model_comparison import ModelMetrics, compute_model_metrics

MIN_ADEQUATE_CLASS_COUNT = 100  # patients in the smaller outcome class


def describe_cohort_size(cohort: Cohort) -> tuple[str, str]:
    """Return a message on whether `cohort` is large enough for training, and its tone: "stop", "warn" or "info"."""
    if cohort.dataset.sample_size_error:
        return cohort.dataset.sample_size_error, "stop"
    counts = {"patients": format_number(cohort.flow.used, 0), "resistant": format_number(cohort.flow.resistant, 0)}
    if cohort.dataset.minority_class_count < MIN_ADEQUATE_CLASS_COUNT:
        message = _(
            "%(patients)s patients, %(resistant)s of them resistant, are enough to train on, but perhaps too few to "
            "show that the model helps."
        )
        return message % counts, "warn"
    return _("%(patients)s patients, %(resistant)s of them resistant, are enough to train on.") % counts, "info"


def describe_predictors(cohort: Cohort) -> str:
    """List the predictors of `cohort`, or prompt the user to map some if it has none."""
    if not cohort.dataset.schema:
        return _(
            "No predictor is read yet. Say above which columns hold age, district, earlier treatment and the like."
        )
    return _("Predictors: %s.") % ", ".join(_(column.label) for column in cohort.dataset.schema)


def summarize_trained_model(model: AdjustedModel) -> tuple[Headline, list[str]]:
    """Return a headline on whether `model` outperforms the baselines at its default λ, and supporting sentences."""
    bundle = model.bundle
    comparison = compare_policies(model, bundle.default_trade_off)
    if comparison.outcome == ComparisonOutcome.SUPERIOR:
        tone = "model"
        text = _("At your λ, this model helps")
    elif comparison.outcome == ComparisonOutcome.INFERIOR:
        tone = "stop"
        text = _("At your λ, this model does worse than one drug for all")
    elif model.beneficial_trade_off_ranges:
        tone = "undecided"
        text = _("This model helps, but is not shown to at your λ")
    else:
        tone = "undecided"
        text = _("This model is not shown to help")
    context = f"{_(bundle.provenance.population)}, λ = {format_compact_number(bundle.default_trade_off)}"
    sentences = [
        policy_messages.describe_baseline_verdict(comparison),
        model_messages.describe_model_benefit(model),
        model_messages.describe_discrimination(model),
        model_messages.describe_setting_prevalence(model),
    ]
    return Headline(tone, context, text), sentences


def compare_with_shipped_model(bundle: Bundle, shipped_metrics: ModelMetrics | None) -> tuple[str, DisplayTable]:
    """Compare the out-of-sample AUC and gain of `bundle` with `shipped_metrics`; return a conclusion and a table.

    One model is called better only if the AUC difference exceeds the two intervals' half-widths combined in quadrature.
    `shipped_metrics` is None if the shipped model cannot score the cohort.
    """
    if shipped_metrics is None:
        conclusion = _("The shipped model cannot be tried on these patients: they have no age or earlier treatment.")
        return conclusion, DisplayTable([], [])
    trained_metrics = compute_model_metrics(bundle.performance.out_of_sample, bundle.default_trade_off)
    auc_difference = trained_metrics.auc.value - shipped_metrics.auc.value
    margin = (
        hypot(trained_metrics.auc.high - trained_metrics.auc.low, shipped_metrics.auc.high - shipped_metrics.auc.low)
        / 2
    )
    if auc_difference > margin:
        conclusion = _(
            "On these patients, your model tells the resistant from the susceptible better than the shipped one."
        )
    elif -auc_difference > margin:
        conclusion = _(
            "On these patients, the shipped model tells the resistant from the susceptible better than yours."
        )
    else:
        conclusion = _(
            "On these patients, neither your model nor the shipped one is clearly better at telling them apart."
        )
    return conclusion, DisplayTable.from_records(
        {
            _("On patients that it did not see"): label,
            _("AUC (0.5 is chance)"): format_estimate(metrics.auc),
            _("Net benefit per 100, over one drug for all"): format_estimate(metrics.gain, 1, 100, signed=True),
        }
        for label, metrics in (
            (_("Your model"), trained_metrics),
            (_("The shipped model, at your prevalence"), shipped_metrics),
        )
    )
