"""run.py, against real virtual environments. A stub replaces pip's installation, so nothing is downloaded."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import run


@pytest.fixture(scope="module")
def empty_venv(tmp_path_factory):
    directory = tmp_path_factory.mktemp("venv")
    run.venv.create(directory, with_pip=True, symlinks=sys.platform != "win32")
    return directory


@pytest.fixture
def installer(tmp_path, empty_venv, monkeypatch):
    """Point run.py at `tmp_path`, and record each environment that it creates and each pip command."""
    directory = tmp_path / ".venv"
    site_packages = directory / next(empty_venv.rglob("site-packages")).relative_to(empty_venv)
    recorder = SimpleNamespace(creation_count=0, commands=[], error=None, module=site_packages / "tbmodel.pth")

    def create_venv(_directory, **_options):
        recorder.creation_count += 1
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(empty_venv, directory, symlinks=True)

    def run_pip(*arguments):
        recorder.commands.append(arguments)
        metadata_directory = site_packages / "tbmodel-1.dist-info"
        metadata_directory.mkdir(exist_ok=True)
        (metadata_directory / "METADATA").write_text("Name: tbmodel\nVersion: 1\n")
        (metadata_directory / "RECORD").write_text("tbmodel.pth,sha256=x,0\n")
        if recorder.error:
            raise recorder.error
        recorder.module.touch()
        return 0

    for name in ("pyproject.toml", "requirements.txt"):
        (tmp_path / name).touch()
    monkeypatch.setattr(run, "VENV_PYTHON", directory / run.VENV_PYTHON.relative_to(run.VENV_DIRECTORY))
    monkeypatch.setattr(run, "STATE_FILE", directory / run.STATE_FILE.name)
    monkeypatch.setattr(run, "VENV_DIRECTORY", directory)
    monkeypatch.setattr(run, "ROOT", tmp_path)
    monkeypatch.setattr(run.venv, "create", create_venv)
    monkeypatch.setattr(run, "run_in_venv", run_pip)
    return recorder


def test_set_up_installs_wheels_once_and_again_when_requirements_change(installer):
    run.set_up("dev")
    run.set_up()
    assert len(installer.commands) == 1
    (run.ROOT / "requirements.txt").write_text("numpy")
    run.set_up()
    assert installer.creation_count == 1
    assert {"--only-binary=:all:", "--requirement=requirements-dev.txt"} <= set(installer.commands[1])


def test_set_up_rebuilds_after_an_interruption_left_a_package_without_its_files(installer):
    installer.error = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        run.set_up()
    installer.error = None
    run.set_up()
    assert installer.creation_count == 2
    assert installer.module.exists()


def test_set_up_needs_no_network_after_an_extra_failed_to_download(installer):
    run.set_up()
    installer.error = SystemExit
    with pytest.raises(SystemExit):
        run.set_up("dev")
    run.set_up()
    assert installer.creation_count == 1
    assert len(installer.commands) == 2


@pytest.mark.parametrize("cause", ["missing interpreter", "old Python", "moved checkout"])
def test_set_up_rebuilds_an_unusable_environment_with_its_extras(installer, monkeypatch, cause):
    run.set_up("dev")
    if cause == "missing interpreter":
        run.VENV_PYTHON.unlink()
    elif cause == "old Python":
        monkeypatch.setattr(run, "get_venv_version", lambda: (3, 11))
    else:
        run.STATE_FILE.write_text(json.dumps(run.read_state() | {"root": "elsewhere"}))
    run.set_up()
    assert installer.creation_count == 2
    assert "--requirement=requirements-dev.txt" in installer.commands[1]


def test_set_up_refuses_the_xray_extra_on_python_315_before_changing_anything(installer, monkeypatch):
    monkeypatch.setattr(run, "sys", SimpleNamespace(version_info=(3, 15, 0), platform="linux", exit=sys.exit))
    with pytest.raises(SystemExit, match=r"python3\.14 run\.py setup xray"):
        run.set_up("xray")
    assert installer.creation_count == 0


def test_set_up_names_an_unknown_extra():
    result = subprocess.run([sys.executable, run.__file__, "setup", "x-ray"], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == "Unknown extra: x-ray. Choose from dev, xray, xray-train.\n"
