"""The initial values of parameters."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .. import _C, _hints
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
_hints.explain_module(__name__)


class Initializer(ABC):
    """The base class of initializers, which set a parameter's values.

    Pass one as a layer's `weight_attr` or `bias_attr`, or call it on an existing parameter to
    overwrite that. They take the place of PyTorch's `nn.init` functions.

    To compute `fan_in` and `fan_out`, an initializer reads a matrix as [in, out], the layout of
    `Linear`, whereas PyTorch reads it as [out, in]. It reads a weight with more axes as
    [out, in, *kernel], and multiplies both fans by the kernel's size.

    Examples:
        >>> from gradsmith import nn
        >>> layer = nn.Linear(1, 2)
        >>> nn.initializer.Constant(2.0)(layer.weight)
        >>> layer.weight.tolist()
        [[2.0, 2.0]]
    """

    @abstractmethod
    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor: ...

    def __call__(self, param: Tensor) -> None:
        """Overwrites a parameter's values in place.

        Args:
            param: The parameter, which keeps its shape, dtype and device.
        """
        param.set_value(self._generate(param.shape, param.dtype))


class Constant(Initializer):
    """Fills a parameter with one value.

    Args:
        value: The value.

    Examples:
        >>> from gradsmith import nn
        >>> nn.Linear(1, 2, bias_attr=nn.initializer.Constant(0.5)).bias.tolist()
        [0.5, 0.5]
    """

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.full(shape, self._value, dtype)


class Uniform(Initializer):
    """Draws a parameter's values from a uniform distribution.

    Args:
        low: The lower bound.
        high: The upper bound.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(100, 100, nn.initializer.Uniform(0.0, 0.2)).weight
        >>> round(weight.min().item(), 2), round(weight.max().item(), 2)
        (0.0, 0.2)
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C.uniform(shape, dtype, self._low, self._high)


class Normal(Initializer):
    """Draws a parameter's values from a normal distribution.

    Args:
        mean: The mean.
        std: The standard deviation.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(100, 100, nn.initializer.Normal(std=0.02)).weight
        >>> round(weight.std().item(), 2)
        0.02
    """

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _C._gaussian(shape, self._mean, self._std, dtype)


class TruncatedNormal(Initializer):
    """Draws a parameter's values from a normal distribution that is restricted to a range.

    Args:
        mean: The mean before the restriction.
        std: The standard deviation before the restriction.
        a: The lower bound. It is an absolute value, and not a multiple of `std`.
        b: The upper bound, in the same way.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(100, 100, nn.initializer.TruncatedNormal(a=-0.5, b=0.5)).weight
        >>> round(weight.min().item(), 1), round(weight.max().item(), 1)
        (-0.5, 0.5)
    """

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
    """Copies given values into a parameter.

    Args:
        value: A tensor, an array or nested lists, which have the parameter's shape or are flat.
            They are converted to its dtype.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> nn.Linear(2, 2, nn.initializer.Assign([1, 2, 3, 4])).weight.tolist()
        [[1.0, 2.0], [3.0, 4.0]]
    """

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
    """Makes a parameter a random matrix with orthonormal rows, or columns if those are fewer.

    The parameter needs at least two axes. All axes after the first count as one.

    Args:
        gain: A factor for the matrix.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> weight = nn.Linear(2, 5, nn.initializer.Orthogonal()).weight
        >>> bool(gs.allclose(weight @ weight.T, gs.eye(2), atol=1e-5))
        True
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
    """Makes a convolution's weight pass its input channels through unchanged.

    The weight has 3 to 5 axes. In each group, output channel `i` copies input channel `i`, and any
    further output channels are zero.

    Args:
        groups: The convolution's number of groups.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> conv = nn.Conv1D(1, 1, 3, padding=1, weight_attr=nn.initializer.Dirac())
        >>> conv.weight.tolist()
        [[[0.0, 1.0, 0.0]]]
    """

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
    """Glorot initialization with a uniform distribution, which is the default for weights.

    The values lie within `gain * sqrt(6 / (fan_in + fan_out))` of zero.

    Args:
        fan_in: The number of inputs of a unit. None means to read it from the shape, as
            `Initializer` describes.
        fan_out: The number of outputs, in the same way.
        gain: A factor for the values, such as a result of `calculate_gain`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(100, 50, nn.initializer.XavierUniform()).weight
        >>> round(weight.abs().max().item(), 2)
        0.2
    """

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _uniform(shape, dtype, self._gain, self._fan(shape))


class XavierNormal(_Xavier):
    """Glorot initialization with a normal distribution.

    The values have a mean of 0 and `std = gain * sqrt(2 / (fan_in + fan_out))`.

    Args:
        fan_in: The number of inputs of a unit. None means to read it from the shape, as
            `Initializer` describes.
        fan_out: The number of outputs, in the same way.
        gain: A factor for the values, such as a result of `calculate_gain`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(100, 100, nn.initializer.XavierNormal()).weight
        >>> round(weight.std().item(), 2)
        0.1
    """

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
    """He initialization with a uniform distribution, for layers that feed a ReLU.

    The values lie within `calculate_gain(nonlinearity, negative_slope) * sqrt(3 / fan)` of zero.

    Args:
        fan_in: The number of inputs of a unit. None means to read it from the shape, as
            `Initializer` describes.
        negative_slope: The slope of a leaky ReLU. It counts only with `nonlinearity="leaky_relu"`.
            PyTorch calls it `a`.
        nonlinearity: The activation that follows the layer, by a name that `calculate_gain` takes.
        mode: Which fan to use. `"fan_in"` preserves the variance in the forward pass, and
            `"fan_out"` in the backward pass.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(150, 50, nn.initializer.KaimingUniform()).weight
        >>> round(weight.abs().max().item(), 2)
        0.2
    """

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _uniform(shape, dtype, self._gain, self._fan(shape))


class KaimingNormal(_Kaiming):
    """He initialization with a normal distribution, for layers that feed a ReLU.

    The values have a mean of 0 and `std = calculate_gain(nonlinearity, negative_slope) /
    sqrt(fan)`.

    Args:
        fan_in: The number of inputs of a unit. None means to read it from the shape, as
            `Initializer` describes.
        negative_slope: The slope of a leaky ReLU. It counts only with `nonlinearity="leaky_relu"`.
            PyTorch calls it `a`.
        nonlinearity: The activation that follows the layer, by a name that `calculate_gain` takes.
        mode: Which fan to use. `"fan_in"` preserves the variance in the forward pass, and
            `"fan_out"` in the backward pass.

    Examples:
        >>> from gradsmith import nn
        >>> weight = nn.Linear(200, 50, nn.initializer.KaimingNormal()).weight
        >>> round(weight.std().item(), 2)
        0.1
    """

    def _generate(self, shape: Sequence[int], dtype: _C._DTypeLike) -> Tensor:
        return _normal(shape, dtype, self._gain, self._fan(shape))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Returns the recommended factor for the initial weights of a layer that feeds an activation.

    Args:
        nonlinearity: `"relu"`, `"leaky_relu"`, `"tanh"`, `"selu"`, `"sigmoid"`, `"linear"`, or the
            name of a convolution such as `"conv2d"`.
        param: The negative slope of `"leaky_relu"`. None means 0.01.

    Returns:
        `sqrt(2)` for `"relu"`, `sqrt(2 / (1 + param**2))` for `"leaky_relu"`, `5 / 3` for `"tanh"`,
        `3 / 4` for `"selu"`, and 1 for the others.

    Examples:
        >>> from gradsmith import nn
        >>> round(nn.initializer.calculate_gain("relu"), 3)
        1.414
    """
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
    """Replaces the default initializers of all parameters that are created afterwards.

    That includes the scales of normalization layers. A parameter's own `ParamAttr` still takes
    precedence.

    Args:
        weight_init: The initializer for weights. None restores each layer's default.
        bias_init: The initializer for biases, in the same way.

    Examples:
        >>> from gradsmith import nn
        >>> nn.initializer.set_global_initializer(nn.initializer.Constant(0.5))
        >>> nn.Linear(1, 2).weight.tolist()
        [[0.5, 0.5]]
        >>> nn.initializer.set_global_initializer(None)
    """
    for argument, value in {"weight_init": weight_init, "bias_init": bias_init}.items():
        if not isinstance(value, Initializer | None):
            raise TypeError(
                f"set_global_initializer: '{argument}' must be an initializer or None, "
                f"got {value!r}"
            )
    _globals[:] = weight_init, bias_init


def _global_initializer(is_bias: bool) -> Initializer | None:
    return _globals[bool(is_bias)]
