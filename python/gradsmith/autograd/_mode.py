"""Whether ops record history. Each thread has its own setting."""

from __future__ import annotations

from typing import Any

from .. import _C
from .._modes.context import Function, ThreadMode


def is_grad_enabled() -> bool:
    """Whether ops on this thread record history."""
    return _C._is_grad_enabled()


class _GradMode(ThreadMode):
    def __init__(self, enabled: bool) -> None:
        super().__init__()
        self._enabled = enabled

    def _begin(self) -> bool:
        return _C._swap_grad_mode(self._enabled)

    def _end(self, token: bool) -> None:
        _C._swap_grad_mode(token)


class _FixedMode(_GradMode):
    """A grad mode with no argument, so that it can also decorate without parentheses."""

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
