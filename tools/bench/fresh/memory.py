"""Prints a training's peak memory above the process at rest: `... memory COLUMN THREADS TASK`.

The peak covers the weights, one batch, the gradients, the optimizer's state, what backward saves,
and what the allocator keeps. It leaves out code, of which the peers have much more: both the pages
of shared libraries, and the Python modules that a first optimizer imports.
"""

import ctypes
import dataclasses
import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path

from .. import libraries
from ..definition import Random
from ..models import tasks
from ..models.steps import Training
from ..worker import SEED

STEPS = 3
RESET_PEAK = "5"  # See clear_refs in proc(5).


def peak_above_rest(work: Callable[[], object]) -> int:
    """The most bytes by which `work` raises the resident memory that no file backs."""
    gc.collect()
    # Free memory that malloc still holds would serve `work` unseen. Only glibc has the call.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    rest = _memory_status()
    work()
    after = _memory_status()
    return (after["VmHWM"] - after["RssFile"]) - (rest["VmRSS"] - rest["RssFile"])


def _memory_status() -> dict[str, int]:
    lines = [line.split() for line in Path("/proc/self/status").read_text().splitlines()]
    return {words[0].rstrip(":"): int(words[1]) * 1024 for words in lines if words[-1] == "kB"}


def main(column: str, threads: str, task_name: str) -> None:
    library, random = libraries.load(libraries.Column(column), int(threads)), Random(SEED)
    task: tasks.Task = getattr(tasks, task_name)(random)
    task = dataclasses.replace(task, batches=task.batches[:1])
    tiny = dataclasses.replace(tasks.mlp(random, (2, 2, 2), 2), weight_decay=task.weight_decay)
    Training(library, random, tiny).step()
    trainings = []

    def train() -> None:
        trainings.append(training := Training(library, random, task))
        for _ in range(STEPS):
            training.step()

    peak = peak_above_rest(train)
    trainings[0].reset()
    print(json.dumps([library.version, peak, trainings[0].first_loss().tolist()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
