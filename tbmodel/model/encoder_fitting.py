"""Fitting an `Encoder` and a background matrix on training rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from tbmodel.data.cohort.dataset import Dataset, find_district_index
from tbmodel.data.schema.columns import Column
from tbmodel.model.encoding import ROLE_DISTRICT, ROLE_NUMERIC, ROLE_UNKNOWN_INDICATOR, Encoder
from tbmodel.model.risk_model import BACKGROUND_ROW_COUNT, generate_background_probabilities

MIN_PATIENTS_FOR_UNKNOWN_INDICATOR = 10  # with fewer missing values, the predictor is marginalized instead
MAX_ONE_HOT_LEVELS = 10


def is_pooled(column: Column) -> bool:
    """Return whether the `auto` pipeline fits the levels of `column` as random effects with a common variance."""
    return column.kind == "district" or len(column.levels) > MAX_ONE_HOT_LEVELS


def _fit_scaling(column: Column, values: np.ndarray, use_paper_encoding: bool) -> tuple[float, float, float]:
    """Return the centre, scale and fill value of a numeric `column` from its non-missing `values`."""
    mean = 0.0
    sd = 1.0
    if len(values):
        mean = float(values.mean())
        sd = float(values.std()) or 1.0
    if not use_paper_encoding:
        return mean, 2 * sd, 0.0
    if column.kind == "number":
        return mean, sd, 0.0
    return 0.0, 1.0, mean


def fit_encoder(dataset: Dataset, use_paper_encoding: bool = True, skipped_indices: Collection[int] = ()) -> Encoder:
    """Fit an encoder for all predictors except `skipped_indices` and lookup features (see `append_lookup_feature`).

    The paper's encoding (supplement S1.2) is one-hot levels, standardized numbers, raw counts and a missing-value
    indicator. A binary predictor has one feature, since a collinear second one would mask its importance.

    Otherwise (for `auto`) there is no missing-value indicator, pooled predictors are skipped too, and numbers are
    divided by two SDs. That is the scale of a binary feature, so one prior suits both.
    """
    features: list[tuple[int, int, float, float, float]] = []  # predictor index, role, centre, scale, fill value
    unseen_levels: list[tuple[int, int]] = []
    for index, (column, values) in enumerate(zip(dataset.schema, dataset.features.T, strict=True)):
        if index in skipped_indices or column.kind == "district" or (is_pooled(column) and not use_paper_encoding):
            continue
        is_missing = np.isnan(values)
        observed = values[~is_missing]
        if column.is_numeric:
            features.append((index, ROLE_NUMERIC, *_fit_scaling(column, observed, use_paper_encoding)))
        else:
            level_count = 2 if column.kind == "result" else len(column.levels)  # "no result" is missing
            counts = np.bincount(observed.astype(int), minlength=level_count)
            frequencies = (counts / max(len(observed), 1)).tolist()
            first_level = 1 if len(frequencies) == 2 else 0
            features += [(index, level, 0.0, 1.0, frequencies[level]) for level in range(first_level, len(frequencies))]
            unseen_levels += [(index, level) for level, frequency in enumerate(frequencies) if not frequency]
        if use_paper_encoding:
            missing_patient_count = len(np.unique(dataset.patient_indices[is_missing]))
            if missing_patient_count >= MIN_PATIENTS_FOR_UNKNOWN_INDICATOR:
                features.append((index, ROLE_UNKNOWN_INDICATOR, 0.0, 1.0, 1.0))
    predictor_indices, roles, centres, scales, fill_values = np.array(features).reshape(-1, 5).T
    return Encoder(
        predictor_indices=predictor_indices.astype(np.int32),
        role=roles.astype(np.int32),
        centre=centres,
        scale=scales,
        fill_values=fill_values,
        district_values=np.empty(0),
        unseen_levels=np.array(unseen_levels, np.int32).reshape(-1, 2),
    )


class DistrictCodes(NamedTuple):
    """The district column of a dataset as integer codes."""

    predictor_index: int
    codes: np.ndarray  # (n_samples,); a missing district has the code `district_count`
    district_count: int  # 0 if no row has a district


def get_district_codes(dataset: Dataset) -> DistrictCodes:
    """Return the district codes of `dataset`; all fields are zero if it has no district values."""
    index = find_district_index(dataset.schema)
    if index is None or np.isnan(dataset.features[:, index]).all():
        return DistrictCodes(0, np.zeros(len(dataset), int), 0)
    district_count = len(dataset.schema[index].levels)
    codes = np.nan_to_num(dataset.features[:, index], nan=district_count).astype(int)
    return DistrictCodes(index, codes, district_count)


def append_lookup_feature(
    encoder: Encoder, predictor_index: int, level_values: np.ndarray, fill_value: float, role: int = ROLE_DISTRICT
) -> Encoder:
    """Return `encoder` with a last feature that maps level codes to `level_values`, and NaN to `fill_value`."""
    appended_values: dict[str, Any] = {
        "predictor_indices": predictor_index,
        "role": role,
        "centre": len(encoder.district_values),
        "scale": 1.0,
        "fill_values": fill_value,
        "district_values": level_values,
    }
    updated_fields = {}
    for name, value in appended_values.items():
        array = getattr(encoder, name)
        updated_fields[name] = np.concatenate([array, value], axis=None, dtype=array.dtype)
    return encoder.model_copy(update=updated_fields)


def build_background(dataset: Dataset, encoder: Encoder, is_additive: bool) -> np.ndarray:
    """Return `RiskModel.background`: one row of NaN for an additive model, and otherwise shuffled quantiles."""
    if is_additive:
        return np.full((1, len(dataset.schema)), np.nan)
    background = np.full((BACKGROUND_ROW_COUNT, len(dataset.schema)), np.nan)
    non_district_predictors = set(encoder.predictor_indices[encoder.role != ROLE_DISTRICT].tolist())
    for index in non_district_predictors - encoder.unknown_indicator_predictors:
        probabilities = generate_background_probabilities(index)
        background[:, index] = np.nanquantile(dataset.features[:, index], probabilities, method="inverted_cdf")
    return background
