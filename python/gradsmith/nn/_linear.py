"""The fully connected layer, and the layers that only rearrange."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._layer import Layer
from .initializer import Initializer


class Linear(Layer):
    """`input @ weight + bias`, with a weight of shape [in_features, out_features].

    `weight_attr` and `bias_attr` take an initializer; `bias_attr=False` leaves the bias out.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Initializer | None = None,
        bias_attr: Initializer | bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = None
        if bias_attr is not False:
            initializer = None if bias_attr is True else bias_attr
            self.bias = self.create_parameter([out_features], initializer, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return _C.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"in_features={rows}, out_features={columns}, dtype={self.weight.dtype.name}"


class Flatten(Layer):
    """Merges the axes from `start_axis` to `stop_axis`."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return _C.flatten(input, self.start_axis, self.stop_axis)


class Identity(Layer):
    """Returns its input."""

    def forward(self, input: Tensor) -> Tensor:
        return input
