"""Discrimination, calibration and net benefit of predictions from any model."""

from itertools import islice
from typing import Any

import numpy as np

from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.stats.discrimination import compute_delong_interval
from tbmodel.stats.intervals import Estimate, compute_percentile_interval
from tbmodel.stats.net_benefit import compute_calibrated_threshold, compute_observed_rates, is_assigned_dlm
from tbmodel.stats.splits import generate_patient_bootstraps
from tbmodel.stats.validation import REPLICATE_COUNT, SCORE_NAMES, compute_scores
from tbmodel.validation.prediction_file import Predictions


def _find_undefined_metrics(outcome: np.ndarray, risk: np.ndarray) -> dict[str, tuple[str, ...]]:
    """Return the names of the metrics that are undefined for these predictions, keyed by the explanation."""
    calibration_names = ("calibration_in_the_large", "calibration_slope")
    if risk.min() == risk.max():
        return {_("Every risk is the same, so there is no calibration line."): calibration_names}
    undefined: dict[str, tuple[str, ...]] = {}
    if risk.min() == 0 or risk.max() == 1:
        undefined[_("A risk of exactly 0 or 1 has no log-odds, so there is no calibration line.")] = calibration_names
    resistant_risk = risk[outcome]
    susceptible_risk = risk[~outcome]
    if resistant_risk.min() >= susceptible_risk.max() or resistant_risk.max() <= susceptible_risk.min():
        reason = _("The risks part the outcomes without overlap, so the slope is infinite and the AUC has no interval.")
        undefined[reason] = ("calibration_slope", "auc_interval")
    return undefined


def _estimate_delta_net_benefit(outcome: np.ndarray, is_dlm: np.ndarray, trade_off: float) -> Estimate:
    """Return the net benefit over FLQ for all, with a bootstrap interval that omits single-outcome resamples."""
    replicates = [compute_observed_rates(outcome, is_dlm).compute_delta_net_benefit(trade_off)]
    resamples = generate_patient_bootstraps(np.arange(len(outcome)), np.random.default_rng(0))
    for indices in islice(resamples, REPLICATE_COUNT):
        resampled_outcome = outcome[indices]
        if resampled_outcome.any() and not resampled_outcome.all():
            rates = compute_observed_rates(resampled_outcome, is_dlm[indices])
            replicates.append(rates.compute_delta_net_benefit(trade_off))
    return compute_percentile_interval(np.array(replicates))


def evaluate_predictions(predictions: Predictions, trade_off: float) -> dict[str, Any]:
    """Return the JSON-serialisable result of `tbmodel evaluate` at λ = `trade_off`, with None for undefined metrics.

    Raise InputError if either outcome has fewer than two patients.
    """
    outcome = predictions.outcome
    risk = predictions.risk
    resistant_count = int(np.count_nonzero(outcome))
    if min(resistant_count, len(outcome) - resistant_count) < 2:
        raise InputError(_("The table needs at least two patients with each outcome."))
    threshold = float(compute_calibrated_threshold(np.array(trade_off)))
    is_dlm = is_assigned_dlm(risk, threshold)
    rates = compute_observed_rates(outcome, is_dlm)
    benefit = _estimate_delta_net_benefit(outcome, is_dlm, trade_off)
    auc = compute_delong_interval(outcome, risk)
    scores: dict[str, Any] = dict(zip(SCORE_NAMES, compute_scores(outcome, risk).tolist(), strict=True))
    scores["auc_interval"] = [auc.low, auc.high]
    undefined = _find_undefined_metrics(outcome, risk)
    for names in undefined.values():
        scores |= dict.fromkeys(names)
    return {
        "patients": len(outcome),
        "resistant": resistant_count,
        "rows_skipped": predictions.skipped_row_count,
        "lambda": trade_off,
        "threshold": threshold,
        **scores,
        **{name: float(getattr(rates, name)) for name in ("sensitivity", "specificity", "q", "c", "f1", "mcc")},
        "delta_net_benefit": benefit.value,
        "delta_net_benefit_interval": [benefit.low, benefit.high],
        "delta_net_benefit_of_dlm_for_all": float(rates.compute_dlm_for_all_benefit(trade_off)),
        "gain_over_better_blanket": float(rates.compute_gain(trade_off)),
        "not_defined": " ".join(undefined),
    }
