"""Whether ops record history. Each thread has its own setting."""

from __future__ import annotations

from typing import Any

from .. import _C
from .._modes.context import Function, ThreadMode


def is_grad_enabled() -> bool:
    """Returns the grad mode of this thread, which says whether ops are recorded for autograd.

    Returns:
        True, unless `no_grad` or `set_grad_enabled` has turned recording off.

    Examples:
        >>> import gradsmith as gs
        >>> gs.is_grad_enabled()
        True
        >>> with gs.no_grad():
        ...     print(gs.is_grad_enabled())
        False
    """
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
    """Turns autograd's recording off on this thread, as a context manager or a decorator.

    Ops then save nothing for a backward pass, and their results need no gradient. Use it for
    evaluation, and where PyTorch has `inference_mode`. In a decorated generator, recording is off
    only while the generator runs.

    Args:
        func: The function to decorate, when you write `@gs.no_grad` without parentheses.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> with gs.no_grad():
        ...     y = x * 2
        >>> y.requires_grad
        False
        >>> @gs.no_grad()
        ... def predict(x):
        ...     return x * 2
        >>> predict(x).requires_grad
        False
    """

    def __init__(self, func: Any = None) -> None:
        super().__init__(False)


class enable_grad(_FixedMode):
    """Turns autograd's recording on for this thread, as a context manager or a decorator.

    Recording is on by default, so this matters only where it has been turned off.

    Args:
        func: The function to decorate, when you write `@gs.enable_grad` without parentheses.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> with gs.no_grad():
        ...     with gs.enable_grad():
        ...         y = x * 2
        >>> y.requires_grad
        True
    """

    def __init__(self, func: Any = None) -> None:
        super().__init__(True)


class set_grad_enabled(_GradMode):
    """Turns autograd's recording on or off for this thread.

    A plain call sets the mode until it is set again. As a context manager or a decorator, it
    restores the previous mode at the end of the block or the function.

    Args:
        mode: Whether ops are recorded.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> for training in (True, False):
        ...     with gs.set_grad_enabled(training):
        ...         print((x * 2).requires_grad)
        True
        False
    """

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
