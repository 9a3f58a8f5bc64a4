"""Per-patient outcomes and resource use over the care pathway: initial drug, rapid test, culture result.

Patients are stratified on four binary axes: longer regimen, resistant, started on DLM, and rapid-tested. Under a
shorter regimen the risk does not affect the drug choice, so only the test is counted for those patients.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from tbmodel.planning.assumptions import DAYS_PER_MONTH, Assumptions

STRATA_SHAPE = (2, 2, 2, 2)


class Moments(NamedTuple):
    """First and second raw moments of a per-patient quantity, each of shape `(n_strata,)`."""

    mean: np.ndarray
    mean_square: np.ndarray


def _compute_drug_use(
    prescriptions: list[tuple[bool, float]], is_resistant: bool, assumptions: Assumptions
) -> dict[str, float]:
    """Return the courses, months, switches and cost of `prescriptions`: chronological `(is_dlm, start_month)` pairs."""
    end_months = [start for _is_dlm, start in prescriptions[1:]] + [np.inf]
    periods = [
        (is_dlm, start, end) for (is_dlm, start), end in zip(prescriptions, end_months, strict=True) if end > start
    ]
    dlm_durations = [end - start for is_dlm, start, end in periods if is_dlm]
    flq_durations = [max(min(end, assumptions.flq_months) - start, 0) for is_dlm, start, end in periods if not is_dlm]
    dlm_months = min(sum(dlm_durations), assumptions.dlm_months)
    flq_months = sum(flq_durations)
    dlm_cost = dlm_months / assumptions.dlm_months * (assumptions.dlm_price or 0)
    flq_cost = flq_months / assumptions.flq_months * (assumptions.flq_price or 0)
    drug_sequence = [is_dlm for is_dlm, _start, _end in periods]
    return {
        "dlm_courses": int(dlm_months > 0),
        "flq_courses": int(flq_months > 0),
        "dlm_months": dlm_months,
        "flq_months": flq_months,
        "failing_months": flq_months if is_resistant else 0,
        "switches": sum(previous != current for previous, current in pairwise(drug_sequence)),
        "cost": dlm_cost + flq_cost,
    }


def _enumerate_pathways(
    stratum: tuple[int, ...], assumptions: Assumptions, dlm_fill_rate: float
) -> Iterator[tuple[float, dict[str, float]]]:
    """Yield the probability and the quantities of every pathway of a patient in `stratum`."""
    is_longer_regimen, is_resistant, starts_on_dlm, is_tested = map(bool, stratum)
    result_rate = 1 - assumptions.no_result / 100 if is_tested else 0.0
    positive_rate = assumptions.sensitivity / 100 if is_resistant else 1 - assumptions.specificity / 100
    test_cost = (assumptions.test_price or 0) if is_tested else 0

    # The rapid result is True for resistant, False for susceptible and None for no result.
    result_probabilities = {
        None: 1 - result_rate,
        True: result_rate * positive_rate,
        False: result_rate * (1 - positive_rate),
    }
    culture_probabilities = {True: assumptions.routine / 100, False: 1 - assumptions.routine / 100}
    supply_probabilities = {True: dlm_fill_rate, False: 1 - dlm_fill_rate}

    for rapid_result, has_culture, is_dlm_available in product(
        result_probabilities, culture_probabilities, supply_probabilities
    ):
        probability = (
            result_probabilities[rapid_result]
            * culture_probabilities[has_culture]
            * supply_probabilities[is_dlm_available]
        )
        quantities: dict[str, float] = {
            "tests": int(is_tested),
            "found": int(is_resistant and rapid_result is True),
            "cost": test_cost,
        }
        if is_longer_regimen:
            indications = [(starts_on_dlm, 0.0)]
            is_culture_first = has_culture and assumptions.routine_days <= assumptions.days
            if rapid_result is not None and not is_culture_first:
                indications.append((rapid_result, assumptions.days / DAYS_PER_MONTH))
            if has_culture:
                indications.append((is_resistant, assumptions.routine_days / DAYS_PER_MONTH))
            prescriptions = [(needs_dlm and is_dlm_available, start) for needs_dlm, start in indications]
            drug_use = _compute_drug_use(prescriptions, is_resistant, assumptions)

            is_dlm_indicated = starts_on_dlm if rapid_result is None else rapid_result
            receives_dlm = is_dlm_indicated and is_dlm_available
            quantities |= drug_use
            quantities |= {
                "cost": test_cost + drug_use["cost"],
                "longer": 1,
                "effective": int(receives_dlm or not is_resistant),
                "dlm_needed": int(receives_dlm and is_resistant),
                "dlm_needless": int(receives_dlm and not is_resistant),
            }
        yield probability, quantities


@lru_cache(maxsize=64)
def compute_patient_moments(assumptions: Assumptions, dlm_fill_rate: float = 1.0) -> dict[str, Moments]:
    """Return the moments of every per-patient quantity, by name.

    `dlm_fill_rate` is the fraction of patients with an indication for DLM who receive it; the others keep the FLQ.
    Regimens are counted after the rapid test. Courses and months also account for the culture result.
    """
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, np.prod(STRATA_SHAPE))))
    for stratum_index, stratum in enumerate(np.ndindex(STRATA_SHAPE)):
        for probability, quantities in _enumerate_pathways(stratum, assumptions, dlm_fill_rate):
            for name, amount in quantities.items():
                sums[name][:, stratum_index] += probability * amount, probability * amount**2
    return {name: Moments(*moments) for name, moments in sums.items()}
