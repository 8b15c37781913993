"""The inputs, outputs and states of a cell: tensors, in any nesting of tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

Nest: TypeAlias = Any


def _is_branch(nest: Nest) -> bool:
    return isinstance(nest, tuple | list | Mapping)


def leaves(nest: Nest) -> Iterator[Any]:
    if not _is_branch(nest):
        yield nest
        return
    for part in nest.values() if isinstance(nest, Mapping) else nest:
        yield from leaves(part)


def _keys(nest: Nest) -> object:
    return nest.keys() if isinstance(nest, Mapping) else len(nest) if _is_branch(nest) else None


def map_leaves(
    caller: str,
    function: Callable[..., Any],
    *nests: Nest,
    is_branch: Callable[[Nest], bool] = _is_branch,
) -> Nest:
    """Calls `function` on the leaves that correspond, and nests the results as the first is."""
    first = nests[0]
    keys = _keys(first) if is_branch(first) else None
    if any(_keys(other) != keys for other in nests[1:]):
        kinds = dict.fromkeys(
            f"{type(each).__name__} of {len(each)}" if _is_branch(each) else type(each).__name__
            for each in nests
        )
        raise ValueError(f"{caller}: values must be nested alike, got {' and '.join(kinds)}")
    if keys is None:
        return function(*nests)

    def part(key: object) -> Nest:
        return map_leaves(caller, function, *(each[key] for each in nests), is_branch=is_branch)

    if isinstance(first, Mapping):
        return {key: part(key) for key in first}
    return getattr(first, "_make", type(first))(map(part, range(len(first))))
