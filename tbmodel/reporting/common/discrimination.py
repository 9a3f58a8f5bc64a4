"""The AUC cut-offs that determine how a model's discrimination is described."""

from enum import Enum, auto

from tbmodel.stats.intervals import Estimate

CHANCE_AUC = 0.5
MIN_MODERATE_AUC = 0.65
MIN_GOOD_AUC = 0.75


class DiscriminationGrade(Enum):
    """A qualitative grade of an AUC estimate."""

    CHANCE = auto()
    WEAK = auto()
    MODERATE = auto()
    GOOD = auto()


def classify_discrimination(auc: Estimate) -> DiscriminationGrade:
    """Grade `auc` by its point estimate, or as `CHANCE` if its lower bound does not exceed `CHANCE_AUC`."""
    if auc.low <= CHANCE_AUC:
        return DiscriminationGrade.CHANCE
    if auc.value < MIN_MODERATE_AUC:
        return DiscriminationGrade.WEAK
    if auc.value < MIN_GOOD_AUC:
        return DiscriminationGrade.MODERATE
    return DiscriminationGrade.GOOD
