"""Data formats such as "NCHW" and "NHWC", and rearrangements of channels."""

from __future__ import annotations

import numpy as np

from .shapes import Array, on_axis


def channel_axis(data_format: str | None) -> int:
    """1 for a format with the channels first, and for None; -1 for one with the channels last."""
    return 1 if data_format is None or data_format.startswith("NC") else -1


def channels_first(x: Array, data_format: str | None) -> Array:
    """`x` as [batch, channels, ...]."""
    return np.moveaxis(x, channel_axis(data_format), 1)


def restore(x: Array, data_format: str | None) -> Array:
    """The inverse of `channels_first`."""
    return np.moveaxis(x, 1, channel_axis(data_format))


def per_channel(values: Array, x: Array, data_format: str | None = None) -> Array:
    """One value for each channel, shaped so that it broadcasts to `x`."""
    return on_axis(values, channel_axis(data_format), x.ndim)


def pixel_shuffle(x: Array, factor: int, data_format: str) -> Array:
    """`out[n, c, h * r + i, w * r + j] = x[n, (c * r + i) * r + j, h, w]`, for a factor `r`."""
    x, r = channels_first(x, data_format), factor
    _, channels, height, width = x.shape
    c, h, w = np.indices((channels // r**2, height * r, width * r))
    return restore(x[:, (c * r + h % r) * r + w % r, h // r, w // r], data_format)


def pixel_unshuffle(x: Array, factor: int, data_format: str) -> Array:
    """The inverse of `pixel_shuffle`."""
    x, r = channels_first(x, data_format), factor
    _, channels, height, width = x.shape
    c, h, w = np.indices((channels * r**2, height // r, width // r))
    return restore(x[:, c // r**2, h * r + c // r % r, w * r + c % r], data_format)


def channel_shuffle(x: Array, groups: int, data_format: str) -> Array:
    """Channel `i` of the result is member `i // groups` of group `i % groups`."""
    axis = channel_axis(data_format)
    i = np.arange(x.shape[axis])
    return np.take(x, i % groups * (len(i) // groups) + i // groups, axis)
