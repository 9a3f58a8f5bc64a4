"""The stored results of a study, which compares the pipelines on one register."""

from pathlib import Path

from tbmodel.artifacts.provenance import Provenance
from tbmodel.data.cohort.flow import CohortFlow
from tbmodel.evaluation.performance import EvaluationBasis
from tbmodel.stats.intervals import Z_95, Band, Estimate
from tbmodel.storage.artifact_format import ArtifactFormat, migrate_unchanged
from tbmodel.storage.serialization import Array, SerializableModel, stored_as

STUDY_FORMAT = ArtifactFormat("study", (migrate_unchanged,))


class StudyCandidate(SerializableModel):
    """The results of one pipeline, with or without districts."""

    pipeline: str
    uses_districts: bool = stored_as("districts")
    feature_count: int | None = stored_as("features")  # None for `auto`, which has no feature selection
    apparent_auc: float
    corrected_auc: Estimate
    auc_632_plus: float
    table_a_auc: Estimate  # mean, minimum and maximum over folds of the uncalibrated score's AUC
    auc: Estimate  # out of sample, with the feature count and the calibration refitted in each fold
    brier: Estimate
    gain: Estimate  # out of sample, averaged over `SUMMARY_TRADE_OFFS`
    corrected_gain: Estimate
    has_significant_gain: bool = stored_as("clearly_helps")  # after Bonferroni correction for the candidate count
    beneficial_trade_off_ranges: tuple[tuple[float, float], ...] = stored_as("helps_at")
    # The supplement's S7: the λ from which the corrected gain over FLQ for all is significant.
    min_significant_trade_off: float | None = stored_as("significant_from")
    # The out-of-sample AUC minus that of the same pipeline without districts.
    district_auc_difference: Estimate | None = stored_as("district_adds", default=None)
    auc_by_feature_count: dict[EvaluationBasis, Array] = stored_as("sweep")  # at each of `Study.feature_counts`
    selection_frequencies: dict[str, float] = stored_as("selected")  # share of bootstraps that selected each feature
    curves: dict[EvaluationBasis, dict[str, Array]]  # each (3, n_points): value, low and high

    @property
    def name(self) -> str:
        """Return the English name that CSV output uses."""
        return f"{self.pipeline} + district" if self.uses_districts else self.pipeline

    def get_band(self, basis: EvaluationBasis, curve_name: str) -> Band:
        """Return the stored curve `curve_name`, evaluated on `basis`."""
        return Band(*self.curves[basis][curve_name])


class Study(SerializableModel):
    """The results of all candidates on one register."""

    provenance: Provenance
    flow: CohortFlow
    bootstrap_count: int = stored_as("bootstraps")
    cv_repeats: int = stored_as("rounds")
    failure_count: int = stored_as("failed")
    feature_counts: tuple[int, ...] = stored_as("sizes")
    candidates: tuple[StudyCandidate, ...]  # in descending order of out-of-sample gain
    characteristics: tuple[dict[str, str], ...]  # the rows of the patient characteristics table, in English

    @property
    def recommended_candidate(self) -> StudyCandidate | None:
        """Return the best candidate with a significant gain, or the simpler `auto` if within one standard error."""
        significant = [candidate for candidate in self.candidates if candidate.has_significant_gain]
        if not significant:
            return None
        best_gain = significant[0].gain
        standard_error = (best_gain.high - best_gain.low) / (2 * Z_95)
        for candidate in significant:
            if candidate.pipeline == "auto" and candidate.gain.value >= best_gain.value - standard_error:
                return candidate
        return significant[0]

    def save(self, directory: Path) -> None:
        """Write `study.json` and its arrays to `directory`."""
        STUDY_FORMAT.save(self, directory)


def load_study(directory: str | Path) -> Study:
    """Load the study in `directory`. Raises BundleError if it is missing or corrupted."""
    return STUDY_FORMAT.load(Path(directory), Study)
