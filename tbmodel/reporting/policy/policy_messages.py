"""Translated text for a policy comparison, shared by the pages and the brief."""

from tbmodel.language import N_, _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import ComparisonOutcome, Policy
from tbmodel.policies.comparison import PolicyComparison, ProgrammeResources, RapidTest, compare_policies
from tbmodel.reporting.common.formatting import format_estimate, format_percent
from tbmodel.reporting.common.headline import Headline
from tbmodel.reporting.common.model_messages import describe_benefit_ranges

POLICY_LABELS = {
    Policy.MODEL: N_("Use the model"),
    Policy.FLQ_FOR_ALL: N_("FLQ for all"),
    Policy.DLM_FOR_ALL: N_("DLM for all"),
    Policy.RAPID_TEST: N_("Rapid test for all"),
}
UNDECIDED_LABEL = N_("No clear winner")
_POLICY_TONES = {Policy.MODEL: "model", Policy.FLQ_FOR_ALL: "flq", Policy.DLM_FOR_ALL: "dlm", None: "undecided"}
_OUTCOME_MESSAGES = {
    ComparisonOutcome.SUPERIOR: N_("At this trade-off the model clearly beats giving everyone the same drug."),
    ComparisonOutcome.UNDECIDED: N_(
        "At this trade-off, following the model is not shown to beat %(rival)s, nor to do worse."
    ),
    ComparisonOutcome.INFERIOR: N_(
        "At this trade-off the model does clearly worse than %(rival)s, which is followed in its place."
    ),
    ComparisonOutcome.ONE_DRUG: N_("At this trade-off the model comes down to %(rival)s."),
}


def get_policy_label(policy: Policy, comparison: PolicyComparison) -> str:
    """Return the translated label of `policy`, marked if it needs more DLM than the supply."""
    label = _(POLICY_LABELS[policy])
    return _("%(policy)s (beyond the supply)") % {"policy": label} if comparison.exceeds_supply(policy) else label


def describe_baseline_verdict(comparison: PolicyComparison) -> str:
    """State the outcome of the model's comparison with the baseline, without numbers."""
    return _(_OUTCOME_MESSAGES[comparison.outcome]) % {"rival": _(POLICY_LABELS[comparison.baseline])}


def format_no_gain_warning(comparison: PolicyComparison) -> str:
    """Return the baseline verdict, or "" if the model significantly outperforms both baselines."""
    return "" if comparison.outcome == ComparisonOutcome.SUPERIOR else describe_baseline_verdict(comparison)


def build_policy_headline(comparison: PolicyComparison) -> Headline:
    """Build a headline that names the best supported policy, or states that the comparison is undecided."""
    context = _("Without an FLQ test, the best supported policy at λ = %(value)g") % {"value": comparison.trade_off}
    if comparison.best_policy:
        text = _(POLICY_LABELS[comparison.best_policy])
    else:
        text = _("The model or %(rival)s: no clear winner") % {"rival": _(POLICY_LABELS[comparison.baseline])}
    return Headline(_POLICY_TONES[comparison.best_policy], context, text)


def describe_baseline_comparison(comparison: PolicyComparison) -> str:
    """State the model's net benefit over `comparison.baseline` per 100 patients, with its interval."""
    gain = comparison.gain_over_baseline_per_100
    if comparison.outcome == ComparisonOutcome.ONE_DRUG:
        return describe_baseline_verdict(comparison)
    if comparison.outcome == ComparisonOutcome.SUPERIOR:
        sentence = _("The model does clearly better than %(rival)s: %(gain)s points of net benefit per 100 patients.")
    elif comparison.outcome == ComparisonOutcome.INFERIOR:
        sentence = _("The model does clearly worse than %(rival)s: %(gain)s points of net benefit per 100 patients.")
    elif gain.low > 0:
        sentence = _(
            "The model gains %(gain)s points of net benefit per 100 patients over %(rival)s, but is not shown both to "
            "beat each blanket policy and to rank patients better than chance."
        )
    else:
        sentence = _("The model cannot be told apart from %(rival)s: %(gain)s points of net benefit per 100 patients.")
    return sentence % {"rival": _(POLICY_LABELS[comparison.baseline]), "gain": format_estimate(gain, 1, signed=True)}


def describe_treatment_threshold(comparison: PolicyComparison) -> str:
    """State the risk threshold for DLM, or return "" if the best policy is the baseline."""
    if comparison.best_policy == comparison.baseline:
        return ""
    if comparison.effective_trade_off != comparison.trade_off:
        sentence = _(
            "To fit the supply, the model gives DLM only from a risk of %(threshold)s: advise patients at "
            "λ = %(value)g."
        )
    elif comparison.best_policy:
        sentence = _("It gives DLM from a risk of p* = %(threshold)s.")
    else:
        sentence = _("So each patient's choice stands: DLM from a risk of p* = %(threshold)s.")
    return sentence % {"threshold": format_percent(comparison.threshold), "value": comparison.effective_trade_off}


def describe_policy_scope(model: AdjustedModel, comparison: PolicyComparison) -> str:
    """State the DLM supply that constrains `comparison` or, if it is unlimited, the ranges of λ where `model` helps."""
    if comparison.resources.dlm_supply >= 1:
        return describe_benefit_ranges(model.beneficial_trade_off_ranges)
    return _("The supply is %(courses)g DLM courses per 100 patients, which rules out DLM for all.") % {
        "courses": 100 * comparison.resources.dlm_supply
    }


def format_supply_warning(model: AdjustedModel, trade_off: float, dlm_supply: float) -> str:
    """Name a feasible λ if `trade_off` needs more than `dlm_supply` courses per patient; otherwise return ""."""
    comparison = compare_policies(model, trade_off, ProgrammeResources(dlm_supply=dlm_supply))
    if comparison.effective_trade_off == trade_off:
        return ""
    return _(
        "At this λ the advice needs more than the %(courses)g DLM courses per 100 patients that the Policy page was "
        "given. Within that supply, advise at λ = %(value)g."
    ) % {"courses": 100 * dlm_supply, "value": comparison.effective_trade_off}


def describe_rapid_test(test: RapidTest) -> str:
    """State the sensitivity and specificity assumed for the rapid `test`."""
    return _(
        "The rapid test is taken to answer at once for every patient, with %(sensitivity)g%% sensitivity and "
        "%(specificity)g%% specificity."
    ) % {name: 100 * proportion for name, proportion in test._asdict().items()}
