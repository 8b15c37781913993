"""The facts of each op's registry entry."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TypedDict

from . import _C, _functional, _top


class OpInfo(TypedDict):
    """The type of the dict that `op_info` returns.

    Attributes:
        name: The op's main name.
        aliases: Its other names.
        body: How it is implemented: "elementwise", "rowwise", "composite", "kernel" or "view".
        args: The type of each argument by name, in order.
        outputs: The type of each result by name, in order.
        dtypes: The names of the dtypes that it accepts.
        targets: The arguments that an in-place variant overwrites.
        differentiable: Whether it has a gradient.
        amp: Its class under mixed precision, which tells `auto_cast` how to cast its inputs.
        entry: The YAML text of its registry entry.

    Examples:
        >>> import gradsmith as gs
        >>> info: gs.OpInfo = gs.op_info("relu")
        >>> info["body"], info["differentiable"]
        ('elementwise', True)
    """

    name: str
    aliases: list[str]
    body: str
    args: dict[str, str]  # Types by name, in order.
    outputs: dict[str, str]
    dtypes: list[str]
    targets: list[str]  # The arguments that an in-place variant overwrites.
    differentiable: bool
    amp: str
    entry: str  # The YAML text.


LIBRARY = "gs"

# The label of the registry, and the op, of each function that `load_ops` has given.
loaded: dict[object, tuple[str, OpInfo]] = {}


@cache
def _table() -> dict[str, OpInfo]:
    return {info["name"]: info for info in _C._op_table(LIBRARY)}


def add_loaded(label: str, functions: ModuleType) -> None:
    for info in _C._op_table(label):
        for name in (info["name"], *info["aliases"]):
            loaded[getattr(functions, name)] = label, info


def op_names() -> list[str]:
    """Lists the library's public ops and their in-place variants.

    Returns:
        Their main names, sorted. Aliases and the ops of `load_ops` are not among them.

    Examples:
        >>> import gradsmith as gs
        >>> [name for name in gs.op_names() if name in ("relu", "relu_", "silu", "swish")]
        ['relu', 'relu_', 'silu']
    """
    # Some entries, such as `fill`, reach Python only as their in-place variant.
    offered = {*_top.__all__, *_functional.__all__, *vars(_C.Tensor)}
    return [name for name in _table() if name in offered and not name.startswith("_")]


def op_info(name: str | Callable[..., object]) -> OpInfo:
    """Describes an op, with the facts from its registry entry.

    Args:
        name: The main name of an op or of an in-place variant, such as "relu_", or its function.
            For an op from `load_ops` it must be the function.

    Returns:
        A new dict, with the keys that `OpInfo` describes.

    Examples:
        >>> import gradsmith as gs
        >>> info = gs.op_info("leaky_relu_")
        >>> info["args"], info["targets"]
        ({'x': 'Tensor', 'negative_slope': 'float'}, ['x'])
    """
    import copy

    if callable(name):
        if name in loaded:
            return copy.deepcopy(loaded[name][1])
        own = getattr(name, "__name__", "")
        function = _C._op_function(own) if own in _table() else getattr(_C, own, None)
        for info in _table().values() if function is name else ():
            if own == info["name"] or own in info["aliases"]:
                return copy.deepcopy(info)
        raise ValueError(f"op_info: {name!r} is not the function of an op")
    if name not in _table():
        raise ValueError(f"op_info: {name!r} is not the main name of an op; op_names() lists those")
    return copy.deepcopy(_table()[name])
