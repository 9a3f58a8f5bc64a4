"""The review of a patient list's unread text, in a browser."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser.driver import (
    LAPTOP_VIEWPORT,
    PHONE_VIEWPORT,
    click_button,
    download_file,
    open_session,
    serve_app,
    upload_file,
    wait_until_idle,
)
from tests.support.predictions import format_outcomes

CLEAR_ALL_LABEL = "I have read them: clear all ordinary texts"


def upload_notes(page, path, notes):
    pd.DataFrame({"id": [f"P-{index}" for index in range(len(notes))], "age": 60, "Notes": notes}).to_csv(
        path, index=False
    )
    upload_file(page, path)


def download_outcomes(page):
    return format_outcomes(pd.read_csv(io.BytesIO(download_file(page, "CSV"))))


@pytest.mark.slow
@pytest.mark.parametrize("viewport", [LAPTOP_VIEWPORT, PHONE_VIEWPORT], ids=["laptop", "phone"])
def test_review_releases_only_the_texts_that_were_decided(browser, tmp_path, viewport):
    with serve_app() as server:
        page = open_session(browser, f"{server.url}/patient_list?model=moldova&setting=own&lambda=2", viewport)
        upload_notes(page, tmp_path / "first.csv", ["called twice", "<b>moved</b>", "Levo R", ""])
        expect(page.locator(".review-texts span")).to_have_text(["Levo R", "called twice", "<b>moved</b>"])
        assert download_outcomes(page) == "review review review model"

        click_button(page, CLEAR_ALL_LABEL)
        assert download_outcomes(page) == "model model review model"

        page.locator(".st-key-review-item-0-0").get_by_text("FLQ resistant").click()
        wait_until_idle(page)
        expect(page.get_by_text("Text to review")).to_have_count(0)
        assert download_outcomes(page) == "model model DLM model"

        upload_notes(page, tmp_path / "second.csv", ["called twice", "Levofloxacin RESISTANT on LPA"])
        assert download_outcomes(page) == "model review"
        assert "Levo" not in server.log + page.url
