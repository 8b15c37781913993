"""The process's one recording, and the events that a user adds to it."""

from __future__ import annotations

import functools
import os
from _thread import get_ident, get_native_id
from collections.abc import Callable
from time import monotonic_ns  # The clock of the core's events.
from typing import Any, Self, TypeAlias, TypeVar, cast

from .. import _C

# The name, the phase, the thread, and the begin and end in nanoseconds.
Event: TypeAlias = tuple[str, str, int, int, int]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Recording:
    """Collects the events of all threads, from its construction until `finish`."""

    current: Recording | None = None

    def __init__(self) -> None:
        self._begin = monotonic_ns()
        self._added: list[Event] = []
        _C._start_profiler()
        Recording.current = self

    def add(self, name: str, phase: str, begin: int) -> None:
        """Adds an event that ends now, unless it began before the recording did."""
        end = monotonic_ns()
        if begin >= self._begin:
            self._added.append((name, phase, get_native_id(), begin, end))

    def finish(self) -> list[Event]:
        """The events in the order of their ends, so each comes after those inside it."""
        if Recording.current is not self:  # It belongs to the parent of this process.
            return []
        Recording.current = None
        return sorted(_C._stop_profiler() + self._added, key=lambda event: event[4])


os.register_at_fork(after_in_child=lambda: setattr(Recording, "current", None))


class RecordEvent:
    """Labels a region of your own code for the profiler, like PyTorch's `record_function`.

    Use it as a context manager or a decorator, or call `begin` and `end` on one thread. It records
    nothing unless a `Profiler` is recording.

    Args:
        name: The name of the event in a summary or a trace.
        event_type: Must be None, because Paddle's event types are not supported.

    Examples:
        >>> import contextlib, io
        >>> import gradsmith as gs
        >>> with gs.profiler.Profiler() as run:
        ...     for _ in range(2):
        ...         with gs.profiler.RecordEvent("load"):
        ...             batch = gs.ones([8])
        >>> with contextlib.redirect_stdout(io.StringIO()) as table:
        ...     run.summary(views=gs.profiler.SummaryView.UDFView)
        >>> table.getvalue().splitlines()[-1].split()[:3]  # The name, the phase and the calls.
        ['load', 'user', '2']
    """

    def __init__(self, name: str, event_type: None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"RecordEvent: 'name' must be a str, got {name!r}")
        if event_type is not None:
            raise ValueError(f"RecordEvent: 'event_type' is not supported, got {event_type!r}")
        self.name = name
        self._begins: dict[int, list[int]] = {}

    def begin(self) -> None:
        """Starts the event on this thread."""
        self._begins.setdefault(get_ident(), []).append(monotonic_ns())

    def end(self) -> None:
        """Ends the event that this thread began last."""
        if not (begins := self._begins.get(get_ident())):
            raise RuntimeError(f"RecordEvent.end: {self.name!r} has not begun on this thread")
        begin = begins.pop()
        if (recording := Recording.current) is not None:
            recording.add(self.name, "user", begin)

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        # A generator that is suspended inside the block may be closed on another thread.
        if self._begins.get(get_ident()):
            self.end()

    def __call__(self, function: _Function) -> _Function:
        if not callable(function):
            raise TypeError(f"RecordEvent: can decorate only a function, got {function!r}")

        @functools.wraps(function)
        def timed(*args: object, **keywords: object) -> object:
            with self:
                return function(*args, **keywords)

        return cast(_Function, timed)
