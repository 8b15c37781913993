"""Layers, and the functions that they are made of."""

from . import functional, initializer
from ._containers import LayerList, Sequential
from ._layer import Layer
from ._linear import Flatten, Identity, Linear
from ._op_layers import CELU, ELU, GELU, Hardsigmoid, Hardswish, Hardtanh, LeakyReLU, LogSigmoid, LogSoftmax, Mish, ReLU, ReLU6, SELU, Sigmoid, Silu, Softmax, Softplus, Softsign, Swish, Tanh, Tanhshrink, CrossEntropyLoss, L1Loss, MSELoss, NLLLoss
from ._parameter import Parameter

__all__ = ['CELU', 'CrossEntropyLoss', 'ELU', 'Flatten', 'GELU', 'Hardsigmoid', 'Hardswish', 'Hardtanh', 'Identity', 'L1Loss', 'Layer', 'LayerList', 'LeakyReLU', 'Linear', 'LogSigmoid', 'LogSoftmax', 'MSELoss', 'Mish', 'NLLLoss', 'Parameter', 'ReLU', 'ReLU6', 'SELU', 'Sequential', 'Sigmoid', 'Silu', 'Softmax', 'Softplus', 'Softsign', 'Swish', 'Tanh', 'Tanhshrink', 'functional', 'initializer']
