"""Plain-language descriptions of λ and of a model's performance, shared by pages, documents and commands."""

from collections.abc import Sequence

from tbmodel.language import N_, _
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common.discrimination import DiscriminationGrade, classify_discrimination
from tbmodel.reporting.common.formatting import (
    format_estimate,
    format_percent,
    format_percent_estimate,
    format_ranges,
    join_sentences,
)
from tbmodel.reporting.common.result_messages import describe_auc_by_level, describe_knowledge_shares
from tbmodel.stats.intervals import Estimate
from tbmodel.stats.net_benefit import MAX_TRADE_OFF

NET_BENEFIT_NOTE = N_(
    "Net benefit (ΔU) compares a policy with FLQ for all: λ points for each extra effective regimen, less one point "
    "for each needless DLM course."
)
OPTIMISM_NOTE = N_(
    "Where the two differ, believe the out-of-sample figure: it comes from patients that the model did not see. The "
    "optimism correction tests each bootstrap model on a register that holds about 63% of its own patients, so it "
    "flatters any model that can memorise them."
)
_GRADE_MESSAGES = {
    DiscriminationGrade.CHANCE: N_("This model tells patients apart no better than chance, as far as the data show."),
    DiscriminationGrade.WEAK: N_("This model tells patients apart only a little better than chance."),
    DiscriminationGrade.MODERATE: N_("This model tells patients apart moderately well."),
    DiscriminationGrade.GOOD: N_("This model tells patients apart well."),
}


def describe_trade_off(trade_off: float) -> str:
    """Describe `trade_off` as the number of unnecessary DLM courses accepted per additional effective regimen."""
    if trade_off == 0:
        return _("Accept no needless DLM: everyone keeps the FLQ.")
    if trade_off == 1:
        return _("Accept up to 1 needless DLM course for one more effective regimen.")
    return _("Accept up to %g needless DLM courses for one more effective regimen.") % trade_off


def describe_trade_off_origin(trade_off: float, model: AdjustedModel) -> str:
    """State whether `trade_off` equals the bundle's default, and whether a programme set that default."""
    default = model.bundle.default_trade_off
    is_set_by_programme = model.bundle.trade_off is not None
    if trade_off == default:
        return _("This is the programme's λ.") if is_set_by_programme else _("A starting value, set by no programme.")
    if is_set_by_programme:
        return _("The slider has left the programme's λ of %g.") % default
    return _("The slider has left the starting value of %g.") % default


def describe_dlm_ranges(dlm_ranges: Sequence[tuple[float, float]]) -> str:
    """Describe how the drug choice depends on λ, given the `(start, end)` ranges of λ in which it is DLM."""
    if not dlm_ranges:
        return _("The choice is the FLQ at every λ up to %g.") % MAX_TRADE_OFF
    if len(dlm_ranges) == 1 and dlm_ranges[0][1] == MAX_TRADE_OFF:
        return _("The choice flips at λ = %g: FLQ below it, DLM from there up.") % dlm_ranges[0][0]
    return _("The choice is DLM at λ = %s, and otherwise the FLQ.") % format_ranges(dlm_ranges)


def describe_benefit_ranges(beneficial_ranges: Sequence[tuple[float, float]]) -> str:
    """Describe the `(start, end)` ranges of λ in which a model significantly outperforms both baselines."""
    if not beneficial_ranges:
        return (
            _("Nowhere from λ = 0 to %g does the model clearly beat both FLQ for all and DLM for all.") % MAX_TRADE_OFF
        )
    return _("The model clearly beats both FLQ for all and DLM for all only at λ = %s.") % format_ranges(
        beneficial_ranges
    )


def describe_model_benefit(model: AdjustedModel) -> str:
    """Describe the ranges of λ in which `model` significantly outperforms both baselines in its setting."""
    return describe_benefit_ranges(model.beneficial_trade_off_ranges)


def describe_auc(auc: Estimate) -> str:
    """Describe `auc` by its discrimination grade and as the concordance probability."""
    grade = _(_GRADE_MESSAGES[classify_discrimination(auc)])
    concordance = _(
        "Of one resistant and one susceptible patient, it gives the resistant one the higher risk %(times).0f times "
        "in 100; a coin would manage 50. AUC %(auc)s."
    ) % {"times": auc.value * 100, "auc": format_estimate(auc)}
    return f"{grade} {concordance}"


def describe_discrimination(model: AdjustedModel) -> str:
    """Describe the out-of-sample AUC of `model`, with a caveat if the setting is not its whole source population."""
    sentence = describe_auc(model.curves.performance.out_of_sample.scores["auc"])
    sentence = join_sentences([sentence, describe_auc_by_level(model)])
    if not model.bundle.has_population:
        return join_sentences([sentence, _("That is an average over countries left out of the fit.")])
    if model.setting.is_source_region:
        return join_sentences([sentence, _("That is without its districts, which this setting fixes.")])
    if model.is_source_population:
        return sentence
    return join_sentences([sentence, _("That was measured in its own population, not here.")])


def describe_setting_prevalence(model: AdjustedModel) -> str:
    """State the prevalence of FLQ resistance in `model.setting`, with its interval."""
    if not model.has_setting:
        return _("The model has no population of its own: a setting gives the prevalence.")
    sentence = _("%(setting)s: %(share)s of RR-TB is FLQ-resistant.")
    if model.bundle.low_coverage_groups and not model.setting.prevalence:
        sentence = _("%(setting)s: %(share)s of RR-TB in the model's range is FLQ-resistant.")
    return sentence % {"setting": model.setting_name, "share": format_percent_estimate(model.prevalence)}


def describe_stored_performance(model: AdjustedModel) -> str:
    """State for whom the performance of `model`, in its source setting, was measured."""
    bundle = model.bundle
    if bundle.has_population:
        scope = _("Measured in the model's own population (%s), on patients left out of each fit.")
        scope %= _(bundle.provenance.population)
    else:
        scope = _("Measured on countries and patients left out of each fit, and shown for a prevalence of %s.")
        scope %= format_percent(bundle.prevalence.value)
    return join_sentences([scope, describe_knowledge_shares(model)])
