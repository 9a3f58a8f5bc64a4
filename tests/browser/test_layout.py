"""Layout and accessibility at laptop and phone widths."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import tbmodel
from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    PHONE_VIEWPORT,
    click_button,
    fill_field,
    open_session,
    upload_file,
    wait_until_idle,
)
from tests.support.browser.layout import assert_safeguards_above, find_clipped_elements, wait_for_charts

SWIPE_STEP_COUNT = 10
# An ignored swipe has no observable effect, so the test allows this long for an unintended change to appear.
SWIPE_RESPONSE_MS = 400


def find_serious_violations(page):
    """Return the rule ID and first element of each serious or critical accessibility violation that axe reports."""
    violations = Axe().run(page, context=".tb").response["violations"]
    return [
        (violation["id"], violation["nodes"][0]["html"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


def swipe_slider(page, x_offset, delta_x, delta_y):
    """Swipe from `x_offset` pixels right of the slider thumb's left edge, and return the resulting trade-off."""
    thumb_bounds = page.get_by_test_id("stSliderThumbValue").locator("..").bounding_box()
    start_x = thumb_bounds["x"] + x_offset
    start_y = thumb_bounds["y"] + 6
    cdp_session = page.context.new_cdp_session(page)
    for step in range(SWIPE_STEP_COUNT + 1):
        fraction = step / SWIPE_STEP_COUNT
        point = {"x": start_x + delta_x * fraction, "y": start_y + delta_y * fraction}
        event_type = "touchStart" if step == 0 else "touchMove"
        cdp_session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [point]})
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_timeout(SWIPE_RESPONSE_MS)
    wait_until_idle(page)
    return float(page.locator(".answer.choice").get_attribute("data-lambda"))


@pytest.mark.slow
@pytest.mark.parametrize("page_name", ["", "patient", "policy", "plan", "evidence", "present", "own_data"])
def test_page_has_no_clipped_elements_or_serious_accessibility_violations(browser, app, page_name, tmp_path):
    page = open_session(browser, f"{app.url}/{page_name}?model=demo&setting=own")
    if page_name == "patient":
        click_button(page, "Age 27")
    if page_name == "own_data":
        register = tbmodel.simulate(300, 1)[["id", "age", "flq"]].assign(Room=7)
        register.to_csv(tmp_path / "register.csv", index=False)
        upload_file(page, tmp_path / "register.csv")
    for summary in page.locator("summary").all():
        summary.click()
        wait_until_idle(page)
    for viewport in (LAPTOP_VIEWPORT, PHONE_VIEWPORT):
        page.set_viewport_size(viewport)
        wait_until_idle(page)
        wait_for_charts(page)
        assert find_clipped_elements(page) == []
        expect(page.locator(".simulated").first).to_have_text("simulated patients: not for care")
        assert find_serious_violations(page) == []


@pytest.mark.parametrize("viewport", [LAPTOP_VIEWPORT, PHONE_VIEWPORT], ids=["laptop", "phone"])
def test_advice_risk_and_slider_are_visible_without_scrolling(browser, app, viewport):
    page = open_session(browser, f"{app.url}/?model=demo", viewport)
    click_button(page, "Age 27")
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
    for element in (
        page.locator(".answer.today .words"),
        page.locator(".answer.choice .words"),
        page.locator(".risk"),
        page.locator(".scale"),
        page.locator(".scale").get_by_text("p* ="),
        page.get_by_test_id("stSlider"),
        page.locator(".meaning"),
    ):
        expect(element).to_be_in_viewport(ratio=0.99)


def test_phone_layout_shows_safeguards_and_slider_ignores_vertical_swipe(browser, app):
    page = open_session(browser, f"{app.url}/patient?setting=IND", PHONE_VIEWPORT)
    fill_field(page, "Age", 60)
    assert_safeguards_above(page, ".st-key-answer")
    assert swipe_slider(page, x_offset=120, delta_x=0, delta_y=-150) == 2
    assert swipe_slider(page, x_offset=6, delta_x=90, delta_y=0) > 4
    expect(page.locator(".meaning .warn")).to_have_text("The slider has left the starting value of 2.")
