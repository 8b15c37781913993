"""The Python state that a recorded function may have read, beside its arguments.

That is the attributes of its own object, of the objects among its arguments and of the layers that
it calls; the lists, dicts and objects that those hold; and the variables that its own code names.
"""

from __future__ import annotations

from _thread import get_ident
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .._C import Tensor
from ..nn import _watch
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ..optimizer.lr import LRScheduler
from ._forms import is_constant, same_constant

# The attribute in which an object keeps its recordings.
BOUND = "_static_functions"
_HOOKS = "_forward_hooks"
_ABSENT = object()
# A layer sets the second when it is first asked for it.
_UNWATCHED = frozenset([BOUND, "_full_name"])
_NOT_USERS = ("gradsmith.", "builtins", "numpy", "logging")
# Of a longer list or dict only the length is watched, since each item costs time in every call.
_MOST_ITEMS = 64


class Member(NamedTuple):
    """An attribute of an object, or an item of a list or dict."""

    owner: Any
    name: Any

    def get(self) -> Any:
        return _members_of(self.owner).get(self.name)

    def __str__(self) -> str:
        if isinstance(self.owner, list | dict | deque):
            return f"a {type(self.owner).__name__}"
        return f"'{self.name}'"


def _members_of(owner: Any) -> dict[Any, Any]:
    """A copy."""
    if isinstance(owner, list | dict | deque):
        if len(owner) > _MOST_ITEMS:
            return {len: len(owner)}
        return dict(owner if isinstance(owner, dict) else enumerate(owner))
    attributes = {k: v for k, v in getattr(owner, "__dict__", {}).items() if k not in _UNWATCHED}
    for name in getattr(owner, "__slots__", ()):
        if not name.startswith("__") and hasattr(owner, name):
            attributes[name] = getattr(owner, name)
    if isinstance(owner, Layer):
        attributes[_HOOKS] = tuple(owner._forward_hooks)
    return attributes


def _differences(before: dict[Any, Any], after: dict[Any, Any]) -> Iterator[Any]:
    for name in before | after:
        old, new = before.get(name, _ABSENT), after.get(name, _ABSENT)
        if not (old is new or same_constant(old, new) or (name == _HOOKS and old == new)):
            yield name


def _is_users(value: object) -> bool:
    return not str(type(value).__module__).startswith(_NOT_USERS)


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
        # By id: each with its members as they were. A change to a layer starts a new epoch.
        self._layers: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._others: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._cells: list[tuple[CellType, object]] = []
        self._globals: list[tuple[Mapping[str, Any], str, object]] = []
        self._classes: set[type] = set()
        self._epoch: object = None
        # The attributes that held a tensor, and that the function gives another.
        self.rebindings: list[Member] = []
        for each in objects:
            self._add(each)
        self._add_function(function)

    def _add(self, owner: object, depth: int = 2) -> None:
        if id(owner) in self._layers or id(owner) in self._others:
            return
        if isinstance(owner, Layer):
            table, depth = self._layers, 2
        elif isinstance(owner, partial):
            self._others[id(owner)] = owner, _members_of(owner)
            return self._add_function(owner)
        elif isinstance(owner, MethodType):
            return self._add(owner.__self__, depth)
        elif isinstance(owner, list | dict | deque | LRScheduler) or (
            _is_users(owner) and not isinstance(owner, type | Tensor) and _members_of(owner)
        ):
            table = self._others
        else:
            return
        table[id(owner)] = owner, (members := _members_of(owner))
        for kind in type(owner).__mro__ if _is_users(owner) else ():
            self._add_class(kind)
        for name, value in members.items():
            looks_inside = depth > 0 and (table is self._others or _is_users(owner))
            if isinstance(value, Layer) or (looks_inside and not str(name).startswith("_forward")):
                self._add(value, depth - 1)

    def _add_class(self, kind: type) -> None:
        if kind not in self._classes and not kind.__module__.startswith(_NOT_USERS):
            self._classes.add(kind)
            constants = [(k, v) for k, v in vars(kind).items() if is_constant(v) and k[:2] != "__"]
            self._globals += [(vars(kind), name, value) for name, value in constants]

    def _add_function(self, function: Any) -> None:
        while isinstance(function, partial):
            for each in (*function.args, *function.keywords.values()):
                self._add(each)
            function = function.func
        if isinstance(function, MethodType):
            self._add(function.__self__)
            function = function.__func__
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
            if isinstance(value, Layer | MethodType | partial | LRScheduler):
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

    def _before(self, owner: object) -> dict[Any, Any]:
        return (self._layers.get(id(owner)) or self._others[id(owner)])[1]

    def before(self, member: Member) -> Any:
        return self._before(member.owner).get(member.name)

    def settle(self) -> list[Member]:
        """After the call: notes the rebindings, and gives the other members that it changed."""
        owners = [*self._layers.values(), *self._others.values()]
        others: list[Member] = []
        self.rebindings = []
        for owner, before in owners:
            after = _members_of(owner)
            for name in _differences(before, after):
                old, new = before.get(name), after.get(name)
                rebinds = (
                    isinstance(old, Tensor)
                    and isinstance(new, Tensor)
                    and not isinstance(new, Parameter)
                    and not isinstance(owner, list | dict | deque)
                    and sum(x is old for _, held in owners for x in held.values()) == 1
                )
                (self.rebindings if rebinds else others).append(Member(owner, name))
        return others

    def put_back(self, members: Iterable[Member]) -> None:
        for owner, name in members:
            before = self._before(owner)
            if len in before or name == _HOOKS:
                continue
            if isinstance(owner, list | deque):
                owner.clear()
                owner.extend(before.values())
                continue
            if not isinstance(owner, dict) and not hasattr(owner, "__dict__"):
                setattr(owner, name, before[name]) if name in before else delattr(owner, name)
                continue
            held = owner if isinstance(owner, dict) else vars(owner)
            if name in before:
                held[name] = before[name]
            else:
                held.pop(name, None)
        _watch.note_change()

    def follow_rebindings(self) -> None:
        """From now on those attributes may hold any tensor."""
        for owner, name in self.rebindings:
            self._before(owner)[name] = Tensor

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
        if self._others and not _hold_the_same(self._others.values()):
            return False
        epoch = _watch.epoch
        if self._epoch is not epoch and _hold_the_same(self._layers.values()):
            self._epoch = epoch
        return self._epoch is epoch


def _hold_the_same(owners: Iterable[tuple[Any, dict[Any, Any]]]) -> bool:
    for owner, before in owners:
        after = _members_of(owner)
        for name in _differences(before, after):
            if before.get(name) is not Tensor or not isinstance(after.get(name), Tensor):
                return False
    return True
