"""Two long random walks, each of WALK_STEPS steps (an environment variable; default 150)."""

import os

import pytest

from tests.support.browser.driver import LAPTOP_VIEWPORT, PHONE_VIEWPORT
from tests.support.browser.random_walk import RandomWalk


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "viewport", "language"), [(11, LAPTOP_VIEWPORT, "en"), (12, PHONE_VIEWPORT, "ru")], ids=["laptop", "phone"]
)
def test_long_random_walk_matches_expected_state(browser, tmp_path, seed, viewport, language):
    step_count = int(os.environ.get("WALK_STEPS", "150"))
    required_actions = {"upload_file", "stall_connection", "download_file", "reload_page"}
    action_counts = RandomWalk(browser, tmp_path, seed, viewport, language=language).run(step_count, required_actions)
    assert required_actions <= set(action_counts)
