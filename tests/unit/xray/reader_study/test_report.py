"""Tests of the reader study report."""

import numpy as np
import pandas as pd
import pytest

from tbmodel.api.readers import report
from tbmodel.language import speaking
from tbmodel.xray.reader_study.report import format_results
from tests.support.environment import REPOSITORY_ROOT
from tests.support.reader_study import simulate_answers


def test_readers_command_writes_report_from_external_table(cli, tmp_path):
    answers = simulate_answers(0, effect=0.15).assign(algorithm=lambda table: table.tb)
    external_table = answers.assign(
        reader="=R" + answers.reader.astype(str), answer=np.where(answers.answer, "TB", "not TB")
    )
    external_table.to_csv("answers.csv", sep=";", index=False)

    assert "Assistance helped" in cli("xray", "readers", "answers.csv", "--out", "report").stdout

    metrics = pd.read_csv("report/by_reader.csv").set_index(["reader", "condition"]).loc["'=R0", :].loc["alone"]
    unassisted = answers.query("reader == 0 and not assisted")
    assert metrics["ppv"] == pytest.approx(unassisted.tb[unassisted.answer].mean())
    assert metrics["sensitivity"] == pytest.approx(unassisted.answer[unassisted.tb].mean())
    assert pd.read_csv("report/overall.csv").accuracy.tolist()[2] == 1
    assert (tmp_path / "report/report.html").stat().st_size > 10**6


def test_format_results_translates_numbered_readers():
    results = report(REPOSITORY_ROOT / "tests/data/fixtures/reader-study-format-1")
    assert "Reader 1" in format_results(results)
    with speaking("fr"):
        assert "Lecteur 1" in " ".join(format_results(results).split())
