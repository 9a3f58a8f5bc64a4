"""Annual demand for drugs and tests: its mean, its 95% prediction interval, and the order at a 90% service level.

Demand is modelled as a negative binomial. Its mean and variance combine Poisson arrivals of patients with the
uncertainty in the prevalence and in the model's accuracy.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from tbmodel.planning.allocation import apportion_total
from tbmodel.planning.pathways import Moments, compute_patient_moments
from tbmodel.planning.programme_plan import ProgrammePlan

ORDER_ITEMS = ("dlm_courses", "dlm_months", "flq_courses", "flq_months", "tests")
SERVICE_LEVEL = 0.9


class OrderEstimate(NamedTuple):
    """Annual demand and order for one item. Each field has shape `(n_areas,)`; quantities are capped at the supply."""

    expected: np.ndarray
    low: np.ndarray  # `low` and `high` bound the 95% prediction interval of the demand
    high: np.ndarray
    order_quantity: np.ndarray
    service_level: np.ndarray  # probability that `order_quantity` covers the demand


class AnnualDemand:
    """Negative binomial distribution of one item's annual demand in each area.

    It counts multiples of `unit_size`, a typical patient's use, because months of a drug are consumed in whole courses.
    """

    def __init__(self, stratum_counts: np.ndarray, moments: Moments) -> None:
        """Match the moments of the demand. `stratum_counts` has shape `(1 + n_replicates, n_areas, n_strata)`."""
        replicates = stratum_counts @ moments.mean
        self.mean = replicates[0].clip(0)
        poisson_variance = stratum_counts[0] @ moments.mean_square
        self.unit_size = np.divide(poisson_variance, self.mean, where=self.mean > 1e-9, out=np.ones_like(self.mean))
        self._mean_units = (self.mean / self.unit_size).clip(1e-12)
        parameter_variance = np.maximum(replicates[1:].var(axis=0) / self.unit_size**2, 1e-7 * self._mean_units)
        self._shape = self._mean_units**2 / parameter_variance
        self._variance = self._mean_units + parameter_variance

    def compute_cdf(self, quantity: np.ndarray) -> np.ndarray:
        """Return the probability that each area's demand is at most `quantity`."""
        unit_count = np.floor(quantity / self.unit_size + 1e-9)
        return betainc(self._shape, unit_count + 1, self._mean_units / self._variance)

    def compute_quantile(self, level: float) -> np.ndarray:
        """Return each area's demand quantile at `level`, rounded up. It bisects between distribution-free bounds."""
        half_width = np.sqrt(self._variance) * (abs(ndtri(level)) + 5)
        low = np.floor(self._mean_units - half_width).clip(0) - 1
        high = np.ceil(self._mean_units + half_width)
        while (high - low > 1).any():
            midpoint = np.ceil((low + high) / 2)
            is_sufficient = self.compute_cdf(midpoint * self.unit_size) >= level
            low = np.where(is_sufficient, low, midpoint)
            high = np.where(is_sufficient, midpoint, high)
        return np.ceil(high * self.unit_size - 1e-9)


def _cap_at_supply(supply: float, requested: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return `requested` if it fits `supply`. Otherwise allot `expected`, and split the surplus by safety stock."""
    if requested.sum() <= supply:
        return requested
    safety_stock = (requested - expected).clip(0)
    surplus = max(supply - expected.sum(), 0)
    weights = expected + safety_stock * surplus / max(safety_stock.sum(), 1e-9)
    return apportion_total(weights, int(supply))


def _compute_supply_limits(plan: ProgrammePlan) -> dict[str, float]:
    dlm_courses = np.inf if plan.dlm_supply is None else plan.dlm_supply
    dlm_months = np.floor(dlm_courses * plan.assumptions.dlm_months)
    return {"dlm_courses": dlm_courses, "dlm_months": dlm_months, "tests": plan.assumptions.available_test_count}


def _compute_order(plan: ProgrammePlan, stratum_counts: np.ndarray) -> dict[str, OrderEstimate]:
    moments = compute_patient_moments(plan.assumptions, plan.strategy.dlm_fill_rate)
    supply_limits = _compute_supply_limits(plan)
    estimates = {}
    for item in ORDER_ITEMS:
        demand = AnnualDemand(stratum_counts, moments[item])
        supply = supply_limits.get(item, np.inf)
        requested = demand.compute_quantile(SERVICE_LEVEL)
        if item.endswith("_months"):
            # Continuity correction: when results truncate courses, demand is not a multiple of `unit_size`.
            course_months = getattr(plan.assumptions, item)
            has_truncated_courses = (demand.unit_size < 0.999 * course_months) & (demand.mean > 0.01)
            requested += np.where(has_truncated_courses, np.ceil(demand.unit_size / 2), 0)
        order_quantity = _cap_at_supply(supply, requested, demand.mean)
        expected = np.minimum(demand.mean, supply)
        if item == "tests" and plan.test_count:
            # Clinics apply the rounded rule, which may require more tests than the plan allocates.
            demand_ratio = max(plan.count_required_tests(plan.testing_rule) / plan.test_count, 1)
            demand = AnnualDemand(stratum_counts * demand_ratio, moments[item])
        low = np.minimum(demand.compute_quantile(0.025), supply)
        high = np.minimum(demand.compute_quantile(0.975), supply)
        estimates[item] = OrderEstimate(expected, low, high, order_quantity, demand.compute_cdf(order_quantity))
    return estimates


def compute_national_order(plan: ProgrammePlan) -> dict[str, OrderEstimate]:
    """Return each item's order for one central stock, which needs less safety stock than regional ones combined."""
    return _compute_order(plan, plan.national_stratum_counts[:, None])


def compute_regional_order(plan: ProgrammePlan) -> dict[str, OrderEstimate]:
    """Return each item's order when every region holds a separate stock."""
    return _compute_order(plan, plan.regional_stratum_counts)
