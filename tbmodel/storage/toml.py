"""TOML parsing for user-written and packaged files."""

import tomllib
from pathlib import Path
from typing import Any

from tbmodel.errors import InputError
from tbmodel.language import _


def parse_toml(content: bytes, file_name: str) -> dict[str, Any]:
    """Parse `content` as TOML in UTF-8, with an optional byte order mark.

    Raises `InputError`, naming `file_name` and the position, if the encoding or the syntax is invalid.
    """
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        message = _("%(name)s is not valid TOML in UTF-8: %(fault)s.")
        raise InputError(message % {"name": file_name, "fault": error}) from None


def read_toml(path: Path) -> dict[str, Any]:
    """Read the file at `path` and parse it with `parse_toml`."""
    return parse_toml(path.read_bytes(), path.name)
