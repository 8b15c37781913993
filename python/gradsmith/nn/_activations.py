"""The activations as layers."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_choice
from .._C import Tensor
from ._arguments import LAYOUTS, positive_int
from ._layer import Layer
from ._op_layers import OneInput
from ._param_attr import Attr
from .initializer import Constant


class CELU(OneInput, op=_C.celu): ...


class ELU(OneInput, op=_C.elu): ...


class GELU(OneInput, op=_C.gelu): ...


class GLU(OneInput, op=_C.glu): ...


class Hardshrink(OneInput, op=_C.hardshrink): ...


class Hardsigmoid(OneInput, op=_C.hardsigmoid): ...


class Hardswish(OneInput, op=_C.hardswish): ...


class Hardtanh(OneInput, op=_C.hardtanh): ...


class LeakyReLU(OneInput, op=_C.leaky_relu): ...


class LogSigmoid(OneInput, op=_C.log_sigmoid): ...


class LogSoftmax(OneInput, op=_C.log_softmax): ...


class Mish(OneInput, op=_C.mish): ...


class ReLU(OneInput, op=_C.relu): ...


class ReLU6(OneInput, op=_C.relu6): ...


class SELU(OneInput, op=_C.selu): ...


class Sigmoid(OneInput, op=_C.sigmoid): ...


class Silu(OneInput, op=_C.silu): ...


class Softmax(OneInput, op=_C.softmax): ...


class Softplus(OneInput, op=_C.softplus): ...


class Softshrink(OneInput, op=_C.softshrink): ...


class Softsign(OneInput, op=_C.softsign): ...


class Swish(OneInput, op=_C.swish): ...


class Tanh(OneInput, op=_C.tanh): ...


class Tanhshrink(OneInput, op=_C.tanhshrink): ...


class ThresholdedReLU(OneInput, op=_C.thresholded_relu): ...


class PReLU(Layer):
    """`nn.functional.prelu` with a learned slope, `_weight`: one in all, or one per channel."""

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
            self, "data_format", data_format, "NC", *LAYOUTS[1], *LAYOUTS[2], *LAYOUTS[3]
        )
        self._data_format = data_format
        count = positive_int(self, "num_parameters", num_parameters)
        self._weight = self._create_weight([count], weight_attr, Constant(init))

    def forward(self, x: Tensor) -> Tensor:
        return _C.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        return f"num_parameters={self._weight.size}"
