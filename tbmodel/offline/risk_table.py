"""An additive model as a lookup table of each answer's contribution to the log-odds and to its error."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tbmodel.data.parsing.predictors import build_feature_matrix
from tbmodel.data.schema.columns import RESULT_PREDICTORS
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.model.scorers import LinearScorer
from tbmodel.offline.questions import PocketQuestion, build_patients
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.stats.calibration import MAX_ABS_LOG_ODDS

ERROR_COMPONENT_COUNTS = (200, 60, 40, 24, 12, 4, 1)  # tried in order, until the page is within its size limit
FIXED_POINT_SCALE = 1000  # error components are stored as integer multiples of 1 / FIXED_POINT_SCALE log-odds


def require_additive_model(model: AdjustedModel) -> None:
    """Raise InputError unless the model's log-odds are a sum of independent terms, one per answer."""
    risk_model = model.bundle.model
    if not isinstance(risk_model.scorer, LinearScorer):
        raise InputError(
            _(
                "This model cannot be put in tables: it has trees or a network, in which each answer's effect depends "
                "on the others. Use a logistic model, or the wall card."
            )
        )
    if risk_model.encoder.unknown_indicator_predictors:
        raise InputError(
            _(
                "This model cannot be put in tables: it takes a blank as a risk factor, so an unanswered question is "
                "averaged over all the answers. Use a model of the auto pipeline, or the wall card."
            )
        )


def _get_term_values(question: PocketQuestion, model: AdjustedModel) -> np.ndarray:
    """Return the values at which the question's terms are tabulated: every level, or two knots for a number.

    A numeric term is linear, so two knots determine it. They lie in the training range, where no score is clipped.
    """
    column = question.column
    if not column.is_numeric:
        return question.values[1:]
    low, high = model.bundle.training_ranges.get(column.name, (0, column.cap or 1))
    return np.array([low, max(high, low + 1)], float)


def _compute_terms(model: AdjustedModel, features: np.ndarray, component_count: int) -> list[list[float]]:
    """Return one term per row of `features`; each term after the first is a difference from the first."""
    point_estimates = model.bundle.model.predict_log_odds(features) + model.log_odds_shift
    replicates, _prevalence_errors = model.predict_bootstrap_log_odds(features)
    log_odds = np.vstack([point_estimates, replicates - replicates.mean(axis=0)]).T  # (n_rows, 1 + n_models)
    log_odds[1:] -= log_odds[0]

    # After this scaling, the Euclidean norm of a sum of rows is the half-width of its 95% interval.
    degrees_of_freedom = len(replicates) - 1
    errors = log_odds[:, 1:] * stdtrit(degrees_of_freedom, 0.975) / np.sqrt(degrees_of_freedom)
    principal_axes = np.linalg.svd(errors, full_matrices=False).Vh[:component_count]
    components = errors @ principal_axes.T
    residual_variances = ((errors**2).sum(axis=1) - (components**2).sum(axis=1)).clip(0)

    scaled_components = np.rint(FIXED_POINT_SCALE * components).astype(int).tolist()
    rows = zip(log_odds[:, 0].tolist(), scaled_components, residual_variances.tolist(), strict=True)
    return [
        [round(contribution, 12), *row_components, round(FIXED_POINT_SCALE**2 * variance)]
        for contribution, row_components, variance in rows
    ]


def _build_pattern_table(model: AdjustedModel, questions: list[PocketQuestion]) -> dict[str, Any]:
    """Tabulate the joint term of `questions`, the other drugs' results, over their answers in row-major order."""
    predictors = model.bundle.predictors
    features = np.full((prod(len(question.values) for question in questions), len(predictors)), np.nan)
    indices = [predictors.index(question.column) for question in questions]
    features[:, indices] = list(product(*(question.values for question in questions)))
    risk_model = model.risk_model
    log_odds = np.broadcast_to(risk_model.slope * risk_model.compute_result_log_odds(features), len(features))
    half_widths = model.result_half_widths[model.get_result_patterns(features)]
    return {
        "names": [question.column.name for question in questions],
        "logOdds": log_odds.round(12).tolist(),
        "halfWidths": np.rint(FIXED_POINT_SCALE * half_widths).astype(int).tolist(),
    }


def build_risk_table(model: AdjustedModel, questions: list[PocketQuestion], component_count: int) -> dict[str, Any]:
    """Return the JSON-serialisable terms from which pocket.js computes a risk and its 95% interval.

    A term is `[log-odds, *error components, residual variance]`. The components are the first `component_count`
    principal components of the bootstrap error; the rest enters as a variance, independent between answers. `base` is
    the term with every answer unknown. A numeric question has a term at each of its two `knots`, and is linear.
    The other drugs' results have a joint term in `patterns`, if the model has one for them.
    """
    has_joint_term = model.bundle.model.results is not None
    pattern_questions = [question for question in questions if has_joint_term and question.column in RESULT_PREDICTORS]
    pattern_table = _build_pattern_table(model, pattern_questions)
    questions = [question for question in questions if question.column.name not in pattern_table["names"]]
    term_values = {question.column.name: _get_term_values(question, model) for question in questions}
    row_slices = {}
    row_count = 1  # row 0 has every answer unknown; each other row has exactly one answer
    for name, values in term_values.items():
        row_slices[name] = slice(row_count, row_count + len(values))
        row_count += len(values)
    columns = {name: np.full(row_count, np.nan) for name in ("age", *term_values)}  # never empty
    for name, values in term_values.items():
        columns[name][row_slices[name]] = values

    predictors = model.bundle.predictors
    features = model.mask_unused_predictors(build_feature_matrix(build_patients(columns, predictors), predictors))
    terms = _compute_terms(model, features, component_count)
    numeric_names = [question.column.name for question in questions if question.column.is_numeric]
    return {
        "base": terms[0],
        "terms": {name: terms[rows] for name, rows in row_slices.items()},
        "patterns": pattern_table,
        "knots": {name: term_values[name].tolist() for name in numeric_names},
        "prevalenceMargins": list(model.prevalence_margins),
        "scale": FIXED_POINT_SCALE,
        "maxLogOdds": MAX_ABS_LOG_ODDS,
    }
