"""Convolutions over any number of spatial axes, their transposes, and `unfold` and `fold`.

In the subscripts, `n` is the sample, `g` the group, `i` and `o` the input and output channel
within the group, `t` the tap and `...` the window.
"""

from __future__ import annotations

import math

import numpy as np

from . import formats, windows
from .shapes import Array, Ints, listed, per_axis
from .windows import Padding


def _grouped(x: Array, axis: int, groups: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _merged(x: Array, axis: int) -> Array:
    return x.reshape(*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])


def _filters(weight: Array, groups: int) -> Array:
    return _grouped(weight.reshape(*weight.shape[:2], math.prod(weight.shape[2:])), 0, groups)


def _finished(y: Array, bias: Array | None, data_format: str | None) -> Array:
    return formats.restore(y if bias is None else y + formats.per_channel(bias, y), data_format)


def conv(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
    data_format: str | None = None,
) -> Array:
    """The cross-correlation with a weight of shape [outputs, channels / groups, *kernel]."""
    x = formats.channels_first(x, data_format)
    taps = windows.sliding(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    patches = _grouped(windows.gather(x, taps), 1, groups)
    y = np.einsum("ngi...t,goit->ngo...", patches, _filters(weight, groups))
    return _finished(_merged(y, 1), bias, data_format)


def input_grad(
    y: Array,
    weight: Array,
    size: Ints | None,
    extra: Ints,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
) -> Array:
    """The transpose of `conv` in `x`, whose spatial sizes are `size`, or the least plus `extra`."""
    rank, kernel = y.ndim - 2, weight.shape[2:]
    if size is None:
        pairs = windows.padding_pairs(y.shape[2:], kernel, stride, padding, dilation)
        steps = (per_axis(each, rank) for each in (stride, dilation, extra))
        size = [
            (n - 1) * s + windows.span(k, d) - sum(pair) + more
            for n, k, pair, s, d, more in zip(y.shape[2:], kernel, pairs, *steps, strict=True)
        ]
    sizes = per_axis(size, rank)
    patches = np.einsum("ngo...,goit->ngi...t", _grouped(y, 1, groups), _filters(weight, groups))
    taps = windows.sliding(sizes, kernel, stride, padding, dilation)
    return windows.scatter_add(_merged(patches, 1), taps, sizes)


def weight_grad(
    x: Array, y: Array, kernel: Ints, stride: Ints, padding: Padding, dilation: Ints, groups: int
) -> Array:
    """The transpose of `conv` in `weight`."""
    taps = windows.sliding(x.shape[2:], kernel, stride, padding, dilation)
    patches = _grouped(windows.gather(x, taps), 1, groups)
    terms = np.einsum("ngi...t,ngo...->goit...", patches, _grouped(y, 1, groups))
    filters = _merged(terms.sum(tuple(range(4, terms.ndim))), 0)
    return filters.reshape(*filters.shape[:2], *per_axis(kernel, x.ndim - 2))


def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Padding,
    output_padding: Ints,
    dilation: Ints,
    groups: int,
    output_size: Ints | None,
    data_format: str | None = None,
) -> Array:
    """`input_grad` plus a bias. As in Paddle, "SAME" padding is that of the sizes of `x`."""
    x = formats.channels_first(x, data_format)
    pairs = windows.padding_pairs(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    amounts = [amount for pair in pairs for amount in pair]
    y = input_grad(x, weight, output_size, output_padding, stride, amounts, dilation, groups)
    return _finished(y, bias, data_format)


def sides_by_axis(paddings: Ints) -> tuple[int, ...]:
    """The paddings of `unfold` and `fold`, where four are the top, left, bottom and right."""
    amounts = listed(paddings)
    return amounts[::2] + amounts[1::2] if len(amounts) == 4 else amounts


def unfold(x: Array, kernel: Ints, stride: Ints, padding: Padding, dilation: Ints) -> Array:
    """The windows of `x`, as [batch, channels * taps, windows]."""
    taps = windows.sliding(x.shape[2:], kernel, stride, padding, dilation)
    return _merged(windows.gather(x, taps.reshape(-1, taps.shape[-1]).T), 1)


def fold(
    columns: Array, sizes: Ints, kernel: Ints, stride: Ints, padding: Padding, dilation: Ints
) -> Array:
    """The transpose of `unfold`, for an `x` of these spatial sizes."""
    taps = windows.sliding(listed(sizes), kernel, stride, padding, dilation)
    patches = _grouped(columns, 1, columns.shape[1] // taps.shape[-1])
    return windows.scatter_add(patches, taps.reshape(-1, taps.shape[-1]).T, listed(sizes))
