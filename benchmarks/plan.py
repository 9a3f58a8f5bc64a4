"""Benchmark of `plan` on 7, 70 and 700 simulated regions: command, Python function, and page latency for λ and N."""

import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tbmodel
from benchmarks.measure import SEED, Measurement, print_command_and_call_rows, print_header, print_row
from benchmarks.pages import time_until_visible
from tests.support.browser.driver import (
    get_slider,
    launch_chromium,
    open_session,
    serve_app,
    toggle_expander,
    upload_file,
)
from tests.support.region_counts import simulate_region_counts

REGION_COUNTS = (7, 70, 700)
SECTION_TITLES = ("By region", "Whom to test", "Tests against", "The order", "How sure")


def expand_counts_to_register(counts: pd.DataFrame) -> pd.DataFrame:
    """Return a simulated register whose totals by region and year equal `counts`."""
    rows = counts.loc[counts.index.repeat(counts.notified)]
    index_in_group = rows.groupby(level=0).cumcount()
    flq = np.select([index_in_group < rows.resistant, index_in_group < rows.tested], ["R", "S"], "")
    return tbmodel.simulate(len(rows), SEED).assign(district=rows.region.values, year=rows.year.values, flq=flq)


def measure_input_latencies(page) -> tuple[Measurement, Measurement]:
    """Return the median time from a key press until the page is updated and idle, for λ and for the test count."""
    test_count_field = page.get_by_role("textbox", name="Rapid FLQ tests")
    slider_seconds = []
    field_seconds = []
    for _ in range(7):
        next_trade_off = float(page.locator(".answer").get_attribute("data-lambda")) + 0.1
        slider_seconds.append(
            time_until_visible(
                page, lambda: get_slider(page).press("ArrowRight"), f".answer[data-lambda='{next_trade_off:.3g}']"
            )
        )
        test_count = 20 + round(next_trade_off * 10)
        test_count_field.fill(str(test_count))
        field_seconds.append(
            time_until_visible(page, lambda: test_count_field.press("Enter"), f"text=Tests used: {test_count}.")
        )
        time.sleep(0.4)  # sets the rate of input
    return Measurement(statistics.median(slider_seconds), 0), Measurement(statistics.median(field_seconds), 0)


def main() -> None:
    for region_count in REGION_COUNTS:
        counts = simulate_region_counts(region_count, SEED)
        counts.to_csv(f"counts{region_count}.csv", index=False)
        tbmodel.train(expand_counts_to_register(counts), f"models/{region_count}", bootstraps=10)
    print_header()
    arguments = "models/{n} --tests 50 --json"
    expression = "tbmodel.plan('models/{n}', tests=50)"
    print_command_and_call_rows("plan", "7, 70, 700 regions", REGION_COUNTS, arguments, expression)
    with launch_chromium() as browser, serve_app("--models", Path("models").resolve(), "--setting", "own") as app:
        for source in ("a bundle", "a table"):
            measurements = []
            for region_count in REGION_COUNTS:
                page = open_session(browser, f"{app.url}/plan?model={region_count}")
                if source == "a table":
                    toggle_expander(page, "Your regions")
                    upload_file(page, f"counts{region_count}.csv")
                collapsed_measurements = measure_input_latencies(page)
                for title in SECTION_TITLES:
                    toggle_expander(page, title)
                measurements.append((*collapsed_measurements, *measure_input_latencies(page)))
                page.context.close()
            titles = ("λ", "N", "λ, all five sections open", "N, all five sections open")
            for title, row in zip(titles, zip(*measurements, strict=True), strict=True):
                print_row(f"Plan answers {title}", "page", f"regions from {source}", row)
