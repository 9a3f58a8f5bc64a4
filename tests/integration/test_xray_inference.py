"""Tests of the shipped X-ray model on real images, through the ensemble, the Python API and the commands."""

import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import logit

from tbmodel.errors import BundleError, InputError
from tests.support.environment import REPOSITORY_ROOT, require_xray_extra
from tests.support.xray_images import (
    encode_dicom,
    encode_image,
    generate_chest_image,
    load_real_image,
    write_real_manifest,
)

require_xray_extra(whole_module=True)

from pydicom import uid
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_images

from tbmodel.api import xray
from tbmodel.xray.artifacts import load_site
from tbmodel.xray.ensemble import load_ensemble
from tbmodel.xray.imaging.image import ImageRejectedError
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.interpretation import interpret_prediction
from tbmodel.xray.manifest import parse_covariates
from tbmodel.xray.reader_study.store import DATABASE_FILENAME, ReaderStudyStore


@pytest.fixture(scope="module")
def ensemble():
    return load_ensemble()


@pytest.fixture(scope="module")
def tb_pixels(data_directory):
    return np.asarray(Image.open(data_directory / "xray/images/CHNCXR_0327_1.jpg")) / 255


@pytest.fixture(scope="module")
def tb_prediction(ensemble, tb_pixels):
    return ensemble.predict_image(load_image(encode_image(tb_pixels)))


def test_predict_image_is_invariant_to_file_format(ensemble, tb_pixels):
    height, width = tb_pixels.shape
    image = Image.fromarray(tb_pixels.astype(np.float32))
    upscaled_image = image.resize((1300, round(1300 * height / width)), Image.Resampling.LANCZOS)
    contents = [
        encode_image(tb_pixels, bits=16),
        encode_image(tb_pixels, "JPEG", quality=92),
        encode_image(np.dstack([tb_pixels] * 3)),
        encode_dicom(tb_pixels, 12, is_inverted=True),
        encode_dicom(tb_pixels, 16, transfer_syntax=uid.JPEG2000Lossless),
        encode_dicom(np.asarray(upscaled_image).clip(0, 1), 14),
    ]
    probabilities = [ensemble.predict_image(load_image(content)).probability for content in contents]
    assert np.ptp(probabilities) < 0.04


def test_predict_scores_real_dicom_files_and_rejects_the_inverted_one(data_directory):
    table = xray.predict(sorted((data_directory / "xray/dicom").iterdir()))
    assert table.probability.isna().tolist() == [False, True, False]
    assert "negative" in table.status[1]


def test_predict_image_rejects_invalid_inputs(ensemble, tb_pixels):
    height, width = tb_pixels.shape
    photograph = load_sample_images().images[0] / 255
    oversized_png = io.BytesIO()
    Image.new("1", (9000, 9000)).save(oversized_png, "PNG")
    for content, expected_message in (
        (encode_image(photograph), "colour picture"),
        (encode_image(photograph.mean(axis=2)), "not look like|if it is a chest"),
        (encode_image(np.random.default_rng(0).random((400, 400))), "not look like|blank|if it is a chest"),
        (encode_image(np.full((400, 400), 0.5)), "blank"),
        (encode_image(tb_pixels / 16), "shades of grey"),
        (encode_image(1 - tb_pixels), "negative"),
        (encode_image(np.rot90(tb_pixels)), "on its side"),
        (encode_image(np.rot90(tb_pixels, 2)), "upside down"),
        (encode_image(generate_chest_image(0)), "not look like"),
        (encode_image(tb_pixels[: round(0.42 * height)]), "Both lungs"),
        (encode_image(tb_pixels[:, : width // 2]), "Both lungs"),
        (encode_image(gaussian_filter(tb_pixels, 4)), "blurred"),
        (encode_dicom(tb_pixels, PresentationIntentType="FOR PROCESSING"), "raw image"),
        *(
            (encode_dicom(tb_pixels, ViewPosition=view), "frontal views only")
            for view in ("LL", "RLD", "LLD", "RLO", "LAO", "OBLIQUE")
        ),
        (encode_dicom(tb_pixels, BodyPartExamined="KNEE"), "another part"),
        (encode_dicom(tb_pixels, SeriesDescription="Chest lateral"), "frontal views only"),
        (encode_dicom(tb_pixels, ViewPosition="AP", SeriesDescription="Chest AP decubitus"), "frontal views only"),
        *(
            (path.read_bytes(), "not look like|blank|blurred|seems to be")
            for path in (REPOSITORY_ROOT / "tests/data/cases").glob("*.dcm")
        ),
        (encode_image(tb_pixels[::8, ::8]), "too small"),
        (oversized_png.getvalue(), "limit is 40 million"),
        (encode_dicom(tb_pixels)[:3000], "not a readable"),
        (b"text", "not a readable"),
    ):
        with pytest.raises(ImageRejectedError, match=expected_message):
            ensemble.predict_image(load_image(content))


def test_predict_image_accepts_coloured_annotation_and_multi_view_description(ensemble, tb_pixels, tb_prediction):
    annotated_pixels = np.dstack([tb_pixels] * 3)
    annotated_pixels[10:50, 10:110] = (1, 1, 0)
    for content in (
        encode_image(annotated_pixels),
        encode_dicom(tb_pixels, ViewPosition="PA", SeriesDescription="Chest PA and LAT"),
    ):
        prediction = ensemble.predict_image(load_image(content))
        assert prediction.probability == pytest.approx(tb_prediction.probability, abs=0.08)


@pytest.mark.slow
def test_predict_rejects_under_1_percent_of_external_images(data_directory):
    filenames = pd.concat(pd.read_csv(data_directory / f"xray/{name}.csv").image for name in ("montgomery", "nih"))
    table = xray.predict([data_directory / "xray" / filename for filename in filenames])
    assert table.score.isna().mean() < 0.01


def test_predict_imports_neither_torch_nor_sklearn(data_directory):
    statements = [
        "import sys",
        "from tbmodel.api import xray",
        f"xray.predict({str(data_directory / 'xray/images/CHNCXR_0100_0.jpg')!r})",
        "assert not {'torch', 'sklearn'} & set(sys.modules)",
    ]
    subprocess.run([sys.executable, "-c", "; ".join(statements)], check=True)


def test_predict_reproduces_probabilities_of_model_and_site_from_0_2_0(data_directory):
    paths = [data_directory / f"xray/images/CHNCXR_{name}.jpg" for name in ("0400_1", "0100_0")]
    table = xray.predict(paths, model="xray-0.2.0")
    assert table.probability.tolist() == pytest.approx([0.78773, 0.13435], abs=1e-3)
    table = xray.predict(paths, site=REPOSITORY_ROOT / "tests/data/fixtures/site-format-1")
    assert table.probability.tolist() == pytest.approx([0.96658, 0.07595], abs=1e-3)


def test_interpret_prediction_shifts_only_the_probability_with_prevalence(ensemble, tb_prediction):
    default = interpret_prediction(tb_prediction, ensemble.model, None)
    adjusted = interpret_prediction(tb_prediction, ensemble.model, None, 0.02)
    log_likelihood_ratio = logit(default.probability) - logit(default.assumed_prevalence)
    assert logit(adjusted.probability) - logit(0.02) == pytest.approx(log_likelihood_ratio)
    assert adjusted.assumed_prevalence == 0.02
    assert adjusted.is_local
    assert not default.is_local
    assert adjusted.score == default.score
    assert adjusted.category == default.category


def test_interpret_prediction_names_tb_only_if_trained_on_other_disease(ensemble, tb_prediction):
    assert "abnormal: test for TB" in interpret_prediction(tb_prediction, ensemble.model, None).category
    model = ensemble.model.model_copy(update={"is_trained_on_other_disease": True})
    assert "signs of TB" in interpret_prediction(tb_prediction, model, None).category


def test_heat_map_maximum_equals_probability(ensemble, tb_pixels):
    prediction = ensemble.predict_image(load_image(encode_image(tb_pixels)), parse_covariates({"age": 30}))
    assert prediction.heat_map.shape == tb_pixels.shape
    assert prediction.heat_map.max() == pytest.approx(prediction.probability, rel=1e-4)


def test_shipped_model_omits_untrained_covariates_and_findings(ensemble, tb_prediction):
    assert [column.name for column in ensemble.model.covariate_columns] == ["age"]
    assert "ground_glass" not in tb_prediction.finding_scores


@pytest.mark.slow
def test_validate_command_saves_site_that_enables_the_negative_category(data_directory, ensemble, cli):
    manifest = pd.read_csv(write_real_manifest(data_directory, "site.csv", 40))
    summary = json.loads(cli("xray", "validate", "site.csv", "--out", "site", "--json").stdout)
    assert summary["sensitivity"]["value"] == 0.95
    assert summary["auc"]["value"] > 0.9
    assert summary["who_triage_target"] == "not established"  # 20 cases cannot give a lower bound of 90%
    normal_prediction = ensemble.predict_image(load_image(Path(manifest.image[0])))
    site = load_site("site", ensemble.model)
    assert interpret_prediction(normal_prediction, ensemble.model, None).category == "TB not excluded"
    assert "less likely" in interpret_prediction(normal_prediction, ensemble.model, site).category
    with pytest.raises(BundleError, match="another model"):
        load_site("site", ensemble.model.model_copy(update={"version": "other"}))


def test_predict_command_writes_one_row_per_image_despite_rejections(data_directory, cli, tmp_path):
    (tmp_path / "a.dcm").write_bytes(encode_dicom(load_real_image(data_directory)))
    result = cli(
        "xray", "predict", "absent.png", "a.dcm", "--covariate", "age=40", "--prevalence", 4, "--heat-maps", "maps"
    )
    table = pd.read_csv(io.StringIO(result.stdout))
    assert result.exit_code == 1
    assert table.image.tolist() == ["absent.png", "a.dcm"]
    assert table.probability.isna().tolist() == [True, False]
    assert table.assumed_prevalence[1] == 0.04
    assert "SECRET" not in result.stdout + result.stderr
    assert [path.name for path in Path("maps").iterdir()] == ["2-a.png"]
    with Image.open(table.heat_map[1]) as heat_map:
        assert heat_map.mode == "RGB"
    Path("maps/2-a.png").write_bytes(b"unrelated content")
    assert "exists" in cli("xray", "predict", "absent.png", "a.dcm", "--heat-maps", "maps").stderr
    assert "Age must be from 0 to 110" in cli("xray", "predict", "a.dcm", "--covariate", "age=400").stderr


def test_predict_errors_name_the_parameter_as_the_caller_spells_it(cli):
    with pytest.raises(InputError, match="takes no `box`"):
        xray.predict("a.dcm", box=[0, 0, 100, 100])
    assert "takes no --box" in cli("xray", "predict", "a.dcm", "--box", 0, 0, 100, 100).stderr


def test_study_store_keeps_the_first_answer_of_each_reader(data_directory, tmp_path):
    manifest_path = write_real_manifest(data_directory, tmp_path / "cases.csv", 4)
    access_codes = xray.setup_readers(manifest_path, tmp_path / "study", 2).code
    store = ReaderStudyStore(tmp_path / "study")
    assert store.find_reader(access_codes[1].lower()) == 2
    assert store.find_reader("") is None
    assert store.find_reader("wrong") is None
    assert store.save_answer(1, 1, True) is True
    assert store.save_answer(1, 1, False) is True
    assert store.get_readings().answer.dropna().tolist() == [1]
    assert store.get_next_case(1).position == 2
    assert store.get_next_case(2).position == 1


def test_study_is_neither_overwritten_nor_opened_in_a_newer_format(data_directory, tmp_path):
    manifest_path = write_real_manifest(data_directory, tmp_path / "cases.csv", 4)
    study_directory = tmp_path / "study"
    xray.setup_readers(manifest_path, study_directory, 2)
    with pytest.raises(InputError, match="never overwritten"):
        xray.setup_readers(manifest_path, study_directory, 2)
    with closing(sqlite3.connect(study_directory / DATABASE_FILENAME)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(BundleError, match="Upgrade"):
        ReaderStudyStore(study_directory)


def test_shipped_model_is_under_25_mb():
    assert sum(path.stat().st_size for path in (REPOSITORY_ROOT / "models/xray").iterdir()) < 25e6
