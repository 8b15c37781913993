"""The tensors that a layer learns."""

from __future__ import annotations

from typing import Any, Self

from .._C import Tensor
from .._unique_names import numbered


class Parameter(Tensor):
    """A tensor that a layer learns.

    It belongs to a layer once it is one of the layer's attributes. To change its values, use
    `set_value`. Optimizers read its attributes `name`, `optimize_attr["learning_rate"]`,
    `regularizer` and `need_clip`, which `gs.ParamAttr` describes.

    Args:
        data: The initial values, as a tensor, an array or nested lists. They are copied, whereas
            PyTorch shares a tensor's memory.
        requires_grad: Whether the parameter gets a gradient.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.Layer()
        >>> layer.gain = nn.Parameter(gs.ones([2]))
        >>> (layer.gain * 3).sum().backward()
        >>> layer.parameters()[0].grad.tolist()
        [3.0, 3.0]
    """

    name: str
    optimize_attr: dict[str, float]
    regularizer: Any = None
    need_clip: bool = True
    persistable: bool = True

    def __new__(cls, data: object, requires_grad: bool = True) -> Self:
        self = super().__new__(cls, data, None, not requires_grad)
        self.name = numbered("parameter")
        self.optimize_attr = {"learning_rate": 1.0}
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        made = super().__deepcopy__(memo)
        # Optimizers tell parameters apart by name.
        made.name = f"{self.name}_{numbered('deepcopy')}"
        return made

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        """Whether the parameter gets a gradient. Set it to False to freeze the parameter.

        It is the opposite of `stop_gradient`.
        """
        self.stop_gradient = not value

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
