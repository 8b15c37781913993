"""The fully connected layers, and the layers that only rearrange."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _C
from .._C import Tensor
from .._place import Place
from ._arguments import check_size, checked_integer, checked_size
from ._derived_attribute import DerivedAttribute
from ._layer import Layer
from ._param_attr import Attr


class Linear(Layer):
    """A fully connected layer, which computes `input @ weight + bias`.

    It maps [..., in_features] to [..., out_features]. `weight` has the shape
    [in_features, out_features], which is the transpose of PyTorch's, and starts as `XavierUniform`.
    `bias` has the shape [out_features], and starts at zero.

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the output's last axis.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight. PyTorch has `bias`
            in this position, and False here raises an error.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        name: Has no effect. It is accepted because Paddle has it.
        bias: False leaves the bias out, as `bias_attr=False` does.
        device: The device of the parameters, such as `"cpu"` or `"gpu:0"`. None means the current
            one.
        dtype: The dtype of the parameters. None means the default dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.Linear(3, 2, weight_attr=nn.initializer.Constant(0.5))
        >>> layer.weight.shape
        [3, 2]
        >>> layer(gs.to_tensor([[1.0, 2.0, 3.0]])).tolist()
        [[3.0, 3.0]]
    """

    in_features = DerivedAttribute[int](lambda layer: layer.weight.shape[0])
    out_features = DerivedAttribute[int](lambda layer: layer.weight.shape[1])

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
        checked_size(self, "in_features", in_features)
        checked_size(self, "out_features", out_features)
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
    """A layer that is linear in each of its two inputs.

    `layer(x1, x2)` maps [N, in1_features] and [N, in2_features] to [N, out_features]:

        output[n, k] = x1[n] @ weight[k] @ x2[n] + bias[0, k]

    `weight` has the shape [out_features, in1_features, in2_features], and starts as
    `XavierUniform`. `bias` starts at zero, and has the shape [1, out_features], where PyTorch's has
    one axis.

    Args:
        in1_features: The size of the last axis of `x1`.
        in2_features: The size of the last axis of `x2`.
        out_features: The size of the output's last axis.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        bias_attr: A `gs.ParamAttr`, an initializer or a name for the bias. False leaves the bias
            out.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Bilinear(3, 4, 2)(gs.ones([5, 3]), gs.ones([5, 4])).shape
        [5, 2]
    """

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
    """Merges a range of axes into one. By default it keeps only the batch axis apart.

    Args:
        start_axis: The first axis to merge. PyTorch calls it `start_dim`.
        stop_axis: The last axis to merge, which is included. PyTorch calls it `end_dim`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Flatten()(gs.ones([2, 3, 4])).shape
        [2, 12]
    """

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return _C.flatten(input, self.start_axis, self.stop_axis)

    def extra_repr(self) -> str:
        return f"start_axis={self.start_axis}, stop_axis={self.stop_axis}"


class Unflatten(Layer):
    """Splits one axis into several.

    Args:
        axis: The axis to split. PyTorch calls it `dim`.
        shape: The new sizes, whose product is the size of that axis. One may be -1, and is then
            inferred.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Unflatten(1, [3, -1])(gs.ones([2, 12])).shape
        [2, 3, 4]
    """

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
    """Returns its input, and so stands in for a layer that a model leaves out.

    Args:
        *args: Ignored, so that the class can be called like the one that it replaces.
        **kwargs: Ignored, so that the class can be called like the one that it replaces.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Identity(16)(gs.to_tensor([1.0, 2.0])).tolist()
        [1.0, 2.0]
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input
