"""`Tensor.size`: the number of elements, which can also be called like PyTorch's `size` method."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

from . import _C
from ._C import Tensor


class Shape(tuple[int, ...]):
    """What `x.size()` returns: a tuple, as in PyTorch, that also equals the list `x.shape`."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return tuple(self) == (tuple(other) if isinstance(other, list | tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Shape(found) if isinstance(index, slice) else found

    def __add__(self, other: Sequence[Any]) -> Shape:
        return Shape((*self, *other)) if isinstance(other, list | tuple) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class SizeMethod:
    """Makes a number callable with the meaning of PyTorch's `Tensor.size`."""

    __slots__ = ()
    _shape: list[int]

    @overload
    def __call__(self, dim: None = None) -> Shape: ...
    @overload
    def __call__(self, dim: SupportsIndex) -> int: ...
    def __call__(self, dim: SupportsIndex | None = None) -> Shape | int:
        if not hasattr(self, "_shape"):
            raise TypeError(f"{type(self).__name__!r} object is not callable")
        if dim is None:
            return Shape(self._shape)
        if not -len(self._shape) <= operator.index(dim) < len(self._shape):
            raise IndexError(f"size: axis {dim} is out of range for shape {self._shape}")
        return self._shape[dim]


class ElementCount(SizeMethod, int):
    """An int that remembers the shape that it is the product of. It is pickled as a plain int."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)

    def __array_ufunc__(self, ufunc: object, method: str, *inputs: Any, **keywords: Any) -> Any:
        """Passes a plain int to NumPy, which promotes float32 to float64 for a subclass of int."""
        plain = (int(each) if isinstance(each, ElementCount) else each for each in inputs)
        return getattr(ufunc, method)(*plain, **keywords)


def _size(self: Tensor) -> Any:
    count: Any = Tensor.numel(self)
    # While a program is traced, the count may be a symbolic `Size`, which is callable already.
    if isinstance(count, int):
        count = ElementCount(count)
    count._shape = self.shape
    return count


_C._add_member("size", property(_size))
