"""Terms: the typed expressions that formulas become, and that every later stage works on.

Terms are interned, so two equal terms are one object. A formula is therefore a directed acyclic
graph, `is` compares terms, and common subexpressions are shared without a search for them.

Beside its type in the formula language, a lowered tensor has a sort, which says whether it holds
values, conditions or integers, and the set of axes along which it varies. ir/kernel_terms.py builds
such terms.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cache
from typing import Any

from .model import (
    BOOL,
    FLOAT,
    INT,
    INTS,
    NONE,
    REALS,
    STR,
    TENSOR,
    Base,
    Body,
    Entry,
    Literal,
    Param,
    Type,
)


class Kind(Enum):
    CONST = auto()
    PARAM = auto()
    LOCAL = auto()
    OUT = auto()  # Result number `index` of the op being differentiated.
    GRAD = auto()  # The gradient of result number `index`.
    ZERO = auto()  # A gradient known to be zero. ZERO * NaN is ZERO, whereas 0 * NaN is NaN.
    CALL = auto()  # A call of a registry op. After lowering, `index` picks one of its results.
    BROADCAST = auto()  # In a lowered formula: a value that is repeated along more axes.
    AXIS = auto()  # The named axes in `name`, which has spaces between them.
    # These two have the term of their axis as args[0]. Once lowered, they have its name instead.
    LENGTH = auto()  # The size of an axis. With a tensor as args[1], 1 if that does not vary on it.
    POSITION = auto()  # The index along an axis.
    RANDOM = auto()  # Uniform numbers, one for each element of args[0].
    RETYPE = auto()  # A change of sort: see `retyped` in kernel_terms.py.
    COMPONENT = auto()  # Component `index`, in row-major order, of a PARAM, an OUT or a GRAD.
    HAS_GRAD = auto()  # Whether the backward pass has a gradient for result number `index`.
    NATIVE = auto()  # A call of hand-written C++: a shape function, a view or a composite.
    BUILTIN = auto()  # A function or operator on attributes and metadata.
    CONVERT = auto()  # A conversion to `type`. An optional operand is known not to be None.
    CHOICE = auto()  # args[1] if args[0] else args[2]
    LIST = auto()
    EACH = auto()  # [args[1] for `name` in range(args[0])]
    TUPLE = auto()
    ITEM = auto()  # Item number `index` of a tuple.


class Sort(IntEnum):
    VALUE = auto()  # Numbers of the dtype that the kernel computes in.
    CONDITION = auto()
    INTEGER = auto()  # Exact int64, in a kernel that computes in floats.


Axes = frozenset[str]


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """One node of a formula's graph. Make one with `make`, `const`, `convert` or `builtin`."""

    kind: Kind
    type: Type
    name: str
    args: tuple[Term, ...]
    index: int
    callee: Entry | None
    value: Literal
    sort: Sort
    axes: Axes

    def with_args(self, args: Iterable[Term]) -> Term:
        if self.kind is Kind.BUILTIN:
            return builtin(self.name, self.type, *args)
        if self.kind is Kind.CONVERT:
            return convert(next(iter(args)), self.type)
        args, axes = tuple(args), self.axes
        is_local = self.callee is not None and self.callee.body is not Body.ROWWISE
        if is_local or self.kind is Kind.RETYPE:
            axes = axes_of(args)
        elif self.callee is not None or self.kind is Kind.BROADCAST:
            axes |= axes_of(args) - axes_of(self.args)
        fields = (self.index, self.callee, self.value, self.sort, axes)
        return _interned(self.kind, self.type, self.name, args, *fields)


def axes_of(terms: Iterable[Term]) -> Axes:
    return frozenset().union(*(term.axes for term in terms))


_interned = cache(Term)


def make(
    kind: Kind,
    type_: Type,
    name: str = "",
    *args: Term,
    index: int = 0,
    callee: Entry | None = None,
    sort: Sort = Sort.VALUE,
    axes: Axes = frozenset(),
) -> Term:
    return _interned(kind, type_, name, args, index, callee, None, sort, axes)


ZERO = make(Kind.ZERO, TENSOR)


def const(value: Literal) -> Term:
    if isinstance(value, tuple):
        has_floats = any(isinstance(item, float) for item in value)
        return make(Kind.LIST, REALS if has_floats else INTS, "", *map(const, value))
    type_ = {type(None): NONE, bool: BOOL, int: INT, float: FLOAT, str: STR}[type(value)]
    return _interned(Kind.CONST, type_, repr(value), (), 0, None, value, Sort.VALUE, frozenset())


def convert(value: Term, type_: Type) -> Term:
    if value.type == type_ or value.type == NONE:
        return value
    if value.kind is Kind.CONVERT and value.type.optional:
        return convert(value.args[0], type_)
    if type_ == FLOAT and value.kind is Kind.CONST and isinstance(value.value, int):
        return const(float(value.value))
    return make(Kind.CONVERT, type_, "", value)


FOLDS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": math.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "not": operator.not_,
    "negative": operator.neg,
}


def builtin(name: str, type_: Type, *args: Term) -> Term:
    """A call of a built-in function or operator on attributes, with constants folded."""
    if name == "is_none":
        (value,) = args
        if value.kind is Kind.CONVERT and value.type.optional:
            return builtin(name, type_, value.args[0])
        if not value.type.optional:
            return const(value.type.base is Base.NONE)
    if name in FOLDS and all(arg.kind is Kind.CONST for arg in args):
        try:
            result = FOLDS[name](*(arg.value for arg in args))
        except (ArithmeticError, ValueError):
            pass  # Left to run time, which has infinities and NaN.
        else:
            if not isinstance(result, int) or -(2**63) <= result < 2**63:
                return const(result)
    return make(Kind.BUILTIN, type_, name, *args)


def walk(
    roots: Iterable[Term], children: Callable[[Term], Iterable[Term]] = lambda node: node.args
) -> list[Term]:
    """Lists each node that is reachable from the roots once, after its children."""
    order: list[Term] = []
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(list(children(node))))
    return order


def substitute_all(roots: Sequence[Term], replacements: Mapping[Term, Term]) -> list[Term]:
    """Replaces the given subterms, and rebuilds the terms that contain them."""
    done = dict(replacements)
    for node in walk(roots, lambda node: () if node in replacements else node.args):
        if node not in done:
            done[node] = node.with_args(done[arg] for arg in node.args)
    return [done[root] for root in roots]


def substitute(root: Term, replacements: Mapping[Term, Term]) -> Term:
    return substitute_all([root], replacements)[0]


def param_term(param: Param) -> Term:
    """The term that stands for an op's argument in its own formulas."""
    return make(Kind.PARAM, param.type, param.name)


LAST_AXIS = const(-1)


def row_axis(entry: Entry) -> Term | None:
    """The term that gives a rowwise op's axes: its `axis` argument, or -1. None for other ops."""
    if entry.body is not Body.ROWWISE:
        return None
    return next((param_term(p) for p in entry.params if p.name == entry.axis), LAST_AXIS)
