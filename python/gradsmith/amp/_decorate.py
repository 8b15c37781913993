"""Keeping a model's parameters in half precision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypeVar, overload

from .. import _C, _dtype
from .._C import Tensor
from .._modes.auto_cast import auto_cast, checked_level
from ..nn import Layer
from ..nn._conversion import convert, float_dtype
from ..nn._norm import Norm
from ..optimizer import Optimizer

Models = TypeVar("Models", bound=Layer | Sequence[Layer])
Optimizers = TypeVar("Optimizers", bound=Optimizer | Sequence[Optimizer])
Excluded: TypeAlias = Layer | type[Layer] | Sequence[Layer | type[Layer]] | None


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _checked_list(argument: str, value: object, kind: Any) -> list[Any]:
    items = _listed(value)
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(
                f"decorate: '{argument}' must be one {kind.__name__} or a list of them, "
                f"got {type(item).__name__}"
            )
    return items


def _excluded_ids(models: list[Layer], excluded: Excluded) -> set[int]:
    """Returns the ids of the parameters of norm layers and of excluded layers, at any depth."""
    layers = [layer for model in models for layer in model.sublayers(include_self=True)]
    chosen: list[Layer] = [layer for layer in layers if isinstance(layer, Norm)]
    known = set(map(id, layers))
    for item in [] if excluded is None else _listed(excluded):
        if isinstance(item, type) and issubclass(item, Layer):
            chosen += [layer for layer in layers if isinstance(layer, item)]
        elif not isinstance(item, Layer):
            raise TypeError(
                f"decorate: 'excluded_layers' must hold layers or their classes, got {item!r}"
            )
        elif id(item) not in known:
            raise ValueError(
                f"decorate: 'excluded_layers' has a {type(item).__name__} that is in no model"
            )
        else:
            chosen.append(item)
    return {id(parameter) for layer in chosen for parameter in layer.parameters()}


def _check_range(name: str, values: Tensor, dtype: _dtype.dtype) -> None:
    with auto_cast(enable=False):
        # Selecting first keeps a NaN that was there before from `detect_nan`.
        finite = values[values.isfinite()]
        if finite.astype(dtype).isinf().any():
            raise ValueError(
                f"decorate: {name!r} holds a value of size {finite.abs().max().item():g}, too "
                f"large for {dtype.name}; put its layer in 'excluded_layers'"
            )


@overload
def decorate(
    models: Models,
    optimizers: None = None,
    level: str = "O1",
    dtype: _C._DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: None = None,
    master_grad: Literal[False] = False,
    excluded_layers: Excluded = None,
) -> Models: ...
@overload
def decorate(
    models: Models,
    optimizers: Optimizers,
    level: str = "O1",
    dtype: _C._DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: None = None,
    master_grad: Literal[False] = False,
    excluded_layers: Excluded = None,
) -> tuple[Models, Optimizers]: ...
def decorate(
    models: Models,
    optimizers: Optimizers | None = None,
    level: str = "O1",
    dtype: _C._DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: None = None,
    master_grad: Literal[False] = False,
    excluded_layers: Excluded = None,
) -> Models | tuple[Models, Optimizers]:
    """Prepares models and optimizers for mixed precision at level O2, in place.

    At O2 it converts the models' float32 parameters to `dtype`, and raises ValueError if a value
    would overflow. Buffers and the parameters of the built-in normalization layers stay in float32.
    Load float32 weights before you call it. At the other levels it changes nothing, and the weights
    stay in float32 as they do in PyTorch.

    Args:
        models: A layer, or a list of layers.
        optimizers: An optimizer of the models' parameters, a list of them, or None.
        level: "O0", "O1" or "O2".
        dtype: The half-precision dtype, float16 or bfloat16.
        master_weight: Whether the optimizers keep a float32 master weight for each converted
            parameter, in which small updates add up. None means that they do. True also requires
            that you pass `optimizers`.
        save_dtype: Must be None. A `state_dict` has the parameters' own dtypes.
        master_grad: Must be False. A gradient has the dtype of its parameter.
        excluded_layers: A layer or a layer class, or a list of them, whose parameters stay in
            float32.

    Returns:
        `models`, or the pair `(models, optimizers)` if you passed optimizers. These are the objects
        that you passed.

    Examples:
        >>> import gradsmith as gs
        >>> model = gs.nn.Sequential(gs.nn.Linear(4, 4), gs.nn.LayerNorm(4))
        >>> optimizer = gs.optimizer.Adam(parameters=model.parameters())
        >>> model, optimizer = gs.amp.decorate(model, optimizer, level="O2", dtype="bfloat16")
        >>> [layer.weight.dtype.name for layer in model]
        ['bfloat16', 'float32']
    """
    level = checked_level("decorate", level)
    dtype = float_dtype("decorate", dtype)
    if dtype not in (_dtype.float16, _dtype.bfloat16):
        raise ValueError(f"decorate: 'dtype' must be float16 or bfloat16, got {dtype.name}")
    if not isinstance(master_weight, bool | None):
        raise TypeError(f"decorate: 'master_weight' must be a bool or None, got {master_weight!r}")
    if save_dtype is not None or master_grad:
        raise ValueError(
            "decorate: 'save_dtype' and 'master_grad' must keep their defaults: a state_dict and a "
            "gradient have the parameter's own dtype"
        )
    layers = _checked_list("models", models, Layer)
    updaters = [] if optimizers is None else _checked_list("optimizers", optimizers, Optimizer)
    excluded = _excluded_ids(layers, excluded_layers)

    if level == "O2":
        if master_weight and not updaters:
            raise ValueError("decorate: 'master_weight' needs the optimizers that are to keep them")
        moving: dict[int, Tensor] = {}
        for name, parameter in (pair for layer in layers for pair in layer.named_parameters()):
            if parameter.dtype == "float32" and id(parameter) not in excluded:
                _check_range(name, parameter.detach(), dtype)
                moving[id(parameter)] = parameter
        # These keep the old memory when the parameters move.
        originals = {key: parameter.detach() for key, parameter in moving.items()}
        convert(moving.values(), dtype)
        for optimizer in updaters:
            optimizer._use_masters(master_weight is not False, originals)
    return models if optimizers is None else (models, optimizers)
