"""Windows over the spatial axes of [batch, channels, ...], for convolution and pooling.

A set of windows is an integer array of shape [*counts, taps]. It holds, for each element (tap) of
each window, the position that the tap reads in a flattened channel. For example, the windows of
size 3, stride 2 and padding 1 over 4 elements are [[PADDING, 0, 1], [1, 2, 3]].
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .shapes import Array, Ints, listed, per_axis

# A tap that lies in the padding.
PADDING = -1
# A tap that is no part of its window: it lies past the padding, or the window is a shorter one.
ABSENT = -2

Padding = Ints | str


def span(kernel: int, dilation: int) -> int:
    """How many elements a window covers, from its first tap to its last."""
    return (kernel - 1) * dilation + 1


def padding_pairs(
    sizes: Sequence[int], kernel: Ints, stride: Ints, padding: Padding, dilation: Ints
) -> list[tuple[int, int]]:
    """The padding before and after each axis.

    "SAME" is the least that gives `ceil(size / stride)` windows, with an odd element at the end.
    """
    count = len(sizes)
    if isinstance(padding, str):
        steps = (per_axis(each, count) for each in (kernel, stride, dilation))
        totals = [
            max((math.ceil(n / s) - 1) * s + span(k, d) - n, 0) if padding.upper() == "SAME" else 0
            for n, k, s, d in zip(sizes, *steps, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    amounts = listed(padding)
    if len(amounts) == 2 * count:
        return list(zip(amounts[::2], amounts[1::2], strict=True))
    return [(amount, amount) for amount in per_axis(amounts, count)]


def _product(lines: list[Array], sizes: Sequence[int]) -> Array:
    """The windows over several axes, from those along each, which are [count, taps]."""
    rank = len(sizes)
    flat = lowest = np.zeros((), int)
    for axis, (line, size) in enumerate(zip(lines, sizes, strict=True)):
        along = np.expand_dims(line, [i for i in range(2 * rank) if i % rank != axis])
        flat, lowest = flat * size + along, np.minimum(lowest, along)
    taps = np.where(lowest < 0, lowest, flat)
    return taps.reshape(*taps.shape[:rank], math.prod(taps.shape[rank:]))


def sliding(
    sizes: Sequence[int],
    kernel: Ints,
    stride: Ints,
    padding: Padding,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> Array:
    """Along each axis, tap `j` of window `i` reads `i * stride + j * dilation - before`.

    The windows are those that fit in the padded input. `ceil_mode` rounds their number up, unless
    the last one would then start after the input.
    """
    pairs = padding_pairs(sizes, kernel, stride, padding, dilation)
    steps = (per_axis(each, len(sizes)) for each in (kernel, stride, dilation))
    lines = []
    for n, (before, after), k, s, d in zip(sizes, pairs, *steps, strict=True):
        count = (math.ceil if ceil_mode else math.floor)((before + n + after - span(k, d)) / s) + 1
        if ceil_mode and (count - 1) * s - before >= n:
            count -= 1
        at = np.arange(count)[:, None] * s + np.arange(k) * d - before
        lines.append(np.select([at >= n + after, (at < 0) | (at >= n)], [ABSENT, PADDING], at))
    return _product(lines, sizes)


def adaptive(sizes: Sequence[int], counts: Ints) -> Array:
    """Along each axis, window `i` covers all from `i / count` to `(i + 1) / count` of it."""
    lines = []
    for n, count in zip(sizes, per_axis(counts, len(sizes)), strict=True):
        i = np.arange(count)[:, None]
        starts, ends = i * n // count, np.ceil((i + 1) * n / count).astype(int)
        at = starts + np.arange((ends - starts).max())
        lines.append(np.where(at < ends, at, ABSENT))
    return _product(lines, sizes)


def gather(x: Array, taps: Array, fill: float = 0) -> Array:
    """What the taps read, as [batch, channels, *counts, taps]. Outside `x` they read `fill`."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    # PADDING and ABSENT index these two further elements.
    return np.concatenate([flat, np.full((*x.shape[:2], 2), fill)], 2)[:, :, taps]


def scatter_add(values: Array, taps: Array, sizes: Sequence[int]) -> Array:
    """The transpose of `gather`: [batch, channels, *sizes], with each value added at its tap."""
    flat = np.zeros((*values.shape[:2], math.prod(sizes) + 2))
    for sample, channel in np.ndindex(values.shape[:2]):
        np.add.at(flat[sample, channel], taps, values[sample, channel])
    return flat[:, :, :-2].reshape(*values.shape[:2], *sizes)
