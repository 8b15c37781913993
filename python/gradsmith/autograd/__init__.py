"""Running backward passes, and choosing whether ops record history."""

from ._mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from ._passes import backward, grad

__all__ = ["backward", "enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]
