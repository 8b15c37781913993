"""Reads a pickle's data without Python's unpickler, so that nothing in the file is ever called.

Long strings and bytes stay in the file until they are needed. An unknown name is `Unreadable`, and
so is whatever is made from it, so the rest of the file is still of use.
"""

from __future__ import annotations

import pickle
import struct
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .outline import MAX_DEPTH, Unreadable
from .streams import InputFile, LazyBytes

_LONG = 4096
_MAX_KEY_PARTS = 1000
_MAX_NAME_BYTES = 256
# A call copies its arguments, and three bytes can repeat one of any size.
_MAX_COPIES_PER_BYTE = 4

# Each gives the number of bytes in the length or the value that follows the opcode.
_TEXTS = {pickle.SHORT_BINUNICODE: 1, pickle.BINUNICODE: 4, pickle.BINUNICODE8: 8}
_BYTES = {pickle.SHORT_BINBYTES: 1, pickle.BINBYTES: 4, pickle.BINBYTES8: 8, pickle.BYTEARRAY8: 8}
_LONGS = {pickle.LONG1: 1, pickle.LONG4: 4}
_INTS = {pickle.BININT1: 1, pickle.BININT2: 2, pickle.BININT: 4}
_PUTS = {pickle.BINPUT: 1, pickle.LONG_BINPUT: 4}
_GETS = {pickle.BINGET: 1, pickle.LONG_BINGET: 4}
_IGNORED = {pickle.PROTO: 1, pickle.FRAME: 8}

_TUPLES = {pickle.EMPTY_TUPLE: 0, pickle.TUPLE1: 1, pickle.TUPLE2: 2, pickle.TUPLE3: 3}
_CONSTANTS = {pickle.NONE: None, pickle.NEWTRUE: True, pickle.NEWFALSE: False}
_EMPTIES = {pickle.EMPTY_LIST: list, pickle.EMPTY_DICT: dict, pickle.EMPTY_SET: set}


class InvalidPickle(Exception):
    """The file is no valid pickle of data."""


@dataclass(frozen=True)
class LazyText:
    utf8: LazyBytes


@dataclass(frozen=True)
class SafeConstructor:
    """Replaces a global that a pickle names with a function of ours that checks its arguments."""

    make: Callable[..., object]


class Stateful:
    """The base of the objects that take a state after they are made."""

    def set_state(self, state: object) -> None:
        raise NotImplementedError


def materialized(value: object) -> object:
    """Reads a lazy string or lazy bytes from the file. Any other value is returned as it is."""
    if isinstance(value, LazyText):
        return value.utf8.whole().decode(errors="surrogatepass")
    return value.whole() if isinstance(value, LazyBytes) else value


def checked_key(key: object) -> object:
    """Returns a dict key or set member after checking that it is safe to hash.

    Python hashes a tuple recursively with no limit, and visits a shared tuple each time that it
    occurs.
    """
    pending, count = [(key, 0)], 0
    while pending:
        part, depth = pending.pop()
        if (count := count + 1) > _MAX_KEY_PARTS or depth > MAX_DEPTH:
            raise InvalidPickle("a key is too large")
        if isinstance(part, Stateful):
            raise InvalidPickle("an array is a key")
        if isinstance(part, tuple | frozenset):
            pending += [(each, depth + 1) for each in part]
    return key


def _length(value: object) -> int:
    if isinstance(value, LazyText):
        return value.utf8.size
    return len(value) if isinstance(value, list | tuple | str) else 0


class Unpickler:
    def __init__(
        self, source: InputFile, look_up: Callable[[str, str], SafeConstructor | Unreadable]
    ) -> None:
        self._source = source
        self._look_up = look_up
        self._stack: list[Any] = []
        self._outer_stacks: list[list[Any]] = []
        self._memo: dict[int, object] = {}
        self._copied = 0
        # The first, which says more than an error further on.
        self.unknown_name: Unreadable | None = None

    def run(self) -> object:
        while (opcode := self._source.read(1)) != pickle.STOP:
            try:
                self._step(opcode)
            except (LookupError, OverflowError, TypeError, UnicodeError):
                raise InvalidPickle(
                    f"its pickle is invalid near byte {self._source.position}"
                ) from None
        if len(self._stack) != 1 or self._outer_stacks:
            raise InvalidPickle("its pickle ends too early")
        return self._stack[0]

    def _step(self, opcode: bytes) -> None:
        source, push = self._source, self._stack.append
        if opcode == pickle.MEMOIZE:
            self._memo[len(self._memo)] = self._stack[-1]
        elif opcode in _PUTS:
            self._memo[source.number(_PUTS[opcode])] = self._stack[-1]
        elif opcode in _GETS:
            push(self._memo[source.number(_GETS[opcode])])
        elif opcode in _INTS:
            push(source.number(_INTS[opcode], signed=opcode == pickle.BININT))
        elif opcode in _LONGS:
            push(source.number(source.number(_LONGS[opcode]), signed=True))
        elif opcode == pickle.BINFLOAT:
            push(struct.unpack(">d", source.read(8))[0])
        elif opcode in _TEXTS:
            size = source.number(_TEXTS[opcode])
            if size >= _LONG:
                push(LazyText(source.lazy_bytes(size)))
            else:
                push(source.read(size).decode(errors="surrogatepass"))
        elif opcode in _BYTES:
            size = source.number(_BYTES[opcode])
            push(source.lazy_bytes(size) if size >= _LONG else source.read(size))
        elif opcode in _CONSTANTS:
            push(_CONSTANTS[opcode])
        elif opcode == pickle.POP:
            self._pop(1 if self._stack else None)
        elif opcode == pickle.POP_MARK:
            self._pop(None)
        elif opcode in _IGNORED:
            source.read(_IGNORED[opcode])
        elif not (self._step_in_containers(opcode) or self._step_in_objects(opcode)):
            raise InvalidPickle(
                f"byte {source.position - 1} of its pickle is {opcode!r}, which does not occur in "
                "data of protocols 2 to 5"
            )

    def _step_in_containers(self, opcode: bytes) -> bool:
        if opcode == pickle.MARK:
            self._outer_stacks.append(self._stack)
            self._stack = []
        elif opcode in _EMPTIES:
            self._stack.append(_EMPTIES[opcode]())
        elif opcode in _TUPLES or opcode == pickle.TUPLE:
            items = self._pop(_TUPLES.get(opcode))
            self._stack.append(tuple(items))
        elif opcode == pickle.FROZENSET:
            items = self._pop(None)
            self._stack.append(frozenset(map(checked_key, items)))
        elif opcode in (pickle.APPEND, pickle.APPENDS):
            items = self._pop(1 if opcode == pickle.APPEND else None)
            self._container(list).extend(items)
        elif opcode in (pickle.SETITEM, pickle.SETITEMS):
            items = self._pop(2 if opcode == pickle.SETITEM else None)
            for index in range(0, len(items), 2):
                self._container(dict)[checked_key(items[index])] = items[index + 1]
        elif opcode == pickle.ADDITEMS:
            items = self._pop(None)
            self._container(set).update(map(checked_key, items))
        else:
            return False
        return True

    def _step_in_objects(self, opcode: bytes) -> bool:
        if opcode in (pickle.GLOBAL, pickle.STACK_GLOBAL):
            module, name = [self._line(), self._line()] if opcode == pickle.GLOBAL else self._pop(2)
            if not (isinstance(module, str) and isinstance(name, str)):
                raise TypeError
            self._stack.append(found := self._look_up(module, name))
            if isinstance(found, Unreadable):
                self.unknown_name = self.unknown_name or found
        elif opcode in (pickle.NEWOBJ, pickle.NEWOBJ_EX):
            self._pop(1 if opcode == pickle.NEWOBJ else 2)
            self._top(Unreadable)
        elif opcode == pickle.REDUCE:
            arguments = self._top(tuple)
            self._stack.pop()
            self._copied += sum(map(_length, arguments))
            if self._copied > _MAX_COPIES_PER_BYTE * self._source.position:
                raise InvalidPickle("its pickle unfolds to far more than its size")
            unreadable = [x for x in (self._stack[-1], *arguments) if isinstance(x, Unreadable)]
            self._stack[-1] = (
                unreadable[0] if unreadable else self._top(SafeConstructor).make(*arguments)
            )
        elif opcode == pickle.BUILD:
            state = self._stack.pop()
            # The attributes of an OrderedDict, such as a state dict's `_metadata`, are no items.
            if not isinstance(self._stack[-1], Unreadable | OrderedDict):
                self._top(Stateful).set_state(state)
        else:
            return False
        return True

    def _top(self, kind: type) -> Any:
        if not isinstance(self._stack[-1], kind):
            raise TypeError
        return self._stack[-1]

    def _container(self, kind: type) -> Any:
        """Returns the container on top of the stack, or a dummy if that one is unreadable."""
        return kind() if isinstance(self._stack[-1], Unreadable) else self._top(kind)

    def _pop(self, count: int | None) -> list[Any]:
        """Pops `count` items, or with None all the items since the last mark."""
        if count is not None:
            return [self._stack.pop() for _ in range(count)][::-1]
        items, self._stack = self._stack, self._outer_stacks.pop()
        return items

    def _line(self) -> str:
        line = b""
        while (letter := self._source.read(1)) != b"\n":
            if len(line := line + letter) > _MAX_NAME_BYTES:
                raise InvalidPickle("a name in its pickle does not end")
        return line.decode()
