"""Commands that fit models, run the pipeline study and estimate country prevalences."""

from pathlib import Path
from typing import Any

import tbmodel
from tbmodel.cli.options import Subparsers, add_command, add_output_directory_argument
from tbmodel.cli.output import print_json, print_notice
from tbmodel.language import _


def _print_bundle_report(bundle: Any, out: Path) -> None:
    from tbmodel.reporting.model.terminal_reports import format_bundle_report

    print(format_bundle_report(bundle))
    print_notice(_("Wrote %(out)s. To serve it: tbmodel app --models %(out)s") % {"out": out})


def run_train(out: Path, **options: Any) -> None:
    """fit and validate a model on a register, and store it as a bundle"""
    _print_bundle_report(tbmodel.train(out=out, notify=print_notice, **options), out)


def run_update(out: Path, **options: Any) -> None:
    """recalibrate a bundle to a new register"""
    _print_bundle_report(tbmodel.update(out=out, notify=print_notice, **options), out)


def run_study(out: Path, **options: Any) -> None:
    """repeat the paper's comparison of six pipelines on a register"""
    from tbmodel.reporting.model.terminal_reports import format_study_report

    study = tbmodel.study(out=out, notify=print_notice, **options)
    print(format_study_report(study))
    written_path = out / "report.html" if options.get("report", True) else out
    print_notice(_("Wrote %s.") % written_path)


def run_countries(surveillance: str, out: Path) -> None:
    """estimate each country's prevalence from WHO's surveillance file"""
    from tbmodel.api.shipped_models import estimate_countries

    print_json(estimate_countries(surveillance, out))


def run_international(out: Path, **options: Any) -> None:
    """rebuild the international model from a collection of isolates and a register"""
    from tbmodel.api.shipped_models import train_international

    _print_bundle_report(train_international(out=out, notify=print_notice, **options), out)


def add_commands(commands: Subparsers) -> None:
    """Add the commands `train`, `update`, `study`, `countries` and `international`."""
    fitting_options = ("--columns", "--bootstraps", "--seed", "--jobs")
    resampling_options = (*fitting_options, "--ignore")

    command = add_command(
        commands, "train", run_train, "register", *resampling_options, "--cv-repeats", "--lambda", "--rule"
    )
    add_output_directory_argument(command, "BUNDLE")
    command.add_argument(
        "--pipeline", metavar="NAME", help="auto (default), lr-rfe, lr-l1, lr-pi, nn-pi, rf-rfe or rf-pi"
    )
    command.add_argument("--features", type=int, metavar="K", help="features that a paper pipeline keeps; default 12")
    command.add_argument(
        "--drug-results",
        choices=["international", "local", "none"],
        help="learn other drugs' results with the international prior (default), without it, or not at all",
    )
    command.add_argument(
        "--leave-out", choices=["district", "period"], help="also validate on left-out districts or the latest years"
    )

    command = add_command(commands, "update", run_update, "bundle", "register", *resampling_options, "--lambda")
    add_output_directory_argument(command, "BUNDLE")

    command = add_command(commands, "study", run_study, "register", *resampling_options, "--cv-repeats")
    add_output_directory_argument(command, "DIR")
    command.add_argument("--features", type=int, metavar="K", help="default: sweep the number of features")
    command.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on a Dask cluster, which is sent the register's predictors and outcomes",
    )
    command.add_argument("--no-report", dest="report", action="store_false", help="write only what the app loads")

    command = add_command(commands, "countries", run_countries)
    command.add_argument("surveillance", metavar="WHO_FILE")
    add_output_directory_argument(command, "DIR")

    command = add_command(commands, "international", run_international, "isolates", "register", *fitting_options)
    add_output_directory_argument(command, "BUNDLE")
