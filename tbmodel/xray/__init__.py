"""Chest X-ray assistance after CheXaid (Rajpurkar et al. 2020).

Inference runs in ONNX Runtime. Only the `training` subpackage imports torch.
"""

import sys
from importlib.util import find_spec

from tbmodel.errors import InputError
from tbmodel.language import N_, _

_INSTALL_EXTRA_MESSAGE = N_(
    'X-ray assistance is not installed. In the tbmodel folder, run `make xray`, or `pip install ".[xray]"`.'
)
_INSTALL_PYTHON_MESSAGE = N_(
    "X-ray assistance needs Python 3.14, because ONNX Runtime has no build for a later version. Install Python 3.14, "
    "then run `python3.14 run.py setup xray` in the tbmodel directory."
)
INSTALL_INSTRUCTIONS = _INSTALL_EXTRA_MESSAGE if sys.version_info < (3, 15) else _INSTALL_PYTHON_MESSAGE


def is_installed() -> bool:
    """Return whether the packages of the `xray` extra are installed, without importing them."""
    return all(find_spec(name) for name in ("onnxruntime", "pydicom", "imagecodecs"))


def can_train() -> bool:
    """Return whether the packages of the `xray-train` extra are installed, without importing them."""
    return is_installed() and all(find_spec(name) for name in ("torch", "timm"))


def require_inference_extra() -> None:
    """Raise InputError with installation instructions if the `xray` extra is missing."""
    if not is_installed():
        raise InputError(_(INSTALL_INSTRUCTIONS))


def require_training_extra() -> None:
    """Raise InputError with installation instructions if the `xray-train` extra is missing."""
    if sys.version_info >= (3, 15):
        require_inference_extra()
    if not can_train():
        raise InputError(
            _('Training needs torch. In the tbmodel folder, run `make xray-train`, or `pip install ".[xray-train]"`.')
        )
