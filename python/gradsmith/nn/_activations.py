"""The activations as layers."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from ._arguments import DATA_FORMATS, positive_int
from ._layer import Layer
from ._op_layers import UnaryOpLayer
from ._param_attr import Attr
from .initializer import Constant


class CELU(UnaryOpLayer, op=_C.celu):
    """The continuously differentiable exponential linear unit.

    It maps each element to `x` if `x > 0`, and otherwise to `alpha * (exp(x / alpha) - 1)`.

    Args:
        alpha: The output tends to `-alpha` for very negative inputs.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.CELU(2.0)(gs.to_tensor([-2.0, 0.0, 1.0])).numpy().round(3))
        [-1.264  0.     1.   ]
    """


class ELU(UnaryOpLayer, op=_C.elu):
    """The exponential linear unit.

    It maps each element to `x` if `x > 0`, and otherwise to `alpha * (exp(x) - 1)`.

    Args:
        alpha: The output tends to `-alpha` for very negative inputs.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.ELU()(gs.to_tensor([-2.0, 0.0, 1.0])).numpy().round(3))
        [-0.865  0.     1.   ]
    """


class GELU(UnaryOpLayer, op=_C.gelu):
    """The Gaussian error linear unit.

    It maps each element to `0.5 * x * (1 + erf(x / sqrt(2)))`.

    Args:
        approximate: Whether to replace the `erf` term with
            `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))`. True is PyTorch's `"tanh"`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.GELU()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.159  0.     0.841]
    """


class GLU(UnaryOpLayer, op=_C.glu):
    """The gated linear unit.

    It splits the input into halves `a` and `b` along `axis`, and returns `a * sigmoid(b)`, which
    has half the size along that axis.

    Args:
        axis: The axis to split, whose size must be even. PyTorch calls it `dim`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.GLU()(gs.to_tensor([2.0, 6.0, 0.0, 0.0])).tolist()
        [1.0, 3.0]
    """


class Hardshrink(UnaryOpLayer, op=_C.hardshrink):
    """Sets the elements that are near zero to zero.

    It maps each element to 0 if `abs(x) <= threshold`, and otherwise to `x`.

    Args:
        threshold: The largest magnitude that becomes 0. PyTorch calls it `lambd`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Hardshrink()(gs.to_tensor([-1.0, 0.25, 2.0])).tolist()
        [-1.0, 0.0, 2.0]
    """


class Hardsigmoid(UnaryOpLayer, op=_C.hardsigmoid):
    """A piecewise linear approximation of the sigmoid.

    It maps each element to `clip(slope * x + offset, 0, 1)`.

    Args:
        slope: The slope of the linear piece.
        offset: The value of the linear piece at 0.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Hardsigmoid()(gs.to_tensor([-4.0, 0.0, 4.0])).tolist()
        [0.0, 0.5, 1.0]
    """


class Hardswish(UnaryOpLayer, op=_C.hardswish):
    """A piecewise approximation of `Silu` that needs no exponential.

    It maps each element to `x * clip(x + 3, 0, 6) / 6`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Hardswish()(gs.to_tensor([-1.0, 1.0, 4.0])).numpy().round(3))
        [-0.333  0.667  4.   ]
    """


class Hardtanh(UnaryOpLayer, op=_C.hardtanh):
    """Limits each element to a range, as `clip(x, min, max)`.

    Args:
        min: The lower limit. PyTorch calls it `min_val`.
        max: The upper limit. PyTorch calls it `max_val`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Hardtanh()(gs.to_tensor([-2.0, 0.5, 2.0])).tolist()
        [-1.0, 0.5, 1.0]
    """


class LeakyReLU(UnaryOpLayer, op=_C.leaky_relu):
    """A rectified linear unit with a small slope for negative inputs.

    It maps each element to `x` if `x > 0`, and otherwise to `negative_slope * x`.

    Args:
        negative_slope: The factor for negative inputs.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.LeakyReLU(0.25)(gs.to_tensor([-2.0, 3.0])).tolist()
        [-0.5, 3.0]
    """


class LogSigmoid(UnaryOpLayer, op=_C.log_sigmoid):
    """Maps each element to `log(1 / (1 + exp(-x)))`, without overflow.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.LogSigmoid()(gs.to_tensor([-100.0, 0.0])).numpy().round(3))
        [-100.      -0.693]
    """


class LogSoftmax(UnaryOpLayer, op=_C.log_softmax):
    """Turns logits into log-probabilities.

    It computes `x - log(sum(exp(x), axis))` without overflow. The output has the input's shape.

    Args:
        axis: The axis along which the probabilities sum to 1. PyTorch calls it `dim`.
        dtype: A dtype to which the input is cast first, or None.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.LogSoftmax()(gs.to_tensor([1.0, 2.0, 3.0])).numpy().round(3))
        [-2.408 -1.408 -0.408]
    """


class Mish(UnaryOpLayer, op=_C.mish):
    """The Mish activation, which maps each element to `x * tanh(log(1 + exp(x)))`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Mish()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.303  0.     0.865]
    """


class ReLU(UnaryOpLayer, op=_C.relu):
    """The rectified linear unit, which maps each element to `max(x, 0)`.

    Unlike PyTorch's, the activation layers have no `inplace` argument. The function
    `nn.functional.relu_` works in place.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.ReLU()(gs.to_tensor([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """


class ReLU6(UnaryOpLayer, op=_C.relu6):
    """A rectified linear unit with an upper limit, which maps each element to `clip(x, 0, 6)`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.ReLU6()(gs.to_tensor([-1.0, 2.0, 7.0])).tolist()
        [0.0, 2.0, 6.0]
    """


class SELU(UnaryOpLayer, op=_C.selu):
    """The scaled exponential linear unit.

    It maps each element to `scale * x` if `x > 0`, and otherwise to `scale * alpha * (exp(x) - 1)`.
    With the defaults, standard normal inputs give outputs with a mean of 0 and a variance of 1.

    Args:
        scale: The factor for all outputs.
        alpha: The further factor for negative inputs.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.SELU()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-1.111  0.     1.051]
    """


class Sigmoid(UnaryOpLayer, op=_C.sigmoid):
    """The logistic function, which maps each element to `1 / (1 + exp(-x))`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Sigmoid()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [0.269 0.5   0.731]
    """


class Silu(UnaryOpLayer, op=_C.silu):
    """The sigmoid linear unit, which maps each element to `x * sigmoid(x)`.

    It is also available under PyTorch's name, `nn.SiLU`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Silu()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.269  0.     0.731]
    """


class Softmax(UnaryOpLayer, op=_C.softmax):
    """Turns logits into probabilities.

    It computes `exp(x) / sum(exp(x), axis)` without overflow. The output has the input's shape.

    Args:
        axis: The axis along which the probabilities sum to 1. PyTorch calls it `dim`.
        dtype: A dtype to which the input is cast first, or None.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Softmax()(gs.to_tensor([1.0, 2.0, 3.0])).numpy().round(3))
        [0.09  0.245 0.665]
    """


class Softplus(UnaryOpLayer, op=_C.softplus):
    """A smooth approximation of `ReLU`, which maps each element to `log(1 + exp(beta * x)) / beta`.

    Args:
        beta: The sharpness of the bend. A larger value comes closer to `ReLU`.
        threshold: Where `beta * x` is above this, the output is `x` itself.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Softplus()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [0.313 0.693 1.313]
    """


class Softshrink(UnaryOpLayer, op=_C.softshrink):
    """Moves each element toward zero by `threshold`, and no further than zero.

    It computes `sign(x) * max(abs(x) - threshold, 0)`.

    Args:
        threshold: The distance to move. PyTorch calls it `lambd`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Softshrink()(gs.to_tensor([-1.0, 0.25, 2.0])).tolist()
        [-0.5, 0.0, 1.5]
    """


class Softsign(UnaryOpLayer, op=_C.softsign):
    """The softsign activation, which maps each element to `x / (1 + abs(x))`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.Softsign()(gs.to_tensor([-1.0, 0.0, 3.0])).tolist()
        [-0.5, 0.0, 0.75]
    """


class Swish(UnaryOpLayer, op=_C.swish):
    """The same activation as `Silu`, which maps each element to `x * sigmoid(x)`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Swish()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.269  0.     0.731]
    """


class Tanh(UnaryOpLayer, op=_C.tanh):
    """Maps each element to its hyperbolic tangent.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Tanh()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.762  0.     0.762]
    """


class Tanhshrink(UnaryOpLayer, op=_C.tanhshrink):
    """Maps each element to `x - tanh(x)`.

    Args:
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> print(nn.Tanhshrink()(gs.to_tensor([-1.0, 0.0, 1.0])).numpy().round(3))
        [-0.238  0.     0.238]
    """


class ThresholdedReLU(UnaryOpLayer, op=_C.thresholded_relu):
    """Maps each element to `x` if `x > threshold`, and otherwise to `value`.

    PyTorch calls this layer `Threshold`.

    Args:
        threshold: The largest input that is replaced.
        value: The replacement.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.ThresholdedReLU()(gs.to_tensor([0.5, 1.0, 2.0])).tolist()
        [0.0, 0.0, 2.0]
    """


class PReLU(Layer):
    """A leaky rectified linear unit that learns its slope.

    It maps each element to `x` if `x > 0`, and otherwise to `_weight * x`. The parameter `_weight`,
    which is PyTorch's `weight`, has the shape [num_parameters].

    Args:
        num_parameters: 1 for a slope that all channels share, or the number of channels.
        init: The initial value of each slope.
        weight_attr: A `gs.ParamAttr`, an initializer or a name for the weight.
        data_format: Where the channels are. They are on axis 1 for `"NC"`, `"NCL"`, `"NCHW"` and
            `"NCDHW"`, and last for `"NLC"`, `"NHWC"` and `"NDHWC"`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.PReLU()(gs.to_tensor([[-2.0, 3.0]])).tolist()
        [[-0.5, 3.0]]
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Attr = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        checked_choice(
            self,
            "data_format",
            data_format,
            "NC",
            *DATA_FORMATS[1],
            *DATA_FORMATS[2],
            *DATA_FORMATS[3],
        )
        self._data_format = data_format
        count = positive_int(self, "num_parameters", num_parameters)
        self._weight = self._create_weight([count], weight_attr, Constant(init))

    def forward(self, x: Tensor) -> Tensor:
        return _C.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        return f"num_parameters={self._weight.size}"
