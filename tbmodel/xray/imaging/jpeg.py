"""A pydicom decoder plugin for the JPEG variants that Pillow cannot decode: 12-bit, lossless and JPEG-LS."""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

TRANSFER_SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes)


def is_available(transfer_syntax: str) -> bool:
    """Return whether this plugin decodes `transfer_syntax`. pydicom calls this function by name."""
    return transfer_syntax in TRANSFER_SYNTAXES


def _get_colour_space(runner: DecodeRunner) -> str | None:
    if "YBR" in runner.photometric_interpretation:
        return "YCbCr"
    return "RGB" if runner.samples_per_pixel == 3 else None


def decode_frame(content: bytes, runner: DecodeRunner) -> bytes:
    """Decode one compressed frame to interleaved pixel bytes, and record their layout in `runner`."""
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(content)
    else:
        # Equal input and output colour spaces disable conversion here, because pydicom converts afterwards.
        colour_space = _get_colour_space(runner)
        pixels = imagecodecs.jpeg8_decode(content, colorspace=colour_space, outcolorspace=colour_space)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()


def register_plugin() -> None:
    """Register `decode_frame` with pydicom for each of `TRANSFER_SYNTAXES`."""
    for transfer_syntax in TRANSFER_SYNTAXES:
        get_decoder(transfer_syntax).add_plugin("imagecodecs", (__name__, "decode_frame"))
