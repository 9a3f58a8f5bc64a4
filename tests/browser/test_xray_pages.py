"""The X-ray page and the reader study."""

import pytest
from playwright.sync_api import expect

from tbmodel.api.readers import report
from tests.support.browser.driver import (
    PHONE_VIEWPORT,
    answer_question,
    click_button,
    fill_field,
    find_free_port,
    open_session,
    serve_app,
    upload_file,
)
from tests.support.environment import require_xray_extra
from tests.support.xray_images import encode_dicom, encode_image, load_real_image, write_real_manifest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def xray_api():
    """Return `tbmodel.api.xray`, or skip if the X-ray extra is not installed."""
    require_xray_extra()
    from tbmodel.api import xray

    return xray


def test_xray_page_scores_image_and_rejects_inverted_image(xray_api, data_directory, browser, app, tmp_path):
    (tmp_path / "image.dcm").write_bytes(encode_dicom(load_real_image(data_directory)))
    (tmp_path / "negative.png").write_bytes(encode_image(1 - load_real_image(data_directory)))
    page = open_session(browser, f"{app.url}/xray")
    upload_file(page, tmp_path / "image.dcm")
    expected = xray_api.predict(tmp_path / "image.dcm", prevalence=2.5).iloc[0]
    assert float(page.locator(".risk").get_attribute("data-score")) == pytest.approx(expected.score, abs=1e-2)
    assert "%" not in page.locator(".answer").inner_text()
    fill_field(page, "TB among the patients", "2,5")
    displayed_probability = float(page.locator("[data-probability]").get_attribute("data-probability"))
    assert displayed_probability == pytest.approx(expected.probability, abs=1e-4)
    page.get_by_role("slider", name="Heat map opacity").press("End")
    expect(page.locator("img.heat")).to_have_css("opacity", "1")
    assert "SECRET" not in page.content()
    assert "For research only" in page.content()
    upload_file(page, tmp_path / "negative.png")
    expect(page.locator(".notice.stop")).to_contain_text("a negative")
    expect(page.locator(".risk")).to_have_count(0)
    expect(page.get_by_role("link", name="Reader study")).to_have_count(0)


def test_reader_study_preserves_answers_across_server_restart(xray_api, data_directory, browser, tmp_path):
    study_directory = tmp_path / "study"
    port = find_free_port()
    received_frames = []
    manifest_path = write_real_manifest(data_directory, tmp_path / "cases.csv", 4, age=[20, 30, 40, 50])
    access_codes = xray_api.setup_readers(manifest_path, study_directory, 2).code
    diagnoses = ("TB", "Not TB")  # one per reader

    def sign_in(url, access_code):
        page = browser.new_context(viewport=PHONE_VIEWPORT).new_page()
        page.on("websocket", lambda websocket: websocket.on("framereceived", received_frames.append))
        page.goto(url)
        page.get_by_label("Your access code", exact=True).fill(access_code)
        click_button(page, "Start or go on")
        return page

    def submit_diagnosis(page, case_number, diagnosis):
        """Submit `diagnosis` for the current case, and return whether the model's output was displayed."""
        expect(page.get_by_role("heading", name=f"Case {case_number} of 4")).to_be_visible()
        is_assisted = "The model says" in page.locator(".answer").inner_text()
        assert page.locator("img.heat").count() == (1 if is_assisted else 0)
        answer_question(page, "Your diagnosis", diagnosis)
        click_button(page, "Save and go on")
        expect(page.get_by_role("heading")).to_be_in_viewport()
        return is_assisted

    with serve_app("--reader-study", study_directory, port=port) as server:  # killed on exit, with no clean shutdown
        pages = [sign_in(server.url, access_code) for access_code in access_codes]
        second_tab = sign_in(server.url, access_codes[0])
        assisted_flags = [
            submit_diagnosis(page, 1, diagnosis) for page, diagnosis in zip(pages, diagnoses, strict=True)
        ]
        submit_diagnosis(second_tab, 1, "Not TB")
        expect(second_tab.get_by_role("alert").first).to_contain_text('already answered "TB" in another tab')
    for page in (second_tab, pages[1]):
        page.close()
    with serve_app("--reader-study", study_directory, port=port) as server:
        expect(pages[0].locator(".notice")).to_contain_text("enter your code again", timeout=60_000)
        for access_code, diagnosis in zip(access_codes, diagnoses, strict=True):
            page = sign_in(server.url, access_code)
            assisted_flags += [submit_diagnosis(page, case_number, diagnosis) for case_number in (2, 3, 4)]
            expect(page.get_by_role("heading", name="All cases are read")).to_be_visible()

    results = report(study_directory)
    traffic = b"".join(received_frames)
    assert assisted_flags.count(True) == 4
    assert b"data:image/jpeg" in traffic
    assert b"CHNCXR" not in traffic  # the prefix of the source images' file names
    assert results.answers.groupby("reader").answer.sum().tolist() == [4, 0]
    assert results.unanswered_count == 0
