"""What a dataset can learn about the worker process that runs it."""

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
    """Describes the `DataLoader` worker process in which it is called.

    An `IterableDataset` uses it to give each worker a different share of its stream.

    Returns:
        None outside a worker. In a worker, a named tuple of the worker's `id`, which counts from 0,
        `num_workers`, the worker's own copy of the `dataset`, and its `seed` for this epoch.

    Examples:
        >>> import gradsmith as gs
        >>> class Numbers(gs.io.IterableDataset):
        ...     def __iter__(self):
        ...         info = gs.io.get_worker_info()
        ...         if info is None:
        ...             return iter(range(6))
        ...         return iter(range(info.id, 6, info.num_workers))
        >>> [batch.tolist() for batch in gs.io.DataLoader(Numbers(), batch_size=3)]
        [[0, 1, 2], [3, 4, 5]]
    """
    return current
