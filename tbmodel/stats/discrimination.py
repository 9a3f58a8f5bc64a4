"""Area under the ROC curve. `outcome` is boolean and `score` is any ranking; both have shape `(n_samples,)`."""

import numpy as np

from tbmodel.stats.intervals import Estimate, compute_clipped_normal_interval
from tbmodel.stats.splits import select_weights


def _compute_doubled_ranks(values: np.ndarray, reference: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Return twice the count (or `weight`) of `reference` below each of `values`, with ties counted as one half.

    Doubling keeps unweighted ranks integral, so equal AUCs compare equal.
    """
    sorted_reference = np.sort(reference)
    left_ranks = sorted_reference.searchsorted(values, "left")
    right_ranks = sorted_reference.searchsorted(values, "right")
    if weight is None:
        return left_ranks + right_ranks
    cumulative_weight = np.append(0, weight[reference.argsort()].cumsum())
    return cumulative_weight[left_ranks] + cumulative_weight[right_ranks]


def compute_auc(outcome: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> float:
    """Return the AUC of `score`, or NaN unless `outcome` contains both classes."""
    cases = score[outcome]
    controls = score[~outcome]
    if not (len(cases) and len(controls)):
        return np.nan
    if weight is None:
        return float(_compute_doubled_ranks(np.sort(cases), controls).sum() / (2 * len(cases) * len(controls)))
    case_weight = weight[outcome]
    control_weight = weight[~outcome]
    ranks = _compute_doubled_ranks(cases, controls, control_weight)
    return float(case_weight @ ranks / (2 * case_weight.sum() * control_weight.sum()))


def compute_mean_fold_auc(
    outcome: np.ndarray, score: np.ndarray, fold_indices: np.ndarray, weight: np.ndarray | None = None
) -> float:
    """Return the mean AUC of the folds that contain both classes. Pooling folds biases a weak model's AUC downward."""
    fold_masks = (fold_indices == fold_index for fold_index in range(fold_indices.max() + 1))
    aucs = [compute_auc(outcome[mask], score[mask], select_weights(weight, mask)) for mask in fold_masks]
    defined_aucs = [auc for auc in aucs if not np.isnan(auc)]
    return sum(defined_aucs) / len(defined_aucs) if defined_aucs else np.nan


def compute_delong_interval(outcome: np.ndarray, score: np.ndarray) -> Estimate:
    """Return the AUC of `score` with DeLong's 95% interval."""
    cases = score[outcome]
    controls = score[~outcome]
    case_placement = _compute_doubled_ranks(cases, controls) / (2 * len(controls))
    control_placement = _compute_doubled_ranks(controls, cases) / (2 * len(cases))
    variance = case_placement.var(ddof=1) / len(cases) + control_placement.var(ddof=1) / len(controls)
    return compute_clipped_normal_interval(float(case_placement.mean()), variance)


def compute_hanley_mcneil_interval(auc: float, case_count: int, control_count: int) -> Estimate:
    """Return Hanley and McNeil's 95% interval. It needs only the class counts, so it applies to a mean over folds."""
    scaled_variance = (
        auc * (1 - auc)
        + (case_count - 1) * (auc / (2 - auc) - auc**2)
        + (control_count - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    )
    return compute_clipped_normal_interval(auc, scaled_variance / (case_count * control_count))
