"""Commands that check, template and simulate registers."""

from pathlib import Path
from typing import Any

import tbmodel
from tbmodel.cli.options import Subparsers, add_command
from tbmodel.cli.output import TableWriter, print_notice
from tbmodel.language import _


def run_check(register: str, out: Path | None = None, **options: Any) -> int:
    """report how a register reads, and draft a column map"""
    from tbmodel.reporting.model.terminal_reports import format_check_report
    from tbmodel.storage.files import build_overwrite_error, write_atomically

    if out is not None and out.exists():  # an earlier draft may contain the analyst's edits
        raise build_overwrite_error(out)
    result = tbmodel.check(register, **options)
    print(format_check_report(result))
    if out is None:
        print(f"\n{result.draft}", end="")
    else:
        write_atomically(out, result.draft.encode())
        print_notice(_("Drafted a column map in %s.") % out)
    is_usable = result.cohort.flow.used > 0 and not result.cohort.problems
    return 0 if is_usable else 1


def run_template(dictionary: bool = False, out: Path | None = None) -> None:
    """write a register to fill in, or the data dictionary"""
    from tbmodel.api.registers import build_register_template

    writer = TableWriter(out, "template")
    table, build_workbook = build_register_template(as_dictionary=dictionary)
    writer.write(table, build_workbook)


def run_simulate(out: Path | None = None, **options: Any) -> None:
    """write a simulated register"""
    TableWriter(out, "simulate").write(tbmodel.simulate(**options))


def add_commands(commands: Subparsers) -> None:
    """Add the commands `check`, `template` and `simulate`."""
    command = add_command(commands, "check", run_check, "register", "--columns", "--ignore")
    command.add_argument("--out", type=Path, metavar="MAP", help="write the draft map here; default: print it")

    command = add_command(commands, "template", run_template, "--out")
    command.add_argument("--dictionary", action="store_true", help="describe every column instead")

    command = add_command(commands, "simulate", run_simulate, "--seed", "--out")
    command.add_argument("--patients", type=int, required=True, metavar="N")
    command.add_argument("--prevalence", type=float, metavar="P", help="default 0.19")
    command.add_argument("--signal", type=float, metavar="S", help="scales every effect: 0 is pure noise; default 1")
    command.add_argument(
        "--population-seed", type=int, metavar="N", help="fixes districts and effects; default: --seed"
    )
