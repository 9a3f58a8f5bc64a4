"""The training subprocess that `jobs/queue.py` starts. The register arrives through a pipe, never through a file."""

import os
import pickle
import signal
import sys
import threading
from typing import Any

from joblib import cpu_count

from tbmodel.api.training import ProgressCallback, train, update
from tbmodel.artifacts.bundle import Bundle
from tbmodel.artifacts.bundle_file import load_international_bundle
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import TbModelError
from tbmodel.language import set_language
from tbmodel.model.hierarchical_model import add_selection_weights
from tbmodel.tables.reader import Upload
from tbmodel.training.resampling import RESAMPLING_STAGE
from tbmodel.validation.external_validation import read_validation_cohort
from tbmodel.validation.model_comparison import compute_reference_metrics


def _exit_on_stdin_close() -> None:
    """Kill this process group when stdin closes, which happens when the server releases the worker or exits."""
    os.read(sys.stdin.fileno(), 1)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _run_request(
    register: Upload, column_map: ColumnMap, trade_off: float, parent: Bundle | None, progress: ProgressCallback
) -> tuple:
    """Train a bundle, or recalibrate `parent`. Return it with the reference model's metrics on the same patients."""
    jobs = max(cpu_count() - 1, 1)  # reserve one core for the server
    options: dict[str, Any] = {"columns": column_map, "trade_off": trade_off, "jobs": jobs, "progress": progress}
    if parent:
        bundle = update(parent, register, **options)
        cohort = read_validation_cohort(parent, register, column_map)
    else:
        bundle = train(register, **options)
        cohort = add_selection_weights(read_cohort(register, column_map))
    return bundle, compute_reference_metrics(load_international_bundle(), bundle, cohort.dataset)


def main() -> None:
    """Read one pickled request from stdin, and write "progress" messages and then "done" or "failed" to stdout."""
    message_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a print call cannot corrupt the pickle stream

    def send_message(message_type: str, payload: object) -> None:
        pickle.dump((message_type, payload), message_pipe)
        message_pipe.flush()

    def report_progress(stage: str, completed_steps: int, total_steps: int) -> None:
        if stage == RESAMPLING_STAGE:
            send_message("progress", completed_steps / total_steps)

    if sys.platform != "win32":
        os.nice(10)
    language, request = pickle.load(sys.stdin.buffer)  # trusted: only the parent server writes to this pipe
    register, column_map, trade_off, parent = request
    set_language(language)
    threading.Thread(target=_exit_on_stdin_close, daemon=True).start()
    try:
        send_message("done", _run_request(register, column_map, trade_off, parent, report_progress))
    except TbModelError as error:
        send_message("failed", str(error))


if __name__ == "__main__":
    main()
