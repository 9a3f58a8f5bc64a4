"""Locations of the pages and shipped models: inside an installed wheel, or next to the package in a checkout."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
APP_ROOT = PACKAGE_DIRECTORY / "site" if (PACKAGE_DIRECTORY / "site").is_dir() else PACKAGE_DIRECTORY.parent
SHIPPED_MODELS_DIRECTORY = APP_ROOT / "models"
COLUMN_MAPS_DIRECTORY = PACKAGE_DIRECTORY / "data" / "mapping" / "maps"


def resolve_model_path(path_or_name: str | Path) -> Path:
    """Return the directory of the shipped model `path_or_name` if no such path exists, or else the path unchanged."""
    path = Path(path_or_name)
    shipped_directory = SHIPPED_MODELS_DIRECTORY / path
    if not path.exists() and shipped_directory.is_dir():
        return shipped_directory
    return path
