"""Test value and greedy allocation, against exhaustive search."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tbmodel.planning.allocation import AllocationQueue, compute_test_value
from tbmodel.planning.assumptions import Assumptions


def compute_exact_benefit(risk, is_on_dlm, is_tested, trade_off, assumptions):
    """Return one patient's expected benefit by enumerating every outcome."""
    total = 0
    for is_resistant, is_positive, has_result in product((True, False), repeat=3):
        accuracy = (assumptions.sensitivity if is_resistant else assumptions.specificity) / 100
        probability = risk if is_resistant else 1 - risk
        probability *= accuracy if is_positive == is_resistant else 1 - accuracy
        probability *= 1 - assumptions.no_result / 100 if has_result else assumptions.no_result / 100
        follows_result = is_tested and has_result
        receives_dlm = is_positive if follows_result else is_on_dlm
        if assumptions.aim == "find":
            if follows_result and is_positive and is_resistant:
                total += probability
        elif receives_dlm:
            total += probability * (trade_off if is_resistant else -1)
    return total


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.floats(0.01, 0.99), st.integers(1, 3), st.booleans()), min_size=1, max_size=4),
    st.integers(0, 9),
    st.integers(0, 60).map(lambda tenths: tenths / 10),
    st.builds(
        Assumptions,
        aim=st.sampled_from(["regimen", "find"]),
        sensitivity=st.integers(60, 100),
        specificity=st.integers(60, 100),
        no_result=st.integers(0, 40),
    ),
)
def test_allocation_queue_matches_exhaustive_search(groups, test_count, trade_off, assumptions):
    patients = [(risk, is_on_dlm) for risk, size, is_on_dlm in groups for _ in range(size)]
    untested_benefits = np.array(
        [compute_exact_benefit(*patient, False, trade_off, assumptions) for patient in patients]
    )
    tested_benefits = np.array([compute_exact_benefit(*patient, True, trade_off, assumptions) for patient in patients])
    gains = tested_benefits - untested_benefits
    max_gain = max(sum(subset) for size in range(test_count + 1) for subset in combinations(gains, size))

    risks, sizes, dlm_fractions = np.array(groups, float).T
    queue = AllocationQueue(sizes, compute_test_value(risks, dlm_fractions, trade_off, assumptions))
    tested_fractions = queue.compute_tested_fraction(test_count).repeat(sizes.astype(int))
    assert tested_fractions.sum() <= test_count + 1e-9
    assert tested_fractions @ gains == pytest.approx(max_gain, abs=1e-9)


def test_compute_test_value_of_perfect_test_peaks_at_threshold():
    risks = np.linspace(0.01, 0.99, 50)
    test_values = compute_test_value(risks, risks >= 1 / 4, 3, Assumptions(sensitivity=100, specificity=100))
    assert test_values == pytest.approx(np.minimum(3 * risks, 1 - risks))
