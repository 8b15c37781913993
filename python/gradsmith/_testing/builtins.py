"""The formula language's functions of attributes and metadata, for a formula that Python runs.

They mirror runtime/dispatch/formula.h, but check nothing: the compiled op has accepted the call.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._C import Tensor
from .._codegen.ir.terms import FOLDS
from .samples import float_limits, is_float


class BareInt(list[int]):
    """An `int[]` that the caller gave as a single integer."""


def compute_dtype(dtype: str) -> str:
    if dtype == "float64":
        return dtype
    return "float32" if is_float(dtype) else "int64"


def _sizes_on(tensor: Tensor, axes: list[int]) -> list[int]:
    chosen = {axis % max(tensor.ndim, 1) for axis in axes}
    return [size if axis in chosen else 1 for axis, size in enumerate(tensor.shape)]


def _replaced(items: list[Any], index: int, item: Any) -> list[Any]:
    changed = list(items)
    changed[index] = item
    return changed


def _as_in_c(function: Callable[..., Any]) -> Callable[..., float]:
    """Where Python raises an error for floats, this gives an infinity or NaN."""
    return np.errstate(all="ignore")(lambda a, b: float(function(float(a), float(b))))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **FOLDS,
    "/": _as_in_c(np.divide),
    "**": _as_in_c(np.power),
    "is_none": lambda value: value is None,
    "shape": lambda tensor: list(tensor.shape),
    "numel": lambda tensor: tensor.size,
    "ndim": lambda tensor: tensor.ndim,
    "row_length": lambda tensor: tensor.shape[-1] if tensor.ndim else 1,
    "dtype": lambda tensor: tensor.dtype.name,
    "compute_dtype": lambda tensor: compute_dtype(tensor.dtype.name),
    "is_float": lambda tensor: is_float(tensor.dtype),
    "is_transposed": lambda tensor: (
        tensor.ndim == 2 and not tensor.is_contiguous() and tensor.T.is_contiguous()
    ),
    "is_cuda": lambda tensor: tensor.place.is_gpu_place(),
    "axis_of": lambda tensor, axis: axis % max(tensor.ndim, 1),
    "sizes_on": _sizes_on,
    "largest": lambda tensor: float(float_limits(tensor.dtype.name).max),
    "channels_last": lambda data_format: data_format.endswith("C") and len(data_format) > 2,
    "sizes": lambda tensors, axis: [tensor.shape[axis] for tensor in tensors],
    "len": len,
    "is_bare": lambda ints: isinstance(ints, BareInt),
    "int": int,
    "item": operator.getitem,
    "slice": lambda items, start, stop: items[start:stop],
    "strided": lambda items, start, stop, step: items[start:stop:step],
    "replaced": _replaced,
    "contains": operator.contains,
    "total": sum,
    "product": math.prod,
    "least": min,
    "range_length": lambda start, stop, step: len(range(start, stop, step)),
    "join": lambda first, second: [*first, *second],
}
