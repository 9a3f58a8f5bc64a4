"""The `tbmodel xray` commands. Each handler's docstring is its --help text."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tbmodel.cli.options import Subparsers, add_command, add_output_directory_argument
from tbmodel.cli.output import TableWriter, print_json, print_notice
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.xray import require_inference_extra


def _expand_wildcard(argument: str) -> list[str]:
    """Return the files that match a pattern such as *.dcm, which Windows shells do not expand, or else `argument`."""
    path = Path(argument)
    if path.exists() or "*" not in path.name:
        return [argument]
    return sorted(map(str, path.parent.glob(path.name))) or [argument]


def _parse_covariate_arguments(arguments: Iterable[str]) -> dict[str, str]:
    """Split each NAME=VALUE argument. Raise InputError if one has no equals sign."""
    covariates = {}
    for argument in arguments:
        name, separator, value = argument.partition("=")
        if not separator:
            raise InputError(_("Give each --covariate as NAME=VALUE, such as age=34."))
        covariates[name] = value
    return covariates


def run_train(out: Path, **options: Any) -> None:
    """train an ensemble on a manifest of labelled images; run it again to resume (needs the xray-train extra)"""
    require_inference_extra()
    from tbmodel.api.xray import train
    from tbmodel.xray.messages import format_model_summary

    model = train(out=out, notify=print_notice, **options)
    print(format_model_summary(model))


def run_predict(out: Path | None = None, covariate: tuple[str, ...] = (), **options: Any) -> int:
    """score each image, and say whether to test for TB"""
    require_inference_extra()
    from tbmodel.api.xray import predict

    writer = TableWriter(out, "xray predict", options)
    covariates = _parse_covariate_arguments(covariate)
    options["images"] = [path for argument in options["images"] for path in _expand_wildcard(argument)]
    table = predict(covariates=covariates, notify=print_notice, **options)
    writer.write(table)
    has_rejected_image = table.probability.isna().any()
    return 1 if has_rejected_image else 0


def run_validate(as_json: bool = False, **options: Any) -> None:
    """test the model on a site's labelled images, and set that site's threshold"""
    require_inference_extra()
    from tbmodel.api.xray import validate
    from tbmodel.xray.messages import format_site_report
    from tbmodel.xray.site_validation import build_site_summary

    site = validate(notify=print_notice, **options)
    if as_json:
        print_json(build_site_summary(site))
    else:
        print(format_site_report(site))


def run_setup_readers(out: Path, **options: Any) -> None:
    """set up a reader study from a manifest of labelled cases"""
    require_inference_extra()
    from tbmodel.api.xray import setup_readers

    access_codes = setup_readers(out=out, notify=print_notice, **options)
    TableWriter(None, "xray setup-readers").write(access_codes)
    print_notice(_("Give each reader their own code. To serve the study: tbmodel app --reader-study %s") % out)


def run_report_readers(**options: Any) -> None:
    """report a reader study, or a table of answers collected elsewhere"""
    from tbmodel.api.readers import report
    from tbmodel.xray.reader_study.report import format_results

    results = report(notify=print_notice, **options)
    print(format_results(results))


def _add_model_arguments(command: argparse.ArgumentParser, has_site_option: bool) -> None:
    command.add_argument("--model", metavar="DIR", help="default: the shipped model")
    if has_site_option:
        command.add_argument("--site", metavar="DIR", help="a site's threshold, from xray validate --out")


def add_commands(commands: Subparsers) -> None:
    """Register the `xray` command group."""
    group = commands.add_parser("xray", help="chest X-ray assistance (needs the xray extra)")
    subcommands = group.add_subparsers(required=True, metavar="COMMAND")

    command = add_command(subcommands, "predict", run_predict, "--out")
    command.add_argument("images", nargs="+", metavar="IMAGE", help="DICOM, PNG or JPEG")
    command.add_argument(
        "--covariate",
        action="append",
        metavar="NAME=VALUE",
        help="of the one patient in all the images, such as age=34",
    )
    command.add_argument(
        "--box",
        type=float,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="the lungs, for a model trained with --crop",
    )
    command.add_argument("--prevalence", type=float, metavar="PERCENT", help="of TB among the patients X-rayed here")
    command.add_argument("--heat-maps", type=Path, metavar="DIR", help="write each image beside its heat map here")
    _add_model_arguments(command, has_site_option=True)

    command = add_command(subcommands, "train", run_train, "manifest", "--columns", "--seed")
    add_output_directory_argument(command, "DIR")
    command.add_argument(
        "--recipe", choices=["full", "cpu"], help="the paper's (default; for a GPU), or one for two cores"
    )
    command.add_argument(
        "--weights", help="DenseNet-121 on huggingface.co, or a directory; default timm/densenet121.ra_in1k"
    )
    command.add_argument("--batches", type=int, metavar="N", help="a member's batches; default: the recipe's")
    command.add_argument("--findings", metavar="CSV", help="counts of findings by id, in NLM's layout")
    command.add_argument("--outlines", metavar="JSON", help="lesion outlines by id, to train the heat map")
    command.add_argument("--crop", action="store_true", help="crop to the manifest's lung boxes")
    command.add_argument("--own-check", action="store_true", help="fit the input check on these images (cpu recipe)")
    command.add_argument("--source", help="where the images came from, and who was in them; shown with every result")

    command = add_command(subcommands, "validate", run_validate, "manifest", "--columns", "--json")
    command.add_argument("--out", type=Path, metavar="DIR", help="store the site's threshold here")
    command.add_argument("--name", help="the site's name")
    _add_model_arguments(command, has_site_option=False)

    command = add_command(subcommands, "setup-readers", run_setup_readers, "manifest", "--columns", "--seed")
    add_output_directory_argument(command, "DIR")
    command.add_argument("--readers", type=int, required=True, metavar="N")
    _add_model_arguments(command, has_site_option=True)

    command = add_command(subcommands, "readers", run_report_readers, "--columns")
    command.add_argument("answers", metavar="STUDY_OR_TABLE", help="a study's directory, or a table of answers")
    command.add_argument("--out", type=Path, metavar="DIR", help="write the HTML report and CSV tables here")
