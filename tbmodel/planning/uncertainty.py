"""Value-of-information analysis of each region's choice of policy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from tbmodel.planning.programme_plan import ProgrammePlan
from tbmodel.policies.baselines import Policy
from tbmodel.stats.net_benefit import Rates

POLICIES = (Policy.FLQ_FOR_ALL, Policy.MODEL, Policy.DLM_FOR_ALL)
MAX_ADDITIONAL_RESULTS = 50  # per region
TIE_TOLERANCE = 0.001  # net benefit per patient: 0.1 per 100 patients is the precision of the Policy page


def compute_evpi(benefits: np.ndarray) -> np.ndarray:
    """Return the expected value of perfect information, E[max] − max E.

    `benefits` has shape `(n_policies, n_replicates, ...)`.
    """
    return benefits.max(axis=0).mean(axis=0) - benefits.mean(axis=1).max(axis=0)


def _compute_policy_benefits(rates: Rates, trade_off: float) -> np.ndarray:
    """Return the net benefit per patient over FLQ for all, with `POLICIES` on the first axis."""
    model_benefit = rates.compute_delta_net_benefit(trade_off)
    dlm_for_all_benefit = rates.compute_dlm_for_all_benefit(trade_off)
    return np.stack(np.broadcast_arrays(0.0, model_benefit, dlm_for_all_benefit))


@dataclass(frozen=True)
class PolicyUncertainty:
    """Decision uncertainty of `plan`. Each public property has shape `(n_regions,)`.

    Losses are in net benefit per year, summed over the patients who get no rapid test.
    """

    plan: ProgrammePlan

    @cached_property
    def best_policies(self) -> np.ndarray:
        """The best Policy, or "" where the comparison is inconclusive and the model's recommendation applies."""
        return self.plan.area.compare_regional_policies(self.plan.trade_off).best_policies

    @cached_property
    def _replicate_rates(self) -> Rates:
        """Rates of shape `(n_replicates, n_regions)`, with NaN replaced by the point estimate."""
        rates = np.array(self.plan.area.compare_regional_policies(self.plan.trade_off).rates)
        imputed_rates = np.where(np.isnan(rates), rates[:, :1], rates)
        return Rates(*imputed_rates[:, 1:])

    @cached_property
    def _benefits(self) -> np.ndarray:
        return _compute_policy_benefits(self._replicate_rates, self.plan.trade_off)

    @cached_property
    def _optimality_probabilities(self) -> np.ndarray:
        """Fraction of replicates in which each policy is optimal, shape `(n_policies, n_regions)`.

        Policies within `TIE_TOLERANCE` tie, so a model that nearly equals a baseline does not count against it.
        """
        return (self._benefits >= self._benefits.max(axis=0) - TIE_TOLERANCE).mean(axis=1)

    @cached_property
    def most_probable_policies(self) -> np.ndarray:
        """`best_policies`, with each inconclusive entry replaced by the policy that is optimal most often."""
        modal_policies = np.array(POLICIES)[self._optimality_probabilities.argmax(axis=0)]
        return np.where(self.best_policies == "", modal_policies, self.best_policies)

    @cached_property
    def best_policy_probability(self) -> np.ndarray:
        """Probability that the entry of `most_probable_policies` is optimal."""
        is_selected = np.array(POLICIES)[:, None] == self.most_probable_policies
        return np.where(is_selected, self._optimality_probabilities, 0.0).sum(axis=0)

    @cached_property
    def _untested_counts(self) -> np.ndarray:
        """Expected number of untested patients on a longer regimen, excluding those with suspected resistance."""
        plan = self.plan
        counts = plan.regional_stratum_counts[0].reshape(-1, 2, 4, 2)  # region, longer, resistant and DLM, tested
        untested_counts = counts[:, 1, :, 0].sum(axis=1)
        untested_suspected = max(plan.strategy.suspected_count - plan.test_count, 0) * plan.assumptions.longer / 100
        return (untested_counts - untested_suspected * plan.area.regions.patient_share).clip(0)

    @cached_property
    def expected_loss(self) -> np.ndarray:
        """Expected opportunity loss of choosing a policy on the current evidence."""
        return self._untested_counts * compute_evpi(self._benefits)

    @cached_property
    def additional_result_counts(self) -> np.ndarray:
        """Size of a hypothetical sample of FLQ results: the annual caseload, clipped to [1, MAX_ADDITIONAL_RESULTS]."""
        return self.plan.regional_caseloads.clip(1, MAX_ADDITIONAL_RESULTS)

    @cached_property
    def expected_loss_reduction(self) -> np.ndarray:
        """The part of `expected_loss` that `additional_result_counts` more results are expected to remove.

        This is the Gaussian approximation to the expected value of sample information. The results inform only the
        region's prevalence: the preposterior mean is the prevalence, shrunk by the relative weight of the results.
        """
        sensitivity, specificity, prevalence = self._replicate_rates
        mean_prevalence = prevalence.mean(axis=0)
        prior_variance = logit(prevalence.clip(1e-6, 1 - 1e-6)).var(axis=0)
        information_ratio = self.additional_result_counts * mean_prevalence * (1 - mean_prevalence) * prior_variance
        shrinkage = np.sqrt(information_ratio / (1 + information_ratio))
        preposterior_mean = mean_prevalence + shrinkage * (prevalence - mean_prevalence)
        rates = Rates(sensitivity.mean(axis=0), specificity.mean(axis=0), preposterior_mean)
        value_per_patient = compute_evpi(_compute_policy_benefits(rates, self.plan.trade_off))
        return np.minimum(self._untested_counts * value_per_patient, self.expected_loss)
