"""What a data set can learn about the worker process that runs it."""

from __future__ import annotations

from typing import Any, NamedTuple


class WorkerInfo(NamedTuple):
    """`id` counts from 0, `dataset` is the worker's own copy, and `seed` is new in each epoch."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `dataset` and `seed`. Elsewhere None."""
    return current
