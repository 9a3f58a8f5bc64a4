"""Tests that writing a result is atomic, preserves permissions, and overwrites no user file."""

import codecs
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import tbmodel
from tests.support.registers import build_workbook, to_rows


@pytest.fixture
def run_predict(cli):
    """Return a function that runs `predict` on a one-patient list and writes to `output_path`."""
    Path("p.csv").write_text("id,age\n1,40\n")
    return lambda output_path, input_path="p.csv": cli("predict", "moldova", input_path, "--out", output_path)


@pytest.mark.parametrize("output_path", ["r.csv", "r.tsv", "r.xlsx"])
def test_cli_overwrites_only_an_unmodified_result_of_the_same_command(cli, run_predict, output_path):
    assert [run_predict(output_path).exit_code for _ in range(2)] == [0, 0]
    assert cli("policy", "moldova", "--out", output_path).exit_code == 1
    assert "is an input" in run_predict(output_path, input_path=output_path).stderr
    edited_content = Path(output_path).read_bytes().replace(b"40", b"41") + b"\n"
    Path(output_path).write_bytes(edited_content)
    assert run_predict(output_path).exit_code == 1
    assert Path(output_path).read_bytes() == edited_content


def test_update_does_not_overwrite_its_input_bundle(cli, bundle):
    bundle.save("b")
    tbmodel.simulate(300, 8).to_csv("new.csv", index=False)
    assert "is an input" in cli("update", "b", "new.csv", "--out", "./b").stderr
    assert tbmodel.load("b").version == bundle.version


def test_predict_selects_output_format_by_extension(run_predict):
    run_predict("r.tsv")
    assert pd.read_csv("r.tsv", sep="\t").status.tolist() == ["ok"]
    assert ".xlsx" in run_predict("r.xls").stderr
    assert not Path("r.xls").exists()
    Path("ru.csv").write_text("id,age\nИван,40\n", "utf-8")
    run_predict("ascii.csv")
    run_predict("cyrillic.csv", "ru.csv")
    assert Path("ascii.csv").read_bytes().startswith(b"id,")
    assert Path("cyrillic.csv").read_bytes().startswith(codecs.BOM_UTF8)


def test_write_atomically_preserves_file_mode(run_predict):
    run_predict("r.csv")
    Path("r.csv").chmod(0o600)
    assert run_predict("r.csv").exit_code == 0
    assert Path("r.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has O_TMPFILE")
def test_killed_process_leaves_no_temporary_file(run_predict):
    kill_on_fsync_script = (
        "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); from tbmodel.cli.main import main; main()"
    )
    process = subprocess.run(
        [sys.executable, "-c", kill_on_fsync_script, "predict", "moldova", "p.csv", "--out", "r.csv"],
        capture_output=True,
    )
    assert process.returncode == -9
    assert [path.name for path in Path().iterdir()] == ["p.csv"]


def test_concurrent_saves_leave_one_valid_bundle(tmp_path, bundle):
    bundles = [bundle, tbmodel.load("moldova")] * 3
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(lambda candidate: candidate.save(tmp_path / "b"), bundles))
    assert tbmodel.load(tmp_path / "b").version in {candidate.version for candidate in bundles}
    assert len(list((tmp_path / "b").iterdir())) == 2


def test_template_lists_allowed_values_and_predict_skips_its_examples(cli):
    cli("template", "--out", "t.csv")
    cli("template", "--out", "t.xlsx")
    assert b'"male,female"' in zipfile.ZipFile("t.xlsx").read("xl/worksheets/sheet1.xml")
    assert "no patients" in cli("predict", "moldova", "t.xlsx").stderr
    template = pd.read_csv("t.csv", dtype=str)
    assert template.sex[0] == "male / female"
    assert "bdllfxc" in template.planned_regimen[0]
    completed_template = pd.concat([template, template[1:].assign(id=["A", "B"])])
    Path("f.xlsx").write_bytes(
        build_workbook({"Patients": to_rows(completed_template[3:]), "Examples": to_rows(template)})
    )
    completed_template.to_csv("f.csv", index=False)
    for source in ("f.csv", "f.xlsx"):
        predictions = tbmodel.predict("demo", source)
        assert predictions.id.tolist() == ["A", "B"]
        assert not predictions.status.isin(["unreadable", "needs_review"]).any()
