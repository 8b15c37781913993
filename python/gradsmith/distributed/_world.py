"""Starts MPI, and ends it so that no rank is left waiting for one that has gone."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import time
from collections import Counter
from collections.abc import Hashable
from types import TracebackType
from typing import Any

from .. import _C, _settings
from . import _launcher
from ._deadlocks import Debt, Stall, cycle_through

_NOTICE, GREETING = 0, 1  # Tags on `World.control`.
_IMPORTER = os.getpid()


class World:
    """The processes of the job. Without MPI it is this one alone, and `mpi` is None."""

    def __init__(self, mpi: Any = None, finalizes: bool = False) -> None:
        self.mpi = mpi
        self.rank, self.size, self.local_rank = 0, 1, 0
        # How many transfers of each kind this rank has begun, and the same for those that have
        # exited. A transfer that such a rank never began can never end.
        self.begun: Counter[Hashable] = Counter()
        self._exited: dict[int, Counter[Hashable]] = {}
        self._stalls: dict[int, Stall] = {}
        self._deadlock = ""
        self._notices: list[Any] = []  # The requests of those that are on their way.
        self._process, self._finalizes, self._has_ended = os.getpid(), finalizes, False
        if mpi is None:
            return
        self.control = mpi.COMM_WORLD.Dup()
        self.rank, self.size = self.control.Get_rank(), self.control.Get_size()
        self._share_machine()
        self._outer_hook, sys.excepthook = sys.excepthook, self._abort
        atexit.register(self._leave)

    def is_usable(self) -> bool:
        return self.mpi is not None and not (
            self._has_ended or os.getpid() != self._process or self.mpi.Is_finalized()
        )

    def check_usable(self, caller: str) -> None:
        if self._deadlock:
            raise RuntimeError(f"{caller}: {self._deadlock}")
        if self.mpi is None or self.is_usable():
            return
        if os.getpid() != self._process:
            raise _forked(caller)
        raise RuntimeError(f"{caller}: MPI has ended, as this process is exiting")

    def exited(self) -> dict[int, Counter[Hashable]]:
        """The ranks that have exited, each with the transfers that it had begun."""
        while message := self.control.improbe(tag=_NOTICE):
            rank, news = message.recv()
            self._stalls.pop(rank, None)
            if isinstance(news, Stall):
                self._stalls[rank] = news
            elif news is not None:
                self._exited[rank] = news
        return self._exited

    def _tell(self, news: Stall | Counter[Hashable] | None) -> None:
        """Of a stall, of an exit after these transfers, or with None of the end of a stall."""
        if self.mpi.Request.Testall(self._notices):
            self._notices = []
        others = (rank for rank in range(self.size) if rank != self.rank)
        self._notices += [self.control.isend((self.rank, news), rank, _NOTICE) for rank in others]

    def stall(self, caller: str, debt: Debt) -> None:
        """For a rank that goes on waiting. It raises if those that it waits for wait for it."""
        if self.rank not in self._stalls:
            self._stalls[self.rank] = own = Stall(caller, debt, self.begun)
            self._tell(own)
        if cycle := cycle_through(self.rank, self._stalls):
            # For good, since a later call would be matched with one of those that are left open.
            calls = ", ".join(f"rank {each} in {self._stalls[each].caller}" for each in cycle)
            self._deadlock = f"the ranks wait for each other, and the job cannot go on: {calls}"
            self.check_usable(caller)

    def resume(self) -> None:
        if self.rank in self._stalls and not self._deadlock:
            del self._stalls[self.rank]
            self._tell(None)

    def _share_machine(self) -> None:
        machine = self.control.Split_type(self.mpi.COMM_TYPE_SHARED)
        self.local_rank = machine.Get_rank()
        cpus = os.sched_getaffinity(0)
        sharers = sum(not cpus.isdisjoint(each) for each in machine.allgather(cpus))
        machine.Free()
        if not (_settings.threads_are_chosen or os.environ.get("OMP_NUM_THREADS")):
            _C._set_num_threads(max(1, len(cpus) // sharers))

    def _abort(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        try:
            self._outer_hook(kind, error, trace)
        finally:
            if self.is_usable():
                with contextlib.suppress(Exception):
                    print(f"gradsmith: rank {self.rank} failed, and ends the job", file=sys.stderr)
                _flush()
                time.sleep(0.1)  # The launcher drops the output that it has not yet passed on.
                self.mpi.COMM_WORLD.Abort(1)

    def _leave(self) -> None:
        """An exit handler cannot see the exit status, so the others judge if this is too early."""
        if not self.is_usable():
            return
        _flush()
        self._tell(self.begun)
        while len(self.exited()) < self.size - 1 or not self.mpi.Request.Testall(self._notices):
            time.sleep(0.002)
        self._has_ended = True
        if self._finalizes:
            self.mpi.Finalize()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _forked(caller: str) -> RuntimeError:
    return RuntimeError(
        f"{caller}: this process is a fork of a rank, as a DataLoader's worker is, and only the "
        "rank itself can communicate"
    )


def _wait_for_every_rank_to_start(caller: str) -> Any:
    import faulthandler

    setting = os.environ.get("GRADSMITH_INIT_TIMEOUT") or "600"
    if not setting.isdecimal() or int(setting) == 0:
        raise ValueError(f"{caller}: GRADSMITH_INIT_TIMEOUT must be 1 or more, got {setting!r}")
    # A launcher need not notice a rank that exits before it starts MPI. The wait for that rank
    # holds the interpreter's lock, and this is the one timer that runs without it.
    faulthandler.dump_traceback_later(int(setting), exit=True, file=2)
    try:
        import mpi4py

        if "mpi4py.MPI" not in sys.modules:
            mpi4py.rc.finalize = False  # Its exit handler would run in a forked child too.
        from mpi4py import MPI

        if not MPI.Is_initialized():
            MPI.Init_thread()
        return MPI
    except (ImportError, RuntimeError, OSError) as error:
        raise RuntimeError(
            f"{caller}: a launcher started this process as one of several, but mpi4py does not "
            f"load; install gradsmith[mpi] and the launcher's MPI library ({error})"
        ) from error
    finally:
        faulthandler.cancel_dump_traceback_later()


def _start(caller: str) -> World:
    is_loaded = "mpi4py.MPI" in sys.modules
    if not _launcher.may_have_peers():
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
            return World()
    elif os.getpid() != _IMPORTER:
        raise _forked(caller)
    mpi = _wait_for_every_rank_to_start(caller)
    size, launch = mpi.COMM_WORLD.Get_size(), _launcher.announced()
    if size == 1 and _launcher.has_peers():
        told = "several" if launch is None else f"{launch.size} ({launch.variable})"
        library = " ".join(mpi.Get_library_version().splitlines()[0].split())
        raise RuntimeError(
            f"{caller}: the launcher started {told} ranks, but MPI finds this one alone; start the "
            f"job with the mpiexec of the library that mpi4py uses ({library})"
        )
    return World(mpi, finalizes=not is_loaded) if size > 1 else World()


_current: World | None = None


def started() -> World | None:
    return _current


def world(caller: str) -> World:
    """Starts MPI if need be, which waits for every rank."""
    global _current
    if _current is None:
        _current = _start(caller)
    _current.check_usable(caller)
    return _current


def rank_and_size(caller: str) -> tuple[int, int]:
    """It waits for nobody if it can, so that one rank alone, or a fork, may ask."""
    if _current is None and "mpi4py.MPI" not in sys.modules:
        if (launch := _launcher.announced()) is not None:
            return launch.rank, launch.size
        if not _launcher.may_have_peers():
            return 0, 1
    known = _current or world(caller)
    return known.rank, known.size
