"""Waiting for MPI's requests, and the task that an asynchronous call returns."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ._world import World

_SECONDS_BEFORE_CHECKS = 0.02  # A longer wait looks for ranks that have exited, and may time out.
_SLEEP_SECONDS = 0.0002

# MPI uses a transfer's memory until it ends, even if an exception has ended the wait for it.
_in_flight: dict[Transfer, None] = {}
_chained: dict[Hashable, deque[ChainedTransfer]] = {}
_chained_lock = threading.Lock()


class PeerTransfer(NamedTuple):
    """The transfer that the other `ranks` must begin for one of ours to end.

    Every rank counts the transfers of each `kind` that it has begun, and this is the `number`-th.
    """

    kind: Hashable
    number: int
    ranks: Sequence[int]

    def is_missing_from(self, rank: int, begun: Counter[Hashable]) -> bool:
        """Whether `rank`, whose counts are `begun`, has to begin this transfer and has not."""
        return rank in self.ranks and begun[self.kind] < self.number


class Transfer:
    """MPI requests that have begun.

    With `may_sleep`, a long wait sleeps between its polls. A wait raises an error after `timeout`
    seconds, or after the world's timeout if that is None.
    """

    def __init__(
        self,
        world: World,
        requests: list[Any],
        peer: PeerTransfer,
        memory: object,
        may_sleep: bool = False,
        timeout: float | None = None,
    ) -> None:
        self._world, self._requests, self._peer, self._memory = world, requests, peer, memory
        self._may_sleep, self._timeout = may_sleep, timeout
        self._error: Exception | None = None
        while _in_flight and next(iter(_in_flight)).is_done():
            pass
        if requests:
            _in_flight[self] = None

    def is_done(self) -> bool:
        """Polls the requests.

        MPI moves data only within its calls, so polling also makes progress.
        """
        if self._requests:
            try:
                if not self._world.mpi.Request.Testall(self._requests):
                    return False
                self._memory = None
            except self._world.mpi.Exception as error:
                self._error = error
            self._requests = []
        _in_flight.pop(self, None)
        return True

    def wait(self, caller: str) -> None:
        # MPI's own wait is deaf to Ctrl-C, and holds on to a core that another rank may need.
        self._world.check_usable(caller)
        start = time.monotonic()
        while not self.is_done():
            begin_chained_transfers()  # The rank that this one waits for may be waiting for one.
            os.sched_yield()
            if (waited := time.monotonic() - start) > _SECONDS_BEFORE_CHECKS:
                self._check_peers(caller, waited)
                if self._may_sleep:
                    time.sleep(_SLEEP_SECONDS)
        if self._error is not None:
            raise RuntimeError(f"{caller}: MPI failed: {self._error}") from self._error

    def _check_peers(self, caller: str, waited: float) -> None:
        for rank, begun in self._world.exited().items():
            if self._peer.is_missing_from(rank, begun):
                raise RuntimeError(f"{caller}: rank {rank} has exited without making this call")
        if waited > (self._timeout or self._world.timeout):
            self._world.time_out(caller, self._peer.ranks, self._timeout)


class ChainedTransfer:
    """A transfer that begins once another has ended, and after the earlier ones of its `queue`."""

    def __init__(self, queue: Hashable, first: Transfer, begin: Callable[[], Transfer]) -> None:
        self._first, self._begin = first, begin
        self._outcome: Transfer | Exception | None = None
        with _chained_lock:
            _chained.setdefault(queue, deque()).append(self)

    def try_to_begin(self) -> bool:
        if not self._first.is_done():
            return False
        try:
            self._outcome = self._begin()
        except Exception as error:  # It belongs to this call, whichever one is running.
            self._outcome = error
        return True

    def is_done(self) -> bool:
        if isinstance(self._outcome, Transfer):
            return self._outcome.is_done()
        return self._outcome is not None

    def wait(self, caller: str) -> None:
        self._first.wait(caller)
        while self._outcome is None:
            begin_chained_transfers()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        self._outcome.wait(caller)


def begin_chained_transfers() -> None:
    if not _chained:
        return
    with _chained_lock:
        for key, queue in list(_chained.items()):
            while queue and queue[0].try_to_begin():
                queue.popleft()
            if not queue:
                del _chained[key]


class Task:
    """A call that may still be running. Its results are in place once `wait` returns."""

    def __init__(
        self,
        caller: str,
        transfers: Sequence[Transfer | ChainedTransfer] = (),
        finish: Callable[[], None] | None = None,
    ) -> None:
        self._caller, self._transfers, self._finish = caller, transfers, finish
        self._error: Exception | None = None

    def wait(self) -> bool:
        """Waits until the call's results are in place and returns True, or raises its error."""
        if self._error is not None:
            raise self._error
        for transfer in self._transfers:
            transfer.wait(self._caller)
        finish, self._finish, self._transfers = self._finish, None, ()
        try:
            if finish is not None:
                finish()
        except Exception as error:
            self._error = error
            raise
        return True

    def is_completed(self) -> bool:
        """Returns whether the call's results are in place, without waiting."""
        begin_chained_transfers()
        return all(each.is_done() for each in self._transfers) and self.wait()
