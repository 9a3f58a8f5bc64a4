"""Benchmark of `tbmodel study` against a plain scikit-learn baseline, at other sizes, and on real registers."""

import sys

import tbmodel
from benchmarks.measure import (
    DATA_DIRECTORY,
    PATIENT_COUNTS,
    SEED,
    measure_command,
    measure_process,
    print_command_and_call_rows,
    print_header,
)
from tbmodel.artifacts.study import load_study
from tbmodel.reporting.model.terminal_reports import format_study_report

BASELINE_SCRIPT = DATA_DIRECTORY.parent / "bench/plain_study.py"
REAL_REGISTER_PATHS = {"moldova": "moldova/tbl_WGS_allRR.csv", "cryptic": "cryptic/derived_cryptic_rr_flq.csv"}
COMMON_OPTIONS = "--bootstraps 20 --jobs 2"
STUDY_OPTIONS = "--bootstraps 20 --jobs 2 --cv-repeats 1 --out study"


def main() -> None:
    for patient_count in PATIENT_COUNTS:
        tbmodel.simulate(patient_count, SEED + 1).to_csv(f"{patient_count}.csv", index=False)
    if BASELINE_SCRIPT.is_file():
        measurement = measure_command(f"study 540.csv --features 12 {STUDY_OPTIONS}")
        baseline = measure_process(
            sys.executable, BASELINE_SCRIPT, "540.csv", "--features", 12, *COMMON_OPTIONS.split()
        )
        ratio = baseline.seconds / measurement.seconds
        print(f"540 patients: {measurement}; plain scikit-learn: {baseline}; ratio {ratio:.1f}", flush=True)
    print("540 patients, sweeping the features:", measure_command(f"study 540.csv {STUDY_OPTIONS}"), flush=True)
    for name, path in REAL_REGISTER_PATHS.items() if DATA_DIRECTORY.is_dir() else ():
        print(
            f"{name}:",
            measure_command(f"study '{DATA_DIRECTORY / path}' --columns {name} --features 12 {STUDY_OPTIONS}"),
        )
        print(format_study_report(load_study("study")), flush=True)
    print_header()
    expression = "tbmodel.study('{n}.csv', 'study', features=12, bootstraps=20, cv_repeats=1, jobs=2)"
    print_command_and_call_rows(
        "study", "patients", PATIENT_COUNTS, f"{{n}}.csv --features 12 {STUDY_OPTIONS}", expression
    )
