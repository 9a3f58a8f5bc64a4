"""Performance by which of the other drugs' results a patient has before the FLQ result."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tbmodel.errors import InputError
from tbmodel.evaluation.performance import OptimismCorrectedPerformance, OutOfSamplePerformance, Performance
from tbmodel.language import _
from tbmodel.stats.net_benefit import normalize_histograms
from tbmodel.stats.validation import SCORE_NAMES

KnowledgeLevel = Literal["none", "lpa", "culture"]
KNOWLEDGE_LEVELS: tuple[KnowledgeLevel, ...] = ("none", "lpa", "culture")
LPA_RESULT_NAMES = ("inh", "katg", "inha")  # what a first-line line-probe assay reports
CULTURE_RESULT_NAMES = ("inh", "emb", "pza", "stm")
_AUC_INDEX = SCORE_NAMES.index("auc")


class KnowledgeShares(NamedTuple):
    """The fractions of patients who have each kind of result before their FLQ result. The rest have none."""

    lpa: float  # a line-probe assay only
    culture: float  # first-line culture results

    @classmethod
    def from_percentages(cls, lpa: float | None, culture: float | None) -> KnowledgeShares | None:
        """Return None if both are None, and otherwise count None as 0. Raise InputError if the sum exceeds 100."""
        if lpa is None and culture is None:
            return None
        total = (lpa or 0) + (culture or 0)
        if total > 100:
            message = _(
                "The patients with a line-probe assay and with culture results add up to %g%%, which is over 100%%."
            )
            raise InputError(message % total)
        return cls((lpa or 0) / 100, (culture or 0) / 100)

    @property
    def weights(self) -> np.ndarray:
        """Return the fraction of patients at each of KNOWLEDGE_LEVELS."""
        return np.array([max(1 - self.lpa - self.culture, 0), self.lpa, self.culture])


def _compute_histogram_auc(histograms: np.ndarray) -> np.ndarray:
    """Return the AUC of each risk histogram; patients in one bin count as tied."""
    with np.errstate(invalid="ignore"):  # a resample may contain only one outcome class
        flagged_shares = histograms / histograms[..., :1]
    return -np.trapezoid(flagged_shares[..., 1, :], flagged_shares[..., 0, :])


def _mix_histograms(histograms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average `histograms`, shape `(n_levels, n_replicates, 2, n_thresholds)`, each scaled to the same total."""
    totals = histograms[..., :1].sum(axis=-2, keepdims=True)
    return normalize_histograms(np.tensordot(weights, histograms / totals, axes=1))


def _mix_scores(scores: np.ndarray, histograms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average `scores`, shape `(n_levels, n_replicates, n_scores)`.

    The AUC also compares patients of different levels, so it comes from the mixed histogram, with the pairs within a
    level corrected to that level's stored AUC.
    """
    mixed_scores = np.tensordot(weights, scores, axes=1)
    corrections = scores[..., _AUC_INDEX] - _compute_histogram_auc(histograms)
    mixed_scores[:, _AUC_INDEX] = (
        _compute_histogram_auc(_mix_histograms(histograms, weights)) + weights**2 @ corrections
    )
    return mixed_scores


def mix_performances(performances: Sequence[Performance], shares: KnowledgeShares) -> Performance:
    """Return the performance in a population with `shares`, from one entry of `performances` per knowledge level.

    It assumes that having the results is independent of FLQ resistance.
    """
    weights = shares.weights

    def stack(get_array: Callable[[Performance], np.ndarray | None]) -> np.ndarray:
        return np.array([get_array(performance) for performance in performances])

    held_out = stack(lambda level: level.out_of_sample.histograms)
    in_sample = stack(lambda level: level.optimism_corrected.in_sample)
    on_original = stack(lambda level: level.optimism_corrected.on_original)
    held_out_scores = stack(lambda level: level.out_of_sample.score_replicates)
    in_sample_scores = stack(lambda level: level.optimism_corrected.in_sample_scores)
    on_original_scores = stack(lambda level: level.optimism_corrected.on_original_scores)
    return Performance(
        out_of_sample=OutOfSamplePerformance(
            score_replicates=_mix_scores(held_out_scores, held_out, weights),
            histograms=_mix_histograms(held_out, weights),
            rule_histograms=_mix_histograms(stack(lambda level: level.out_of_sample.rule_histograms), weights),
        ),
        optimism_corrected=OptimismCorrectedPerformance(
            in_sample_scores=_mix_scores(in_sample_scores, in_sample, weights),
            on_original_scores=_mix_scores(on_original_scores, on_original, weights),
            in_sample=_mix_histograms(in_sample, weights),
            on_original=_mix_histograms(on_original, weights),
        ),
    )
