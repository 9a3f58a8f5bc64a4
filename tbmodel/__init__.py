"""Decision support for rifampicin-resistant TB. The Python API mirrors the commands: see docs/commands.md."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tbmodel.version import __version__ as __version__

# These libraries read the variables once, when they are imported. Child processes inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from tbmodel.api.estimator import ResistanceClassifier
    from tbmodel.api.evaluation import evaluate, validate
    from tbmodel.api.loading import load, show
    from tbmodel.api.planning import plan
    from tbmodel.api.pocket import pocket
    from tbmodel.api.policies import policy
    from tbmodel.api.prediction import predict, recommend
    from tbmodel.api.registers import check, simulate
    from tbmodel.api.training import study, train, update

__all__ = [
    "ResistanceClassifier",
    "check",
    "evaluate",
    "load",
    "plan",
    "pocket",
    "policy",
    "predict",
    "recommend",
    "show",
    "simulate",
    "study",
    "train",
    "update",
    "validate",
]
_MODULES = {
    "ResistanceClassifier": "estimator",
    "check": "registers",
    "evaluate": "evaluation",
    "load": "loading",
    "plan": "planning",
    "pocket": "pocket",
    "policy": "policies",
    "predict": "prediction",
    "recommend": "prediction",
    "show": "loading",
    "simulate": "registers",
    "study": "training",
    "train": "training",
    "update": "training",
    "validate": "evaluation",
}
_DOCUMENTED_SUBMODULES = ("api", "errors", "language")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` is fast and serving never loads the training code."""
    if name in _DOCUMENTED_SUBMODULES:
        return import_module(f"tbmodel.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'tbmodel' has no attribute {name!r}")
    return getattr(import_module(f"tbmodel.api.{_MODULES[name]}"), name)
