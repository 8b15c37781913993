"""The tree of a call's arguments or result: its nesting and constants, without its tensors.

A tree is hashable and can be stored as JSON, so that a program can rebuild the value from new
tensors. JAX calls such a description a treedef.
"""

from __future__ import annotations

from collections import OrderedDict, namedtuple
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from .._C import Tensor
from .._dtype import dtype
from .._place import Place
from .._size import Size

# LEAF; ("constant", Constant); ("object", Identity); or (container type, keys, forms).
TreeSpec: TypeAlias = tuple[Any, ...]
LEAF: TreeSpec = ("leaf",)
_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, dtype, Place, range, type(...))


class Identity:
    """Wraps an object so that it is compared and hashed by identity."""

    def __init__(self, held: object) -> None:
        self.held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.held is self.held

    def __hash__(self) -> int:
        return id(self.held)


def is_constant(value: object) -> bool:
    is_numpy_number = type(value).__module__ == "numpy" and hasattr(value, "is_integer")
    return is_numpy_number or isinstance(value, _IMMUTABLE)


def same_constant(first: object, second: object) -> bool:
    """Whether two constants are identical.

    1 and 1.0 differ, as do 0.0 and -0.0; two NaNs do not.
    """
    return type(first) is type(second) and is_constant(first) and repr(first) == repr(second)


class Constant(Identity):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and same_constant(self.held, other.held)

    def __hash__(self) -> int:
        return hash(repr(self.held))


def _is_tensor(value: object) -> bool:
    return isinstance(value, Tensor | Size)


def is_container(value: object) -> bool:
    """Whether a program looks into it. Other subclasses of these types could not be rebuilt."""
    return type(value) in (dict, OrderedDict, list, tuple) or (
        isinstance(value, tuple) and hasattr(value, "_make")
    )


def flatten_tree(
    value: Any, leaves: list[Any], is_leaf: Callable[[Any], bool] = _is_tensor
) -> TreeSpec:
    """Returns the tree of a value, and appends its leaves to `leaves` in order."""
    kind = type(value)
    if is_leaf(value):
        leaves.append(value)
        return LEAF
    if kind is dict or kind is OrderedDict:
        return kind, tuple(value), tuple([flatten_tree(x, leaves, is_leaf) for x in value.values()])
    if is_container(value):
        return kind, None, tuple([flatten_tree(each, leaves, is_leaf) for each in value])
    if is_constant(value):
        return "constant", Constant(value)
    return "object", Identity(value)


def unflatten_tree(tree: TreeSpec, leaves: Iterator[Any]) -> Any:
    """The inverse of `flatten_tree`."""
    if tree is LEAF:
        return next(leaves)
    if isinstance(tree[0], str):
        return tree[1].held
    kind, keys, trees = tree
    items = [unflatten_tree(each, leaves) for each in trees]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind._make(items) if hasattr(kind, "_make") else kind(items)


def objects_in(tree: TreeSpec) -> list[object]:
    """Returns the objects in a tree that are neither leaves, containers nor constants."""
    if tree[0] == "object":
        return [tree[1].held]
    return [] if isinstance(tree[0], str) else [x for each in tree[2] for x in objects_in(each)]


def map_objects(tree: TreeSpec, change: Callable[[Any], object]) -> TreeSpec:
    if isinstance(tree[0], str):
        return ("object", Identity(change(tree[1].held))) if tree[0] == "object" else tree
    return tree[0], tree[1], tuple([map_objects(each, change) for each in tree[2]])


def to_json(tree: TreeSpec) -> Any:
    if tree is LEAF:
        return "tensor"
    if isinstance(tree[0], str):
        value = tree[1].held
        if type(value).__module__ == "numpy" and tree[0] == "constant":
            value = value.item()
        if isinstance(value, float | dtype):
            return {"float": repr(value)} if isinstance(value, float) else {"dtype": value.name}
        if not isinstance(value, bool | int | str | None):
            raise TypeError(
                "a saved method takes and gives tensors, numbers, strings and None, in lists, "
                f"tuples and dicts; got {type(value).__name__}"
            )
        return {"value": value}
    kind, keys, trees = tree
    items = [to_json(each) for each in trees]
    if keys is not None:
        return {"dict": items, "keys": [to_json(flatten_tree(key, [])) for key in keys]}
    if hasattr(kind, "_fields"):
        return {"tuple": items, "name": kind.__name__, "fields": kind._fields}
    return {kind.__name__: items}


def from_json(json: Any) -> TreeSpec:
    match json:
        case "tensor":
            return LEAF
        case {"value": bool() | int() | str() | None as value}:
            return flatten_tree(value, [])
        case {"float": str(text)}:
            return flatten_tree(float(text), [])
        case {"dtype": str(name)}:
            return flatten_tree(dtype(name), [])
        case {"dict": list(items), "keys": list(keys)} if len(items) == len(keys):
            held = tuple(unflatten_tree(from_json(key), iter(())) for key in keys)
            return dict, held, tuple(map(from_json, items))
        case {"tuple": list(items), "name": str(name), "fields": list(fields)}:
            return namedtuple(name, fields, rename=True), None, tuple(map(from_json, items))
        case {"tuple": list(items)} | {"list": list(items)}:
            return tuple if "tuple" in json else list, None, tuple(map(from_json, items))
    raise ValueError(f"{json!r:.60} is no form of a value")
