"""The decoded image type, and the size and colour checks that all decoders share."""

from typing import NamedTuple

import numpy as np

from tbmodel.errors import InputError
from tbmodel.language import _, format_count

MAX_PIXELS = 40_000_000
MIN_SIDE_LENGTH = 200
MAX_COLOUR_DEVIATION = 0.03  # RMS distance from the principal RGB axis, as a fraction of the maximum value
MAX_COLOURED_FRACTION = 0.05  # of the pixels, to allow for burned-in annotations


class ImageRejectedError(InputError):
    """The input is not an image that the model can score."""


class GreyscaleImage(NamedTuple):
    """A decoded X-ray, without any of the file's metadata."""

    pixels: np.ndarray  # float32 in [0, 1], shape (height, width), with bone bright
    scale: float = 1.0  # side length of `pixels` divided by that of the file


def validate_dimensions(width: int, height: int) -> None:
    """Raise ImageRejectedError if the image exceeds `MAX_PIXELS` or a side is shorter than `MIN_SIDE_LENGTH`."""
    if width * height > MAX_PIXELS:
        message = _("The image has %(size)s million pixels; the limit is %(limit)s million.")
        raise ImageRejectedError(
            message % {"size": format_count(width * height / 1e6), "limit": format_count(MAX_PIXELS / 1e6)}
        )
    if min(width, height) < MIN_SIDE_LENGTH:
        message = _(
            "The image is %(width)d × %(height)d pixels, too small to read. At least %(least)d a side are needed."
        )
        raise ImageRejectedError(message % {"width": width, "height": height, "least": MIN_SIDE_LENGTH})


def convert_to_greyscale(rgb: np.ndarray) -> np.ndarray:
    """Average the channels of `rgb`, shape `(height, width, 3)`.

    Raises ImageRejectedError for a colour image. A uniform tint or a small coloured annotation is accepted.
    """
    step = max(1, max(rgb.shape) // 128)
    colours = rgb[::step, ::step].reshape(-1, 3).astype(float)
    for _iteration in range(2):  # the second iteration refits the principal axis without the outliers
        centred = colours - colours.mean(axis=0)
        minor_axes = np.linalg.eigh(np.cov(colours.T)).eigenvectors[:, :2]
        squared_distances = ((centred @ minor_axes) ** 2).sum(axis=1)
        colours = colours[squared_distances <= np.quantile(squared_distances, 1 - MAX_COLOURED_FRACTION)]
    if squared_distances.mean() > (MAX_COLOUR_DEVIATION * max(colours.max(), 1)) ** 2:
        raise ImageRejectedError(_("This is a colour picture, not an X-ray."))
    return rgb.mean(axis=2, dtype=np.float32)
