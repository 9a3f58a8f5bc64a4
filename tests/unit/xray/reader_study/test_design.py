"""Tests of the assignment of cases to readers."""

import numpy as np
import pytest

from tbmodel.stats.multi_reader import estimate_assistance_effect
from tbmodel.xray.reader_study.design import assign_cases


def test_assign_cases_balances_assistance_by_label_and_case():
    has_tb = np.arange(114) < 48
    masks = np.array([mask for _order, mask in assign_cases(has_tb, 4, seed=1)])
    assert (masks[:, has_tb].sum(axis=1) == 24).all()
    assert (masks[:, ~has_tb].sum(axis=1) == 33).all()
    assert (masks.sum(axis=0) == 2).all()


def test_assign_cases_gives_each_reader_a_distinct_reproducible_permutation():
    has_tb = np.arange(114) < 48
    orders = np.array([order for order, _mask in assign_cases(has_tb, 4, seed=1)])
    assert (np.sort(orders) == np.arange(114)).all()
    assert len(np.unique(orders, axis=0)) == 4
    repeated_order, _mask = next(assign_cases(has_tb, 1, seed=1))
    assert (repeated_order == orders[0]).all()


@pytest.mark.parametrize("seed", range(20))
def test_assign_cases_keeps_effect_identifiable_with_three_readers_and_four_cases(seed):
    masks = np.array([mask for _order, mask in assign_cases(np.arange(4) < 2, 3, seed)])
    reader_indices, case_indices = np.indices(masks.shape).reshape(2, -1)
    accuracies = np.array([1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 0.3])
    assert len(np.unique(masks, axis=0)) == 3
    assert estimate_assistance_effect(reader_indices, case_indices, masks.ravel().astype(float), accuracies) is not None
