"""The Python state that a recorded function may have read, beside its arguments.

That is the attributes of its own object, of the objects among its arguments and of the layers that
it calls, and the variables of other scopes that its own code names.
"""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._C import Tensor
from ..nn import _watch
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ._forms import same_constant

# The attribute in which an object keeps its recordings.
BOUND = "_static_functions"
_HOOKS = "_forward_hooks"
_ABSENT = object()
# A layer sets these when it is first asked for them.
_UNWATCHED = frozenset([BOUND, "_full_name"])


class Rebinding(NamedTuple):
    """An attribute that held a tensor, and that the function gives another."""

    owner: Any
    name: str


def _copy_of(owner: object) -> dict[str, Any]:
    attributes = {k: v for k, v in vars(owner).items() if k not in _UNWATCHED}
    if isinstance(owner, Layer):
        attributes[_HOOKS] = tuple(owner._forward_hooks)
    return attributes


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for name in [*before, *(name for name in after if name not in before)]:
        old, new = before.get(name, _ABSENT), after.get(name, _ABSENT)
        if not (old is new or same_constant(old, new) or (name == _HOOKS and old == new)):
            yield name


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


class Surroundings:
    def __init__(self, function: Callable[..., Any], objects: list[object]) -> None:
        self._owners: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._cells: list[tuple[CellType, object]] = []
        self._globals: list[tuple[MutableMapping[str, Any], str, object]] = []
        self._epoch: object = None
        self._has_only_layers = True
        self.rebindings: list[Rebinding] = []
        for each in objects:
            self._add(each)
        self._add_function(function)

    def _add(self, owner: object) -> None:
        if isinstance(owner, Layer):
            if id(owner) not in self._owners:
                for layer in owner.sublayers(include_self=True):
                    self._owners.setdefault(id(layer), (layer, _copy_of(layer)))
        elif hasattr(owner, "__dict__") and not isinstance(owner, type | ModuleType | FunctionType):
            self._has_only_layers = False
            self._owners.setdefault(id(owner), (owner, _copy_of(owner)))

    def _add_function(self, function: Any) -> None:
        if isinstance(function, MethodType):
            self._add(function.__self__)
            function = function.__func__
        if not isinstance(function, FunctionType):
            self._add(function)
        while isinstance(function, FunctionType):
            scope = function.__globals__
            self._cells += [(cell, _content(cell)) for cell in function.__closure__ or ()]
            names = dict.fromkeys(_names_in(function.__code__))
            self._globals += [(scope, name, scope[name]) for name in names if name in scope]
            function = getattr(function, "__wrapped__", None)
        # Modules and classes are hardly ever replaced, and each name costs time in every call.
        self._globals = [x for x in self._globals if not isinstance(x[2], ModuleType | type)]
        for *_, value in [*self._cells, *self._globals]:
            if isinstance(value, Layer):
                self._add(value)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Takes in each layer that this thread calls."""
        thread = get_ident()

        def watch(layer: Layer) -> None:
            if get_ident() == thread:
                self._add(layer)

        _watch.watchers.append(watch)
        try:
            yield
        finally:
            _watch.watchers.remove(watch)

    def before(self, rebinding: Rebinding) -> Tensor:
        old: Tensor = self._owners[id(rebinding.owner)][1][rebinding.name]
        return old

    def _is_held_once(self, tensor: Tensor) -> bool:
        return sum(x is tensor for _, held in self._owners.values() for x in held.values()) == 1

    def settle(self) -> list[tuple[Any, str]]:
        """After the call: notes the rebindings, and gives the other attributes that it changed."""
        others = []
        for owner, before in self._owners.values():
            after = _copy_of(owner)
            for name in _differences(before, after):
                old, new = before.get(name), after.get(name)
                is_plain = isinstance(new, Tensor) and not isinstance(new, Parameter)
                if is_plain and isinstance(old, Tensor) and self._is_held_once(old):
                    self.rebindings.append(Rebinding(owner, name))
                else:
                    others.append((owner, name))
        return others

    def put_back(self, attributes: list[tuple[Any, str]] | list[Rebinding]) -> None:
        for owner, name in attributes:
            old = self._owners[id(owner)][1].get(name, _ABSENT)
            if old is _ABSENT:
                del vars(owner)[name]
            elif name != _HOOKS:
                vars(owner)[name] = old
        _watch.note_change()

    def follow_rebindings(self) -> None:
        """From now on those attributes may hold any tensor."""
        for owner, name in self.rebindings:
            self._owners[id(owner)][1][name] = Tensor

    def are_variables_unchanged(self) -> bool:
        for cell, old in self._cells:
            if (new := _content(cell)) is not old and not same_constant(old, new):
                return False
        for scope, name, old in self._globals:
            if (new := scope.get(name, _ABSENT)) is not old and not same_constant(old, new):
                return False
        return True

    def are_unchanged(self) -> bool:
        if (self._cells or self._globals) and not self.are_variables_unchanged():
            return False
        epoch = _watch.epoch
        if self._epoch is epoch:
            return True
        for owner, before in self._owners.values():
            after = _copy_of(owner)
            for name in _differences(before, after):
                if before.get(name) is not Tensor or not isinstance(after.get(name), Tensor):
                    return False
        self._epoch = epoch if self._has_only_layers else None
        return True
