"""Fitting of the `InputValidator` on augmented valid images and on corrupted copies of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from tbmodel.xray.imaging.image import GreyscaleImage, ImageRejectedError
from tbmodel.xray.input_validator import DEFECT_MESSAGES, InputValidator

VALID_VIEWS_PER_IMAGE = 3
CORRUPTED_VIEWS_PER_IMAGE = 3
MIN_VIEW_COUNT = 1500
PCA_COMPONENT_COUNT = 64
L2_PENALTY = 100
# A multiple of the 99th percentile of the valid views' distances. Real X-rays reached 3; other images started at 6.
DISTANCE_MARGIN = 4.4
VALID_CLASS = 0


def _compute_relative_coordinates(pixels: np.ndarray) -> np.ndarray:
    """Return the y and x coordinates of each pixel in [0, 1), shape `(2, height, width)`."""
    return np.indices(pixels.shape) / np.array(pixels.shape)[:, None, None]


def _rotate_and_crop(pixels: np.ndarray, box: Iterable[float], angle: float = 0) -> np.ndarray:
    """Rotate by `angle` degrees and crop to `box`: left, top, right and bottom as fractions of the image size."""
    left, top, right, bottom = box
    image = Image.fromarray(pixels.astype(np.float32)).rotate(angle, Image.Resampling.BILINEAR)
    width, height = image.size
    return np.asarray(image.crop((left * width, top * height, right * width, bottom * height)))


def _add_markers(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw up to three rectangles and polylines, which simulate radiographic markers, catheters and leads."""
    image = Image.fromarray(pixels.astype(np.float32))
    draw = ImageDraw.Draw(image)
    for _marker in range(rng.integers(4)):
        x, y = rng.uniform(0, 0.9, 2) * image.size
        draw.rectangle((x, y / 4, x + rng.uniform(10, 90), y / 4 + rng.uniform(8, 30)), fill=float(rng.integers(2)))
        points = [tuple(point) for point in rng.uniform(0, 1, (3, 2)) * image.size]
        draw.line(points, fill=rng.uniform(0.7, 1), width=2)
    return np.asarray(image)


def _simulate_domain_shift(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Simulate a valid image from another hospital: add opacities and markers; vary gamma, blur, crop and noise."""
    y, x = _compute_relative_coordinates(pixels)
    for _opacity in range(rng.integers(3)):
        centre_y, centre_x, radius = rng.uniform([0.25, 0.2, 0.08], [0.8, 0.8, 0.22])
        squared_distance = (((y - centre_y) / 1.5) ** 2 + (x - centre_x) ** 2) / radius**2
        opacity = rng.uniform(0.3, 0.9) * np.exp(-(squared_distance**2))
        pixels = pixels + opacity * (0.75 - pixels).clip(0)
    pixels = _add_markers(pixels, rng).clip(0, 1)
    gamma = np.exp(rng.uniform(-0.5, 0.5))
    pixels = gaussian_filter(pixels**gamma, rng.uniform(0, 1.2))
    box = rng.uniform([-0.08, -0.08, 0.88, 0.72], [0.12, 0.08, 1.08, 1.1])
    pixels = _rotate_and_crop(pixels, box, angle=rng.normal(0, 4))
    background_scale = rng.uniform(0, 0.4)
    has_background_noise = rng.random() < 0.3
    background_scales = np.where((pixels == 0) & has_background_noise, background_scale, 0.0)
    pixels = pixels + background_scales * rng.random(pixels.shape)
    return pixels + rng.normal(0, rng.uniform(0, 0.012), pixels.shape)


def _crop_randomly(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep 35% to 52% of the height or width at one edge, or of both at a random position."""
    fraction = rng.uniform(0.35, 0.52)
    x, y = rng.uniform(0, 1 - fraction, 2)
    boxes = [
        (0, 0, 1, fraction),
        (0, 1 - fraction, 1, 1),
        (0, 0, fraction, 1),
        (1 - fraction, 0, 1, 1),
        (x, y, x + fraction, y + fraction),
    ]
    return _rotate_and_crop(pixels, boxes[rng.integers(len(boxes))])


def _generate_synthetic_image(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Return random ellipses, often positioned like lungs, or a blurred and posterised copy of `pixels`."""
    y, x = _compute_relative_coordinates(pixels)
    synthetic = rng.uniform(0.3, 0.9) + rng.uniform(-0.3, 0.3) * y
    has_lungs = rng.random() < 0.6
    lung_ellipses = np.array([(0.45, 0.3, 0.28, 0.14), (0.45, 0.7, 0.28, 0.14)]) if has_lungs else np.empty((0, 4))
    ellipse_count = rng.integers(0 if has_lungs else 1, 5)
    random_ellipses = rng.uniform([0, 0, 0.05, 0.05], [1, 1, 0.5, 0.5], (ellipse_count, 4))
    lung_ellipses = lung_ellipses + rng.normal(0, 0.025, lung_ellipses.shape)
    for centre_y, centre_x, radius_y, radius_x in [*random_ellipses, *lung_ellipses]:
        is_inside = ((y - centre_y) / radius_y) ** 2 + ((x - centre_x) / radius_x) ** 2 < 1
        synthetic[is_inside] += rng.uniform(-0.6, 0.15)
    if rng.random() < 0.2:
        synthetic = (4 * gaussian_filter(pixels, 8)).round() / 4
    noise = gaussian_filter(rng.normal(size=pixels.shape), rng.uniform(0, 3))
    return gaussian_filter(synthetic, rng.uniform(0, 12)) + rng.uniform(0, 0.06) * noise / noise.std()


CORRUPTIONS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "inverted": lambda pixels, _rng: 1 - pixels,
    "rotated": lambda pixels, rng: np.rot90(pixels, int(rng.integers(1, 4))),
    "blurred": lambda pixels, rng: gaussian_filter(pixels, np.exp(rng.uniform(np.log(2.5), np.log(12)))),
    "cropped": _crop_randomly,
    "synthetic": _generate_synthetic_image,
}


def _quantise_view(pixels: np.ndarray) -> GreyscaleImage:
    """Stretch the contrast of `pixels` as `load_image` does, and round to 8 bits."""
    low, high = np.quantile(pixels, [0.001, 0.999])
    normalised = ((pixels - low) / max(high - low, 1e-6)).clip(0, 1)
    return GreyscaleImage((255 * normalised).round().astype(np.float32) / 255)


def generate_views(images: Sequence[GreyscaleImage], rng: Generator) -> Iterator[tuple[GreyscaleImage, int]]:
    """Yield at least `MIN_VIEW_COUNT` views with their class: 0 if valid, else 1 + the index in `DEFECT_MESSAGES`."""
    views_per_image = VALID_VIEWS_PER_IMAGE + CORRUPTED_VIEWS_PER_IMAGE
    repeat_count = math.ceil(MIN_VIEW_COUNT / (len(images) * views_per_image))
    defects = list(DEFECT_MESSAGES)
    for image in [*images] * repeat_count:
        yield _quantise_view(image.pixels), VALID_CLASS
        for _view in range(VALID_VIEWS_PER_IMAGE - 1):
            yield _quantise_view(_simulate_domain_shift(image.pixels, rng)), VALID_CLASS
        for defect_index in rng.choice(len(defects), CORRUPTED_VIEWS_PER_IMAGE, replace=False):
            defect = defects[defect_index]
            pixels = image.pixels
            if defect != "cropped" and rng.random() >= 0.5:
                pixels = _simulate_domain_shift(pixels, rng)
            yield _quantise_view(CORRUPTIONS[defect](pixels, rng)), int(defect_index) + 1


def fit_validator_on_features(pooled_features: np.ndarray, classes: np.ndarray) -> InputValidator:
    """Fit the classifier and the distance limit to `pooled_features`, shape `(n_views, n_bands, channels)`."""
    flattened_features = pooled_features.reshape(len(pooled_features), -1)
    valid_features = pooled_features[classes == VALID_CLASS]
    mean = flattened_features.mean(axis=0)
    sd = flattened_features.std(axis=0)
    scale = sd + 0.1 * sd.mean()
    classifier = LogisticRegression(alpha=L2_PENALTY, max_iter=1000).fit((flattened_features - mean) / scale, classes)
    weights = classifier.coef_ / scale
    pca = PCA(PCA_COMPONENT_COUNT, svd_solver="full").fit(valid_features.mean(axis=1))
    validator = InputValidator(
        weights=weights.astype(np.float32),
        intercepts=classifier.intercept_ - weights @ mean,
        mean=pca.mean_,
        components=pca.components_.astype(np.float32),
        variances=pca.explained_variance_,
        noise_variance=pca.noise_variance_,
    )
    distances = [validator.compute_distance(features) for features in valid_features]
    return validator.model_copy(update={"max_distance": DISTANCE_MARGIN * float(np.quantile(distances, 0.99))})


def fit_input_validator(
    images: Sequence[GreyscaleImage], extract_pooled_features: Callable[[GreyscaleImage], np.ndarray], rng: Generator
) -> InputValidator:
    """Fit a validator on the views that `generate_views` derives from the valid `images`."""
    pooled_features = []
    classes = []
    for view, view_class in generate_views(images, rng):
        try:
            pooled_features.append(extract_pooled_features(view))
        except ImageRejectedError:  # a synthetic image can be blank
            continue
        classes.append(view_class)
    return fit_validator_on_features(np.array(pooled_features), np.array(classes))
