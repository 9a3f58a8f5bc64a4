"""Measurement of wall time and peak memory of a process tree, and printing of the results table."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.browser.driver import TBMODEL_COMMAND

DATA_DIRECTORY = Path(os.environ.get("TBMODEL_DATA", "../shared/data")).resolve()
PATIENT_COUNTS = (200, 540, 5400)  # small, typical, and ten times typical
SEED = 9001  # no model or prior was tuned on this seed


class Measurement(NamedTuple):
    """Wall time and peak resident memory of one run."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@contextmanager
def monitor_memory(pid: int) -> Iterator[list[float]]:
    """Yield a list that receives the resident memory, in MB, of process `pid` and its children every 20 ms."""
    root_process = psutil.Process(pid)
    samples = [0.0]
    stop_event = threading.Event()

    def sample_memory() -> None:
        processes = [root_process]
        while not stop_event.wait(0.02):
            with suppress(psutil.Error):
                if len(samples) % 25 == 0:
                    processes = [root_process, *root_process.children(recursive=True)]
                samples.append(0.0)  # counts the sample even if a child has exited, so that the list is refreshed
                samples[-1] = sum(process.memory_info().rss for process in processes) / 1e6

    threading.Thread(target=sample_memory).start()
    try:
        yield samples
    finally:
        stop_event.set()


def _run_process(arguments: Iterable[object]) -> tuple[Measurement, str]:
    """Return the measurement and stdout of a process. Raises `RuntimeError` if it fails without output."""
    start_time = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with monitor_memory(process.pid) as memory_samples:
        stdout, stderr = process.communicate()
    if process.returncode and not stdout:  # `xray predict` writes every row, then exits 1 if it rejected an image
        raise RuntimeError(stderr.decode())
    return Measurement(time.perf_counter() - start_time, max(memory_samples)), stdout.decode()


def measure_process(*arguments: object) -> Measurement:
    """Run and measure the process with the argument vector `arguments`."""
    measurement, _stdout = _run_process(arguments)
    return measurement


def measure_command(command_line: str) -> Measurement:
    """Run and measure `tbmodel` with the arguments in `command_line`."""
    return measure_process(*TBMODEL_COMMAND, *shlex.split(command_line))


def measure_call(expression: str, imports: str = "import tbmodel") -> Measurement:
    """Measure the first evaluation of the call `expression` in a new process, excluding import time."""
    function_name = expression.partition("(")[0]
    statements = (
        "import time",
        imports,
        function_name,  # triggers the lazy import
        "start_time = time.perf_counter()",
        expression,
        "print(time.perf_counter() - start_time)",
    )
    measurement, stdout = _run_process([sys.executable, "-c", "; ".join(statements)])
    return measurement._replace(seconds=float(stdout))


def print_header() -> None:
    """Print the header of the Markdown results table."""
    print("| What | Through | Inputs | Small | Usual | Ten times | Peak MB |\n|---|---|---|---|---|---|---|")


def _format_seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds:.2f}"
    return f"{seconds:.1f}" if seconds < 10 else f"{seconds:.0f}"


def print_row(operation: str, interface: str, input_label: str, measurements: Iterable[Measurement]) -> None:
    """Print a row with one measurement per input size. A single measurement goes in the middle column."""
    measurements = list(measurements)
    time_cells = [_format_seconds(measurement.seconds) for measurement in measurements]
    if len(time_cells) == 1:
        time_cells = ["", *time_cells, ""]
    peak_megabytes = max(measurement.megabytes for measurement in measurements)
    print(f"| {' | '.join([operation, interface, input_label, *time_cells])} | {peak_megabytes:,.0f} |", flush=True)


def print_command_and_call_rows(
    command: str,
    input_label: str,
    sizes: Iterable[int],
    arguments: str,
    expression: str,
    imports: str = "import tbmodel",
) -> None:
    """Measure and print a command and its Python function. `{n}` in `arguments` and `expression` is the size."""
    command_lines = (f"{command} {arguments}".format(n=size) for size in sizes)
    print_row(f"`{command}`", "command", input_label, map(measure_command, command_lines))
    print_row("", "Python", "", (measure_call(expression.format(n=size), imports) for size in sizes))
