"""Matching the arguments of a call to a function's `input_spec`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import map_leaves
from ..static._spec import InputSpec
from ._forms import form_of

Call = tuple[tuple[Any, ...], dict[str, Any]]


def checked_specs(caller: str, input_spec: object) -> list[Any] | None:
    """A tensor in it stands for its own shape and dtype, and is the example."""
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

    return [map_leaves(each, described) for each in input_spec]


def is_array(value: Any) -> bool:
    """Of numbers: one of strings or objects cannot be a tensor."""
    return type(value).__name__ == "ndarray" and value.dtype.kind not in "OSUTMm"


def as_tensor(value: object) -> object:
    return Tensor(value) if is_array(value) else value


def _items_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


class Converted:
    """A call with tensors for its arrays, and so with copies of the containers that hold any."""

    def __init__(self, call: Call) -> None:
        self.call: Call = map_leaves(call, as_tensor)
        # By the id of what stands for each: that, the original, and what it held at first.
        self._made: dict[int, tuple[Any, Any, list[Any]]] = {}
        self._pair(self.call, call)

    def _pair(self, made: Any, original: Any) -> None:
        if made is not original:
            items = [] if isinstance(made, Tensor) else _items_of(made)
            self._made[id(made)] = made, original, items
            for pair in zip(items, _items_of(original) if items else (), strict=True):
                self._pair(*pair)

    def _original_of(self, value: object) -> object:
        return self._made[id(value)][1] if id(value) in self._made else value

    def pass_on_changes(self) -> None:
        """What the function has added to a copy, or taken from it, reaches the caller's own."""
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
    """Those of the first positional arguments."""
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


def _matched(value: Any, spec: Any, name: str) -> Iterator[tuple[Any, str, InputSpec | None]]:
    if isinstance(spec, InputSpec):
        if not isinstance(value, Tensor | InputSpec):
            raise TypeError(f"'{name}' must be a tensor, got {type(value).__name__}")
        yield value, spec.name or name, spec
        return
    leaves: list[Any] = []
    form = form_of(value, leaves, lambda each: isinstance(each, Tensor | InputSpec))
    if isinstance(form[0], str):
        yield from ((leaf, name, None) for leaf in leaves)
        return
    specs = spec if isinstance(spec, dict) else {}
    if isinstance(spec, list | tuple):
        specs = dict(enumerate(spec))
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _matched(item, specs.get(key), f"{name}[{key}]")


def matched(
    names: Sequence[str], call: Call, specs: Sequence[Any]
) -> Iterator[tuple[Any, str, InputSpec | None]]:
    """Each tensor of a call, in the order of `form_of`, with its name and its spec."""
    args, keywords = call
    by_name = dict(zip(names, specs, strict=False))
    for name, value in [*zip(names, args, strict=False), *keywords.items()]:
        yield from _matched(value, by_name.get(name), name)
