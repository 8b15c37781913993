"""Results that run along an axis."""

from __future__ import annotations

import math

import numpy as np

from .shapes import Array, Ints, listed, on_axis


def running_extreme(x: Array, axis: int | None, largest: bool) -> tuple[Array, Array]:
    """The extreme so far along an axis or in the flattened `x`, and where it last occurred."""
    if axis is None:
        x, axis = x.ravel(), 0
    best = (np.maximum if largest else np.minimum).accumulate(x, axis)
    steps = on_axis(np.arange(x.shape[axis]), axis, x.ndim)
    return best, np.maximum.accumulate(np.where((x == best) | np.isnan(x), steps, 0), axis)


def linear_recurrence(
    factor: Array, term: Array, initial: float, axis: Ints | None, reverse: bool
) -> Array:
    """The state before each step of `state = factor * state + term`.

    Several axes, or for None all of them, count as one axis in row-major order.
    """
    axes = list(range(factor.ndim))
    if axis is not None:
        axes = sorted(range(factor.ndim)[i] for i in listed(axis))
    front = range(len(axes))
    factor, term = np.moveaxis(factor, axes, front), np.moveaxis(term, axes, front)
    steps = list(np.ndindex(factor.shape[: len(axes)]))
    states, state = np.full(factor.shape, math.nan), np.asarray(initial)
    for i in reversed(steps) if reverse else steps:
        states[i], state = state, factor[i] * state + term[i]
    return np.moveaxis(states, front, axes)
