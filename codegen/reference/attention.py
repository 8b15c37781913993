"""Scaled dot-product attention, and the rotary position embedding."""

from __future__ import annotations

import numpy as np

from .shapes import Array


def weights(scores: Array) -> Array:
    """The softmax along the last axis, and zeros for a row in which every score is `-inf`."""
    peak = scores.max(-1, keepdims=True, initial=-np.inf)
    terms = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    return np.where(peak == -np.inf, 0, terms / terms.sum(-1, keepdims=True))


def scores_of(
    query: Array, key: Array, mask: Array | None, diagonal: int | None, scale: float
) -> Array:
    """`query @ key.T * scale + mask`, over [..., length, depth].

    A bool mask is true where a query may attend. Query `i` attends to no key after `i + diagonal`.
    """
    scores = query @ key.swapaxes(-1, -2) * scale
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if diagonal is not None:
        scores = np.where(np.tri(query.shape[-2], key.shape[-2], diagonal), scores, -np.inf)
    return np.asarray(scores)


def attend(
    query: Array, key: Array, value: Array, mask: Array | None, diagonal: int | None, scale: float
) -> Array:
    """The softmax of `scores_of`, times `value`."""
    return np.asarray(weights(scores_of(query, key, mask, diagonal, scale)) @ value)


def heads_first(x: Array, heads: int) -> Array:
    """[batch, length, heads, depth] as [batch, heads, length, depth], with each head repeated."""
    return np.repeat(x.swapaxes(1, 2), heads // x.shape[2], 1)


def by_position(
    query: Array, key: Array, value: Array, mask: Array | None, causal: bool, scale: float
) -> Array:
    """`attend` over [batch, length, heads, depth]."""
    q, k, v = (heads_first(each, query.shape[2]) for each in (query, key, value))
    return attend(q, k, v, mask, 0 if causal else None, scale).swapaxes(1, 2)


def with_statistics(
    query: Array, key: Array, value: Array, mask: Array | None, causal: bool, scale: float
) -> tuple[Array, Array]:
    """`by_position`, and each softmax's shift and inverse sum as [batch, heads, 2, queries]."""
    q, k = (heads_first(each, query.shape[2]) for each in (query, key))
    scores = scores_of(q, k, mask, 0 if causal else None, scale)
    shift = np.where(scores.max(-1) == -np.inf, 0, scores.max(-1))
    total = np.exp(scores - shift[..., None]).sum(-1)
    statistics = np.stack([shift, 1 / np.where(total == 0, 1, total)], 2)
    return by_position(query, key, value, mask, causal, scale), statistics


def gradients(
    gradient: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    attended: Array,
    statistics: Array,
    causal: bool,
    scale: float,
) -> tuple[Array, Array, Array]:
    """The gradients of the query, key and value, given the results of `with_statistics`."""
    given = (gradient, query, key, value, attended)
    g, q, k, v, out = (heads_first(each, query.shape[2]) for each in given)
    scores = scores_of(q, k, mask, 0 if causal else None, scale)
    p = np.exp(scores - statistics[:, :, 0, :, None]) * statistics[:, :, 1, :, None]
    slopes = p * (g @ v.swapaxes(2, 3) - (g * out).sum(-1, keepdims=True)) * scale

    def shared(x: Array) -> Array:
        return np.asarray(x.reshape(len(x), key.shape[2], -1, *x.shape[2:]).sum(2).swapaxes(1, 2))

    for_key, for_value = shared(slopes.swapaxes(2, 3) @ q), shared(p.swapaxes(2, 3) @ g)
    return (slopes @ k).swapaxes(1, 2), for_key, for_value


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
