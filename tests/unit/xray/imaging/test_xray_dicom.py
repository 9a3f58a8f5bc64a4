"""Tests of DICOM decoding."""

import io

import numpy as np
import pytest

from tests.support.environment import require_xray_extra
from tests.support.xray_images import encode_dicom, generate_chest_image

require_xray_extra(whole_module=True)

import imagecodecs
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from tbmodel.xray.imaging.loader import load_image


def test_load_image_works_around_tags_that_pydicom_mishandles():
    pixels = generate_chest_image(0)
    expected_pixels = load_image(encode_dicom(pixels)).pixels
    window = {"WindowCenter": 2048, "WindowWidth": 4096}
    lut = Dataset()
    lut.add_new("LUTDescriptor", "US", [4096, 0, 8])
    lut.add_new("LUTData", "OW", (np.arange(4096, dtype="<u2") // 16).tobytes())
    padded_pixels = pixels / 16
    padded_pixels[:4] = 1
    for content in (
        encode_dicom(pixels, VOILUTSequence=[lut]),
        encode_dicom(1 - pixels, RescaleSlope=-1, RescaleIntercept=4095, **window),
        encode_dicom(pixels, RescaleSlope=None, RescaleIntercept=None, VOILUTFunction="", **window),
        encode_dicom(pixels, WindowCenter=0, WindowWidth=0),
        encode_dicom(padded_pixels, 16, PixelPaddingValue=65535),
    ):
        assert np.abs(load_image(content).pixels - expected_pixels)[8:].mean() < 0.02


@pytest.mark.parametrize(
    ("transfer_syntax", "jpeg_options"),
    [
        (uid.JPEGExtended12Bit, {"level": 98, "bitspersample": 12}),
        (uid.JPEGLosslessSV1, {"lossless": True, "bitspersample": 12}),
        (uid.JPEGLSLossless, None),
    ],
)
def test_load_image_decodes_compressed_transfer_syntaxes(transfer_syntax, jpeg_options):
    uncompressed = encode_dicom(generate_chest_image(0))
    dataset = pydicom.dcmread(io.BytesIO(uncompressed))
    if jpeg_options:
        frame = imagecodecs.jpeg8_encode(dataset.pixel_array, **jpeg_options)
    else:
        frame = imagecodecs.jpegls_encode(dataset.pixel_array)
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    dataset.PixelData = encapsulate([bytes(frame)])
    dataset["PixelData"].is_undefined_length = True
    dataset["PixelData"].VR = "OB"
    buffer = io.BytesIO()
    dataset.save_as(buffer, implicit_vr=False)
    assert np.abs(load_image(buffer.getvalue()).pixels - load_image(uncompressed).pixels).max() < 0.01
