"""What `Tensor.register_hook` returns."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from .. import _C
from .._C import Tensor

Hook = Callable[[Tensor], Tensor | None]


@_C._provide
class HookHandle:
    """Holds a hook for the graph. The hook stays registered if the handle is thrown away."""

    def __init__(self, hook: Hook) -> None:
        if not callable(hook):
            raise TypeError(f"register_hook: 'hook' must be callable, got {type(hook).__name__}")
        self._function: Hook | None = hook
        # Not empty after `remove`. The graph keeps it even when it has let go of the handle.
        self._removed = bytearray()
        self._among: weakref.ref[set[HookHandle]] | None = None

    def __getstate__(self) -> dict[str, Hook | None]:
        # The copy of a tensor has no hooks, so the copy of a handle belongs to no tensor.
        return {"_function": self._function}

    def __setstate__(self, state: dict[str, Hook | None]) -> None:
        self._function, self._removed, self._among = state["_function"], bytearray(), None

    def _join(self, handles: set[HookHandle]) -> None:
        """Adds this handle to the set through which a tensor keeps its hooks alive."""
        handles.add(self)
        self._among = weakref.ref(handles)

    def remove(self) -> bool:
        """Unregisters the hook.

        Returns:
            True, or False if the hook had been removed already.
        """
        self._removed[:] = b"1"
        if self._among is not None and (handles := self._among()) is not None:
            handles.discard(self)
        function, self._function = self._function, None
        return function is not None
