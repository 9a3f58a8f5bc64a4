"""The `plan` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tbmodel.cli.options import Subparsers, add_command
from tbmodel.cli.output import print_json, print_notice


def _parse_assumption(text: str) -> tuple[str, float | str]:
    """Parse NAME=VALUE. The value is a number, except for "aim"."""
    name, _separator, value = (part.strip() for part in text.partition("="))
    if name == "aim":
        return name, value
    try:
        return name.replace("-", "_"), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, such as longer=54; got {text!r}") from None


def run_plan(
    out: Path | None = None, as_json: bool = False, assume: Sequence[tuple[str, Any]] = (), **options: Any
) -> None:
    """plan a year: each region's policy, whom to test first, and how much to order"""
    from tbmodel.api.output import validate_table_output_path
    from tbmodel.api.planning import build_plan, write_plan
    from tbmodel.planning.assumptions import validate_assumption_names
    from tbmodel.reporting.plan import plan_documents, plan_messages, plan_tables

    if out:
        validate_table_output_path(out, "plan", options)
    overrides = dict(assume)
    validate_assumption_names(overrides, "assume")  # otherwise a name such as "setting" would bind to that parameter
    plan = build_plan(**(overrides | options))
    if out:
        write_plan(plan, out)
    if as_json:
        print_json(plan_tables.build_plan_summary(plan))
    if out or as_json:
        print_notice("\n".join([*plan_messages.summarize_plan(plan), *plan_messages.build_plan_warnings(plan)]))
    else:
        print(plan_documents.format_plan_report(plan))


def add_commands(commands: Subparsers) -> None:
    """Add the command `plan`."""
    command = add_command(commands, "plan", run_plan, "bundle", "--lambda", "--setting", "--aim", "--json")
    command.add_argument("--caseload", type=int, metavar="N", help="patients a year; default: the register's, or 100")
    command.add_argument("--tests", type=int, metavar="N", help="rapid FLQ tests a year")
    command.add_argument("--budget", type=float, metavar="X", help="for tests, with --assume test_price=X")
    command.add_argument("--supply", type=float, metavar="N", help="DLM courses for every 100 patients")
    command.add_argument("--regions", metavar="TABLE", help="counts: region, year, notified, tested, resistant")
    command.add_argument(
        "--assumptions", type=Path, metavar="FILE", help="as the Plan page or --out FILE.toml saved them"
    )
    command.add_argument(
        "--assume", type=_parse_assumption, action="append", metavar="NAME=X", help="any assumption, such as longer=54"
    )
    command.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the workbook (.xlsx), brief (.html), regions (.csv) or assumptions (.toml)",
    )
