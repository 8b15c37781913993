"""One pass over a loader, which never ends early without an error."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from ._failure import ExceptionWrapper
from ._random import draw_seed

# Takes the requests and a seed, and gives a batch for each request, in order.
Reader = Callable[[Iterator[Any], int], Generator[Any, None, None]]


def _failure_of(error: BaseException) -> ExceptionWrapper:
    if not isinstance(error, Exception):
        error = RuntimeError(
            f"DataLoader: this epoch was cut short by {type(error).__name__}; start another"
        )
    return ExceptionWrapper(error)


class _Requests(Iterator[Any]):
    """Iterates over a sampler, and can repeat the requests whose batches were not delivered.

    A sampler's error ends them and is kept, so that the batches before it arrive with workers too.
    """

    def __init__(self, sampler: Iterable[Any]) -> None:
        self._fresh = self._copies(sampler)
        self._open: deque[Any] = deque()
        self._again: deque[Any] = deque()
        self.error: Exception | None = None
        self.failure: ExceptionWrapper | None = None

    @staticmethod
    def _copies(sampler: Iterable[Any]) -> Iterator[Any]:
        for request in sampler:
            # A sampler may fill one list again and again.
            yield request.copy() if isinstance(request, list) else request

    def __next__(self) -> Any:
        try:
            request = self._again.popleft() if self._again else next(self._fresh)
        except StopIteration:
            raise
        except BaseException as error:
            self.failure = _failure_of(error)
            if isinstance(error, Exception):
                self.error = error
                raise StopIteration from None
            raise
        self._open.append(request)
        return request

    def take_error(self) -> Exception | None:
        """Returns the sampler's error and forgets it, as its traceback refers to this object."""
        error, self.error = self.error, None
        return error

    def mark_oldest_done(self) -> None:
        if self._open:
            self._open.popleft()

    def rewind(self) -> None:
        self._again.extendleft(reversed(self._open))
        self._open.clear()


class EpochIterator(Iterator[Any]):
    """Yields the batches of one epoch.

    After an error in a batch it goes on with the next batch, and after Ctrl-C with the same one.

    A stream, for which `sampler` is None, or a sampler that has raised cannot go on. Each later
    `next` then raises again.
    """

    def __init__(
        self, read: Reader, sampler: Iterable[Any] | None, length: Callable[[], int], workers: int
    ) -> None:
        self._read, self._length, self._workers = read, length, workers
        self._is_stream = sampler is None
        self._requests = _Requests(() if sampler is None else sampler)
        self._batches: Generator[Any, None, None] | None = None
        self._seed: int | None = None
        self._failure: ExceptionWrapper | None = None
        self._closed = False
        self._lock = threading.RLock()

    def __next__(self) -> Any:
        with self._lock:
            if self._closed:
                raise StopIteration
            if self._failure is None:
                try:
                    batch = next(self._running())
                except StopIteration:
                    self._failure = self._requests.failure
                    if self._failure is None:
                        raise
                except BaseException as error:
                    self._recover_from(error)
                    raise
                else:
                    self._requests.mark_oldest_done()
                    return batch
            assert self._failure is not None
            raise self._requests.take_error() or self._failure.rebuild("Earlier in this epoch")

    def _running(self) -> Iterator[Any]:
        if self._batches is None:
            # Drawn without workers too, so that their number does not change later random numbers.
            # The workers that follow an error must not repeat the numbers of those before.
            self._seed = draw_seed() if self._seed is None else self._seed + self._workers
            self._batches = self._read(self._requests, self._seed)
        return self._batches

    def _recover_from(self, error: BaseException) -> None:
        self._batches = None
        if self._is_stream:
            self._failure = _failure_of(error)
        elif isinstance(error, Exception):
            self._requests.mark_oldest_done()
        self._requests.rewind()

    def __len__(self) -> int:
        return self._length()

    def __bool__(self) -> bool:
        return True

    def close(self) -> None:
        self._closed = True
        if self._batches is not None:
            self._batches.close()
