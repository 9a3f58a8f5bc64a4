"""Tests of the conversion between session state and query parameters."""

import copy
from urllib.parse import parse_qs, urlencode

from hypothesis import given, settings
from hypothesis import strategies as st

from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.app_config import AppConfig
from tbmodel.ui.state.query_params import decode_query_params, encode_query_params

CATALOG = AppConfig().load_catalog()
CATALOG_WITH_DEFAULTS = AppConfig(setting="own", regimen="bpalm").load_catalog()


def get_effective_selections(state, catalog):
    """Return the parsed values that a URL must preserve."""
    selections = state.selections
    bundle = catalog.bundles[selections.model]
    return {
        "model": selections.model,
        "setting_choice": state.get_setting_choice(bundle),
        "setting": state.resolve_setting(bundle),
        "trade_off": selections.trade_off,
        "rule": selections.rule,
        "source_system": state.uploads.source_system,
        "regimen": selections.regimen,
        "presented_example": selections.presented_example,
        "compared_models": selections.compared_models,
        "example_name": state.patient.example_name,
        "programme": selections.build_programme(),
    }


@settings(max_examples=200)
@given(data=st.data(), catalog=st.sampled_from([CATALOG, CATALOG_WITH_DEFAULTS]))
def test_query_params_round_trip_selections_and_exclude_patient_data(data, catalog):
    def draw_option(*options):
        return data.draw(st.sampled_from(options))

    state, _ = decode_query_params({}, catalog)
    selections = state.selections
    selections.select_setting(draw_option("own", "counts", "IND"), catalog.bundles[draw_option("moldova", "demo")])
    selections.model = draw_option(*catalog.bundles)
    selections.regimen = draw_option(*catalog.guideline.regimens)
    selections.trade_off = draw_option(None, 0.0, 2.35)
    selections.rule = draw_option(None, "calibrated", "optimism-corrected")
    selections.presented_example = draw_option(None, *EXAMPLE_PATIENTS)
    selections.compared_models = draw_option(None, (), ("moldova", "demo"))
    selections.input_texts = {
        "tested": draw_option("", "240"),
        "resistant": "31",
        "dlm_price": draw_option("", "1 200,5", "1,1250"),
        "flq_price": "0",
        "supply": draw_option("", "0", "12,5"),
        "coverage": draw_option("", "0"),
    }
    state.uploads.source_system = draw_option("", "dhis2")
    state.reset_patient(draw_option(None, *EXAMPLE_PATIENTS))
    expected = get_effective_selections(copy.deepcopy(state), catalog)

    query_params = parse_qs(urlencode(encode_query_params(state, catalog), doseq=True))
    decoded_state, invalid_names = decode_query_params(query_params, catalog)
    assert invalid_names == []
    assert get_effective_selections(decoded_state, catalog) == expected
    assert get_effective_selections(state, catalog) == expected

    state.patient.answers |= {"age": "73", "flq": "resistant"}
    state.set_file("list", Upload("names.csv", b"Ana"))
    selections.input_texts["caseload"] = "Ana"
    query_params.pop("example", None)
    assert encode_query_params(state, catalog) == query_params


def test_decode_query_params_reports_invalid_parameters():
    query_string = "model=gone&setting=own&lambda=nan&rule=x&regimen=x&example=x&supply=900&compare=gone"
    state, invalid_names = decode_query_params(parse_qs(query_string), CATALOG)
    assert invalid_names == ["model", "regimen", "rule", "example", "lambda", "supply", "compare"]
    assert encode_query_params(state, CATALOG) == {"model": ["moldova"], "compare": ["none"]}


def test_decode_query_params_rejects_more_resistant_than_tested():
    _, invalid_names = decode_query_params({"setting": ["5/2"]}, CATALOG)
    assert invalid_names == ["setting"]
