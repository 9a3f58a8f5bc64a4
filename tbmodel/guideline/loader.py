"""Loading of a clinical file of any format."""

from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from tbmodel.errors import InputError, format_validation_error
from tbmodel.guideline.migrations import is_format_1, migrate_format_1, migrate_format_2
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _, format_count, get_language
from tbmodel.storage.files import read_input_file
from tbmodel.storage.toml import parse_toml, read_toml

GUIDELINE_FILE_NAME = "clinical.toml"
DEFAULT_GUIDELINE_PATH = Path(__file__).with_name(GUIDELINE_FILE_NAME)
MAX_BYTES = 1_000_000


@lru_cache(maxsize=32)
def _parse_guideline(content: bytes, file_name: str, _language: str) -> ClinicalGuideline:
    """Parse and validate `content`. `_language` is a cache key, since migrating format 1 generates translated text."""
    document = parse_toml(content, file_name)
    try:
        if is_format_1(document):
            document = migrate_format_1(document, read_toml(DEFAULT_GUIDELINE_PATH))
        elif document.get("format") == 2:
            document = migrate_format_2(document, read_toml(DEFAULT_GUIDELINE_PATH))
        return ClinicalGuideline.model_validate(document)
    except ValidationError as error:
        message = _("Clinical file %(name)s is invalid: %(errors)s")
        raise InputError(message % {"name": file_name, "errors": format_validation_error(error)}) from None


def load_guideline(path: str | Path | None = None) -> ClinicalGuideline:
    """Load the clinical file at `path`, or the shipped one by default.

    Raise InputError if the file is missing, larger than MAX_BYTES, or invalid.
    """
    path = Path(path or DEFAULT_GUIDELINE_PATH)
    if not path.is_file():
        raise InputError(_("There is no clinical file at %s.") % path)
    if path.stat().st_size > MAX_BYTES:
        message = _("Clinical file %(name)s exceeds the size limit of %(limit)s bytes.")
        raise InputError(message % {"name": path.name, "limit": format_count(MAX_BYTES)})
    return _parse_guideline(read_input_file(path), path.name, get_language())
