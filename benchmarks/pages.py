"""Browser benchmark of every page at three input sizes, and of a cold start against a baseline app."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import tbmodel
from benchmarks.measure import (
    DATA_DIRECTORY,
    PATIENT_COUNTS,
    SEED,
    Measurement,
    monitor_memory,
    print_header,
    print_row,
)
from benchmarks.slider import BASELINE_COMMAND, TUNED_BASELINE_COMMAND
from tbmodel.api import xray
from tests.support.browser.driver import (
    answer_question,
    click_button,
    launch_chromium,
    open_session,
    serve_app,
    wait_until_idle,
)
from tests.support.xray_images import encode_dicom, load_real_image, write_real_manifest

REPEAT_COUNT = 3


def time_until_visible(page, action: Callable[[], object], selector: str) -> float:
    """Return the seconds from calling `action` until `selector` is visible and the page is idle."""
    start_time = time.perf_counter()
    action()
    page.locator(selector).first.wait_for()
    visible_seconds = time.perf_counter() - start_time
    visible_timestamp_ms = page.evaluate("performance.now()")
    wait_until_idle(page)
    return visible_seconds + (page.evaluate("window.idleSince") - visible_timestamp_ms) / 1000


def time_page_load(browser, url: str, selector: str = ".tb:visible") -> float:
    """Return the seconds to load `url` in a new session."""
    with browser.new_page() as page:
        return time_until_visible(page, lambda: page.goto(url), selector)


def time_patient_entry(browser, url: str) -> float:
    """Return the seconds from submitting an age until the risk is displayed."""
    page = open_session(browser, url)
    with page.context:
        age_field = page.get_by_role("textbox", name="Age (years)")
        age_field.fill("40")
        return time_until_visible(page, lambda: age_field.press("Enter"), ".risk")


def time_upload(browser, url: str, file_name: str, selector: str) -> float:
    """Return the seconds from uploading `file_name` until `selector` is visible."""
    page = open_session(browser, url)
    with page.context:
        return time_until_visible(
            page, lambda: page.locator("input[type=file]").first.set_input_files(file_name), selector
        )


def measure_median(server, time_action: Callable[[], float]) -> Measurement:
    """Return the median of `REPEAT_COUNT` calls of `time_action`, with the peak memory of `server`."""
    with monitor_memory(server.process.pid) as memory_samples:
        return Measurement(statistics.median(time_action() for _ in range(REPEAT_COUNT)), max(memory_samples))


def time_cold_start(browser, **server_options) -> float:
    """Return the seconds from starting a server until its first page is visible."""
    start_time = time.perf_counter()
    with browser.new_page() as page, serve_app(**server_options) as server:
        page.goto(server.url)
        page.locator(".tb:visible").first.wait_for()
        return time.perf_counter() - start_time


def benchmark_regimen_pages(browser) -> None:
    """Measure loading, patient entry and uploads on the regimen pages, for each of `PATIENT_COUNTS`."""
    for size in PATIENT_COUNTS:
        tbmodel.train(tbmodel.simulate(size, SEED), f"models/{size}")
        register = tbmodel.simulate(size, SEED + 2, population_seed=SEED)
        register.to_csv(f"validate{size}.csv", index=False)
        register.drop(columns="flq").to_csv(f"patient_list{size}.csv", index=False)
    with serve_app("--models", Path("models").resolve(), "--setting", "own") as app:

        def print_page_row(title: str, time_action: Callable[[str, int], float], page_name: str) -> None:
            measurements = (
                measure_median(app, partial(time_action, f"{app.url}/{page_name}?model={size}", size))
                for size in PATIENT_COUNTS
            )
            print_row(title, "page", "patients", measurements)

        for page_name in ("", "patient", "policy", "plan", "evidence", "present"):
            print_page_row(
                f"Open {page_name.title() or 'Start'}", lambda url, _: time_page_load(browser, url), page_name
            )
        print_page_row(
            "Open Patient in Russian", lambda url, _: time_page_load(browser, f"{url}&language=ru"), "patient"
        )
        print_page_row("Enter a patient", lambda url, _: time_patient_entry(browser, url), "patient")
        print_page_row(
            "Upload a list",
            lambda url, size: time_upload(browser, url, f"patient_list{size}.csv", ".tiles"),
            "patient_list",
        )
        print_page_row(
            "Upload to Validate",
            lambda url, size: time_upload(browser, url, f"validate{size}.csv", ".answer"),
            "validate",
        )


def benchmark_xray_page(browser) -> None:
    """Measure the first load of the X-ray page, and DICOM uploads of three sizes."""
    side_lengths = (512, 1700, 5400)
    for side_length in side_lengths:
        Path(f"{side_length}.dcm").write_bytes(
            encode_dicom(
                np.asarray(Image.fromarray(load_real_image(DATA_DIRECTORY)).resize((side_length, side_length))).clip(
                    0, 1
                )
            )
        )
    with serve_app() as app:
        with monitor_memory(app.process.pid) as memory_samples:
            load_seconds = time_page_load(browser, f"{app.url}/xray", "[data-testid=stFileUploader]")
        print_row("Open X-ray, the first time", "page", "", [Measurement(load_seconds, max(memory_samples))])
        measurements = (
            measure_median(app, partial(time_upload, browser, f"{app.url}/xray", f"{side_length}.dcm", ".heat"))
            for side_length in side_lengths
        )
        print_row("Upload an X-ray", "page", "DICOM of 0.5, 6, 58 MB", measurements)


def measure_reader_case(browser, case_count: int) -> Measurement:
    """Measure the time from saving a diagnosis to the next case, in a reader study of `case_count` cases."""
    directory = Path(f"cases{case_count}").resolve()
    directory.mkdir()
    access_code = xray.setup_readers(
        write_real_manifest(DATA_DIRECTORY, directory / "cases.csv", case_count), directory / "study", 13
    ).code[0]
    with serve_app("--reader-study", directory / "study") as app:
        page = open_session(browser, app.url)
        case_numbers = iter(range(2, case_count))
        page.get_by_label("Your access code", exact=True).fill(access_code)
        click_button(page, "Start or go on")

        def time_submission() -> float:
            answer_question(page, "Your diagnosis", "TB")
            button = page.get_by_role("button", name="Save and go on")
            return time_until_visible(page, button.click, f"h2:has-text('Case {next(case_numbers)} of')")

        with page.context:
            return measure_median(app, time_submission)


def main() -> None:
    with launch_chromium() as browser:
        start_seconds = [
            [
                time_cold_start(browser, **server_options)
                for server_options in ({}, {"command": BASELINE_COMMAND}, {"command": TUNED_BASELINE_COMMAND})
            ]
            for _ in range(5)
        ]
        app_seconds, baseline_seconds, tuned_seconds = np.median(start_seconds, axis=0)
        print(
            f"Cold start to the first page: {app_seconds:.2f} s; "
            f"{app_seconds / baseline_seconds:.2f} of bare, {app_seconds / tuned_seconds:.2f} of tuned"
        )
        print_header()
        benchmark_regimen_pages(browser)
        benchmark_xray_page(browser)
        print_row(
            "A reader's next case",
            "page",
            "6, 30, 300 cases",
            (measure_reader_case(browser, size) for size in (6, 30, 300)),
        )
