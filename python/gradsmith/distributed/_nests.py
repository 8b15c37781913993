"""The entries of a state: dicts, lists and tuples that have a tensor somewhere inside."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from .._C import Tensor

Path = tuple[Any, ...]  # The keys and positions that lead to a value.


def shown(path: Path) -> str:
    return repr(".".join(map(str, path)))


def _items(value: object) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, MutableMapping):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def _is_nest(value: object) -> bool:
    """Anything else is one entry, even a dict."""
    return any(isinstance(each, Tensor) or _is_nest(each) for _, each in _items(value))


def _walk(nest: object, path: Path = ()) -> Iterator[tuple[Path, Any, bool]]:
    for key, value in _items(nest):
        yield (*path, key), value, (is_nest := _is_nest(value))
        if is_nest:
            yield from _walk(value, (*path, key))


def entries(state: object) -> dict[Path, Any]:
    return {path: value for path, value, is_nest in _walk(state) if not is_nest}


def sequences(state: object) -> dict[Path, dict[str, Any]]:
    """What the paths of the entries do not tell about the lists and tuples around them."""
    return {
        path: {"length": len(value), "is_tuple": isinstance(value, tuple)}
        for path, value, is_nest in _walk(state)
        if is_nest and isinstance(value, list | tuple)
    }


def replaced(nest: Any, values: Mapping[Path, Any], path: Path = ()) -> Any:
    """Puts the values at their paths. All but a tuple is changed in place."""
    if path in values:
        return values[path]
    made = [(key, old, replaced(old, values, (*path, key))) for key, old in _items(nest)]
    changes = {key: new for key, old, new in made if new is not old}
    if changes and isinstance(nest, tuple):
        return getattr(nest, "_make", type(nest))([new for _, _, new in made])
    for key, new in changes.items():
        nest[key] = new
    return nest
