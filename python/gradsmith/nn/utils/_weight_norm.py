"""Learning a weight's size apart from its direction."""

from __future__ import annotations

from ... import _C
from ..._C import Tensor
from ..._modes.auto_cast import auto_cast
from ...autograd import enable_grad, no_grad
from .._layer import AnyLayer, Layer
from .._parameter import Parameter
from ._tensors import widened


class _Recomputation:
    """The pre-hook that recomputes the weight. It holds no layer, so it can be copied with one."""

    def __init__(self, name: str, axis: int | None) -> None:
        self.name, self.axis = name, axis

    def norms(self, direction: Tensor) -> Tensor:
        if self.axis is None:
            return _C.norm(widened(direction).flatten())
        rows = widened(direction).moveaxis(self.axis, 0).unsqueeze(1).flatten(1)
        return _C.norm(rows, 2, 1)

    def weight(self, layer: Layer) -> Tensor:
        size, direction = (getattr(layer, f"{self.name}_{part}") for part in "gv")
        shape = [-1 if axis == self.axis else 1 for axis in range(direction.ndim)]
        with auto_cast(enable=False):
            # A slice of zeros has no direction, and stays zero.
            norms = self.norms(direction)
            factor = widened(size) / _C.where(norms == 0, 1, norms)
            weight: Tensor = (widened(direction) * factor.reshape(shape)).astype(direction.dtype)
        return weight

    def __call__(self, layer: Layer, inputs: object) -> None:
        setattr(layer, self.name, self.weight(layer))


def _derived(layer: Layer, values: Tensor, original: Parameter) -> Parameter:
    parameter = Parameter(values.astype(original.dtype), original.trainable)
    parameter.name, parameter.optimize_attr = layer._next_name("w"), dict(original.optimize_attr)
    parameter.regularizer, parameter.need_clip = original.regularizer, original.need_clip
    return parameter


def _check_layer(caller: str, layer: object) -> None:
    if not isinstance(layer, Layer):
        raise TypeError(f"{caller}: 'layer' must be a Layer, got {type(layer).__name__}")


def weight_norm(layer: AnyLayer, name: str = "weight", dim: int | None = 0) -> AnyLayer:
    """Makes a layer learn the magnitude of a weight separately from its direction.

    It replaces the parameter `weight` with `weight_g` and `weight_v`. Before each call, a hook
    computes `weight = weight_g * weight_v / norm(weight_v)`. It works on a recurrent cell, but not
    on an `LSTM`, `GRU` or `SimpleRNN`.

    Args:
        layer: The layer to change.
        name: The name of the parameter.
        dim: The axis for each of whose indices there is a separate norm. None and -1 both give one
            norm for the whole tensor. The output axis of a `Linear` is 1, whereas in PyTorch it is
            0.

    Returns:
        `layer`.

    Examples:
        >>> from gradsmith import nn
        >>> layer = nn.utils.weight_norm(nn.Linear(3, 2), dim=1)
        >>> {name: p.shape for name, p in layer.named_parameters()}
        {'bias': [2], 'weight_v': [3, 2], 'weight_g': [2]}
    """
    _check_layer("weight_norm", layer)
    weight = vars(layer).get(name)
    if not isinstance(weight, Parameter):
        raise ValueError(f"weight_norm: {name!r} is no parameter of {type(layer).__name__}")
    if hasattr(layer, f"{name}_g") or hasattr(layer, f"{name}_v"):
        raise ValueError(f"weight_norm: '{name}_g' or '{name}_v' is already an attribute")
    if dim is not None and not -weight.ndim <= dim < weight.ndim:
        raise IndexError(f"weight_norm: 'dim' {dim} is out of range for shape {weight.shape}")
    hook = _Recomputation(name, None if dim is None or dim == -1 else dim % weight.ndim)
    with no_grad(), auto_cast(enable=False):
        direction, size = (_derived(layer, each, weight) for each in (weight, hook.norms(weight)))
    layer.add_parameter(f"{name}_v", direction)
    layer.add_parameter(f"{name}_g", size)
    delattr(layer, name)
    with enable_grad():
        hook(layer, ())
    layer.register_forward_pre_hook(hook)
    layer._recomputed |= {name}
    return layer


def remove_weight_norm(layer: AnyLayer, name: str = "weight") -> AnyLayer:
    """Undoes `weight_norm`, so that the weight is one parameter with its current values.

    Args:
        layer: The layer to change.
        name: The name of the parameter that was given to `weight_norm`.

    Returns:
        `layer`.

    Examples:
        >>> from gradsmith import nn
        >>> layer = nn.utils.remove_weight_norm(nn.utils.weight_norm(nn.Linear(3, 2)))
        >>> sorted(layer.state_dict())
        ['bias', 'weight']
    """
    _check_layer("remove_weight_norm", layer)
    for handle in layer._forward_hooks:
        if isinstance(hook := handle._function, _Recomputation) and hook.name == name:
            with no_grad():
                weight = _derived(layer, hook.weight(layer), getattr(layer, f"{name}_v"))
            setattr(layer, name, weight)
            delattr(layer, f"{name}_g")
            delattr(layer, f"{name}_v")
            handle.remove()
            layer._recomputed -= {name}
            return layer
    raise ValueError(f"remove_weight_norm: {name!r} of {type(layer).__name__} has no weight_norm")
