"""The paper's three learners, with the hyperparameters of its supplement's S2."""

import warnings
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import sklearn
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from tbmodel.model.scorers import LinearScorer, NetworkScorer, Scorer
from tbmodel.training.learners.forest import FittedForest, Rescorer, replace_feature_values


class FittedLearner(Protocol):
    """The interface of a fitted learner. `x` has shape `(n_samples, n_features)`."""

    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        """Return scikit-learn's `predict_proba` for the resistant class: a ranking score, not a calibrated risk."""

    def build_rescorer(self, x: np.ndarray) -> Rescorer:
        """Return a function that scores selected rows of `x` with one feature's values replaced."""

    def export_scorer(self) -> Scorer:
        """Return the learner as serializable arrays."""


def _fit_estimator(estimator: Any, x: np.ndarray, outcome: np.ndarray) -> Any:
    # The paper uses the default `max_iter`, which its network nearly always reaches.
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(x, outcome)


class _ScorerBackedLearner:
    """An implementation of `FittedLearner` that delegates to an exported scorer."""

    scorer: LinearScorer | NetworkScorer

    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        return expit(self.scorer.compute_log_odds(x))

    def build_rescorer(self, x: np.ndarray) -> Rescorer:
        def rescore_rows(rows: np.ndarray, feature_index: int, values: np.ndarray) -> np.ndarray:
            return self.predict_scores(replace_feature_values(x, rows, feature_index, values))

        return rescore_rows

    def export_scorer(self) -> Scorer:
        return self.scorer


class FittedLogistic(_ScorerBackedLearner):
    """Class-balanced logistic regression, fitted on construction. `hyperparameters` are passed to scikit-learn."""

    scorer: LinearScorer

    def __init__(self, x: np.ndarray, outcome: np.ndarray, seed: int, **hyperparameters: Any) -> None:
        # This solver reaches the default solver's optimum more precisely, in a third of the time.
        hyperparameters.setdefault("solver", "newton-cholesky")
        estimator = LogisticRegression(class_weight="balanced", random_state=seed, **hyperparameters)
        estimator = _fit_estimator(estimator, x, outcome)
        self.scorer = LinearScorer(weights=estimator.coef_[0], intercept=estimator.intercept_[0])

    def compute_importance(self) -> np.ndarray:
        """Return the absolute value of each coefficient."""
        return np.abs(self.scorer.weights)


def fit_lasso(x: np.ndarray, outcome: np.ndarray, seed: int) -> FittedLogistic:
    """Fit the L1-penalized logistic regression that ranks features for `lr-l1`."""
    return FittedLogistic(x, outcome, seed, l1_ratio=1, alpha=5.0, solver="newton-cd-gram")


class FittedNetwork(_ScorerBackedLearner):
    """A network with one hidden layer of `n_features + 2` tanh units, fitted on construction."""

    def __init__(self, x: np.ndarray, outcome: np.ndarray, seed: int) -> None:
        estimator = MLPClassifier((x.shape[1] + 2,), activation="tanh", solver="lbfgs", random_state=seed)
        estimator = _fit_estimator(estimator, x, outcome)
        output = LinearScorer(weights=estimator.coefs_[1][:, 0], intercept=estimator.intercepts_[1][0])
        self.scorer = NetworkScorer(
            hidden_weights=estimator.coefs_[0], hidden_bias=estimator.intercepts_[0], output=output
        )


LEARNERS: dict[str, Callable[[np.ndarray, np.ndarray, int], FittedLearner]] = {
    "lr": FittedLogistic,
    "nn": FittedNetwork,
    "rf": FittedForest,
}
