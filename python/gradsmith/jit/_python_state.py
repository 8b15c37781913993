"""The Python state that recorded code can reach, to find what changes from call to call.

Each function is announced before it runs, and only what some function names is followed: for
`self.cfg.step += 1` that is `cfg` and `step`, and not the data set that `cfg` also holds. So the
cost depends on the code alone, and what other threads do to the rest is ignored.
"""

from __future__ import annotations

import random
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from operator import is_
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy

from .._C import Tensor
from .._size import Size
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ._bytecode import is_user_module, names_in
from ._object_state import (
    ABSENT,
    CONTAINERS,
    GENERATORS,
    Members,
    has_attributes,
    is_slot,
    members_of,
    position_of,
    referents_of,
    restore_members,
)
from ._tree_spec import is_constant, same_constant

_PLAIN = frozenset([type(None), bool, int, float, str, bytes])
_MUTATING_MODULES = (
    "_heapq",
    "_bisect",
    "_operator",
    "_collections",
)  # They change their arguments.
_READS = frozenset(["get", "keys", "values", "items", "copy", "index", "count"])


class _Globals:
    """Has a module's variables as its attributes."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.__dict__ = variables


class _Path(NamedTuple):
    name: str  # Of the nearest attribute or variable.
    is_of_layer: bool


class _Tracked(NamedTuple):
    owner: Any
    members: Members  # When it was first met.
    path: _Path


class Member(NamedTuple):
    """An attribute, a variable or an item, which the code has changed."""

    owner: Any
    name: Any
    label: str
    old: Any
    new: Any


def _is_same(old: object, new: object) -> bool:
    if isinstance(old, Size) and isinstance(new, Size):
        old, new = old._value, new._value
    return old is new or (
        old == new if type(old) is bytes is type(new) else same_constant(old, new)
    )


class PythonState:
    def __init__(self, roots: list[object]) -> None:
        self.layers: list[Layer] = []
        self.iterators: dict[str, object] = {}  # By the name that leads to each.
        self._positions: list[tuple[object, str, object]] = []
        self._tracked: dict[int, _Tracked] = {}
        self._visited: dict[int, object] = {}
        self._globals: dict[int, _Globals] = {}
        # Variables count only for the user's code, and attributes for any.
        self._named: set[tuple[bool, str]] = set()
        self._assigned: set[str] = set()
        self._assigns_items = False
        self._touched: set[int] = set()  # The containers that the code has called a method of.
        self._waiting: dict[tuple[bool, str], list[tuple[object, _Path]]] = {}
        # Generators whose draws count as this thread's only while there is no other.
        self._shared_generators: list[_Tracked] | None = (
            [] if threading.active_count() == 1 else None
        )
        self._track_shared_generator(vars(numpy.random.mtrand)["_rand"], _Path("np.random", False))
        self._track_shared_generator(vars(random)["_inst"], _Path("random", False))
        self._follow([(each, _Path("an argument", False)) for each in (*roots, numpy)])

    def _track_shared_generator(self, generator: object, path: _Path) -> None:
        if self._shared_generators is not None:
            self._shared_generators.append(_Tracked(generator, members_of(generator) or {}, path))

    def add_thread(self) -> None:
        self._shared_generators = None

    def add_method_call(self, owner: object, name: str) -> None:
        if id(owner) in self._tracked and name not in _READS:
            self._touched.add(id(owner))
        self._assigns_items |= type(owner) is ModuleType and owner.__name__ in _MUTATING_MODULES

    def add_layer(self, layer: Layer) -> None:
        self.layers.append(layer)
        self._follow([*self._track(layer, _Path("", True)), (type(layer), _Path("", True))])

    def add_code(self, code: CodeType, variables: dict[str, Any]) -> None:
        names, is_own = names_in(code), is_user_module(variables.get("__name__"))
        self._assigned |= names.assigned
        self._assigns_items |= names.assigns_items
        keys = {(is_variable, name) for name in names.used for is_variable in {False, is_own}}
        self._named |= keys
        found = [each for key in keys for each in self._waiting.pop(key, ())]
        self._follow(found + [(self._globals_in(variables), _Path("", False))] * is_own)

    def _globals_in(self, variables: dict[str, Any]) -> _Globals:
        return self._globals.setdefault(id(variables), _Globals(variables))

    def _follow(self, pending: list[tuple[Any, _Path]]) -> None:
        while pending:
            value, path = pending.pop()
            kind = type(value)
            if issubclass(kind, Iterator):
                self.iterators[path.name] = value
                self._positions.append((value, path.name, position_of(value)))
            if kind in _PLAIN or id(value) in self._visited or issubclass(kind, Layer | Tensor):
                continue
            self._visited[id(value)] = value
            if issubclass(kind, ModuleType):
                if is_user_module(value.__name__) or value in (numpy, numpy.random):
                    pending.append(
                        (self._globals_in(vars(value)), path._replace(is_of_layer=False))
                    )
                continue
            if kind is FunctionType:
                path = path._replace(is_of_layer=False)
                for name, cell in zip(
                    value.__code__.co_freevars, value.__closure__ or (), strict=True
                ):
                    pending += self._follow_when_named(True, cell, _Path(name, False))
            pending += [(each, path) for each in referents_of(value)]
            if issubclass(kind, random.Random):  # The observer sees nearly all of its draws.
                self._track_shared_generator(value, path)
            else:
                pending += self._track(value, path)

    def _follow_when_named(self, is_variable: bool, value: object, path: _Path) -> list[Any]:
        if (is_variable, path.name) in self._named:
            return [(value, path)]
        self._waiting.setdefault((is_variable, path.name), []).append((value, path))
        return []

    def _members_of(self, owner: object) -> Members | None:
        if type(owner) is _Globals:
            return dict(vars(owner))
        tracked = self._tracked.get(id(owner))
        return members_of(owner, tracked and tracked.members)

    def _track(self, owner: object, path: _Path) -> list[tuple[Any, _Path]]:
        """Takes a snapshot of an object, and returns the objects to visit next."""
        if (members := self._members_of(owner)) is None:
            return []
        self._tracked[id(owner)] = _Tracked(owner, members, path)
        return self._reachable_from(owner, members, path)

    def _reachable_from(
        self, owner: object, members: Members, path: _Path
    ) -> list[tuple[Any, _Path]]:
        if not has_attributes(owner):
            return [(each, path) for each in members.values() if type(each) not in _PLAIN]
        found = []
        for name, value in members.items():
            if type(value) is FunctionType and isinstance(owner, type):
                found.append((value, path))  # No code names `__call__`.
            elif type(value) not in _PLAIN:
                inner = _Path(name, path.is_of_layer)
                found += self._follow_when_named(type(owner) is _Globals, value, inner)
        return found

    def _is_untouched(self, tracked: _Tracked) -> bool:
        """Whether it is a container that only another thread can have changed."""
        return (
            self._shared_generators is None
            and issubclass(type(tracked.owner), CONTAINERS)
            and not self._assigns_items
            and id(tracked.owner) not in self._touched
            and tracked.path.name not in self._assigned
        )

    def _differences(self, tracked: _Tracked, before: Members) -> Iterator[Member]:
        owner, after = tracked.owner, self._members_of(tracked.owner) or {}
        values = map(after.get, before, repeat(ABSENT))
        if len(before) == len(after) and all(map(is_, before.values(), values)):
            return
        is_named = has_attributes(owner)
        # Of an object that other threads share, only what this thread's code assigns.
        is_shared = (is_named and not isinstance(owner, Layer)) or type(owner) is CellType
        is_untouched = self._is_untouched(tracked)
        for name in before | after:
            old, new = before.get(name, ABSENT), after.get(name, ABSENT)
            label = name if is_named else tracked.path.name
            if old is new or (is_shared and label not in self._assigned) or _is_same(old, new):
                continue
            if not is_untouched or name in self._assigned:  # A key may serve as an attribute.
                yield Member(owner, name, label, old, new)

    def changes(self) -> list[Member]:
        """Returns the members that have changed since their objects were first visited."""
        return [
            x
            for tracked in list(self._tracked.values())
            for x in self._differences(tracked, tracked.members)
        ]

    def has_changed_a_layer(self) -> bool:
        return any(
            self._tracked[id(each.owner)].path.is_of_layer and each.label != "training"
            for each in self.changes()
        )

    def advanced_generator(self) -> str | None:
        """Returns the name of a random generator whose state has changed, if there is one."""
        for tracked in [*self._tracked.values(), *(self._shared_generators or ())]:
            if (
                isinstance(tracked.owner, GENERATORS)
                and members_of(tracked.owner) != tracked.members
            ):
                return tracked.path.name
        return None

    def advanced_iterator(self) -> str | None:
        """Returns the name of an iterator that has advanced since it was visited, if any."""
        return next((name for x, name, at in self._positions if position_of(x) != at), None)

    def rebindings(self) -> list[Member]:
        """Returns the attributes that alone held a tensor, and now hold another one."""
        homes = Counter(
            id(x) for tracked in self._tracked.values() for x in self._tensors_in(tracked)
        )
        return [
            each
            for each in self.changes()
            if isinstance(each.old, Tensor)
            and isinstance(each.new, Tensor)
            and not isinstance(each.new, Parameter)
            and has_attributes(each.owner)
            and not isinstance(each.owner, _Globals | type)
            and homes[id(each.old)] == 1
        ]

    def _tensors_in(self, tracked: _Tracked) -> Iterator[Tensor]:
        for name, value in tracked.members.items():
            is_seen = type(tracked.owner) is not _Globals or (True, name) in self._named
            if is_seen and issubclass(type(value), Tensor):
                yield value

    def restore_members(self, members: list[Member]) -> None:
        names: dict[int, list[Any]] = {}
        for each in members:
            names.setdefault(id(each.owner), []).append(each.name)
        for key, own in names.items():
            restore_members(self._tracked[key].owner, self._tracked[key].members, own)

    def restore(self, *, only_of_layers: bool) -> None:
        for tracked in reversed(self._shared_generators or ()):
            restore_members(tracked.owner, tracked.members, [])
        self.restore_members(
            [
                each
                for each in self.changes()
                if (not isinstance(each.owner, Layer) or is_slot(each.owner, each.name))
                and (self._tracked[id(each.owner)].path.is_of_layer or not only_of_layers)
            ]
        )

    def snapshot(self) -> dict[int, Members]:
        """Returns the current state, including that of the objects which the code has made."""
        for each in self.changes():
            path = self._tracked[id(each.owner)].path
            self._follow([(each.new, _Path(each.label, path.is_of_layer))])
        return {key: self._members_of(x.owner) or {} for key, x in list(self._tracked.items())}

    def change_since(self, snapshot: dict[int, Members]) -> Member | None:
        """Returns a member that one more call has left different from the snapshot, if any.

        Each call may leave a tensor of its own in one place, as `self.attention = weights` does.
        """
        older = {
            id(x) for each in snapshot.values() for x in each.values() if isinstance(x, Tensor)
        }
        compared: set[tuple[int, int]] = set()

        def are_alike(old: Any, new: Any) -> bool:
            if _is_same(old, new) or (id(old), id(new)) in compared:
                return True
            if type(old) is not type(new) or is_constant(old) or isinstance(old, Size):
                return False
            if isinstance(old, Tensor):
                return id(new) not in older
            compared.add((id(old), id(new)))
            first, second = snapshot.get(id(old)) or members_of(old) or {}, members_of(new) or {}
            return first.keys() == second.keys() and all(
                are_alike(first[name], second[name]) for name in first
            )

        for key, before in snapshot.items():
            for each in self._differences(self._tracked[key], before):
                if not are_alike(each.old, each.new):
                    return each
        return None
