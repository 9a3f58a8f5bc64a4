"""Run every benchmark, or those named: python -m benchmarks [NAME ...]"""

import contextlib
import os
import sys
import tempfile
import time
from importlib import import_module

BENCHMARK_NAMES = (
    "commands",
    "train",
    "study",
    "xray_commands",
    "pages",
    "slider",
    "load",
    "own_data",
    "known_truth",
    "plan_truth",
    "plan",
    "later_years",
    "international",
    "xray",
)

if __name__ == "__main__":
    print(f"{os.cpu_count()} cores")
    for name in sys.argv[1:] or BENCHMARK_NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n", flush=True)
        start_time = time.perf_counter()
        with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
            benchmark.main()
        print(f"({(time.perf_counter() - start_time) / 60:.1f} minutes)", flush=True)
