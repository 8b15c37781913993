"""Moving parameters to another dtype."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _dtype
from .._C import Tensor
from .._place import CPUPlace, from_text


def float_dtype(caller: str, dtype: object) -> _dtype.dtype:
    name = dtype if isinstance(dtype, str) else _dtype.name_of(dtype)
    if name not in _dtype.BY_NAME or "float" not in name:
        raise TypeError(f"{caller}: 'dtype' must be a float dtype, got {dtype!r}")
    return _dtype.BY_NAME[name]


def check_destination(device: object, blocking: object) -> None:
    if isinstance(device, str):
        try:
            from_text(device)
        except ValueError as error:
            raise ValueError(f"to: {error}") from None
    elif not isinstance(device, CPUPlace | None):
        raise TypeError(f"to: 'device' must be a place or its name, got {device!r}")
    if not isinstance(blocking, bool | None):
        raise TypeError(f"to: 'blocking' must be a bool or None, got {blocking!r}")


def convert(parameters: Iterable[Tensor], dtype: _dtype.dtype) -> None:
    """A gradient is converted with its parameter, since `set_tensor` would drop it."""
    # The casts come first, so that one that fails leaves no layer half converted.
    converted = [
        (each, Tensor(each, dtype), None if each.grad is None else Tensor(each.grad, dtype))
        for each in parameters
        if each.dtype != dtype
    ]
    while converted:
        parameter, values, gradient = converted.pop()
        parameter.set_tensor(values)
        if gradient is not None:
            parameter.grad = gradient
