"""Browser benchmark of latency from a λ key press to the updated headline, by page and bundle, against a baseline."""

import statistics
import sys
from pathlib import Path

import tbmodel
from tests.support.browser.driver import (
    click_button,
    get_slider,
    launch_chromium,
    open_session,
    serve_app,
    upload_file,
    wait_until_idle,
)

KEY_PRESS_COUNT = 16
BASELINE_COMMAND = (
    *(sys.executable, "-m", "streamlit", "run", str(Path(__file__).with_name("bare_app.py").resolve())),
    *("--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false"),
    "--server.port",
)
# A faster baseline: the same app without the garbage collection that Streamlit runs after every script.
TUNED_BASELINE_COMMAND = (
    *BASELINE_COMMAND[:-1],
    "--runner.postScriptGC=false",
    "--server.fileWatcherType=none",
    "--server.port",
)
LATENCY_PROBE_SCRIPT = """() => {
    const getTradeOff = () => document.querySelector('[data-lambda]')?.dataset.lambda;
    const initialTradeOff = getTradeOff();
    window.latencyPromise = new Promise(resolve => addEventListener('keydown', () => {
        const startTime = performance.now();
        const observer = new MutationObserver(() => {
            if (getTradeOff() && getTradeOff() !== initialTradeOff) {
                observer.disconnect();
                resolve(performance.now() - startTime);
            }
        });
        observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    }, { once: true, capture: true }));
}"""


def measure_key_latency(page, key: str) -> float:
    """Press `key` on the λ slider, and return the milliseconds until the page displays the new λ."""
    page.evaluate(LATENCY_PROBE_SCRIPT)
    get_slider(page).press(key)
    return page.evaluate("window.latencyPromise")


def measure_median_latency(page) -> float:
    """Return the median key latency in milliseconds, excluding two warm-up presses, and close the page."""
    latencies = []
    for press_index in range(KEY_PRESS_COUNT):
        latencies.append(measure_key_latency(page, "ArrowRight" if press_index % 4 else "ArrowLeft"))
        page.wait_for_timeout(200)  # sets the rate of key presses
    page.context.close()
    return statistics.median(latencies[2:])


def train_tree_bundles(output_directory: Path) -> None:
    """Train the scorer types that no shipped bundle has: a random forest and boosted trees."""
    training_options = {"bootstraps": 20, "cv_repeats": 1}
    tbmodel.train(tbmodel.simulate(540, 9003), output_directory / "forest", pipeline="rf-pi", **training_options)
    large_register = tbmodel.simulate(4000, 9004)
    boosted_bundle = tbmodel.train(
        large_register.assign(
            flq=large_register.flq.mask(large_register.age.between(35, 45) & (large_register.sex == "male"), "S")
        ),
        output_directory / "boosted",
        **training_options,
    )
    assert boosted_bundle.model.scorer.kind == "boosted"


def open_page(browser, url: str, page_name: str, upload_path: Path):
    """Open `url`, and enter the input that the page needs before it displays the λ slider."""
    page = open_session(browser, url)
    if page_name == "patient":
        click_button(page, "Age 27")
    elif page_name in ("patient_list", "validate"):
        upload_file(page, upload_path)
        get_slider(page).wait_for()
        wait_until_idle(page)
    return page


def main() -> None:
    shipped_models = ("international", "moldova", "demo", "demo-network")
    models = (*shipped_models, "forest", "boosted")
    with launch_chromium() as browser:
        output_directory = Path.cwd()
        train_tree_bundles(output_directory)
        tbmodel.simulate(540, 9005).to_csv(output_directory / "validate.csv", index=False)
        tbmodel.simulate(100, 9005).drop(columns="flq").to_csv(output_directory / "patient_list.csv", index=False)
        options = [argument for model in (*shipped_models, output_directory) for argument in ("--models", model)]
        with (
            serve_app(*options) as app,
            serve_app(command=BASELINE_COMMAND) as baseline_app,
            serve_app(command=TUNED_BASELINE_COMMAND) as tuned_app,
        ):
            for page_name in ("patient", "policy", "present", "patient_list", "validate"):
                baseline_ms, tuned_ms = (
                    measure_median_latency(open_session(browser, server.url)) for server in (baseline_app, tuned_app)
                )
                urls = {model: f"{app.url}/{page_name}?model={model}&setting=MDA" for model in models}
                latencies = {
                    model: measure_median_latency(
                        open_page(browser, url, page_name, output_directory / f"{page_name}.csv")
                    )
                    for model, url in urls.items()
                }
                ratios = [
                    f"{model} {latency / baseline_ms:.2f} {latency / tuned_ms:.2f}"
                    for model, latency in latencies.items()
                ]
                print(
                    f"{page_name}: bare {baseline_ms:.0f} ms, tuned {tuned_ms:.0f} ms; ratios to each:",
                    ", ".join(ratios),
                    flush=True,
                )
