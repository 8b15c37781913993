"""The methods of `Layer` that have PyTorch's names and meanings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from .._argument_checks import checked_flag
from ._state_dict.loading import load_state

if TYPE_CHECKING:
    from ._layer import Layer
    from ._parameter import Parameter

AnyLayer = TypeVar("AnyLayer", bound="Layer")


class IncompatibleKeys(NamedTuple):
    """The keys that only the layer has, and those that only the state dict has."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _refuse_keys(missing: Sequence[str], unexpected: Sequence[str]) -> None:
    if missing or unexpected:
        raise RuntimeError(
            f"load_state_dict: missing keys {missing}, unexpected keys {unexpected}; pass "
            "strict=False to load the keys that match"
        )


# mypy: disable-error-code="misc"
# The class is only ever a base of `Layer`, which is therefore the type of `self`.
class PyTorchMethods:
    """gradsmith never calls these methods, so a parameter or sublayer may take one's name."""

    def zero_grad(self: Layer, set_to_none: bool = True) -> None:
        """Clears the gradients of all parameters, which otherwise add up over backward passes.

        Args:
            set_to_none: Whether a gradient becomes None instead of zeros.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Linear(1, 2)
            >>> layer(gs.ones([1])).sum().backward()
            >>> layer.zero_grad()
            >>> layer.bias.grad is None
            True
        """
        self.clear_gradients(not checked_flag("zero_grad", "set_to_none", set_to_none))

    def requires_grad_(self: AnyLayer, requires_grad: bool = True) -> AnyLayer:
        """Freezes or unfreezes all float parameters. A batch norm's statistics stay frozen.

        Args:
            requires_grad: Whether the parameters get gradients.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).requires_grad_(False).weight.trainable
            False
        """
        checked_flag("requires_grad_", "requires_grad", requires_grad)
        for layer in self.sublayers(include_self=True):
            for name, parameter in layer._own_parameters():
                if "float" in parameter.dtype.name:
                    parameter.trainable = requires_grad and name not in layer._running_statistics
        return self

    def load_state_dict(
        self: Layer, state_dict: Mapping[str, object], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies values into the parameters and buffers, like `set_state_dict` without warnings.

        The keys and layouts are gradsmith's. Weights that come from PyTorch must be converted
        first. In particular, transpose the weight of each `Linear`, since a square one would load
        without an error.

        Args:
            state_dict: Tensors or arrays by path, each with the shape and dtype of its target.
            strict: Whether a missing or unexpected key raises `RuntimeError`, so that nothing is
                loaded. Even without it, at least one key must match.

        Returns:
            A named tuple of the lists `missing_keys` and `unexpected_keys`.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).load_state_dict({"bias": gs.ones([2])}, strict=False)
            IncompatibleKeys(missing_keys=['weight'], unexpected_keys=[])
        """
        is_strict = checked_flag("load_state_dict", "strict", strict)
        check_keys = _refuse_keys if is_strict else lambda missing, unexpected: None
        try:
            return IncompatibleKeys(*load_state(self.state_dict(), state_dict, check_keys))
        except (TypeError, ValueError, RuntimeError) as error:
            if str(error).startswith("set_state_dict:"):
                error.args = (f"load{str(error).removeprefix('set')}",)
            raise

    def modules(self: Layer) -> Iterator[Layer]:
        """Iterates over this layer and its sublayers at any depth.

        Returns:
            An iterator over `sublayers(include_self=True)`.

        Examples:
            >>> from gradsmith import nn
            >>> [type(each).__name__ for each in nn.Sequential(nn.ReLU()).modules()]
            ['Sequential', 'ReLU']
        """
        return iter(self.sublayers(include_self=True))

    def named_modules(self: Layer, *, prefix: str = "") -> Iterator[tuple[str, Layer]]:
        """Iterates over this layer and its sublayers at any depth, with their paths.

        Args:
            prefix: A name to put before each path, with a dot between them.

        Returns:
            An iterator of `(path, layer)` pairs. The path of this layer is `prefix`.

        Examples:
            >>> from gradsmith import nn
            >>> [path for path, _ in nn.Sequential(nn.ReLU()).named_modules()]
            ['', '0']
        """
        return self.named_sublayers(prefix, include_self=True)

    def get_submodule(self: Layer, target: str) -> Layer:
        """Finds a sublayer by its path, and raises `AttributeError` if there is none.

        Args:
            target: Names joined by dots. An empty path means this layer.

        Returns:
            The sublayer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Sequential(nn.Sequential(nn.ReLU(), nn.Tanh())).get_submodule("0.1")
            Tanh()
        """
        layer = self
        for name in target.split(".") if target else ():
            if name not in layer._sub_layers:
                raise AttributeError(
                    f"get_submodule: {type(layer).__name__} has no sublayer {name!r}, only "
                    f"{list(layer._sub_layers)}"
                )
            layer = layer._sub_layers[name]
        return layer

    def add_module(self: Layer, name: str, module: Layer | None) -> None:
        """Adds a sublayer under a name, as `add_sublayer` does.

        Args:
            name: The attribute's name.
            module: A `Layer`, or None to only set the attribute.

        Examples:
            >>> from gradsmith import nn
            >>> model = nn.Sequential()
            >>> model.add_module("head", nn.Linear(2, 1))
            >>> list(model.state_dict())
            ['head.weight', 'head.bias']
        """
        self.add_sublayer(name, module)

    def register_parameter(self: Layer, name: str, param: Parameter | None) -> None:
        """Adds a parameter under a name, as `add_parameter` does.

        Args:
            name: The attribute's name.
            param: A `Parameter`, or None to only set the attribute.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Layer()
            >>> layer.register_parameter("gain", nn.Parameter(gs.ones([2])))
            >>> list(layer.state_dict())
            ['gain']
        """
        self.add_parameter(name, param)

    def half(self: AnyLayer) -> AnyLayer:
        """Converts the float parameters and buffers to float16, in place.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).half().weight.dtype
            gradsmith.float16
        """
        return self.astype("float16")

    def bfloat16(self: AnyLayer) -> AnyLayer:
        """Converts the float parameters and buffers to bfloat16, in place.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Linear(3, 2).bfloat16().weight.dtype
            gradsmith.bfloat16
        """
        return self.astype("bfloat16")
