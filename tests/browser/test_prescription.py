"""The prescription on the Patient page: tap count, conditional questions, excluded drugs and printout length."""

import pytest
from playwright.sync_api import expect

from tbmodel.language import _, speaking
from tbmodel.reporting.common.formatting import capitalize_first
from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    PHONE_VIEWPORT,
    answer_question,
    click_button,
    count_printed_pages,
    download_file,
    fill_field,
    open_session,
    wait_until_idle,
)
from tests.support.browser.walk_constants import get_age_label, get_weight_label

MAX_TAP_COUNT = 10
MAX_PRINTOUT_PAGE_COUNT = 2
BPALM_DRUGS = ["bedaquiline", "pretomanid", "linezolid", "moxifloxacin"]
COUNT_TAPS_SCRIPT = """() => {
    window.tapCount = 0;
    document.addEventListener('pointerdown', () => window.tapCount++, true);
}"""


def get_headline(page):
    """Return the locator of the heading that says what to do today."""
    return page.locator(".answer.today .words")


def get_question(page, label):
    """Return the locator of the button group that contains the text `label`."""
    return page.get_by_test_id("stButtonGroup").filter(has_text=label)


def read_prescribed_drugs(page):
    """Return the names of the drugs in the prescription table, or an empty list if there is no table."""
    drug_lists = page.locator("[data-drugs]").evaluate_all("tables => tables.map(table => table.dataset.drugs)")
    return [drug for drug_list in drug_lists for drug in drug_list.split(";")]


def enter_patient(page, age, sex, weight):
    """Enter a patient with confirmed RR-TB, in the active language. `sex` is "male" or "female"."""
    fill_field(page, get_age_label(), age)
    fill_field(page, get_weight_label(), weight)
    answer_question(page, capitalize_first(_("female")), capitalize_first(_(sex)))
    answer_question(page, _("RR-TB confirmed"), _("Yes"))


def toggle_level(page, label):
    """Click the pill `label` under the medicine or allergy question, and wait until the page is idle."""
    get_question(page, "Which?").get_by_text(label, exact=True).click()
    wait_until_idle(page)


@pytest.mark.slow
@pytest.mark.parametrize("sex", ["Male", "Female"])
def test_uncomplicated_patient_reaches_prescription_on_phone_within_tap_limit(browser, app, sex, record_property):
    page = open_session(browser, f"{app.url}/patient", PHONE_VIEWPORT)
    page.evaluate(COUNT_TAPS_SCRIPT)
    for label, value in (("Age", 35), ("Weight", 60)):
        page.get_by_role("textbox", name=label).tap()
        fill_field(page, label, value)
    answer_question(page, "Sex", sex)
    answer_question(page, "RR-TB confirmed", "Yes")
    expect(get_headline(page)).to_contain_text("Check first")
    expect(page.locator(".plan")).to_contain_text("not yet: see above")
    click_button(page, "No to the rest")
    expect(get_headline(page)).to_have_text("Start BPaLM")
    expect(page.locator(".plan")).not_to_contain_text("not yet")
    assert read_prescribed_drugs(page) == BPALM_DRUGS
    expect(page.locator("[data-drugs] tbody td:first-of-type")).to_contain_text(
        ["400 mg", "200 mg", "600 mg", "400 mg"]
    )
    tap_count = page.evaluate("window.tapCount")
    record_property("tap_count", tap_count)
    assert 0 < tap_count <= MAX_TAP_COUNT


@pytest.mark.slow
@pytest.mark.parametrize("viewport", [LAPTOP_VIEWPORT, PHONE_VIEWPORT], ids=["laptop", "phone"])
def test_drug_choice_risk_threshold_and_slider_are_in_first_viewport(browser, app, viewport):
    page = open_session(browser, f"{app.url}/patient?setting=IND", viewport)
    enter_patient(page, 35, "female", 60)
    for expected_headline in ("Check first", "Start BPaLM"):
        page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
        expect(get_headline(page)).to_contain_text(expected_headline)
        for element in (
            get_headline(page),
            page.locator(".answer.choice .words").filter(has_text="Replace the FLQ with DLM"),
            page.locator(".risk"),
            page.locator(".scale").get_by_text("p* ="),
            page.get_by_test_id("stSlider"),
        ):
            expect(element).to_be_in_viewport(ratio=0.99)
        click_button(page, "No to the rest")


def test_no_to_the_rest_keeps_explicit_unknown(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=own")
    answer_question(page, "RR-TB confirmed", "Yes")
    fill_field(page, "Age", 35)
    answer_question(page, "CNS, bone", "Unknown")
    click_button(page, "No to the rest")
    expect(get_question(page, "CNS, bone").locator("[data-selected]")).to_have_text("Unknown")
    expect(get_question(page, "Drug allergies").locator("[data-selected]")).to_have_text("No")
    expect(get_headline(page)).to_have_text("Check first: CNS, bone, joint or miliary TB")


@pytest.mark.slow
def test_pregnancy_questions_are_omitted_for_male_patient(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=own")
    enter_patient(page, 35, "male", 60)
    for sex, expected_count in (("Female", 1), ("Male", 0)):
        answer_question(page, "Sex", sex)
        for label in ("Pregnant", "Breastfeeding", "declines effective contraception"):
            expect(get_question(page, label)).to_have_count(expected_count)
    click_button(page, "No to the rest")
    answer_question(page, "Sex", "Female")
    expect(get_headline(page)).to_contain_text("Check first: Pregnant")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "level", "excluded_drug"),
    [("Drug allergies", "Linezolid", "linezolid"), ("Other medicines", "Efavirenz", "bedaquiline")],
)
def test_selected_allergy_or_medicine_removes_drug(browser, app, question, level, excluded_drug):
    page = open_session(browser, f"{app.url}/patient?setting=own")
    enter_patient(page, 35, "male", 60)
    click_button(page, "No to the rest")
    assert read_prescribed_drugs(page) == BPALM_DRUGS
    answer_question(page, question, "Yes")
    expect(get_headline(page)).to_have_text(f"Check first: {question}")
    toggle_level(page, level)
    expect(get_headline(page)).not_to_contain_text("BPaLM")
    assert excluded_drug not in read_prescribed_drugs(page)
    expect(page.locator(".regimens li").first).to_contain_text("Not eligible")
    expect(page.locator(".regimens li").first).to_contain_text(level, ignore_case=True)
    answer_question(page, question, "No")
    assert read_prescribed_drugs(page) == BPALM_DRUGS


@pytest.mark.slow
def test_regimen_button_applies_to_current_patient_only(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=own&example=treated-before")
    click_button(page, "Plan for: Longer regimen")
    expect(get_headline(page)).to_contain_text("Start a longer regimen")
    expect(page.locator(".answer.today")).to_contain_text("BPaLM is open too")
    click_button(page, "Plan for: BPaLM")
    expect(get_headline(page)).to_have_text("Start BPaLM")
    click_button(page, "Plan for: Longer regimen")
    click_button(page, "New patient")
    click_button(page, "Age 27")
    expect(get_headline(page)).to_have_text("Start BPaLM")
    assert "regimen=" not in page.url


@pytest.mark.slow
@pytest.mark.parametrize("language_code", ["en", "ru"])
@pytest.mark.parametrize(
    ("regimen", "age", "weight", "flq_result", "expected_drug_count"),
    [("nine-month", 6, 18, "Susceptible", 7), ("longer", 16, 40, "Not yet", 5)],
    ids=["nine-month", "longer"],
)
def test_printout_of_longest_plans_fits_two_pages(
    browser, app, language_code, regimen, age, weight, flq_result, expected_drug_count
):
    page = open_session(browser, f"{app.url}/patient?setting=IND&regimen={regimen}", language=language_code)
    with speaking(language_code):
        enter_patient(page, age, "female", weight)
        answer_question(page, _("Not yet"), _(flq_result))
        click_button(page, _("No to the rest"))
        expect(page.locator(".answer.today")).to_have_attribute("data-action", "start")
        drugs = read_prescribed_drugs(page)
        printout = download_file(page, _("Printout"))
    assert len(drugs) == expected_drug_count
    assert f'data-drugs="{";".join(drugs)}"' in printout.decode()
    assert 0 < count_printed_pages(page, printout) <= MAX_PRINTOUT_PAGE_COUNT
