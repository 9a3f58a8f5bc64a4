"""Tests of the training queue with real worker processes."""

import subprocess
import sys
import threading

import psutil
import pytest

import tbmodel
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.jobs.queue import JobStatus, TrainingJob, TrainingRequest
from tbmodel.tables.reader import Upload
from tests.support.environment import REPOSITORY_ROOT
from tests.support.registers import FAST_TRAINING_OPTIONS
from tests.support.waiting import wait_until

JOB_TIMEOUT_SECONDS = 90
# Start a job, print a line once it reports progress, then block until the process is killed.
SERVER_SCRIPT = f"""
import sys
from pathlib import Path
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.jobs.queue import TrainingJob, TrainingRequest
from tbmodel.tables.reader import Upload
from tests.support.waiting import wait_until

job = TrainingJob(TrainingRequest(Upload("register.csv", Path(sys.argv[1]).read_bytes()), ColumnMap(), 2))
wait_until(lambda: job.progress, {JOB_TIMEOUT_SECONDS})
print(flush=True)
sys.stdin.read()
"""


def find_worker_processes():
    return [child for child in psutil.Process().children() if "tbmodel.jobs.worker" in child.cmdline()]


def build_request(table):
    return TrainingRequest(Upload("register.csv", table.to_csv(index=False).encode()), ColumnMap(), 3.0)


@pytest.mark.slow
def test_jobs_run_sequentially_and_report_final_status(register):
    disconnect_event = threading.Event()
    reduced_register = register[["age", "treatment_history", "flq"]]
    killed_job = TrainingJob(build_request(register))
    cancelled_running_job = TrainingJob(build_request(register))
    cancelled_queued_job = TrainingJob(build_request(register))
    disconnected_job = TrainingJob(build_request(register), is_connected=lambda: not disconnect_event.is_set())
    invalid_job = TrainingJob(build_request(register[:60]))
    successful_job = TrainingJob(build_request(reduced_register))

    wait_until(find_worker_processes, JOB_TIMEOUT_SECONDS)
    [worker] = find_worker_processes()
    assert cancelled_running_job.status == JobStatus.WAITING
    assert cancelled_running_job.queue_position == 1
    cancelled_queued_job.cancel()
    worker.kill()
    wait_until(lambda: cancelled_running_job.progress, JOB_TIMEOUT_SECONDS)
    cancelled_running_job.cancel()
    wait_until(lambda: disconnected_job.status == JobStatus.RUNNING, JOB_TIMEOUT_SECONDS)
    wait_until(find_worker_processes, JOB_TIMEOUT_SECONDS)
    assert len(find_worker_processes()) == 1
    disconnect_event.set()
    wait_until(lambda: successful_job.is_finished, JOB_TIMEOUT_SECONDS)

    assert not find_worker_processes()
    assert killed_job.status == JobStatus.FAILED
    for job in (cancelled_running_job, cancelled_queued_job, disconnected_job):
        assert job.status == JobStatus.CANCELLED
    assert invalid_job.status == JobStatus.FAILED
    assert "Too few patients" in invalid_job.error_message
    assert successful_job.status == JobStatus.DONE
    assert successful_job.bundle.trade_off == 3
    assert successful_job.bundle.version == tbmodel.train(reduced_register, **FAST_TRAINING_OPTIONS).version
    predictions = tbmodel.predict("moldova", reduced_register, ignore_results=True)
    labelled_predictions = predictions.assign(flq=reduced_register.flq).dropna(subset="risk")
    expected_auc = tbmodel.evaluate(labelled_predictions, "flq", "risk")["auc"]
    assert successful_job.baseline_metrics.auc.value == pytest.approx(expected_auc, abs=0.01)


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX process groups")
def test_worker_exits_when_server_is_killed(register, tmp_path):
    register_path = tmp_path / "register.csv"
    register.to_csv(register_path, index=False)
    command = [sys.executable, "-c", SERVER_SCRIPT, register_path]
    server = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=REPOSITORY_ROOT)
    server.stdout.readline()
    [worker] = server.children()
    server.kill()
    server.communicate()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, timeout=2)
