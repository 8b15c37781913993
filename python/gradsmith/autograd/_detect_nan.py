"""Finding the op at which a NaN first appears."""

from __future__ import annotations

from .. import _C
from .._modes.context import InterceptorMode


class detect_nan(InterceptorMode):
    """Raises RuntimeError at the first op whose result or gradient holds a NaN, with its line.

    A context manager and decorator, for this thread. To check a backward pass, it need not have
    been on during the forward pass.
    """

    def __init__(self) -> None:
        super().__init__(_C._make_nan_check())
