"""Conversions between dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .shapes import Array


def cast(x: Any, dtype: Any) -> Array:
    """`x` in `dtype`, or as it is for None. A float becomes an integer by way of int64."""
    values = np.asarray(x)
    if dtype is None:
        return values
    if np.dtype(dtype).kind in "iu" and values.dtype.kind == "f":
        # NumPy leaves the cast of NaN, and of a float outside the integer's range, undefined.
        limits = np.iinfo(np.int64)
        whole = [int(each) for each in np.nan_to_num(values).flat]
        saturated = [min(max(each, limits.min), limits.max) for each in whole]
        values = np.array(saturated, np.int64).reshape(values.shape)
    return values.astype(dtype)


def in_dtype(dtype: Any, function: Callable[..., Any], x: Array, *args: Any, **named: Any) -> Array:
    """`function(x, ...)` with `x` and the result cast to `dtype`. It computes in 64 bits."""
    if dtype is not None:
        x = cast(x, dtype).astype(int if np.dtype(dtype).kind in "biu" else float)
    return cast(function(x, *args, **named), dtype)
