"""Consistency of the page, the URL and the downloads: regression tests and a short random walk."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    click_button,
    download_file,
    fill_field,
    navigate_to,
    open_session,
    toggle_expander,
    wait_until_idle,
)
from tests.support.browser.layout import assert_safeguards_above
from tests.support.browser.random_walk import RandomWalk
from tests.support.browser.walk_constants import PAGE_TITLES


@pytest.mark.slow
def test_short_random_walk_matches_expected_state(browser, tmp_path):
    page_names = [name for name in PAGE_TITLES if name != "xray"]
    action_counts = RandomWalk(browser, tmp_path, 3, LAPTOP_VIEWPORT, page_names).run(40)
    assert {"move_slider", "edit_input", "download_file", "change_page", "navigate_back"} <= set(action_counts)


@pytest.mark.slow
def test_navigation_preserves_query_params_and_adds_one_history_entry(browser, app):
    page = open_session(browser, f"{app.url}/policy?model=demo-network&setting=IND&lambda=3&rule=optimism-corrected")
    initial_url = page.url
    history_length = page.evaluate("history.length")
    navigate_to(page, "Evidence")
    assert b"nn-pi" in download_file(page, "Model card")
    assert page.evaluate("history.length") == history_length + 1
    page.go_back()
    wait_until_idle(page)
    assert page.url == initial_url
    navigate_to(page, "Plan")
    toggle_expander(page, "Tests against")
    fill_field(page, "Price of a DLM", "1,200")
    expect(page.get_by_role("alert")).to_contain_text("could be a decimal or a number of thousands")
    expect(page.get_by_test_id("stDownloadButton")).to_have_count(0)
    fill_field(page, "Price of a DLM", "1200")
    expect(page.locator(".answer")).to_have_attribute("data-lambda", "3")


def test_pinned_advice_does_not_cover_safeguards_on_small_phone(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=IND", {"width": 360, "height": 640})
    fill_field(page, "Age", 40)
    expect(page.locator(".pinned")).to_be_in_viewport(ratio=0.99)
    assert_safeguards_above(page, ".pinned")
    click_button(page, "New patient")
    expect(page.locator(".pinned")).to_have_count(0)


def test_late_run_of_the_page_that_back_has_left_adds_no_history_entry(browser, app):
    page = open_session(browser, f"{app.url}/policy?setting=IND")
    navigate_to(page, "Evidence")
    page.go_back()
    page.evaluate(
        "history.pushState({}, '', '/evidence')"
    )  # what Streamlit calls when that run's first message arrives
    assert "/policy" in page.url
    wait_until_idle(page)
    navigate_to(page, "Plan")
    assert "/plan" in page.url
