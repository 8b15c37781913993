"""Max and average pooling over any number of spatial axes, and their transposes.

A `rule` is "floor" or "ceil", for how the number of windows is rounded, or "adaptive", for which
`size` is that number. A `stride` of None is the size.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import formats, windows
from .shapes import Array, Ints
from .windows import Padding


def _taps(
    shape: Sequence[int], size: Ints, stride: Ints | None, padding: Padding, rule: str
) -> Array:
    if rule == "adaptive":
        return windows.adaptive(shape[2:], size)
    step = size if stride is None else stride
    return windows.sliding(shape[2:], size, step, padding, ceil_mode=rule == "ceil")


def _is_largest(x: Array, taps: Array) -> Array:
    """Which taps read the largest value of their window. NaN is the largest of all."""
    values = windows.gather(x, taps, -np.inf)
    return np.asarray((taps >= 0) & ((values == values.max(-1, keepdims=True)) | np.isnan(values)))


def max_pool_indices(
    x: Array, size: Ints, stride: Ints | None, padding: Padding, rule: str
) -> Array:
    """Where the first largest value of each window is, in its flattened channel."""
    taps = _taps(x.shape, size, stride, padding, rule)
    return np.asarray(np.where(_is_largest(x, taps), taps, x.size).min(-1))


def max_pool(
    x: Array,
    size: Ints,
    stride: Ints | None,
    padding: Padding,
    rule: str,
    return_mask: bool = False,
    data_format: str | None = None,
) -> Array | tuple[Array, Array]:
    """The largest value of each window, and with `return_mask` also `max_pool_indices`."""
    x = formats.channels_first(x, data_format)
    taps = _taps(x.shape, size, stride, padding, rule)
    out = formats.restore(windows.gather(x, taps, -np.inf).max(-1), data_format)
    if not return_mask:
        return out
    return out, formats.restore(max_pool_indices(x, size, stride, padding, rule), data_format)


def max_pool_gather(
    values: Array, x: Array, size: Ints, stride: Ints | None, padding: Padding, rule: str
) -> Array:
    """The mean of `values` over the positions at which each window of `x` is largest."""
    taps = _taps(x.shape, size, stride, padding, rule)
    return np.asarray(windows.gather(values, taps).mean(-1, where=_is_largest(x, taps)))


def max_pool_backward(
    values: Array, x: Array, size: Ints, stride: Ints | None, padding: Padding, rule: str
) -> Array:
    """The transpose of `max_pool_gather` in `values`."""
    taps = _taps(x.shape, size, stride, padding, rule)
    largest = _is_largest(x, taps)
    shares = np.where(largest, (values / largest.sum(-1))[..., None], 0)
    return windows.scatter_add(shares, taps, x.shape[2:])


def _divisors(taps: Array, exclusive: bool, divisor: float | None) -> Array:
    return np.asarray(divisor or (taps >= 0 if exclusive else taps != windows.ABSENT).sum(-1))


def avg_pool(
    x: Array,
    size: Ints,
    stride: Ints | None,
    padding: Padding,
    rule: str,
    exclusive: bool = True,
    divisor: float | None = None,
    data_format: str | None = None,
) -> Array:
    """The sum of each window over its size, which leaves out `exclusive` padding.

    A `divisor` other than None or 0 takes the place of the size.
    """
    x = formats.channels_first(x, data_format)
    taps = _taps(x.shape, size, stride, padding, rule)
    means = windows.gather(x, taps).sum(-1) / _divisors(taps, exclusive, divisor)
    return formats.restore(means, data_format)


def avg_pool_backward(
    values: Array,
    shape: Sequence[int],
    size: Ints,
    stride: Ints | None,
    padding: Padding,
    rule: str,
    exclusive: bool,
    divisor: float | None,
) -> Array:
    """The transpose of `avg_pool`, for an `x` of this shape."""
    taps = _taps(shape, size, stride, padding, rule)
    shares = values / _divisors(taps, exclusive, divisor)
    return windows.scatter_add(shares[..., None], taps, shape[2:])
