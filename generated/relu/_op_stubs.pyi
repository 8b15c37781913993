"""The types of the ops in `_C`. Generated from the op registry; do not edit."""

import builtins
from collections.abc import Sequence
from typing import Any, SupportsIndex

from gradsmith._C import Tensor, _DTypeLike, _Ints, _Number, _Operand

__all__ = [
    "_OpMethods",
    "relu",
    "relu_",
]

def relu(x: _Operand, *, name: builtins.str | None = None) -> Tensor:
    """Replaces negative values with zero."""

def relu_(x: Tensor, *, name: builtins.str | None = None) -> Tensor:
    """Replaces negative values with zero.

    Writes the result into `x`, and returns that."""

class _OpMethods:
    """The methods that Tensor gets from the registry."""

    def relu(self, *, name: builtins.str | None = None) -> Tensor:
        """Replaces negative values with zero."""

    def relu_(self, *, name: builtins.str | None = None) -> Tensor:
        """Replaces negative values with zero.

        Writes the result into `x`, and returns that."""
