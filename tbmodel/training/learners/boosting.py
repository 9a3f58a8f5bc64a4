"""Gradient boosting on top of the hierarchical model, with the number of trees selected by inner cross-validation."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.model.drug_results import ResultDistribution
from tbmodel.model.encoder_fitting import build_background
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.model.risk_model import RiskModel
from tbmodel.model.scorers import BoostedScorer, LinearScorer
from tbmodel.stats.calibration import compute_log_loss
from tbmodel.stats.splits import assign_patient_folds
from tbmodel.training.learners.tree_export import export_trees

INNER_FOLDS = 3
LEARNING_RATE = 0.15
TREES_PER_STEP = 5
MAX_TREES = 100
MIN_IMPROVEMENT_Z_SCORE = 2.0  # the required reduction in log loss from the linear model, in standard errors


def _impute_missing_values(dataset: Dataset, model: RiskModel, rng: np.random.Generator) -> Dataset:
    """Replace each missing value by a random observed one (hot deck), so that trees cannot split on missingness.

    The predictors of `model.results` are unchanged, since no tree sees them.
    """
    predictors = dataset.features.copy()
    result_indices = model.results.used_predictor_indices if model.results else []
    for index, values in enumerate(predictors.T):
        is_missing = np.isnan(values)
        if index not in result_indices and 0 < is_missing.sum() < len(values):
            values[is_missing] = rng.choice(values[~is_missing], is_missing.sum())
    return replace(dataset, features=predictors)


def _build_tree_features(model: RiskModel, dataset: Dataset) -> np.ndarray:
    """Return the encoded features with the linear log-odds as a last column, as float32."""
    x = model.encoder.encode(model.encoder.mask_unseen_levels(dataset.features))
    return np.column_stack([x, model.scorer.compute_log_odds(x)]).astype(np.float32)


def _compute_offsets(model: RiskModel, dataset: Dataset) -> np.ndarray | float:
    return model.compute_year_offsets(dataset) + model.compute_result_log_odds(dataset.features)


class _Booster:
    """Newton boosting, initialized with a linear model's log-odds plus each row's offsets for year and results.

    The `init` estimator of scikit-learn's booster receives only the features, and the year must not be a feature,
    because trees would split on it.
    """

    def __init__(self, linear_model: RiskModel, dataset: Dataset, rng: np.random.Generator) -> None:
        self.x = _build_tree_features(linear_model, dataset)
        self.outcome = dataset.is_resistant
        self.rng = rng
        self.log_odds = self.x[:, -1].astype(float) + _compute_offsets(linear_model, dataset)

    def fit_next_tree(self) -> DecisionTreeRegressor:
        """Fit a tree to the working residuals, add it to `log_odds`, and return it."""
        risk = expit(self.log_odds).clip(0.01, 0.99)
        weight = risk * (1 - risk)
        tree = DecisionTreeRegressor(
            max_depth=3, min_weight_fraction_leaf=0.02, max_features=0.7, random_state=self.rng.integers(2**31)
        )
        tree.fit(self.x, (self.outcome - risk) / weight, sample_weight=weight, check_input=False)
        self.log_odds += LEARNING_RATE * tree.predict(self.x, check_input=False)
        return tree


class _InnerFold:
    """A booster trained on one inner fold, with its running log-odds for the held-out rows."""

    def __init__(
        self,
        dataset: Dataset,
        is_held_out: np.ndarray,
        rng: np.random.Generator,
        result_prior: ResultDistribution | None,
    ) -> None:
        training_set = dataset.select_rows(~is_held_out)
        test_set = dataset.select_rows(is_held_out)
        linear_model = fit_linear_model(training_set, result_prior)
        self.is_held_out = is_held_out
        self.booster = _Booster(linear_model, training_set, rng)
        self.x = _build_tree_features(linear_model, test_set)
        self.outcome = test_set.is_resistant
        self.log_odds = self.x[:, -1].astype(float) + _compute_offsets(linear_model, test_set)
        self.linear_loss = compute_log_loss(self.outcome, self.log_odds)

    def add_trees(self) -> np.ndarray:
        """Add `TREES_PER_STEP` trees, and return each held-out row's reduction in log loss from the linear model."""
        for _ in range(TREES_PER_STEP):
            self.log_odds += LEARNING_RATE * self.booster.fit_next_tree().predict(self.x, check_input=False)
        return self.linear_loss - compute_log_loss(self.outcome, self.log_odds)


def _select_tree_count(dataset: Dataset, rng: np.random.Generator, result_prior: ResultDistribution | None) -> int:
    """Return the early-stopping number of trees, or 0 unless its improvement exceeds `MIN_IMPROVEMENT_Z_SCORE`."""
    fold = assign_patient_folds(dataset.is_resistant, dataset.patient_indices, INNER_FOLDS, rng)
    inner_folds = []
    improvement = np.zeros(len(dataset))
    for fold_index in range(INNER_FOLDS):
        inner_fold = _InnerFold(dataset, fold == fold_index, rng, result_prior)
        inner_folds.append(inner_fold)
        improvement[inner_fold.is_held_out] = inner_fold.add_trees()
        if improvement.sum() <= 0:  # the common case; a significant improvement is then very unlikely
            return 0
    best_improvement = improvement.copy()
    tree_count = TREES_PER_STEP
    while tree_count < MAX_TREES:
        for inner_fold in inner_folds:
            improvement[inner_fold.is_held_out] = inner_fold.add_trees()
        if improvement.sum() <= best_improvement.sum():
            break
        best_improvement = improvement.copy()
        tree_count += TREES_PER_STEP
    _, patient_codes = np.unique(dataset.patient_indices, return_inverse=True)
    patient_improvement = np.bincount(patient_codes, best_improvement)
    min_improvement = MIN_IMPROVEMENT_Z_SCORE * patient_improvement.std() * np.sqrt(len(patient_improvement))
    return tree_count if patient_improvement.sum() > min_improvement else 0


def fit_boosted_or_linear_model(
    dataset: Dataset, rng: np.random.Generator, result_prior: ResultDistribution | None = None
) -> RiskModel:
    """Fit the linear model, and add boosted trees if they significantly reduce the cross-validated log loss."""
    linear_model = fit_linear_model(dataset, result_prior)
    imputed_dataset = _impute_missing_values(dataset, linear_model, rng)
    tree_count = _select_tree_count(imputed_dataset, rng, result_prior)
    if not tree_count:
        return linear_model
    assert isinstance(linear_model.scorer, LinearScorer)
    booster = _Booster(linear_model, imputed_dataset, rng)
    trees = [booster.fit_next_tree().tree_ for _ in range(tree_count)]
    scorer = BoostedScorer(base=linear_model.scorer, trees=export_trees(trees, LEARNING_RATE))
    background = build_background(dataset, linear_model.encoder, is_additive=False)
    return linear_model.model_copy(update={"scorer": scorer, "background": background})
