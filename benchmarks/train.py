"""Benchmark of `tbmodel train` with default options against release 0.2.0, exported from the git history."""

import subprocess
import sys
import tarfile
from pathlib import Path

import tbmodel
from benchmarks.measure import SEED, measure_command, measure_process

BASELINE_COMMIT = "c1a385e"
REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
BASELINE_SCRIPT = "import sys; sys.path.insert(0, 'release'); from tbmodel.cli.main import main; sys.exit(main())"


def main() -> None:
    subprocess.run(
        ["git", "-C", REPOSITORY_ROOT, "archive", "--output", Path("release.tar").resolve(), BASELINE_COMMIT],
        check=True,
    )
    with tarfile.open("release.tar") as archive:
        archive.extractall("release", filter="data")
    for patient_count, repeat_count in ((540, 5), (5400, 2), (50_000, 1)):
        tbmodel.simulate(patient_count, SEED).to_csv("register.csv", index=False)
        measurement_pairs = [
            (
                measure_command("train register.csv --out current"),
                measure_process(sys.executable, "-c", BASELINE_SCRIPT, "train", "register.csv", "--out", "baseline"),
            )
            for _ in range(repeat_count)
        ]
        current, baseline = map(min, zip(*measurement_pairs, strict=True))
        ratio = baseline.seconds / current.seconds
        print(f"{patient_count:,} patients: {current}; 0.2.0: {baseline}; ratio {ratio:.2f}", flush=True)
