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


def linear_without_bias(library: Library, inputs: int, outputs: int) -> Any:
    option = "bias" if library.column.is_torch else "bias_attr"
    return library.module.nn.Linear(inputs, outputs, **{option: False})


def convolution(
    library: Library, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> Any:
    """Padded by half its size, and with no bias."""
    nn, shape = library.module.nn, (inputs, outputs, size, stride, size // 2)
    if library.column.is_torch:
        return _in_memory_format(library, nn.Conv2d(*shape, groups=groups, bias=False))
    return nn.Conv2D(*shape, groups=groups, bias_attr=False, data_format=library.data_format)


def transposed_convolution(library: Library, inputs: int, outputs: int, size: int) -> Any:
    """It enlarges an image `size` times, and has no bias."""
    nn, shape = library.module.nn, (inputs, outputs, size, size)
    if library.column.is_torch:
        return _in_memory_format(library, nn.ConvTranspose2d(*shape, bias=False))
    return nn.Conv2DTranspose(*shape, bias_attr=False, data_format=library.data_format)


def _in_memory_format(library: Library, layer: Any) -> Any:
    if library.column is Column.TORCH_NHWC or library.data_format == "NHWC":
        layer.to(memory_format=library.module.channels_last)
    return layer


def batch_norm(library: Library, channels: int) -> Any:
    nn = library.module.nn
    if library.column.is_torch:
        return nn.BatchNorm2d(channels)
    return nn.BatchNorm2D(channels, data_format=library.data_format)


def max_pool(library: Library, size: int) -> Any:
    nn = library.module.nn
    return nn.MaxPool2d(size) if library.column.is_torch else nn.MaxPool2D(size)
