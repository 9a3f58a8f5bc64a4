"""Fixtures and settings shared by all tests. Importable helpers are in `tests.support`."""

import os
from typing import NamedTuple

import pytest
from hypothesis import settings

import tbmodel
from tbmodel.cli.main import main
from tests.support.environment import EXTERNAL_DATA_DIRECTORY, require_or_skip
from tests.support.registers import FAST_TRAINING_OPTIONS

# pytest's `filterwarnings` does not apply to subprocesses, which inherit this variable instead.
os.environ["PYTHONWARNINGS"] = "error::FutureWarning,error::DeprecationWarning,error::RuntimeWarning"
# The Hugging Face client passes this timeout to epoll, which overflows above 24 days.
MAX_HUB_TIMEOUT_SECONDS = 86_400
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > MAX_HUB_TIMEOUT_SECONDS:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(MAX_HUB_TIMEOUT_SECONDS)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    """Return the directory of external datasets, or skip the test if it does not exist."""
    reason = "the external data directory does not exist: see docs/methods.md, and set TBMODEL_DATA"
    require_or_skip(EXTERNAL_DATA_DIRECTORY.is_dir(), reason)
    return EXTERNAL_DATA_DIRECTORY


@pytest.fixture(scope="session")
def register():
    """Return a simulated register of 540 patients."""
    return tbmodel.simulate(540, seed=7)


@pytest.fixture(scope="session")
def bundle(register):
    """Return a bundle trained on `register` with `FAST_TRAINING_OPTIONS`."""
    return tbmodel.train(register, **FAST_TRAINING_OPTIONS)


class CliResult(NamedTuple):
    """Exit code and captured output of one command."""

    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Return a function that runs a command in process, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        exit_code = main([str(argument) for argument in arguments])
        stdout, stderr = capfd.readouterr()
        return CliResult(exit_code, stdout, stderr)

    return run_command
