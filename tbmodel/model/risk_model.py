"""The risk model: an encoder, a scorer and a calibration line, which map predictor values to a risk."""

from collections.abc import Collection
from typing import Self

import numpy as np
from scipy.special import expit

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.data.cohort.years import build_year_indicators
from tbmodel.model.drug_results import ResultTerm
from tbmodel.model.encoding import ROLE_DISTRICT, Encoder
from tbmodel.model.scorers import Scorer
from tbmodel.stats.calibration import MAX_ABS_LOG_ODDS, compute_clipped_logit
from tbmodel.storage.serialization import Array, SerializableModel, stored_as

_BATCH_SIZE = 4096
BACKGROUND_ROW_COUNT = 32


def generate_background_probabilities(predictor_index: int) -> np.ndarray:
    """Return `BACKGROUND_ROW_COUNT` evenly spaced probabilities, in a permutation seeded by `predictor_index`."""
    probabilities = (np.arange(BACKGROUND_ROW_COUNT) + 0.5) / BACKGROUND_ROW_COUNT
    return np.random.default_rng(predictor_index).permutation(probabilities)


class TemporalTrend(SerializableModel):
    """The log-odds of resistance by year. The model's risks are for the forecast year, `last_year + 1`."""

    last_year: int
    year_offsets: Array = stored_as("gaps")  # (n_years,) each year's log-odds minus the forecast year's
    forecast_sd: float  # SD of the forecast year's log-odds

    def get_offsets(self, years: np.ndarray) -> np.ndarray:
        """Return the log-odds offset of each of `years`, which is 0 after `last_year`.

        A NaN year gets the mean offset of the other rows, or 0 if every year is NaN.
        """
        first_year = self.last_year - len(self.year_offsets) + 1
        indicators = build_year_indicators(years, (first_year, self.last_year))
        if indicators is None:
            return np.zeros(len(years))
        offsets = indicators @ self.year_offsets[-indicators.shape[1] :]
        is_after_last_year = years > self.last_year
        if is_after_last_year.any():  # `indicators` counts these rows in `last_year`, also when it imputes a NaN year
            is_missing = np.isnan(years)
            offsets[is_after_last_year] = 0
            offsets[is_missing] = offsets[~is_missing].mean()
        return offsets


class RiskModel(SerializableModel):
    """A fitted, calibrated model of FLQ resistance. `predictors` arguments have shape `(n_samples, n_predictors)`."""

    encoder: Encoder
    scorer: Scorer
    # (n_rows, n_predictors): training quantiles, permuted independently per predictor so that no row is a patient.
    # Missing values are marginalized over these rows. NaN where `encoder.fill_values` suffices, as in additive models.
    background: Array
    prevalence: float
    intercept: float = 0.0
    slope: float = 1.0
    no_district_offset: float = 0.0  # log-odds offset that preserves the mean risk when the district is missing
    trend: TemporalTrend | None = stored_as("course", default=None)
    results: ResultTerm | None = None  # added to the scorer's log-odds; its predictors have no features

    def compute_year_offsets(self, dataset: Dataset) -> np.ndarray | float:
        """Return the log-odds offset from the forecast year to the diagnosis year of each training row.

        Training rows are never in the forecast year, so later years are clipped, and an undated dataset gets the mean.
        """
        if self.trend is None:
            return 0.0
        if dataset.diagnosis_year is None or np.isnan(dataset.diagnosis_year).all():
            return self.trend.year_offsets.mean()
        return self.trend.get_offsets(np.minimum(dataset.diagnosis_year, self.trend.last_year))

    def marginalize_predictors(self, predictor_indices: Collection[int]) -> Self:
        """Return a model that marginalizes these predictors instead of using their missing-value indicators.

        It is for input that lacks those columns entirely, where missingness is not informative as it was in training.
        """
        affected_indices = self.encoder.unknown_indicator_predictors & set(predictor_indices)
        if not affected_indices:
            return self
        background = np.resize(self.background, (BACKGROUND_ROW_COUNT, self.background.shape[1]))
        for index in affected_indices:
            probabilities = generate_background_probabilities(index)
            background[:, index] = self.encoder.compute_predictor_quantiles(index, probabilities)
        return self.model_copy(update={"background": background})

    @property
    def used_predictor_indices(self) -> list[int]:
        """Return the sorted indices of the predictors that have a feature, or that `results` reads."""
        result_indices = self.results.used_predictor_indices if self.results else []
        return sorted({*self.encoder.predictor_indices.tolist(), *result_indices})

    def compute_result_log_odds(self, predictors: np.ndarray) -> np.ndarray | float:
        """Return the uncalibrated log-odds that `results` adds to each row, or 0 if it is None."""
        return self.results.compute_log_odds(predictors) if self.results else 0.0

    def _compute_calibrated_log_odds(self, predictors: np.ndarray) -> np.ndarray:
        score = self.scorer.compute_log_odds(self.encoder.encode(predictors)) + self.compute_result_log_odds(predictors)
        return self.intercept + self.slope * np.clip(score, -MAX_ABS_LOG_ODDS, MAX_ABS_LOG_ODDS)

    def _compute_marginal_log_odds(self, predictors: np.ndarray) -> np.ndarray:
        """Return calibrated log-odds; a row with missing values gets those of its mean risk over `background`."""
        log_odds = self._compute_calibrated_log_odds(predictors)
        has_background = ~np.isnan(self.background[0])
        if not has_background.any():
            return log_odds
        is_incomplete = (np.isnan(predictors) & has_background).any(axis=1)
        if is_incomplete.any():
            incomplete_rows = predictors[is_incomplete, None, :]
            imputed = np.where(np.isnan(incomplete_rows), self.background, incomplete_rows)
            imputed_log_odds = self._compute_calibrated_log_odds(imputed.reshape(-1, predictors.shape[1]))
            risks = expit(imputed_log_odds).reshape(-1, len(self.background))
            log_odds[is_incomplete] = compute_clipped_logit(risks.mean(axis=1))
        return log_odds

    def predict_log_odds(self, predictors: np.ndarray) -> np.ndarray:
        """Return the log-odds of resistance, shape `(n_samples,)`, clipped to ±`MAX_ABS_LOG_ODDS`."""
        masked = self.encoder.mask_unseen_levels(predictors)
        batches = (masked[start : start + _BATCH_SIZE] for start in range(0, max(len(masked), 1), _BATCH_SIZE))
        log_odds = np.concatenate([self._compute_marginal_log_odds(batch) for batch in batches])
        for district_index in self.encoder.predictor_indices[self.encoder.role == ROLE_DISTRICT]:
            log_odds += np.where(np.isnan(masked[:, district_index]), self.no_district_offset, 0.0)
        return np.clip(log_odds, -MAX_ABS_LOG_ODDS, MAX_ABS_LOG_ODDS)

    def predict_risk(self, predictors: np.ndarray) -> np.ndarray:
        """Return the probability of resistance, shape `(n_samples,)`."""
        return expit(self.predict_log_odds(predictors))
