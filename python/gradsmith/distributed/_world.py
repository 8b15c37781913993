"""Starts MPI, and ends it so that no rank is left waiting for one that has gone."""

from __future__ import annotations

import atexit
import contextlib
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from types import TracebackType
from typing import Any, NoReturn

from .. import _C, _settings
from . import _launcher

_NOTICE, HANDSHAKE = 0, 1  # Tags on `World.control`.
_DEFAULT_TIMEOUT = 1800  # In seconds.
_IMPORTER = os.getpid()


class World:
    """All processes of the job. Without MPI there is only this one, and `mpi` is None."""

    def __init__(self, mpi: Any = None, finalizes: bool = False, timeout: float = math.inf) -> None:
        self.mpi = mpi
        self.timeout = timeout  # The seconds that a transfer may wait, unless its group says.
        self.rank, self.size, self.local_rank = 0, 1, 0
        # How many transfers of each kind this rank has begun, and the same for those that have
        # exited. A transfer that such a rank never began can never end.
        self.begun: Counter[Hashable] = Counter()
        self._exited: dict[int, Counter[Hashable]] = {}
        self._timed_out = ""  # The description of the wait that timed out, if one has.
        self._process, self._finalizes, self._has_ended = os.getpid(), finalizes, False
        if mpi is None:
            return
        self.control = mpi.COMM_WORLD.Dup()
        self.rank, self.size = self.control.Get_rank(), self.control.Get_size()
        self._divide_cpus()
        self._outer_hook, sys.excepthook = sys.excepthook, self._abort
        atexit.register(self._announce_exit)

    def is_usable(self) -> bool:
        return self.mpi is not None and not (
            self._has_ended or os.getpid() != self._process or self.mpi.Is_finalized()
        )

    def check_usable(self, caller: str) -> None:
        if self._timed_out:
            raise RuntimeError(f"{caller}: the job cannot go on, because {self._timed_out}")
        if self.mpi is None or self.is_usable():
            return
        if os.getpid() != self._process:
            raise _forked(caller)
        raise RuntimeError(f"{caller}: MPI has ended, as this process is exiting")

    def exited(self) -> dict[int, Counter[Hashable]]:
        """The ranks that have exited, each with the transfers that it had begun."""
        while message := self.control.improbe(tag=_NOTICE):
            rank, begun = message.recv()
            self._exited[rank] = begun
        return self._exited

    def time_out(self, caller: str, ranks: Sequence[int], group_timeout: float | None) -> NoReturn:
        """Raises for a call that has waited too long for `ranks`, and makes each later call raise.

        The call's requests stay open, so MPI would match a later call of another rank with them.
        """
        others = [rank for rank in ranks if rank != self.rank]
        peers = f"rank {others[0]}" if len(others) == 1 else f"one or more of the ranks {others}"
        seconds = group_timeout or self.timeout
        setting = "the 'timeout' of new_group" if group_timeout else "GRADSMITH_TIMEOUT"
        self._timed_out = f"rank {self.rank} has waited {seconds:g} s in {caller} for {peers}"
        raise RuntimeError(
            f"{caller}: timed out: {self._timed_out}; all ranks must make the same calls in the "
            f"same order, and if one is only slow, raise {setting}"
        )

    def _divide_cpus(self) -> None:
        machine = self.control.Split_type(self.mpi.COMM_TYPE_SHARED)
        self.local_rank = machine.Get_rank()
        cpus = os.sched_getaffinity(0)
        sharers = sum(not cpus.isdisjoint(each) for each in machine.allgather(cpus))
        machine.Free()
        if not (_settings.user_set_num_threads or os.environ.get("OMP_NUM_THREADS")):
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

    def _announce_exit(self) -> None:
        """Tells the other ranks that this one is exiting, and waits for them to exit too.

        An exit handler cannot see the exit status. So the notice carries the counts of transfers,
        and a rank that waits for one more raises.
        """
        if not self.is_usable():
            return
        _flush()
        others = (rank for rank in range(self.size) if rank != self.rank)
        notices = [self.control.isend((self.rank, self.begun), rank, _NOTICE) for rank in others]
        while len(self.exited()) < self.size - 1 or not self.mpi.Request.Testall(notices):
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


def _read_timeout(caller: str) -> float:
    setting = os.environ.get("GRADSMITH_TIMEOUT") or _DEFAULT_TIMEOUT
    with contextlib.suppress(ValueError):
        if (seconds := float(setting)) > 0:
            return seconds
    raise ValueError(
        f"{caller}: GRADSMITH_TIMEOUT must be a number of seconds above 0, or 'inf' for no limit, "
        f"got {setting!r}"
    )


def _start(caller: str) -> World:
    is_loaded = "mpi4py.MPI" in sys.modules
    if not _launcher.may_have_peers():
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
            return World()
    elif os.getpid() != _IMPORTER:
        raise _forked(caller)
    timeout = _read_timeout(caller)
    mpi = _wait_for_every_rank_to_start(caller)
    size, launch = mpi.COMM_WORLD.Get_size(), _launcher.launch_from_environment()
    if size == 1 and _launcher.has_peers():
        told = "several" if launch is None else f"{launch.size} ({launch.variable})"
        library = " ".join(mpi.Get_library_version().splitlines()[0].split())
        raise RuntimeError(
            f"{caller}: the launcher started {told} ranks, but MPI finds this one alone; start the "
            f"job with the mpiexec of the library that mpi4py uses ({library})"
        )
    return World(mpi, finalizes=not is_loaded, timeout=timeout) if size > 1 else World()


_current: World | None = None


def started() -> World | None:
    return _current


def world(caller: str) -> World:
    """Returns the world. The first call starts MPI, which waits for every rank."""
    global _current
    if _current is None:
        _current = _start(caller)
    _current.check_usable(caller)
    return _current


def rank_and_size(caller: str) -> tuple[int, int]:
    """Returns this rank and the number of ranks, if possible without starting MPI.

    One rank alone, or a forked worker, can therefore ask.
    """
    if _current is None and "mpi4py.MPI" not in sys.modules:
        if (launch := _launcher.launch_from_environment()) is not None:
            return launch.rank, launch.size
        if not _launcher.may_have_peers():
            return 0, 1
    known = _current or world(caller)
    return known.rank, known.size
