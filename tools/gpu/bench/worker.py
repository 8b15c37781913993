"""Measures rows in a process of their own, so that no row's failure loses the others.

An exception is not the worst that a row can do. A kernel may hang, the process may crash, and
after a bad address CUDA refuses every later call in that process. In each of those cases a new
process takes over at the next row.

The worker sends a `Column` before it runs a library, an `Outcome` for each row, and None when it
is ready for a row.
"""

import multiprocessing
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any, Protocol

from tools.bench.errors import BenchError
from tools.bench.libraries import Column

from .definition import Outcome

SECONDS_TO_START, SECONDS_TO_CLEAN_UP, SECONDS_TO_EXIT = 180.0, 30.0, 5.0

Announce = Callable[[Column], None]


class Measurer(Protocol):
    def measure(self, name: str) -> Outcome: ...

    def clean_up(self) -> None: ...


Start = Callable[[Announce], Measurer]


def outcomes_of(start: Start, limits: Mapping[str, float]) -> Iterator[Outcome]:
    """Yields the outcome of each row that `limits` names, which may take that many seconds."""
    waiting = list(limits)
    context = multiprocessing.get_context("spawn")
    while waiting:
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(start, list(waiting), sender))
        process.start()
        sender.close()
        inbox = _Inbox(receiver, process)
        try:
            if inbox.next(SECONDS_TO_START) is not None:
                raise BenchError("the benchmark could not start gradsmith and PyTorch on a GPU")
            while waiting:
                outcome = inbox.next(limits[waiting.pop(0)])
                assert outcome is not None
                yield outcome
                if inbox.is_lost or inbox.next(SECONDS_TO_CLEAN_UP) is not None:
                    break
            else:
                process.join(SECONDS_TO_EXIT)
        finally:
            process.kill()
            process.join()
            receiver.close()


class _Inbox:
    """What one worker sends."""

    def __init__(self, receiver: Connection, process: Any) -> None:
        self._receiver, self._process = receiver, process
        self.is_lost = False

    def next(self, seconds: float) -> Outcome | None:
        """The next message other than a `Column`, or an outcome that says why there is none."""
        deadline, running = time.monotonic() + seconds, Column.GRADSMITH
        problem = f"it had not finished after {seconds:g} s"
        try:
            while self._receiver.poll(max(deadline - time.monotonic(), 0)):
                message: Column | Outcome | None = self._receiver.recv()
                if not isinstance(message, Column):
                    return message
                running = message
        except EOFError:
            self._process.join(SECONDS_TO_EXIT)
            problem = f"the process ended with status {self._process.exitcode}"
        self.is_lost = True
        return Outcome(problem=problem, culprit=running)


def _serve(start: Start, names: list[str], sender: Connection) -> None:
    running = Column.GRADSMITH

    def announce(column: Column) -> None:
        nonlocal running
        running = column
        sender.send(column)

    measurer = start(announce)
    sender.send(None)
    for name in names:
        announce(Column.GRADSMITH)
        try:
            outcome = measurer.measure(name)
        except Exception as error:
            outcome = Outcome(problem=_described(error), culprit=running)
        sender.send(outcome)
        measurer.clean_up()
        sender.send(None)


def _described(error: Exception) -> str:
    """The error, and then the calls that were nearest to it."""
    frames = traceback.extract_tb(error.__traceback__)[:-4:-1]
    calls = [f"  in {each.name}, {each.filename}:{each.lineno}" for each in frames]
    return "\n".join([f"{type(error).__name__}: {str(error).strip()}", *calls])
