"""What `Tensor.register_hook` returns."""

from __future__ import annotations

from collections.abc import Callable

from .._C import Tensor

Hook = Callable[[Tensor], Tensor | None]


class HookHandle:
    """Holds a hook for the graph. The hook stays registered if the handle is thrown away."""

    def __init__(self, hook: Hook) -> None:
        if not callable(hook):
            raise TypeError(f"register_hook: 'hook' must be callable, got {type(hook).__name__}")
        self._function: Hook | None = hook

    def _join(self, handles: list[HookHandle]) -> None:
        handles[:] = [*(each for each in handles if each._function is not None), self]

    def remove(self) -> bool:
        """Ends the hook. False if it had been removed already."""
        function, self._function = self._function, None
        return function is not None
