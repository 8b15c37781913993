"""Reading and writing at slices, integer indices and masks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .shapes import Array, Ints, listed, on_axis, per_axis


def basic_index(items: Ints) -> tuple[Any, ...]:
    """Decodes an index that is stored as tags, each followed by its numbers.

    The tags are 0 for an integer, 1 for a slice's start, stop and step, 2 for None and 3 for `...`.
    """
    rest = iter(listed(items))
    index: list[Any] = []
    for tag in rest:
        if tag == 1:
            index.append(slice(next(rest), next(rest), next(rest)))
        else:
            index.append(next(rest) if tag == 0 else {2: None, 3: ...}[tag])
    return tuple(index)


def sliced(x: Array, axes: Ints, starts: Ints, ends: Ints, steps: Ints = 1) -> Array:
    """`x` with the slice `start:end:step` on each of the axes."""
    index = [slice(None)] * x.ndim
    count = len(listed(axes))
    bounds = (per_axis(each, count) for each in (starts, ends, steps))
    for axis, *numbers in zip(listed(axes), *bounds, strict=True):
        index[axis] = slice(*numbers)
    return x[tuple(index)]


def _addressed(rank: int, indices: Sequence[Array], axes: Ints) -> tuple[list[int], int]:
    """The axes that the indices address, and where the first index starts."""
    starts = [axis + rank if axis < 0 else axis for axis in listed(axes)] or [0]
    addressed: list[int] = []
    end = 0
    for i, index in enumerate(indices):
        start = starts[i] if i < len(starts) else end
        end = start + (index.ndim if index.dtype == bool else 1)
        addressed += range(start, end)
    return addressed, starts[0]


def positions(
    shape: Ints, indices: Sequence[Array], axes: Ints = 0, in_front: bool = False
) -> Array:
    """The flat positions that integer indices and masks select in a tensor of this shape.

    An integer index addresses one axis, and a mask as many as it has. Each starts at its entry of
    `axes`, or else where the one before it ends. The shape to which the indices broadcast takes
    the place of the first addressed axis, or goes `in_front`.
    """
    sizes = listed(shape)
    addressed, first = _addressed(len(sizes), indices, axes)
    everything = np.arange(math.prod(sizes)).reshape(sizes)
    picked = np.asarray(np.moveaxis(everything, addressed, range(len(addressed)))[tuple(indices)])
    picks = picked.ndim - (len(sizes) - len(addressed))
    before = 0 if in_front else first
    return np.moveaxis(picked, range(picks, picks + before), range(before))


def along_axis(shape: Sequence[int], indices: Array, axis: int, broadcast: bool) -> list[Array]:
    """An index for each axis: `indices` for `axis`, and for each other one a count from 0.

    The counts go up to the sizes in `shape`, or without `broadcast` up to those of `indices`.
    """
    sizes = shape if broadcast else indices.shape
    found = [on_axis(np.arange(size), i, len(shape)) for i, size in enumerate(sizes)]
    found[axis] = indices
    return found


def put(
    x: Array,
    indices: Sequence[Array],
    values: Any,
    axes: Ints = 0,
    in_front: bool = False,
    *,
    adds: bool = False,
    keeps: bool = True,
) -> Array:
    """A copy of `x` with the values written, one after another, at the selected `positions`.

    With `adds` the values for one position are summed, and with `keeps` so is what was there.
    """
    at = positions(x.shape, indices, axes, in_front)
    flat = x.flatten()
    if adds and not keeps:
        flat[at] = 0
    for position, value in zip(at.flat, np.broadcast_to(values, at.shape).flat, strict=True):
        flat[position] = flat[position] + value if adds else value
    return flat.reshape(x.shape)


def last_write_mask(indices: Sequence[Array], shape: Ints, axes: Ints, in_front: bool) -> Array:
    """Whether each write of `put` is the last to its position.

    It has the shape of the broadcast indices, and then size 1 for each later axis of `positions`.
    """
    addressed, first = _addressed(len(listed(shape)), indices, axes)
    sizes = [size if axis in addressed else 1 for axis, size in enumerate(listed(shape))]
    at = positions(sizes, indices, axes, in_front)
    order = at.ravel().tolist()
    is_last = np.array([each not in order[i + 1 :] for i, each in enumerate(order)], bool)
    return is_last.reshape(at.shape[0 if in_front else first :])


def received(messages: Array, destinations: Array, reduction: str, nodes: int) -> Array:
    """The sum or the mean of the messages that reach each node of a graph."""
    total = put(np.zeros((nodes, *messages.shape[1:])), [destinations], messages, 0, adds=True)
    counts = np.maximum(np.bincount(destinations, minlength=nodes), 1)
    return total if reduction == "sum" else (total.T / counts).T
