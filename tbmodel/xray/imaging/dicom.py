"""DICOM decoding, with header checks for modality, body part and view."""

import io
import logging
import re
import warnings

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut

from tbmodel.language import _
from tbmodel.xray.imaging import jpeg
from tbmodel.xray.imaging.image import ImageRejectedError, convert_to_greyscale, validate_dimensions

UNSUPPORTED_MODALITIES = ("CT", "MR", "US", "MG", "PT", "NM")
# A denylist of DICOM's defined terms, so that a local term for the chest is accepted.
OTHER_BODY_PART_PATTERN = re.compile(
    r"ABDOMEN\w*|PELVIS|HIP|KNEE|ANKLE|FOOT|LEG|FEMUR|THIGH|HAND|WRIST|ELBOW|\w*ARM|HUMERUS|SHOULDER|SKULL|HEAD|NECK|JAW"
    r"|\w*SPINE|EXTREMITY",
    re.IGNORECASE,
)
FRONTAL_PATTERN = re.compile(r"\b(PA|AP)\b|frontal|(postero|antero)\W?(anterior|posterior)", re.IGNORECASE)
DECUBITUS_PATTERN = re.compile(r"decub", re.IGNORECASE)
NON_FRONTAL_PATTERN = re.compile(r"\b([LR](L|LD|LO|AO|PO|LAT)|LAT|OBL)\b|lateral|obli[qc]u|decub|profil", re.IGNORECASE)

jpeg.register_plugin()
logging.getLogger("pydicom").disabled = True  # its messages quote header values
warnings.filterwarnings("ignore", module="pydicom")


def _clip_padding(pixels: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Clip padding to the range of the other pixels, whose contrast a distant padding value would compress."""
    padding_value = dataset.PixelPaddingValue
    padding_min, padding_max = sorted((padding_value, dataset.get("PixelPaddingRangeLimit", padding_value)))
    unpadded = pixels[(pixels < padding_min) | (pixels > padding_max)]
    return pixels.clip(unpadded.min(), unpadded.max()) if unpadded.size else pixels


def _apply_display_luts(dataset: pydicom.Dataset) -> np.ndarray:
    """Return float32 pixels after the modality and VOI LUTs. Modifies the tags that pydicom mishandles or rejects."""
    pixels = dataset.pixel_array
    for keyword in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction", "PixelPaddingValue"):
        if dataset.get(keyword) in (None, ""):
            dataset.pop(keyword, None)
    if "PixelPaddingValue" in dataset:
        pixels = _clip_padding(pixels, dataset)
    rescaled = apply_modality_lut(pixels, dataset)
    dataset.pop("RescaleSlope", None)  # a negative slope would also invert the window's output
    window_width = np.ravel(dataset.get("WindowWidth") or 0)[0]
    if not window_width >= 1:
        dataset.pop("WindowWidth", None)
    dataset.VOILUTSequence = [lut for lut in dataset.get("VOILUTSequence") or () if lut.get("LUTData")]
    for lut in dataset.VOILUTSequence:
        lut.LUTDescriptor[2] = 16  # with 8-bit entries, the index into the LUT would overflow at 256
    return apply_voi_lut(rescaled, dataset).astype(np.float32)


def _is_non_frontal_view(dataset: pydicom.Dataset) -> bool:
    """Return whether the header indicates a lateral, oblique or decubitus view.

    SeriesDescription may name a whole examination ("PA and LAT"), so a frontal term in any tag overrides a lateral or
    oblique term there.
    """
    code_meanings = [item.get("CodeMeaning") for item in dataset.get("ViewCodeSequence") or ()]
    view = " ".join(str(term) for term in (dataset.get("ViewPosition"), *code_meanings) if term)
    description = str(dataset.get("SeriesDescription") or "")
    row_direction = str((dataset.get("PatientOrientation") or [""])[0])
    if NON_FRONTAL_PATTERN.search(view) or DECUBITUS_PATTERN.search(description):
        return True
    if FRONTAL_PATTERN.search(f"{view} {description}"):
        return False
    return row_direction.startswith(("A", "P")) or bool(NON_FRONTAL_PATTERN.search(description))


def _validate_header(dataset: pydicom.Dataset) -> None:
    """Raise ImageRejectedError unless the header is consistent with one frontal chest X-ray for presentation."""
    frame_count = int(dataset.get("NumberOfFrames") or 1)
    if frame_count > 1 or dataset.get("Modality") in UNSUPPORTED_MODALITIES:
        raise ImageRejectedError(_("This DICOM file is not a single plain X-ray."))
    has_raw_sop_class = dataset.get("SOPClassUID") == uid.DigitalXRayImageStorageForProcessing
    if has_raw_sop_class or "PROCESSING" in str(dataset.get("PresentationIntentType")).upper():
        raise ImageRejectedError(
            _("This is the detector's raw image (FOR PROCESSING). Export the one FOR PRESENTATION.")
        )
    if OTHER_BODY_PART_PATTERN.fullmatch(str(dataset.get("BodyPartExamined") or "")):
        raise ImageRejectedError(_("This DICOM file says that it shows another part of the body."))
    if _is_non_frontal_view(dataset):
        raise ImageRejectedError(_("This is a lateral, oblique or decubitus view. The model reads frontal views only."))


def decode_dicom(content: bytes) -> np.ndarray:
    """Decode a DICOM file to unnormalised float32 pixels, shape `(height, width)`, with bone bright.

    Raises ImageRejectedError for an unsupported image. A malformed file raises pydicom's exceptions.
    """
    dataset = pydicom.dcmread(io.BytesIO(content), force=True)  # some archives omit the preamble
    validate_dimensions(dataset.Columns, dataset.Rows)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    _validate_header(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return convert_to_greyscale(apply_color_lut(dataset.pixel_array, dataset))
    if dataset.pixel_array.ndim == 3:
        return convert_to_greyscale(dataset.pixel_array)
    pixels = _apply_display_luts(dataset)
    # A file that sets both tags specifies a single inversion.
    is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return -pixels if is_inverted else pixels
