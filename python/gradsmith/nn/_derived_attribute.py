"""An attribute of a layer that is computed from the layer's other state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class DerivedAttribute(Generic[Value]):
    """Works like a property, except that a subclass may assign an attribute of the same name.

    It stores nothing, so a layer that was pickled before the attribute existed has it too.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, layer: object, owner: type) -> Value:
        return cast(Value, self) if layer is None else self._compute(layer)
