"""Benchmark of the shipped X-ray model: inference time, and accuracy on held-out Shenzhen and external images."""

import statistics
import timeit
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from benchmarks.measure import DATA_DIRECTORY
from tbmodel.api import xray
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.reporting.common.formatting import format_estimate
from tbmodel.stats.discrimination import compute_delong_interval
from tbmodel.xray.ensemble import load_ensemble
from tbmodel.xray.imaging.image import ImageRejectedError
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.imaging.preprocessing import rasterise_outlines
from tbmodel.xray.manifest import read_manifest
from tbmodel.xray.site_validation import predict_probabilities
from tbmodel.xray.training.annotations import add_outlines
from tbmodel.xray.training.trainer import select_test_rows
from tests.support.xray_images import encode_image, generate_chest_image


def resize_image(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize `pixels` bilinearly to `size`, given as `(width, height)`."""
    return np.asarray(Image.fromarray(pixels.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


# Changes that the model should tolerate.
PERTURBATIONS = {
    "unchanged": lambda pixels: pixels,
    "darker (gamma 1.8)": lambda pixels: pixels**1.8,
    "lighter (gamma 0.55)": lambda pixels: pixels**0.55,
    "contrast raised until it clips": lambda pixels: (1.4 * pixels - 0.25).clip(0, 1),
    "black border of 15%": lambda pixels: np.pad(pixels, 77),
    "white border of 15%": lambda pixels: np.pad(pixels, 77, constant_values=1),
    "noisy grey border of 10%": lambda pixels: (
        np.pad(pixels, 51)
        + np.pad(0 * pixels, 51, constant_values=1)
        * np.random.default_rng(0).uniform(0.1, 0.4, np.add(pixels.shape, 102))
    ),
    "zoomed in by 15%": lambda pixels: pixels[33:-33, 33:-33],
    "half the resolution": lambda pixels: resize_image(
        pixels, (pixels.shape[1] // 2 + 30, round(pixels.shape[0] * (0.5 + 30 / pixels.shape[1])))
    ),
}


# Changes that the input validator should reject.
CORRUPTIONS = {
    "two drawn ellipses": lambda _pixels, seed: generate_chest_image(seed),
    "the top 42%": lambda pixels, _seed: pixels[: round(0.42 * len(pixels))],
    "one side": lambda pixels, _seed: pixels[:, : pixels.shape[1] // 2],
    "blurred by 3 of 512 pixels": lambda pixels, _seed: gaussian_filter(pixels, 3),
    "a negative": lambda pixels, _seed: 1 - pixels,
    "on its side": lambda pixels, _seed: np.rot90(pixels),
}


def load_pixels(manifest, row_index: int) -> np.ndarray:
    """Return the image of a manifest row, scaled to [0, 1]."""
    return np.asarray(Image.open(manifest.image_paths[row_index])) / 255


def benchmark_inference(ensemble, image) -> None:
    """Compare the time of one prediction with that of one DenseNet-121 forward pass.

    The two alternate in blocks of several passes, because each library's idle threads spin and slow the other.
    """
    baseline_model = timm.create_model("densenet121").eval()
    baseline_input = torch.zeros(1, 3, 320, 320)
    tasks = (torch.inference_mode()(lambda: baseline_model(baseline_input)), lambda: ensemble.predict_image(image))
    block_medians = [[statistics.median(timeit.repeat(task, number=1, repeat=7)) for task in tasks] for _ in range(9)]
    baseline_ms, ensemble_ms = 1000 * np.median(block_medians, axis=0)
    print(
        f"Checks, ensemble and heat map, on {torch.get_num_threads()} threads: {ensemble_ms:.0f} ms; "
        f"one DenseNet-121 pass {baseline_ms:.0f} ms; ratio {ensemble_ms / baseline_ms:.2f}"
    )


def evaluate_external_sites(ensemble) -> None:
    """Print the AUC on Montgomery, with and without age, and the predicted categories on NIH images."""
    montgomery = read_manifest(DATA_DIRECTORY / "xray/montgomery.csv", ColumnMap())
    missing_covariates = np.full_like(montgomery.covariates, np.nan)
    for label, covariates in (("with", montgomery.covariates), ("without", missing_covariates)):
        manifest = replace(montgomery, covariates=covariates)
        scores = predict_probabilities(ensemble, manifest, np.arange(len(covariates)))[0]
        is_scored = ~np.isnan(scores)
        auc = format_estimate(compute_delong_interval(montgomery.has_tb[is_scored], scores[is_scored]), 3)
        print(f"Montgomery, {label} age: AUC {auc}; {(~is_scored).sum()} rejected")
    nih = pd.read_csv(DATA_DIRECTORY / "xray/nih.csv")
    predictions = xray.predict([DATA_DIRECTORY / "xray" / name for name in nih.image])
    is_normal = nih.findings.fillna("No Finding") == "No Finding"
    finding_labels = is_normal.map({True: "no finding", False: "other findings"})
    print("NIH", pd.crosstab(predictions.category.fillna("rejected"), finding_labels))


def evaluate_rejection(ensemble, manifest, row_indices) -> None:
    """Print the number of images rejected after each of `CORRUPTIONS`."""
    for name, corrupt in CORRUPTIONS.items():
        rejected_count = 0
        for row_index in row_indices:
            pixels = corrupt(load_pixels(manifest, row_index), row_index)
            try:
                ensemble.predict_image(load_image(encode_image(pixels)))
            except ImageRejectedError:
                rejected_count += 1
        print(f"{name}: {rejected_count} of {len(row_indices)} rejected", flush=True)


def evaluate_robustness(ensemble, manifest, row_indices) -> None:
    """Print the AUC and the rejection reasons after each of `PERTURBATIONS`."""
    for name, perturb in PERTURBATIONS.items():
        outcomes = []
        scores = []
        rejection_counts = Counter()
        for row_index in row_indices:
            try:
                image = load_image(encode_image(perturb(load_pixels(manifest, row_index))))
                scores.append(ensemble.predict_image(image, manifest.covariates[row_index]).probability)
                outcomes.append(manifest.has_tb[row_index])
            except ImageRejectedError as error:
                rejection_counts[str(error)] += 1
        auc = format_estimate(compute_delong_interval(np.array(outcomes), np.array(scores)), 3)
        print(f"{name}: AUC {auc}; rejected {dict(rejection_counts)}", flush=True)


def evaluate_localisation(ensemble, manifest, row_indices) -> None:
    """Print how often the heat map's peak is inside a lesion, against the best fixed point on the same images."""
    annotated_indices = [row_index for row_index in row_indices if manifest.outlines[row_index]]
    predictions = ensemble.predict_manifest_rows(manifest, annotated_indices)
    hits = []
    masks = []
    for row_index, prediction in zip(annotated_indices, predictions, strict=True):
        if isinstance(prediction, ImageRejectedError):
            continue
        mask = rasterise_outlines(prediction.image, manifest.outlines[row_index])
        hits.append(mask.flat[prediction.heat_map.argmax()])
        masks.append(resize_image(mask, (128, 128)) > 0.5)
    baseline_hit_count = np.sum(masks, axis=0).max()
    print(f"Peak inside a lesion: {sum(hits)} of {len(hits)} images; the best fixed point {baseline_hit_count}")


def main() -> None:
    shenzhen = read_manifest(DATA_DIRECTORY / "xray/shenzhen.csv", ColumnMap())
    shenzhen = add_outlines(shenzhen, DATA_DIRECTORY / "xray/shenzhen_lesions.json")
    ensemble = load_ensemble()
    test_indices = np.flatnonzero(select_test_rows(shenzhen, seed=0))
    benchmark_inference(ensemble, load_image(shenzhen.image_paths[0]))
    evaluate_localisation(ensemble, shenzhen, test_indices)
    evaluate_external_sites(ensemble)
    evaluate_rejection(ensemble, shenzhen, test_indices)
    evaluate_robustness(ensemble, shenzhen, test_indices)
