"""Named axes and positions, for the references that the generator derives from formulas.

Every array gets the leading axes of the call, and then one axis for each name, of size 1 if its
pattern lacks that name. NumPy's broadcasting and `keepdims=True` then do what the formula means.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Axes = int | tuple[int, ...] | None
# Whether it has `...`, and the factors of each further axis.
Pattern = tuple[bool, tuple[tuple[str | int, ...], ...]]


class Rows:
    """The shape that an op's inputs broadcast to, and what a formula can do along its axes."""

    def __init__(self, *inputs: Any) -> None:
        self.shape = np.broadcast_shapes(*(np.shape(x) for x in inputs if x is not None))

    def length(self, axis: Axes) -> int:
        axes = range(len(self.shape)) if axis is None else np.atleast_1d(axis)
        return math.prod(self.shape[each] for each in axes) if self.shape else 1

    def _along(self, x: Any, axis: int) -> Array:
        """`x` with all of this axis, which is moved to the front."""
        moved = np.moveaxis(np.array(x, ndmin=max(len(self.shape), 1)), axis, 0)
        return np.broadcast_to(moved, (self.length(axis), *moved.shape[1:]))

    def _back(self, x: Array, axis: int) -> Array:
        return np.moveaxis(x, 0, axis) if self.shape else x[0]

    def position(self, axis: int) -> Array:
        others = (1,) * (len(self.shape) - 1)
        return self._back(np.arange(self.length(axis)).reshape(-1, *others), axis)

    def at(self, x: Any, index: Any, axis: int) -> Array:
        values = self._along(x, axis)
        chosen = np.moveaxis(np.array(index, ndmin=values.ndim), axis, 0)[:1].astype(int)
        if 0 in (shape := np.broadcast_shapes(values.shape[1:], chosen.shape[1:])):
            return self._back(np.zeros((1, *shape)), axis)
        if not chosen.size or chosen.min() < 0 or chosen.max() >= len(values):
            raise IndexError(f"an index is outside an axis of {len(values)}")
        return self._back(np.take_along_axis(values, chosen, 0), axis)

    def shift(self, x: Any, n: int, axis: int, edge: str) -> Array:
        values = self._along(x, axis)
        shifted = np.zeros_like(values)
        for t in range(size := len(values)):
            if edge == "wrap" or 0 <= t - n < size:
                shifted[t] = values[(t - n) % size]
        return self._back(shifted, axis)

    def scan(self, a: Any, b: Any, axis: int, reverse: bool) -> Array:
        factors, terms = np.broadcast_arrays(self._along(a, axis), self._along(b, axis))
        states, state = np.zeros(terms.shape), 0.0
        for t in range(len(terms))[:: -1 if reverse else 1]:
            state = states[t] = factors[t] * state + terms[t]
        return self._back(states, axis)


class Frame(Rows):
    """The axes of a call of an op that has `shapes`."""

    def __init__(
        self, patterns: Mapping[str, Pattern], names: tuple[str, ...], given: Mapping[str, Any]
    ) -> None:
        self.patterns, self.names = patterns, names
        self.sizes: dict[str | int, int] = {name: given[name] for name in names if name in given}
        shapes = {k: np.shape(v) for k, v in given.items() if k in patterns and v is not None}
        for _ in range(len(names)):
            for name, shape in shapes.items():
                for dim, size in zip(patterns[name][1][::-1], shape[::-1], strict=False):
                    unknown = [f for f in dim if isinstance(f, str) and f not in self.sizes]
                    known = math.prod(self._size(f) for f in dim if f not in unknown)
                    if len(unknown) == 1 and known:
                        self.sizes[unknown[0]] = size // known
        self.batch = np.broadcast_shapes(*(self._batch(k, shape) for k, shape in shapes.items()))
        self.shape = (*self.batch, *map(self._size, names))

    def _size(self, factor: str | int) -> int:
        return factor if isinstance(factor, int) else self.sizes.get(factor, 0)

    def _batch(self, name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[: len(shape) - len(self.patterns[name][1])]

    def _factors(self, name: str) -> list[str | int]:
        return [factor for dim in self.patterns[name][1] for factor in dim]

    def _selections(self, name: str) -> list[tuple[Any, ...]]:
        """For each component in row-major order, its index in the array of split axes."""
        choices = [range(f) if isinstance(f, int) else [slice(None)] for f in self._factors(name)]
        found: list[tuple[Any, ...]] = [(...,)]
        for each in choices:
            found = [(*index, choice) for index in found for choice in each]
        return found

    def _subscripts(self, name: str) -> tuple[list[Any], list[Any]]:
        """Those of a component for `einsum`: in the pattern's order, and in the frame's."""
        own = [self.names.index(f) for f in self._factors(name) if isinstance(f, str)]
        return [..., *own], [..., *sorted(own)]

    def _shape(self, name: str, batch: tuple[int, ...]) -> tuple[int, ...]:
        factors = self._factors(name)
        return (*batch, *(self._size(each) if each in factors else 1 for each in self.names))

    def _has_components(self, name: str) -> bool:
        return any(isinstance(factor, int) for factor in self._factors(name))

    def filled(self, x: Any, axes: Mapping[int, bool]) -> Array:
        """`x`, repeated along each of these axes that is marked True."""
        full = [size if axes.get(i) else 1 for i, size in enumerate(self.shape, -len(self.shape))]
        return np.broadcast_to(x, np.broadcast_shapes(np.shape(x), full))

    def enter(self, name: str, x: Any) -> Any:
        """An input as an array of the frame's rank, or as the flat list of its components."""
        if x is None:
            return None
        batch = self._batch(name, np.shape(x))
        split = np.reshape(x, (*batch, *map(self._size, self._factors(name))))
        shape = self._shape(name, (1,) * (len(self.batch) - len(batch)) + batch)
        own, ordered = self._subscripts(name)
        parts = [np.einsum(split[i], own, ordered).reshape(shape) for i in self._selections(name)]
        return parts if self._has_components(name) else parts[0]

    def leave(self, name: str, value: Any) -> Array:
        has_batch, dims = self.patterns[name]
        parts = value if self._has_components(name) else [value]
        batch = self.batch if has_batch else ()
        sizes = list(map(self._size, self._factors(name)))
        split = np.zeros((*batch, *sizes), np.result_type(*parts))
        own, ordered = self._subscripts(name)
        compact = (*batch, *(self._size(self.names[i]) for i in ordered[1:]))
        for index, part in zip(self._selections(name), parts, strict=True):
            whole = np.broadcast_to(part, self._shape(name, self.batch))
            split[index] = np.einsum(whole.reshape(compact), ordered, own)
        return split.reshape((*batch, *(math.prod(map(self._size, dim)) for dim in dims)))


def truncated(x: Any) -> Array:
    """`int(x)` of a formula. It saturates, and gives 0 for NaN."""
    values = np.asarray(x)
    if values.dtype.kind != "f":
        return values.astype(int)
    inside = np.clip(np.nan_to_num(values), -(2.0**63), 2.0**63 - 1024).astype(int)
    return np.where(values >= 2.0**63, np.iinfo(int).max, inside)
