"""Sentences and a table on the other drugs' results: where their effects come from, and whom a claim applies to."""

import numpy as np

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.parsing.result_timing import ResultTiming
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, KnowledgeLevel
from tbmodel.language import N_, _, format_count
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.formatting import format_estimate, format_percent, format_ranges, join_sentences
from tbmodel.stats.intervals import compute_percentile_interval
from tbmodel.stats.net_benefit import Rates

_LEVEL_LABELS = {"none": N_("No other result"), "lpa": N_("Line-probe assay"), "culture": N_("First-line culture")}
_ISOLATE_CREDIT = N_(
    "Isolates: the CRyPTIC Consortium, doi:10.1183/13993003.00239-2022, as published in "
    "github.com/fowler-lab/tb-rnap-compensation and cryptic-ecoffs (CC BY 4.0)."
)
_METHOD_MESSAGES = {
    "phenotype": N_("The results are taken to be phenotypes."),
    "genotype": N_("The results are taken to be genotypes."),
    None: N_("The results may be phenotypes or genotypes."),
}


def _get_level_label(level: KnowledgeLevel, bundle: Bundle) -> str:
    if level == "culture" and bundle.has_population:
        return _("All results that the register has")
    return _(_LEVEL_LABELS[level])


def describe_sources(bundle: Bundle) -> str:
    """State the two sources of the international model, or return "" for any other model."""
    if bundle.collection is None:
        return ""
    message = _(
        "The effects of the other drugs' results come from %(isolates)s isolates of the CRyPTIC Consortium, compared "
        "within each of %(countries)d countries. The effects of age and earlier treatment come from %(patients)s "
        "patients in Moldova. No isolate has a history, so the two were combined by assumption: that they are "
        "independent among the FLQ-resistant, and among the others."
    )
    return message % {
        "isolates": format_count(bundle.collection.isolate_count),
        "countries": bundle.collection.country_count,
        "patients": format_count(bundle.flow.used),
    }


def describe_result_timing(timing: ResultTiming) -> str:
    """State how many of a register's rows have other drugs' results from before the FLQ result; "" if none has any."""
    counts = {name: format_count(count) for name, count in timing.model_dump().items()}
    if timing.results_before or timing.results_late:
        message = _(
            "Rows with other drugs' results: %(results_before)s came before the FLQ result, and for "
            "%(results_undated)s the dates do not tell. Both are used. The %(results_late)s that came with it or "
            "later are not."
        )
        return message % counts
    if timing.results_undated:
        return _(
            "The register's dates do not tell whether the other drugs' results came before the FLQ result, so all are "
            "used. The columns other_results_date and flq_result_date would tell."
        )
    return ""


def describe_result_training(bundle: Bundle) -> str:
    """State which results `bundle` learned from and with what prior, or return "" if it uses none."""
    evidence = bundle.drug_results
    if evidence is None:
        return ""
    if bundle.collection:
        timing_note = _("The isolates' dates do not tell whether their results came before the FLQ result.")
        return join_sentences([describe_sources(bundle), timing_note, _(_ISOLATE_CREDIT)])
    if evidence.prior:
        prior_note = _("Their effects start from those of the international model, and this register updates them.")
    else:
        prior_note = _("Their effects come from this register alone, and are not used in another setting.")
    return join_sentences([describe_result_timing(evidence.timing), prior_note])


def describe_local_mix(model: AdjustedModel) -> str:
    """State what `model` knows about the setting's mix of results, or return "" if there is nothing to state."""
    prior = model.bundle.result_prior
    if model.bundle.drug_results and not model.uses_results:
        return _("The other drugs' results change no risk outside the model's own population.")
    if prior is None or not model.has_setting:
        return ""
    if model.mix.shares:
        shares = (
            f"{_(STANDARD_COLUMNS_BY_NAME[name].label)} {format_percent(share)}" for name, share in model.mix.shares
        )
        mix_note = _("The local mix of other drugs' results is the one you gave: %s.") % ", ".join(shares)
    elif model.has_own_mix:
        return ""
    elif model.setting.key in prior.countries:
        mix_note = _("The local mix of other drugs' results is estimated from this country's isolates, up to 2020.")
    else:
        mix_note = _(
            "The local mix of other drugs' results is not known, so their effects are shrunk and the interval is wider."
        )
    return join_sentences([mix_note, "" if model.has_own_mix else _(_METHOD_MESSAGES[model.mix.method])])


def describe_knowledge_shares(model: AdjustedModel) -> str:
    """State which results the patients of `model.curves` have, or return "" if results change no risk."""
    if not model.uses_results:
        return ""
    collection = model.bundle.collection
    shares = model.shares or (collection.assumed_shares if collection else None)
    if shares is None:
        return _(
            "Patients are taken to have the other drugs' results before their FLQ result, as often as the "
            "register has them."
        )
    message = _(
        "Before their FLQ result, %(culture)s of patients are taken to have first-line culture results, %(lpa)s only a "
        "line-probe assay, and the rest neither."
    )
    percentages = {name: format_percent(share) for name, share in shares._asdict().items()}
    return join_sentences(
        [message % percentages, "" if model.shares else _("These are starting values, from no data.")]
    )


def describe_auc_by_level(model: AdjustedModel) -> str:
    """State the AUC at each knowledge level, or return "" if results change no risk."""
    aucs = {
        level: curves.performance.out_of_sample.scores["auc"].value for level, curves in model.curves_by_level.items()
    }
    if not aucs:
        return ""
    message = _(
        "The AUC is %(none).2f with no other drug's result, %(lpa).2f with a line-probe assay, and "
        "%(culture).2f with first-line culture results."
    )
    return message % aucs


def build_level_table(model: AdjustedModel, trade_off: float) -> DisplayTable:
    """Tabulate the AUC, and the gain at λ = `trade_off`, if all patients were at one knowledge level."""
    records = []
    for level in filter(model.curves_by_level.__contains__, KNOWLEDGE_LEVELS):
        curves = model.curves_by_level[level]
        gains = curves.compute_replicates(Rates.compute_gain, np.array([trade_off]), model.rule)
        gain = compute_percentile_interval(gains[:, 0])
        records.append(
            {
                _("Known before the FLQ result"): _get_level_label(level, model.bundle),
                _("AUC"): format_estimate(curves.performance.out_of_sample.scores["auc"]),
                _("Gain per 100 at λ = %g") % trade_off: format_estimate(gain, 1, 100, signed=True),
                _("Helps at λ"): format_ranges(model.beneficial_ranges_by_level[level]),
            }
        )
    return DisplayTable.from_records(records)
