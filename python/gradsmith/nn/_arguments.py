"""Checks of the arguments that the built-in layers share."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from .._C import Tensor

# By the number of spatial axes: channels first, and channels last.
DATA_FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def check_rank(layer: object, input: object, ranks: Sequence[int]) -> None:
    if not isinstance(input, Tensor):
        raise TypeError(
            f"{type(layer).__name__}: takes a tensor, got {type(input).__name__}"
        ) from None
    if input.ndim not in ranks:
        raise ValueError(
            f"{type(layer).__name__}: the input must have {' or '.join(map(str, ranks))} axes, "
            f"got shape {input.shape}"
        ) from None


def check_size(
    layer: object, input: Tensor, axis: int, argument: str, size: int, called: str = "the input"
) -> None:
    """Checks an axis of an input against the constructor's `argument`, whose value is `size`.

    Layers call it only once their op has failed, so that a call that succeeds pays nothing.
    """
    if input.ndim <= max(axis, 0) or input.shape[axis] != size:
        where = "the last axis" if axis == -1 else f"axis {axis}"
        raise ValueError(
            f"{type(layer).__name__}: {where} of {called} must have the size {argument}={size}, "
            f"got shape {input.shape}"
        ) from None


def check_channels(
    layer: object, input: Tensor, data_format: str, argument: str, size: int
) -> None:
    check_size(layer, input, 1 if data_format[1] == "C" else -1, argument, size)


def checked_size(layer: object, argument: str, value: object) -> int:
    if (number := checked_integer(layer, argument, value)) < 0:
        raise ValueError(f"{type(layer).__name__}: '{argument}' must not be negative, got {number}")
    return number


def checked_integer(layer: object, argument: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{type(layer).__name__}: '{argument}' must be an int, got {value!r}")
    return operator.index(value)


def positive_int(layer: object, argument: str, value: object) -> int:
    if (number := checked_integer(layer, argument, value)) < 1:
        raise ValueError(f"{type(layer).__name__}: '{argument}' must be positive, got {number}")
    return number


def positive_ints(
    layer: object, argument: str, value: object, count: int | None = None
) -> list[int]:
    """Checks a list of `count` positive ints, or repeats one int.

    With no `count`, any length passes.
    """
    values = value if isinstance(value, list | tuple) else [value] * (count or 1)
    if not values or count not in (None, len(values)):
        raise ValueError(
            f"{type(layer).__name__}: '{argument}' must be an int or {count or 'some'} of them, "
            f"got {value!r}"
        )
    return [positive_int(layer, argument, each) for each in values]
