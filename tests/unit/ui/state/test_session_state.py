"""Tests of SessionState and its parts."""

from urllib.parse import parse_qs

import pytest

from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.errors import InputError
from tbmodel.policies.comparison import ProgrammeResources, RapidTest
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.app_config import AppConfig
from tbmodel.ui.state.model_store import MAX_PRIVATE_MODELS
from tbmodel.ui.state.query_params import decode_query_params
from tbmodel.ui.state.upload_state import XRAY_SLOT, EditedColumnMap

CATALOG = AppConfig().load_catalog()
MOLDOVA_BUNDLE = CATALOG.bundles["moldova"]
DEMO_BUNDLE = CATALOG.bundles["demo"]


def create_state(query_string=""):
    state, _ = decode_query_params(parse_qs(query_string), CATALOG)
    return state


def test_resolve_setting_applies_source_population_only_to_its_bundle():
    state = create_state("setting=own&lambda=3&rule=optimism-corrected")
    assert state.resolve_setting(DEMO_BUNDLE) is None
    assert state.resolve_setting(MOLDOVA_BUNDLE).key == "own"
    assert state.selections.get_trade_off(DEMO_BUNDLE) == 3


@pytest.mark.parametrize(
    ("query_string", "example_name", "expected_key"),
    [
        ("example=in-india", "contact", "MDA"),
        ("example=in-india", "in-india", "IND"),
        ("setting=PER", "contact", "PER"),
        ("setting=PER", "in-india", "IND"),
    ],
)
def test_resolve_example_setting_prefers_example_country(query_string, example_name, expected_key):
    state = create_state(query_string)
    assert state.resolve_example_setting(EXAMPLE_PATIENTS[example_name], MOLDOVA_BUNDLE).key == expected_key


def test_resolve_example_setting_does_not_modify_state():
    state = create_state("example=in-india")
    state.resolve_example_setting(EXAMPLE_PATIENTS["in-india"], MOLDOVA_BUNDLE)
    assert state.resolve_setting(MOLDOVA_BUNDLE) is None
    assert not state.has_user_data


def test_parse_answers_ignores_but_preserves_level_of_other_model():
    form_state = create_state().patient
    district_column = next(column for column in DEMO_BUNDLE.input_schema if column.kind == "district")
    form_state.answers["district"] = district_column.levels[0]
    assert form_state.parse_answers((STANDARD_COLUMNS_BY_NAME["district"],)) == ({"district": None}, "")
    assert form_state.parse_answers((district_column,)) == ({"district": district_column.levels[0]}, "")


def test_build_programme_raises_for_invalid_input_instead_of_using_default():
    selections = create_state("dlm_price=1200.5&flq_price=0&specificity=90&supply=60").selections
    assert selections.build_programme() == ProgrammeResources(0.6, RapidTest(specificity=0.9))
    assumptions = selections.build_assumptions()
    assert assumptions.dlm_price == 1200.5
    assert assumptions.flq_price == 0
    selections.input_texts["sensitivity"] = "9o"
    with pytest.raises(InputError, match="sensitivity"):
        selections.build_programme()


def test_set_file_clears_xray_form_and_cache():
    state = create_state()
    calls = []
    state.xray.form.answers["age"] = "40"
    state.call_cached(calls.append, "image")
    state.call_cached(calls.append, "image")
    assert calls == ["image"]
    state.set_file(XRAY_SLOT, Upload("next.png", b""))
    state.call_cached(calls.append, "image")
    assert calls == ["image", "image"]
    assert state.xray.form.answers == {}


def test_set_file_preserves_edited_map_only_if_headers_overlap():
    state = create_state()
    column_map = ColumnMap(columns={"flq": "A"})
    state.uploads.edited_maps["register"] = EditedColumnMap(column_map, ["age", "A"])
    for content in (b"age,A\n31,1", b"age,A,B\n31,1,2", b""):
        state.set_file("register", Upload("register.csv", content))
        assert state.uploads.get_column_map("register") == column_map
    state.set_file("register", Upload("register.csv", b"sex,A\nm,1"))
    assert state.uploads.get_column_map("register") != column_map


def test_model_store_evicts_oldest_bundles_except_selected():
    model_store = create_state().model_store
    selected_name = model_store.add_bundle(MOLDOVA_BUNDLE, "moldova")
    names = [model_store.add_bundle(MOLDOVA_BUNDLE.model_copy(), selected_name) for _ in range(MAX_PRIVATE_MODELS + 1)]
    assert list(model_store.bundles) == [selected_name, *names[2:]]
