"""Temporal drift, selective testing and informative missingness, on simulated registers with known risks."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import tbmodel
from tbmodel.artifacts.countries import load_countries
from tbmodel.model.hierarchical_model import fit_linear_model
from tbmodel.policies.setting import parse_setting
from tbmodel.reporting.common.coverage import describe_data_age
from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population
from tbmodel.training.learners.auto import fit_auto_pipeline
from tests.support.environment import REPOSITORY_ROOT
from tests.support.known_truth import FLAWED_SCENARIOS, compute_mean_model_metrics
from tests.support.registers import FAST_TRAINING_OPTIONS, MINIMAL_TRAINING_OPTIONS, build_dataset


def simulate_from_risks(risks, seed=0, test_probability=1.0, **columns):
    """Simulate one row per entry of `risks`. A row has an FLQ result with probability `test_probability`."""
    rng = np.random.default_rng(seed)
    row_count = len(risks)
    is_tested = rng.random(row_count) < test_probability
    results = np.where(rng.random(row_count) < risks, "R", "S")
    ages = rng.integers(18, 70, row_count)
    return pd.DataFrame({"id": np.arange(row_count), "age": ages, **columns, "flq": np.where(is_tested, results, "")})


def simulate_drift(prevalences, patients_per_year=800, seed=0):
    """Simulate one year per entry of `prevalences`, ending in 2024."""
    years = 2024 - np.arange(len(prevalences))[::-1]
    risks = np.repeat(prevalences, patients_per_year)
    return simulate_from_risks(risks, seed, year=np.repeat(years, patients_per_year))


def simulate_selective_testing(new_coverage, retreated_coverage, patient_count=4000):
    """Simulate 70% new patients with risk 0.1 and 30% previously treated with risk 0.46: a prevalence of 0.208."""
    is_retreated = np.arange(patient_count) % 10 < 3
    return simulate_from_risks(
        np.where(is_retreated, 0.46, 0.1),
        test_probability=np.where(is_retreated, retreated_coverage, new_coverage),
        previously_treated=np.where(is_retreated, "yes", "no"),
    )


def simulate_informative_missingness(patient_count):
    """Simulate uninformative predictors that are missing in 50% of resistant and 5% of susceptible patients."""
    table = tbmodel.simulate(patient_count, 3, signal=0, prevalence=0.25)
    is_missing = np.random.default_rng(0).random(patient_count) < np.where(table.flq == "R", 0.5, 0.05)
    return table.assign(**{name: table[name].mask(is_missing) for name in ("education", "age", "district")})


def offset_ids(table):
    """Return `table` with ids that do not overlap those of a training register."""
    return table.assign(id=table.id + 9000)


@pytest.mark.slow
def test_auto_pipeline_is_beneficial_and_calibrated_under_all_three_biases():
    metrics = compute_mean_model_metrics(FLAWED_SCENARIOS["all three"], range(8))
    assert metrics["true gain"] >= 0.55 * metrics["gain of the true risks"]
    assert metrics["error of the mean risk"] < 0.03
    assert metrics["reported AUC"] == pytest.approx(metrics["true AUC"], abs=0.03)


@pytest.mark.parametrize(
    ("prevalences", "min_risk", "max_risk"),
    [
        pytest.param([0.46, 0.39, 0.32, 0.25, 0.19], 0.12, 0.19, id="decline"),
        pytest.param([0.25] * 6, 0.23, 0.27, id="constant"),
        pytest.param([0.15] * 4 + [0.35] * 3, 0.31, 0.41, id="step"),
        pytest.param([0.15, 0.22, 0.3, 0.38, 0.3, 0.22, 0.15], 0.09, 0.17, id="reversal"),
        pytest.param([0.2, 0.2, 0.6, 0.2, 0.2, 0.2], 0.15, 0.28, id="outlier"),
    ],
)
def test_train_forecasts_risk_for_next_year(prevalences, min_risk, max_risk):
    bundle = tbmodel.train(simulate_drift(prevalences), **MINIMAL_TRAINING_OPTIONS)
    risk = tbmodel.recommend(bundle, {"age": 44}).risk.value
    assert min_risk < risk < max_risk
    assert bundle.prevalence.value == pytest.approx(risk, abs=0.015)
    assert tbmodel.policy(bundle).iloc[1, 2] == pytest.approx(100 * bundle.prevalence.value, abs=0.06)
    assert bundle.forecast_year == 2025
    assert len(bundle.later_years) == len(prevalences) - 1


def test_intervals_include_forecast_uncertainty():
    table = simulate_drift([0.46, 0.39, 0.32, 0.25, 0.19], patients_per_year=500)
    dated_bundle = tbmodel.train(table, **FAST_TRAINING_OPTIONS)
    undated_bundle = tbmodel.train(table.drop(columns="year"), **FAST_TRAINING_OPTIONS)
    assert np.ptp(logit(dated_bundle.prevalence)) > 2 * np.ptp(logit(undated_bundle.prevalence))
    dated_risk = tbmodel.recommend(dated_bundle, {"age": 44}).risk
    undated_risk = tbmodel.recommend(undated_bundle, {"age": 44}).risk
    assert np.ptp(logit(dated_risk)) > 2 * np.ptp(logit(undated_risk))


def test_outlier_years_do_not_extrapolate_trend():
    table = simulate_drift([0.4, 0.33, 0.26, 0.2], patients_per_year=400)
    table["year"] -= 8
    corrupted_table = table.assign(year=[1961, 2099, *[2024] * 12, *table.year[14:]])
    reference_bundle = tbmodel.train(table, **MINIMAL_TRAINING_OPTIONS)
    bundle = tbmodel.train(corrupted_table, **MINIMAL_TRAINING_OPTIONS)
    assert bundle.years == (2013, 2016)
    assert bundle.prevalence.value == pytest.approx(reference_bundle.prevalence.value, abs=0.01)
    assert f"newest data are {datetime.date.today().year - 2016} years old" in describe_data_age(bundle)


def test_temporal_validation_holds_out_the_evaluated_year():
    table = simulate_drift([0.1, 0.1, 0.1, 0.6], patients_per_year=400)
    last_year = tbmodel.train(table, **MINIMAL_TRAINING_OPTIONS).later_years[-1]
    assert last_year.level == "2024"
    assert last_year.patient_count == 400
    assert last_year.mean_predicted_risk < 0.15
    assert last_year.observed_prevalence.value > 0.5


def test_update_forecasts_risk_for_next_year():
    parent_bundle = tbmodel.train(simulate_from_risks(np.full(400, 0.3), seed=5), **FAST_TRAINING_OPTIONS)
    bundle = tbmodel.update(parent_bundle, simulate_drift([0.46, 0.39, 0.32, 0.25, 0.19]), bootstraps=2, jobs=1)
    assert 0.12 < tbmodel.recommend(bundle, {"age": 44}).risk.value < 0.19


def test_validate_is_robust_to_missing_years():
    prevalences = [0.5, 0.42, 0.34, 0.26, 0.2]
    bundle = tbmodel.train(simulate_drift(prevalences), **MINIMAL_TRAINING_OPTIONS)
    validation_table = offset_ids(simulate_drift(prevalences, seed=1))
    validation_table["year"] = validation_table.year[::2]
    result = tbmodel.validate(bundle, validation_table)
    assert result["calibration_in_the_large"]["value"] == pytest.approx(0, abs=0.12)


def test_show_command_reports_years_of_training_data(cli):
    assert "data are of 2018–2019" in cli("show", "moldova").stdout
    assert json.loads(cli("show", "moldova", "--json").stdout)["years"] == [2018, 2019]


@pytest.mark.parametrize("pipeline", ["auto", "lr-l1"])
def test_prevalence_and_policy_include_untested_patients(pipeline):
    bundle = tbmodel.train(simulate_selective_testing(0.15, 0.95), pipeline=pipeline, **MINIMAL_TRAINING_OPTIONS)
    assert bundle.flow.resistant / bundle.flow.used > 0.33
    assert bundle.prevalence.value == pytest.approx(0.208, abs=0.025)
    assert tbmodel.policy(bundle, 2)["DLM courses in all"][0] == pytest.approx(30, abs=2)


def test_validate_includes_untested_patients():
    bundle = tbmodel.train(simulate_selective_testing(1, 1, 3000), **FAST_TRAINING_OPTIONS)
    result = tbmodel.validate(bundle, offset_ids(simulate_selective_testing(0.15, 0.95)), 2)
    assert result["delta_net_benefit"]["value"] == pytest.approx(0.3 * (2 * 0.46 - 0.54), abs=0.025)


@pytest.mark.parametrize("includes_untested_rows", [True, False])
@pytest.mark.parametrize("column_name", ["previously_treated", "treatment_history"])
def test_predict_gives_no_risk_for_untested_history_level(includes_untested_rows, column_name):
    table = simulate_selective_testing(0, 0.95, 1500)
    if not includes_untested_rows:
        table = table[table.flq != ""]
    replacements = {"no": "new", "yes": "relapse"} if column_name == "treatment_history" else {}
    table = table.rename(columns={"previously_treated": column_name}).replace(replacements)
    bundle = tbmodel.train(table, **FAST_TRAINING_OPTIONS)
    patients = pd.DataFrame({"age": 40, column_name: ["no", "", "yes"]}).replace(replacements)
    predictions = tbmodel.predict(bundle, patients)
    assert predictions.status.tolist() == ["outside_model_range", "outside_model_range", "ok"]
    assert predictions.recommendation.tolist() == ["", "", "DLM"]
    assert "hardly ever" in predictions.note[0]
    assert tbmodel.predict(bundle, patients[["age"]], setting="IND").risk.isna().all()
    assert column_name in [column.name for column in bundle.input_schema]


def test_low_coverage_district_and_age_group_are_outside_model_range():
    districts = np.array(["North", "South", "East", "Far"])[np.arange(2000) % 4]
    test_probability = np.where(districts == "Far", 0.02, 0.7)
    table = simulate_from_risks(np.full(2000, 0.3), test_probability=test_probability, district=districts)
    is_tested_exception = (table.age == 69) & (table.id <= 200)
    table["flq"] = table.flq.mask((table.age >= 65) & ~is_tested_exception, "")
    bundle = tbmodel.train(table, **FAST_TRAINING_OPTIONS)
    patients = pd.DataFrame({"age": [40, 66, 40, None], "district": ["Far", "North", "", "North"]})
    assert tbmodel.predict(bundle, patients).status.tolist() == ["outside_model_range"] * 2 + ["ok"] * 2
    assert tbmodel.predict(bundle, patients, setting="IND").status[0] == "ok"


def test_uniformly_low_coverage_creates_no_low_coverage_group():
    table = tbmodel.simulate(4000, 3)
    table["flq"] = table.flq.where(np.random.default_rng(0).random(4000) < 0.07)
    assert not tbmodel.check(table).cohort.coverage.low_coverage_groups


def test_history_coded_as_yes_or_empty_creates_no_low_coverage_group():
    table = simulate_selective_testing(1, 1).replace("no", "")
    assert not tbmodel.check(table).cohort.coverage.low_coverage_groups


def test_group_tested_only_in_last_year_is_included_in_prevalence():
    years = 2012 + np.arange(8000) * 13 // 8000
    table = simulate_selective_testing(np.where(years == 2024, 1, 0), 0.95, 8000).assign(year=years)
    bundle = tbmodel.train(table, **MINIMAL_TRAINING_OPTIONS)
    assert not bundle.low_coverage_groups
    assert bundle.prevalence.value == pytest.approx(0.208, abs=0.03)


def test_validate_and_update_exclude_low_coverage_groups_of_parent():
    parent_bundle = tbmodel.train(simulate_selective_testing(0, 0.95), **FAST_TRAINING_OPTIONS)
    fully_tested_table = offset_ids(simulate_selective_testing(1, 1))
    fully_tested_table["age"] = fully_tested_table.age.to_numpy()[::-1]
    assert tbmodel.validate(parent_bundle, fully_tested_table)["patients"] == 1200
    bundle = tbmodel.update(parent_bundle, fully_tested_table, bootstraps=2, jobs=1)
    assert tbmodel.recommend(bundle, {"previously_treated": "yes"}).risk.value == pytest.approx(0.46, abs=0.04)
    assert tbmodel.recommend(bundle, {"previously_treated": "no"}).risk is None


def test_check_command_reports_coverage_by_group(cli):
    FlawedPopulation(Population(1)).simulate_register(800, 1).to_csv("register.csv", index=False)
    table = pd.read_csv("register.csv")
    output = " ".join(cli("check", "register.csv").stdout.split())
    largest_district = table.district.mode()[0]
    masks_by_label = {
        "Year: 2020": table.year == 2020,
        "Treated for TB before: no": table.treatment_history == "new",
        f"District: {largest_district}": table.district == largest_district,
    }
    for label, row_mask in masks_by_label.items():
        assert f"{label} {row_mask.sum()} {table.flq[row_mask].count()} (" in output
    assert "something unrecorded" in output


def test_country_prevalence_interval_widens_for_untested_patients():
    india = load_countries().countries["IND"]
    assert india.reports[-1].tested == 23_519
    assert india.share_tested == pytest.approx(0.44, abs=0.005)
    value, low, high = parse_setting("IND").prevalence
    assert value == india.prevalence.value
    assert low < india.prevalence.low
    assert high > india.prevalence.high

    full_coverage_report = india.reports[-1].model_copy(update={"notified": 23_000})
    fully_tested_india = india.model_copy(update={"reports": (full_coverage_report,)})
    assert fully_tested_india.population_prevalence == pytest.approx(india.prevalence)

    format_1_india = load_countries(REPOSITORY_ROOT / "tests/data/fixtures/countries-format-1").countries["IND"]
    assert format_1_india.prevalence == india.prevalence
    assert format_1_india.population_prevalence.high > high


def test_policy_notices_report_country_coverage():
    notices = []
    tbmodel.policy("moldova", setting="IND", notify=notices.append)
    assert "44% of RR-TB patients tested" in notices[-2]
    assert "23,519 (44%)" in notices[-1]


def test_auto_pipeline_does_not_learn_from_missingness():
    table = simulate_informative_missingness(1000)
    bundle = tbmodel.train(table, **FAST_TRAINING_OPTIONS)
    assert bundle.summary()["auc"] < 0.56
    assert set(tbmodel.predict(bundle, table.drop(columns=["education", "flq"])).recommendation) == {"FLQ"}


def test_boosted_trees_do_not_learn_from_missingness():
    table = simulate_informative_missingness(5000)
    # A non-monotonic effect makes the pipeline select boosted trees.
    is_made_resistant = (table.household_contacts.fillna(0) == 2) & (np.random.default_rng(1).random(5000) < 0.6)
    dataset = build_dataset(table.assign(flq=table.flq.mask(is_made_resistant, "R")))
    model = fit_auto_pipeline(dataset, np.random.default_rng(0))
    risks = model.predict_risk(dataset.features)
    is_missing = table.education.isna()
    assert model.scorer.kind == "boosted"
    assert risks[is_missing].mean() == pytest.approx(risks[~is_missing].mean(), abs=0.02)


@pytest.mark.parametrize("pipeline", ["lr-l1", "rf-pi"])
def test_paper_pipeline_has_missing_level_and_marginalises_absent_column(pipeline):
    table = simulate_informative_missingness(400)[["sex", "education", "flq"]]
    bundle = tbmodel.train(table, pipeline=pipeline, **MINIMAL_TRAINING_OPTIONS)
    patients = pd.DataFrame({"sex": "male", "education": ["", *table.education.dropna().unique()]})
    missing_level_risk, *level_risks = tbmodel.predict(bundle, patients).risk
    assert max(level_risks) < missing_level_risk
    empty_column_patients = pd.DataFrame({"sex": ["male"] * 20, "education": ""})
    for incomplete_patients in (patients[["sex"]], empty_column_patients):
        assert min(level_risks) <= tbmodel.predict(bundle, incomplete_patients).risk[0] <= max(level_risks)


def test_fit_linear_model_pools_high_cardinality_predictor():
    rng = np.random.default_rng(0)
    clinic_names = [f"clinic {index}" for index in range(1000)]
    clinic_codes = rng.integers(1000, size=20_000)
    district_codes = rng.integers(20, size=20_000)
    effects = rng.normal(0, 0.8, 1000)[clinic_codes] + np.linspace(-1, 1, 20)[district_codes]
    true_risks = expit(effects - 1)
    districts = [f"D{code}" for code in district_codes]
    table = simulate_from_risks(true_risks, clinic=np.array(clinic_names)[clinic_codes], district=districts)
    dataset = tbmodel.check(table, {"predictors": {"clinic": {"levels": clinic_names}}}).cohort.dataset
    model = fit_linear_model(dataset)
    assert len(model.encoder.predictor_indices) == 3
    assert np.corrcoef(model.predict_log_odds(dataset.features), effects)[0, 1] > 0.85
    assert model.predict_risk(dataset.features).mean() == pytest.approx(true_risks.mean(), abs=0.01)


def test_own_setting_with_counts_retains_district_effects(register, bundle):
    patients = register.drop(columns="flq")[:60]
    counts = f"{bundle.flow.resistant}/{bundle.flow.used}"
    reference = tbmodel.predict(bundle, patients, setting="own")
    same_prevalence = tbmodel.predict(bundle, patients, setting=f"own:{counts}")
    doubled_prevalence = tbmodel.predict(bundle, patients, setting="own:200/500")
    other_population = tbmodel.predict(bundle, patients, setting=counts)
    assert same_prevalence.risk.to_numpy() == pytest.approx(reference.risk, abs=0.003)
    assert np.ptp(logit(doubled_prevalence.risk) - logit(reference.risk)) < 0.01
    assert doubled_prevalence.risk.mean() > 0.35
    assert other_population.note.str.contains("knows this district").all()
    assert not same_prevalence.note.str.contains("district").any()
