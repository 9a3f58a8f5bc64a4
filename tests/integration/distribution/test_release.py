"""The release number, the stored formats that it stands for, and the supported Python."""

import re
import subprocess
import sys
import tomllib

import run
import tbmodel
from tbmodel.artifacts.bundle import BUNDLE_FORMAT
from tbmodel.artifacts.countries import COUNTRIES_FORMAT
from tbmodel.artifacts.study import STUDY_FORMAT
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.guideline.loader import load_guideline
from tbmodel.planning import assumptions
from tbmodel.xray.artifacts import SITE_FORMAT, XRAY_MODEL_FORMAT
from tbmodel.xray.reader_study import store
from tests.support.environment import REPOSITORY_ROOT


def read_documented_formats(release):
    """Return the format number of each kind of stored file, from the row of `release` in docs/formats.md."""
    lines = (REPOSITORY_ROOT / "docs/formats.md").read_text("utf-8").splitlines()
    header = next(line for line in lines if line.startswith("| Release |"))
    row = next(line for line in lines if line.startswith(f"| {release} |"))
    kinds = [cell.strip() for cell in header.split("|")[2:-1]]
    return dict(zip(kinds, map(int, row.split("|")[2:-1]), strict=True))


def test_formats_equal_those_documented_for_this_version():
    assert read_documented_formats(tbmodel.__version__) == {
        "Bundle": BUNDLE_FORMAT.version,
        "Study": STUDY_FORMAT.version,
        "Countries": COUNTRIES_FORMAT.version,
        "Column map": ColumnMap().format,
        "Clinical file": load_guideline().format,
        "Assumptions": assumptions.FORMAT_VERSION,
        "X-ray model": XRAY_MODEL_FORMAT.version,
        "Site": SITE_FORMAT.version,
        "Reader study": store.FORMAT_VERSION,
    }


def test_changelog_command_and_bundle_name_this_version(bundle):
    assert (
        re.search(r"^## (.*)", (REPOSITORY_ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1]
        == tbmodel.__version__
    )
    output = subprocess.check_output([sys.executable, "-m", "tbmodel", "--version"], text=True)
    assert output == f"tbmodel {tbmodel.__version__}\n"
    assert bundle.provenance.versions["tbmodel"] == tbmodel.__version__


def test_every_tool_is_pinned_to_the_same_python():
    version = (REPOSITORY_ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))
    assert project["project"]["requires-python"] == f">={version}"
    assert project["tool"]["mypy"]["python_version"] == version
    assert project["tool"]["ruff"]["target-version"] == "py" + version.replace(".", "")
    assert (REPOSITORY_ROOT / "Dockerfile").read_text().startswith(f"FROM python:{version}-slim\n")
    assert ".".join(map(str, run.MIN_PYTHON)) == version


def test_documented_submodules_are_reachable_from_a_bare_import():
    code = "import tbmodel; tbmodel.language.speaking; tbmodel.errors.TbModelError; tbmodel.api.readers.report"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
