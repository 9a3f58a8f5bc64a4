"""Entry point of the `tbmodel` command."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from tbmodel.cli import app, inference, planning, registers, training, xray
from tbmodel.cli.options import CommandParser
from tbmodel.errors import TbModelError, use_option_names
from tbmodel.language import get_language, speaking
from tbmodel.version import __version__


def build_parser() -> argparse.ArgumentParser:
    """Build the root parser with every subcommand."""
    parser = CommandParser(
        prog="tbmodel",
        description="Rifampicin-resistant TB with no FLQ result yet: keep the FLQ, or replace it with DLM?",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command_group in (app, registers, training, inference, planning, xray):
        command_group.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows a redirected stream uses a code page that lacks λ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = vars(build_parser().parse_args(arguments))
    # Imported objects live until exit, so garbage collection at the default threshold wastes a fifth of the run time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    handler = options.pop("handler")
    option_names = options.pop("option_names")
    language_tag = options.pop("language", None)
    try:
        with use_option_names(option_names), speaking(language_tag):
            if language_tag and handler is app.run_app:
                options["language"] = get_language()
            return handler(**options) or 0
    except BrokenPipeError:  # the consumer, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (TbModelError, OSError) as error:
        print(f"tbmodel: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tbmodel: interrupted.", file=sys.stderr)
        return 130
