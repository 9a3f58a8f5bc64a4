"""The active language changes text and number formats, but not machine-readable output."""

import datetime
import json
import subprocess
import sys

import pytest

import tbmodel
from tbmodel.errors import InputError
from tbmodel.language import _, ngettext, speaking
from tbmodel.reporting.common.formatting import format_long_date, format_number, format_percent


@pytest.fixture
def register_path(tmp_path):
    path = tmp_path / "register.csv"
    tbmodel.simulate(200, 3).to_csv(path, index=False)
    return path


def test_speaking_localizes_numbers_dates_and_plurals():
    plural_forms = ("%s test is left over, for any other patient.", "%s tests are left over, for any other patients.")
    with speaking("ru-MD"):
        assert format_number(-1234.5, 1) == "−1\xa0234,5"
        assert format_percent(0.255, 1).replace("\xa0", "") == "25,5%"
        assert "2,5" in _("Accept up to %g needless DLM courses for one more effective regimen.") % 2.5
        assert "января" in format_long_date(datetime.date(2027, 1, 4))
        assert len({ngettext(*plural_forms, count) for count in (1, 2, 5, 21)}) == 3
    assert format_number(-1234.5, 1) == "−1,234.5"


def test_speaking_rejects_unknown_language():
    with pytest.raises(InputError, match="expected one of: en, es"), speaking("tlh"):
        pass


def test_csv_headers_and_codes_are_language_independent(cli, register_path):
    policy_command = ("policy", "moldova", "--caseload", 90, "--setting", "IND")
    assert cli(*policy_command, "--language", "ru").stdout == cli(*policy_command).stdout
    assert cli("template", "--language", "ru").stdout.split()[0] == cli("template").stdout.split()[0]

    predict_command = ("predict", "demo", register_path, "--ignore-results")
    english_lines = cli(*predict_command, "--language", "en").stdout.splitlines()
    russian_lines = cli(*predict_command, "--language", "ru").stdout.splitlines()
    assert english_lines != russian_lines
    assert [line.split(",")[:5] for line in english_lines] == [line.split(",")[:5] for line in russian_lines]


@pytest.mark.usefixtures("register_path")
@pytest.mark.parametrize("command", ["plan demo --tests 9", "validate demo register.csv", "show demo"])
def test_json_keys_and_codes_are_language_independent(cli, command):
    english_result = json.loads(cli(*command.split(), "--json").stdout)
    russian_result = json.loads(cli(*command.split(), "--json", "--language", "ru").stdout)
    assert russian_result.keys() == english_result.keys()
    for key in ("verdict", "regions", "provenance"):
        assert russian_result.get(key) == english_result.get(key)


def test_stored_bundle_is_language_independent(cli, register_path, tmp_path):
    training_options = ("--bootstraps", 2, "--cv-repeats", 1, "--jobs", 1)
    for code in ("en", "ru"):
        cli("train", register_path, "--out", code, "--language", code, *training_options)
    assert (tmp_path / "ru/bundle.json").read_bytes() == (tmp_path / "en/bundle.json").read_bytes()


@pytest.mark.parametrize("command", ["show moldova", "plan moldova --language ru", "policy --help"])
def test_redirected_output_is_utf_8_under_windows_code_page(command, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = subprocess.run([sys.executable, "-m", "tbmodel", *command.split()], capture_output=True, check=True)
    assert result.stdout.decode("utf-8")
