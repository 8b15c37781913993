"""Works out the size of each named axis from the shapes of a call's tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from .patterns import Factor, Pattern


def solve_sizes(
    tensors: Sequence[tuple[Pattern, Sequence[int]]], known: Mapping[str, int]
) -> dict[str, int]:
    """Adds to `known` each size that follows from it and from the shapes. It checks nothing."""
    sizes = dict(known)
    dims = [
        pair
        for pattern, shape in tensors
        for pair in zip(reversed(pattern.dims), reversed(shape), strict=False)
    ]
    for _ in dims:
        for dim, size in dims:
            left = [factor for factor in dim if isinstance(factor, str) and factor not in sizes]
            rest = math.prod(size_of(factor, sizes) for factor in dim if factor not in left)
            if len(left) == 1 and rest:
                sizes[left[0]] = size // rest
    return sizes


def size_of(factor: Factor, sizes: Mapping[str, int]) -> int:
    return sizes[factor] if isinstance(factor, str) else factor


def trailing_shape(pattern: Pattern, sizes: Mapping[str, int]) -> tuple[int, ...]:
    """The shape of a tensor of this pattern, without the leading axes."""
    return tuple(math.prod(size_of(factor, sizes) for factor in dim) for dim in pattern.dims)


def batch_of(pattern: Pattern, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(shape[: max(len(shape) - len(pattern.dims), 0)])
