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
