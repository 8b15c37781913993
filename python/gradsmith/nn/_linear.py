"""The fully connected layers, and the layers that only rearrange."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _C
from .._C import Tensor
from ._arguments import checked_integer
from ._layer import Layer
from ._param_attr import Attr


class Linear(Layer):
    """`input @ weight + bias`, with a weight of shape [in_features, out_features].

    `weight_attr` and `bias_attr` take a `ParamAttr`; `bias_attr=False` leaves the bias out.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self._create_weight([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return _C.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"in_features={rows}, out_features={columns}, dtype={self.weight.dtype.name}"


class Bilinear(Layer):
    """`x1 @ weight[k] @ x2 + bias[0, k]` for each sample and each of the `out_features`."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self._create_weight([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return _C.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, first, second = self.weight.shape
        return f"in1_features={first}, in2_features={second}, out_features={outputs}"


class Flatten(Layer):
    """Merges the axes from `start_axis` to `stop_axis`."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return _C.flatten(input, self.start_axis, self.stop_axis)


class Unflatten(Layer):
    """Splits `axis` into the sizes of `shape`, one of which may be -1."""

    def __init__(self, axis: int, shape: Sequence[int] | Tensor, name: str | None = None) -> None:
        super().__init__()
        self.axis = checked_integer(self, "axis", axis)
        self.shape = [checked_integer(self, "shape", size) for size in shape]

    def forward(self, input: Tensor) -> Tensor:
        sizes = input.shape
        if not -len(sizes) <= self.axis < len(sizes):
            raise IndexError(f"Unflatten: 'axis' {self.axis} is out of range for shape {sizes}")
        axis = self.axis % len(sizes)
        # Not left to `reshape`, for which 0 copies a size and an empty tensor fits any.
        known = math.prod(size for size in self.shape if size != -1)
        parts = [sizes[axis] // (known or 1) if size == -1 else size for size in self.shape]
        if math.prod(parts) != sizes[axis] or self.shape.count(-1) > 1:
            raise ValueError(f"Unflatten: axis {self.axis} of {sizes} cannot become {self.shape}")
        return _C.reshape(input, [*sizes[:axis], *parts, *sizes[axis + 1 :]])

    def extra_repr(self) -> str:
        return f"axis={self.axis}, shape={self.shape}"


class Identity(Layer):
    """Returns its input. It takes any arguments, so that its class can stand in for another."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input
