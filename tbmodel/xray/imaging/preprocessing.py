"""Cropping, equalisation and resizing of an image to the network's square input, and the inverse projection."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from tbmodel.language import _
from tbmodel.xray.imaging.image import GreyscaleImage, ImageRejectedError

BORDER_TOLERANCE = 0.02  # a row or column whose standard deviation is at most this belongs to the border
MIN_REGION_SIDE_LENGTH = 64
HISTOGRAM_BIN_COUNT = 240


class CropRegion(NamedTuple):
    """The rectangle that the network receives, in the coordinates of `GreyscaleImage.pixels`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def side_length(self) -> int:
        """The side length of the smallest square that contains the region."""
        return max(self.width, self.height)

    @property
    def padding(self) -> tuple[int, int]:
        """The left and top offsets that centre the region in that square."""
        return (self.side_length - self.width) // 2, (self.side_length - self.height) // 2

    def crop_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return a view of this region of `pixels`."""
        return pixels[self.top : self.bottom, self.left : self.right]

    def resize_to_square(self, cropped_pixels: np.ndarray, size: int) -> np.ndarray:
        """Zero-pad `cropped_pixels` to a square and resize it to shape `(size, size)`."""
        canvas = Image.new("F", (self.side_length, self.side_length))
        canvas.paste(Image.fromarray(cropped_pixels.astype(np.float32)), self.padding)
        return np.asarray(canvas.resize((size, size), Image.Resampling.BILINEAR))

    def project_to_image(self, square_map: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Invert `resize_to_square`: return an array of `shape` with `square_map` in this region and 0 elsewhere."""
        map_image = Image.fromarray(square_map.astype(np.float32))
        upsampled = np.asarray(map_image.resize((self.side_length, self.side_length), Image.Resampling.BICUBIC))
        x, y = self.padding
        projection = np.zeros(shape, np.float32)
        self.crop_pixels(projection)[:] = upsampled[y : y + self.height, x : x + self.width]
        return projection


def _trim_borders(pixels: np.ndarray) -> CropRegion:
    """Return the region inside any uniform borders. Raise ImageRejectedError if it is too small."""
    height, width = pixels.shape
    region = CropRegion(0, 0, width, height)
    for _iteration in range(2):  # borders may be nested
        cropped_pixels = region.crop_pixels(pixels)
        columns = np.flatnonzero(cropped_pixels.std(axis=0) > BORDER_TOLERANCE)
        rows = np.flatnonzero(cropped_pixels.std(axis=1) > BORDER_TOLERANCE)
        if min(len(columns), len(rows)) < MIN_REGION_SIDE_LENGTH:
            raise ImageRejectedError(_("The image is blank, or nearly so."))
        region = CropRegion(
            left=region.left + int(columns[0]),
            top=region.top + int(rows[0]),
            right=region.left + int(columns[-1]) + 1,
            bottom=region.top + int(rows[-1]) + 1,
        )
    return region


def find_crop_region(image: GreyscaleImage, box: np.ndarray | None = None) -> CropRegion:
    """Return the region of the lung `box`, given in the file's pixels, or else the region inside any uniform borders.

    Raises ImageRejectedError if a side of the region is shorter than `MIN_REGION_SIDE_LENGTH`.
    """
    if box is None or np.isnan(box).any():
        return _trim_borders(image.pixels)
    height, width = image.pixels.shape
    scaled_box = np.clip(np.round(box * image.scale), 0, [width, height, width, height])
    region = CropRegion(*map(int, scaled_box))
    if min(region.width, region.height) < MIN_REGION_SIDE_LENGTH:
        raise ImageRejectedError(_("The lung box is empty, too small, or outside the image."))
    return region


def equalise_histogram(pixels: np.ndarray) -> np.ndarray:
    """Map each intensity to its cumulative frequency, which removes a scanner's tone curve.

    Saturated black and white pixels are excluded from the histogram.
    """
    # Bin indices are computed once. np.histogram and np.interp would each search for them, which costs a tenth of the
    # network's run time.
    bins_per_unit = HISTOGRAM_BIN_COUNT / (1 - 2 * BORDER_TOLERANCE)
    bin_positions = (1 + (pixels - BORDER_TOLERANCE) * bins_per_unit).clip(0, HISTOGRAM_BIN_COUNT + 1)
    bin_starts = np.floor(bin_positions)
    bin_indices = bin_starts.astype(np.intp)
    counts = np.bincount(bin_indices.ravel(), minlength=HISTOGRAM_BIN_COUNT + 2)
    counts[[0, -1]] = 0
    frequencies = (counts / max(int(counts.sum()), 1)).astype(np.float32)
    cumulative_frequencies = frequencies.cumsum() - frequencies
    return cumulative_frequencies.take(bin_indices) + (bin_positions - bin_starts) * frequencies.take(bin_indices)


def build_network_input(image: GreyscaleImage, region: CropRegion, size: int, equalise: bool) -> np.ndarray:
    """Crop `image` to `region`, optionally equalise it, and return float32 pixels of shape `(size, size)`."""
    pixels = region.crop_pixels(image.pixels)
    if equalise:
        pixels = equalise_histogram(pixels)
    return region.resize_to_square(pixels, size)


def rasterise_outlines(image: GreyscaleImage, polygons: list[list[tuple[float, float]]]) -> np.ndarray:
    """Return a boolean mask, shaped like `image.pixels`, of `polygons` given in the file's pixels."""
    mask = Image.new("1", image.pixels.shape[::-1])
    for polygon in polygons:
        ImageDraw.Draw(mask).polygon([(x * image.scale, y * image.scale) for x, y in polygon], fill=1)
    return np.asarray(mask)
