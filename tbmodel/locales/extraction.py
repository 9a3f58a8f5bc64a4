"""Extraction of translatable messages from Python source, templates and TOML data files."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import write_po
from jinja2.ext import babel_extract

from tbmodel.locales.catalogs import find_catalog_files, get_locale, read_catalog
from tbmodel.paths import APP_ROOT, PACKAGE_DIRECTORY

# Keys whose values are displayed to users, by path relative to PACKAGE_DIRECTORY.
TRANSLATABLE_TOML_KEYS = {
    "guideline/clinical.toml": {
        *("date", "edition", "review", "send_sample", "suspect", "who_for", "sources"),
        *("name", "length", "text", "source", "caveat", "label", "help"),
        *("dose_review", "note"),
        *("bedaquiline", "delamanid", "ethionamide", "isoniazid", "linezolid"),  # durations
    },
    "data/mapping/maps/moldova.toml": {"population", "source"},
}


def _find_values(node: dict | list, keys: set[str]) -> Iterator[str]:
    """Yield the stripped strings that are stored under any of `keys`, at any depth of `node`."""
    entries = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in entries:
        if isinstance(value, dict | list):
            yield from _find_values(value, keys)
        elif key in keys:
            yield value.strip()


def extract_messages() -> Catalog:
    """Return a template catalog of every translatable message and its source location."""
    catalog = Catalog(project="tbmodel", fuzzy=False)
    paths_by_extractor: dict[Any, list[Path]] = {
        "python": [*sorted(PACKAGE_DIRECTORY.rglob("*.py")), *sorted((APP_ROOT / "pages").glob("*.py"))],
        babel_extract: sorted(PACKAGE_DIRECTORY.rglob("*.html")),
    }
    for extractor, paths in paths_by_extractor.items():
        for path in paths:
            entries = extract_from_file(extractor, path, options={"newstyle_gettext": "on"})
            for line_number, message_id, _comments, _context in entries:
                catalog.add(message_id, locations=[(f"{path.parent.name}/{path.name}", line_number)])
    for relative_path, keys in TRANSLATABLE_TOML_KEYS.items():
        document = tomllib.loads((PACKAGE_DIRECTORY / relative_path).read_text("utf-8"))
        for index, text in enumerate(_find_values(document, keys)):
            catalog.add(text, locations=[(relative_path, index)])
    for message in catalog:
        # Babel parses "95% interval" as a placeholder, so `is_valid_translation` checks the format instead.
        message.flags.clear()
    return catalog


def update_catalog(code: str, path: Path) -> None:
    """Write every message to the `.po` file `path`, keeping the existing translations of the language `code`."""
    template = extract_messages()
    if code in find_catalog_files():
        catalog = read_catalog(code)
    else:
        catalog = Catalog(get_locale(code), project="tbmodel", fuzzy=False)
    catalog.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for message in catalog:
        message.flags &= {"fuzzy"}
    with path.open("wb") as stream:
        write_po(stream, catalog, width=0, ignore_obsolete=True, include_lineno=False)
