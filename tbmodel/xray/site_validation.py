"""Evaluation of a model on a site's labelled images, and selection of that site's triage threshold."""

from typing import Any

import numpy as np

from tbmodel.errors import InputError
from tbmodel.evaluation.performance import OutOfSamplePerformance
from tbmodel.language import _
from tbmodel.stats.calibration import apply_calibration, compute_clipped_logit, fit_monotonic_calibration
from tbmodel.stats.intervals import Estimate, compute_wilson_interval
from tbmodel.stats.validation import HeldOutPredictions, bootstrap_held_out_predictions
from tbmodel.xray.artifacts import EvaluationResult, SiteCalibration
from tbmodel.xray.ensemble import Ensemble, ImagePrediction
from tbmodel.xray.manifest import Manifest

# WHO's minimum requirements for a triage test.
TARGET_SENSITIVITY = 0.9
TARGET_SPECIFICITY = 0.7
MIN_PATIENTS_PER_CLASS = 20
REPLICATE_COUNT = 2000


def predict_probabilities(ensemble: Ensemble, manifest: Manifest, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the probability of TB for each of `rows`, NaN if rejected, and one notice per rejected image."""
    probabilities = np.full(len(rows), np.nan)
    notices = []
    for index, (row, result) in enumerate(zip(rows, ensemble.predict_manifest_rows(manifest, rows), strict=True)):
        if isinstance(result, ImagePrediction):
            probabilities[index] = result.probability
            continue
        if manifest.has_tb[row]:
            template = _("Refused %(image)s (TB): %(reason)s")
        else:
            template = _("Refused %(image)s (no TB): %(reason)s")
        notices.append(template % {"image": manifest.image_paths[row].name, "reason": result})
    return probabilities, notices


def evaluate_predictions(
    has_tb: np.ndarray, probabilities: np.ndarray, patient_ids: np.ndarray, folds: np.ndarray | None = None
) -> EvaluationResult:
    """Compute performance metrics, with bootstrap intervals that resample patients, not images.

    All arrays have shape `(n_images,)`. A NaN probability marks a rejected image. `scores` is empty unless the scored
    images include both classes.
    """
    is_scored = ~np.isnan(probabilities)
    image_count = int(is_scored.sum())
    tb_count = int(has_tb[is_scored].sum())
    if folds is None:
        folds = np.zeros(len(has_tb), int)
    scores = {}
    if 0 < tb_count < image_count:
        held_out = HeldOutPredictions(probabilities[is_scored], folds[is_scored])
        replicates = bootstrap_held_out_predictions(
            has_tb[is_scored], patient_ids[is_scored], held_out, REPLICATE_COUNT, np.random.default_rng(0)
        )
        scores = OutOfSamplePerformance.from_replicates(replicates).scores
    return EvaluationResult(
        image_count=image_count, tb_count=tb_count, rejected_count=len(probabilities) - image_count, scores=scores
    )


def compute_triage_threshold(case_probabilities: np.ndarray) -> float:
    """Return the highest threshold whose expected sensitivity on new TB cases is at least `TARGET_SENSITIVITY`.

    A new case falls below the k-th lowest of n `case_probabilities` with probability k/(n + 1), so the result is more
    conservative than the empirical quantile.
    """
    rank = int((1 - TARGET_SENSITIVITY) * (len(case_probabilities) + 1) + 1e-9)
    return float(np.sort(case_probabilities)[rank - 1])


def calibrate_site(name: str, model_version: str, manifest: Manifest, probabilities: np.ndarray) -> SiteCalibration:
    """Select a site's threshold and fit its recalibration, from one probability per manifest row (NaN if rejected).

    Raises InputError if either class has fewer than `MIN_PATIENTS_PER_CLASS` patients with a scored image.
    """
    is_scored = ~np.isnan(probabilities)
    is_case = is_scored & manifest.has_tb
    is_control = is_scored & ~manifest.has_tb
    case_count = len(np.unique(manifest.patient_ids[is_case]))
    control_count = len(np.unique(manifest.patient_ids[is_control]))
    if min(case_count, control_count) < MIN_PATIENTS_PER_CLASS:
        message = _(
            "A threshold needs %(fewest)d patients with TB and %(fewest)d without. There are %(cases)d and "
            "%(controls)d, after %(refused)d images were refused."
        )
        counts = {"cases": case_count, "controls": control_count, "refused": (~is_scored).sum()}
        raise InputError(message % {"fewest": MIN_PATIENTS_PER_CLASS, **counts})
    case_probabilities = probabilities[is_case]
    control_probabilities = probabilities[is_control]

    def estimate_sensitivity(threshold: float) -> Estimate:
        return compute_wilson_interval(np.mean(case_probabilities >= threshold) * case_count, case_count)

    def estimate_specificity(threshold: float) -> Estimate:
        return compute_wilson_interval(np.mean(control_probabilities < threshold) * control_count, control_count)

    threshold = compute_triage_threshold(case_probabilities)
    # Prefer a lower threshold if the lower bounds of both intervals then reach WHO's targets.
    candidate_thresholds = [
        candidate
        for candidate in case_probabilities.tolist()
        if estimate_sensitivity(candidate).low >= TARGET_SENSITIVITY
    ]
    if candidate_thresholds and estimate_specificity(max(candidate_thresholds)).low >= TARGET_SPECIFICITY:
        threshold = min(threshold, max(candidate_thresholds))
    logits = compute_clipped_logit(probabilities[is_scored])
    return SiteCalibration(
        name=name,
        model_version=model_version,
        threshold=threshold,
        calibration=fit_monotonic_calibration(manifest.has_tb[is_scored], logits),
        evaluation=evaluate_predictions(manifest.has_tb, probabilities, manifest.patient_ids),
        sensitivity=estimate_sensitivity(threshold),
        specificity=estimate_specificity(threshold),
    )


def apply_site_calibration(probabilities: np.ndarray, site: SiteCalibration | None) -> np.ndarray:
    """Return `probabilities` recalibrated to `site`, or unchanged if `site` is None."""
    return apply_calibration(site.calibration, compute_clipped_logit(probabilities)) if site else probabilities


def classify_triage_result(site: SiteCalibration) -> str:
    """Compare the sensitivity and specificity intervals with WHO's targets.

    Returns "met" if both lower bounds reach them, "not met" if either upper bound is below, and else "not established".
    """
    if site.sensitivity.low >= TARGET_SENSITIVITY and site.specificity.low >= TARGET_SPECIFICITY:
        return "met"
    if site.sensitivity.high < TARGET_SENSITIVITY or site.specificity.high < TARGET_SPECIFICITY:
        return "not met"
    return "not established"


def build_site_summary(site: SiteCalibration) -> dict[str, Any]:
    """Return the JSON output of `tbmodel xray validate`."""
    estimates = site.evaluation.scores | {"sensitivity": site.sensitivity, "specificity": site.specificity}
    return {
        **site.evaluation.model_dump(exclude={"scores"}),
        "model_version": site.model_version,
        "threshold": site.threshold,
        "threshold_score": 100 * site.threshold,
        "threshold_probability": float(apply_site_calibration(np.array(site.threshold), site)),
        "who_triage_target": classify_triage_result(site),
        **{name: estimate._asdict() for name, estimate in estimates.items()},
    }
