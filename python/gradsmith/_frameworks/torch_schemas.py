"""Defines the `torch.library` operators that have an entry's own signature."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any

import torch

from .entries import Argument, Entry

# `int[1]` also takes a bare int.
_TYPES = {"int[]": "int[1]", "DType": "ScalarType"}
# These mean something else in a schema, or in a namespace of `torch.ops`.
_RESERVED_ARGUMENTS = ("NoneType", "Ellipsis")
_RESERVED_OPS = ("name", "_dir")


def _literal(argument: Argument, value: Any) -> str | None:
    """A default as a schema spells it, or None if it cannot."""
    items = value if isinstance(value, list) else [value]
    if value is None:
        return "None"
    if value is Parameter.empty or argument.type == "DType":
        return None
    if isinstance(value, str):
        return f'"{value}"' if re.fullmatch(r"[\w .-]*", value, re.ASCII) else None
    if not all(abs(each) < 2**63 and not 0 < abs(each) < 1e-300 for each in items):
        return None
    if argument.type.startswith("float"):
        items = list(map(float, items))
    if argument.type.endswith("[]") and not (argument.type == "int[]" and len(items) == 1):
        return None if argument.is_optional else repr(items)
    return repr(items[0])


def parameters(entry: Entry, targets: Sequence[int], defaults: Sequence[Any] | None) -> list[str]:
    """Without `defaults`, every tensor that is no target may be None instead."""
    parts, has_default = [], True
    for position, argument in reversed(list(enumerate(entry.arguments))):
        kind = _TYPES.get(argument.type, argument.type)
        if position in targets:
            kind += f"(a{position}!)"
        elif argument.is_optional or (defaults is None and argument.type == "Tensor"):
            kind += "?"
        default = None if defaults is None else _literal(argument, defaults[position])
        has_default &= default is not None
        name = argument.name + "__" * (argument.name in _RESERVED_ARGUMENTS)
        parts.append(f"{kind} {name}" + f"={default}" * has_default)
    return parts[::-1]


def define_composite(
    library: Any,
    name: str,
    entry: Entry,
    targets: Sequence[int],
    signature: Sequence[str],
    kernel: Callable[..., Any],
) -> Any:
    """Returns the operator, which another copy of these ops may have defined already."""
    namespace, name = getattr(torch.ops, library.ns), name + "__" * (name in _RESERVED_OPS)
    if not hasattr(namespace, name):
        results = [f"Tensor(a{each}!)" for each in targets] or ["Tensor"] * len(entry.results)
        tags = [torch.Tag.pt2_compliant_tag, *[torch.Tag.nondeterministic_seeded] * entry.draws]
        library.define(f"{name}({', '.join(signature)}) -> ({', '.join(results)})", tags=tags)
        # Each transform must see the calls that the kernel makes. `vmap` must see the drawing of a
        # seed even if it maps none of the op's tensors.
        keys = ["CompositeImplicitAutograd", "FuncTorchBatchedDecomposition"]
        for key in keys + ["FuncTorchVmapMode"] * entry.draws + ["Functionalize"] * bool(targets):
            library.impl(name, kernel, key)
    return getattr(namespace, name).default
