"""The layers that PyTorch spells in one way, and Paddle and gradsmith in another."""

from collections.abc import Callable
from typing import Any

from ..libraries import Column, Library


def composed(library: Library, forward: Callable[..., Any], **parts: Any) -> Any:
    """An instance of a new subclass of the library's layer, with `parts` as its attributes."""
    nn = library.module.nn
    base = nn.Module if library.column.is_torch else nn.Layer
    layer = type("Composed", (base,), {"forward": forward})()
    for name, part in parts.items():
        setattr(layer, name, part)
    return layer


def descendants(library: Library, model: Any, kind: type) -> list[Any]:
    layers = model.modules() if library.column.is_torch else model.sublayers(include_self=True)
    return [layer for layer in layers if isinstance(layer, kind)]


def layer_list(library: Library, layers: list[Any]) -> Any:
    nn = library.module.nn
    return nn.ModuleList(layers) if library.column.is_torch else nn.LayerList(layers)


def convolution(library: Library, inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    """Padded by half its size, and with no bias."""
    nn = library.module.nn
    if library.column.is_torch:
        layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
        if library.column is Column.TORCH_NHWC:
            layer.to(memory_format=library.module.channels_last)
        return layer
    return nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias_attr=False)


def batch_norm(library: Library, channels: int) -> Any:
    nn = library.module.nn
    return nn.BatchNorm2d(channels) if library.column.is_torch else nn.BatchNorm2D(channels)


def max_pool(library: Library, size: int) -> Any:
    nn = library.module.nn
    return nn.MaxPool2d(size) if library.column.is_torch else nn.MaxPool2D(size)
