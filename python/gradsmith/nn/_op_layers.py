"""Activations and losses: layers that call one op with fixed settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from .. import _C
from .._C import Tensor
from ._layer import Layer


class _OpLayer(Layer):
    """Its constructor takes the op's arguments after the inputs, so their defaults stand once."""

    _op: ClassVar[Callable[..., Tensor]]
    _inputs: ClassVar[int]

    def __init_subclass__(cls, op: Callable[..., Tensor] | None = None) -> None:
        if op is not None:
            cls._op = op
            cls.__doc__ = f"`nn.functional.{op.__name__}` as a layer. {op.__doc__}"

    def __init__(self, *settings: object, **named: object) -> None:
        import inspect

        super().__init__()
        signature = inspect.signature(self._op)
        parameters = list(signature.parameters.values())[self._inputs :]
        try:
            bound = signature.replace(parameters=parameters).bind(*settings, **named)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}: {error}") from None
        if not isinstance(name := bound.arguments.get("name"), str | None):
            raise TypeError(f"{type(self).__name__}: 'name' must be a str, got {name!r}")
        self._given = {key: value for key, value in bound.arguments.items() if key != "name"}
        bound.apply_defaults()
        self._settings = bound.args

    def extra_repr(self) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in self._given.items())


class _Activation(_OpLayer):
    _inputs = 1

    def forward(self, x: Tensor) -> Tensor:
        return self._op(x, *self._settings)


class _Loss(_OpLayer):
    _inputs = 2

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return self._op(input, label, *self._settings)


class CELU(_Activation, op=_C.celu): ...


class ELU(_Activation, op=_C.elu): ...


class GELU(_Activation, op=_C.gelu): ...


class Hardsigmoid(_Activation, op=_C.hardsigmoid): ...


class Hardswish(_Activation, op=_C.hardswish): ...


class Hardtanh(_Activation, op=_C.hardtanh): ...


class LeakyReLU(_Activation, op=_C.leaky_relu): ...


class LogSigmoid(_Activation, op=_C.log_sigmoid): ...


class LogSoftmax(_Activation, op=_C.log_softmax): ...


class Mish(_Activation, op=_C.mish): ...


class ReLU(_Activation, op=_C.relu): ...


class ReLU6(_Activation, op=_C.relu6): ...


class SELU(_Activation, op=_C.selu): ...


class Sigmoid(_Activation, op=_C.sigmoid): ...


class Silu(_Activation, op=_C.silu): ...


class Softmax(_Activation, op=_C.softmax): ...


class Softplus(_Activation, op=_C.softplus): ...


class Softsign(_Activation, op=_C.softsign): ...


class Swish(_Activation, op=_C.swish): ...


class Tanh(_Activation, op=_C.tanh): ...


class Tanhshrink(_Activation, op=_C.tanhshrink): ...


class CrossEntropyLoss(_Loss, op=_C.cross_entropy): ...


class L1Loss(_Loss, op=_C.l1_loss): ...


class MSELoss(_Loss, op=_C.mse_loss): ...


class NLLLoss(_Loss, op=_C.nll_loss): ...
