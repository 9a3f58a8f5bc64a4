"""Output of a command's result table to a CSV, TSV or Excel file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tbmodel.errors import InputError, format_parameter
from tbmodel.language import _
from tbmodel.reporting.common.export import iter_csv_chunks, to_excel
from tbmodel.storage.files import check_output_file, check_output_is_not_input, write_result

UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".xlsm", ".ods", ".json", ".dta", ".sav", ".parquet", ".pdf")
WorkbookBuilder = Callable[[pd.DataFrame], bytes]


def validate_table_output_path(path: Path, command: str, options: Mapping[str, Any]) -> None:
    """Raise InputError if `path` is among `options`, has an unsupported suffix, or may not be replaced by `command`."""
    option_values = []
    for value in options.values():
        option_values += value if isinstance(value, list) else [value]
    check_output_is_not_input(path, option_values)
    if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        message = _("%(parameter)s must end in .csv, .tsv or .xlsx; got %(suffix)s.")
        raise InputError(message % {"parameter": format_parameter("out"), "suffix": path.suffix})
    check_output_file(path, command)


def write_table(table: pd.DataFrame, path: Path, command: str, build_workbook: WorkbookBuilder | None = None) -> None:
    """Write `table` to `path` as a result of `command`, in the format of its suffix, or else as CSV.

    `build_workbook` replaces the default Excel serialisation.
    """
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        write_result(path, (build_workbook or to_excel)(table), command)
        return
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    write_result(path, iter_csv_chunks(table, for_spreadsheet=True, separator=separator), command)
