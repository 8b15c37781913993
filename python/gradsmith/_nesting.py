"""Tensors inside lists, tuples and dicts, at any depth."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

from ._C import Tensor


def leaves_of(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves_of(item)
    else:
        yield value


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, Tensor)]


def map_leaves(value: Any, change: Callable[[Any], object], *, copies: bool = False) -> Any:
    """In the order of `leaves_of`. A container with no change is kept, unless `copies`."""
    if not isinstance(value, list | tuple | dict):
        return change(value)
    old = list(value.values() if isinstance(value, dict) else value)
    new = [map_leaves(item, change, copies=copies) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return copy.copy(value) if copies and not isinstance(value, tuple) else value
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.update(zip(value, new, strict=True))
        return changed
    return getattr(value, "_make", type(value))(new)


def map_tensors(value: Any, change: Callable[[Tensor], object]) -> Any:
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, Tensor) else leaf)


def copy_containers(value: Any) -> Any:
    return map_leaves(value, lambda leaf: leaf, copies=True)
