"""Vector norms, and the normalization of layers, batches, instances and groups."""

from __future__ import annotations

import numpy as np

from . import formats
from .shapes import Array

Axes = int | tuple[int, ...] | None


def p_norm(x: Array, p: float, axis: Axes, keepdim: bool = False) -> Array:
    """`sum(abs(x) ** p) ** (1 / p)` over any axes, and the largest `abs(x)` for `p = inf`."""
    if p == np.inf:
        return np.asarray(np.abs(x).max(axis, keepdims=keepdim, initial=0))
    return np.asarray((np.abs(x) ** p).sum(axis, keepdims=keepdim) ** (1 / p))


def cosine(x: Array, y: Array, axis: int, epsilon: float, keepdim: bool = False) -> Array:
    """`sum(x * y) / max(norm(x) * norm(y), epsilon)` along an axis, and 0 in place of 0 / 0."""
    x, y = np.broadcast_arrays(x, y)
    lengths = np.maximum(p_norm(x, 2, axis, keepdim) * p_norm(y, 2, axis, keepdim), epsilon)
    return np.where(lengths == 0, 0, (x * y).sum(axis, keepdims=keepdim) / lengths)


def standardize(x: Array, axes: Axes, epsilon: float) -> tuple[Array, Array, Array]:
    """`(x - mean) / sqrt(variance + epsilon)`, with that mean and biased variance over the axes."""
    mean = x.mean(axes, keepdims=True)
    mean = mean + (x - mean).mean(axes, keepdims=True)  # The mean of equal values is then exact.
    variance = np.square(x - mean).mean(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean, variance


def _grouped(x: Array, groups: int, across_samples: bool) -> tuple[Array, tuple[int, ...]]:
    """[samples, channels, positions] with an axis of groups, and the axes that a group spans."""
    split = x.reshape(len(x), groups, x.shape[1] // groups, x.shape[2])
    return split, (0, 2, 3) if across_samples else (2, 3)


def with_statistics(
    x: Array, weight: Array | None, bias: Array | None, groups: int, across: bool, epsilon: float
) -> tuple[Array, Array]:
    """Normalizes groups of channels, with a row `[mean, 0, inverse std, variance]` for each."""
    y, mean, variance = standardize(*_grouped(x, groups, across), epsilon)
    columns = (mean, 0 * mean, 1 / np.sqrt(variance + epsilon), variance)
    statistics = np.stack([each.ravel() for each in columns], 1)
    return channel_affine(y.reshape(x.shape), weight, bias, None), statistics


def in_groups(
    x: Array, weight: Array | None, bias: Array | None, groups: int, across: bool, epsilon: float
) -> tuple[Array, ...]:
    """The same result, with each group's mean and variance if it is normalized across samples."""
    y, statistics = with_statistics(x, weight, bias, groups, across, epsilon)
    return (y, statistics[:, 0], statistics[:, 3]) if across else (y,)


def gradients(
    gradient: Array, x: Array, weight: Array | None, statistics: Array, groups: int, across: bool
) -> tuple[Array, Array, Array]:
    """The gradients of `x`, the weight and the bias, given the statistics of `with_statistics`."""
    split, axes = _grouped(x, groups, across)
    rough, missed, factor, _ = (each.reshape(-1, groups, 1, 1) for each in statistics.T)
    y = (split - rough - missed) * factor
    g = channel_affine(gradient, weight, None, None).reshape(split.shape)
    for_x = (g - g.mean(axes, keepdims=True) - y * (g * y).mean(axes, keepdims=True)) * factor
    return for_x.reshape(x.shape), (gradient * y.reshape(x.shape)).sum((0, 2)), gradient.sum((0, 2))


def channel_affine(
    y: Array, weight: Array | None, bias: Array | None, data_format: str | None
) -> Array:
    """`y * weight + bias`, where each has one value for each channel, or is absent."""
    if weight is not None:
        y = y * formats.per_channel(weight, y, data_format)
    return y if bias is None else y + formats.per_channel(bias, y, data_format)


def batch_norm(
    x: Array,
    statistics: tuple[Array, Array] | None,
    weight: Array | None,
    bias: Array | None,
    epsilon: float,
    data_format: str,
) -> Array:
    """Normalizes each channel by a given mean and variance, or for None by the batch's own."""
    x = formats.channels_first(x, data_format)
    if statistics is None:
        y, _, _ = standardize(x, (0, *range(2, x.ndim)), epsilon)
    else:
        mean, variance = (formats.per_channel(each, x) for each in statistics)
        y = (x - mean) / np.sqrt(variance + epsilon)
    return channel_affine(formats.restore(y, data_format), weight, bias, data_format)


def group_norm(
    x: Array,
    groups: int | None,
    weight: Array | None,
    bias: Array | None,
    epsilon: float,
    data_format: str,
) -> Array:
    """Normalizes each group of channels of each sample. With None, each channel is a group."""
    x = formats.channels_first(x, data_format)
    parts = np.split(x, groups or x.shape[1], 1)
    y = np.concatenate(
        [standardize(part, tuple(range(1, x.ndim)), epsilon)[0] for part in parts], 1
    )
    return channel_affine(formats.restore(y, data_format), weight, bias, data_format)
