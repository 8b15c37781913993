"""What a `PyLayer` carries from its forward function to its backward one."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._C import Tensor
from .._nesting import copy_containers, leaves_of, map_leaves, map_tensors, tensors_in

_HELD = object()  # Stands for a tensor that the graph holds.


@dataclass
class Notes:
    """What the context's methods have been told."""

    saved: tuple[Any, ...] | None = ()  # None once the graph has them.
    versions: list[int] = field(default_factory=list)
    assigned: dict[int, int] = field(default_factory=dict)  # Versions of attributes, by id.
    constants: list[Tensor] = field(default_factory=list)
    zero_fills: bool = True
    pattern: tuple[Any, ...] = ()
    lent: dict[int, list[tuple[Any, ...]]] = field(default_factory=dict)  # By thread.

    def take_saved(self) -> list[Tensor]:
        saved, self.saved = self.saved, None
        self.pattern = map_tensors(lambda _: _HELD, saved)
        return tensors_in(saved)

    def other_saved(self) -> list[object]:
        return [leaf for leaf in leaves_of(self.pattern) if leaf is not _HELD]

    @contextmanager
    def lending(self, tensors: list[Tensor]) -> Iterator[None]:
        supply = iter(tensors)
        stack = self.lent.setdefault(get_ident(), [])
        stack.append(map_leaves(lambda leaf: next(supply) if leaf is _HELD else leaf, self.pattern))
        try:
            yield
        finally:
            stack.pop()


class PyLayerContext:
    """Carries what `backward` needs from `forward`. It takes any further attribute."""

    # The user's attributes are alone in `__dict__`.
    __slots__ = ("__dict__", "__notes", "__weakref__", "needs_input_grad")

    def __init__(self, notes: Notes, needs_input_grad: tuple[bool, ...]) -> None:
        self.__notes = notes
        self.needs_input_grad = needs_input_grad

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        for each in tensors_in(value):
            self.__notes.assigned[id(each)] = each.inplace_version

    def save_for_backward(self, *tensors: Any) -> None:
        """Keeps tensors, lists of them, and None. Backward raises if one is overwritten."""
        if self.__notes.saved is None:
            raise RuntimeError("save_for_backward: it can only be called in forward")
        self.__notes.saved = copy_containers(tensors)
        self.__notes.versions = [each.inplace_version for each in tensors_in(tensors)]

    def saved_tensor(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        if stack := self.__notes.lent.get(get_ident()):
            return stack[-1]
        if self.__notes.saved is None:
            raise RuntimeError("saved_tensor: it can only be read in forward and in backward")
        return self.__notes.saved

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self.saved_tensor()

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declares that these outputs, or saved tensors, have no gradient."""
        for each in tensors:
            if not isinstance(each, Tensor):
                raise TypeError(
                    f"mark_non_differentiable: takes tensors, got {type(each).__name__}"
                )
        self.__notes.constants += tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, the gradient of an output that nothing used is None instead of zeros."""
        self.__notes.zero_fills = bool(value)

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Not needed: the library sees for itself which inputs `forward` overwrites."""

    mark_not_inplace = mark_dirty
