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


class CELU(UnaryOpLayer, op=_C.celu): ...


class ELU(UnaryOpLayer, op=_C.elu): ...


class GELU(UnaryOpLayer, op=_C.gelu): ...


class GLU(UnaryOpLayer, op=_C.glu): ...


class Hardshrink(UnaryOpLayer, op=_C.hardshrink): ...


class Hardsigmoid(UnaryOpLayer, op=_C.hardsigmoid): ...


class Hardswish(UnaryOpLayer, op=_C.hardswish): ...


class Hardtanh(UnaryOpLayer, op=_C.hardtanh): ...


class LeakyReLU(UnaryOpLayer, op=_C.leaky_relu): ...


class LogSigmoid(UnaryOpLayer, op=_C.log_sigmoid): ...


class LogSoftmax(UnaryOpLayer, op=_C.log_softmax): ...


class Mish(UnaryOpLayer, op=_C.mish): ...


class ReLU(UnaryOpLayer, op=_C.relu): ...


class ReLU6(UnaryOpLayer, op=_C.relu6): ...


class SELU(UnaryOpLayer, op=_C.selu): ...


class Sigmoid(UnaryOpLayer, op=_C.sigmoid): ...


class Silu(UnaryOpLayer, op=_C.silu): ...


class Softmax(UnaryOpLayer, op=_C.softmax): ...


class Softplus(UnaryOpLayer, op=_C.softplus): ...


class Softshrink(UnaryOpLayer, op=_C.softshrink): ...


class Softsign(UnaryOpLayer, op=_C.softsign): ...


class Swish(UnaryOpLayer, op=_C.swish): ...


class Tanh(UnaryOpLayer, op=_C.tanh): ...


class Tanhshrink(UnaryOpLayer, op=_C.tanhshrink): ...


class ThresholdedReLU(UnaryOpLayer, op=_C.thresholded_relu): ...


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
