"""Browser and server fixtures."""

import pytest

from tests.support.browser import driver
from tests.support.environment import require_or_skip


@pytest.fixture(scope="module")
def chromium():
    """Launch one Chromium per module, or skip if it is not installed."""
    require_or_skip(
        driver.CHROMIUM_PATH, "Chromium is not on PATH, so the browser tests are skipped: install it, or set CHROMIUM"
    )
    with driver.launch_chromium() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """Yield the module's Chromium, and close its contexts after the test."""
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture(scope="module")
def app(chromium):
    """Serve the app with default options, and assert on teardown that it logged no error."""
    with driver.serve_app() as server:
        yield server
        assert "Error" not in server.log, server.log
        assert "Traceback" not in server.log
