"""The tables and the plain-language conclusion of a model comparison study."""

import re

import pandas as pd

from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.labels import parse_quartiles
from tbmodel.artifacts.study import Study, StudyCandidate
from tbmodel.evaluation.curves import CURVE_THRESHOLDS, THRESHOLD_METRICS
from tbmodel.evaluation.performance import EVALUATION_BASES
from tbmodel.language import ENGLISH, N_, _, localize_separators, speaking
from tbmodel.policies.baselines import Policy
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.export_columns import build_band_columns
from tbmodel.reporting.common.formatting import (
    add_percent_sign,
    format_compact_number,
    format_estimate,
    format_number,
    format_range,
    format_ranges,
)
from tbmodel.reporting.common.labels import format_basis_label, format_pipeline_label
from tbmodel.reporting.policy.policy_messages import POLICY_LABELS
from tbmodel.stats.net_benefit import SUMMARY_TRADE_OFFS, TRADE_OFFS, build_baseline_rates, compute_break_even_trade_off

REPORT_FILES = (
    "report.html",
    *(f"{name}.csv" for name in ("ranking", "sweep", "selection", "by_threshold", "by_lambda", "characteristics")),
)
GAIN_NOTE = N_(  # the listed values must match SUMMARY_TRADE_OFFS
    "Gain is net benefit over the better of FLQ for all and DLM for all, per 100 patients, averaged over λ = "
    "1, 2, 3, 4, 5, 8."
)


def get_candidate_label(candidate: StudyCandidate) -> str:
    """Return the pipeline name of `candidate`, followed by "+ district" if it uses districts."""
    return _("%s + district") % candidate.pipeline if candidate.uses_districts else candidate.pipeline


def _localize_summary_statistic(cell: str) -> str:
    """Localize a stored English `cell`: a count, a count with its percentage, or a median with its quartiles."""
    if quartiles := parse_quartiles(cell):
        median, low, high = map(localize_separators, quartiles)
        return f"{median} ({format_range(low, high)})"
    return re.sub(r"(\d+)%", lambda percent_match: add_percent_sign(percent_match[1]), localize_separators(cell))


def build_characteristics_table(study: Study) -> DisplayTable:
    """Translate the patient characteristics by outcome, which `study` stores in English."""
    return DisplayTable.from_records(
        {
            _(header): _(cell) if header in ("Characteristic", "Level") else _localize_summary_statistic(cell)
            for header, cell in row.items()
        }
        for row in study.characteristics
    )


def format_study_conclusion(study: Study) -> str:
    """Name the recommended candidate and its performance or, if there is none, the better baseline at each λ."""
    candidate = study.recommended_candidate
    break_even_trade_off = compute_break_even_trade_off(study.flow.resistant / study.flow.used)
    if candidate is None:
        message = _(
            "No model is recommended: on patients that it did not see, none clearly gains on average over λ, once the "
            "number of models tried is allowed for. The table's intervals make no such allowance. Without a model, "
            "FLQ for all is the better policy below λ = %.1f, and DLM for all above it."
        )
        return message % break_even_trade_off
    if candidate is study.candidates[0]:
        recommendation = _("Recommended: %s.")
    else:
        recommendation = _("Recommended: %s, which no other model clearly beats.")
    performance = _(
        "Out of sample it beats both blanket policies at λ = %(ranges)s, with an AUC of %(auc)s. The best of several "
        "models tends to look a little better than it is."
    ) % {"ranges": format_ranges(candidate.beneficial_trade_off_ranges), "auc": format_estimate(candidate.auc)}
    return f"{recommendation % format_pipeline_label(candidate.pipeline, get_candidate_label(candidate))} {performance}"


def explain_study_discrepancy(study: Study, bundle: Bundle) -> str:
    """Explain why the AUC and verdict in `study` for the pipeline of `bundle` differ from the bundle's own."""
    verdict_note = _(
        "The verdict at the top of this page asks whether this one model helps at some λ. The study asks more: a gain "
        "on average over λ, after allowing for the %(tried)d models tried."
    ) % {"tried": len(study.candidates)}
    if bundle.model.trend or (bundle.testing and bundle.testing.tested < bundle.testing.patients):
        verdict_note += " " + _(
            "As the paper does, it also takes the tested patients as they are, with no regard to time."
        )
    matching_candidates = [candidate for candidate in study.candidates if candidate.pipeline == bundle.pipeline]
    if not matching_candidates:
        return verdict_note
    closest_candidate = max(matching_candidates, key=lambda candidate: candidate.uses_districts)
    auc_note = _(
        "The study fitted this model's pipeline again, as %(name)s, on folds of its own and with its own choice of "
        "features. So its AUC there, %(there)s, need not equal the %(here)s above. For the model that you are using, "
        "believe the figure above."
    ) % {
        "name": get_candidate_label(closest_candidate),
        "there": format_number(closest_candidate.auc.value),
        "here": format_number(bundle.performance.out_of_sample.scores["auc"].value),
    }
    return f"{auc_note} {verdict_note}"


def build_ranking_table(study: Study) -> DisplayTable:
    """Tabulate the candidates and both baselines in descending order of mean out-of-sample gain per 100 patients."""
    rows = [
        (
            candidate.gain.value,
            [
                format_pipeline_label(candidate.pipeline, get_candidate_label(candidate)),
                format_estimate(candidate.gain, 1, 100, signed=True),
                format_ranges(candidate.beneficial_trade_off_ranges),
                format_estimate(candidate.auc),
                format_estimate(candidate.corrected_auc),
            ],
        )
        for candidate in study.candidates
    ]
    baseline_rates = build_baseline_rates(study.flow.resistant / study.flow.used)
    baseline_gains = baseline_rates.compute_gain(SUMMARY_TRADE_OFFS).mean(axis=1)
    rows += [
        (gain, [_(POLICY_LABELS[policy]), format_number(100 * gain, 1, signed=True), "", format_number(0.5), ""])
        for policy, gain in zip((Policy.FLQ_FOR_ALL, Policy.DLM_FOR_ALL), baseline_gains, strict=True)
    ]
    headers = [
        _("Policy"),
        _("Gain, out of sample"),
        _("Helps at λ"),
        *(format_basis_label(_("AUC"), basis) for basis in EVALUATION_BASES),
    ]
    return DisplayTable(headers, [row for _gain, row in sorted(rows, key=lambda pair: -pair[0])])


def build_methods_table(study: Study) -> DisplayTable:
    """Tabulate each candidate's apparent, optimism-corrected, .632+ and five-fold estimates, as in You et al."""
    return DisplayTable.from_records(
        {
            _("Pipeline"): get_candidate_label(candidate),
            _("Features"): candidate.feature_count or _("all"),
            _("Apparent AUC"): format_number(candidate.apparent_auc),
            _("Corrected AUC (S4)"): format_estimate(candidate.corrected_auc),
            _(".632+ AUC"): format_number(candidate.auc_632_plus),
            _("5-fold AUC (Table A; range of folds)"): format_estimate(candidate.table_a_auc),
            _("Corrected gain"): format_estimate(candidate.corrected_gain, 1, 100, signed=True),
            _("Beats FLQ for all from λ (S7)"): _("never")
            if candidate.min_significant_trade_off is None
            else format_compact_number(candidate.min_significant_trade_off),
            _("AUC that districts add, out of sample"): format_estimate(candidate.district_auc_difference, signed=True)
            if candidate.district_auc_difference
            else "",
        }
        for candidate in study.candidates
    )


@speaking(ENGLISH)
def build_csv_tables(study: Study) -> dict[str, pd.DataFrame]:
    """Build the export tables of `study`, keyed by file stem. The result is the same in every language."""

    def build_curves_frame(axis_column: dict, names: tuple[str, ...]) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(
                {"pipeline": candidate.name, "basis": basis}
                | axis_column
                | build_band_columns({name: candidate.get_band(basis, name) for name in names})
            )
            for candidate in study.candidates
            for basis in EVALUATION_BASES
        )

    estimate_columns = {
        "auc": "auc_out_of_sample",
        "corrected_auc": "auc_optimism_corrected",
        "table_a_auc": "auc_five_fold",
        "brier": "brier_out_of_sample",
        "gain": "gain_out_of_sample",
        "corrected_gain": "gain_optimism_corrected",
    }
    tables = {
        "ranking": pd.DataFrame(
            {
                "pipeline": candidate.name,
                "features": candidate.feature_count,
                "recommended": candidate is study.recommended_candidate,
                "helps_at_lambda": format_ranges(candidate.beneficial_trade_off_ranges),
                "auc_apparent": candidate.apparent_auc,
                "auc_632_plus": candidate.auc_632_plus,
                "significant_from_lambda": candidate.min_significant_trade_off,
            }
            | build_band_columns(
                {column_name: getattr(candidate, name) for name, column_name in estimate_columns.items()}
            )
            for candidate in study.candidates
        ),
        "sweep": pd.concat(
            pd.DataFrame(
                {"pipeline": candidate.name, "features": study.feature_counts}
                | {f"auc_{basis}": candidate.auc_by_feature_count[basis] for basis in EVALUATION_BASES}
            )
            for candidate in study.candidates
            if candidate.feature_count
        ),
        "selection": pd.DataFrame(
            {"pipeline": candidate.name, "feature": name, "share_of_bootstraps": share}
            for candidate in study.candidates
            for name, share in candidate.selection_frequencies.items()
        ),
        "by_threshold": build_curves_frame({"threshold": CURVE_THRESHOLDS}, THRESHOLD_METRICS),
        "by_lambda": build_curves_frame({"lambda": TRADE_OFFS}, ("p_star", "delta_net_benefit", "gain")),
        "characteristics": pd.DataFrame(study.characteristics),
    }
    return {
        name: table.assign(data="simulated" if study.provenance.is_simulated else "real")
        for name, table in tables.items()
    }
