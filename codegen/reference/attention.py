"""Scaled dot-product attention, and the rotary position embedding."""

from __future__ import annotations

import numpy as np

from .shapes import Array


def weights(scores: Array) -> Array:
    """The softmax along the last axis, and zeros for a row in which every score is `-inf`."""
    peak = scores.max(-1, keepdims=True, initial=-np.inf)
    terms = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    return np.where(peak == -np.inf, 0, terms / terms.sum(-1, keepdims=True))


def attend(
    query: Array, key: Array, value: Array, mask: Array | None, diagonal: int | None, scale: float
) -> Array:
    """`softmax(query @ key.T * scale + mask) @ value`, over [..., length, depth].

    A bool mask is true where a query may attend. Query `i` attends to no key after `i + diagonal`.
    """
    scores = query @ key.swapaxes(-1, -2) * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if diagonal is not None:
        scores = np.where(np.tri(query.shape[-2], key.shape[-2], diagonal), scores, -np.inf)
    return np.asarray(weights(scores) @ value)


def heads_first(x: Array, heads: int) -> Array:
    """[batch, length, heads, depth] as [batch, heads, length, depth], with each head repeated."""
    return np.repeat(x.swapaxes(1, 2), heads // x.shape[2], 1)


def rotate(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Multiplies each pair of channels, as a complex number, by `cos + i * sin`."""
    real, imaginary = (x[..., ::2], x[..., 1::2]) if interleaved else np.split(x, 2, -1)
    turned = (real + 1j * imaginary) * (cos + 1j * sin)
    pairs = np.stack([turned.real, turned.imag], -1 if interleaved else -2)
    return pairs.reshape(*turned.shape[:-1], 2 * turned.shape[-1])


def along_time(table: Array, axis: int, rank: int) -> Array:
    """A table of [length, pairs] or [batch, length, pairs], with `rank` axes and time on `axis`."""
    table = table[0] if table.ndim == 3 and len(table) == 1 else table
    kept = [0, axis % rank, rank - 1][-table.ndim :]
    return np.expand_dims(table, [i for i in range(rank) if i not in kept])
