"""Display labels for evaluation bases, threshold rules, pipelines and metrics."""

from tbmodel.evaluation.performance import EvaluationBasis, ThresholdRule
from tbmodel.language import N_, _

BASIS_LABELS: dict[EvaluationBasis, str] = {
    "out_of_sample": N_("Out of sample"),
    "optimism_corrected": N_("Optimism-corrected"),
}

RULE_LABELS: dict[ThresholdRule, str] = {"calibrated": N_("Calibrated rule"), "optimism-corrected": N_("Paper's rule")}

PIPELINE_LABELS = {
    "auto": N_("Pooled logistic model"),
    "lr-rfe": N_("Logistic, features eliminated in turn"),
    "lr-l1": N_("Logistic, features by lasso"),
    "lr-pi": N_("Logistic, features by permutation"),
    "nn-pi": N_("Neural network, features by permutation"),
    "rf-rfe": N_("Random forest, features eliminated in turn"),
    "rf-pi": N_("Random forest, features by permutation"),
}

METRIC_LABELS = {
    "auc": N_("AUC (0.5 is chance, 1 is perfect)"),
    "brier": N_("Brier score (lower is better)"),
    "calibration_in_the_large": N_("Calibration in the large (0 is ideal)"),
    "calibration_slope": N_("Calibration slope (1 is ideal)"),
    "delta_net_benefit": N_("ΔU over FLQ for all, per patient"),
    "gain_over_better_blanket": N_("Gain over the better blanket policy, per patient"),
}


def format_basis_label(name: str, basis: EvaluationBasis) -> str:
    """Append the evaluation `basis` to the metric or curve `name`, as in "AUC, out of sample"."""
    return (_("%s, out of sample") if basis == "out_of_sample" else _("%s, optimism-corrected")) % name


def format_pipeline_label(pipeline: str, short_label: str | None = None) -> str:
    """Return the translated label of `pipeline`, followed in parentheses by `short_label` (default: `pipeline`)."""
    return f"{_(PIPELINE_LABELS.get(pipeline, pipeline))} ({short_label or pipeline})"
