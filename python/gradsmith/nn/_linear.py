"""The fully connected layers, and the layers that only rearrange."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _C
from .._C import Tensor
from .._place import Place
from ._arguments import check_size, checked_integer, checked_size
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
        *,
        bias: bool = True,
        device: Place | str | None = None,
        dtype: _C._DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self.in_features = checked_size(self, "in_features", in_features)
        self.out_features = checked_size(self, "out_features", out_features)
        self.weight = self._create_weight([in_features, out_features], weight_attr, device=device)
        self.bias = self.create_parameter(
            [out_features], bias_attr if bias else False, is_bias=True, device=device
        )

    def forward(self, input: Tensor) -> Tensor:
        try:
            return _C.linear(input, self.weight, self.bias)
        except ValueError:
            check_size(self, input, -1, "in_features", self.weight.shape[0])
            raise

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
        shape = [
            checked_size(self, "out_features", out_features),
            checked_size(self, "in1_features", in1_features),
            checked_size(self, "in2_features", in2_features),
        ]
        self.weight = self._create_weight(shape, weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        try:
            return _C.bilinear(x1, x2, self.weight, self.bias)
        except ValueError:
            check_size(self, x1, -1, "in1_features", self.weight.shape[1], "x1")
            check_size(self, x2, -1, "in2_features", self.weight.shape[2], "x2")
            raise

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

    def extra_repr(self) -> str:
        return f"start_axis={self.start_axis}, stop_axis={self.stop_axis}"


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
