"""The training pipeline, from a manifest to a saved `XrayModel`."""

import copy
from pathlib import Path

import joblib
import numpy as np
import torch

from tbmodel.errors import InputError, TrainingError, format_parameter
from tbmodel.language import _
from tbmodel.stats.calibration import apply_calibration, fit_monotonic_calibration
from tbmodel.stats.discrimination import compute_delong_interval
from tbmodel.stats.splits import assign_patient_folds
from tbmodel.storage.serialization import compute_checksum, serialize_model
from tbmodel.xray.artifacts import XRAY_MODEL_FORMAT, FindingCalibration, InputScaling, Weights, XrayModel
from tbmodel.xray.ensemble import Ensemble
from tbmodel.xray.imaging.image import ImageRejectedError
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.imaging.preprocessing import build_network_input, find_crop_region, rasterise_outlines
from tbmodel.xray.input_validator import InputValidator, pool_features
from tbmodel.xray.manifest import Manifest
from tbmodel.xray.recipes import MEMBER_COUNT, Recipe
from tbmodel.xray.schema import COVARIATES, FINDINGS
from tbmodel.xray.site_validation import evaluate_predictions, predict_probabilities
from tbmodel.xray.training.batches import BatchLoader
from tbmodel.xray.training.fitting import Labels, fit_member, predict_logits
from tbmodel.xray.training.network import EnsembleMember, build_densenet, split_densenet
from tbmodel.xray.training.validator_fitting import fit_input_validator

MIN_PATIENTS_PER_CLASS = 15
MIN_PATIENTS_WITH_OTHER_DISEASE = 100  # with fewer, the model's categories refer to abnormality instead of TB
MAX_VALIDATOR_IMAGES = 1000
MAX_DEAD_HEAD_FRACTION = 0.02  # of validation images for which all ReLUs of the TB head are inactive
MIN_FINDING_CASES = 20
MIN_FINDING_AUC = 0.7  # applies to the lower confidence bound


def select_test_rows(manifest: Manifest, seed: int) -> np.ndarray:
    """Return a row mask of a fifth of the patients, held out from training, checkpoint selection and calibration."""
    return assign_patient_folds(manifest.has_tb, manifest.patient_ids, 5, np.random.default_rng(seed)) == 0


def _count_patients(manifest: Manifest, row_mask: np.ndarray) -> int:
    return len(np.unique(manifest.patient_ids[row_mask]))


def _select_usable_rows(manifest: Manifest, crop: bool) -> np.ndarray:
    """Return a mask of all rows or, if `crop`, those with a lung box. Raise TrainingError if a class is too small."""
    is_usable = ~np.isnan(manifest.lung_boxes).any(axis=1) if crop else np.ones(len(manifest.has_tb), bool)
    case_count = _count_patients(manifest, is_usable & manifest.has_tb)
    control_count = _count_patients(manifest, is_usable & ~manifest.has_tb)
    minority_count = min(case_count, control_count)
    if minority_count >= MIN_PATIENTS_PER_CLASS:
        return is_usable
    if crop:
        message = _(
            "Training needs %(needed)d patients with TB and %(needed)d without, each with a lung box; the rarer "
            "kind has %(found)d."
        )
    else:
        message = _("Training needs %(needed)d patients with TB and %(needed)d without; the rarer kind has %(found)d.")
    raise TrainingError(message % {"needed": MIN_PATIENTS_PER_CLASS, "found": minority_count})


def _load_images_and_masks(
    manifest: Manifest, rows: np.ndarray, recipe: Recipe, crop: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the network inputs and lesion masks of `rows`, as float16 of shape `(len(rows), 1, size, size)`."""
    images = []
    masks = []
    for row in rows:
        try:
            image = load_image(manifest.image_paths[row])
            region = find_crop_region(image, manifest.lung_boxes[row] if crop else None)
        except ImageRejectedError as error:
            raise InputError(f"{manifest.image_paths[row].name}: {error}") from None
        pixels = build_network_input(image, region, recipe.image_size, recipe.uses_equalisation)
        images.append(pixels.astype(np.float16))
        polygons = manifest.outlines[row] if manifest.outlines else None
        mask = region.crop_pixels(rasterise_outlines(image, polygons or []))
        masks.append(region.resize_to_square(mask, recipe.image_size).astype(np.float16))
    return torch.from_numpy(np.array(images))[:, None], torch.from_numpy(np.array(masks))[:, None]


def _fit_input_scaling(images: torch.Tensor, covariates: np.ndarray) -> InputScaling:
    """Compute normalisation statistics, omitting each covariate that has fewer than two distinct values."""
    statistics = {}
    for column, values in zip(COVARIATES, covariates.T, strict=True):
        observed = values[~np.isnan(values)]
        if len(np.unique(observed)) > 1:
            statistics[column.name] = (observed.mean(), observed.std(), observed.min(), observed.max())
    sd, mean = torch.std_mean(images[..., ::4, ::4].float())
    return InputScaling(pixel_mean=float(mean), pixel_sd=float(sd), covariate_statistics=statistics)


def _build_labels(manifest: Manifest, rows: np.ndarray, scaling: InputScaling) -> Labels:
    outline_weights = [1 if manifest.outlines and manifest.outlines[row] is not None else np.nan for row in rows]
    covariates = scaling.standardise_covariates(manifest.covariates[rows])
    arrays = (manifest.has_tb[rows], manifest.findings[rows], covariates, outline_weights)
    return Labels(*(torch.tensor(array, dtype=torch.float32) for array in arrays))


def _compress_weights(module: torch.nn.Module, quantise: bool) -> Weights:
    state_dict = {name: tensor.cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}
    return Weights.from_state_dict(state_dict, quantise)


def _fit_members(
    tail: torch.nn.Module,
    loader: BatchLoader,
    labels: Labels,
    folds: np.ndarray,
    seed: int,
    checkpoint_directory: Path,
    show_progress: bool,
) -> tuple[list[Weights], np.ndarray]:
    """Train one member per fold. Return their weights and the out-of-fold output of `predict_logits`.

    Raises TrainingError if the TB head is inactive for more than `MAX_DEAD_HEAD_FRACTION` of the images.
    """
    logits = np.empty((len(folds), 2 + len(FINDINGS)))
    member_weights = []
    for fold in range(MEMBER_COUNT):
        member_seed = (seed * MEMBER_COUNT + fold) * 10**6
        torch.manual_seed(member_seed)
        member = EnsembleMember(copy.deepcopy(tail))
        is_validation = folds == fold
        checkpoint_path = checkpoint_directory / f"member-{fold + 1}.pt"
        fit_member(member, loader, labels, is_validation, member_seed, checkpoint_path, show_progress)
        logits[is_validation] = predict_logits(member, loader, labels, torch.from_numpy(np.flatnonzero(is_validation)))
        member_weights.append(_compress_weights(member, quantise=True))
    dead_head_fraction = np.mean(logits[:, -1] <= 0)
    if dead_head_fraction > MAX_DEAD_HEAD_FRACTION:
        message = _(
            "Training failed: for %(percent).0f%% of the validation images, all of a member's hidden units are off. "
            "Try another %(parameter)s."
        )
        raise TrainingError(message % {"percent": 100 * dead_head_fraction, "parameter": format_parameter("seed")})
    return member_weights, logits


def _calibrate_finding(labels: np.ndarray, logits: np.ndarray, has_tb: np.ndarray) -> FindingCalibration:
    """Calibrate one finding, and mark it as reported if its AUC among TB images reaches `MIN_FINDING_AUC`."""
    is_labelled = ~np.isnan(labels)
    is_present = labels[is_labelled & has_tb] == 1
    positive_count = int(is_present.sum())
    negative_count = len(is_present) - positive_count
    if min(positive_count, negative_count) < MIN_FINDING_CASES:
        return FindingCalibration(positive_count=positive_count, auc=None, calibration=(0, 0), is_reported=False)
    auc = compute_delong_interval(is_present, logits[is_labelled & has_tb])
    return FindingCalibration(
        positive_count=positive_count,
        auc=auc,
        calibration=fit_monotonic_calibration(labels[is_labelled] == 1, logits[is_labelled]),
        is_reported=auc.low >= MIN_FINDING_AUC,
    )


def _fit_model_validator(model: XrayModel, image_paths: list[Path], seed: int) -> InputValidator:
    """Fit an input validator on the model's trunk features of at most `MAX_VALIDATOR_IMAGES` random images."""
    ensemble = Ensemble(model)
    rng = np.random.default_rng(seed)
    indices = np.sort(rng.permutation(len(image_paths))[:MAX_VALIDATOR_IMAGES])
    images = [load_image(image_paths[index]) for index in indices]
    return fit_input_validator(images, lambda image: pool_features(ensemble.extract_features(image)[0]), rng)


def _format_initial_weights(weights: str | None) -> str:
    """Return the file name of `weights` if it is a local path, "none" if it is empty, and otherwise `weights`."""
    if not weights:
        return "none"
    return Path(weights).name if Path(weights).exists() else weights


def train_ensemble(
    manifest: Manifest,
    output_directory: Path,
    recipe: Recipe,
    *,
    weights: str | None,
    crop: bool,
    fit_validator: bool,
    seed: int,
    show_progress: bool,
    source: str,
    command: str,
) -> XrayModel:
    """Train and calibrate an ensemble, evaluate it on held-out patients, and save it to `output_directory`.

    Checkpoints in `output_directory` are resumed if the data and options match. `source` and `command` are stored as
    provenance. Raises InputError for an invalid image or option, and TrainingError if training is impossible or fails.
    """
    XRAY_MODEL_FORMAT.validate_output_directory(output_directory)
    if fit_validator and not recipe.has_shared_trunk:
        message = _("An input check reads a shared trunk, so %s needs the cpu recipe.")
        raise InputError(message % format_parameter("own_check"))
    is_usable = _select_usable_rows(manifest, crop)
    if not manifest.outlines:  # without outlines, the activation map has no supervision
        recipe = recipe.model_copy(update={"uses_region_score": False})
    torch.manual_seed(seed)
    trunk, tail = split_densenet(build_densenet(weights), recipe.has_shared_trunk)

    is_test = select_test_rows(manifest, seed)
    is_training = is_usable & ~is_test
    rows = np.flatnonzero(is_training)
    has_tb = manifest.has_tb[rows]
    patient_ids = manifest.patient_ids[rows]
    images, masks = _load_images_and_masks(manifest, rows, recipe, crop)
    scaling = _fit_input_scaling(images, manifest.covariates[rows])
    labels = _build_labels(manifest, rows, scaling)

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loader = BatchLoader(images, masks, trunk, scaling, recipe, seed, device)
    folds = assign_patient_folds(has_tb, patient_ids, MEMBER_COUNT, np.random.default_rng(seed + 1))
    training_arrays = [tensor.numpy() for tensor in (images, masks, *labels)]
    run_hash = joblib.hash((training_arrays, patient_ids, repr((recipe, weights, seed))))
    checkpoint_directory = output_directory / f"steps-{run_hash[:12]}"
    member_weights, logits = _fit_members(tail, loader, labels, folds, seed, checkpoint_directory, show_progress)

    tb_logits = logits[:, 0]
    calibration = fit_monotonic_calibration(has_tb, tb_logits)
    findings = {
        column.name: _calibrate_finding(manifest.findings[rows, index], logits[:, 1 + index], has_tb)
        for index, column in enumerate(FINDINGS)
    }
    other_disease_count = _count_patients(manifest, is_training & ~manifest.has_tb & manifest.has_other_disease)
    model = XrayModel(
        source=source,
        initial_weights=_format_initial_weights(weights),
        command=command,
        recipe=recipe,
        requires_lung_box=crop,
        scaling=scaling,
        input_validator=None,
        is_trained_on_other_disease=other_disease_count >= MIN_PATIENTS_WITH_OTHER_DISEASE,
        trunk=_compress_weights(trunk, quantise=False),
        members=tuple(member_weights),
        calibration=calibration,
        findings=findings,
        validation=evaluate_predictions(has_tb, apply_calibration(calibration, tb_logits), patient_ids, folds),
    )
    if fit_validator:
        validator = _fit_model_validator(model, [manifest.image_paths[row] for row in rows], seed)
        model = model.model_copy(update={"input_validator": validator})

    test_rows = np.flatnonzero(is_usable & is_test)
    probabilities, _notices = predict_probabilities(Ensemble(model), manifest, test_rows)
    test_result = evaluate_predictions(manifest.has_tb[test_rows], probabilities, manifest.patient_ids[test_rows])
    _document, array_bytes = serialize_model(model)
    version = compute_checksum(calibration, array_bytes)[:10]
    model = model.model_copy(update={"test": test_result, "version": version})
    XRAY_MODEL_FORMAT.save(model, output_directory)
    return model
