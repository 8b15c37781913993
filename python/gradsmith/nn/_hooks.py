"""The functions that run before and after a layer's `forward`."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._layer import Layer


class _HookList(OrderedDict["ForwardHook", None]):
    """A layer's hooks in order, from which any one is removed in constant time.

    Its methods are those of `list`, because a pickled layer of format version 1 holds a list.
    """

    def insert(self, index: int, hook: ForwardHook) -> None:
        """Adds a hook at the front if `index` is 0, and otherwise at the end."""
        self[hook] = None
        self.move_to_end(hook, last=index > 0)

    def remove(self, hook: ForwardHook) -> None:
        del self[hook]


class ForwardHook:
    """A hook and its handle. The hook stays registered if the handle is thrown away."""

    def __init__(
        self, function: Callable[..., Any], is_pre: bool, with_kwargs: bool, always_call: bool
    ) -> None:
        if not callable(function):
            caller = f"register_forward_{'pre' if is_pre else 'post'}_hook"
            raise TypeError(f"{caller}: 'hook' must be callable, got {type(function).__name__}")
        self._function, self._is_pre = function, is_pre
        self._with_kwargs, self._always_call = with_kwargs, always_call
        # The layer's own list, so that a handle keeps no layer alive.
        self._among = _HookList()

    def _join(self, layer: Layer, prepend: bool) -> ForwardHook:
        self._among = vars(layer).setdefault("_forward_hooks", self._among)
        self._among.insert(0 if prepend else len(self._among), self)
        return self

    def remove(self) -> bool:
        """Ends the hook. False if it had been removed already."""
        if registered := self in self._among:
            self._among.remove(self)
        return registered

    def _before(
        self, layer: Layer, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        result = self._function(layer, inputs, *[keywords] * self._with_kwargs)
        if result is None:
            return inputs, keywords
        if not self._with_kwargs:
            return result if isinstance(result, tuple) else (result,), keywords
        match result:
            case (tuple() | list() as new_inputs, dict() as new_keywords):
                return tuple(new_inputs), new_keywords
        raise TypeError(
            "a forward pre-hook with 'with_kwargs' must return None or (inputs, keywords), "
            f"got {type(result).__name__}"
        )

    def _after(
        self, layer: Layer, inputs: tuple[Any, ...], keywords: dict[str, Any], output: Any
    ) -> Any:
        result = self._function(layer, inputs, *[keywords] * self._with_kwargs, output)
        return output if result is None else result


def call_with_hooks(layer: Layer, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Calls `forward` with its hooks. Hooks added or removed meanwhile count from the next call."""
    before = [hook for hook in layer._forward_hooks if hook._is_pre]
    after = deque(hook for hook in layer._forward_hooks if not hook._is_pre)
    output = None
    try:
        for hook in before:
            inputs, keywords = hook._before(layer, inputs, keywords)
        output = layer.forward(*inputs, **keywords)
        while after:
            output = after.popleft()._after(layer, inputs, keywords, output)
        return output
    finally:
        # Only an exception leaves any.
        for hook in after:
            if hook._always_call:
                hook._after(layer, inputs, keywords, output)
