"""Tests of the Patient page through Streamlit's AppTest, without a browser."""

import shutil

import pytest
from streamlit.testing.v1 import AppTest

from tbmodel.ui.framework.session import CONTEXT_KEY
from tbmodel.ui.state.app_config import CONFIG_ENV_VAR, AppConfig
from tests.support.environment import REPOSITORY_ROOT


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Return the Patient page of an app that serves copies of two bundles from `tmp_path`."""
    for name in ("moldova", "demo"):
        shutil.copytree(REPOSITORY_ROOT / "models" / name, tmp_path / name)
    monkeypatch.setenv(CONFIG_ENV_VAR, AppConfig(models=[tmp_path]).model_dump_json())
    app = AppTest.from_file(str(REPOSITORY_ROOT / "app.py"), default_timeout=60).run()
    return app.switch_page("pages/patient.py").run()


def get_html(page):
    return " ".join(element.proto.body for element in page.get("html") if "<script>" not in element.proto.body)


def click_button(page, label):
    button = next(button for button in page.button if label in button.label)
    button.click().run()


def enter_age(page, age_text):
    page.text_input[0].set_value(age_text).run()


def test_removing_model_resets_its_source_population_setting(page, tmp_path):
    context = page.session_state[CONTEXT_KEY]
    context.state.selections.select_setting("own", context.bundle)
    enter_age(page, "30")
    assert "data-risk" in get_html(page)
    shutil.rmtree(tmp_path / "moldova")
    page.run()
    assert "no longer served" in get_html(page)
    assert "data-risk" not in get_html(page)


def test_example_setting_does_not_persist_for_new_patient(page):
    click_button(page, "Age 27")
    assert "editing an example" not in get_html(page)
    enter_age(page, "30")
    assert "editing an example" in get_html(page)
    click_button(page, "New patient")
    enter_age(page, "30")
    assert "Choose the setting" in get_html(page)


def test_laboratory_result_gives_recommendation_without_setting(page):
    page.session_state[CONTEXT_KEY].state.patient.answers["flq"] = "resistant"
    page.run()
    assert "The laboratory found FLQ resistance" in get_html(page)
    assert "Drop moxifloxacin" in get_html(page)
    assert "Choose the setting" not in get_html(page)


def test_outdated_model_offers_its_country_once(page):
    setting_labels = next(box for box in page.selectbox if box.label == "Setting").options
    assert [label for label in setting_labels if "Moldova" in label] == [
        "Republic of Moldova (WHO, 2019–2024): about 21%"
    ]
    click_button(page, "Use the current estimate for Republic of Moldova")
    assert page.session_state[CONTEXT_KEY].state.selections.setting_choice == "MDA"
