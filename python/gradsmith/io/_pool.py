"""A loader's side of its worker processes."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ._channel import connected_pair
from ._failure import ExceptionWrapper
from ._fetcher import Fetcher
from ._worker import GRACE_SECONDS, EndOfStream, NewEpoch, Worker


class _WorkerHandle:
    """The loader's handle on one worker process, which answers requests in order."""

    def __init__(self, worker: Worker, index: int, timeout: float) -> None:
        self._index, self._timeout = index, timeout
        self.unanswered = 0
        self.channel, theirs = connected_pair()
        theirs.forking_thread = threading.get_ident()
        # A fork needs no pickling of the data set, and no guard around the script's top level.
        self.process = multiprocessing.get_context("fork").Process(
            target=worker.run, args=(theirs,), name=f"DataLoader worker {index}", daemon=True
        )
        try:
            self.process.start()
        except BaseException:
            self.channel.close()
            raise
        finally:
            theirs.close()

    def _with_deadline(self, use: Callable[[float | None], Any]) -> Any:
        """Calls `use(deadline)`, and turns a failure of the channel into an error about the worker.

        In a `contextmanager`, Python 3.12 would tie the error into a cycle with the callers'
        frames, which would keep a dropped loader and its workers until a collection.
        """
        name = f"DataLoader: worker {self._index} (pid {self.process.pid})"
        try:
            return use(time.monotonic() + self._timeout if self._timeout else None)
        except TimeoutError:
            if not self._timeout:
                raise  # From a signal handler of the caller's.
            raise TimeoutError(f"{name} gave no batch in {self._timeout:g} s") from None
        except (EOFError, ConnectionError):
            self.process.join(2 * GRACE_SECONDS)
            status = self.process.exitcode
            if status is not None and status < 0:
                how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
            else:
                how = f"exited with status {status}"
            raise RuntimeError(f"{name} {how}") from None

    def send(self, request: object) -> None:
        message = pickle.dumps(request)

        def write(deadline: float | None) -> None:
            # If it has died, `receive` says so once the batches before that are handed over.
            with suppress(ConnectionError):
                self.channel.send(message, deadline)

        self._with_deadline(write)
        self.unanswered += not isinstance(request, NewEpoch)

    def read(self) -> bytearray:
        message: bytearray = self._with_deadline(self.channel.receive)
        self.unanswered -= 1
        return message

    def receive(self) -> Any:
        if isinstance(reply := pickle.loads(self.read()), ExceptionWrapper):
            raise reply.rebuild(f"In DataLoader worker {self._index}")
        return reply


def _stop(handles: list[_WorkerHandle], owner: int) -> None:
    if os.getpid() != owner:
        return
    for handle in handles:
        handle.channel.close()
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    for handle in handles:
        handle.process.join(max(deadline - time.monotonic(), 0))
        if handle.process.is_alive():
            handle.process.kill()
            handle.process.join()


class Pool:
    """A loader's worker processes.

    They end on `close`, when the pool is freed, or with the parent.
    """

    def __init__(
        self, fetcher: Fetcher, count: int, init: Callable[[int], object] | None, timeout: float
    ) -> None:
        # Once here, and not again in each worker of each epoch.
        importlib.import_module("numpy.random")
        self.owner = os.getpid()
        self._handles: list[_WorkerHandle] = []
        self.close = weakref.finalize(self, _stop, self._handles, self.owner)
        try:
            for index in range(count):
                self._handles.append(
                    _WorkerHandle(Worker(fetcher, index, count, init), index, timeout)
                )
        except BaseException:
            self.close()
            raise

    def epoch(self, requests: Iterator[Any], seed: int, prefetch: int) -> Iterator[Any]:
        """Yields the batches. Workers get requests round-robin, so their speed does not matter."""
        for handle in self._handles:
            while handle.unanswered:  # From an epoch that was left early.
                handle.read()
            handle.send(NewEpoch(seed))
        turns: deque[_WorkerHandle] = deque()

        def ask(handle: _WorkerHandle) -> None:
            for request in islice(requests, 1):
                handle.send(request)
                turns.append(handle)

        for handle in self._handles * prefetch:
            ask(handle)
        while turns:
            handle = turns.popleft()
            if not isinstance(batch := handle.receive(), EndOfStream):
                ask(handle)
                yield batch
