"""Running backward passes, and choosing whether ops record history."""

from ._derivatives import hessian, jacobian, jvp, vjp
from ._gradcheck import gradcheck
from ._mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from ._passes import backward, grad

__all__ = [
    "backward",
    "enable_grad",
    "grad",
    "gradcheck",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "jvp",
    "no_grad",
    "set_grad_enabled",
    "vjp",
]
