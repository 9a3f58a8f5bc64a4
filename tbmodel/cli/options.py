"""Arguments shared by several commands. An omitted option takes the default of the Python API."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, override

Subparsers = Any  # the argparse class is private


def _parse_mix(text: str) -> dict[str, float] | str:
    """Parse NAME=PERCENT pairs separated by commas. Text without "=" is the path of a register."""
    if "=" not in text:
        return text
    try:
        pairs = [pair.split("=") for pair in text.lower().split(",")]
        return {name.strip(): float(value.strip().removesuffix("%")) for name, value in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=PERCENT pairs, such as emb=90,pza=54; got {text!r}") from None


_SHARED_ARGUMENTS: dict[str, dict[str, Any]] = {
    "bundle": {
        "metavar": "BUNDLE",
        "help": "a bundle's directory or .tbmodel file, or a shipped model: international, moldova, demo, demo-network",
    },
    "register": {"metavar": "REGISTER", "help": "a CSV, TSV, Excel or OpenDocument file"},
    "isolates": {"metavar": "ISOLATES", "help": "a table of isolates with their country, source and results"},
    "manifest": {"metavar": "MANIFEST", "help": "a table with image, tb and patient columns"},
    "--columns": {
        "metavar": "MAP",
        "help": "a column map (TOML), or a shipped one: dhis2, endtb, nikshay, redcap, tbprofiler, whonet, …",
    },
    "--ignore": {
        "action": "append",
        "metavar": "HEADER",
        "help": "clear a whole column or sheet, which is then neither read nor reviewed; may be repeated",
    },
    "--lambda": {
        "dest": "trade_off",
        "type": float,
        "metavar": "L",
        "help": "needless DLM courses accepted for one more effective regimen",
    },
    "--rule": {
        "choices": ["calibrated", "optimism-corrected"],
        "help": "p* = 1/(1+λ), or the paper's best point of the corrected curve",
    },
    "--setting": {
        "help": "own (the model's population), own:RESISTANT/TESTED (its new counts; keeps the districts), "
        "one of its regions (region:NAME), a country (IND, India), or RESISTANT/TESTED (another population's counts)"
    },
    "--method": {"choices": ["phenotype", "genotype"], "help": "how the other drugs' results were obtained"},
    "--mix": {
        "type": _parse_mix,
        "metavar": "SHARES",
        "help": "the local percentages resistant, such as emb=90,pza=54, or a register in which to count them",
    },
    "--regimen": {
        "metavar": "NAME",
        "help": "bpalm, bdllfxc, modified-nine-month, nine-month or longer; by default the first that is open",
    },
    "--clinical": {"type": Path, "metavar": "FILE", "help": "a programme's own regimens, rules and cautions (TOML)"},
    "--aim": {
        "choices": ["regimen", "find"],
        "help": "test first to settle the drug of a longer regimen, or to find resistance; predict then adds test_rank",
    },
    "--bootstraps": {"type": int, "metavar": "N", "help": "default 200"},
    "--cv-repeats": {"type": int, "metavar": "N", "help": "repeats of 5-fold cross-validation"},
    "--seed": {"type": int, "metavar": "N", "help": "default 0"},
    "--jobs": {"type": int, "metavar": "N", "help": "default: all cores"},
    "--json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
    "--out": {"type": Path, "metavar": "FILE", "help": "a .csv, .tsv or .xlsx file; default: standard output"},
}


class CommandParser(argparse.ArgumentParser):
    """An argument parser that records in `option_names` how each Python parameter is spelled on the command line."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.option_names: dict[str, str] = {}  # the base constructor already calls `add_argument`
        super().__init__(*args, **kwargs)

    @override
    def add_argument(self, *args: Any, **kwargs: Any) -> argparse.Action:
        action = super().add_argument(*args, **kwargs)
        if action.option_strings:
            self.option_names[action.dest] = action.option_strings[-1]
        else:
            self.option_names[action.dest] = str(action.metavar or action.dest)
        return action


def add_command(
    commands: Subparsers, name: str, handler: Callable[..., int | None], *shared_arguments: str
) -> CommandParser:
    """Add the subcommand `name` with `--language` and `shared_arguments`. The docstring of `handler` is its help."""
    help_text = handler.__doc__
    command = commands.add_parser(name, help=help_text, description=help_text, argument_default=argparse.SUPPRESS)
    command.set_defaults(handler=handler, option_names=command.option_names)
    command.add_argument("--language", metavar="CODE", help="of the text for people: en, es, fr, ro or ru")
    for argument in shared_arguments:
        command.add_argument(argument, **_SHARED_ARGUMENTS[argument])
    return command


def add_output_directory_argument(command: argparse.ArgumentParser, metavar: str) -> None:
    """Add the required option `--out`. If `metavar` is "BUNDLE", its help also offers a single `.tbmodel` file."""
    help_text = "the directory to write"
    if metavar == "BUNDLE":
        help_text += ", or one file ending in .tbmodel"
    command.add_argument("--out", type=Path, required=True, metavar=metavar, help=help_text)
