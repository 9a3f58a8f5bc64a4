"""Training on simulated registers with known true risks, and on public registers."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.special import expit, logit

import tbmodel
from tbmodel.errors import TrainingError
from tbmodel.evaluation.curves import PerformanceCurves
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.simulation.population import Population
from tbmodel.stats.discrimination import compute_auc
from tbmodel.stats.net_benefit import Rates
from tbmodel.training.learners.auto import fit_auto_pipeline
from tbmodel.training.pipelines import PIPELINES, build_fitter
from tests.support.known_truth import CLEAN_SCENARIOS, compute_mean_model_metrics
from tests.support.registers import FAST_TRAINING_OPTIONS, MINIMAL_TRAINING_OPTIONS, build_dataset


def test_auto_has_positive_gain_and_unbiased_auc_on_simulated_registers():
    means = compute_mean_model_metrics(CLEAN_SCENARIOS["signal"], range(12), cv_repeats=1)
    assert means["true gain"] >= 0.35 * means["gain of the true risks"]
    assert means["reported AUC"] == pytest.approx(means["true AUC"], abs=0.03)


@pytest.mark.slow
def test_auto_reports_chance_performance_on_noise():
    means = compute_mean_model_metrics(CLEAN_SCENARIOS["noise"], range(12), cv_repeats=1)
    assert means["reported AUC"] == pytest.approx(0.5, abs=0.04)
    assert means["true gain"] > -0.012
    assert means["said to help at some λ"] <= 1 / 12


def test_linear_model_converges_to_the_true_risks():
    table, true_risk = Population(4).sample_register(30_000, 4)
    dataset = build_dataset(table)
    model_error = np.abs(fit_linear_model(dataset).predict_risk(dataset.features) - true_risk).mean()
    baseline_error = np.abs(true_risk - true_risk.mean()).mean()
    assert model_error < baseline_error / 4


def test_auto_adds_trees_only_for_a_nonlinear_effect():
    table, _ = Population(2).sample_register(9000, 2)
    assert fit_auto_pipeline(build_dataset(table[:4000]), default_rng(0)).scorer.kind == "linear"
    is_extreme_age = ((table.age - 42).abs() > 12).to_numpy(float)
    nonlinear_risk = expit(-2 + 2 * is_extreme_age)
    dataset = build_dataset(table.assign(flq=np.where(default_rng(1).random(9000) < nonlinear_risk, "R", "S")))
    training_set = dataset.select_rows(np.arange(4000))
    test_set = dataset.select_rows(np.arange(4000, 9000))
    auto_risk = fit_auto_pipeline(training_set, default_rng(0)).predict_risk(test_set.features)
    linear_risk = fit_linear_model(training_set).predict_risk(test_set.features)
    assert compute_auc(test_set.is_resistant, auto_risk) > compute_auc(test_set.is_resistant, linear_risk) + 0.1


@pytest.mark.parametrize("pipeline", ["auto", "lr-l1", "nn-pi", "rf-pi"])
def test_risk_for_a_missing_value_lies_between_the_risks_of_its_levels(register, pipeline):
    dataset = build_dataset(register[["age", "sex", "occupation", "treatment_history", "flq"]])
    model = build_fitter(pipeline, 99)(dataset, default_rng(0)).model_copy(update={"slope": 1.0})

    def predict_with_value(predictor_index, value):
        predictors = dataset.features[:40].copy()
        predictors[:, predictor_index] = value
        return model.predict_risk(predictors)

    for index in (1, 2, 3):
        missing_risk = predict_with_value(index, np.nan)
        level_risks = [predict_with_value(index, code) for code in range(len(dataset.schema[index].levels))]
        assert (missing_risk >= np.min(level_risks, axis=0) - 1e-12).all()
        assert (missing_risk <= np.max(level_risks, axis=0) + 1e-12).all()
        assert not np.allclose(missing_risk, level_risks[0])


def test_predict_treats_an_unseen_district_as_missing(register, bundle):
    patients = register.drop(columns="flq")
    unseen_predictions = tbmodel.predict(bundle, patients.assign(district="Elsewhere"))
    missing_predictions = tbmodel.predict(bundle, patients.assign(district=""))
    assert unseen_predictions.risk.equals(missing_predictions.risk)
    assert "no data on this answer" in unseen_predictions.note[0]
    assert missing_predictions.risk.mean() == pytest.approx(bundle.flow.resistant / bundle.flow.used, abs=1e-3)


def test_duplicated_rows_do_not_inflate_performance():
    table = tbmodel.simulate(200, seed=5, signal=0, prevalence=0.3)
    bundle = tbmodel.train(table.loc[table.index.repeat(4)], **FAST_TRAINING_OPTIONS)
    assert bundle.flow.distinct_patients == 200
    auc = bundle.performance.out_of_sample.scores["auc"]
    assert auc.low < 0.5
    assert auc.high - auc.low > 0.14
    dataset = build_dataset(table)
    expected_risk = fit_linear_model(dataset).predict_risk(dataset.features)
    assert bundle.model.predict_risk(dataset.features) == pytest.approx(expected_risk, abs=0.02)


def test_train_output_depends_on_seed_but_not_on_jobs(register, tmp_path):
    documents = {}
    for name, options in {"serial": {}, "parallel": {"jobs": 2}, "reseeded": {"seed": 1}}.items():
        tbmodel.train(register, tmp_path / name, **FAST_TRAINING_OPTIONS | options)
        documents[name] = (tmp_path / name / "bundle.json").read_bytes()
    assert documents["parallel"] == documents["serial"]
    assert documents["reseeded"] != documents["serial"]


@pytest.mark.slow
def test_district_holdout_bootstraps_districts_instead_of_patients():
    """Reverse the effect of age in two of eight districts, so that between-district variance dominates the interval."""
    district_codes = np.arange(4000) % 8
    table = tbmodel.simulate(4000, seed=8)[["age", "flq"]].assign(district=[f"D{code}" for code in district_codes])
    age_effect_sign = np.where(district_codes < 6, 1, -1)
    risk = expit(-1 + age_effect_sign * (table.age.to_numpy(float) - 42) / 10)
    table["flq"] = np.where(default_rng(0).random(4000) < risk, "R", "S")
    bundle = tbmodel.train(table, leave_out="district", **MINIMAL_TRAINING_OPTIONS)
    holdout_auc = bundle.holdout_validation.result.scores["auc"]
    cross_validated_auc = bundle.performance.out_of_sample.scores["auc"]
    assert np.ptp(holdout_auc) > 4 * np.ptp(cross_validated_auc)


def test_train_rejects_a_small_register_and_states_the_minimum(register):
    with pytest.raises(TrainingError, match=r"60 have.*At least 100 are needed, with 20 resistant"):
        tbmodel.train(register[:60])


@pytest.mark.parametrize("pipeline", PIPELINES[1:])
def test_paper_pipeline_produces_a_calibrated_bundle(register, pipeline, tmp_path):
    small_register = register[["age", "district", "incarcerated", "flq"]][:260]
    tbmodel.train(small_register, tmp_path / "bundle", pipeline=pipeline, features=3, **MINIMAL_TRAINING_OPTIONS)
    predictions = tbmodel.predict(tmp_path / "bundle", small_register, 2, ignore_results=True, intervals=True)
    assert predictions.risk.mean() == pytest.approx((small_register.flq == "R").mean(), abs=0.04)
    assert (predictions.risk_low > 0).all()
    assert (predictions.risk_low <= predictions.risk).all()
    assert (predictions.risk_high < 1).all()


def test_curves_at_a_shifted_prevalence_match_a_simulated_population():
    population = Population(6)
    trade_offs = np.array([1.0, 2.0, 4.0])
    bundle = tbmodel.train(population.sample_register(2000, 1)[0], **FAST_TRAINING_OPTIONS)
    dataset = build_dataset(population.sample_register(60_000, 2)[0], bundle.predictors)
    shifted_dataset = dataset.select_rows(dataset.is_resistant | (default_rng(0).random(len(dataset)) < 0.35))
    prevalence = shifted_dataset.is_resistant.mean()
    log_odds_shift = logit(prevalence) - logit(bundle.model.prevalence)
    risk = expit(bundle.model.predict_log_odds(shifted_dataset.features) + log_odds_shift)
    expected_benefits = []
    for trade_off in trade_offs:
        dlm_utility = np.where(shifted_dataset.is_resistant, trade_off, -1)
        expected_benefits.append(np.where(risk >= 1 / (1 + trade_off), dlm_utility, 0).mean())
    curves = PerformanceCurves(bundle.performance, log_odds_shift, (prevalence,) * 3)
    benefits = curves.compute_replicates(Rates.compute_delta_net_benefit, trade_offs, "calibrated")[0]
    assert benefits == pytest.approx(expected_benefits, abs=0.035)
    assert risk.mean() == pytest.approx(prevalence, abs=0.015)


@pytest.fixture(scope="module")
def three_year_register():
    return tbmodel.simulate(1500, seed=8, signal=2).assign(year=np.repeat([2021, 2022, 2023], 500))


def test_district_holdout_auc_excludes_the_district_effect(three_year_register):
    table = three_year_register[["district", "sex", "flq"]]
    summary = tbmodel.train(table, leave_out="district", **FAST_TRAINING_OPTIONS).summary()
    assert summary["auc"] > 0.7
    assert summary["left_out"]["auc"]["value"] < 0.57


def test_temporal_holdout_scores_the_last_year(three_year_register):
    summary = tbmodel.train(three_year_register, leave_out="period", **FAST_TRAINING_OPTIONS).summary()
    assert summary["left_out"]["scheme"] == "2023 onward left out"
    assert summary["left_out"]["patients"] == 500


def test_retraining_reproduces_the_shipped_moldova_model(data_directory):
    retrained = tbmodel.train(
        data_directory / "moldova/tbl_WGS_allRR.csv", columns="moldova", drug_results="none", **FAST_TRAINING_OPTIONS
    )
    shipped = tbmodel.load("moldova")
    predictors = np.array([[20, 0], [45, 1], [80, np.nan]])
    assert retrained.model.predict_risk(predictors) == pytest.approx(shipped.model.predict_risk(predictors), abs=1e-9)
    assert shipped.flow.used == 674
    assert shipped.flow.resistant == 189
    assert shipped.summary()["auc"] == pytest.approx(0.58, abs=0.02)


def test_train_reads_cryptic_with_its_column_map(data_directory):
    bundle = tbmodel.train(
        data_directory / "cryptic/derived_cryptic_rr_flq.csv",
        columns="cryptic",
        drug_results="none",
        **MINIMAL_TRAINING_OPTIONS,
    )
    assert bundle.summary()["auc"] == pytest.approx(0.73, abs=0.01)
