"""Starts the ranks of one library on this machine, and calls them."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import IO, Any

from ..errors import BenchError
from ..libraries import Column, thread_variables
from ..remote import ROOT, at_its_best, interpreter, with_log
from .process import SOCKET

RANKS = 2
POLL_SECONDS = 0.2
# MPICH's UCX keeps to shared memory, and gloo to the loopback interface.
LOCAL = {"UCX_TLS": "self,sm", "GLOO_SOCKET_IFNAME": "lo"}


class Job:
    """The calling side of every `process.Rank`."""

    def __init__(self, column: Column, connections: list[Connection], log: IO[bytes]) -> None:
        self._column, self._connections, self._log = column, connections, log
        by_rank = dict(zip(self.call(RANKS, "rank"), connections, strict=True))
        if sorted(by_rank) != list(range(RANKS)):
            raise BenchError(f"the {column} processes did not join; is mpiexec from mpi4py's MPI?")
        self._connections = [by_rank[rank] for rank in range(RANKS)]

    def call(self, ranks: int, method: str, *arguments: object) -> list[Any]:
        """The replies of the first `ranks` ranks, which work at once."""
        called = self._connections[:ranks]
        replies: dict[object, Any] = {}
        try:
            for connection in called:
                connection.send((method, arguments))
            # In any order, since one rank may be waiting for another that has died.
            while waiting := [each for each in called if each not in replies]:
                ready = wait(waiting)
                replies |= {each: each.recv() for each in waiting if each in ready}
        except (EOFError, ConnectionError):
            raise BenchError(with_log(f"a rank of {self._column} exited", self._log)) from None
        return [replies[each] for each in called]


def commands(column: Column, folder: str) -> list[list[str]]:
    rank = [*interpreter(column), "-m", f"{__package__}.process", column.value, folder, str(RANKS)]
    if column.is_torch:
        return [[*rank, str(index)] for index in range(RANKS)]
    if not (mpiexec := shutil.which("mpiexec.mpich") or shutil.which("mpiexec")):
        raise BenchError("there is no mpiexec; `tools/dev mpi` installs it")
    loopback = ["-hosts", "127.0.0.1"] if mpiexec.endswith(".mpich") else []
    return [[mpiexec, *loopback, "-n", str(RANKS), *rank]]


@contextmanager
def start_job(column: Column) -> Iterator[Job]:
    """Runs the ranks, with one thread each, until the end of the `with` block."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gradsmith-bench-"))
        log = stack.enter_context(tempfile.TemporaryFile())
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(Path(folder, SOCKET)))
        listener.listen()
        processes = []
        for command in commands(column, folder):
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env={**os.environ, **thread_variables(1), **at_its_best(column), **LOCAL},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.terminate)  # mpiexec passes this on to its ranks.
        connections: list[Connection] = []
        while len(connections) < RANKS:
            if wait([listener], POLL_SECONDS):
                connections.append(stack.enter_context(Connection(listener.accept()[0].detach())))
            elif any(process.poll() is not None for process in processes):
                raise BenchError(with_log(f"the ranks of {column} did not start", log))
        yield Job(column, connections, log)
