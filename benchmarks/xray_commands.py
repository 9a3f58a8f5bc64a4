"""Benchmark of the run time of every X-ray command and its Python function at three input sizes."""

import pandas as pd

from benchmarks.measure import (
    DATA_DIRECTORY,
    measure_call,
    measure_command,
    print_command_and_call_rows,
    print_header,
    print_row,
)
from tests.support.reader_study import simulate_answers

IMAGE_COUNTS = (44, 60, 600)
XRAY_IMPORT = "from tbmodel.api import xray"
BATCH_COUNT = 5  # the CPU recipe in `make xray-model` runs 500


def write_manifests() -> list[str]:
    """Write a class-balanced manifest for each of `IMAGE_COUNTS`, and return all image paths."""
    manifest = pd.read_csv(DATA_DIRECTORY / "xray/shenzhen.csv")[["image", "tb"]]
    manifest["image"] = [str(DATA_DIRECTORY / "xray" / name) for name in manifest.image]
    for image_count in IMAGE_COUNTS:
        manifest.groupby("tb").head(image_count // 2).to_csv(f"{image_count}.csv", index=False)
    return manifest.image.tolist()


def main() -> None:
    image_paths = write_manifests()
    print_header()
    path_lists = [image_paths[:count] for count in (1, 10, 100)]
    print_row(
        "`xray predict`",
        "command",
        "1, 10, 100 images",
        (measure_command(f"xray predict {' '.join(paths)}") for paths in path_lists),
    )
    print_row("", "Python", "", (measure_call(f"xray.predict({paths})", XRAY_IMPORT) for paths in path_lists))
    for name, arguments, expression in (
        ("validate", "{n}.csv", "xray.validate('{n}.csv')"),
        ("setup-readers", "{n}.csv --readers 13 --out s{n}", "xray.setup_readers('{n}.csv', 'p{n}', 13)"),
        (
            "train",
            f"{{n}}.csv --out m{{n}} --recipe cpu --batches {BATCH_COUNT}",
            f"xray.train('{{n}}.csv', 'm{{n}}', recipe='cpu', batches={BATCH_COUNT})",
        ),
    ):
        print_command_and_call_rows(f"xray {name}", "images", IMAGE_COUNTS, arguments, expression, imports=XRAY_IMPORT)
    reader_counts = (3, 13, 130)
    for count in reader_counts:
        simulate_answers(0, effect=0.05, readers=count).to_csv(f"a{count}.csv", index=False)
    print_command_and_call_rows(
        "xray readers",
        "3, 13, 130 simulated readers",
        reader_counts,
        "a{n}.csv --out r{n}",
        "report('a{n}.csv', 'r{n}')",
        imports="from tbmodel.api.readers import report",
    )
