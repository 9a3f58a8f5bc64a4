"""The public Python API, which the commands also call."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Import the documented submodules `xray` and `readers` on first use."""
    if name not in ("xray", "readers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
