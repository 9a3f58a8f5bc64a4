"""Generator of the manual's screenshots, run by `make screenshots`."""

from pathlib import Path

from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    PHONE_VIEWPORT,
    answer_question,
    click_button,
    fill_field,
    launch_chromium,
    open_session,
    serve_app,
    toggle_expander,
)

OUTPUT_DIRECTORY = Path(__file__).with_name("images")

if __name__ == "__main__":
    with serve_app() as server, launch_chromium() as browser:
        for name, viewport in (("patient", LAPTOP_VIEWPORT | {"height": 740}), ("phone", PHONE_VIEWPORT)):
            page = open_session(browser, f"{server.url}/patient?setting=MDA&lambda=2.5", viewport)
            fill_field(page, "Age", 34)
            fill_field(page, "Weight", 58)
            answer_question(page, "Sex", "Male")
            answer_question(page, "Treated for TB before", "Yes")
            answer_question(page, "RR-TB confirmed", "Yes")
            click_button(page, "No to the rest")
            page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
            page.screenshot(path=OUTPUT_DIRECTORY / f"{name}.png")
        page = open_session(
            browser, f"{server.url}/policy?setting=189/674&lambda=2.5", LAPTOP_VIEWPORT | {"height": 1200}
        )
        toggle_expander(page, "Where the model helps")
        page.screenshot(path=OUTPUT_DIRECTORY / "policy.png")
        page = open_session(browser, f"{server.url}/plan?model=demo&setting=own&lambda=3&caseload=500&tests=120")
        page.wait_for_timeout(500)
        page.screenshot(path=OUTPUT_DIRECTORY / "plan.png")
