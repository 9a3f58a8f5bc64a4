"""The paper's district feature."""

import numpy as np
import pytest

import tbmodel
from tbmodel.stats.discrimination import compute_auc
from tbmodel.training.district_prevalence import build_paper_design_matrix
from tests.support.registers import build_dataset


def test_district_feature_does_not_leak_the_outcome():
    aucs = []
    for seed in range(15):
        dataset = build_dataset(tbmodel.simulate(540, seed, signal=0))
        _, x = build_paper_design_matrix(dataset, np.random.default_rng(seed))
        aucs.append(compute_auc(dataset.is_resistant, x[:, -1]))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)
