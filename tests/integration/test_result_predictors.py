"""Training on registers that have the other drugs' results: their timing, their prior, and use in another setting."""

import datetime

import numpy as np
import pandas as pd
import pytest

import tbmodel
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import InputError
from tbmodel.guideline.loader import load_guideline
from tbmodel.reporting.model.documents import render_model_card
from tbmodel.stats.calibration import compute_brier_score
from tbmodel.training.pipelines import build_fitter
from tests.support.drug_results import RESULT_NAMES, simulate_result_register
from tests.support.registers import MINIMAL_TRAINING_OPTIONS

REGISTER = simulate_result_register(300, 0)
PATIENTS = pd.DataFrame({"age": 40, "previously_treated": "no", "emb": ["R", "S"], "pza": ["R", "S"]})


def train(register, **options):
    return tbmodel.train(register, **MINIMAL_TRAINING_OPTIONS, **options)


@pytest.mark.parametrize(
    ("dates", "is_used", "counter"),
    [
        ({}, True, "results_undated"),
        ({"other_results_date": "2025-03-02", "flq_result_date": "2025-03-20"}, True, "results_before"),
        ({"other_results_date": "2025-03-20", "flq_result_date": "2025-03-20"}, False, "results_late"),
        ({"other_results_date": "2025-04-20", "flq_result_date": "2025-03-20"}, False, "results_late"),
        ({"other_results_date": "2025-03-02", "flq_sample_date": "2025-03-05"}, True, "results_before"),
        ({"other_results_date": "2025-04-20", "flq_sample_date": "2025-03-05"}, True, "results_undated"),
    ],
)
def test_result_counts_unless_it_came_with_or_after_the_flq_result(dates, is_used, counter):
    cohort = read_cohort(REGISTER.assign(**dates), ColumnMap())
    assert ("emb" in [column.name for column in cohort.dataset.schema]) == is_used
    assert getattr(cohort.result_timing, counter) == len(REGISTER)


def test_result_of_a_sample_on_treatment_is_not_merged_into_the_episode():
    baseline = REGISTER.assign(diagnosis_date="2025-03-01", flq_sample_date="2025-03-01")
    follow_up = baseline.assign(flq_sample_date="2025-09-01", flq="", emb="R")
    expected = read_cohort(baseline, ColumnMap()).dataset.features
    assert np.array_equal(read_cohort(pd.concat([baseline, follow_up]), ColumnMap()).dataset.features, expected)


def test_model_card_states_the_timing_and_the_prior():
    card = render_model_card(train(REGISTER), load_guideline())
    assert "do not tell whether" in card
    assert "start from those of the international model" in card


@pytest.mark.parametrize("values", [("R", "S"), ("R", "")])
def test_leakage_guard_covers_results(values):
    register = REGISTER.assign(stm=np.where(REGISTER.flq == "R", *values))
    register.loc[:1, "stm"] = ["R", "S"]  # a column with one value is no predictor
    with pytest.raises(InputError, match='"stm" gives the FLQ result away'):
        train(register)


def test_prior_improves_a_small_register():
    prior = tbmodel.load("international").result_prior
    scores = []
    test_register = simulate_result_register(3000, 99)
    for seed in range(8):
        dataset = read_cohort(simulate_result_register(100, seed), ColumnMap()).dataset
        test_set = read_cohort(test_register, ColumnMap(), dataset.schema).dataset
        models = [build_fitter("auto", result_prior=option)(dataset, None) for option in (prior, None)]
        scores.append(
            [compute_brier_score(test_set.is_resistant, model.predict_risk(test_set.features)) for model in models]
        )
    with_prior, without_prior = np.mean(scores, axis=0)
    assert with_prior < without_prior - 0.003


def test_large_register_overrides_the_prior():
    register = simulate_result_register(4000, 1, effects=np.array([0, -0.7, 0, 0, 0, 0]))
    resistant_risk, susceptible_risk = tbmodel.predict(train(register), PATIENTS).risk
    assert resistant_risk < susceptible_risk - 0.07


@pytest.mark.parametrize("options", [{"drug_results": "local"}, {"pipeline": "lr-l1"}])
def test_results_without_a_prior_apply_only_in_the_own_population(options):
    bundle = train(simulate_result_register(700, 2), **options)
    assert np.diff(tbmodel.predict(bundle, PATIENTS).risk) < -0.1
    notices = []
    assert np.diff(tbmodel.predict(bundle, PATIENTS, setting="IND", notify=notices.append).risk) == 0
    assert "change no risk outside" in " ".join(notices)


def test_drug_results_none_ignores_them():
    assert not {column.name for column in train(REGISTER, drug_results="none").predictors} & set(RESULT_NAMES)


def test_update_gives_the_international_model_a_population_and_its_mix():
    register = simulate_result_register(500, 3, shares=np.array([0.99, 0.9, 0.8, 0.97, 0.9, 0.5]))
    bundle = tbmodel.update("international", register, bootstraps=4, jobs=1)
    risks = tbmodel.predict(bundle, register.drop(columns="flq")).risk
    assert risks.mean() == pytest.approx((register.flq == "R").mean(), abs=0.005)
    assert bundle.summary()["drug_results"]["auc"]["culture"] > 0.58


@pytest.mark.parametrize(
    ("age_years", "country", "expected_setting"),
    [(3, "", "Model's own population (DataFrame)"), (4, "PER", "Peru"), (4, "", "")],
)
def test_default_setting_depends_on_the_age_of_the_data(age_years, country, expected_setting):
    last_year = datetime.date.today().year - age_years
    column_map = {"years": [last_year - 1, last_year], "country": country, "population": "DataFrame"}
    bundle = train(REGISTER.drop(columns="id"), columns=column_map)
    table = tbmodel.predict(bundle, PATIENTS)
    assert table.setting[0] == expected_setting
    assert table.risk.notna().all() == bool(expected_setting)
    assert tbmodel.predict(bundle, PATIENTS, setting="own").risk.notna().all()


def test_moldova_defaults_to_the_current_estimate():
    patient = {"age": 27, "previously_treated": "yes"}
    assert tbmodel.recommend("moldova", patient).risk == tbmodel.recommend("moldova", patient, setting="MDA").risk
    assert tbmodel.recommend("moldova", patient, setting="own").risk.value == pytest.approx(0.35, abs=0.02)
