"""The paper's district feature: low (0), medium (1) or high (2) local prevalence of FLQ resistance."""

import numpy as np

from tbmodel.data.cohort.dataset import Dataset
from tbmodel.model.encoder_fitting import append_lookup_feature, fit_encoder, get_district_codes
from tbmodel.model.encoding import Encoder
from tbmodel.stats.splits import assign_patient_folds

PREVALENCE_CUTOFFS = (0.1, 0.2)
MIN_DISTRICT_PATIENTS = 5
CROSS_FITTING_FOLDS = 5


def _classify_districts(dataset: Dataset, codes: np.ndarray, district_count: int, row_mask: np.ndarray) -> np.ndarray:
    """Return each district's prevalence class among the rows in `row_mask`, shape `(district_count + 1,)`.

    The class is NaN for a district below `MIN_DISTRICT_PATIENTS`, and in the last entry, for a missing district.
    """
    code_count = district_count + 1
    row_codes = codes[row_mask]
    patient_district_pairs = np.unique(dataset.patient_indices[row_mask] * code_count + row_codes)
    patient_counts = np.bincount(patient_district_pairs % code_count, minlength=code_count)
    resistant_counts = np.bincount(row_codes, dataset.is_resistant[row_mask], code_count)
    prevalence = resistant_counts / np.bincount(row_codes, minlength=code_count).clip(1)
    has_class = (patient_counts >= MIN_DISTRICT_PATIENTS) & (np.arange(code_count) < district_count)
    return np.where(has_class, np.digitize(prevalence, PREVALENCE_CUTOFFS, right=True), np.nan)


def build_paper_design_matrix(dataset: Dataset, rng: np.random.Generator) -> tuple[Encoder, np.ndarray]:
    """Return the encoder for new patients and the training matrix, shape `(n_samples, n_features)`.

    The district feature of the matrix is cross-fitted, so that a patient's outcome does not leak into their own class.
    """
    encoder = fit_encoder(dataset)
    x = encoder.encode(dataset.features)
    district_index, codes, district_count = get_district_codes(dataset)
    if not district_count:
        return encoder, x
    overall_class = float(np.digitize(dataset.is_resistant.mean(), PREVALENCE_CUTOFFS, right=True))
    fold_indices = assign_patient_folds(dataset.is_resistant, dataset.patient_indices, CROSS_FITTING_FOLDS, rng)
    cross_fitted_classes = np.empty(len(dataset))
    for fold_index in range(CROSS_FITTING_FOLDS):
        is_held_out = fold_indices == fold_index
        fold_classes = _classify_districts(dataset, codes, district_count, ~is_held_out)
        cross_fitted_classes[is_held_out] = fold_classes[codes[is_held_out]]
    classes = _classify_districts(dataset, codes, district_count, np.ones(len(dataset), bool))[:district_count]
    encoder = append_lookup_feature(encoder, district_index, classes, overall_class)
    return encoder, np.column_stack([x, np.nan_to_num(cross_fitted_classes, nan=overall_class)])
