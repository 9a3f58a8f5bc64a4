"""A seeded random walk over every page. After each step, the page must match `ExpectedState`.

Run a long walk with: python -m tests.support.browser.random_walk STEPS SEED [phone] [language=CODE]
"""

import random
import re
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import expect

import tbmodel
from tbmodel import xray
from tbmodel.language import ENGLISH, speaking
from tests.support.browser import driver
from tests.support.browser.expected_state import ExpectedState
from tests.support.browser.proxy import Proxy
from tests.support.browser.walk_actions import WalkActions
from tests.support.browser.walk_assertions import wait_for_expected_state
from tests.support.browser.walk_constants import (
    BANNER_SELECTOR,
    EXPANDER_SELECTOR,
    OVERSIZED_FILE_NAME,
    PAGE_TITLES,
    PAGES_WITH_UPLOAD,
    SNAPSHOT_SCRIPT,
)
from tests.support.environment import EXTERNAL_DATA_DIRECTORY
from tests.support.xray_images import encode_image, load_real_image


def write_upload_files(directory):
    """Write two files for each page that takes an upload, and one file that exceeds the size limit."""
    for seed, patient_count in ((1, 30), (2, 45)):
        patients = tbmodel.simulate(patient_count, seed).drop(columns="flq")
        patients.to_csv(directory / f"patient_list{seed}.csv", index=False)
        register = tbmodel.simulate(500, 20 + seed, population_seed=1, prevalence=0.2 * seed)
        register.to_csv(directory / f"validate{seed}.csv", index=False)
        if EXTERNAL_DATA_DIRECTORY.is_dir():
            image = load_real_image(EXTERNAL_DATA_DIRECTORY, seed)
            (directory / f"xray{seed}.png").write_bytes(encode_image(image))
    with (directory / OVERSIZED_FILE_NAME).open("wb") as stream:
        stream.truncate(70_000_000)


class RandomWalk:
    """One browser session, with a dedicated server and proxy, that performs weighted random actions."""

    def __init__(self, browser, directory, seed, viewport, page_names=PAGE_TITLES, language=ENGLISH):
        if not (xray.is_installed() and EXTERNAL_DATA_DIRECTORY.is_dir()):
            page_names = [name for name in page_names if name != "xray"]
        self.rng = random.Random(seed)
        self.directory = directory
        self.state = ExpectedState(language)
        self.step_descriptions = []
        self.action_counts = Counter()
        self.logs = []
        write_upload_files(directory)
        self.server_stack = ExitStack()
        self.server = self.server_stack.enter_context(driver.serve_app())
        self.proxy = Proxy(self.server.port)
        self.page = driver.open_session(browser, f"{self.proxy.url}/patient", viewport, language)
        self.page.on("pageerror", lambda error: self.logs.append(f"Error in the browser: {error}"))
        self.actions = WalkActions(self.page, self.state, self.rng, self.proxy, page_names, directory)

    def run(self, step_count, required_actions=frozenset()):
        """Perform `step_count` actions, stop the server, and return the count of each action by method name.

        The walk continues for up to `2 * step_count` steps until all `required_actions` have occurred.
        On failure it saves `failed.png` in `directory`.
        """
        try:
            with speaking(self.state.language):
                for step_index in range(2 * step_count):
                    if step_index >= step_count and required_actions <= self.action_counts.keys():
                        break
                    self._run_step()
            log = "".join([*self.logs, self.server.log])
            error_lines = re.findall(r".*(?:Error|Traceback).*", log)
            assert not error_lines, error_lines
        except Exception as error:
            error.add_note(f"Step {len(self.step_descriptions)}, after {self.step_descriptions[-8:]}\n{self.state}")
            self.page.screenshot(path=self.directory / "failed.png")
            raise
        finally:
            self.server_stack.close()
            self.proxy.close()
        return self.action_counts

    def _run_step(self):
        weights = self._get_action_weights()
        [action] = self.rng.choices(list(weights), list(weights.values()))
        self.step_descriptions.append(f"{action.__name__} on /{self.state.page_name}")
        self.action_counts[action.__name__] += 1
        action()
        wait_for_expected_state(self.page, self.state)

    def _get_action_weights(self):
        """Return the sampling weight of each action that is available on the current page."""
        actions = self.actions
        state = self.state
        page_name = state.page_name
        snapshot = self.page.evaluate(SNAPSHOT_SCRIPT)
        has_slider = bool(snapshot["sliderValue"])
        has_result = bool(snapshot["headlines"])
        has_inputs = bool(actions.get_input_names())
        has_upload = page_name in state.uploads
        candidates = [  # action, weight, availability
            (actions.change_page, 5, True),
            (actions.navigate_back, 2, len(state.page_history) > 1),
            (actions.reload_page, 0.5, True),
            (actions.drop_connection, 0.4, True),
            (self.restart_server, 0.1, True),
            (actions.move_slider, 4, has_slider),
            (actions.select_option, 3 if state.effective_setting else 9, page_name not in ("", "xray", "own_data")),
            (actions.toggle_expander, 2, self.page.locator(EXPANDER_SELECTOR).count() > 0),
            (actions.edit_input, 6, has_inputs),
            (actions.edit_input_and_change_page, 1, has_inputs),
            (actions.stall_connection, 1.2, has_result and (has_inputs or has_slider)),
            (actions.change_patient, 1.5, page_name in ("", "patient")),
            (actions.select_presented_example, 3, page_name == "present"),
            (actions.upload_file, 2 if has_upload else 12, page_name in PAGES_WITH_UPLOAD),
            (actions.upload_oversized_file, 0.7, has_upload and has_result),
            (actions.remove_file, 0.3, has_upload),
            (actions.download_file, 3, bool(actions.get_download_labels())),
        ]
        return {action: weight for action, weight, is_available in candidates if is_available}

    def restart_server(self):
        """Restart the server on the same port, and assert that the banner appears only if user data was lost."""
        had_user_data = bool(self.state.is_patient_edited or self.state.uploads)
        self.logs.append(self.server.log)
        self.server_stack.close()
        self.server = self.server_stack.enter_context(driver.serve_app(port=self.server.port))
        self.state.reset_session()
        wait_for_expected_state(self.page, self.state)
        banner = self.page.locator(BANNER_SELECTOR)
        if had_user_data:
            expect(banner).to_have_attribute("data-message", "lost")
            banner.locator("button").click()
        expect(banner).to_be_hidden()


def main():
    """Run one walk from the command line, and print its directory and action counts."""
    step_count, seed, *options = sys.argv[1:]
    viewport = driver.PHONE_VIEWPORT if "phone" in options else driver.LAPTOP_VIEWPORT
    language = ENGLISH
    for option in options:
        if option.startswith("language="):
            language = option.removeprefix("language=")
    directory = Path(tempfile.mkdtemp(prefix="walk-"))
    print(directory)
    with driver.launch_chromium() as browser:
        walk = RandomWalk(browser, directory, int(seed), viewport, language=language)
        print(walk.run(int(step_count)))


if __name__ == "__main__":
    main()
