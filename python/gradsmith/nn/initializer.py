"""The initial values of parameters."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Tensor

__all__ = [
    "Assign",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]


class Initializer(ABC):
    """Calling one on a parameter overwrites its values."""

    @abstractmethod
    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor: ...

    def __call__(self, param: Tensor) -> None:
        param.set_value(self._generate(param.shape, param.dtype))


class Constant(Initializer):
    """One value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.full(shape, self._value, dtype)


class Uniform(Initializer):
    """Uniform random values from `low` up to `high`."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    """Normal random values."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C._gaussian(shape, self._mean, self._std, dtype)


class TruncatedNormal(Initializer):
    """Normal random values, given that they lie from `a` to `b`, which are not scaled by `std`."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        if not std > 0:
            raise ValueError(f"TruncatedNormal: 'std' must be positive, got {std}")
        self._mean, self._width, self._a, self._b = mean, std * math.sqrt(2), a, b
        self._low, self._high = (math.erf((end - mean) / self._width) for end in (a, b))
        # With less, float64 has too few numbers between the two to draw from.
        if not self._high - self._low > 1e-12:
            raise ValueError(
                f"TruncatedNormal: next to no values of mean {mean} and std {std} lie "
                f"from 'a' = {a} to 'b' = {b}"
            )

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        values = _C.erfinv(_C.uniform(shape, "float64", self._low, self._high))
        return values.scale_(self._width, self._mean).clip_(self._a, self._b).astype(dtype)


class Assign(Initializer):
    """The values of a tensor, an array or nested lists, which have the shape or are flat."""

    def __init__(
        self, value: Tensor | Sequence[Any] | _C._NumPyValue, name: str | None = None
    ) -> None:
        import numpy

        # An array keeps all the digits of Python's floats.
        self._value = Tensor(numpy.asarray(value), place="cpu")

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        if self._value.shape not in (list(shape), [math.prod(shape)]):
            raise ValueError(f"Assign: 'value' must have shape {shape}, got {self._value.shape}")
        return self._value.reshape(shape).astype(dtype)


class Orthogonal(Initializer):
    """`gain` times a random matrix with orthonormal rows, or columns if those are fewer.

    The axes after the first count as one.
    """

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        import numpy

        if len(shape) < 2:
            raise ValueError(f"Orthogonal: needs a parameter with 2 or more axes, got {shape}")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = numpy.linalg.qr(_C.randn(sorted([rows, columns])[::-1], "float64").numpy())
        # The factorisation's own choice of signs would bias the distribution.
        q *= numpy.copysign(1, r.diagonal()) * self._gain
        return Tensor((q.T if rows < columns else q).reshape(shape), dtype)


class Dirac(Initializer):
    """A convolution's weight that passes on the channels of each group, as far as they fit."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise ValueError(f"Dirac: 'groups' must be a positive int, got {groups!r}")
        self._groups = groups

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            raise ValueError(
                f"Dirac: needs a parameter with 3 to 5 axes, the first a multiple of 'groups' = "
                f"{self._groups}, got {shape}"
            )
        outputs, inputs, *window = shape
        values = _C.zeros([self._groups, outputs // self._groups, inputs, *window], dtype)
        if values.size:
            values[(..., *(size // 2 for size in window))] = _C.eye(outputs // self._groups, inputs)
        return values.reshape(shape)


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """Returns (fan_in, fan_out). A matrix is [in, out], and a larger weight [out, in, *window]."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    if len(shape) == 2:
        return shape[0], shape[1]
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _uniform(shape: Sequence[int], dtype: _C._DTypeLike, gain: float, fan: float) -> Tensor:
    """Draws uniform values with the variance `gain**2 / fan`.

    `fan` is 0 only for an empty shape.
    """
    limit = abs(gain) * math.sqrt(3 / fan) if fan else 0.0
    return _C.uniform(shape, dtype, -limit, limit)


def _normal(shape: Sequence[int], dtype: _C._DTypeLike, gain: float, fan: float) -> Tensor:
    return _C._gaussian(shape, 0.0, abs(gain) / math.sqrt(fan) if fan else 0.0, dtype)


def _check_fan(caller: object, argument: str, fan: float | None) -> None:
    if fan is not None and not fan >= 0:
        raise ValueError(f"{type(caller).__name__}: '{argument}' must not be negative, got {fan}")


class _Xavier(Initializer):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        _check_fan(self, "fan_in", fan_in)
        _check_fan(self, "fan_out", fan_out)
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _fan(self, shape: Sequence[int]) -> float:
        fan_in, fan_out = _fans(shape)
        total = fan_in if self._fan_in is None else self._fan_in
        return (total + (fan_out if self._fan_out is None else self._fan_out)) / 2


class XavierUniform(_Xavier):
    """Uniform random values within `gain * sqrt(6 / (fan_in + fan_out))` of zero."""

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _uniform(shape, dtype, self._gain, self._fan(shape))


class XavierNormal(_Xavier):
    """Normal random values with a deviation of `gain * sqrt(2 / (fan_in + fan_out))`."""

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _normal(shape, dtype, self._gain, self._fan(shape))


class _Kaiming(Initializer):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        caller = type(self).__name__
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"{caller}: 'mode' must be 'fan_in' or 'fan_out', got {mode!r}")
        if mode == "fan_out" and fan_in is not None:
            raise ValueError(f"{caller}: 'fan_in' must be None with mode 'fan_out', got {fan_in}")
        _check_fan(self, "fan_in", fan_in)
        self._fan_in, self._mode = fan_in, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _fan(self, shape: Sequence[int]) -> float:
        return _fans(shape)[self._mode == "fan_out"] if self._fan_in is None else self._fan_in


class KaimingUniform(_Kaiming):
    """Uniform random values within `gain * sqrt(3 / fan)` of zero.

    The gain is `calculate_gain(nonlinearity, negative_slope)`, and `mode` picks the fan.
    """

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _uniform(shape, dtype, self._gain, self._fan(shape))


class KaimingNormal(_Kaiming):
    """Normal random values with a deviation of `gain / sqrt(fan)`.

    The gain is `calculate_gain(nonlinearity, negative_slope)`, and `mode` picks the fan.
    """

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _normal(shape, dtype, self._gain, self._fan(shape))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The usual factor for weights that feed `nonlinearity`. `param` is `leaky_relu`'s slope."""
    forms = "conv{}d", "conv{}d_transpose", "conv_transpose{}d"
    linear = ["linear", *(form.format(rank) for form in forms for rank in (1, 2, 3))]
    gains = {
        "leaky_relu": math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2)),
        "relu": math.sqrt(2),
        "selu": 3 / 4,
        "sigmoid": 1.0,
        "tanh": 5 / 3,
        **dict.fromkeys(linear, 1.0),
    }
    if nonlinearity not in gains:
        raise ValueError(
            f"calculate_gain: 'nonlinearity' must be one of {', '.join(gains)}, "
            f"got {nonlinearity!r}"
        )
    return gains[nonlinearity]


_globals: list[Initializer | None] = [None, None]


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Replaces the defaults of all later parameters, norms' too. None brings a default back."""
    for argument, value in {"weight_init": weight_init, "bias_init": bias_init}.items():
        if not isinstance(value, Initializer | None):
            raise TypeError(
                f"set_global_initializer: '{argument}' must be an initializer or None, "
                f"got {value!r}"
            )
    _globals[:] = weight_init, bias_init


def _global_initializer(is_bias: bool) -> Initializer | None:
    return _globals[bool(is_bias)]
