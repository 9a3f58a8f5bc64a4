"""Parallel tasks on joblib. Each has its own seed and one thread, so results do not depend on the worker count."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from tbmodel.errors import InputError, TrainingError, format_parameter
from tbmodel.language import _

MAX_FAILED_SHARE = 0.1

Task = Callable[[], Any]


class TaskFailure(NamedTuple):
    """The result of a task that raised a numerical error."""

    reason: str


class ParallelConfig(NamedTuple):
    """Where tasks run, and how their progress is reported."""

    jobs: int = -1  # worker processes; -1 uses every core
    show_progress: bool = False
    scheduler: str | None = None  # the address of a Dask scheduler
    on_progress: Callable[[str, int, int], object] | None = None  # called with the stage, completed count and total


def create_task_rng(seed: int, *spawn_key: int) -> np.random.Generator:
    """Return the independent random generator of the task that `spawn_key` identifies."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def run_task(task: Task) -> Any:
    """Call `task` with native thread pools limited to one thread. A numerical error is returned as a TaskFailure."""
    with _get_threadpool_controller().limit(limits=1):
        try:
            return task()
        except (ArithmeticError, np.linalg.LinAlgError) as error:  # any other exception is a bug, and propagates
            return TaskFailure(str(error))


def _run_indexed_task(index: int, task: Task) -> tuple[int, Any]:
    return index, run_task(task)


@contextmanager
def _use_backend(scheduler: str | None) -> Iterator[None]:
    """Select joblib's local backend, or Dask if `scheduler` is set."""
    if scheduler is None:
        with parallel_config(
            max_nbytes=None
        ):  # otherwise joblib memory-maps large arrays, writing patient data to disk
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        message = _('%(parameter)s requires Dask. In the tbmodel directory, run: pip install ".[dask]"')
        raise InputError(message % {"parameter": format_parameter("scheduler")}) from None
    with Client(scheduler, timeout=10), parallel_config(backend="dask"):
        yield


def iter_completed_tasks(tasks: Sequence[Task], config: ParallelConfig, stage: str) -> Iterator[tuple[int, Any]]:
    """Yield each task's index with its result or TaskFailure, in completion order. `stage` is an English label."""
    with _use_backend(config.scheduler):
        executor = Parallel(-1 if config.scheduler else config.jobs, return_as="generator_unordered")
        results = executor(delayed(_run_indexed_task)(index, task) for index, task in enumerate(tasks))
        progress_bar = tqdm(
            results,
            _(stage),
            len(tasks),
            unit=_("step"),
            leave=False,
            mininterval=0.5,
            disable=not config.show_progress,
        )
        for completed_count, result in enumerate(progress_bar, start=1):
            if config.on_progress:
                config.on_progress(stage, completed_count, len(tasks))
            yield result


def run_tasks(tasks: Sequence[Task], config: ParallelConfig, stage: str) -> list[Any]:
    """Return each task's result or TaskFailure, in the order of `tasks`."""
    result_by_index = dict(iter_completed_tasks(tasks, config, stage))
    return [result_by_index[index] for index in range(len(tasks))]


def collect_successful_results(results: Sequence[Any], error_template: str, **template_values: str) -> list[Any]:
    """Return `results` without the TaskFailures. Raises TrainingError if their share exceeds `MAX_FAILED_SHARE`.

    Failures are not random, so dropping many would bias the performance upward. `error_template` is formatted with
    `failed`, `all`, `reason` and `template_values`.
    """
    failures = [result for result in results if isinstance(result, TaskFailure)]
    if len(failures) > MAX_FAILED_SHARE * len(results):
        values = {"failed": len(failures), "all": len(results), "reason": failures[0].reason, **template_values}
        message = _(error_template) % values
        hint = _("Figures from the rest would be biased, so the run stops. Use more patients or fewer predictors.")
        raise TrainingError(f"{message} {hint}")
    return [result for result in results if not isinstance(result, TaskFailure)]
