"""Batches of tensors from a dataset."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

from .. import _C
from .._argument_checks import checked_flag, checked_int, checked_number, optional_function
from .._hints import explain_constructor
from .._place import Place, device_of, from_device
from ._collate import as_tensors, default_collate_fn
from ._datasets import IterableDataset, check_indexable
from ._epoch import EpochIterator
from ._fetcher import Fetcher
from ._samplers import BatchSampler, RandomSampler, SequenceSampler

if TYPE_CHECKING:
    from ._pool import Pool


def _checked_place(places: object) -> Place | None:
    if isinstance(places, list | tuple):
        if len(places) != 1:
            raise ValueError(f"DataLoader: 'places' must have one place, got {places}")
        places = places[0]
    return None if places is None else from_device(device_of("DataLoader", places, "places"))


@explain_constructor
class DataLoader:
    """An iterable that reads a dataset in batches of tensors. Each loop over it is one epoch.

    It collates a list of samples into a batch, and converts the NumPy arrays in the batch to
    tensors. A batch is a copy, and has no autograd history. `len(loader)` is the number of batches,
    except over an `IterableDataset`, where it raises TypeError.

    The arguments are in Paddle's order, so pass all but `dataset` by keyword. Unlike PyTorch's
    loader, it puts the batches on the device for you, and has no `pin_memory` or `sampler`. For the
    latter, pass `batch_sampler=BatchSampler(sampler=sampler, batch_size=...)`.

    Args:
        dataset: An `IterableDataset`, or any object with `__getitem__` and `__len__`.
        feed_list: Must be None. Paddle uses it for static graphs.
        places: The one device that the batches go to, by default that of `gs.set_device`.
        return_list: Must be True. Paddle uses it for static graphs.
        batch_sampler: An iterable that yields the list of indices for each batch, such as a
            `BatchSampler`. It replaces `batch_size`, `shuffle` and `drop_last`.
        batch_size: The number of samples in a batch. With None, each sample is a whole batch.
        shuffle: Whether each epoch has a new random order, which `gs.seed` makes reproducible.
        drop_last: Whether to drop a last batch that is smaller than `batch_size`.
        collate_fn: A function that combines a list of samples into a batch, by default
            `default_collate_fn`. With `batch_size=None`, it receives a single sample.
        num_workers: The number of forked processes that prepare batches. With 0, this process does.
            The batches of an indexed dataset have the same order for any number.
        use_buffer_reader: Has no effect. It is accepted for compatibility with Paddle.
        reader_buffer_size: Has no effect. It is accepted for compatibility with Paddle.
        prefetch_factor: The number of batches that each worker may prepare in advance.
        use_shared_memory: Has no effect. Workers send their batches through a socket.
        timeout: The number of seconds to wait for a worker's batch before raising TimeoutError. 0
            means no limit.
        worker_init_fn: A function that each worker calls once with its number, after it has been
            seeded, or None.
        persistent_workers: Whether to keep the workers, with their copies of the dataset, from one
            epoch to the next.

    Examples:
        >>> import gradsmith as gs
        >>> dataset = gs.io.TensorDataset([gs.zeros([5, 3]), gs.arange(5)])
        >>> loader = gs.io.DataLoader(dataset, batch_size=2)
        >>> len(loader)
        3
        >>> for x, y in loader:
        ...     print(x.shape, y.tolist())
        [2, 3] [0, 1]
        [2, 3] [2, 3]
        [1, 3] [4]
    """

    _has_sampled = False

    def __init__(
        self,
        dataset: Any,
        feed_list: None = None,
        places: Place | str | Sequence[Place | str] | None = None,
        return_list: bool = True,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if feed_list is not None or not checked_flag(self, "return_list", return_list):
            raise ValueError(
                "DataLoader: 'feed_list' and 'return_list' are for static graphs, and must keep "
                "their defaults"
            )
        self.dataset = dataset
        self._place = _checked_place(places)
        self.batch_size = (
            None if batch_size is None else checked_int(self, "batch_size", batch_size)
        )
        self._shuffle = checked_flag(self, "shuffle", shuffle)
        self.drop_last = checked_flag(self, "drop_last", drop_last)
        self.collate_fn = optional_function(self, "collate_fn", collate_fn)
        self.num_workers = checked_int(self, "num_workers", num_workers, least=0)
        self.prefetch_factor = checked_int(self, "prefetch_factor", prefetch_factor)
        self.timeout = checked_number(self, "timeout", timeout)
        self.worker_init_fn = optional_function(self, "worker_init_fn", worker_init_fn)
        self._persistent = checked_flag(self, "persistent_workers", persistent_workers)
        self.batch_sampler = self._checked_sampler(batch_sampler)
        if batch_sampler is not None:
            self.batch_size = None
        self._idle: Pool | None = None

    def _checked_sampler(self, given: object) -> Iterable[Sequence[int]] | None:
        if self.drop_last and self.batch_size is None:
            raise ValueError("DataLoader: 'drop_last' needs a 'batch_size'")
        if isinstance(self.dataset, IterableDataset):
            if self._shuffle or given is not None:
                raise ValueError(
                    "DataLoader: an IterableDataset has its own order, and takes neither "
                    "'shuffle' nor a 'batch_sampler'"
                )
            return None
        check_indexable("DataLoader", "dataset", self.dataset)
        if given is None:
            if self.batch_size is None:
                return None
            return BatchSampler(self.dataset, None, self._shuffle, self.batch_size, self.drop_last)
        if not isinstance(given, Iterable):
            raise TypeError(
                f"DataLoader: 'batch_sampler' must give index lists, got {type(given).__name__}"
            )
        if self.batch_size not in (1, None) or self._shuffle or self.drop_last:
            raise ValueError(
                "DataLoader: a 'batch_sampler' replaces 'batch_size', 'shuffle' and 'drop_last'"
            )
        return given

    def __len__(self) -> int:
        """The number of batches in an epoch."""
        if isinstance(self.dataset, IterableDataset):
            raise TypeError("DataLoader: it has no length over an IterableDataset")
        counted: Any = self.dataset if self.batch_sampler is None else self.batch_sampler
        return len(counted)

    def __bool__(self) -> bool:
        """So that `if loader:` works over a stream, which has no length."""
        return isinstance(self.dataset, IterableDataset) or len(self) > 0

    def __call__(self) -> Iterator[Any]:
        """Returns an iterator over one epoch, as `iter(loader)` does. Paddle's scripts use it."""
        return iter(self)

    def __iter__(self) -> Iterator[Any]:
        sampler = None if isinstance(self.dataset, IterableDataset) else self._requests()
        return EpochIterator(self._batches, sampler, self.__len__, self.num_workers)

    def __getstate__(self) -> object:
        # A copy starts workers of its own.
        return vars(self) | {"_idle": None}

    def _batches(self, requests: Iterator[Any], seed: int) -> Generator[Any, None, None]:
        place = self._place or from_device(_C._get_device())
        batched = self.batch_sampler is not None or self.batch_size is not None
        collate = self.collate_fn or (default_collate_fn if batched else None)
        fetcher = Fetcher(self.dataset, collate, batched, self.batch_size or 1, self.drop_last)
        is_stream = isinstance(self.dataset, IterableDataset)
        if self.num_workers:
            yield from self._from_workers(
                fetcher, repeat(None) if is_stream else requests, seed, place
            )
        elif is_stream:
            for batch in fetcher.stream():
                yield as_tensors(batch, place)
        else:
            for indices in requests:
                yield as_tensors(fetcher.fetch(indices), place)

    def _requests(self) -> Iterator[Any]:
        sampler: Iterable[Any] | None = self.batch_sampler
        if sampler is None:
            sampler = (
                RandomSampler(self.dataset) if self._shuffle else SequenceSampler(self.dataset)
            )
        is_used_up = self._has_sampled and isinstance(
            getattr(sampler, "sampler", sampler), Iterator
        )
        for request in sampler:
            self._has_sampled, is_used_up = True, False
            yield request
        if is_used_up:
            raise RuntimeError(
                "DataLoader: its sampler is an iterator that an earlier epoch used up; give it a "
                "list or a Sampler"
            )

    def _from_workers(
        self, fetcher: Fetcher, requests: Iterator[Any], seed: int, place: Place
    ) -> Iterator[Any]:
        from ._pool import Pool

        # An epoch has its pool to itself, so that two can run at once.
        pool, self._idle = self._idle, None
        if pool is None or pool.owner != os.getpid():
            pool = Pool(fetcher, self.num_workers, self.worker_init_fn, self.timeout)
        is_reusable = False
        try:
            for batch in pool.epoch(requests, seed, self.prefetch_factor):
                yield as_tensors(batch, place)
            is_reusable = True
        except GeneratorExit:
            is_reusable = True
            raise
        finally:
            if is_reusable and self._persistent and self._idle is None:
                self._idle = pool
            else:
                pool.close()
