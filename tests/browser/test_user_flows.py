"""End-to-end workflows of the clinician, the policymaker, the presenter and the analyst."""

import io
import re
from urllib.parse import parse_qs, urlparse

import pandas as pd
import pytest
from playwright.sync_api import expect

import tbmodel
from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    answer_question,
    click_button,
    count_printed_pages,
    download_file,
    fill_field,
    get_slider,
    navigate_to,
    open_session,
    press_slider,
    select_option,
    toggle_expander,
    upload_file,
    wait_until_idle,
)

MAX_TAB_PRESSES = 40


def get_headline(page):
    """Return the locator of the first result's heading."""
    return page.locator(".answer .words").first


def get_choice(page):
    """Return the locator of the heading of the FLQ or DLM choice on the Patient page."""
    return page.locator(".answer.choice .words")


def focus_with_tab(page, target):
    """Press Tab until the locator `target` has the focus."""
    for _press in range(MAX_TAB_PRESSES):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"{target} did not receive the focus after {MAX_TAB_PRESSES} Tab presses")


def test_clinician_workflow_from_deep_link_on_cold_server(browser, app, cli, tmp_path):
    page = browser.new_context(viewport=LAPTOP_VIEWPORT).new_page()
    requested_hosts = set()
    page.on("request", lambda request: requested_hosts.add(urlparse(request.url).netloc))
    page.goto(f"{app.url}/patient")
    expect(page.get_by_test_id("stTopNavSection").filter(has_text="Programme", visible=True)).to_be_visible()
    fill_field(page, "Age", 57)
    expect(get_headline(page)).to_contain_text("Check first: RR-TB confirmed")
    expect(get_choice(page)).to_have_text("Choose the setting")
    expect(page.locator(".risk")).to_have_count(0)
    select_option(page, "Setting", "Republic of Moldova")
    answer_question(page, "Treated for TB before", "No")
    answer_question(page, "Ethambutol", "Susceptible")
    expect(get_choice(page)).to_contain_text("Keep the FLQ")

    (tmp_path / "p.csv").write_text("age,previously_treated,emb\n57,no,S\n")
    cli_output = cli("predict", "international", "p.csv", "--lambda", 2, "--setting", "MDA").stdout
    cli_risk = pd.read_csv(io.StringIO(cli_output)).risk[0]
    api_risk = tbmodel.predict("international", "p.csv", setting="MDA").risk[0]
    displayed_risk = float(page.locator(".risk").get_attribute("data-risk"))
    assert displayed_risk == pytest.approx(cli_risk)
    assert cli_risk == pytest.approx(api_risk)

    answer_question(page, "Ethambutol", "Resistant")
    press_slider(page, "End")
    expect(get_choice(page)).to_contain_text("Replace the FLQ with DLM")
    assert parse_qs(urlparse(page.url).query) == {"model": ["international"], "setting": ["MDA"], "lambda": ["10"]}
    printout = download_file(page, "Printout")
    for expected_text in ("57 years", "λ = 10", "Moldova", tbmodel.load("international").version):
        assert expected_text.encode() in printout
    assert count_printed_pages(page, printout) == 2

    fill_field(page, "Age", 200)
    expect(get_headline(page)).to_have_text("Check the entry")
    fill_field(page, "Age", 57)
    select_option(page, "Planned regimen", "BPaLM")
    answer_question(page, "RR-TB confirmed", "Yes")
    expect(get_headline(page)).to_have_text("Check first: Pregnant (and 4 more)")
    click_button(page, "No to the rest")
    expect(get_headline(page)).to_have_text("Start BPaLM")
    answer_question(page, "Contact of an FLQ", "Yes")
    expect(get_headline(page)).to_have_text("Suspect resistance. Start BPaLM")
    expect(page.locator(".risk")).to_have_count(0)

    navigate_to(page, "Policy")
    expect(page.locator(".answer")).to_have_attribute("data-lambda", "10")
    navigate_to(page, "Patient")
    expect(get_headline(page)).to_have_text("Suspect resistance. Start BPaLM")
    click_button(page, "New patient")
    expect(page.locator(".answer")).to_have_count(0)
    expect(page.get_by_role("textbox", name="Age")).to_have_value("")
    assert requested_hosts <= {urlparse(app.url).netloc, ""}


def test_sessions_do_not_share_patient_data(browser, app):
    first_page = open_session(browser, f"{app.url}/patient?setting=own")
    fill_field(first_page, "Age", 61)
    second_page = open_session(browser, first_page.url)
    expect(second_page.locator(".answer")).to_have_count(0)
    fill_field(second_page, "Age", 23)
    press_slider(first_page, "ArrowRight")
    expect(first_page.locator(".st-key-details")).to_contain_text("Age: 61 years")
    assert "61 years" not in second_page.content()
    assert "23 years" not in first_page.content()


def test_patient_page_is_operable_by_keyboard(browser, app):
    page = open_session(browser, f"{app.url}/patient")
    for target, text in (
        (page.get_by_role("combobox", name="Setting"), "India"),
        (page.get_by_role("textbox", name="Age"), "30"),
    ):
        focus_with_tab(page, target)
        page.keyboard.type(text, delay=30)
        page.keyboard.press("Enter")
        wait_until_idle(page)
    expect(page.locator(".risk")).to_contain_text("India")
    focus_with_tab(page, get_slider(page))
    page.keyboard.press("Home")
    expect(get_choice(page)).to_have_text("Keep the FLQ")


@pytest.mark.slow
def test_policymaker_workflow_matches_api_and_prints_brief(browser, app):
    page = open_session(browser, f"{app.url}/policy?model=demo&setting=31/240&lambda=6")
    expected = tbmodel.policy("demo", 6, setting="31/240")
    cell_texts = page.locator("table.grid tbody tr").first.locator("td").all_inner_texts()
    displayed_row = [float(text.replace("−", "-")) for text in cell_texts]
    expected_row = [*expected.iloc[0, 1:5], expected["DLM courses in all"][0]]
    assert displayed_row == pytest.approx(expected_row, abs=0.051)
    assert pd.read_csv(io.BytesIO(download_file(page, "Table per 100"))).to_dict() == expected.to_dict()

    toggle_expander(page, "Help me choose")
    fill_field(page, "We accept", 4)
    click_button(page, "Set λ to 4")
    expect(page.locator(".answer")).to_have_attribute("data-lambda", "4")
    select_option(page, "Threshold rule", "Paper's rule")
    brief = download_file(page, "Two-page brief")
    assert b"simulated patients: not for care" in brief
    assert count_printed_pages(page, brief) == 2


@pytest.mark.slow
def test_presenter_workflow_does_not_inherit_example_setting(browser, app):
    page = open_session(browser, f"{app.url}/?setting=PER")
    click_button(page, "in India")
    expect(page.locator(".answer.today")).to_contain_text("Example patient")
    expect(page.locator(".answer.choice")).to_contain_text("in India")
    navigate_to(page, "Present")
    expect(page.locator(".answer")).to_contain_text("Peru")
    expect(page.locator(".bars .key")).to_be_in_viewport()
    assert get_headline(page).evaluate("element => parseFloat(getComputedStyle(element).fontSize)") >= 40
    page.get_by_text("Age 27, treated before").click()
    expect(page.locator(".answer")).to_contain_text("Example patient")
    press_slider(page, "Home")
    expect(get_headline(page)).to_have_text("Keep the FLQ")


@pytest.mark.slow
def test_analyst_workflow_escapes_patient_list_and_validates_register(browser, app, tmp_path):
    page = open_session(browser, f"{app.url}/patient_list?setting=own")
    (tmp_path / "list.csv").write_text("ID;Age;Ward\n007;40;=1+1\n008;![x](http://127.0.0.1:9/x);B\n", "utf-16")
    upload_file(page, tmp_path / "list.csv")
    click_button(page, "I have read them")
    assert page.locator(".tiles .words").all_inner_texts() == ["1", "1"]
    expect(page.locator(".tiles .answer")).to_contain_text(["check first", "no recommendation"])
    expect(page.get_by_test_id("stMain")).to_contain_text("keep the FLQ for 1, and replace it with DLM for 0")
    assert page.locator("[data-testid=stMain] img").count() == 0
    downloaded_table = pd.read_csv(io.BytesIO(download_file(page, "CSV")), dtype=str)
    assert downloaded_table.id.tolist() == ["007", "008"]
    assert downloaded_table.Ward[0] == "'=1+1"
    assert downloaded_table.status[1] == "unreadable"
    assert download_file(page, "Excel").startswith(b"PK")

    tbmodel.simulate(900, 5, population_seed=1, prevalence=0.38).to_csv(tmp_path / "new.csv", index=False)
    page = open_session(browser, f"{app.url}/validate?model=demo&setting=own")
    upload_file(page, tmp_path / "new.csv")
    expect(get_headline(page)).to_have_text("Recalibrate")


@pytest.mark.slow
def test_local_mix_changes_the_risk_and_survives_a_reload(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=60/200")
    toggle_expander(page, "Your laboratory")
    answer_question(page, "How the results are obtained", "Genes (genotype)")
    page.locator(".st-key-inputs-mix").get_by_label("Ethambutol").fill("190")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("not a number from 0 to 100")
    page.locator(".st-key-inputs-mix").get_by_label("Ethambutol").fill("90")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("mix_emb=90"))
    page.reload()
    fill_field(page, "Age", 40)
    answer_question(page, "Ethambutol", "Resistant")
    options = {"setting": "60/200", "method": "genotype", "mix": {"emb": 90}}
    expected_risk = tbmodel.recommend("international", {"age": 40, "emb": "R"}, **options).risk.value
    assert float(page.locator(".risk").get_attribute("data-risk")) == pytest.approx(expected_risk)
