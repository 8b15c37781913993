"""Finding the op at which a NaN first appears."""

from __future__ import annotations

from .. import _C
from .._modes.context import InterceptorMode


class detect_nan(InterceptorMode):
    """Raises RuntimeError at the first op whose result or gradient contains a NaN.

    It is a context manager and a decorator for this thread, and the counterpart of PyTorch's
    `detect_anomaly`. The error names the op and the line that called it. You can turn it on for a
    backward pass alone. It reads every result, so it is slow, and it also raises for a NaN that an
    op merely passes on.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([0.0], stop_gradient=False)
        >>> y = x.sqrt() * 0
        >>> try:
        ...     with gs.autograd.detect_nan():
        ...         y.backward()
        ... except RuntimeError as error:
        ...     print(str(error).split(" at ")[0])  # The file and the line follow.
        backward: detect_nan found a NaN in the gradient of sqrt
    """

    def __init__(self) -> None:
        super().__init__(_C._make_nan_check())
