"""Encoding of images and heat maps for display. Pixels are re-encoded, so no file metadata reaches the browser."""

import base64
import io

import numpy as np
from PIL import Image

from tbmodel.xray.imaging.image import GreyscaleImage
from tbmodel.xray.imaging.preprocessing import find_crop_region

HEAT_MAP_OPACITY = 0.6
# The colour map runs from transparent through orange to pale yellow. Lightness encodes the value, so the map is
# readable with colour vision deficiency.
_COLOUR_STOPS = (0.0, 0.15, 0.5, 1.0)
_RGBA_AT_STOPS = ((190, 190, 250, 255), (40, 40, 130, 245), (20, 20, 10, 120), (0, 0, 190, 255))  # one row per channel


def _encode_pixels(pixels: np.ndarray, image_format: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(buffer, image_format, **options)
    return buffer.getvalue()


def _encode_data_uri(pixels: np.ndarray, image_format: str, **options: int) -> str:
    payload = base64.b64encode(_encode_pixels(pixels, image_format, **options)).decode()
    return f"data:image/{image_format};base64,{payload}"


def _apply_colour_map(heat_map: np.ndarray) -> np.ndarray:
    """Map values in [0, 1] to RGBA in [0, 255], shape `(height, width, 4)`."""
    return np.dstack([np.interp(heat_map, _COLOUR_STOPS, channel) for channel in _RGBA_AT_STOPS])


def dim_outside_box(image: GreyscaleImage, box: np.ndarray | None) -> np.ndarray:
    """Return the pixels of `image`, darkened outside the lung `box` to show what a cropping model ignores."""
    if box is None:
        return image.pixels
    region = find_crop_region(image, box)
    pixels = 0.35 * image.pixels
    region.crop_pixels(pixels)[:] = region.crop_pixels(image.pixels)
    return pixels


def encode_image_uri(pixels: np.ndarray) -> str:
    """Encode `pixels` in [0, 1] as a JPEG data URI."""
    return _encode_data_uri(255 * pixels, "jpeg", quality=92)


def encode_heat_map_uri(heat_map: np.ndarray) -> str:
    """Encode `heat_map` as a transparent PNG data URI. The map is coarse, so it is subsampled by 4."""
    return _encode_data_uri(_apply_colour_map(heat_map[::4, ::4]), "png")


def render_heat_map_png(pixels: np.ndarray, heat_map: np.ndarray) -> bytes:
    """Render a PNG of the image beside a copy with the heat map overlaid, as on the X-ray page."""
    rgba = _apply_colour_map(heat_map)
    original = np.dstack([255 * pixels] * 3)
    opacity = HEAT_MAP_OPACITY * rgba[..., 3:] / 255
    overlaid = original + opacity * (rgba[..., :3] - original)
    return _encode_pixels(np.hstack([original, overlaid]), "png")
