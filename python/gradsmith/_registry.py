"""The facts of each op's registry entry."""

from __future__ import annotations

from functools import cache
from typing import TypedDict

from . import _C, _functional, _top


class OpInfo(TypedDict):
    """What `op_info` returns."""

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


@cache
def _table() -> dict[str, OpInfo]:
    return {info["name"]: info for info in _C._op_table()}


def op_names() -> list[str]:
    """The names of the public ops and their in-place variants, sorted."""
    # Some entries, such as `fill`, reach Python only as their in-place variant.
    offered = {*_top.__all__, *_functional.__all__, *vars(_C.Tensor)}
    return [name for name in _table() if name in offered and not name.startswith("_")]


def op_info(name: str) -> OpInfo:
    """Describes an op, or an in-place variant such as "relu_"."""
    import copy

    if name not in _table():
        raise ValueError(f"op_info: {name!r} is not the main name of an op; op_names() lists those")
    return copy.deepcopy(_table()[name])
