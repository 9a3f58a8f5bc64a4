"""Tests of end-to-end X-ray training, and of the agreement between ONNX Runtime and torch."""

import numpy as np
import pytest

from tbmodel.errors import TrainingError
from tests.support.environment import require_xray_extra
from tests.support.xray_images import encode_image, load_real_image, write_synthetic_manifest

require_xray_extra(training=True, whole_module=True)

import timm
import torch

from tbmodel.api import xray
from tbmodel.xray.ensemble import Ensemble, load_ensemble
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.imaging.preprocessing import build_network_input, find_crop_region
from tbmodel.xray.recipes import RECIPES
from tbmodel.xray.schema import COVARIATES
from tbmodel.xray.training import fitting, trainer, validator_fitting
from tbmodel.xray.training.network import EnsembleMember, build_densenet, normalise_batch, split_densenet

torch.set_num_threads(1)
FAST_OVERRIDES = {"image_size": 96, "batch_size": 8, "batch_count": 2, "validation_interval": 1}
FAST_CPU_RECIPE = RECIPES["cpu"].model_copy(update=FAST_OVERRIDES | {"cached_view_count": 32})


def load_weights(module, weights):
    """Load stored `weights` into `module`, and return it frozen in evaluation mode."""
    module.load_state_dict({name: torch.from_numpy(array) for name, array in weights.to_state_dict().items()})
    return module.eval().requires_grad_(False)


def assert_onnx_matches_torch(ensemble, image):
    """Assert that every output of every member is the same in ONNX Runtime and torch."""
    model = ensemble.model
    covariates = np.array([41, *[np.nan] * 7])
    onnx_outputs = ensemble.run_members(ensemble.extract_features(image), covariates)

    pixels = build_network_input(
        image, find_crop_region(image), model.recipe.image_size, model.recipe.uses_equalisation
    )
    batch = normalise_batch(torch.tensor(pixels)[None, None], model.scaling.pixel_mean, model.scaling.pixel_sd)
    standardised_covariates = torch.tensor(model.scaling.standardise_covariates(covariates))[None]
    trunk, tail = split_densenet(build_densenet(), model.recipe.has_shared_trunk)
    features = load_weights(trunk, model.trunk)(batch)
    for member_index, weights in enumerate(model.members):
        member = load_weights(EnsembleMember(tail), weights)
        for name, expected in member(features, standardised_covariates)._asdict().items():
            assert onnx_outputs[name][member_index] == pytest.approx(expected[0].numpy(), abs=1e-3, rel=1e-4), name


@pytest.mark.parametrize("model_name", ["xray", "xray-0.2.0"])
def test_exported_graphs_match_the_torch_network(data_directory, model_name):
    """Detect stale graphs. After a change to network.py, run `make xray-graphs`."""
    image = load_image(encode_image(load_real_image(data_directory, 1)))
    assert_onnx_matches_torch(load_ensemble(model_name), image)


@pytest.mark.slow
def test_train_with_covariates_and_crop_resumes_to_the_same_model(data_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "MAX_DEAD_HEAD_FRACTION", 1)
    rng = np.random.default_rng(0)
    covariates = {
        column.name: rng.integers(2, size=32) if column.levels else rng.uniform(*column.range, 32).round()
        for column in COVARIATES
    }
    lung_box = {"lung_left": 30, "lung_top": 20, "lung_right": 220, "lung_bottom": 200}
    manifest_path = write_synthetic_manifest(tmp_path, np.arange(32) % 2, **covariates, **lung_box)
    options = {"recipe": FAST_CPU_RECIPE, "weights": None, "crop": True}
    model_directory = tmp_path / "uninterrupted"
    model = xray.train(manifest_path, model_directory, **options)

    predict_logits = fitting.predict_logits
    allowed_calls = iter(range(3))

    def predict_logits_or_interrupt(*arguments):
        next(allowed_calls)
        return predict_logits(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(fitting, "predict_logits", predict_logits_or_interrupt)
        xray.train(manifest_path, tmp_path / "resumed", **options)
    assert len(list(tmp_path.glob("resumed/steps-*/*.pt"))) == 2
    assert xray.train(manifest_path, tmp_path / "resumed", **options).version == model.version
    assert model.covariate_columns == COVARIATES
    assert not any(finding.is_reported for finding in model.findings.values())

    image_path = tmp_path / "image.png"
    image_path.write_bytes(encode_image(load_real_image(data_directory)))
    assert "needs a lung box" in xray.predict(image_path, model=model_directory).status[0]
    table = xray.predict(
        image_path, model=model_directory, box=list(lung_box.values()), covariates={"cd4": 50, "on_art": "yes"}
    )
    assert table.status[0] == "ok"


@pytest.mark.slow
def test_train_with_full_recipe_updates_first_layer_of_local_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "MEMBER_COUNT", 2)
    monkeypatch.setattr(trainer, "MAX_DEAD_HEAD_FRACTION", 1)
    initial_state = timm.create_model("densenet121").state_dict()
    weights_directory = tmp_path / "initial"
    weights_directory.mkdir()
    torch.save(initial_state, weights_directory / "model.pt")
    overrides = FAST_OVERRIDES | {"batch_count": 8, "validation_interval": 8, "learning_rate": 0.01}
    recipe = RECIPES["full"].model_copy(update=overrides)
    manifest_path = write_synthetic_manifest(tmp_path, np.arange(30) % 2)

    model = xray.train(manifest_path, tmp_path / "model", recipe=recipe, batches=2, weights=str(weights_directory))

    trained_kernel = model.members[0].to_state_dict()["tail.0.weight"]
    mean_change = np.abs(trained_kernel - initial_state["features.conv0.weight"].numpy()).mean()
    assert 0.005 < mean_change < 0.03
    assert not model.trunk.arrays
    assert model.initial_weights == "initial"
    assert model.recipe.validation_interval == 2
    assert "--weights initial --batches 2" in model.command
    assert_onnx_matches_torch(Ensemble(model), load_image(tmp_path / "case0_0.png"))


@pytest.mark.slow
def test_train_fits_input_validator_and_records_other_disease(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "MEMBER_COUNT", 2)
    monkeypatch.setattr(trainer, "MIN_PATIENTS_WITH_OTHER_DISEASE", 5)
    monkeypatch.setattr(validator_fitting, "MIN_VIEW_COUNT", 300)
    tb_labels = np.arange(32) % 2
    manifest_path = write_synthetic_manifest(tmp_path, tb_labels, other_disease=1 - tb_labels)
    model_directory = tmp_path / "model"
    options = {"recipe": FAST_CPU_RECIPE, "own_check": True}

    monkeypatch.setattr(trainer, "MAX_DEAD_HEAD_FRACTION", -1)
    with pytest.raises(TrainingError, match="hidden units are off"):
        xray.train(manifest_path, model_directory, **options)
    monkeypatch.setattr(trainer, "MAX_DEAD_HEAD_FRACTION", 1)
    assert xray.train(manifest_path, model_directory, **options).is_trained_on_other_disease

    upright_path = tmp_path / "case0_0.png"
    rotated_path = tmp_path / "rotated.png"
    rotated_path.write_bytes(encode_image(np.rot90(load_image(upright_path).pixels)))
    table = xray.predict([upright_path, rotated_path], model=model_directory)
    assert table.status[0] == "ok"
    assert "abnormal" not in table.category[0]
    assert "on its side" in table.status[1]
