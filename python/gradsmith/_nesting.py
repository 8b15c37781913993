"""Walks nested containers, which JAX and PyTorch call pytrees.

A nest is either a leaf or a container of nests, and a path holds the keys and positions that lead
to a value. For example, `{"a": [x, y]}` has the leaves `x` and `y`, at `("a", 0)` and `("a", 1)`.
Every function visits the leaves depth first, in the order of their containers.

A caller can vary two things: `is_container` says which values are looked into, and `rebuild`
makes the container that holds the results of a map.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ._C import Tensor

Nest: TypeAlias = Any
Path: TypeAlias = tuple[Any, ...]
IsContainer: TypeAlias = Callable[[Any], bool]
# Takes a container, and one new value for each of its old ones.
Rebuild: TypeAlias = Callable[[Any, list[Any]], Any]


def is_list_tuple_or_dict(value: object) -> bool:
    return isinstance(value, (list, tuple, dict))


def is_list_tuple_or_mapping(value: object) -> bool:
    return isinstance(value, (list, tuple, Mapping))


def _is_mapping(container: object) -> bool:
    # The test for an abstract class is slow, so the usual types are decided without it.
    kind = type(container)
    return kind is dict or (
        kind is not tuple and kind is not list and isinstance(container, Mapping)
    )


def _values(container: Any) -> Iterable[Any]:
    values: Iterable[Any] = container.values() if _is_mapping(container) else container
    return values


def walk(
    nest: Nest, is_container: IsContainer = is_list_tuple_or_dict, path: Path = ()
) -> Iterator[tuple[Path, Any]]:
    """Yields every container and every leaf with its path, a container before its contents."""
    yield path, nest
    if is_container(nest):
        for key, item in nest.items() if _is_mapping(nest) else enumerate(nest):
            yield from walk(item, is_container, (*path, key))


def flatten_with_paths(
    nest: Nest, is_container: IsContainer = is_list_tuple_or_dict
) -> dict[Path, Any]:
    """Returns the leaves by their paths."""
    return {path: value for path, value in walk(nest, is_container) if not is_container(value)}


def leaves_of(nest: Nest, is_container: IsContainer = is_list_tuple_or_dict) -> Iterator[Any]:
    """Yields the leaves. It makes no paths, because every call of a `PyLayer` uses it."""
    if is_container(nest):
        for item in _values(nest):
            yield from leaves_of(item, is_container)
    else:
        yield nest


def tensors_in(nest: Nest) -> list[Tensor]:
    return [leaf for leaf in leaves_of(nest) if isinstance(leaf, Tensor)]


def rebuild_with_plain_dicts(container: Any, values: list[Any]) -> Any:
    """Makes a `dict` for any mapping, and a sequence of the same type for a sequence."""
    if _is_mapping(container):
        return dict(zip(container, values, strict=True))
    return getattr(container, "_make", type(container))(values)


def rebuild_if_changed(container: Any, values: list[Any]) -> Any:
    """Returns the container itself if it holds these very values, and else a copy with them."""
    if all(old is new for old, new in zip(_values(container), values, strict=True)):
        return container
    if isinstance(container, dict):
        changed = copy.copy(container)  # A copy keeps the type, and a defaultdict's factory.
        changed.update(zip(container, values, strict=True))
        return changed
    return rebuild_with_plain_dicts(container, values)


def _rebuild_as_copy(container: Any, values: list[Any]) -> Any:
    made = rebuild_if_changed(container, values)
    return copy.copy(made) if made is container and not isinstance(made, tuple) else made


def _keys(nest: Nest) -> object:
    """What two nests must have in common at their top level to be mapped together."""
    if not is_list_tuple_or_mapping(nest):
        return None
    return nest.keys() if _is_mapping(nest) else len(nest)


def _differ(keys: object, nests: Iterable[Nest]) -> bool:
    return any(_keys(each) != keys for each in nests)


def _mismatch(caller: str, nests: Iterable[Nest]) -> ValueError:
    kinds = dict.fromkeys(
        type(each).__name__ + ("" if _keys(each) is None else f" of {len(each)}") for each in nests
    )
    return ValueError(f"{caller}: values must be nested alike, got {' and '.join(kinds)}")


def map_leaves(
    function: Callable[..., Any],
    *nests: Nest,
    is_container: IsContainer = is_list_tuple_or_dict,
    rebuild: Rebuild = rebuild_if_changed,
    caller: str = "map_leaves",
    memo: dict[int, Any] | None = None,
) -> Nest:
    """Calls `function` with one leaf from each nest, and nests the results as the first one is.

    Nests that differ in their keys or lengths raise a ValueError that names `caller`. With one
    nest, an empty dict as `memo` has a container that occurs several times mapped only once.
    """
    return _map(function, nests[0], nests[1:], is_container, rebuild, caller, memo)


def _map(
    function: Callable[..., Any],
    first: Nest,
    others: tuple[Nest, ...],
    is_container: IsContainer,
    rebuild: Rebuild,
    caller: str,
    memo: dict[int, Any] | None,
) -> Nest:
    is_leaf = not is_container(first)
    if others and _differ(None if is_leaf else _keys(first), others):
        raise _mismatch(caller, (first, *others))
    if is_leaf:
        return function(first, *others)
    if memo is not None and id(first) in memo:
        return memo[id(first)]
    values = []
    for key, item in first.items() if _is_mapping(first) else enumerate(first):
        rest = others and tuple([each[key] for each in others])
        values.append(_map(function, item, rest, is_container, rebuild, caller, memo))
    made = rebuild(first, values)
    if memo is not None:
        memo[id(first)] = made
    return made


def map_tensors(function: Callable[[Tensor], object], nest: Nest) -> Nest:
    """Applies `function` to the tensors, and keeps the other leaves."""
    return map_leaves(lambda leaf: function(leaf) if isinstance(leaf, Tensor) else leaf, nest)


def copy_containers(nest: Nest) -> Nest:
    """Returns a nest of the same leaves that shares no list or dict with this one."""
    return map_leaves(lambda leaf: leaf, nest, rebuild=_rebuild_as_copy)


def replace_at(nest: Nest, path: Path, value: object) -> Nest:
    """Puts `value` at `path`, and returns the nest. Only the tuples on the way are made anew."""
    if not path:
        return value
    key = path[0]
    if (new := replace_at(nest[key], path[1:], value)) is nest[key]:
        return nest
    if isinstance(nest, tuple):
        return rebuild_with_plain_dicts(nest, [*nest[:key], new, *nest[key + 1 :]])
    nest[key] = new
    return nest
