"""Starts a worker process and calls it, keeping it off the CPU between calls."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, cast

from . import peers
from .agreement import Results
from .errors import BenchError
from .libraries import Column, thread_variables
from .sweep.call import Call

ROOT = Path(__file__).resolve().parents[2]
PEER_ENVIRONMENT = ROOT / ".peers"
LOG_LINES_SHOWN = 20
# glibc's malloc gives large blocks back to the system, so that a peer would take a page fault for
# every page of its next result.
KEEPS_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}
# With this setting instead, a peer's peak of memory is smallest.
RETURNS_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(2**17)}


def interpreter(column: Column) -> list[str]:
    """The command for the Python that has the column's library."""
    return peers.python(PEER_ENVIRONMENT / column.peer) if column.peer else [sys.executable]


def with_log(complaint: str, log: IO[bytes]) -> str:
    """The complaint, above the end of a process's output."""
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
    return "\n  ".join([complaint, *lines])


def run_once(column: Column, module: str, *arguments: str, **environment: str) -> Any:
    """Runs a module in a new process, and parses the last line that it prints as JSON."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.run(
            [*interpreter(column), "-m", module, *arguments],
            cwd=ROOT,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        if process.returncode != 0:
            complaint = f"{module} exited with status {process.returncode} for {column}"
            raise BenchError(with_log(complaint, log))
    return json.loads(process.stdout.splitlines()[-1])


class Worker:
    """The calling side of `worker.Runner`."""

    def __init__(
        self,
        column: Column,
        process: subprocess.Popen[bytes],
        connection: Connection,
        log: IO[bytes],
    ) -> None:
        self._column = column
        self._process = process
        self._connection = connection
        self._log = log

    def version(self) -> str:
        return str(self._call("version"))

    def prepare(self, workload: str) -> Results:
        return cast(Results, self._call("prepare", workload))

    def prepare_call(self, call: Call) -> Results | str:
        return cast(Results | str, self._call("prepare_call", call))

    def time(self, workload: str, calls: int) -> float:
        return float(self._call("time", workload, calls))

    def release(self, workload: str) -> None:
        self._call("release", workload)

    def _call(self, method: str, *arguments: object) -> Any:
        # Thread pools spin for a while after their last job, on cores that the next library
        # needs. Telling them not to (OMP_WAIT_POLICY) would slow their own turn, so an idle
        # worker is stopped instead.
        self._process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            raise BenchError(self._describe_exit()) from None
        self._process.send_signal(signal.SIGSTOP)
        return reply

    def _describe_exit(self) -> str:
        status = self._process.wait()
        return with_log(f"the {self._column} worker exited with status {status}", self._log)


def at_its_best(column: Column) -> dict[str, str]:
    """The environment variables with which a peer is fastest."""
    if column is Column.GRADSMITH:
        return {}
    names = {
        Column.TORCH_OPENBLAS: [peers.BATCHED_GEMM, peers.OPENBLAS],
        # Without its SLEEF, `torch.compile` finds that no vector code will load.
        Column.TORCH_COMPILE: ["libsleef.so"],
    }
    paths = (PEER_ENVIRONMENT / "torch" / "lib" / name for name in names.get(column, ()))
    preloaded = {"LD_PRELOAD": " ".join(str(path) for path in paths if path.exists())}
    # XLA allocates on threads of its own, whose arenas would unmap their pages all the same.
    is_jax = column in (Column.TORCH_JAX, Column.TORCH_JAX_OURS)
    return KEEPS_PAGES | preloaded | ({"MALLOC_ARENA_MAX": "1"} if is_jax else {})


@contextmanager
def start_worker(column: Column, threads: int, **environment: str) -> Iterator[Worker]:
    """Runs a worker until the end of the `with` block."""
    ours, theirs = multiprocessing.Pipe()
    with ours, tempfile.TemporaryFile() as log:
        with theirs:
            arguments = [column.value, str(threads), str(theirs.fileno())]
            process = subprocess.Popen(
                [*interpreter(column), "-m", "tools.bench.worker", *arguments],
                cwd=ROOT,
                env={
                    **os.environ,
                    **thread_variables(threads),
                    **at_its_best(column),
                    **environment,
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # If we are killed, the kernel hangs up on a stopped, orphaned process group.
                process_group=0,
            )
        try:
            yield Worker(column, process, ours, log)
        finally:
            process.kill()
            process.wait()
