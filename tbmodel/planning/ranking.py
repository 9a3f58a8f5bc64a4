"""Priority ranking of a patient list for rapid testing."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tbmodel.planning.allocation import compute_test_value
from tbmodel.planning.assumptions import Assumptions
from tbmodel.recommendation.reasons import BLOCKING_STATUSES, AdviceStatus
from tbmodel.recommendation.recommend import RecommendationBatch
from tbmodel.recommendation.treatment_plan import DLM


def compute_test_ranks(recommendations: RecommendationBatch, assumptions: Assumptions) -> pd.arrays.IntegerArray:
    """Return each row's testing priority, starting at 1. It is NA for a row with an FLQ result or a blocking status.

    The rows of one patient share a rank. The tiers are, in order:

    0. Patients with suspected resistance.
    1. Patients without a risk estimate.
    2. For the aim "regimen", patients whose drug was chosen by risk, by descending test value.
    3. All others, by descending risk.
    """
    plans = recommendations.plans
    risks = recommendations.scored_patients.risks
    needs_test = plans.compute_mask(lambda plan: plan.status not in BLOCKING_STATUSES and plan.result == "unknown")
    is_suspected = plans.compute_mask(lambda plan: plan.status == AdviceStatus.SUSPECT)
    is_ranked_by_value = plans.compute_mask(lambda plan: plan.choice) & (assumptions.aim == "regimen")
    is_on_dlm = plans.compute_mask(lambda plan: plan.choice == DLM)

    trade_off = recommendations.policy_comparison.trade_off
    test_values = compute_test_value(risks.value, is_on_dlm, trade_off, replace(assumptions, aim="regimen"))
    tiers = np.select([is_suspected, ~risks.has_risk, is_ranked_by_value], [0, 1, 2], 3)
    scores = np.nan_to_num(np.where(is_ranked_by_value, test_values, risks.value))
    sorted_indices = np.lexsort([-scores, tiers])
    sorted_indices = sorted_indices[needs_test[sorted_indices]]

    patient_ranks, _patient_indices = pd.factorize(risks.patients.patient_indices[sorted_indices])
    ranks = np.zeros(len(tiers), int)
    ranks[sorted_indices] = patient_ranks + 1
    return pd.arrays.IntegerArray(ranks, ~needs_test)
