"""Conversion of a prediction to a triage category and a prevalence-adjusted probability."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from tbmodel.language import N_, _
from tbmodel.stats.net_benefit import shift_risk
from tbmodel.xray.artifacts import SiteCalibration, XrayModel
from tbmodel.xray.ensemble import ImagePrediction
from tbmodel.xray.site_validation import apply_site_calibration

HIGH_SCORE_THRESHOLD = 0.8
DEFAULT_THRESHOLD = 0.5
# In descending order of score. A model trained without other chest disease cannot distinguish it from TB.
TB_CATEGORIES = (N_("Strong signs of TB"), N_("Some signs of TB"), N_("TB not excluded"))
ABNORMALITY_CATEGORIES = (N_("Looks abnormal: test for TB"), N_("May be abnormal: test for TB"), N_("TB not excluded"))


class Interpretation(NamedTuple):
    """The reported result for one image. Field names are output columns of `tbmodel xray predict`."""

    score: float  # in [0, 100], independent of the site
    probability: float  # of TB, at `assumed_prevalence`
    lowest_member: float
    highest_member: float
    assumed_prevalence: float
    is_local: bool  # the prevalence comes from a site or from the caller; if False, the page shows only the score
    category: str
    is_positive: bool  # at or above the site's threshold, or `DEFAULT_THRESHOLD` without a site


def _select_category(probability: float, is_positive: bool, model: XrayModel, site: SiteCalibration | None) -> str:
    """Return the translated category. Thresholds do not transfer between sites, so only `site` makes TB less likely."""
    if site is not None:
        if is_positive:
            return _("Test for TB: at or above this site's threshold")
        return _("TB less likely: below this site's threshold")
    high, medium, low = TB_CATEGORIES if model.is_trained_on_other_disease else ABNORMALITY_CATEGORIES
    if probability >= HIGH_SCORE_THRESHOLD:
        return _(high)
    return _(medium if is_positive else low)


def interpret_prediction(
    prediction: ImagePrediction, model: XrayModel, site: SiteCalibration | None, prevalence: float | None = None
) -> Interpretation:
    """Categorise `prediction`, and adjust its probabilities to `site` and to `prevalence`, a proportion."""
    evaluation = site.evaluation if site else model.validation
    assert evaluation is not None
    member_probabilities = prediction.member_probabilities
    probabilities = np.array([prediction.probability, member_probabilities.min(), member_probabilities.max()])
    probabilities = apply_site_calibration(probabilities, site)
    if prevalence is not None:
        probabilities = shift_risk(probabilities, logit(prevalence) - logit(evaluation.prevalence))
    probability, lowest_member, highest_member = map(float, probabilities)
    threshold = site.threshold if site else DEFAULT_THRESHOLD
    is_positive = prediction.probability >= threshold
    return Interpretation(
        score=100 * prediction.probability,
        probability=probability,
        lowest_member=lowest_member,
        highest_member=highest_member,
        assumed_prevalence=prevalence or evaluation.prevalence,
        is_local=bool(site or prevalence),
        category=_select_category(prediction.probability, is_positive, model, site),
        is_positive=is_positive,
    )
