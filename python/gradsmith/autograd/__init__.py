"""Backward passes, grad modes, custom backward functions, Jacobians and gradient checks."""

from .. import _hints
from ._context import PyLayerContext
from ._derivatives import hessian, jacobian, jvp, vjp
from ._detect_nan import detect_nan
from ._dot import to_dot
from ._gradcheck import gradcheck
from ._mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from ._passes import backward, grad
from ._py_layer import PyLayer
from ._recompute import recompute

Function = PyLayer

__all__ = [
    "Function",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "detect_nan",
    "enable_grad",
    "grad",
    "gradcheck",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "jvp",
    "no_grad",
    "recompute",
    "set_grad_enabled",
    "to_dot",
    "vjp",
]

_hints.explain_module(__name__)
