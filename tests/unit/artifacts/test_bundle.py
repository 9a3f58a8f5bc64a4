"""Saving and loading bundles."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbmodel
from tbmodel.artifacts.bundle import BUNDLE_FORMAT
from tbmodel.artifacts.bundle_file import load_bundle
from tbmodel.errors import BundleError, InputError
from tbmodel.storage import artifact_format
from tbmodel.ui.state.app_config import AppConfig
from tests.support.environment import REPOSITORY_ROOT

FIXTURES_DIRECTORY = REPOSITORY_ROOT / "tests/data/fixtures"


@pytest.fixture(scope="module")
def bundle_directory(bundle, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundles") / "valid"
    bundle.save(directory)
    return directory


def read_document(directory):
    return json.loads((directory / "bundle.json").read_text())


def test_bundle_round_trips_through_a_directory(bundle, bundle_directory):
    assert load_bundle(bundle_directory).summary() == bundle.summary()


def test_saved_bundle_has_no_patient_ids_or_per_patient_arrays(bundle_directory, register):
    assert "SIM-0" not in (bundle_directory / "bundle.json").read_text()
    content = json.dumps(read_document(bundle_directory)["content"])
    assert f":{len(register)}x" not in content
    assert f':{len(register)}"' not in content


def test_saved_curves_include_both_bases_and_both_rules(bundle_directory):
    curves = read_document(bundle_directory)["curves"]
    expected_thresholds = [1 / (1 + trade_off) for trade_off in curves["lambdas"]]
    assert curves["p_star"]["calibrated"]["value"] == pytest.approx(expected_thresholds, abs=1e-5)
    assert curves["p_star"]["optimism-corrected"]["value"][0] == 1
    for basis_curves in (curves["out_of_sample"], curves["optimism_corrected"]):
        assert set(basis_curves["by_threshold"]) == {"sensitivity", "specificity", "q", "c", "f1", "mcc"}
        assert basis_curves["by_threshold"]["sensitivity"]["value"][::100] == [1, 0]
        for band in basis_curves["delta_net_benefit"].values():
            assert band["value"][0] == 0
            assert band["low"][50] < band["value"][50] < band["high"][50]


@given(st.sampled_from(["*.json", "*.npz"]), st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_load_bundle_rejects_corruption_that_changes_the_content(
    bundle, bundle_directory, file_pattern, relative_offset, xor_mask, should_truncate
):
    corrupted_directory = shutil.copytree(bundle_directory, bundle_directory.with_name("copy"), dirs_exist_ok=True)
    path = next(Path(corrupted_directory).glob(file_pattern))
    content = bytearray(path.read_bytes())
    offset = int(relative_offset * len(content))
    content[offset] ^= xor_mask
    path.write_bytes(content[:offset] if should_truncate else content)
    try:
        assert load_bundle(corrupted_directory).summary() == bundle.summary()
    except BundleError as error:
        assert "damaged" in str(error)


def test_catalog_skips_and_reports_newer_and_corrupted_bundles(bundle_directory, tmp_path):
    for name in ("valid", "newer", "corrupted"):
        shutil.copytree(bundle_directory, tmp_path / name)
    document = read_document(bundle_directory)
    (tmp_path / "newer/bundle.json").write_text(json.dumps(document | {"format": 99}))
    (tmp_path / "corrupted" / document["arrays"]).unlink()
    catalog = AppConfig(models=[tmp_path]).load_catalog()
    assert list(catalog.bundles) == ["valid"]
    assert "incomplete" in catalog.load_errors[0]
    assert "Upgrade tbmodel" in catalog.load_errors[1]


def test_interrupted_save_leaves_the_previous_bundle_intact(bundle, tmp_path, monkeypatch):
    previous_bundle = tbmodel.load("moldova")
    previous_bundle.save(tmp_path)
    write_atomically = artifact_format.write_atomically

    def interrupt_before_document(path, content):
        if path.name == "bundle.json":
            raise KeyboardInterrupt
        write_atomically(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(artifact_format, "write_atomically", interrupt_before_document)
        bundle.save(tmp_path)
    assert load_bundle(tmp_path).version == previous_bundle.version
    bundle.save(tmp_path)
    assert load_bundle(tmp_path).version == bundle.version
    assert len(list(tmp_path.iterdir())) == 2


def test_save_does_not_overwrite_a_file_from_another_program(bundle, tmp_path):
    (tmp_path / "bundle.json").write_text('{"resourceType": "Bundle"}')
    with pytest.raises(InputError, match="not an earlier result"):
        bundle.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"resourceType": "Bundle"}']


@pytest.mark.parametrize("version", range(1, BUNDLE_FORMAT.version + 1))
def test_load_bundle_reads_every_format(version):
    bundle = load_bundle(FIXTURES_DIRECTORY / f"bundle-format-{version}")
    expected = json.loads((FIXTURES_DIRECTORY / f"bundle-format-{version}.json").read_text())
    risks = bundle.model.predict_risk(np.array(expected["answers"], float))
    assert risks == pytest.approx(expected["risks"], abs=1e-12)
    assert bundle.summary()["auc"] == pytest.approx(expected["auc"])
    assert bundle.trade_off == 3
    assert len(bundle.bootstrap_models) == 3
    assert tbmodel.validate(bundle, tbmodel.simulate(200, 99))["patients"] == 200


def test_migration_preserves_version_and_prevalence():
    bundle = load_bundle(FIXTURES_DIRECTORY / "bundle-format-2")
    assert bundle.version == "fca5410b88"
    assert bundle.prevalence.value == bundle.flow.resistant / bundle.flow.used


def test_stored_sketch_detects_the_training_patients():
    with pytest.raises(InputError, match="learned from roughly"):
        tbmodel.validate(FIXTURES_DIRECTORY / "bundle-format-2", tbmodel.simulate(200, 11)[5:])
