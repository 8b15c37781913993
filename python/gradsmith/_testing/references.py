"""Evaluates an entry's NumPy reference."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._registry import OpInfo
from .samples import Arguments, Array, is_float, listed, mapped

Reference = Callable[..., Any]


def _widened(array: Array) -> Array:
    return array if array.dtype == bool else array.astype(float if is_float(array.dtype) else int)


def expected_results(reference: Reference, info: OpInfo, args: Arguments) -> list[Array]:
    """The reference's results, computed in 64 bits."""

    def evaluate(widen: Callable[[Array], Array]) -> list[Array]:
        wide = mapped(widen, np.ndarray, args)
        for position, type_ in enumerate(info["args"].values()):
            if type_.startswith("int[]") and isinstance(wide[position], list):
                wide[position] = tuple(wide[position])
        with warnings.catch_warnings(action="ignore"):
            return [np.asarray(result) for result in listed(reference(*wide))]

    results = evaluate(_widened)
    if any(result.dtype == np.float16 for result in results):  # NumPy's float for bools.
        return evaluate(lambda array: array.astype(float))
    return results


def by_rows(formula: Reference, axis: int | tuple[int, ...] | None, *inputs: Any) -> Any:
    """A rowwise formula, on inputs that are broadcast first. An absent one is None."""
    shape = np.broadcast_shapes(*(np.shape(each) for each in inputs if each is not None))
    per_row = np.broadcast_to(0, shape).sum(axis, keepdims=True).shape

    def on(prepare: Callable[[Any], Array]) -> Any:
        return formula(*(None if each is None else prepare(each) for each in inputs))

    whole = on(lambda each: np.broadcast_to(each, shape))
    # Without broadcasting, the formula shows which of its results vary along a row.
    bare = on(lambda each: np.array(each, ndmin=len(shape)))
    results = []
    for values, narrow in zip(listed(whole), listed(bare), strict=True):
        varies = np.broadcast_shapes(np.shape(narrow), per_row) != per_row
        if not varies and 0 in per_row:
            results.append(np.zeros(per_row, np.asarray(values).dtype))
        elif varies or 0 in np.shape(values):
            results.append(np.broadcast_to(values, np.broadcast_shapes(np.shape(values), per_row)))
        else:
            first = np.array(values, ndmin=len(shape))[tuple(map(slice, per_row))]
            results.append(np.broadcast_to(first, per_row))
    return tuple(results) if isinstance(whole, tuple) else results[0]
