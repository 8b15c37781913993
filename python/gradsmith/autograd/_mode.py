"""Whether ops record history. Each thread has its own setting."""

from __future__ import annotations

import functools
from _thread import get_ident
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from .. import _C

Function = TypeVar("Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether ops on this thread record history."""
    return _C._is_grad_enabled()


class _GradMode:
    """A context manager and decorator. One object may be nested, and shared by threads."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._outer: dict[int, list[bool]] = {}

    def __enter__(self) -> None:
        self._outer.setdefault(get_ident(), []).append(_C._swap_grad_mode(self._enabled))

    def __exit__(self, *exception: object) -> None:
        # A generator that is suspended inside the block may be closed on another thread.
        if outer := self._outer.get(get_ident()):
            _C._swap_grad_mode(outer.pop())

    def __call__(self, function: Function) -> Function:
        import inspect

        if not callable(function):
            raise TypeError(
                f"{type(self).__name__}: can decorate only a function, got {function!r}"
            )
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("the grad mode belongs to a thread, so it cannot decorate async code")

        def call(*args: object, **keywords: object) -> object:
            with self:
                return function(*args, **keywords)

        def generate(*args: object, **keywords: object) -> Generator[object, object, object]:
            return (yield from self._stepped(function(*args, **keywords)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))

    def _stepped(self, inner: Generator[Any, Any, Any]) -> Generator[object, object, object]:
        """Holds the mode while the generator runs, and not while its caller does."""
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


class _FixedMode(_GradMode):
    """Also decorates without parentheses."""

    def __new__(cls, func: Any = None) -> Any:
        return super().__new__(cls) if func is None else cls()(func)


class no_grad(_FixedMode):
    """Turns recording off, as a context manager or a decorator."""

    def __init__(self, func: Any = None) -> None:
        super().__init__(False)


class enable_grad(_FixedMode):
    """Turns recording on, as a context manager or a decorator."""

    def __init__(self, func: Any = None) -> None:
        super().__init__(True)


class set_grad_enabled(_GradMode):
    """Turns recording on or off at once. In a `with` statement, until the block ends."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        self._before: bool | None = _C._swap_grad_mode(mode)

    def _undo(self) -> None:
        if self._before is not None:
            _C._swap_grad_mode(self._before)
            self._before = None

    def __enter__(self) -> None:
        self._undo()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._undo()
        return super().__call__(function)
