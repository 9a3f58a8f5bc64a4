"""Command output: results go to standard output or `--out`, and notices to standard error."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def print_notice(notice: str) -> None:
    """Print `notice` to standard error."""
    print(notice, file=sys.stderr)


def print_json(result: dict[str, Any]) -> None:
    """Print `result` to standard output as indented JSON."""
    print(json.dumps(result, indent=2))


class TableWriter:
    """The destination of a command's table: `output_path`, or standard output if that is None.

    The constructor validates the path, so create the writer before the computation.
    """

    def __init__(self, output_path: Path | None, command: str, options: Mapping[str, Any] | None = None) -> None:
        self.output_path = output_path
        self.command = command
        if output_path is not None:
            from tbmodel.api.output import validate_table_output_path

            validate_table_output_path(output_path, command, options or {})

    def write(self, table: Any, build_workbook: Callable[[Any], bytes] | None = None) -> None:
        """Write the DataFrame `table`. For an `.xlsx` path, `build_workbook` replaces the default serialisation."""
        from tbmodel.api.output import write_table
        from tbmodel.reporting.common.export import iter_csv_chunks

        if self.output_path is None:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(iter_csv_chunks(table))
        else:
            write_table(table, self.output_path, self.command, build_workbook)
