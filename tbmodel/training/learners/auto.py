"""The default pipeline: the hierarchical model, plus boosted trees if a large register shows that they improve it."""

import numpy as np

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.model.drug_results import ResultDistribution
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.model.risk_model import RiskModel

MIN_EVENTS_FOR_BOOSTING = 400  # in each outcome class


def fit_auto_pipeline(
    dataset: Dataset, rng: np.random.Generator, result_prior: ResultDistribution | None = None
) -> RiskModel:
    """Fit the hierarchical linear model, and try boosting if both classes have `MIN_EVENTS_FOR_BOOSTING` patients."""
    if dataset.is_resistant.sum() < MIN_EVENTS_FOR_BOOSTING or dataset.minority_class_count < MIN_EVENTS_FOR_BOOSTING:
        return fit_linear_model(dataset, result_prior)
    # Imported lazily: importing scikit-learn takes longer than training on a small register.
    from tbmodel.training.learners.boosting import fit_boosted_or_linear_model

    return fit_boosted_or_linear_model(dataset, rng, result_prior)
