"""Detection of overlap between a register and a model's training register, without storing patient records.

Each patient's predictors are hashed to a vector of signs, and only its sum over all patients is stored. The correlation
of two registers' sums measures their overlap (Alon, Matias and Szegedy's sketch). With at most one sum per ten
patients, a shared cohort is detectable, while one patient changes the statistic by under a third of its noise.
"""

import hashlib

import numpy as np
from scipy.special import stdtr

from tbmodel.data.cohort.cohort import Cohort
from tbmodel.storage.serialization import Array, SerializableModel, stored_as

MIN_PATIENTS_PER_SUM = 10
MAX_SUMS = 256
MAX_COLLISION_RATE = 0.02  # the tolerated share of new patients whose record equals a sketched one by chance
FALSE_POSITIVE_RATE = 1e-4
MIN_OVERLAP_SHARE = 0.1  # the smallest reported overlap, as a share of the new register


def _serialize_records(cohort: Cohort, includes_id: bool) -> set[bytes]:
    """Return the distinct rows as bytes. With `includes_id`, append each id and skip the rows that have none."""
    rows = np.nan_to_num(cohort.dataset.features, nan=-1).astype("<f8")
    if not includes_id:
        return {row.tobytes() for row in rows}
    return {row.tobytes() + patient_id.encode() for row, patient_id in zip(rows, cohort.ids, strict=True) if patient_id}


def _compute_sign_sums(records: set[bytes], sum_count: int, salt: str) -> np.ndarray:
    """Map the first `sum_count` bits of each record's salted SHA-256 to ±1, and sum over `records`."""
    digest_bytes = b"".join(hashlib.sha256(salt.encode() + record).digest() for record in records)
    digests = np.frombuffer(digest_bytes, np.uint8).reshape(-1, 32)
    bit_counts = np.unpackbits(digests, axis=1, count=sum_count).sum(axis=0, dtype=np.int64)
    return 2 * bit_counts - len(records)


class CohortSketch(SerializableModel):
    """The sketch of one training register."""

    includes_id: bool = stored_as("by_id")  # ids are hashed too, because the predictors do not distinguish patients
    salt: str  # unique per register, so that subtracting two sketches cannot isolate one patient
    patient_count: int = stored_as("patients")
    sums: Array

    def can_estimate_overlap(self, cohort: Cohort) -> bool:
        """Return False if the sketch includes ids and at least `MIN_OVERLAP_SHARE` of `cohort` has none."""
        return not self.includes_id or bool(np.mean(cohort.ids == "") < MIN_OVERLAP_SHARE)

    def estimate_overlap(self, cohort: Cohort) -> int:
        """Estimate the number of patients shared with `cohort`; 0 if not significant or below `MIN_OVERLAP_SHARE`."""
        records = _serialize_records(cohort, self.includes_id)
        sum_count = len(self.sums)
        cohort_sums = _compute_sign_sums(records, sum_count, self.salt)
        correlation = self.sums @ cohort_sums / max(np.linalg.norm(self.sums) * np.linalg.norm(cohort_sums), 1)
        t_statistic = correlation * np.sqrt((sum_count - 1) / max(1 - correlation**2, 1e-12))
        p_value = stdtr(sum_count - 1, -t_statistic)
        overlap = min(correlation * np.sqrt(self.patient_count * len(records)), self.patient_count, len(records))
        if p_value < FALSE_POSITIVE_RATE and overlap >= MIN_OVERLAP_SHARE * len(records):
            return round(overlap)
        return 0


def build_sketches(cohort: Cohort) -> tuple[CohortSketch, ...]:
    """Return one sketch of `cohort`, or none if it is too small or new records would collide with it by chance."""
    _, first_rows = np.unique(cohort.dataset.patient_indices, return_index=True)
    patient_rows = np.nan_to_num(cohort.dataset.features[first_rows], nan=-1)
    _, duplicate_counts = np.unique(patient_rows, axis=0, return_counts=True)
    # The mean number of other patients with identical predictor values.
    mean_collisions = duplicate_counts @ (duplicate_counts - 1) / len(first_rows)
    includes_id = bool(mean_collisions > MAX_COLLISION_RATE)
    records = _serialize_records(cohort, includes_id)
    sum_count = min(len(records) // MIN_PATIENTS_PER_SUM, MAX_SUMS)
    # Ids may be row numbers, which collide across all registers.
    if sum_count < MIN_PATIENTS_PER_SUM or mean_collisions / len(first_rows) > MAX_COLLISION_RATE:
        return ()
    salt = cohort.dataset.fingerprint
    sums = _compute_sign_sums(records, sum_count, salt)
    return (CohortSketch(includes_id=includes_id, salt=salt, patient_count=len(records), sums=sums),)
