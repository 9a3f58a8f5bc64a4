"""The encoder, which maps predictor values to a learner's feature matrix."""

from typing import Self

import numpy as np

from tbmodel.data.schema.columns import Schema
from tbmodel.storage.serialization import Array, SerializableModel, stored_as

# A feature's role says how it is derived from its predictor. A role of 0 or more is the indicator of that level code.
ROLE_NUMERIC = -1
ROLE_UNKNOWN_INDICATOR = -2
ROLE_DISTRICT = -3
ROLE_POOLED = -4
_NAME_SUFFIX_BY_ROLE = {
    ROLE_NUMERIC: "",
    ROLE_UNKNOWN_INDICATOR: ": unknown",
    ROLE_DISTRICT: " prevalence",
    ROLE_POOLED: "",
}


class Encoder(SerializableModel):
    """A fitted mapping from predictors to features. Arrays have shape `(n_features,)` unless stated otherwise.

    Features with `ROLE_DISTRICT` or `ROLE_POOLED` are *lookup features*: their values are read from `district_values`.
    """

    predictor_indices: Array = stored_as("source")  # the predictor from which each feature is derived
    role: Array
    centre: Array  # for a lookup feature, its start index in `district_values`
    scale: Array
    fill_values: Array = stored_as("fill")  # imputed for a missing value: the training mean, never the level "no"
    district_values: Array  # one value per level of each lookup feature; NaN for a level without training data
    unseen_levels: Array = stored_as("unseen")  # (n_pairs, 2): predictor index and level code absent from training

    @property
    def unknown_indicator_predictors(self) -> set[int]:
        """Return the indices of the predictors that have a missing-value indicator feature."""
        return set(self.predictor_indices[self.role == ROLE_UNKNOWN_INDICATOR].tolist())

    def mask_unseen_levels(self, predictors: np.ndarray) -> np.ndarray:
        """Return a copy of `predictors`, shape `(n_samples, n_predictors)`, with NaN for levels unseen in training."""
        masked = predictors.copy()
        for predictor_index, level in self.unseen_levels:
            masked[masked[:, predictor_index] == level, predictor_index] = np.nan
        for feature_index in np.flatnonzero(self.role <= ROLE_DISTRICT):
            predictor_index = self.predictor_indices[feature_index]
            is_unseen = np.isnan(self._look_up_values(feature_index, masked[:, predictor_index]))
            masked[is_unseen, predictor_index] = np.nan
        return masked

    def _look_up_values(self, feature_index: np.intp, codes: np.ndarray) -> np.ndarray:
        """Return a lookup feature's value for each level code, or NaN for a missing code."""
        indices = np.where(np.isnan(codes), -1, self.centre[feature_index] + codes)
        return np.append(self.district_values, np.nan)[indices.astype(int)]

    def encode(self, predictors: np.ndarray) -> np.ndarray:
        """Return the feature matrix, shape `(n_samples, n_features)`, from the output of `mask_unseen_levels`."""
        source_values = predictors[:, self.predictor_indices]
        x = (source_values == self.role).astype(float)
        is_numeric = self.role == ROLE_NUMERIC
        x[:, is_numeric] = (source_values[:, is_numeric] - self.centre[is_numeric]) / self.scale[is_numeric]
        for feature_index in np.flatnonzero(self.role <= ROLE_DISTRICT):
            x[:, feature_index] = self._look_up_values(feature_index, source_values[:, feature_index])
        np.copyto(x, self.fill_values, where=np.isnan(source_values))
        return x

    def compute_predictor_quantiles(self, predictor_index: int, probabilities: np.ndarray) -> np.ndarray:
        """Approximate a predictor's training quantiles at `probabilities` from `fill_values`.

        A numeric predictor gives its mean throughout. A categorical one gives level codes by their training frequency.
        """
        is_derived = (self.predictor_indices == predictor_index) & (self.role != ROLE_UNKNOWN_INDICATOR)
        is_numeric = is_derived & (self.role == ROLE_NUMERIC)
        if is_numeric.any():
            means = self.centre + self.fill_values * self.scale
            return np.full(len(probabilities), means[is_numeric][0])
        unencoded_level = self.role.max(initial=0) + 1  # represents all levels that have no feature
        levels = np.append(self.role[is_derived], unencoded_level)
        return levels[self.fill_values[is_derived].cumsum().searchsorted(probabilities)]

    def select_features(self, feature_indices: np.ndarray) -> Self:
        """Return an encoder that produces only the features at `feature_indices`."""
        field_names = ("predictor_indices", "role", "centre", "scale", "fill_values")
        return self.model_copy(update={name: getattr(self, name)[feature_indices] for name in field_names})

    def get_feature_names(self, schema: Schema) -> list[str]:
        """Return each feature's English name, which studies store and `labels.translate_feature_name` translates."""
        names = []
        for predictor_index, role in zip(self.predictor_indices, self.role, strict=True):
            column = schema[predictor_index]
            suffix = _NAME_SUFFIX_BY_ROLE[role] if role < 0 else f": {column.levels[role]}"
            names.append(column.label + suffix)
        return names
