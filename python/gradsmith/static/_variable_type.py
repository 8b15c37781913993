"""The type that the compiled core gives to a tensor of static mode, whose values are samples."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Tensor
from .._element_count import ElementCount
from ._building import in_dynamic_mode
from ._spec import ANY_SIZE


def _refuse(name: str) -> None:
    raise RuntimeError(
        f"{name}: a variable of static mode has no values until its program runs; use it within "
        "that program's program_guard, or fetch its values with Executor.run"
    )


@_C._provide
class Variable(Tensor):
    """An input or a result of a program of static mode. Eager mode refuses to compute on it."""

    __slots__ = ()
    _declared_shape: list[int]

    @property
    def shape(self) -> list[int]:
        """In eager mode it has -1 for each size that may differ in a run."""
        return list(self._declared_shape) if in_dynamic_mode() else super().shape

    @property
    def size(self) -> ElementCount:
        if in_dynamic_mode() and ANY_SIZE in self._declared_shape:
            _refuse("size")
        return super().size

    def numel(self) -> int:
        return self.size

    def __len__(self) -> int:
        if in_dynamic_mode() and self._declared_shape[:1] == [ANY_SIZE]:
            _refuse("len")
        return super().__len__()


def _only_in_static_mode(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*args: Any, **keywords: Any) -> Any:
        if in_dynamic_mode():
            _refuse(name.strip("_"))
        return method(*args, **keywords)

    return checked


# The core checks the arguments of ops. These reach the samples in other ways.
for _name in ("__getitem__", "__setitem__", "__iter__"):
    setattr(Variable, _name, _only_in_static_mode(_name, getattr(Tensor, _name)))
for _name in ("T", "data", "grad", "strides"):
    _member = getattr(Tensor, _name)
    setattr(
        Variable, _name, property(_only_in_static_mode(_name, _member.__get__), _member.__set__)
    )
