"""Python API for chest X-ray assistance. It needs the `xray` extra, and `train` needs `xray-train`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tbmodel.api.notices import NoticeCallback, emit_notices
from tbmodel.api.options import format_command_line, validate_options
from tbmodel.data.schema.column_map import ColumnMapSource, load_column_map
from tbmodel.errors import InputError, UnknownNameError, format_parameter, validate_range
from tbmodel.language import _, format_count, ngettext
from tbmodel.storage.files import check_output_file, check_output_is_not_input, write_result
from tbmodel.xray import require_training_extra
from tbmodel.xray.artifacts import SITE_FORMAT, SiteCalibration, XrayModel
from tbmodel.xray.ensemble import ImagePrediction, load_ensemble, load_ensemble_and_site
from tbmodel.xray.imaging.rendering import render_heat_map_png
from tbmodel.xray.interpretation import interpret_prediction
from tbmodel.xray.manifest import Manifest, parse_covariates, read_manifest
from tbmodel.xray.messages import (
    DEFAULT_SOURCE_TEMPLATE,
    RESEARCH_ONLY_NOTICE,
    format_covariate_warnings,
    format_interpretation_notes,
    format_model_source,
)
from tbmodel.xray.reader_study.setup import create_study
from tbmodel.xray.recipes import RECIPES, Recipe
from tbmodel.xray.schema import PREVALENCE_RANGE
from tbmodel.xray.site_validation import calibrate_site, predict_probabilities
from tbmodel.xray.training.annotations import add_nlm_findings, add_outlines

_MAX_TRAINING_SEED = 2**31 - 1


def _load_manifest(path: str | Path, columns: ColumnMapSource, notify: NoticeCallback) -> Manifest:
    """Read the manifest at `path`, and emit its image counts and parsing notices."""
    manifest = read_manifest(Path(path), load_column_map(columns))
    image_count = len(manifest.ids)
    template = ngettext("%(images)s image, %(tb)s with TB.", "%(images)s images, %(tb)s with TB.", image_count)
    summary = template % {"images": format_count(image_count), "tb": format_count(manifest.has_tb.sum())}
    emit_notices(notify, summary, *manifest.notices)
    return manifest


def _format_missing_box_notice(manifest: Manifest) -> str:
    missing_count = int(np.isnan(manifest.lung_boxes).any(axis=1).sum())
    template = ngettext(
        "%s image has no lung box and is left out.", "%s images have no lung box and are left out.", missing_count
    )
    return template % format_count(missing_count)


def train(
    manifest: str | Path,
    out: str | Path,
    *,
    recipe: str | Recipe = "full",
    batches: int | None = None,
    weights: str | None = "timm/densenet121.ra_in1k",
    findings: str | Path | None = None,
    outlines: str | Path | None = None,
    crop: bool = False,
    own_check: bool = False,
    source: str = "",
    columns: ColumnMapSource = None,
    seed: int = 0,
    notify: NoticeCallback = None,
) -> XrayModel:
    """Train an ensemble on labelled images and save it.

    Parameters
    ----------
    manifest : str or Path
        Table with the columns image and tb and, optionally, patient. Image paths are relative to this file.
    out : str or Path
        Output directory. An interrupted run resumes from the checkpoints in it.
    recipe : {"full", "cpu"} or Recipe, default "full"
        Training hyperparameters.
    batches : int, optional
        Number of batches per member. The recipe's schedule is rescaled to it.
    weights : str or None, default "timm/densenet121.ra_in1k"
        Initial DenseNet-121 weights: a Hugging Face Hub name, a local path, or None for random initialisation.
    findings : str or Path, optional
        Table of finding counts by image id, in the National Library of Medicine's format.
    outlines : str or Path, optional
        JSON file of lesion outlines by image id.
    crop : bool, default False
        Whether to crop each image to the manifest's lung box. Images without a box are skipped.
    own_check : bool, default False
        Whether to fit an input validator on these images instead of using the shipped model's. Needs the cpu recipe.
    source : str, optional
        Description of the training images, shown with every result. By default it names the manifest.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    seed : int, default 0
        Random seed, in [0, 2**31 - 1].
    notify : callable, optional
        Called with each notice, for example `print`. If it is given, progress bars are also shown.

    Returns
    -------
    XrayModel
        The saved model, with its validation and test results.

    Raises
    ------
    InputError
        If an option, the manifest or an image is invalid, or the `xray-train` extra is missing.
    TrainingError
        If either class has fewer than 15 patients, or a member's TB head becomes inactive.

    Examples
    --------
    >>> train("films.csv", "my-model", recipe="cpu", batches=1, weights=None).source
    'Trained on films.csv.'
    """
    require_training_extra()
    from tbmodel.xray.training.trainer import train_ensemble

    if isinstance(recipe, str) and recipe not in RECIPES:
        raise UnknownNameError("recipe", recipe, RECIPES)
    validate_range("seed", seed, 0, _MAX_TRAINING_SEED)
    options = validate_options(recipe=recipe if isinstance(recipe, str) else None, batches=batches, seed=seed)
    parsed_manifest = _load_manifest(manifest, columns, notify)
    if findings:
        parsed_manifest = add_nlm_findings(parsed_manifest, Path(findings))
    if outlines:
        parsed_manifest = add_outlines(parsed_manifest, Path(outlines))
    if crop:
        emit_notices(notify, _format_missing_box_notice(parsed_manifest))

    file_options: dict[str, object] = {"findings": findings, "outlines": outlines, "columns": columns}
    if weights and Path(weights).exists():
        file_options["weights"] = weights
    elif weights:
        options["weights"] = weights
    flags = [flag for flag, is_set in (("--crop", crop), ("--own-check", own_check)) if is_set]
    command = format_command_line(["xray", "train", Path(manifest).name, *flags], file_options, options)

    resolved_recipe = RECIPES[recipe] if isinstance(recipe, str) else recipe
    if batches:
        resolved_recipe = resolved_recipe.rescale_schedule(batches)
    return train_ensemble(
        parsed_manifest,
        Path(out),
        resolved_recipe,
        weights=weights,
        crop=crop,
        fit_validator=own_check,
        seed=seed,
        show_progress=notify is not None,
        source=source or DEFAULT_SOURCE_TEMPLATE % Path(manifest).name,
        command=command,
    )


def validate(
    manifest: str | Path,
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    name: str = "",
    columns: ColumnMapSource = None,
    notify: NoticeCallback = None,
) -> SiteCalibration:
    """Evaluate a model on a site's labelled images, and select that site's triage threshold.

    Parameters
    ----------
    manifest : str or Path
        Table with the columns image and tb and, optionally, patient. Image paths are relative to this file.
    out : str or Path, optional
        Directory in which to save the site calibration. By default nothing is written.
    model : str or Path, optional
        Directory or shipped name of an X-ray model. Defaults to the shipped model.
    name : str, optional
        Name of the site. Defaults to the manifest's file name without its suffix.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    notify : callable, optional
        Called with each notice, for example `print`. By default notices are discarded.

    Returns
    -------
    SiteCalibration
        The threshold, its sensitivity and specificity, the recalibration and the performance metrics.

    Raises
    ------
    InputError
        If the manifest is invalid, or either class has fewer than 20 patients with an accepted image.

    Examples
    --------
    >>> validate("films.csv", "my-site", name="District hospital").name
    'District hospital'
    """
    if out is not None:
        SITE_FORMAT.validate_output_directory(Path(out))
    ensemble = load_ensemble(model)
    parsed_manifest = _load_manifest(manifest, columns, notify)
    rows = np.arange(len(parsed_manifest.ids))
    probabilities, rejection_notices = predict_probabilities(ensemble, parsed_manifest, rows)
    emit_notices(notify, *rejection_notices)
    site = calibrate_site(name or Path(manifest).stem, ensemble.model.version, parsed_manifest, probabilities)
    if out is not None:
        SITE_FORMAT.save(site, Path(out))
    return site


def _build_heat_map_paths(image_paths: list[Path], output_directory: Path) -> list[Path]:
    """Return one output path per image, and raise InputError before any inference if one may not be written.

    The names are numbered, because images from different directories may have the same stem.
    """
    digit_count = len(str(len(image_paths)))
    output_paths = []
    for number, image_path in enumerate(image_paths, start=1):
        output_path = output_directory / f"{number:0{digit_count}}-{image_path.stem}.png"
        check_output_is_not_input(output_path, image_paths if output_path.exists() else ())
        check_output_file(output_path, "xray predict")
        output_paths.append(output_path)
    return output_paths


def predict(
    images: Sequence[str | Path] | str | Path,
    *,
    model: str | Path | None = None,
    site: str | Path | None = None,
    covariates: dict[str, Any] | None = None,
    box: Sequence[float] | None = None,
    prevalence: float | None = None,
    heat_maps: str | Path | None = None,
    notify: NoticeCallback = None,
) -> pd.DataFrame:
    """Score chest X-rays for TB.

    Parameters
    ----------
    images : str, Path or sequence of these
        DICOM, PNG or JPEG files.
    model : str or Path, optional
        Directory or shipped name of an X-ray model. Defaults to the shipped model.
    site : str or Path, optional
        Directory of a site calibration saved by `validate`.
    covariates : dict, optional
        Clinical values by covariate name, applied to all `images`.
    box : sequence of 4 floats, optional
        Lung box as left, top, right and bottom in pixels. Only for a model trained with `crop`.
    prevalence : float, optional
        Percentage of X-rayed patients who have TB, in [0.01, 99]. Defaults to the site's, else the training images'.
    heat_maps : str or Path, optional
        Directory in which to write a PNG of each image beside its heat map.
    notify : callable, optional
        Called with each notice, for example `print`. By default notices are discarded.

    Returns
    -------
    DataFrame
        One row per image, in input order. `score` is in [0, 100] and independent of the site; `probability` is valid
        only at `assumed_prevalence`. Both are NaN for a rejected image, whose `status` gives the reason.

    Raises
    ------
    InputError
        If `prevalence` or a covariate is invalid, or `box` is given for a model that does not crop.
    BundleError
        If the model or site cannot be loaded, or the site was calibrated for another model.

    Examples
    --------
    >>> predict("film.png").status.tolist()
    ['ok']
    """
    validate_range("prevalence", prevalence, *PREVALENCE_RANGE)
    proportion = None if prevalence is None else prevalence / 100
    image_names = [images] if isinstance(images, str | Path) else list(images)
    image_paths = [Path(name) for name in image_names]
    heat_map_paths = _build_heat_map_paths(image_paths, Path(heat_maps)) if heat_maps else []
    ensemble, site_calibration = load_ensemble_and_site(model, site)
    covariate_values = parse_covariates(covariates or {})
    if box is not None and not ensemble.model.requires_lung_box:
        raise InputError(_("This model reads the whole image, so it takes no %s.") % format_parameter("box"))
    lung_box = None if box is None else np.array(box)
    emit_notices(
        notify,
        *format_covariate_warnings(ensemble.model, covariate_values),
        _(RESEARCH_ONLY_NOTICE),
        format_model_source(ensemble.model),
        *format_interpretation_notes(ensemble.model, site_calibration, proportion),
    )

    rows: list[dict[str, Any]] = []
    for index, image_name in enumerate(image_names):
        result = ensemble.try_predict_file(image_paths[index], covariate_values, lung_box)
        if not isinstance(result, ImagePrediction):
            rows.append({"image": str(image_name), "status": f"refused: {result}"})
            continue
        interpretation = interpret_prediction(result, ensemble.model, site_calibration, proportion)
        row = {"image": str(image_name), "status": "ok", **interpretation._asdict(), **result.finding_scores}
        if heat_maps:
            png = render_heat_map_png(result.image.pixels, result.heat_map)
            write_result(heat_map_paths[index], png, "xray predict")
            row["heat_map"] = str(heat_map_paths[index])
        rows.append(row)

    finding_names = [name for name, finding in ensemble.model.findings.items() if finding.is_reported]
    column_names = ["image", "probability", "lowest_member", "highest_member", "category", "status"]
    column_names += [*finding_names, "assumed_prevalence", "score"]
    if heat_maps:
        column_names.append("heat_map")
    return pd.DataFrame(rows, columns=column_names)


def setup_readers(
    manifest: str | Path,
    out: str | Path,
    readers: int,
    *,
    model: str | Path | None = None,
    site: str | Path | None = None,
    columns: ColumnMapSource = None,
    seed: int = 0,
    notify: NoticeCallback = None,
) -> pd.DataFrame:
    """Create a reader study from labelled images.

    Parameters
    ----------
    manifest : str or Path
        Table with the columns image and tb and, optionally, patient. Image paths are relative to this file.
    out : str or Path
        Directory for the study. It must be new or empty.
    readers : int
        Number of readers, in [1, 200].
    model : str or Path, optional
        Directory or shipped name of an X-ray model. Defaults to the shipped model.
    site : str or Path, optional
        Directory of a site calibration saved by `validate`.
    columns : str, Path or dict, optional
        Column map: a TOML file, the name of a shipped map, or a dict with the same keys.
    seed : int, default 0
        Non-negative random seed for case order and assistance. It does not affect the access codes.
    notify : callable, optional
        Called with each notice, for example `print`. By default notices are discarded.

    Returns
    -------
    DataFrame
        The columns `reader` and `code`, with each reader's access code.

    Raises
    ------
    InputError
        If `out` is not empty, an option is out of range, or the manifest has duplicate ids, more than 1,000 cases or
        fewer than two accepted images of either class.

    Examples
    --------
    >>> len(setup_readers("films.csv", "my-study", readers=2))
    2
    """
    if site is None:
        notice = _("Without --site, readers never see a negative call, and the algorithm is scored at 50 of 100.")
        emit_notices(notify, notice)
    parsed_manifest = _load_manifest(manifest, columns, notify)
    ensemble, site_calibration = load_ensemble_and_site(model, site)
    return create_study(
        parsed_manifest, ensemble, site_calibration, readers, seed, Path(out), partial(emit_notices, notify)
    )
