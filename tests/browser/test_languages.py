"""Translation of every page and printout: coverage under a pseudo-locale, and the Russian layout on a phone."""

import re
import string

import pytest
from babel.messages import Catalog
from babel.messages.pofile import write_po
from playwright.sync_api import expect

import tbmodel
from tbmodel import language, xray
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.language import _, speaking
from tbmodel.locales.extraction import extract_messages
from tests.support.browser import driver
from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    PHONE_VIEWPORT,
    click_button,
    download_file,
    fill_field,
    navigate_to,
    open_session,
    select_option,
    upload_file,
    wait_until_idle,
)
from tests.support.browser.layout import assert_safeguards_above, find_clipped_elements, wait_for_charts
from tests.support.environment import EXTERNAL_DATA_DIRECTORY
from tests.support.region_counts import simulate_region_counts
from tests.support.xray_images import encode_image, load_real_image

PSEUDO_LOCALE = "ka"  # Georgian, so that Babel's country and month names are not in Latin script either
LATIN_TO_GEORGIAN = str.maketrans(string.ascii_letters, "".join(map(chr, range(0x10D0, 0x10EA))) * 2)
MARKUP_PATTERN = re.compile(rf"{language.PLACEHOLDER_PATTERN.pattern}|</?\w+>")
# Data values and identifiers, which are not translated.
IDENTIFIER_PATTERN = re.compile(
    r"\S*[\d_]\S*|\S+\.(csv|png|xlsx|tbmodel)\b|tbmodel \S+( \S*--\S+ \S+| \S+\.csv)*|Simulated \d+|\b(lr|nn|rf)-\w+"
    r"|\b(tbmodel|international|moldova|demo|network|auto|numpy|scipy|scikit-learn|mcc|register|Xpert MTB/XDR)\b"
)
GET_VISIBLE_TEXT_SCRIPT = """() => [
        ...document.querySelectorAll('title, body *:not(script, style, [data-testid=stIconMaterial])')]
    .filter(element => element.tagName === 'TITLE'
        || (element.checkVisibility() && getComputedStyle(element).fontSize !== '0px'))
    .filter(element => !element.closest('.preview, .column, .st-key-language, pre, code'))
    .flatMap(element => [
        ...[...element.childNodes].filter(node => node.nodeType === Node.TEXT_NODE).map(node => node.data),
        element.placeholder,
        element.alt,
        element.role === 'combobox' ? element.value : '',
        element.closest('.tb') ? element.ariaLabel : '',
        getComputedStyle(element, '::after').content.replace('none', ''),
    ])
    .filter(Boolean)"""
PAGE_NAMES = ["", "patient", "patient_list", "xray", "policy", "plan", "own_data", "present", "evidence", "validate"]
UPLOAD_BY_PAGE = {
    "patient_list": "list.csv",
    "validate": "register.csv",
    "own_data": "register.csv",
    "xray": "image.png",
}


def pseudo_translate(text):
    """Replace the Latin letters of `text` with Georgian ones, except in placeholders and HTML tags."""
    characters = list(text.translate(LATIN_TO_GEORGIAN))
    for match in MARKUP_PATTERN.finditer(text):
        characters[match.start() : match.end()] = match[0]
    return "".join(characters)


def write_pseudo_catalog(directory):
    """Write a PO file for PSEUDO_LOCALE that translates every extracted message."""
    catalog = Catalog(PSEUDO_LOCALE, fuzzy=False)
    for message in extract_messages():
        if message.pluralizable:
            catalog.add(message.id, tuple(map(pseudo_translate, message.id)))
        elif message.id:
            catalog.add(message.id, pseudo_translate(message.id))
    with (directory / f"{PSEUDO_LOCALE}.po").open("wb") as stream:
        write_po(stream, catalog)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Yield a directory with the files to upload and the pseudo-locale's catalog, and register it for locales."""
    directory = tmp_path_factory.mktemp("language")
    write_pseudo_catalog(directory)
    register = tbmodel.simulate(700, 5, population_seed=1).assign(year=[2023, 2024] * 350)
    register.assign(flq=register.flq.mask(register.index % 4 == 0)).to_csv(directory / "register.csv", index=False)
    patients = register[:20].assign(flq=["R", "S", "", "", ""] * 4, age=[3, 200, 30, 40] * 5, pregnant="yes")
    patients.to_csv(directory / "list.csv", index=False)
    simulate_region_counts(5).to_csv(directory / "counts.csv", index=False)
    if xray.is_installed() and EXTERNAL_DATA_DIRECTORY.is_dir():
        (directory / "image.png").write_bytes(encode_image(load_real_image(EXTERNAL_DATA_DIRECTORY, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(language.LOCALES_ENV_VAR, str(directory))
        yield directory


@pytest.fixture(scope="module")
def server(chromium, input_directory):
    """Serve the app with the pseudo-locale available."""
    with driver.serve_app() as server:
        yield server
        assert "Error" not in server.log, server.log


def open_populated_page(browser, url, page_name, language_code, viewport, input_directory):
    """Open a page with its inputs filled, its files uploaded and every expander open."""
    model_query = "model=moldova&setting=IND" if page_name in ("patient", "policy") else "model=demo&setting=own"
    input_query = "example=treated-before&tests=30&dlm_price=9&flq_price=1&test_price=1"
    page = open_session(browser, f"{url}/{page_name}?language={language_code}&{model_query}&{input_query}", viewport)
    file_name = UPLOAD_BY_PAGE.get(page_name)
    if file_name and (input_directory / file_name).exists():
        upload_file(page, input_directory / file_name)
    for summary in page.locator("summary").all():
        summary.click()
        wait_until_idle(page)
    if page_name == "plan":
        upload_file(page, input_directory / "counts.csv")
    wait_for_charts(page)
    return page


def find_untranslated_words(page):
    """Return the visible words of three or more Latin letters, excluding identifiers and standard column names."""
    text = IDENTIFIER_PATTERN.sub("", " ".join(page.evaluate(GET_VISIBLE_TEXT_SCRIPT)))
    latin_words = set(re.findall("[A-Za-z]{3,}", text))
    return sorted(latin_words - STANDARD_COLUMNS_BY_NAME.keys())


@pytest.mark.slow
@pytest.mark.parametrize("page_name", PAGE_NAMES)
def test_page_and_printouts_have_no_untranslated_text(browser, server, input_directory, page_name):
    page = open_populated_page(browser, server.url, page_name, PSEUDO_LOCALE, LAPTOP_VIEWPORT, input_directory)
    untranslated_words = {page_name: find_untranslated_words(page)}
    for button in page.locator('[class*="st-key-download-"][class*="-html"] button:visible').all():
        with page.expect_download() as download_info:
            button.click()
        printout = page.context.new_page()
        printout.set_content(download_info.value.path().read_text("utf-8"))
        printout.evaluate("document.querySelectorAll('details').forEach(section => section.open = true)")
        expect(printout.locator(".plot:not(:has(.main-svg))")).to_have_count(0)
        untranslated_words[download_info.value.suggested_filename] = find_untranslated_words(printout)
    assert not any(untranslated_words.values()), untranslated_words


@pytest.mark.slow
@pytest.mark.parametrize("page_name", PAGE_NAMES)
def test_page_has_no_clipped_elements_in_russian_on_phone(browser, server, input_directory, page_name):
    page = open_populated_page(browser, server.url, page_name, "ru", PHONE_VIEWPORT, input_directory)
    assert find_clipped_elements(page) == []


def test_advice_does_not_cover_safeguards_in_russian_on_phone(browser, server):
    page = open_session(browser, f"{server.url}/patient?setting=IND&example=first-episode", PHONE_VIEWPORT, "ru")
    assert_safeguards_above(page, ".pinned")
    assert_safeguards_above(page, ".answer.today")


@pytest.mark.slow
def test_language_defaults_to_browser_locale_and_persists_in_url(browser, server):
    page = open_session(browser, f"{server.url}/patient?setting=own&lambda=2.5", language="ro-MD")
    with speaking("ro"):
        fill_field(page, _("Age"), "27,5")
        expect(page.locator(".answer.choice .words")).to_contain_text(_("Keep the FLQ"))
        assert "language=ro" in page.url
        assert "2,5" in page.locator(".meaning").inner_text()
        select_option(page, _("Language"), "Русский")
    with speaking("ru"):
        expect(page.locator(".answer.choice .words")).to_contain_text(_("Keep the FLQ"))
        assert _("Keep the FLQ") in download_file(page, _("Printout")).decode()
        assert page.locator(".translation").is_visible()
        click_button(page, _("New patient"))
        navigate_to(page, "Policy")
        page.reload()
        expect(page.locator("html")).to_have_attribute("lang", "ru")
        select_option(page, _("Language"), "English")
    page.reload()
    expect(page.locator(".answer")).to_contain_text("best supported policy")
