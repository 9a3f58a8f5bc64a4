"""Loading of DICOM, PNG and JPEG files as a `GreyscaleImage`."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tbmodel.language import _, format_count, ngettext
from tbmodel.xray.imaging.dicom import decode_dicom
from tbmodel.xray.imaging.image import (
    MAX_PIXELS,
    GreyscaleImage,
    ImageRejectedError,
    convert_to_greyscale,
    validate_dimensions,
)

MAX_FILE_BYTES = 64_000_000
DEFAULT_MAX_SIDE_LENGTH = 512
MIN_GREY_LEVELS = 24
PNG_AND_JPEG_SIGNATURES = (b"\x89PNG", b"\xff\xd8")


def _validate_file_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        message = _("The file is %(size)s MB; the limit is %(limit)s MB.")
        raise ImageRejectedError(
            message % {"size": format_count(byte_count / 1e6), "limit": format_count(MAX_FILE_BYTES / 1e6)}
        )


def _read_content(source: Path | bytes) -> bytes:
    """Return the bytes of `source`, checking a file's size before reading it."""
    if not isinstance(source, Path):
        _validate_file_size(len(source))
        return source
    if not source.is_file():
        raise ImageRejectedError(_("There is no such file."))
    _validate_file_size(source.stat().st_size)
    return source.read_bytes()


def _decode_png_or_jpeg(content: bytes) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # `validate_dimensions` is stricter than Pillow's size warning
        image: Image.Image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG"])
    validate_dimensions(*image.size)
    image = ImageOps.exif_transpose(image)
    is_single_channel = image.mode[0] in "LIF" and image.mode != "LA"
    if is_single_channel:
        return np.asarray(image, np.float32)
    return convert_to_greyscale(np.asarray(image.convert("RGB")))


def _decode_pixels(content: bytes) -> np.ndarray:
    """Decode `content` according to its file signature, converting every decoder error to ImageRejectedError."""
    has_dicom_signature = content[128:132] == b"DICM"
    try:
        if content.startswith(PNG_AND_JPEG_SIGNATURES) and not has_dicom_signature:
            return _decode_png_or_jpeg(content)
        return decode_dicom(content)
    except ImageRejectedError:
        raise
    except Image.DecompressionBombError:
        message = _("The image is beyond the limit of %.0f million pixels.")
        raise ImageRejectedError(message % (MAX_PIXELS / 1e6)) from None
    except Exception:  # decoders raise many exception types, whose messages may quote the header
        raise ImageRejectedError(_("The file is not a readable DICOM, PNG or JPEG image.")) from None


def load_image(source: Path | bytes, max_side_length: int = DEFAULT_MAX_SIDE_LENGTH) -> GreyscaleImage:
    """Decode `source`, downscale it to `max_side_length`, and map its 0.1% and 99.9% quantiles to 0 and 1.

    Raises ImageRejectedError if the file is missing, too large, unreadable, blank or of an unsupported type.
    """
    pixels = _decode_pixels(_read_content(source))
    height, width = pixels.shape
    scale = min(1.0, max_side_length / max(height, width))
    step = round(4 / scale)
    grey_level_count = len(np.unique(pixels[::step, ::step]))
    size = (round(width * scale), round(height * scale))
    pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))
    low, high = np.quantile(pixels, [0.001, 0.999])
    if not high - low > 1e-4 * max(abs(high), abs(low)):
        raise ImageRejectedError(_("The image is blank."))
    if grey_level_count < MIN_GREY_LEVELS:  # Pillow keeps only the top 8 bits of a 16-bit colour PNG
        message = ngettext(
            "The image has only %d shade of grey. Export it as DICOM, or as a greyscale PNG.",
            "The image has only %d shades of grey. Export it as DICOM, or as a greyscale PNG.",
            grey_level_count,
        )
        raise ImageRejectedError(message % grey_level_count)
    normalised = ((pixels - low) / (high - low)).clip(0, 1)
    return GreyscaleImage(normalised.astype(np.float32), scale)
