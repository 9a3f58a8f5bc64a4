"""Tests of saving, serving and validating the single-file bundles that users exchange."""

import io
import json
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbmodel
from tbmodel.artifacts.bundle_file import parse_bundle_file, save_with_unique_name
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.errors import BundleError, InputError
from tbmodel.reporting.model.documents import render_model_card
from tbmodel.ui.state.app_config import AppConfig
from tests.support.registers import FAST_TRAINING_OPTIONS


@pytest.fixture(scope="module")
def bundle_bytes(bundle):
    return bundle.to_bytes()


def test_bundle_file_works_with_cli_and_app_catalog(bundle, register, cli, tmp_path):
    bundle.save("north.tbmodel")
    register.drop(columns="flq")[:20].to_csv("list.csv", index=False)
    cli_predictions = pd.read_csv(io.StringIO(cli("predict", "north.tbmodel", "list.csv").stdout))
    assert cli_predictions.risk.tolist() == pytest.approx(tbmodel.predict(bundle, "list.csv").risk.tolist())
    for path in (tmp_path, tmp_path / "north.tbmodel"):
        assert AppConfig(models=[path]).load_catalog().bundles["north"].version == bundle.version


def test_train_does_not_overwrite_unrelated_file_with_bundle_suffix(register, tmp_path):
    output_path = tmp_path / "mine.tbmodel"
    output_path.write_text("notes")
    with pytest.raises(InputError, match="not an earlier result"):
        tbmodel.train(register, output_path, **FAST_TRAINING_OPTIONS)


def test_save_with_unique_name_preserves_existing_models_and_default(tmp_path):
    original_bundle = tbmodel.load("moldova")
    original_path = save_with_unique_name(original_bundle, tmp_path)
    modified_path = save_with_unique_name(original_bundle.model_copy(update={"trade_off": 5}), tmp_path)
    assert save_with_unique_name(original_bundle, tmp_path) == original_path
    assert modified_path != original_path
    assert tbmodel.load(original_path).trade_off is None
    assert tbmodel.load(modified_path).trade_off == 5
    served_names = list(AppConfig(save_models=tmp_path).load_catalog().bundles)
    assert served_names[0] == "international"
    assert set(served_names[-2:]) == {original_path.stem, modified_path.stem}


@given(relative_offset=st.floats(0, 1, exclude_max=True), xor_mask=st.integers(1, 255), truncate=st.booleans())
def test_parse_bundle_file_rejects_or_tolerates_corruption(bundle, bundle_bytes, relative_offset, xor_mask, truncate):
    content = bytearray(bundle_bytes)
    offset = int(relative_offset * len(content))
    content[offset] ^= xor_mask
    if truncate:
        del content[offset:]
    try:
        assert parse_bundle_file("m", bytes(content)).version == bundle.version
    except BundleError as error:
        assert 'The model file "m"' in str(error)


def test_parse_bundle_file_rejects_invalid_fields_despite_valid_checksum(bundle):
    flq_column = STANDARD_COLUMNS_BY_NAME["flq"]
    reversed_column = flq_column.model_copy(update={"levels": flq_column.levels[::-1]})
    for update in (
        {"trade_off": -1.0},
        {"bootstrap_models": ()},
        {"predictors": (reversed_column, *bundle.predictors[1:])},
        {"prevalence": bundle.prevalence._replace(low=-1)},
    ):
        with pytest.raises(BundleError, match="no model that works"):
            parse_bundle_file("m", bundle.model_copy(update=update).to_bytes())


def test_parse_bundle_file_rejects_oversized_uncompressed_content():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bundle.json", json.dumps({"format": 3}) + " " * 30_000_000)
    with pytest.raises(BundleError, match="unpacks to over 25 MB"):
        parse_bundle_file("m", stream.getvalue())


def test_render_model_card_escapes_html_from_bundle_file(bundle):
    provenance = bundle.provenance.model_copy(update=dict.fromkeys(("population", "source", "command"), "<u>North</u>"))
    parsed_bundle = parse_bundle_file("m", bundle.model_copy(update={"provenance": provenance}).to_bytes())
    card_html = render_model_card(parsed_bundle, AppConfig().load_catalog().guideline)
    assert "&lt;u&gt;North" in card_html
    assert "<u>" not in card_html
