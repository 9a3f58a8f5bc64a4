"""Checkpoints of completed steps, from which an interrupted study resumes."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tbmodel.language import N_, ngettext
from tbmodel.storage.files import write_atomically
from tbmodel.training.parallel import ParallelConfig, Task, TaskFailure, iter_completed_tasks


def run_with_checkpoints(tasks: dict[str, Task], directory: Path, parallel: ParallelConfig) -> dict[str, Any]:
    """Return each task's dict of arrays or TaskFailure by name, loading and saving `<name>.npz` in `directory`.

    `directory` must be unique to the data and the options. Failures are not saved.
    """
    results: dict[str, Any] = {}
    for name in tasks:
        path = directory / f"{name}.npz"
        if path.is_file():
            with np.load(path, allow_pickle=False) as checkpoint:
                results[name] = dict(checkpoint)
    if results and parallel.show_progress:
        message = ngettext(
            "Resuming: %(done)d of %(all)d step is done.", "Resuming: %(done)d of %(all)d steps are done.", len(tasks)
        )
        print(message % {"done": len(results), "all": len(tasks)}, file=sys.stderr)
    pending_names = [name for name in tasks if name not in results]
    for index, result in iter_completed_tasks([tasks[name] for name in pending_names], parallel, N_("Study")):
        name = pending_names[index]
        results[name] = result
        if not isinstance(result, TaskFailure):
            stream = io.BytesIO()
            np.savez_compressed(stream, **result)
            write_atomically(directory / f"{name}.npz", stream.getvalue())
    return results
