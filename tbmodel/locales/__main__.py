"""Update every `.po` file from the source or, given a language code, write its `.po` file to the working directory."""

import argparse
from pathlib import Path

from babel import localedata

from tbmodel.locales.catalogs import find_catalog_files
from tbmodel.locales.extraction import update_catalog


def main() -> None:
    """Write the requested catalogs and print their paths."""
    parser = argparse.ArgumentParser("python -m tbmodel.locales", description=__doc__)
    parser.add_argument("code", nargs="?", help="such as ky or pt_BR")
    requested_code = parser.parse_args().code
    catalog_paths = find_catalog_files()
    if requested_code:
        output_path = Path(f"{requested_code}.po")
        if not localedata.exists(requested_code):
            parser.error(f"code must be a language code, such as ky or pt_BR; got {requested_code}")
        if output_path.exists():
            parser.error(f"{output_path} already exists")
        catalog_paths = {requested_code: output_path}
    for code, path in catalog_paths.items():
        update_catalog(code, path)
        print(path)


if __name__ == "__main__":
    main()
