"""Polling in place of fixed sleeps."""

import time


def wait_until(condition, timeout=60):
    """Call `condition` every 20 ms until it returns a true value. Fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"{condition} was still false after {timeout} s"
        time.sleep(0.02)
