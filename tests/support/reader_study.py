"""Simulated answer tables of a reader study."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tbmodel.xray.reader_study.design import assign_cases


def simulate_answers(seed, effect, readers=13, cases=114, effect_spread=0.0):
    """Return one row per reader and case, with random reader skill and case difficulty.

    `effect` is the mean change in accuracy under assistance; `effect_spread` scales its variation by reader and case.
    """
    rng = np.random.default_rng(seed)
    has_tb = np.arange(cases) < 0.42 * cases
    is_assisted = np.array([mask for _order, mask in assign_cases(has_tb, readers, seed)])
    accuracy = 0.2 + 0.6 * expit(0.7 + rng.normal(0, 0.5, (readers, 1)) + rng.normal(0, 1.5, cases))
    effects = effect + effect_spread * (rng.uniform(-0.5, 0.5, (readers, 1)) + rng.uniform(-1, 1, cases))
    is_correct = rng.random((readers, cases)) < accuracy + np.where(is_assisted, 0.5, -0.5) * effects
    reader_indices, case_indices = np.indices(is_correct.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "reader": reader_indices,
            "case": case_indices,
            "tb": has_tb[case_indices],
            "assisted": is_assisted.ravel(),
            "answer": has_tb[case_indices] == is_correct.ravel(),
        }
    )
