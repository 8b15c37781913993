"""Matching the arguments of a call to a function's `input_spec`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import Path, map_leaves, rebuild_if_changed, walk
from ..static._spec import InputSpec
from ._tree_spec import is_container

Call = tuple[tuple[Any, ...], dict[str, Any]]


def checked_specs(caller: str, input_spec: object) -> list[Any] | None:
    """Checks `input_spec`, and makes each tensor or array in it the example of an InputSpec."""
    if input_spec is None:
        return None
    if not isinstance(input_spec, list | tuple):
        raise TypeError(
            f"{caller}: 'input_spec' must be a list with an InputSpec for each argument, "
            f"got {type(input_spec).__name__}"
        )

    def described(leaf: Any) -> object:
        if not isinstance(leaf, Tensor) and not is_array(leaf):
            return leaf
        shape = _C._unrecorded(lambda: leaf.shape)
        return InputSpec(shape, leaf.dtype, example=leaf)

    return [map_leaves(described, each) for each in input_spec]


def is_array(value: Any) -> bool:
    """Whether it is a NumPy array of numbers, which can become a tensor."""
    return type(value).__name__ == "ndarray" and value.dtype.kind not in "OSUTMm"


def as_tensor(value: object) -> object:
    return Tensor(value) if is_array(value) else value


def _items_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


class ConvertedCall:
    """A call's arguments with arrays converted to tensors, in copies of their containers."""

    def __init__(self, call: Call) -> None:
        # By the id of what stands for each: that, the original, and what it held at first.
        self._made: dict[int, tuple[Any, Any, list[Any]]] = {}
        self.call: Call = map_leaves(self._convert, call, rebuild=self._rebuild)

    def _convert(self, leaf: object) -> object:
        if (made := as_tensor(leaf)) is not leaf:
            self._made[id(made)] = made, leaf, []
        return made

    def _rebuild(self, container: object, values: list[Any]) -> object:
        if (made := rebuild_if_changed(container, values)) is not container:
            self._made[id(made)] = made, container, _items_of(made)
        return made

    def _original_of(self, value: object) -> object:
        return self._made[id(value)][1] if id(value) in self._made else value

    def pass_on_changes(self) -> None:
        """Makes the same changes to the caller's containers as the function made to the copies."""
        for made, original, items in self._made.values():
            if not isinstance(made, list | dict) or [*map(id, _items_of(made))] == [
                *map(id, items)
            ]:
                continue
            if isinstance(made, list):
                original[:] = map(self._original_of, made)
            else:
                original.clear()
                original.update({key: self._original_of(each) for key, each in made.items()})


def names_of(function: Callable[..., Any], count: int) -> list[str]:
    """Returns the names of a function's first `count` positional arguments."""
    import inspect

    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    return [names[i] if i < len(names) else f"argument_{i}" for i in range(count)]


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return {}
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _spec_at(spec: Any, path: Path) -> InputSpec | None:
    """The InputSpec at a path. A spec may leave out any part of the argument that it describes."""
    for key in path:
        specs = dict(enumerate(spec)) if isinstance(spec, list | tuple) else spec
        spec = specs.get(key) if isinstance(specs, dict) else None
    return spec if isinstance(spec, InputSpec) else None


def matched(
    names: Sequence[str], call: Call, specs: Sequence[Any]
) -> Iterator[tuple[Any, str, InputSpec | None]]:
    """Each tensor of a call, in the order of `flatten_tree`, with its name and its spec."""
    args, keywords = call
    by_name = dict(zip(names, specs, strict=False))
    for name, value in [*zip(names, args, strict=False), *keywords.items()]:
        for path, item in walk(value, is_container):
            spec = _spec_at(by_name.get(name), path)
            label = name + "".join([f"[{key}]" for key in path])
            if isinstance(item, Tensor | InputSpec):
                yield item, (spec.name if spec else None) or label, spec
            elif spec is not None:
                raise TypeError(f"'{label}' must be a tensor, got {type(item).__name__}")
