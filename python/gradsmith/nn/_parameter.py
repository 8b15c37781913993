"""The tensors that a layer learns."""

from __future__ import annotations

from typing import Self

from .._C import Tensor


class Parameter(Tensor):
    """A leaf that a layer lists in `parameters()` once it is one of the layer's attributes."""

    def __new__(cls, data: object, requires_grad: bool = True) -> Self:
        return super().__new__(cls, data, None, not requires_grad)

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
