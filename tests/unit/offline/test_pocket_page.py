"""Tests of the pocket page's error handling. tests/browser/test_pocket.py runs the page itself."""

import pytest

import tbmodel
from tbmodel.errors import InputError


def test_pocket_rejects_non_additive_model_except_for_wall_card(cli, tmp_path):
    result = cli("pocket", "demo-network", "--out", "pocket.html")
    assert result.exit_code == 1
    assert "a network" in result.stderr
    assert not (tmp_path / "pocket.html").exists()
    assert cli("pocket", "demo-network", "--out", "pocket.html", "--wall-card").exit_code == 0


def test_pocket_does_not_overwrite_existing_file(tmp_path):
    output_path = tmp_path / "existing.html"
    output_path.write_text("original content")
    with pytest.raises(InputError, match="exists"):
        tbmodel.pocket("moldova", output_path)
    assert output_path.read_text() == "original content"
