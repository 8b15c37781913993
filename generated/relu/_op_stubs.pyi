"""The types of the ops in `_C`. Generated from the op registry; do not edit."""

import builtins
from collections.abc import Sequence
from typing import Any, SupportsIndex
from typing import overload as _overload

from gradsmith._C import Tensor, _DTypeLike, _Ints, _Number, _Operand, _PlaceLike

__all__ = [
    "_OpMethods",
    "relu",
    "relu_",
]

@_overload
def relu(x: _Operand, *, name: builtins.str | None = None) -> Tensor:
    """Replaces negative values with zero.

    It is available as `gs.relu`, `gs.nn.functional.relu` and `Tensor.relu`. The in-place
    variant `relu_` writes the result into `x`.

    As a keyword, you may write `input` for `x`.

    Args:
        x: The input. A tensor of floats.
        name: Ignored. It is accepted for compatibility with Paddle.

    Returns:
        A tensor with the shape and dtype of `x`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([-1.5, 0.5, 2.0])
        >>> gs.relu(x).tolist()
        [0.0, 0.5, 2.0]"""
@_overload
def relu(x: _Operand = ..., *, input: _Operand = ..., name: builtins.str | None = None) -> Tensor: ...

@_overload
def relu_(x: Tensor, *, name: builtins.str | None = None) -> Tensor:
    """Replaces negative values with zero.

    It works in place: it writes the result into `x` and returns it. See `gs.relu` for the full
    description."""
@_overload
def relu_(x: Tensor = ..., *, input: Tensor = ..., name: builtins.str | None = None) -> Tensor: ...

class _OpMethods:
    """The methods that Tensor gets from the registry."""

    def relu(self, *, name: builtins.str | None = None) -> Tensor:
        """Replaces negative values with zero.

        The tensor that the method is called on is `x`: the input.

        It is available as `gs.relu`, `gs.nn.functional.relu` and `Tensor.relu`. The in-place
        variant `relu_` writes the result into `x`.

        Args:
            name: Ignored. It is accepted for compatibility with Paddle.

        Returns:
            A tensor with the shape and dtype of `x`.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([-1.5, 0.5, 2.0])
            >>> x.relu().tolist()
            [0.0, 0.5, 2.0]"""

    def relu_(self, *, name: builtins.str | None = None) -> Tensor:
        """Replaces negative values with zero.

        It works in place: it writes the result into `x` and returns it. See `gs.relu` for the full
        description."""
