"""Tests of the TOML loader."""

import pytest

from tbmodel.errors import InputError
from tbmodel.storage.toml import parse_toml

DOCUMENT = 'age = "Возраст"'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_parse_toml_accepts_utf_8_with_or_without_bom(encoding):
    assert parse_toml(DOCUMENT.encode(encoding), "map.toml") == {"age": "Возраст"}


@pytest.mark.parametrize("content", [DOCUMENT.encode("cp1251"), DOCUMENT.encode("utf-16"), b"age ="])
def test_parse_toml_rejects_other_encodings_and_invalid_syntax(content):
    with pytest.raises(InputError, match=r"map\.toml is not valid TOML in UTF-8"):
        parse_toml(content, "map.toml")
