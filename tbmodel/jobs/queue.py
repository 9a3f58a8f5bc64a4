"""A first-in, first-out queue of training jobs. One job runs at a time, in a separate worker process."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.language import get_language
from tbmodel.tables.reader import Upload
from tbmodel.validation.model_comparison import ModelMetrics

WORKER_COMMAND = (sys.executable, "-m", "tbmodel.jobs.worker")
POLL_INTERVAL_SECONDS = 0.1
_queue: list[TrainingJob] = []
_queue_condition = threading.Condition()  # guards `_queue`


class TrainingRequest(NamedTuple):
    """The inputs of a training job."""

    register: Upload
    column_map: ColumnMap
    trade_off: float
    parent: Bundle | None = None  # the bundle to recalibrate; None trains a new model


class JobStatus(Enum):
    """The life cycle stage of a training job."""

    WAITING = auto()
    RUNNING = auto()
    DONE = auto()
    CANCELLED = auto()
    FAILED = auto()


def _kill_process_group(process: subprocess.Popen) -> None:
    """Kill `process` and, except on Windows, its child processes."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


class TrainingJob:
    """A queued training or recalibration run, which a background thread supervises."""

    def __init__(
        self, request: TrainingRequest, is_connected: Callable[[], bool] = lambda: True, disconnect_timeout: float = 0
    ) -> None:
        """Enqueue `request`. The job is cancelled once `is_connected()` is false for `disconnect_timeout` seconds."""
        self.request = request
        self.status = JobStatus.WAITING
        self.progress = 0.0  # a fraction in [0, 1]
        self.error_message = ""
        self.bundle: Bundle | None = None
        self.baseline_metrics: ModelMetrics | None = None  # of the shipped model, on the same patients
        self._is_connected = is_connected
        self._disconnect_timeout = disconnect_timeout
        self._last_connected_time = time.monotonic()
        self._cancel_event = threading.Event()
        self._language = get_language()
        with _queue_condition:
            _queue.append(self)
        threading.Thread(target=self._run_job, daemon=True).start()

    @property
    def is_finished(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled."""
        return self.status not in (JobStatus.WAITING, JobStatus.RUNNING)

    @property
    def queue_position(self) -> int:
        """The number of jobs ahead of this job; 0 once it is running or finished."""
        with _queue_condition:
            return _queue.index(self) if self in _queue else 0

    def matches_request(self, request: TrainingRequest) -> bool:
        """Return whether `request` has this job's register, column map and trade-off, and a compatible parent.

        `request.parent` is compatible if it is None, this job's parent or this job's result.
        """
        return (
            request.register == self.request.register
            and request.column_map == self.request.column_map
            and request.trade_off == self.request.trade_off
            and any(request.parent is bundle for bundle in (None, self.request.parent, self.bundle))
        )

    def cancel(self) -> None:
        """Request cancellation, which takes effect at the next poll."""
        self._cancel_event.set()

    def _should_continue(self) -> bool:
        """Cancel the job if the disconnect timeout has expired, and return whether it is still uncancelled."""
        if self._is_connected():
            self._last_connected_time = time.monotonic()
        elif time.monotonic() - self._last_connected_time > self._disconnect_timeout:
            self.cancel()
        return not self._cancel_event.is_set()

    def _read_worker_messages(self, process: subprocess.Popen) -> None:
        """Send `self.request` to `process` and read progress messages until a result, an error or EOF."""
        assert process.stdin and process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            pickle.dump((self._language, tuple(self.request)), process.stdin)
            process.stdin.flush()
            message_type, payload = pickle.load(process.stdout)
            while message_type == "progress":
                self.progress = payload
                message_type, payload = pickle.load(process.stdout)
            if message_type == "done":
                self.bundle, self.baseline_metrics = payload
            else:
                self.error_message = payload

    def _run_worker(self) -> None:
        """Start the worker process, wait for its last message or for cancellation, then kill it."""
        with (
            suppress(OSError),
            subprocess.Popen(
                WORKER_COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # a traceback may contain patient data
                start_new_session=True,
            ) as process,
        ):
            try:
                reader_thread = threading.Thread(target=self._read_worker_messages, args=(process,), daemon=True)
                reader_thread.start()
                while reader_thread.is_alive() and self._should_continue():
                    reader_thread.join(POLL_INTERVAL_SECONDS)
            finally:
                _kill_process_group(process)
            reader_thread.join()

    def _run_job(self) -> None:
        """Wait until this job is first in the queue, run the worker, then set the final status and dequeue."""
        try:
            with _queue_condition:
                while _queue[0] is not self and self._should_continue():
                    _queue_condition.wait(POLL_INTERVAL_SECONDS)
            if self._should_continue():
                self.status = JobStatus.RUNNING
                self._run_worker()
        finally:
            if self.bundle:
                self.status = JobStatus.DONE
            elif self._cancel_event.is_set():
                self.status = JobStatus.CANCELLED
            else:
                self.status = JobStatus.FAILED
            with _queue_condition:
                _queue.remove(self)
                _queue_condition.notify_all()
