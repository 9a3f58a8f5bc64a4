"""Comparison of a newly trained model with the shipped reference model, on the new model's training data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.data.parsing.predictors import build_feature_matrix
from tbmodel.evaluation.assessment import assess_predictions, get_forecast_sd, reweight_to_forecast_year
from tbmodel.evaluation.performance import OutOfSamplePerformance
from tbmodel.stats.intervals import Estimate, compute_percentile_interval
from tbmodel.stats.net_benefit import compute_calibrated_threshold, shift_risk
from tbmodel.stats.validation import HeldOutPredictions


class ModelMetrics(NamedTuple):
    """The two metrics on which models are compared."""

    auc: Estimate
    gain: Estimate  # net benefit per patient over the better baseline


@dataclass
class _DatasetColumns(ColumnValues):
    """An adapter that exposes a Dataset's feature matrix by column name."""

    dataset: Dataset

    def __post_init__(self) -> None:
        self.columns = {column.name: column for column in self.dataset.schema}
        self.values = dict(zip(self.columns, self.dataset.features.T, strict=True))

    def __len__(self) -> int:
        return len(self.dataset)


def compute_model_metrics(performance: OutOfSamplePerformance, trade_off: float) -> ModelMetrics:
    """Return the AUC, and the gain at the calibrated threshold for λ = `trade_off`."""
    thresholds = compute_calibrated_threshold(np.array([trade_off]))
    gain_replicates = performance.compute_replicates(lambda rates: rates.compute_gain(trade_off), thresholds)
    return ModelMetrics(performance.scores["auc"], compute_percentile_interval(gain_replicates[:, 0]))


def compute_reference_metrics(reference: Bundle, bundle: Bundle, dataset: Dataset) -> ModelMetrics | None:
    """Return the metrics of `reference` on `dataset`, after shifting it to the prevalence of `bundle`.

    The shift is the most favourable case for `reference`. Return None if `dataset` has none of its predictors.
    """
    features = build_feature_matrix(_DatasetColumns(dataset), reference.predictors)
    if np.isnan(features).all():
        return None
    log_odds_shift = logit(bundle.prevalence.value) - logit(reference.model.prevalence)
    risk = shift_risk(reference.model.predict_risk(features), log_odds_shift)
    predictions = HeldOutPredictions(risk, np.zeros(len(dataset), int))
    reweighted_dataset = reweight_to_forecast_year(dataset, bundle.model)
    performance = assess_predictions(reweighted_dataset, predictions, forecast_sd=get_forecast_sd(bundle.model))
    return compute_model_metrics(performance, bundle.default_trade_off)
