"""tbmodel's pipelines as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tbmodel.artifacts.bundle import DEFAULT_TRADE_OFF
from tbmodel.data.parsing.outcome import compute_flq_outcome
from tbmodel.data.parsing.predictors import (
    build_feature_matrix,
    find_missing_predictors,
    get_source_columns,
    require_predictors,
)
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.model.hierarchical_model import add_selection_weights
from tbmodel.recommendation.recommend import validate_trade_off
from tbmodel.stats.net_benefit import compute_calibrated_threshold, is_assigned_dlm
from tbmodel.training.parallel import create_task_rng
from tbmodel.training.pipelines import build_fitter, select_result_prior
from tbmodel.training.resampling import BOOTSTRAP_RNG_KEY
from tbmodel.training.trainer import validate_training_dataset
from tbmodel.validation.prediction_file import parse_outcomes


def _validate_dataframe(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        message = _(
            '`X` must be a DataFrame with named columns; got %s. In a Pipeline, use set_output(transform="pandas").'
        )
        raise InputError(message % type(X).__name__)
    return X


class ResistanceClassifier(ClassifierMixin, BaseEstimator):
    """The model that `train` fits, as a scikit-learn classifier over DataFrames.

    It does no resampling, applies no safeguard, and returns a risk for every row. To advise patients, use
    `tbmodel.predict`.

    Parameters
    ----------
    pipeline : str, default "auto"
        "auto", or one of the paper's pipelines: "lr-rfe", "lr-l1", "lr-pi", "nn-pi", "rf-rfe" or "rf-pi".
    features : int, default 12
        Number of features that the paper's pipelines select.
    trade_off : float, default 2
        λ ≥ 0. `predict` classifies a patient as resistant at a risk of 1/(1+λ) or more.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    seed : int, default 0
        Seed of every random number generator.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> register = tbmodel.simulate(600, seed=1)
    >>> X, y = register.drop(columns="flq"), register.flq == "R"
    >>> bool(cross_val_score(tbmodel.ResistanceClassifier(), X, y, scoring="roc_auc").mean() > 0.55)
    True
    """

    def __init__(
        self,
        pipeline: str = "auto",
        features: int = 12,
        trade_off: float = DEFAULT_TRADE_OFF,
        columns: ColumnMapSource = None,
        seed: int = 0,
    ) -> None:
        self.pipeline = pipeline
        self.features = features
        self.trade_off = trade_off
        self.columns = columns
        self.seed = seed

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit the model, weighting tested patients to represent the untested ones.

        Parameters
        ----------
        X : DataFrame
            One row per patient, without FLQ results.
        y : array-like of shape (n_samples,)
            FLQ resistance as 1 or 0, True or False, or "R" or "S". NaN marks an untested patient.

        Returns
        -------
        ResistanceClassifier
            The fitted estimator.
        """
        column_map = load_column_map(self.columns)
        labels = pd.Series(np.asarray(y).ravel())
        outcome = parse_outcomes(labels.astype(str).fillna("").tolist())
        self.classes_ = np.unique(labels[~np.isnan(outcome.values)].tolist())
        if outcome.is_unparseable.any() or len(self.classes_) != 2:
            raise InputError(_("`y` must have exactly two classes: 1 and 0, True and False, or R and S."))
        row_count = len(_validate_dataframe(X))
        if len(labels) != row_count:
            message = _("`y` must have one entry per row of `X` (%(expected)d); got %(value)d.")
            raise InputError(message % {"expected": row_count, "value": len(labels)})
        parsed_table = read_patients(X, column_map, partial=True)
        if not np.isnan(compute_flq_outcome(parsed_table.values, len(parsed_table))).all():
            raise InputError(_("`X` must not contain FLQ results. Drop those columns, and pass the results as `y`."))

        mapped_columns = {
            name: column_map.columns[name] for name in column_map.columns if name in parsed_table.column_indices
        }
        is_resistant = outcome.values == 1
        register = X.assign(flq=np.select([is_resistant, outcome.values == 0], ["resistant", "susceptible"], ""))
        cohort = read_cohort(register, column_map.model_copy(update={"columns": mapped_columns, "outcome": "any"}))
        validate_training_dataset(cohort.dataset)
        fitter = build_fitter(self.pipeline, self.features, select_result_prior(self.pipeline, cohort.dataset.schema))
        self.model_ = fitter(add_selection_weights(cohort).dataset, create_task_rng(self.seed, BOOTSTRAP_RNG_KEY, 0))
        self.predictors_ = cohort.dataset.schema
        self.resistant_class_ = list(self.classes_).index(labels[is_resistant].iloc[0])
        return self

    def _predict_risk(self, X: pd.DataFrame) -> np.ndarray:
        """Return each row's probability of resistance. Raise InputError for an ambiguous or unparseable predictor."""
        check_is_fitted(self)
        schema = self.predictors_
        parsed_table = read_patients(_validate_dataframe(X), load_column_map(self.columns), schema, partial=True)
        require_predictors(parsed_table, schema)
        source_columns = {name for column in schema for name in get_source_columns(column.name)}
        messages = [
            ambiguity.message for ambiguity in parsed_table.ambiguities if ambiguity.column_name in source_columns
        ]
        for cells in parsed_table.invalid_cells:
            if cells.is_unparseable and cells.column.name in source_columns:
                messages.append(cells.describe())
        if messages:
            raise InputError("\n".join(messages))
        missing_names = find_missing_predictors(parsed_table, schema)
        missing_indices = [index for index, column in enumerate(schema) if column.name in missing_names]
        model = self.model_.marginalize_predictors(missing_indices)
        return model.predict_risk(build_feature_matrix(parsed_table, schema))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Predict the class probabilities.

        Parameters
        ----------
        X : DataFrame
            One row per patient, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            Probabilities in the order of `classes_`.
        """
        risk = self._predict_risk(X)
        return np.column_stack([1 - risk, risk] if self.resistant_class_ == 1 else [risk, 1 - risk])

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Predict the class labels.

        Parameters
        ----------
        X : DataFrame
            One row per patient, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The resistant class where the risk is at least 1/(1+λ), and the susceptible class elsewhere.
        """
        risk = self._predict_risk(X)
        threshold = compute_calibrated_threshold(np.array(validate_trade_off(self.trade_off)))
        class_indices = np.where(is_assigned_dlm(risk, threshold), self.resistant_class_, 1 - self.resistant_class_)
        return self.classes_[class_indices]
