"""Running, resuming and distributing a study."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import tbmodel
from tbmodel.artifacts.study import load_study
from tbmodel.training.study import runner as study_module
from tests.support.browser.driver import TBMODEL_COMMAND
from tests.support.environment import REPOSITORY_ROOT, require_or_skip
from tests.support.registers import build_dataset
from tests.support.waiting import wait_until

FAST_STUDY_OPTIONS = {"bootstraps": 3, "cv_repeats": 1, "jobs": 1}


@pytest.fixture(scope="module")
def small_register(register):
    return register[["id", "age", "incarcerated", "sex", "flq"]][:250]


@pytest.fixture(scope="module")
def study_directory(small_register, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    tbmodel.study(small_register, directory, **FAST_STUDY_OPTIONS)
    return directory


@pytest.mark.slow
def test_study_on_noise_overestimates_only_the_optimism_corrected_network_auc(tmp_path):
    noise_register = tbmodel.simulate(540, seed=21, signal=0).drop(columns="district")
    study = tbmodel.study(noise_register, tmp_path, features=12, **FAST_STUDY_OPTIONS)
    network = next(candidate for candidate in study.candidates if candidate.pipeline == "nn-pi")
    assert network.corrected_auc.low > 0.7
    assert network.auc.value == pytest.approx(0.5, abs=0.07)
    assert network.table_a_auc.value == pytest.approx(0.5, abs=0.09)
    assert study.recommended_candidate is None
    assert "No model is recommended" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_district_auc_difference_vanishes_when_districts_are_permuted(tmp_path, monkeypatch):
    monkeypatch.setattr(study_module, "LEARNERS", ("lr", "auto"))
    table = tbmodel.simulate(1000, seed=3, signal=1.6)[["age", "district", "incarcerated", "flq"]]

    def compute_mean_auc_difference(register, directory_name):
        study = tbmodel.study(register, tmp_path / directory_name, features=4, report=False, **FAST_STUDY_OPTIONS)
        candidates = [candidate for candidate in study.candidates if candidate.uses_districts]
        return np.mean([candidate.district_auc_difference.value for candidate in candidates])

    permuted_differences = []
    for seed in range(3):
        permuted_table = table.assign(district=np.random.default_rng(seed).permutation(table.district))
        permuted_differences.append(compute_mean_auc_difference(permuted_table, str(seed)))
    assert compute_mean_auc_difference(table, "original") > 0.05
    assert np.mean(permuted_differences) < 0.01


def test_study_sweep_writes_the_report_tables_and_results(study_directory):
    study = load_study(study_directory)
    ranking = pd.read_csv(study_directory / "ranking.csv")
    assert len(study.candidates) == 7
    assert study.feature_counts == (1, 2, 3, 4)
    assert ranking.gain_out_of_sample.is_monotonic_decreasing
    assert set(ranking.data) == {"simulated"}
    for candidate in study.candidates:
        aucs = candidate.auc_by_feature_count["optimism_corrected"]
        assert candidate.feature_count in (None, 1 + np.argmax(aucs >= aucs.max() - 0.01))
    report = (study_directory / "report.html").read_text()
    assert all(f"Figure {letter}" in report for letter in "ACDEF")
    assert "<script src" not in report
    assert not list(study_directory.glob("steps-*"))


@pytest.mark.slow
def test_killed_study_resumes_with_identical_results(small_register, study_directory, tmp_path, cli):
    small_register.to_csv(tmp_path / "r.csv", index=False)
    command = ["study", "r.csv", "--out", "s", "--bootstraps", "3", "--cv-repeats", "1", "--jobs", "1"]
    with subprocess.Popen([*TBMODEL_COMMAND, *command], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or any(tmp_path.glob("s/steps-*/*.npz")), timeout=120)
        finally:
            process.kill()
    assert "Resuming" in cli(*command).stderr
    assert (tmp_path / "s/ranking.csv").read_text() == (study_directory / "ranking.csv").read_text()


@pytest.mark.slow
def test_study_on_dask_matches_the_local_results(small_register, study_directory, tmp_path):
    try:
        from distributed import LocalCluster
    except ImportError:
        require_or_skip(False, "the dask extra is not installed")
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        tbmodel.study(small_register, tmp_path, scheduler=cluster.scheduler_address, **FAST_STUDY_OPTIONS)
        assert cluster.scheduler.n_tasks > 0
    assert (tmp_path / "ranking.csv").read_text() == (study_directory / "ranking.csv").read_text()


def test_shipped_study_and_demo_models_have_the_same_data_fingerprint():
    expected = (build_dataset(tbmodel.simulate(540, seed=1)).fingerprint,)
    assert load_study(REPOSITORY_ROOT / "models/demo-study").provenance.data_fingerprints == expected
    for name in ("demo", "demo-network"):
        assert tbmodel.load(name).provenance.data_fingerprints == expected
