"""Browser benchmark of training from an export, and of λ latency in other sessions during training."""

import time
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import tbmodel
from benchmarks.measure import SEED
from benchmarks.slider import measure_key_latency
from tests.support.browser.driver import launch_chromium, open_session, serve_app
from tests.support.browser.training_workflow import start_training, train_from_export
from tests.support.exports import write_russian_export

CONCURRENT_SESSION_COUNT = 4
MAX_KEY_PRESSES = 200


def main() -> None:
    export_path = Path("export.xlsx").resolve()
    write_russian_export(export_path, 3000, SEED)
    large_register_path = Path("large.csv").resolve()
    tbmodel.simulate(50_000, SEED).to_csv(large_register_path, index=False)
    with launch_chromium() as browser, serve_app() as app:
        page = open_session(browser, f"{app.url}/own_data")
        start_time = time.perf_counter()
        click_count = train_from_export(page, export_path)
        print(f"3,000 patients: {click_count} clicks, {time.perf_counter() - start_time:.0f} s", flush=True)

        policy_url = f"{app.url}/policy?model=demo&setting=own"
        policy_pages = [open_session(browser, policy_url) for _ in range(CONCURRENT_SESSION_COUNT)]
        training_page = open_session(browser, f"{app.url}/own_data")
        start_training(training_page, large_register_path)
        progress_bar = training_page.get_by_test_id("stProgress")
        expect(progress_bar).to_be_visible()
        latencies = []
        while len(latencies) < MAX_KEY_PRESSES and progress_bar.is_visible():
            policy_page = policy_pages[len(latencies) % CONCURRENT_SESSION_COUNT]
            latencies.append(measure_key_latency(policy_page, "ArrowRight"))
            policy_page.wait_for_timeout(100)  # sets the rate of key presses
        median, percentile_95 = np.percentile(latencies, [50, 95])
        print(f"While 50,000 train: {len(latencies)} moves; median {median:.0f} ms, 95% within {percentile_95:.0f} ms")
