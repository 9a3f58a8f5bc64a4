"""Tests of reader study statistics, against CheXaid's supplement and simulated readers."""

import numpy as np
import pandas as pd
import pytest

from tbmodel.api.readers import report
from tbmodel.errors import InputError
from tbmodel.stats.intervals import compute_wilson_interval
from tbmodel.stats.multi_reader import compute_reader_mean_interval, estimate_assistance_effect
from tbmodel.xray.reader_study.store import ReaderStudyStore
from tests.support.environment import REPOSITORY_ROOT
from tests.support.reader_study import simulate_answers

TABLE_3_ACCURACY = {
    "assisted": [0.7, 0.79, 0.68, 0.61, 0.72, 0.77, 0.63, 0.54, 0.63, 0.61, 0.53, 0.7, 0.56],
    "alone": [0.61, 0.56, 0.58, 0.58, 0.68, 0.53, 0.6, 0.63, 0.53, 0.6, 0.63, 0.61, 0.68],
    "algorithm": [0.75, 0.7, 0.84, 0.75, 0.79, 0.77, 0.75, 0.81, 0.72, 0.74, 0.74, 0.81, 0.81],
}


def compute_rejection_rate(simulation_count, **design):
    """Return the proportion of simulated studies in which the effect of assistance has p < 0.05."""
    p_values = []
    for seed in range(simulation_count):
        answers = simulate_answers(seed, **design)
        design_columns = answers[["reader", "case", "assisted"]].to_numpy(int).T
        is_correct = (answers.answer == answers.tb).to_numpy()
        p_values.append(estimate_assistance_effect(*design_columns, is_correct).p_value)
    return np.mean(np.array(p_values) < 0.05)


def test_wilson_intervals_match_the_paper():
    assert np.round(compute_wilson_interval(35, 57), 2).tolist() == [0.61, 0.48, 0.73]
    assert np.round(compute_wilson_interval(17, 24), 2).tolist() == [0.71, 0.51, 0.85]


def test_reader_mean_intervals_match_the_paper():
    intervals = {
        condition: np.round(compute_reader_mean_interval(np.array(accuracies)), 2).tolist()
        for condition, accuracies in TABLE_3_ACCURACY.items()
    }
    assert intervals["assisted"] == [0.65, 0.6, 0.7]
    assert intervals["alone"] == [0.6, 0.57, 0.63]
    assert intervals["algorithm"][0] == 0.77


@pytest.mark.parametrize("effect_spread", [0.0, 0.25])
def test_assistance_effect_controls_type_i_error(effect_spread):
    assert 0.015 <= compute_rejection_rate(300, effect=0, effect_spread=effect_spread, readers=8, cases=60) <= 0.08


def test_assistance_effect_has_at_least_85_percent_power():
    assert compute_rejection_rate(40, effect=0.12, effect_spread=0.1) >= 0.85


def test_load_results_rejects_duplicate_readings():
    answers = simulate_answers(0, effect=0.15)
    with pytest.raises(InputError, match="repeats a reader's answer"):
        report(pd.concat([answers, answers[:1]]))


def test_format_1_study_loads_with_all_readings():
    directory = REPOSITORY_ROOT / "tests/data/fixtures/reader-study-format-1"
    results = report(directory)
    assert len(results.answers) == 4
    assert results.unanswered_count == 4
    assert results.metrics_by_reader["Reader 1", "alone"]["accuracy"].value == 0.5
    store = ReaderStudyStore(directory)
    assert store.get_next_case(1) is None
    assert store.get_next_case(2).position == 1


def test_mean_metrics_exclude_reader_with_few_answers():
    answers = simulate_answers(0, effect=0, readers=4)
    single_answer = answers[:1].assign(reader="incomplete", answer=~answers.tb[0])
    results = report(pd.concat([answers, single_answer]))
    assert results.excluded_readers == ["incomplete"]
    assert results.mean_metrics == report(answers).mean_metrics
