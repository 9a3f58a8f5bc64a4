"""The commands end to end: their outputs, errors and imports."""

import asyncio
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import tbmodel
from tbmodel.ui.framework.server_patches import apply_privacy_patches
from tests.support.environment import REPOSITORY_ROOT

FAST_TRAINING_ARGUMENTS = ("--bootstraps", 5, "--cv-repeats", 1, "--jobs", 1)
PATIENTS_CSV = "id,age\n1,40\n"


def test_simulate_train_show_predict_and_evaluate_are_consistent(cli):
    assert cli("simulate", "--patients", 300, "--seed", 2, "--out", "r.csv").exit_code == 0
    result = cli(
        "train", "r.csv", "--out", "b", "--lambda", 3, "--rule", "optimism-corrected", *FAST_TRAINING_ARGUMENTS
    )
    assert "300 rows read" in result.stderr
    assert "simulated patients: not for care" in result.stdout
    assert str(Path.cwd()) not in Path("b/bundle.json").read_text()

    summary = json.loads(cli("show", "b", "--json").stdout)
    assert summary["patients"] == 300
    assert summary["lambda"] == 3
    assert summary["auc"] == summary["out_of_sample"]["auc"]["value"]

    assert cli("predict", "b", "r.csv", "--ignore-results", "--out", "p.csv").exit_code == 0
    expected_risks = tbmodel.predict("b", "r.csv", ignore_results=True).risk.tolist()
    assert pd.read_csv("p.csv").risk.tolist() == pytest.approx(expected_risks)

    metrics = json.loads(cli("evaluate", "p.csv", "--outcome", "flq", "--risk", "risk", "--lambda", 3, "--json").stdout)
    assert metrics["auc"] == pytest.approx(tbmodel.load("b").performance.optimism_corrected.in_sample_scores[0, 0])

    result = cli("predict", "b", "r.csv", "--lambda", 0, "--ignore-results")
    assert set(pd.read_csv(io.StringIO(result.stdout)).recommendation) == {"FLQ"}


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("train absent.csv --out b", "no file at absent.csv"),
        ("train p.csv --out b --pipeline svm", 'Unknown name "svm" in --pipeline'),
        ("train p.csv --out b --bootstraps 0", "--bootstraps must be in [2, 5000]; got 0"),
        ("train p.csv --out b --lambda nan", "--lambda must be in [0, 10]; got nan"),
        ("train p.csv --out b --jobs 0", "--jobs must be at least 1"),
        ("train p.csv --out b --columns p.csv", "not valid TOML"),
        ("train p.csv --out .", "not an earlier result"),
        ("show nowhere", "no bundle at nowhere"),
        ("predict moldova p.csv --lambda -1", "--lambda must be"),
        ("predict moldova p.csv --setting Atlantis", "not known"),
        ("predict moldova p.csv --out p.csv", "is an input"),
        ("predict moldova p.csv --out r.json", "--out must end in .csv, .tsv or .xlsx; got .json"),
        ("policy moldova --supply 120", "--supply must be in [0, 100]; got 120"),
        ("simulate --patients 5 --out p.csv", "not an earlier result"),
        ("evaluate p.csv --outcome died --risk age", 'no column "died"'),
        ("app --models .", "no usable bundle"),
    ],
)
def test_invalid_input_prints_error_and_changes_no_file(cli, command, expected_message):
    Path("p.csv").write_text(PATIENTS_CSV)
    result = cli(*command.split())
    assert result.exit_code == 1
    assert result.stdout == ""
    assert expected_message in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == [PATIENTS_CSV]


def test_predict_does_not_overwrite_edited_result(cli):
    Path("p.csv").write_text(PATIENTS_CSV)
    cli("predict", "moldova", "p.csv", "--out", "r.csv")
    pd.read_csv("r.csv").assign(comment="seen").to_csv("r.csv", index=False)
    assert cli("predict", "moldova", "p.csv", "--out", "r.csv").exit_code == 1
    assert "seen" in Path("r.csv").read_text()


def list_imported_modules(code):
    """Run `code` in a new interpreter, and return the names in its `sys.modules`."""
    script = f"{code}; import sys; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(result.stdout.split())


def test_build_parser_imports_no_large_dependency():
    imported_modules = list_imported_modules("from tbmodel.cli.main import build_parser; build_parser()")
    assert not imported_modules & {"numpy", "pandas", "pydantic", "streamlit"}


def test_regimen_pages_import_no_training_code():
    page_imports = set()
    for path in (REPOSITORY_ROOT / "pages").glob("*.py"):
        if path.stem not in ("xray", "reader_study"):
            page_imports.update(re.findall(r"^from (tbmodel\S+) import", path.read_text(), re.MULTILINE))
    imported_modules = list_imported_modules(f"import {', '.join(page_imports)}")
    assert not imported_modules & {"tbmodel.training", "sklearn", "torch"}


def test_python_example_in_commands_page_runs():
    page_text = (REPOSITORY_ROOT / "docs/commands.md").read_text()
    example = re.search(r"```python\n(.*?)```", page_text, re.DOTALL)[1]
    namespace = {}
    exec(example, namespace)
    assert namespace["advice"].status.tolist() == ["ok", "ok"]
    assert namespace["bundle"].provenance.is_simulated


def test_privacy_patches_disable_upload_spooling_sampled_hashing_and_ip_lookup(monkeypatch):
    from starlette.datastructures import Headers
    from starlette.formparsers import MultiPartParser
    from streamlit import net_util
    from streamlit.runtime import memory_media_file_storage
    from streamlit.web.server.server_util import is_url_from_allowed_origins

    async def stream_body():
        part_header = b'--x\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
        yield part_header + b"1" * 3_000_000 + b"\r\n--x--\r\n"

    async def parse_form():
        headers = Headers({"content-type": "multipart/form-data; boundary=x"})
        return await MultiPartParser(headers, stream_body()).parse()

    lookup_calls = []
    for function_name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, function_name, lambda: lookup_calls.append(1))
    apply_privacy_patches()

    with ThreadPoolExecutor() as executor:  # a browser test in this process may own the main thread's event loop
        form = executor.submit(asyncio.run, parse_form()).result()
    with form["f"].file as uploaded_file:
        assert not uploaded_file._rolled

    downloads = [b"a" * 200_000 + drug + b"a" * 2_000_000 for drug in (b"FLQ", b"DLM")]
    assert len({memory_media_file_storage._calculate_file_id(content, "text/csv") for content in downloads}) == 2

    assert not is_url_from_allowed_origins("http://elsewhere.invalid")
    assert lookup_calls == []


@pytest.mark.parametrize(
    "command", ["template", "template --dictionary", "policy moldova --caseload 90", "simulate --patients 3"]
)
def test_table_command_prints_csv_and_overwrites_its_previous_result(cli, command):
    assert pd.read_csv(io.StringIO(cli(*command.split()).stdout)).shape[1] >= 4
    assert cli(*command.split(), "--out", "t.csv").exit_code == 0
    assert cli(*command.split(), "--out", "t.csv").exit_code == 0
