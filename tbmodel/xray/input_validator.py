"""Rejection of inputs that are not complete, sharp, upright and non-inverted frontal chest X-rays.

The TB classifier returns a score for any input, so inputs are validated first. The validator reuses the trunk's
features and needs no extra forward pass. A linear classifier detects common defects, and a Mahalanobis distance detects
other out-of-distribution images. `training/validator_fitting.py` fits both.
"""

import numpy as np
from scipy.special import softmax

from tbmodel.language import N_, _
from tbmodel.storage.serialization import Array, SerializableModel, stored_as
from tbmodel.xray.imaging.image import ImageRejectedError

OUT_OF_DISTRIBUTION_MESSAGE = N_("This does not look like a frontal chest X-ray.")
# In the order of the classifier's classes 1 to 5. Class 0 is a valid image.
DEFECT_MESSAGES = {
    "inverted": N_(
        "The image seems to be a negative (bones dark), if it is a chest X-ray. Export it with bones bright."
    ),
    "rotated": N_("The image seems to be on its side or upside down, if it is a chest X-ray. Export it upright."),
    "blurred": N_("The image is too blurred to read, if it is a chest X-ray."),
    "cropped": N_("This does not look like a whole frontal chest X-ray. Both lungs must be in view, from top to base."),
    "synthetic": OUT_OF_DISTRIBUTION_MESSAGE,
}
ROW_BAND_COUNT = 3  # horizontal bands are pooled separately, to retain vertical orientation
MIN_VALID_PROBABILITY = 0.35


def pool_features(features: np.ndarray) -> np.ndarray:
    """Return the square root of each band's mean: `(channels, height, width)` to `(ROW_BAND_COUNT, channels)`."""
    return np.sqrt([band.mean(axis=(1, 2)) for band in np.array_split(features, ROW_BAND_COUNT, axis=1)])


class InputValidator(SerializableModel):
    """A multinomial defect classifier and an out-of-distribution detector on pooled trunk features."""

    weights: Array  # shape (1 + len(DEFECT_MESSAGES), ROW_BAND_COUNT * channels)
    intercepts: Array
    # Probabilistic PCA of the pooled features of valid images, averaged over the bands.
    mean: Array
    components: Array
    variances: Array
    noise_variance: float = stored_as("noise")
    max_distance: float = stored_as("limit", default=np.inf)

    def predict_class_probabilities(self, pooled_features: np.ndarray) -> np.ndarray:
        """Return the probability of a valid image, followed by that of each defect in `DEFECT_MESSAGES`."""
        return softmax(self.weights @ pooled_features.ravel() + self.intercepts)

    def compute_distance(self, pooled_features: np.ndarray) -> float:
        """Return the squared Mahalanobis distance from the valid images, divided by the number of channels."""
        centred = pooled_features.mean(axis=0) - self.mean
        squared_projections = (self.components @ centred) ** 2
        subspace_distance = (squared_projections / self.variances).sum()
        residual_distance = (centred @ centred - squared_projections.sum()) / self.noise_variance
        return float(subspace_distance + residual_distance) / len(centred)

    def validate_features(self, features: np.ndarray) -> None:
        """Raise ImageRejectedError, naming the most probable defect, unless `features` are of a valid image."""
        pooled_features = pool_features(features)
        valid_probability, *defect_probabilities = self.predict_class_probabilities(pooled_features)
        # The comparisons are negated so that NaN is rejected.
        if not valid_probability >= MIN_VALID_PROBABILITY:
            defect_index = int(np.argmax(defect_probabilities))
            raise ImageRejectedError(_(list(DEFECT_MESSAGES.values())[defect_index]))
        if not self.compute_distance(pooled_features) <= self.max_distance:
            raise ImageRejectedError(_(OUT_OF_DISTRIBUTION_MESSAGE))
