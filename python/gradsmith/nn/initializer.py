"""The first values of parameters."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from .. import _C
from .._C import Tensor

__all__ = ["Constant", "Initializer", "Normal", "Uniform", "XavierUniform"]


class Initializer(ABC):
    """Calling one on a parameter overwrites its values."""

    @abstractmethod
    def _draw(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor: ...

    def __call__(self, param: Tensor) -> None:
        param.set_value(self._draw(param.shape, param.dtype))


class Constant(Initializer):
    """One value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _draw(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.full(shape, self._value, dtype)


class Uniform(Initializer):
    """Uniform random values from `low` up to `high`."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _draw(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    """Normal random values."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _draw(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C._gaussian(shape, self._mean, self._std, dtype)


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """A matrix is [in, out], and a weight with more axes is [out, in, *window]."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    if len(shape) == 2:
        return shape[0], shape[1]
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


class XavierUniform(Initializer):
    """Uniform random values within `gain * sqrt(6 / (fan_in + fan_out))` of zero."""

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _draw(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        fan_in, fan_out = _fans(shape)
        total = fan_in if self._fan_in is None else self._fan_in
        total += fan_out if self._fan_out is None else self._fan_out
        limit = self._gain * math.sqrt(6 / total) if total else 0.0
        return _C.uniform(shape, dtype, -limit, limit)
