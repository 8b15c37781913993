"""Gives the shapes of a call's results while a framework traces it, and sizes may be symbols.

The compiled op checks the call and chooses the dtypes, but it takes only numbers. It therefore
gets a stand-in for each symbol, and the symbols are put back into the shapes that it gives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .entries import Entry, Shape, Spec

# It must not be 0 or 1, which change how a tensor broadcasts.
_STAND_IN = 2


def _is_symbol(size: Any) -> bool:
    return not isinstance(size, int)


def _number_for(size: Any) -> int:
    return _STAND_IN if _is_symbol(size) else int(size)


def is_one(size: Any) -> bool:
    """Whether the size is known to be 1. Comparing a symbol would fix its value for the trace."""
    return isinstance(size, int) and size == 1


class StandIns:
    """`values` is one example of a call whose tensors are `Spec`s, with numbers for all sizes."""

    def __init__(
        self,
        entry: Entry,
        values: Sequence[Any],
        batch_rank: int,
        assume_equal: Callable[[Any, Any], None],
    ) -> None:
        self._entry, self._assume_equal = entry, assume_equal
        specs = {i: each for i, each in enumerate(values) if isinstance(each, Spec)}
        self._batch = tuple(next(iter(specs.values())).shape[:batch_rank])
        shapes = {i: tuple(each.shape[batch_rank:]) for i, each in specs.items()}
        self.has_symbols = any(_is_symbol(size) for shape in shapes.values() for size in shape)
        if self.has_symbols:
            inputs = {i: shape for i, shape in shapes.items() if self._has_rank(i, shape)}
            self._leading = self._broadcast([self._split(i, s)[0] for i, s in inputs.items()])
            self._sizes = self._solve(values, inputs)
            shapes = {i: tuple(map(_number_for, shape)) for i, shape in shapes.items()}
            shapes |= {i: self._numbers(i, shape) for i, shape in inputs.items()}
        self.values = [
            Spec(shapes[i], each.dtype) if i in specs else each for i, each in enumerate(values)
        ]

    def result(self, index: int, numbers: Shape) -> Shape:
        """The shape of a result, from the shape that it has for `values`."""
        if not self.has_symbols:
            return (*self._batch, *numbers)
        position = self._entry.results[index]
        leading = zip(self._split(position, numbers)[0], self._leading, strict=False)
        return (
            *self._batch,
            *(1 if number == 1 else size for number, size in leading),
            *(self._product(dim) for dim in self._entry.patterns[position].dims),
        )

    def _has_rank(self, position: int, shape: Shape) -> bool:
        """Whether it is an argument with enough axes. The op will refuse one that has too few."""
        is_argument = position < self._entry.seed
        return is_argument and len(shape) >= len(self._entry.patterns[position].dims)

    def _split(self, position: int, shape: Shape) -> tuple[Shape, Shape]:
        """The leading axes, and those of the pattern."""
        count = len(shape) - len(self._entry.patterns[position].dims)
        return shape[:count], shape[count:]

    def _equate(self, a: Any, b: Any) -> None:
        if _is_symbol(a) or _is_symbol(b):
            self._assume_equal(a, b)

    def _broadcast(self, shapes: Sequence[Shape]) -> Shape:
        whole = []
        for axis in range(-max(map(len, shapes), default=0), 0):
            sizes = [s[axis] for s in shapes if len(s) >= -axis and not is_one(s[axis])]
            whole.append(min(sizes, key=_is_symbol, default=1))
            for size in sizes:
                self._equate(size, whole[-1])
        return tuple(whole)

    def _product(self, factors: Sequence[str | int], convert: Any = lambda size: size) -> Any:
        sizes = (each if isinstance(each, int) else self._sizes.get(each, 1) for each in factors)
        return math.prod(map(convert, sizes))

    def _solve(self, values: Sequence[Any], shapes: dict[int, Shape]) -> dict[str, Any]:
        """The size of each named axis. It is a number wherever one input has a number for it."""
        arguments = zip(self._entry.arguments, values, strict=False)
        self._sizes = {
            a.name: value for a, value in arguments if a.type == "int" and not a.is_optional
        }
        dims = [
            pair
            for i, shape in shapes.items()
            for pair in zip(self._entry.patterns[i].dims, self._split(i, shape)[1], strict=True)
        ]
        dims.sort(key=lambda pair: _is_symbol(pair[1]))

        def unknown(dim: Sequence[str | int]) -> list[str]:
            return [each for each in dim if isinstance(each, str) and each not in self._sizes]

        while found := next((pair for pair in dims if len(unknown(pair[0])) == 1), None):
            dim, size = found
            known = self._product(dim)
            is_empty = not _is_symbol(known) and known <= 0
            self._sizes[unknown(dim)[0]] = (
                0 if is_empty else size if is_one(known) else size // known
            )
        for dim, size in dims:
            self._equate(size, self._product(dim))
        return self._sizes

    def _numbers(self, position: int, shape: Shape) -> Shape:
        leading, trailing = self._split(position, shape)
        shared = self._leading[len(self._leading) - len(leading) :]
        dims = self._entry.patterns[position].dims
        return (
            *(
                _number_for(whole) if _is_symbol(size) else size
                for size, whole in zip(leading, shared, strict=True)
            ),
            *(
                self._product(dim, _number_for)
                if _is_symbol(size) or _is_symbol(self._product(dim))
                else size
                for size, dim in zip(trailing, dims, strict=True)
            ),
        )
