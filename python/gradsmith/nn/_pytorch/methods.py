"""The methods of `Layer` that have PyTorch's names and meanings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..._argument_checks import checked_flag
from .._state_dict.loading import load_state

if TYPE_CHECKING:
    from .._layer import Layer
    from .._parameter import Parameter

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
        self.clear_gradients(not checked_flag("zero_grad", "set_to_none", set_to_none))

    def requires_grad_(self: AnyLayer, requires_grad: bool = True) -> AnyLayer:
        checked_flag("requires_grad_", "requires_grad", requires_grad)
        for layer in self.sublayers(include_self=True):
            for name, parameter in layer._own_parameters():
                if "float" in parameter.dtype.name:
                    parameter.trainable = requires_grad and name not in layer._running_statistics
        return self

    def load_state_dict(
        self: Layer, state_dict: Mapping[str, object], strict: bool = True
    ) -> IncompatibleKeys:
        is_strict = checked_flag("load_state_dict", "strict", strict)
        check_keys = _refuse_keys if is_strict else lambda missing, unexpected: None
        return IncompatibleKeys(*load_state(self.state_dict(), state_dict, check_keys))

    def modules(self: Layer) -> Iterator[Layer]:
        return iter(self.sublayers(include_self=True))

    def named_modules(self: Layer, *, prefix: str = "") -> Iterator[tuple[str, Layer]]:
        return self.named_sublayers(prefix, include_self=True)

    def get_submodule(self: Layer, target: str) -> Layer:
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
        self.add_sublayer(name, module)

    def register_parameter(self: Layer, name: str, param: Parameter | None) -> None:
        self.add_parameter(name, param)

    def half(self: AnyLayer) -> AnyLayer:
        return self.astype("float16")

    def bfloat16(self: AnyLayer) -> AnyLayer:
        return self.astype("bfloat16")
