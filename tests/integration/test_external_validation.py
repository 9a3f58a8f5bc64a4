"""Tests of `tbmodel.validate` and `tbmodel.update` on simulated registers, including overlap detection."""

import numpy as np
import pytest

import tbmodel
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import InputError
from tbmodel.model.sketch import build_sketches
from tests.support.registers import FAST_TRAINING_OPTIONS

ALL_COLUMNS = slice(None)


def simulate_register(patient_count, seed, **options):
    """Sample a register from the population that all tests in this module share."""
    return tbmodel.simulate(patient_count, seed, population_seed=2, **options)


def simulate_cohort(seed, columns, schema=None):
    return read_cohort(simulate_register(1000, seed).loc[:, columns], ColumnMap(), schema)


@pytest.fixture(scope="module")
def parent_bundle():
    return tbmodel.train(simulate_register(6000, 1), **FAST_TRAINING_OPTIONS | {"bootstraps": 3})


def test_update_recalibrates_model_after_prevalence_doubles(parent_bundle):
    update_register = simulate_register(1500, 2, prevalence=0.38)
    test_register = simulate_register(3000, 3, prevalence=0.38)
    assert tbmodel.validate(parent_bundle, update_register)["verdict"] == "recalibrate"
    updated_bundle = tbmodel.update(parent_bundle, update_register, bootstraps=10, jobs=1)
    assert updated_bundle.provenance.parent == parent_bundle.version
    assert updated_bundle.provenance.is_simulated
    offset = updated_bundle.summary()["out_of_sample"]["calibration_in_the_large"]["value"]
    assert offset == pytest.approx(0, abs=0.05)
    assert tbmodel.validate(updated_bundle, test_register)["verdict"] == "use"


def test_validate_approves_model_on_same_population(parent_bundle):
    register = simulate_register(2000, 4).assign(year=np.repeat([2023, 2024], 1000))
    summary = tbmodel.validate(parent_bundle, register)
    assert summary["verdict"] == "use"
    assert {group["factor"] for group in summary["groups"]} == {"District", "Year"}


def test_validate_rejects_model_on_population_without_signal(parent_bundle):
    assert tbmodel.validate(parent_bundle, simulate_register(4000, 5, signal=0))["verdict"] == "do not use"


@pytest.mark.parametrize("patient_count", [5, 120])
def test_validate_reports_insufficient_data_for_small_register(parent_bundle, patient_count):
    summary = tbmodel.validate(parent_bundle, simulate_register(patient_count, 6))
    assert summary["verdict"] == "too few patients to tell"


def test_validate_rejects_reordered_training_register(parent_bundle):
    with pytest.raises(InputError, match="learned from these very patients"):
        tbmodel.validate(parent_bundle, simulate_register(6000, 1)[::-1])


def test_validate_rejects_register_without_any_predictor():
    with pytest.raises(InputError, match="none of the columns that this model uses"):
        tbmodel.validate("moldova", simulate_register(500, 1)[["sex", "flq"]])


@pytest.mark.parametrize(
    ("predictor", "remove_predictor"),
    [
        ("incarcerated", lambda table: table.rename(columns={"incarcerated": "jail"})),
        ("age", lambda table: table.assign(age=None)),
    ],
)
def test_validate_gives_no_verdict_when_predictor_is_missing(parent_bundle, predictor, remove_predictor):
    summary = tbmodel.validate(parent_bundle, remove_predictor(simulate_register(2000, 4)))
    assert summary["verdict"] == "no verdict"
    assert f"no answers for {predictor}," in summary["reason"]


def test_validate_qualifies_approval_when_overlap_is_unverifiable():
    columns = ["incarcerated", "living_conditions", "treatment_history", "flq"]
    register = simulate_register(4000, 3, prevalence=0.3, signal=1.5)[columns]
    bundle = tbmodel.train(register[:2000].assign(year=2022), **FAST_TRAINING_OPTIONS)
    overlapping_summary = tbmodel.validate(bundle, register[1:2000])
    assert overlapping_summary["verdict"] == "use, if these patients are new"
    assert "could not be checked" in overlapping_summary["reason"]
    assert tbmodel.validate(bundle, register[2000:].assign(year=2023))["verdict"] == "use"


@pytest.mark.parametrize("columns", [ALL_COLUMNS, ["id", "age", "treatment_history", "flq"]], ids=["detailed", "by id"])
def test_overlap_check_rejects_cumulative_export_and_accepts_new_rows(columns):
    register = simulate_register(1200, 8).loc[:, columns]
    bundle = tbmodel.train(register[:600], **FAST_TRAINING_OPTIONS | {"bootstraps": 2})
    cumulative_export = register[30:].sample(frac=1, random_state=0)
    for api_function in (tbmodel.validate, tbmodel.update):
        with pytest.raises(InputError, match=r"learned from roughly [456]\d% of these patients"):
            api_function(bundle, cumulative_export)
    assert tbmodel.validate(bundle, register[600:])["patients"] == 600
    assert len(bundle.sketches[0].sums) == 60


@pytest.mark.parametrize("columns", [["id", "age", "flq"], ["id", "sex", "flq"], ["age", "flq"]])
def test_build_sketches_returns_empty_when_rows_collide_by_chance(columns):
    assert build_sketches(simulate_cohort(9, columns)) == ()


@pytest.mark.parametrize(
    "columns",
    [
        ALL_COLUMNS,
        ["id", "age", "treatment_history", "flq"],
        ["id", "age", "district", "flq"],
        ["id", "district", "education", "flq"],
    ],
)
def test_estimate_overlap_is_zero_for_different_patients_with_same_ids(columns):
    training_cohort = simulate_cohort(9, columns)
    (sketch,) = build_sketches(training_cohort)
    assert sketch.estimate_overlap(training_cohort) > 900
    for seed in (10, 11, 12):
        assert not sketch.estimate_overlap(simulate_cohort(seed, columns, training_cohort.dataset.schema))


def test_update_extends_training_range(parent_bundle):
    children = simulate_register(600, 7).assign(age=np.arange(600) % 12 + 1)
    updated_bundle = tbmodel.update(parent_bundle, children, bootstraps=2, jobs=1)
    _min_age, max_age = parent_bundle.training_ranges["age"]
    assert updated_bundle.training_ranges["age"] == (1, max_age)


def test_update_recovers_from_zero_slope(parent_bundle):
    inverted_register = simulate_register(3000, 12, prevalence=0.5).replace({"flq": {"R": "S", "S": "R"}})
    constant_bundle = tbmodel.update(parent_bundle, inverted_register, bootstraps=2, jobs=1)
    assert constant_bundle.model.slope == 0
    recovered_bundle = tbmodel.update(constant_bundle, simulate_register(3000, 13), bootstraps=2, jobs=1)
    assert recovered_bundle.model.slope == pytest.approx(1, abs=0.2)
