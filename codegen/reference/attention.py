"""Scaled dot-product attention."""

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
