"""Paths and optional prerequisites of the test environment."""

import os
import sys
from pathlib import Path

import pytest

from tbmodel import xray

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
EXTERNAL_DATA_DIRECTORY = REPOSITORY_ROOT / os.environ.get("TBMODEL_DATA", "../shared/data")


def require_or_skip(condition, reason, whole_module=False):
    """Skip the test with `reason` if `condition` is false. In CI, where every test must run, fail instead."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=whole_module)


def require_xray_extra(training=False, whole_module=False):
    """Call `require_or_skip` for the xray or xray-train extra. On Python 3.15, which lacks both, skip in CI too."""
    if sys.version_info >= (3, 15):
        pytest.skip("the X-ray extras need Python 3.14", allow_module_level=whole_module)
    is_installed = xray.can_train() if training else xray.is_installed()
    extra = "xray-train" if training else "xray"
    require_or_skip(is_installed, f"the {extra} extra is not installed: make {extra}", whole_module)
