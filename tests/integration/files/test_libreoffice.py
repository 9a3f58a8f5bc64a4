"""Tests on files that LibreOffice has opened and saved."""

import shutil
import subprocess

import pandas as pd
import pytest

import tbmodel
from tests.support.environment import require_or_skip


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods", "csv"])
def test_filled_template_survives_a_round_trip(cli, tmp_path, extension):
    require_or_skip(shutil.which("soffice"), "LibreOffice is not installed: apt-get install libreoffice-calc")

    def convert_file(name):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", extension, "--outdir", "saved", name]
        subprocess.run(command, check=True, capture_output=True)
        return f"saved/{name.partition('.')[0]}.{extension}"

    assert cli("template", "--out", "template.csv").exit_code == 0
    examples = pd.read_csv("template.csv", dtype=str, keep_default_na=False)
    patients = examples.assign(id=examples.id.str.replace("EXAMPLE", "P"))
    pd.concat([examples, patients]).to_csv("list.csv", index=False)
    expected = tbmodel.predict("moldova", "list.csv")
    predictions = tbmodel.predict("moldova", convert_file("list.csv"))
    columns = ["id", "status", "risk", "recommendation", "action", "drugs", "doses"]
    assert len(expected) == len(patients)
    assert "needs_review" not in set(expected.status)
    pd.testing.assert_frame_equal(predictions[columns], expected[columns])
