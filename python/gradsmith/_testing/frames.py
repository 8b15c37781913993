"""Lays out the tensors of a fused op so that ordinary broadcasting gives its formula's meaning.

A frame is the shape that the kernel loops over: the leading axes, and then one axis for each name
in `shapes`. Every tensor gets the frame's rank, with size 1 on the axes that it lacks. With
`{x: ... t (2 h), c: h}` and an `x` of shape [5, 7, 8], the frame is [5, 7, 4]: `x` becomes two
components of that shape, and `c` has the shape [1, 1, 4].
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._codegen.ir.model import Entry
from .._codegen.ir.patterns import Pattern
from .._codegen.ir.sizes import batch_of, size_of, solve_sizes, trailing_shape


@dataclass(frozen=True)
class Field:
    """A tensor in a frame."""

    tensor: Tensor
    axes: frozenset[int]  # Those that it has, counted from the end.
    # Those along which it counts in full, even if it is broadcast there: for an input all, and for
    # a reduction's result all but that axis. Reducing over any other changes nothing.
    spans: frozenset[int]

    def as_dtype(self, dtype: str) -> Field:
        return (
            self if self.tensor.dtype == dtype else replace(self, tensor=self.tensor.astype(dtype))
        )


@dataclass(frozen=True)
class Components:
    items: Sequence[Field]  # In row-major order.


def _reshaped(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    # To `reshape`, a 0 would mean the size that the axis already has.
    return _C.zeros(shape, tensor.dtype).to(tensor.place) if 0 in shape else tensor.reshape(shape)


def _expanded(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    return tensor if tensor.shape == list(shape) else _C.broadcast_to(tensor, shape)


class Frame:
    def __init__(self, entry: Entry, args: Sequence[Any]) -> None:
        self.entry, self.names = entry, entry.named_axes
        given = {param.name: arg for param, arg in zip(entry.params, args, strict=True)}
        shapes = {name: arg.shape for name, arg in given.items() if isinstance(arg, Tensor)}
        patterns = [(self.pattern(name), shape) for name, shape in shapes.items()]
        stated = {name: given[name] for name in self.names if name in given}
        self.sizes = dict.fromkeys(self.names, 0) | solve_sizes(patterns, stated)
        self.batch = np.broadcast_shapes(*itertools.starmap(batch_of, patterns))
        self.shape = (*self.batch, *(self.sizes[name] for name in self.names))

    def pattern(self, name: str) -> Pattern:
        return self.entry.shapes.get(name, Pattern(True, ()))

    def axis(self, name: str) -> int:
        return self.names.index(name) - len(self.names)

    def positions(self, axis: int | Sequence[int] | None) -> frozenset[int]:
        """The axes that an op's `axis` argument means, counted from the end."""
        rank = len(self.shape)
        chosen = range(rank) if axis is None else [axis] if isinstance(axis, int) else axis
        return frozenset(each % rank - rank for each in chosen if rank)

    def shape_on(self, axes: Collection[int]) -> list[int]:
        return [size if i in axes else 1 for i, size in enumerate(self.shape, -len(self.shape))]

    def filled(self, tensor: Tensor, axes: Collection[int]) -> Tensor:
        """The tensor, broadcast to the frame's size along these axes."""
        return _expanded(tensor, np.broadcast_shapes(tensor.shape, self.shape_on(axes)))

    def axes_of(self, name: str) -> frozenset[int]:
        pattern = self.pattern(name)
        leading = range(-len(self.shape), -len(self.names)) if pattern.has_batch else ()
        return frozenset([*leading, *map(self.axis, pattern.names)])

    def _order(self, pattern: Pattern) -> list[int]:
        """Sorts a pattern's factors: the components first, and then the names as in the frame."""
        ranks = [self.names.index(f) if isinstance(f, str) else -1 for f in pattern.factors]
        return sorted(range(len(ranks)), key=ranks.__getitem__)

    def enter(self, name: str, tensor: Tensor) -> Field | Components:
        """Brings the input, the result or the result's gradient of this name into the frame."""
        pattern, rank = self.pattern(name), len(self.batch)
        batch = batch_of(pattern, tensor.shape)
        batch = (1,) * (rank - len(batch)) + batch
        split = _reshaped(tensor, [*batch, *(size_of(f, self.sizes) for f in pattern.factors)])
        if pattern.factors:
            split = split.transpose([*range(rank), *(rank + i for i in self._order(pattern))])
        slots = [slice(None) if each in pattern.names else None for each in self.names]
        fields = [
            Field(
                split[(*[slice(None)] * rank, *index, *slots)],
                self.axes_of(name),
                self.positions(None),
            )
            for index in np.ndindex(*pattern.components)
        ]
        return Components(fields) if pattern.components else fields[0]

    def leave(self, name: str, tensors: Iterable[Tensor], reduced: Collection[int]) -> Tensor:
        """Makes a result of its components. It need not be broadcast along `reduced`."""
        pattern, rank = self.pattern(name), len(self.batch)
        parts = [self.filled(each, self.axes_of(name) - set(reduced)) for each in tensors]
        if not self.entry.shapes:
            return parts[0]
        batch = self.batch if pattern.has_batch else ()
        order, rank = self._order(pattern), len(batch)
        whole = _C.stack(parts, len(self.batch)) if pattern.components else parts[0]
        whole = _reshaped(
            whole, [*batch, *(size_of(pattern.factors[i], self.sizes) for i in order)]
        )
        if order:
            whole = whole.transpose([*range(rank), *(rank + np.argsort(order)).tolist()])
        return _reshaped(whole, [*batch, *trailing_shape(pattern, self.sizes)])

    def labelled(self, field: Field) -> tuple[Tensor, list[str]]:
        """Drops the named axes that a field lacks, and labels the others, as in `t=7`."""
        tensor, rank = field.tensor, len(self.shape)
        if not self.entry.shapes:
            return tensor, list(map(str, tensor.shape))
        kept = sorted(field.axes)
        tensor = self.filled(tensor, field.axes)
        names = [""] * (rank - len(self.names)) + [f"{name}=" for name in self.names]
        labels = [f"{names[axis]}{self.shape[axis]}" for axis in kept]
        return _reshaped(tensor, [self.shape[axis] for axis in kept]), labels
