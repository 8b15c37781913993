"""Turns an entry's samples into arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .._nesting import map_leaves, rebuild_with_plain_dicts
from .._registry import OpInfo

Array = NDArray[Any]
Arguments = list[Any]

# For an input whose sample gives no range: the first of these in which the results are finite.
_RANGES = ((-2, 2), (0.1, 0.9), (1.1, 3))
_SHOWN = 12
REFUSALS = (TypeError, ValueError, IndexError)


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None = None
    values: tuple[float, ...] | None = None
    dtype: str | None = None
    # Where to draw from if `bounds` is None. Unlike those, it sets no limit to the probes.
    guess: tuple[float, float] | None = None


@dataclass(frozen=True)
class Case:
    args: Arguments
    may_refuse: bool = False  # A guess, which the op is free to answer with an error.
    is_probe: bool = False  # Its values are far from zero, or close to a threshold: see probes.py.
    may_overflow: bool = False  # The formula has an infinite or extreme value at this probe.


class Mismatch(AssertionError):
    """A number is not the expected one."""


class _Unsuitable(Exception):
    """The dtype has no value in the sample's range."""


def is_float(dtype: object) -> bool:
    return "float" in str(dtype)


def float_limits(dtype: str) -> Any:
    return ml_dtypes.finfo(np.dtype(dtype))  # type: ignore[no-untyped-call]


def are_finite(arrays: list[Array]) -> bool:
    return all(np.isfinite(each).all() for each in arrays)


def mapped(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    """Returns a copy of a call's arguments, with `function` applied to each one of type `kind`."""
    return map_leaves(
        lambda leaf: function(leaf) if isinstance(leaf, kind) else leaf,
        value,
        rebuild=rebuild_with_plain_dicts,
    )


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def spelt(info: OpInfo, args: Arguments) -> str:
    """A call's arguments for a message. An array has its dtype, its shape and its first values."""

    def text(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        if not isinstance(value, np.ndarray):
            return repr(value)
        numbers = [f"{each:.7g}" for each in value.ravel()[:_SHOWN].astype(float)]
        listing = ", ".join(numbers + ["..."] * (value.size > _SHOWN))
        return f"{value.dtype}{list(value.shape) if value.ndim else ''}({listing})"

    pairs = [f"{name}={text(arg)}" for name, arg in zip(info["args"], args, strict=True)]
    return (", " if len(", ".join(pairs)) < 80 else ",\n     ").join(pairs)


def element(name: str, array: Array, flat_index: int) -> str:
    """Such as `x[0, 2]`."""
    index = [int(each) for each in np.unravel_index(flat_index, array.shape)]
    return f"{name}{index or ''}"


def _array(
    sample: Input, name: str, bounds: tuple[float, float], random: np.random.Generator
) -> Array:
    dtype = np.dtype(sample.dtype or name)
    low, high = sample.bounds or sample.guess or bounds
    if sample.values is not None:
        values = np.reshape(sample.values, sample.shape)
        if not is_float(dtype):
            values = np.nan_to_num(values, True, 0, 1, -1).astype(int)
        return values.astype(dtype)
    if is_float(dtype):
        return random.uniform(low, high, sample.shape).astype(dtype)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = max(math.ceil(low), least), min(math.floor(high), most)
    if low > high:
        raise _Unsuitable
    return np.asarray(random.integers(low, high, sample.shape, endpoint=True), dtype)


def _attempts(case: Case, dtype: str) -> Iterator[Arguments]:
    for bounds in _RANGES:
        random = np.random.default_rng(0)
        try:
            yield mapped(lambda each: _array(each, dtype, bounds, random), Input, case.args)  # noqa: B023
        except _Unsuitable:
            continue


def arguments(
    case: Case, dtype: str, results_of: Callable[[Arguments], list[Array]]
) -> Arguments | None:
    """None if the dtype cannot hold the sample."""
    attempts = _attempts(case, dtype)
    if (first := next(attempts, None)) is None:
        return None
    # A reference need not cope with a call that the op refuses.
    with suppress(Exception if case.may_refuse else _Unsuitable):
        for args in itertools.chain([first], attempts):
            if are_finite(results_of(args)):
                return args
    return first
