"""The input of a learner: a feature matrix, outcomes and weights."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tbmodel.data.schema.columns import Schema
from tbmodel.language import _

# Minimum sample size for training.
MIN_PATIENTS = 100
MIN_PATIENTS_PER_OUTCOME = 20


def find_district_index(schema: Schema) -> int | None:
    """Return the index of the district column in `schema`, or None if there is none."""
    return next((index for index, column in enumerate(schema) if column.kind == "district"), None)


@dataclass(frozen=True)
class Dataset:
    """Features and outcomes of the tested patients, one row per episode. Other arrays have shape `(n_rows,)`."""

    schema: Schema
    features: np.ndarray  # (n_rows, len(schema)): numbers and level codes, NaN for unknown
    is_resistant: np.ndarray
    patient_indices: np.ndarray  # equal for all rows and bootstrap copies of one patient
    row_weight: float = 1.0  # distinct patients per row, which discounts repeated rows
    diagnosis_year: np.ndarray | None = None  # NaN for unknown
    year_range: tuple[int, int] | None = None  # first and last year; risks are forecast for the following year
    population_weight: np.ndarray | None = None  # RR-TB patients, tested or not, per row; None if uniform
    forecast_weight: np.ndarray | None = None  # additional factor that reweights the rows to the forecast year

    def __len__(self) -> int:
        return len(self.is_resistant)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return a dataset with every array indexed by `rows`, a boolean mask or an array of indices."""
        arrays = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, **{name: values[rows] for name, values in arrays.items()})

    def select_before_year(self, year: int) -> Self:
        """Return the rows diagnosed before `year`, excluding patients who also have a row in `year` or later.

        Rows with an unknown year are excluded too, because they could be from a later year.
        """
        assert self.diagnosis_year is not None
        assert self.year_range is not None
        later_patients = self.patient_indices[self.diagnosis_year >= year]
        row_mask = (self.diagnosis_year < year) & ~np.isin(self.patient_indices, later_patients)
        return replace(self.select_rows(row_mask), year_range=(self.year_range[0], year - 1))

    def drop_years_and_weights(self) -> Self:
        """Return an unweighted copy without years, which is how the paper treats a register."""
        return replace(self, diagnosis_year=None, year_range=None, population_weight=None, forecast_weight=None)

    @property
    def scoring_weight(self) -> np.ndarray | None:
        """Product of `population_weight` and `forecast_weight`, or None if both are None."""
        if self.population_weight is None:
            return self.forecast_weight
        if self.forecast_weight is None:
            return self.population_weight
        return self.population_weight * self.forecast_weight

    def mask_district(self) -> Self:
        """Return a copy in which the district feature is NaN in every row."""
        features = self.features.copy()
        district_index = find_district_index(self.schema)
        if district_index is not None:
            features[:, district_index] = np.nan
        return replace(self, features=features)

    def _count_patients(self, row_mask: np.ndarray) -> int:
        return len(np.unique(self.patient_indices[row_mask]))

    @property
    def minority_class_count(self) -> int:
        """Number of distinct patients with the less frequent outcome."""
        return min(self._count_patients(self.is_resistant), self._count_patients(~self.is_resistant))

    @property
    def sample_size_error(self) -> str:
        """Error message if there are too few patients to train on, otherwise an empty string."""
        patient_count = len(np.unique(self.patient_indices))
        if patient_count >= MIN_PATIENTS and self.minority_class_count >= MIN_PATIENTS_PER_OUTCOME:
            return ""
        return _(
            "Too few patients: %(patients)d have RR-TB and an FLQ result, and %(resistant)d of them are resistant. At "
            "least %(needed)d are needed, with %(each)d resistant and %(each)d susceptible."
        ) % {
            "patients": patient_count,
            "resistant": self._count_patients(self.is_resistant),
            "needed": MIN_PATIENTS,
            "each": MIN_PATIENTS_PER_OUTCOME,
        }

    @property
    def fingerprint(self) -> str:
        """Hash of the features and outcomes as 16 hexadecimal digits, independent of row order."""
        rows = pd.DataFrame(np.column_stack([np.nan_to_num(self.features, nan=-1), self.is_resistant]))
        row_hashes = np.sort(pd.util.hash_pandas_object(rows, index=False))
        return hashlib.sha256(row_hashes.tobytes()).hexdigest()[:16]
