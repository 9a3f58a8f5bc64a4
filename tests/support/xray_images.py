"""X-ray test images. Synthetic images serve for training and decoding; the input validator accepts only real ones."""

import io

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter


def generate_chest_image(seed, has_lesion=False, size=256):
    """Return a synthetic chest X-ray in [0, 1], shape `(size, size)`, made of blurred ellipses and noise."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:size, :size] / size + rng.normal(0, 0.012, (2, 1, 1))

    def build_ellipse_mask(centre_x, centre_y, radius_x, radius_y):
        return ((x - centre_x) / radius_x) ** 2 + ((y - centre_y) / radius_y) ** 2 < 1

    body_mask = build_ellipse_mask(0.5, 0.7, 0.46, 0.68)
    heart_mask = build_ellipse_mask(0.56, 0.6, 0.16, 0.13)
    lung_mask = build_ellipse_mask(0.32, 0.42, 0.14, 0.28) | build_ellipse_mask(0.68, 0.42, 0.14, 0.28)
    pixels = 0.1 + np.where(body_mask, 0.5 + 0.3 * y, 0)
    pixels[lung_mask & ~heart_mask] -= 0.4
    if has_lesion:
        pixels[build_ellipse_mask(0.32, 0.33, 0.07, 0.07)] += 0.5
    return (gaussian_filter(pixels, 3) + rng.normal(0, 0.01, pixels.shape)).clip(0, 1)


def encode_image(pixels, image_format="PNG", bits=8, **options):
    """Encode `pixels` in [0, 1] with Pillow, at a depth of `bits`."""
    integer_pixels = (pixels * (2**bits - 1)).round().astype(f"uint{bits}")
    buffer = io.BytesIO()
    Image.fromarray(integer_pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


def encode_dicom(pixels, bits=12, is_inverted=False, transfer_syntax=None, **tags):
    """Encode `pixels` in [0, 1] as DICOM with `tags`. The patient identifiers contain "SECRET", to detect leaks."""
    from pydicom import Dataset, uid

    dataset = Dataset()
    dataset.PatientName = "SECRET^NAME"
    dataset.PatientID = "SECRET-ID"
    dataset.Modality = "DX"
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    if is_inverted:
        pixels = 1 - pixels
    integer_pixels = (pixels * (2**bits - 1)).round().astype(np.uint16)
    dataset.set_pixel_data(integer_pixels, "MONOCHROME1" if is_inverted else "MONOCHROME2", bits)
    dataset.update(tags)
    if transfer_syntax:
        dataset.compress(transfer_syntax)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def write_synthetic_manifest(directory, tb_labels, **columns):
    """Write one synthetic image per label and a manifest, and return its path. As in NLM's, names end in the label."""
    filenames = []
    for index, label in enumerate(tb_labels):
        filename = f"case{index}_{int(label)}.png"
        (directory / filename).write_bytes(encode_image(generate_chest_image(index, label)))
        filenames.append(filename)
    required_columns = {"image": filenames, "patient": np.arange(len(tb_labels)), "tb": np.array(tb_labels, int)}
    manifest_path = directory / "manifest.csv"
    pd.DataFrame(required_columns | columns).to_csv(manifest_path, index=False)
    return manifest_path


def load_real_image(data_directory, index=0):
    """Return the pixels in [0, 1] of a Shenzhen image: normal for an even `index`, with TB for an odd one."""
    stem = f"CHNCXR_{400 + index:04}_1" if index % 2 else f"CHNCXR_{100 + index:04}_0"
    return np.asarray(Image.open(data_directory / f"xray/images/{stem}.jpg")) / 255


def write_real_manifest(data_directory, path, case_count, **columns):
    """Write a manifest of `case_count` Shenzhen images, half of them with TB, and return `path`."""
    table = pd.read_csv(data_directory / "xray/shenzhen.csv")
    table = table.groupby("tb").head(case_count // 2)[["image", "patient", "tb"]]
    image_paths = [data_directory.resolve() / "xray" / name for name in table.image]
    table.assign(image=image_paths, **columns).to_csv(path, index=False)
    return path
