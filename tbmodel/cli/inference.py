"""Commands that apply a stored model or evaluate predictions."""

from pathlib import Path
from typing import Any

import tbmodel
from tbmodel.cli.options import Subparsers, add_command
from tbmodel.cli.output import TableWriter, print_json, print_notice


def run_show(bundle: str, as_json: bool = False) -> None:
    """describe a bundle"""
    from tbmodel.reporting.model.terminal_reports import format_bundle_report

    if as_json:
        print_json(tbmodel.show(bundle))
    else:
        print(format_bundle_report(tbmodel.load(bundle)))


def run_predict(out: Path | None = None, **options: Any) -> None:
    """advise on each patient in a list: FLQ or DLM, and the planned regimen"""
    from tbmodel.api.prediction import predict_with_recommendations
    from tbmodel.reporting.patient.list_view import build_result_workbook

    writer = TableWriter(out, "predict", options)
    table, recommendations = predict_with_recommendations(notify=print_notice, **options)
    writer.write(table, lambda rows: build_result_workbook(rows, recommendations))


def run_policy(out: Path | None = None, **options: Any) -> None:
    """compare the model with the baseline policies and a rapid test"""
    TableWriter(out, "policy", options).write(tbmodel.policy(notify=print_notice, **options))


def run_pocket(out: Path, **options: Any) -> None:
    """make one small page that advises with no network, or a wall card"""
    tbmodel.pocket(out=out, **options)


def run_evaluate(as_json: bool = False, **options: Any) -> None:
    """assess anyone's predictions: AUC, calibration and net benefit"""
    from tbmodel.reporting.model.terminal_reports import format_evaluation_report

    result = tbmodel.evaluate(**options)
    if as_json:
        print_json(result)
    else:
        print(format_evaluation_report(result))


def run_validate(as_json: bool = False, **options: Any) -> None:
    """test a bundle on a new register, and say whether to use it"""
    from tbmodel.reporting.model.terminal_reports import format_validation_report

    result = tbmodel.validate(notify=print_notice, **options)
    if as_json:
        print_json(result)
    else:
        print(format_validation_report(result))


def add_commands(commands: Subparsers) -> None:
    """Add the commands `show`, `predict`, `policy`, `pocket`, `evaluate` and `validate`."""
    model_options = ("--lambda", "--setting", "--rule")
    risk_options = (*model_options, "--method", "--mix")
    add_command(commands, "show", run_show, "bundle", "--json")

    command = add_command(
        commands,
        "predict",
        run_predict,
        "bundle",
        *risk_options,
        "--regimen",
        "--clinical",
        "--columns",
        "--ignore",
        "--aim",
        "--out",
    )
    command.add_argument("patients", metavar="PATIENTS", help="a CSV, TSV, Excel or OpenDocument file")
    command.add_argument("--intervals", action="store_true", help="add each risk's 95%% interval (slower)")
    command.add_argument(
        "--ignore-results", action="store_true", help="score past patients as if their FLQ results were not back"
    )

    command = add_command(commands, "policy", run_policy, "bundle", *model_options, "--out")
    command.add_argument("--caseload", type=int, metavar="N", help="patients a year; default: per 100")
    command.add_argument("--supply", type=float, metavar="N", help="DLM courses for every 100 patients; default 100")
    command.add_argument(
        "--lpa", type=float, metavar="N", help="percent with only a line-probe assay before the FLQ result"
    )
    command.add_argument("--culture", type=float, metavar="N", help="percent with first-line culture results before it")

    command = add_command(commands, "pocket", run_pocket, "bundle", *risk_options, "--regimen", "--clinical")
    command.add_argument("--out", type=Path, required=True, metavar="HTML", help="the file to write")
    command.add_argument("--wall-card", action="store_true", help="the choice by region and history, to print")

    command = add_command(commands, "evaluate", run_evaluate, "--lambda", "--json")
    command.add_argument("table", metavar="TABLE")
    command.add_argument(
        "--outcome", required=True, metavar="COL", help="the column of outcomes: 1 or 0, yes or no, R or S"
    )
    command.add_argument("--risk", required=True, metavar="COL", help="the column of risks from 0 to 1")

    add_command(
        commands, "validate", run_validate, "bundle", "register", *risk_options, "--columns", "--ignore", "--json"
    )
