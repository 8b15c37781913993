"""Shapes, and the lists of integers that describe them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# An `int[]` argument, for which a caller may give one bare number.
Ints = int | Sequence[int]


def listed(ints: Ints) -> tuple[int, ...]:
    """An `int[]` argument as a tuple."""
    return (ints,) if isinstance(ints, int) else tuple(ints)


def per_axis(ints: Ints, count: int) -> tuple[int, ...]:
    """One number for each of `count` axes. A single number serves them all."""
    given = listed(ints)
    return given * count if len(given) == 1 else given


def reshape(x: Array, shape: Ints) -> Array:
    """NumPy's `reshape`, in which a 0 keeps the size of that axis.

    For an empty `x` and a shape without -1, a 0 is a size of 0.
    """
    sizes = listed(shape)
    keeps = x.size > 0 or -1 in sizes
    return x.reshape([x.shape[i] if size == 0 and keeps else size for i, size in enumerate(sizes)])


def expand(x: Array, shape: Ints) -> Array:
    """NumPy's `broadcast_to`, in which -1 keeps the size of that axis."""
    sizes = listed(shape)
    kept = [x.shape[i] if size == -1 else size for i, size in enumerate(sizes, -len(sizes))]
    return np.broadcast_to(x, kept)


def on_axis(values: Array, axis: int, rank: int) -> Array:
    """A vector, shaped so that it broadcasts along one of `rank` axes."""
    shape = [1] * rank
    shape[axis] = values.size
    return values.reshape(shape)


def sum_to(x: Array, shape: Ints) -> Array:
    """The sum of `x` over the axes along which `shape` would be broadcast to its shape."""
    sizes = (1,) * (x.ndim - len(listed(shape))) + listed(shape)
    return np.reshape(x.sum(tuple(i for i, size in enumerate(sizes) if size == 1)), shape)


def embed_diagonal(x: Array, offset: int, fill: float = 0) -> Array:
    """Square matrices of `fill`, with each row of `x` on the diagonal `offset`."""
    steps = np.arange(x.shape[-1])
    size = len(steps) + abs(offset)
    matrices = np.full((*x.shape[:-1], size, size), fill).astype(x.dtype)
    matrices[..., steps + max(-offset, 0), steps + max(offset, 0)] = x
    return matrices
