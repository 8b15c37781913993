"""Thread-local settings that hold within a `with` block or a decorated function."""

from __future__ import annotations

import functools
from _thread import get_ident
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from .. import _C

Function = TypeVar("Function", bound=Callable[..., Any])


class ThreadMode(ABC):
    """A thread-local setting, used as a context manager or a decorator.

    One object may be entered several times, and by several threads.
    """

    def __init__(self) -> None:
        self._open: dict[int, list[Any]] = {}

    @abstractmethod
    def _begin(self) -> Any:
        """Makes the change, and returns what `_end` needs to undo it."""

    @abstractmethod
    def _end(self, token: Any) -> None: ...

    def __enter__(self) -> None:
        self._open.setdefault(get_ident(), []).append(self._begin())

    def __exit__(self, *exception: object) -> None:
        # A generator that is suspended inside the block may be closed on another thread.
        if token := self._open.get(get_ident()):
            self._end(token.pop())

    def __call__(self, function: Function) -> Function:
        import inspect

        if not callable(function):
            raise TypeError(
                f"{type(self).__name__}: can decorate only a function, got {function!r}"
            )
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                f"{type(self).__name__}: it belongs to a thread, so it cannot decorate async code"
            )

        def call(*args: object, **keywords: object) -> object:
            with self:
                return function(*args, **keywords)

        def generate(*args: object, **keywords: object) -> Generator[object, object, object]:
            return (yield from self._run_generator(function(*args, **keywords)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))

    def _run_generator(self, inner: Generator[Any, Any, Any]) -> Generator[object, object, object]:
        """Runs a generator with the mode on, and turns the mode off while it is suspended."""
        resume: Callable[[Any], object] = inner.send
        value: object = None
        while True:
            try:
                with self:
                    item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = inner.send, (yield item)
            except BaseException as error:
                resume, value = inner.throw, error


class InterceptorMode(ThreadMode):
    """Passes this thread's ops through one of the core's interceptors.

    With None it does nothing.
    """

    def __init__(self, mode: _C._Mode | None) -> None:
        super().__init__()
        self._mode = mode

    def _begin(self) -> _C._Mode | None:
        if self._mode is not None:
            _C._enter_mode(self._mode)
        return self._mode

    def _end(self, token: _C._Mode | None) -> None:
        if token is not None:
            _C._leave_mode(token)
