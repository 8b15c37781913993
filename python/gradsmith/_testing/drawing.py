"""Draws a new call of an op by changing a few arguments of a call that the op accepts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from .._codegen.ir.dtypes import ALL_DTYPES
from .._codegen.ir.model import Base, Op, Param, Registry
from .._codegen.ir.sizes import solve_sizes, trailing_shape
from .._codegen.ir.terms import walk
from .._nesting import leaves_of
from .samples import Arguments, Input, mapped

_INTS = (-3, -2, -1, -1, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5)
_FLOATS = (-1.5, -0.5, 0.0, 0.125, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
_SIZES = (1, 2, 3, 4, 5, 6, 8)
# NumPy's casts to float8 do not saturate, so a reference cannot state a result in those dtypes.
_DTYPES = tuple(name for name in ALL_DTYPES if "float8" not in name)
_MAX_RANK = 5
_MAX_ELEMENTS = 2000


def _formula_strings(op: Op, registry: Registry, seen: set[Op]) -> Iterator[str]:
    """The strings in an op's formula, and in those of the ops that it passes a string on to."""
    seen.add(op)
    for node in walk(op.formula.roots) if op.formula else ():
        if isinstance(node.value, str):
            yield node.value
        passes_one = any(arg.type.base is Base.STR for arg in node.args)
        if node.callee and passes_one and registry.callee(node) not in seen:
            yield from _formula_strings(registry.callee(node), registry, seen)


def string_choices(op: Op, param: Param, registry: Registry) -> list[str]:
    """The words of the op's formula, and what any entry gives an argument of the same name."""
    found = {text for text in _formula_strings(op, registry, set()) if text.isidentifier()}
    for other in (*registry.ops.values(), *registry.library.ops.values()):
        values = [each.default for each in other.entry.params if each.name == param.name]
        given = [sample.get(param.name) for sample in other.entry.samples]
        found.update(value for value in (*values, *given) if isinstance(value, str))
    return sorted(found)


def _inputs(args: Any) -> list[Input]:
    return [leaf for leaf in leaves_of(args) if isinstance(leaf, Input)]


def _with_shape(tensor: Input, shape: tuple[int, ...]) -> Input:
    """Listed values are cut or repeated along each axis, so that a sorted row stays sorted."""
    if tensor.values is None or 0 in tensor.shape:
        return replace(tensor, shape=shape, values=None)
    values = np.reshape(tensor.values, tensor.shape)
    while values.ndim != len(shape):
        values = values[None] if values.ndim < len(shape) else values[0]
    for axis, size in enumerate(shape):
        values = values.take(np.arange(size) * values.shape[axis] // max(size, 1), axis)
    return replace(tensor, shape=shape, values=tuple(values.ravel().tolist()))


class Drawer:
    """Knows an op's arguments by their types, defaults and samples."""

    def __init__(
        self, op: Op, registry: Registry, samples: list[Arguments], random: Random
    ) -> None:
        self.params, self.samples, self.random = op.entry.params, samples, random
        self.entry = op.entry
        self.strings = {
            param.name: string_choices(op, param, registry)
            for param in self.params
            if param.type.base is Base.STR
        }

    def choices(self, position: int) -> list[Any]:
        """All values of an argument whose type has few, and the special ones of any other."""
        param = self.params[position]
        by_type: dict[Base, list[Any]] = {
            Base.BOOL: [False, True],
            Base.DTYPE: list(_DTYPES),
            Base.PADDING: ["SAME", "VALID"],
            Base.STR: self.strings.get(param.name) or ["other"],
        }
        return by_type.get(param.type.base, []) + [None] * param.type.optional

    def changed(self, args: Arguments, position: int) -> Arguments:
        """Changes one argument, and sometimes others too, since many must fit each other."""
        args = list(args)
        others = self.random.choice((0, 0, 0, 1, 1, 2))
        for each in (position, *self.random.choices(range(len(args)), k=others)):
            args[each] = self._value(each, args)
        if self.entry.shapes:
            return self._in_patterns(args)
        if self.random.random() < 0.3:
            args = self.random.choice((self._resized, self._reranked, self._relisted))(args)
        return args

    def _in_patterns(self, args: Arguments) -> Arguments:
        """Draws sizes for the named axes and the leading axes, and gives every tensor those."""
        entry, random = self.entry, self.random
        given = {param.name: arg for param, arg in zip(self.params, args, strict=True)}
        first = zip(self.params, self.samples[0], strict=True)
        tensors = [(entry.shapes[p.name], arg.shape) for p, arg in first if isinstance(arg, Input)]
        sampled = {p.name: arg for p, arg in zip(self.params, self.samples[0], strict=True)}
        usual = solve_sizes(tensors, {n: sampled[n] for n in entry.named_axes if n in sampled})
        sizes = {
            name: max(given[name], 0)
            if name in given
            else random.choice((usual.get(name, 1), self._size()))
            for name in entry.named_axes
        }
        batch = [random.choice((1, 2, 3)) for _ in range(random.randrange(3))]

        def shaped(name: str, tensor: Input) -> Input:
            pattern = entry.shapes[name]
            own = batch[random.choice((0, 0, 0, 1, 2)) :] if pattern.has_batch else []
            own = [random.choice((size, size, size, 1)) for size in own]
            return _with_shape(tensor, (*own, *trailing_shape(pattern, sizes)))

        return [shaped(k, arg) if isinstance(arg, Input) else arg for k, arg in given.items()]

    def is_small(self, args: Arguments) -> bool:
        return all(
            len(each.shape) <= _MAX_RANK and math.prod(each.shape) <= _MAX_ELEMENTS
            for each in _inputs(args)
        )

    def _value(self, position: int, args: Arguments) -> Any:
        param, old, random = self.params[position], args[position], self.random
        if param.type.optional and old is not None and random.random() < 0.3:
            return None
        sampled = random.choice(self.samples)[position]
        if sampled != old and random.random() < 0.2:
            return sampled
        match param.type.base:
            case Base.TENSOR:
                return self._tensor(old or sampled, args)
            case Base.TENSORS:
                return self._tensors(old or [], args)
            case Base.BOOL:
                return random.random() < 0.5 if old is None else not old
            case Base.INT:
                return self._int()
            case Base.FLOAT:
                return self._float()
            case Base.SCALAR:
                return random.choice((self._int, self._float))()
            case Base.STR | Base.DTYPE:
                return random.choice(self.choices(position))
            case Base.REALS:
                return self._edited(old if isinstance(old, list) else [], self._float)
            case Base.PADDING if random.random() < 0.2:
                return random.choice(self.choices(position))
        return self._ints(old, args)

    def _int(self) -> int:
        return self.random.choice(_INTS)

    def _float(self) -> float:
        return self.random.choice(_FLOATS)

    def _size(self) -> int:
        return self.random.choice(_SIZES)

    def _edited(self, items: list[Any], new: Callable[[], Any]) -> list[Any]:
        """The list with one item replaced, added or removed, or in another order."""
        at = self.random.randrange(len(items) + 1)
        edit = self.random.choice(("replace", "replace", "add", "remove", "shuffle"))
        if edit == "shuffle":
            return self.random.sample(items, len(items))
        if edit == "add" or not items:
            return [*items[:at], new(), *items[at:]]
        at %= len(items)
        return [*items[:at], *([new()] if edit == "replace" else []), *items[at + 1 :]]

    def _ints(self, old: Any, args: Arguments) -> int | list[int]:
        kind = self.random.random()
        if kind < 0.3:
            return self._int()
        if kind < 0.4:
            return list(self._part_of_a_shape(args))
        if kind < 0.7 and isinstance(old, list):
            return self._edited(old, self._int)
        # Sizes, strides and amounts of padding: one or two for each axis that they are for.
        rank = max((len(each.shape) for each in _inputs(args)), default=2)
        count = self.random.choice((2, rank, max(rank - 2, 1), 2 * max(rank - 2, 1)))
        least = self.random.choice((0, 1))
        return [self.random.randint(least, least + 2) for _ in range(count)]

    def _part_of_a_shape(self, args: Arguments) -> tuple[int, ...]:
        shape = self.random.choice([each.shape for each in _inputs(args)] or [(2, 3)])
        start = self.random.randrange(max(len(shape), 1))
        return self.random.choice((shape, shape[start:], shape[start : start + 1]))

    def _tensor(self, old: Any, args: Arguments) -> Input:
        if not isinstance(old, Input):
            return Input(self._part_of_a_shape(args), bounds=(0.5, 2))
        kind = self.random.random()
        if kind < 0.2 and old.values is None:
            # Whole numbers have the ties and zeros that random floats lack.
            whole = self.random.choices((-1, 0, 1, 2), k=math.prod(old.shape))
            return replace(old, values=tuple(whole))
        if kind < 0.4:
            return _with_shape(old, self._part_of_a_shape(args) or (1,))
        return _with_shape(old, tuple(self._edited(list(old.shape), self._size)) or (1,))

    def _tensors(self, old: list[Input], args: Arguments) -> list[Input]:
        def new() -> Input:
            like = self.random.choice(old) if old else None
            return like if like and self.random.random() < 0.5 else self._tensor(like, args)

        return self._edited(old, new)

    def _resized(self, args: Arguments) -> Arguments:
        """Replaces one size in every shape, and sometimes in the lists of integers too."""
        old, new = self.random.choice(self._part_of_a_shape(args) or (1,)), self._size()
        in_lists = self.random.random() < 0.5

        def resized(tensor: Input) -> Input:
            return _with_shape(tensor, tuple(new if n == old else n for n in tensor.shape))

        return [
            [new if n == old else n for n in arg]
            if in_lists and param.type.base is Base.INTS and isinstance(arg, list)
            else mapped(resized, Input, arg)
            for param, arg in zip(self.params, args, strict=True)
        ]

    def _reranked(self, args: Arguments) -> Arguments:
        """Adds, removes, resizes or reorders the same axes in all tensors of the highest rank."""
        rank = max((len(each.shape) for each in _inputs(args)), default=0)
        size, axes = self._size(), self._edited(list(range(rank)), lambda: None)

        def reranked(tensor: Input) -> Input:
            if len(tensor.shape) < rank or not axes:
                return tensor
            return _with_shape(tensor, tuple(size if i is None else tensor.shape[i] for i in axes))

        changed: Arguments = mapped(reranked, Input, args)
        return changed

    def _relisted(self, args: Arguments) -> Arguments:
        """Makes every list of integers one longer, or one shorter."""
        grows = self.random.random() < 0.5
        return [
            ([*arg, self._int()] if grows else arg[:-1])
            if param.type.base is Base.INTS and isinstance(arg, list)
            else arg
            for param, arg in zip(self.params, args, strict=True)
        ]
