"""The broadcasting of `rowwise` ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def by_rows(formula: Callable[..., Any], axis: int | tuple[int, ...] | None, *inputs: Any) -> Any:
    """A rowwise formula, on inputs that are broadcast first. An absent one is None."""
    shape = np.broadcast_shapes(*(np.shape(each) for each in inputs if each is not None))
    per_row = np.broadcast_to(0, shape).sum(axis, keepdims=True).shape

    def on(prepare: Callable[[Any], NDArray[Any]]) -> Any:
        return formula(*(None if each is None else prepare(each) for each in inputs))

    whole = on(lambda each: np.broadcast_to(each, shape))
    # Without broadcasting, the formula shows which of its results vary along a row.
    bare = on(lambda each: np.array(each, ndmin=len(shape)))
    results = []
    for values, narrow in zip(_listed(whole), _listed(bare), strict=True):
        varies = np.broadcast_shapes(np.shape(narrow), per_row) != per_row
        if not varies and 0 in per_row:
            results.append(np.zeros(per_row, np.asarray(values).dtype))
        elif varies or 0 in np.shape(values):
            results.append(np.broadcast_to(values, np.broadcast_shapes(np.shape(values), per_row)))
        else:
            first = np.array(values, ndmin=len(shape))[tuple(map(slice, per_row))]
            results.append(np.broadcast_to(first, per_row))
    return tuple(results) if isinstance(whole, tuple) else results[0]


def shift(x: NDArray[Any], n: int, axis: int, edge: str) -> NDArray[Any]:
    """`x[t - n]` along an axis, where positions beyond the edge wrap around or give 0."""
    rows = np.moveaxis(np.atleast_1d(x), axis, -1)
    source = np.arange(rows.shape[-1]) - n
    inside = (edge == "wrap") | ((source >= 0) & (source < rows.shape[-1]))
    moved = np.where(inside, np.roll(rows, n, -1), np.zeros_like(rows))
    return np.moveaxis(moved, -1, axis).reshape(np.shape(x))


def scan(a: NDArray[Any], b: NDArray[Any], axis: int, reverse: bool) -> NDArray[Any]:
    """The states of `h = a[t] * h + b[t]` along an axis, one step after another."""
    shape = np.broadcast_shapes(np.shape(a), np.shape(b))
    a, b = (np.moveaxis(np.broadcast_to(each, shape or (1,)), axis, 0) for each in (a, b))
    states, state = np.zeros(a.shape, np.result_type(a, b)), 0
    for step in range(len(a))[:: -1 if reverse else 1]:
        state = states[step] = a[step] * state + b[step]
    return np.moveaxis(states, 0, axis).reshape(shape)
