"""Interpolation, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from . import formats, pooling
from .shapes import Array, Ints, on_axis, per_axis


def cubic_weight(distance: Array) -> Array:
    """Keys' cubic convolution kernel with `a = -0.75`, for distances of at most 2."""
    a, d = -0.75, np.abs(distance)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    return np.asarray(np.where(d <= 1, near, far))


def interpolate_axis(x: Array, axis: int, at: Array, cubic: bool) -> Array:
    """The values of `x` at real positions along an axis. Its first and last values go on."""
    terms = []
    for offset in (-1, 0, 1, 2) if cubic else (0, 1):
        tap = np.floor(at) + offset
        weight = cubic_weight(tap - at) if cubic else 1 - np.abs(tap - at)
        terms.append(on_axis(weight, axis, x.ndim) * x.take(tap.astype(int), axis, mode="clip"))
    return np.asarray(sum(terms))


def resize_axis(
    x: Array, axis: int, size: int, scale: float, mode: str, align_corners: bool, centred: bool
) -> Array:
    """Element `i` of the result is `x` at `i * step`, or if `centred` at `(i + 0.5) * step - 0.5`.

    The step is `1 / scale`, or for a scale of 0 the ratio of the sizes. With `align_corners` it
    takes the last element to the last. "nearest" rounds `i * step` down.
    """
    old = x.shape[axis]
    # In fractions, since 33 / 1.1 falls short of 30 in floats.
    step = 1 / Fraction(scale).limit_denominator() if scale > 0 else Fraction(old, size)
    if mode == "nearest":
        return x.take([math.floor(i * step) for i in range(size)], axis, mode="clip")
    if align_corners:
        step = Fraction(old - 1, size - 1) if size > 1 else Fraction(0)
    half = Fraction(1, 2) if centred else 0
    at = np.array([float((i + half) * step - half) for i in range(size)])
    return interpolate_axis(x, axis, at, mode == "bicubic")


def interpolate(
    x: Array,
    size: Ints | None,
    scale_factor: float | Sequence[float] | None,
    mode: str,
    align_corners: bool,
    align_mode: int,
    data_format: str | None,
) -> Array:
    """Paddle's `interpolate`: `resize_axis` on each spatial axis, or for "area" adaptive means."""
    x = formats.channels_first(x, data_format)
    old = x.shape[2:]
    scales = np.broadcast_to(0.0 if scale_factor is None else scale_factor, len(old))
    new = tuple(map(int, old * scales)) if size is None else per_axis(size, len(old))
    centred = not align_corners and (align_mode == 0 or mode == "bicubic")
    if mode == "area":
        x = pooling.avg_pool(x, new, None, 0, "adaptive")
    elif new != old:
        for axis, (count, scale) in enumerate(zip(new, scales, strict=True), 2):
            x = resize_axis(x, axis, count, scale, mode, align_corners, centred)
    return formats.restore(x, data_format)
