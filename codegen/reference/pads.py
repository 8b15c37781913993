"""Padding with a constant, or with the values of the tensor itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import formats
from .shapes import Array, Ints, listed

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def pad_axis(x: Array, axis: int, before: int, after: int, mode: str, value: float = 0) -> Array:
    """Pads one axis. A negative amount cuts elements off the padded result."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (max(before, 0), max(after, 0))
    if mode == "constant":
        padded = np.pad(x, widths, constant_values=value)
    else:
        padded = np.pad(x, widths, _NUMPY_MODES[mode])
    return np.take(padded, np.arange(-before, x.shape[axis] + after) + max(before, 0), axis)


def pad_axes(x: Array, axes: Sequence[int], amounts: Ints, mode: str, value: float = 0) -> Array:
    """Pads each of the axes by its two amounts, before and after."""
    flat = listed(amounts)
    for axis, before, after in zip(axes, flat[::2], flat[1::2], strict=True):
        x = pad_axis(x, axis, before, after, mode, value)
    return x


def pad(
    x: Array,
    amounts: Ints,
    mode: str,
    value: float,
    data_format: str | None,
    from_left: bool = True,
) -> Array:
    """Paddle's `pad`, whose amounts start at the last spatial axis and go backwards.

    A constant padding of every axis ignores the format, and with `from_left` goes forwards.
    """
    count = len(listed(amounts)) // 2
    if mode == "constant" and count == x.ndim:
        return pad_axes(x, range(count)[:: 1 if from_left else -1], amounts, mode, value)
    last = -2 if formats.channel_axis(data_format) == -1 else -1
    return pad_axes(x, range(last, last - count, -1), amounts, mode, value)
