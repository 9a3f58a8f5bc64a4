"""Training, validating and recalibrating a model in the browser, including failures and concurrent sessions."""

import re

import psutil
import pytest
from playwright.sync_api import expect

import tbmodel
from tests.support.browser.driver import (
    answer_question,
    click_button,
    download_file,
    fill_field,
    navigate_to,
    open_session,
    select_option,
    serve_app,
    toggle_expander,
    upload_file,
    wait_until_idle,
)
from tests.support.browser.training_workflow import start_training, train_from_export, wait_for_model
from tests.support.exports import write_russian_export


def get_main(page):
    """Return the locator of the page's main content."""
    return page.get_by_test_id("stMain")


def read_model_options(page):
    """Return the options of the Model combobox, joined by spaces."""
    page.get_by_role("combobox", name="Model").click()
    page.get_by_role("option").first.wait_for()
    option_labels = page.get_by_role("option").all_inner_texts()
    page.keyboard.press("Escape")
    return " ".join(option_labels)


@pytest.mark.slow
def test_model_trained_from_export_matches_api_and_is_private_until_saved(browser, tmp_path):
    export_path = tmp_path / "реестр.xlsx"
    write_russian_export(export_path, 700)
    temp_directory = tmp_path / "temp"
    temp_directory.mkdir()
    model_directory = tmp_path / "saved"
    with serve_app("--save-models", model_directory, env={"TMPDIR": str(temp_directory)}) as app:
        page = open_session(browser, f"{app.url}/own_data")
        train_from_export(page, export_path)
        assert not re.search(r"\[values|\[codes|\[columns|ignore =|TOML", get_main(page).inner_text())
        (tmp_path / "map.toml").write_bytes(download_file(page, "Save the column map"))
        (tmp_path / "north.tbmodel").write_bytes(download_file(page, "Download the model"))
        expected_bundle = tbmodel.train(export_path, columns=tmp_path / "map.toml", bootstraps=2, cv_repeats=1, jobs=1)
        assert tbmodel.load(tmp_path / "north.tbmodel").version == expected_bundle.version

        click_button(page, "Advise a patient with it")
        fill_field(page, "Age", 40)
        select_option(page, "Treated for TB before", "Yes")
        risk = tbmodel.recommend(expected_bundle, {"age": 40, "previously_treated": "yes"}).risk.value
        assert float(page.locator("[data-risk]").get_attribute("data-risk")) == pytest.approx(risk)

        other_page = open_session(browser, page.url)
        expect(get_main(other_page)).to_contain_text("never saved")
        assert "северный" not in read_model_options(other_page).lower()
        assert not other_page.locator("[data-risk]").count()
        for directory in (temp_directory, model_directory):
            assert [path for path in directory.rglob("*") if path.is_file()] == []
        navigate_to(page, "Your own data")
        click_button(page, "Save it for everyone")
        assert "северный" in read_model_options(open_session(browser, f"{app.url}/patient"))

        navigate_to(other_page, "Your own data")
        toggle_expander(other_page, "column map from last time")
        upload_file(other_page, tmp_path / "map.toml", 1)
        upload_file(other_page, export_path)
        expect(get_main(other_page)).to_contain_text("3. Check the patients")
        assert "Needs an answer" not in get_main(other_page).inner_text()
        assert "Error" not in app.log


@pytest.mark.slow
def test_killed_worker_preserves_upload_and_queued_job_of_other_session(browser, tmp_path):
    large_path = tmp_path / "large.csv"
    small_path = tmp_path / "small.csv"
    tbmodel.simulate(20_000, 1).to_csv(large_path, index=False)
    tbmodel.simulate(300, 2)[["id", "age", "flq"]].to_csv(small_path, index=False)
    with serve_app() as app:
        first_page = open_session(browser, f"{app.url}/own_data")
        second_page = open_session(browser, f"{app.url}/own_data")
        start_training(first_page, large_path, "First")
        expect(get_main(first_page)).to_contain_text("Training.")
        start_training(second_page, small_path, "Second")
        expect(get_main(second_page)).to_contain_text("Waiting for 1 other model")
        navigate_to(second_page, "Policy")
        [worker] = psutil.Process(app.process.pid).children()
        worker.kill()
        expect(get_main(first_page)).to_contain_text("Training stopped before it finished")
        expect(get_main(first_page)).to_contain_text("Uploaded: large.csv")
        navigate_to(second_page, "Your own data")
        wait_for_model(second_page)
        assert "First" not in get_main(second_page).inner_text()
        assert "Second" not in get_main(first_page).inner_text()
        assert not second_page.get_by_role("button", name="Save it for everyone").count()
        fill_field(second_page, "Whose patients", "Renamed")
        expect(get_main(second_page)).to_contain_text("from before your last change")

        first_page.get_by_role("button", name="Train", exact=True).click()
        first_page.get_by_role("button", name="Cancel").click()
        expect(get_main(first_page)).to_contain_text("Training was cancelled")
        assert not psutil.Process(app.process.pid).children()
        assert "Error" not in app.log


@pytest.mark.slow
def test_worker_exits_when_session_expires(browser, tmp_path):
    register_path = tmp_path / "large.csv"
    tbmodel.simulate(40_000, 1).to_csv(register_path, index=False)
    with serve_app(env={"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "1"}) as app:
        page = open_session(browser, f"{app.url}/own_data")
        start_training(page, register_path)
        expect(get_main(page)).to_contain_text("Training.")
        workers = psutil.Process(app.process.pid).children()
        assert workers
        page.context.close()
        _exited_workers, running_workers = psutil.wait_procs(workers, timeout=15)
        assert not running_workers


@pytest.mark.slow
def test_uploaded_model_can_be_validated_and_recalibrated(browser, app, tmp_path):
    valid_path = tmp_path / "valid.tbmodel"
    tbmodel.load("demo").save(valid_path)
    truncated_path = tmp_path / "truncated.tbmodel"
    truncated_path.write_bytes(valid_path.read_bytes()[:-2000])
    register_path = tmp_path / "new.csv"
    tbmodel.simulate(1500, 9, population_seed=1, prevalence=0.4).to_csv(register_path, index=False)
    page = open_session(browser, f"{app.url}/own_data")
    upload_file(page, register_path)
    toggle_expander(page, "Open a model file")
    upload_file(page, truncated_path, -1)
    expect(get_main(page)).to_contain_text('"truncated.tbmodel" is damaged')
    upload_file(page, valid_path, -1)
    assert "model=yours-" in page.url
    answer_question(page, "Test a model", "Test a model")
    expect(page.locator(".answer .words")).to_have_text("Recalibrate")
    assert "too low here" in download_file(page, "Save the verdict").decode()
    answer_question(page, "Test a model", "Recalibrate a model")
    page.get_by_role("button", name="Recalibrate", exact=True).click()
    wait_for_model(page)
    wait_until_idle(page)
    click_button(page, "Use it on every page")
    assert not re.search("last change|cannot test", get_main(page).inner_text())
    (tmp_path / "new.tbmodel").write_bytes(download_file(page, "Download the model"))
    assert tbmodel.load(tmp_path / "new.tbmodel").provenance.parent == tbmodel.load("demo").version


def test_patient_list_supports_column_mapping(browser, app, tmp_path):
    list_path = tmp_path / "list.csv"
    list_path.write_text("id,How old,Result FQ\nA,60,1\nB,60,2\n")
    page = open_session(browser, f"{app.url}/patient_list?model=moldova&setting=own")
    upload_file(page, list_path)
    select_option(page, 'What is "How old"', "Age", exact=True)
    select_option(page, 'What is "Result FQ"', "FLQ result")
    select_option(page, 'code "1"', "Resistant")
    select_option(page, 'code "2"', "Unknown")
    rows = page.locator(".rows li").all_inner_texts()
    assert "The laboratory found FLQ resistance" in rows[0]
    assert "Keep the FLQ" not in rows[0]
    assert "Keep the FLQ" in rows[1]
