"""The ops as gradsmith itself runs them, to which those of another framework are held."""

from __future__ import annotations

from typing import Any

from ..._tensors import to_tensor
from ..._testing.samples import Array
from ...autograd import grad
from .driver import EagerDriver


class GradsmithDriver(EagerDriver):
    title = "gradsmith"

    def tensor(self, array: Array, *, is_leaf: bool = False) -> Any:
        return to_tensor(array, stop_gradient=not is_leaf)

    def array(self, tensor: Any) -> Array:
        values: Array = tensor.detach().numpy()
        return values

    def grad(self, outputs: Any, inputs: Any, seeds: Any, *, create_graph: bool) -> Any:
        return grad(outputs, inputs, seeds, create_graph=create_graph, allow_unused=True)
