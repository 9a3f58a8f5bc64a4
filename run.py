"""Set up and run tbmodel with nothing but Python, on any system.

python run.py [OPTIONS]         open the app
python run.py test [OPTIONS]    run the tests
python run.py setup [EXTRA...]  only install, with any of dev, xray and xray-train
"""

# This file must parse on Python 3.8, so that it can report an unsupported version.
from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STATE_FILE = VENV_DIRECTORY / "tbmodel-setup.json"
MIN_PYTHON = (3, 14)
XRAY_PYTHON = (3, 14)  # onnxruntime has no wheel for a later version
XRAY_EXTRAS = {"xray", "xray-train"}
EXTRAS = {"dev", *XRAY_EXTRAS}
# Fails if tbmodel is not installed, or if any installed package lacks its RECORD or a file that RECORD lists.
INTEGRITY_CHECK = """
import csv, importlib.metadata
importlib.metadata.distribution("tbmodel")
for package in importlib.metadata.distributions():
    for path, checksum, _ in csv.reader(package.read_text("RECORD").splitlines()):
        assert not checksum or package.locate_file(path).exists()
"""


def run_in_venv(*arguments: str) -> int:
    """Run the environment's interpreter with `arguments` in ROOT, and return its exit code."""
    return subprocess.call([VENV_PYTHON, *arguments], cwd=ROOT)


def read_state() -> dict[str, Any]:
    """Return what the last set-up recorded in STATE_FILE, or an empty dict if there is no valid record."""
    try:
        return json.loads(STATE_FILE.read_text("utf-8"))
    except (OSError, ValueError):
        return {}


def write_state(state: dict[str, Any]) -> None:
    """Record `state` in STATE_FILE."""
    STATE_FILE.write_text(json.dumps(state), "utf-8")


def get_venv_version() -> tuple[int, ...] | None:
    """Return the environment's (major, minor) Python version, or None if its interpreter or pip does not start."""
    probe = "import pip, sys; print(*sys.version_info[:2])"
    try:
        output = subprocess.check_output([VENV_PYTHON, "-I", "-c", probe], stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return tuple(map(int, output.split()))


def is_venv_intact() -> bool:
    """Return whether INTEGRITY_CHECK passes in the environment."""
    return subprocess.call([VENV_PYTHON, "-I", "-c", INTEGRITY_CHECK], stderr=subprocess.DEVNULL) == 0


def is_supported(version: tuple[int, ...] | None, extras: set[str]) -> bool:
    """Return whether Python `version` can install the app with `extras`."""
    if extras & XRAY_EXTRAS:
        return version == XRAY_PYTHON
    return version is not None and version >= MIN_PYTHON


def compute_requirements_hash() -> str:
    """Return a hash of the files that list what to install."""
    files = [ROOT / "pyproject.toml", *sorted(ROOT.glob("requirements*.txt"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def create_venv(extras: set[str]) -> None:
    """Replace the environment with an empty one. Exits first if this interpreter cannot install `extras`."""
    version = sys.version_info[:2]
    if not is_supported(version, extras):
        sys.exit(describe_required_python(version, extras))
    print(f"Creating {VENV_DIRECTORY.name} with Python {version[0]}.{version[1]}.", file=sys.stderr)
    venv.create(VENV_DIRECTORY, clear=True, with_pip=True, symlinks=sys.platform != "win32")


def describe_required_python(version: tuple[int, ...], extras: set[str]) -> str:
    """Return the error message for a Python `version` that cannot install `extras`."""
    actual = f"This is Python {version[0]}.{version[1]}."
    if not extras & XRAY_EXTRAS:
        return f"tbmodel needs Python 3.14 or later. {actual}"
    launcher = "py -3.14" if sys.platform == "win32" else "python3.14"
    return (
        f"X-ray assistance needs Python 3.14, because ONNX Runtime has no build for a later version. {actual}\n"
        f"Install Python 3.14, then run: {launcher} run.py setup {' '.join(sorted(extras))}"
    )


def install_packages(extras: set[str]) -> None:
    """Install the pinned wheels of the app and `extras`, and tbmodel in editable mode. Exits if pip fails."""
    print(f"Installing {', '.join(['the app', *sorted(extras)])}.", file=sys.stderr)
    files = ["requirements.txt", *(f"requirements-{extra}.txt" for extra in sorted(extras))]
    options = ["--only-binary=:all:", "--no-compile", "--disable-pip-version-check"]
    if run_in_venv("-m", "pip", "install", *options, *(f"--requirement={file}" for file in files), "--editable=."):
        sys.exit("Set-up failed: pip's message is above. Correct its cause, then run the same command again.")


def set_up(*requested_extras: str) -> None:
    """Make the environment hold the app, `requested_extras` and any extras that it had, repairing it if needed."""
    extras = set(requested_extras)
    if not extras <= EXTRAS:
        sys.exit(f"Unknown extra: {', '.join(sorted(extras - EXTRAS))}. Choose from {', '.join(sorted(EXTRAS))}.")
    state = read_state()
    version = get_venv_version()
    was_completed = state.pop("is_complete", False)
    was_moved = state.get("root", str(ROOT)) != str(ROOT)
    # An interrupted pip can leave a package that it takes as installed, but that lacks files.
    is_usable = is_supported(version, extras) and not was_moved and (was_completed or is_venv_intact())
    if not is_usable:
        create_venv(extras)
        version = sys.version_info[:2]
    previous_extras = set(state.get("extras", ()))
    retained_extras = {extra for extra in previous_extras if is_supported(version, {extra})}
    if retained_extras != previous_extras:
        print(describe_required_python(sys.version_info[:2], previous_extras), file=sys.stderr)
    extras |= retained_extras
    expected_state = {
        "root": str(ROOT),
        "python": list(version or ()),
        "requirements": compute_requirements_hash(),
        "extras": sorted(extras),
    }
    if not is_usable or state != expected_state:
        # The earlier state stays on record, so that a failed download of an extra leaves the app usable offline.
        write_state(state if is_usable else {"extras": sorted(retained_extras)})
        install_packages(extras)
    elif was_completed:
        return
    write_state({**expected_state, "is_complete": True})


def main(command: str = "", *options: str) -> int:
    """Run `command` with `options`, and return the exit code."""
    if command == "setup":
        set_up(*options)
        return 0
    if command == "test":
        set_up("dev")
        return run_in_venv("-m", "pytest", "-n", "2", "--dist", "loadfile", "-m", "not slow", *options)
    set_up()
    app_options = filter(None, [command, *options])
    return run_in_venv("-m", "tbmodel", "app", "--open", "--save-models", "saved-models", *app_options)


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
