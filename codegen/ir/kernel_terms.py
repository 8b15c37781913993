"""The terms of a fused kernel: how to build them, and how to tell them apart.

Each has its sort and its axes from the moment that it is made. With the patterns `x: ... t` and
`w: t`, `x * w` has the axes {..., t}, and `row_sum(x * w, "t")` has {...}. An op without `shapes`
has the axis BATCH, and ROW too if it is rowwise, and its inputs have both.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from . import language
from .model import INT, TENSOR, Base, Body, Entry
from .patterns import ROW
from .terms import ZERO, Axes, Kind, Sort, Term, axes_of, make

# The names of RETYPE terms.
TO_INTEGER, TO_VALUE, CHECKED_INDEX = "int", "float", "index"


def is_tensor(term: Term) -> bool:
    return term.type.base is Base.TENSOR


def is_condition(term: Term) -> bool:
    return term.sort is Sort.CONDITION


def tensor_args(term: Term) -> list[Term]:
    """The tensors from which a term is computed. A component is a leaf."""
    if not is_tensor(term) or term.kind is Kind.COMPONENT:
        return []
    return [arg for arg in term.args if is_tensor(arg)]


def whole(leaf: Term) -> Term:
    """The input, result or gradient of which a leaf is a component, or else the leaf."""
    return leaf.args[0] if leaf.kind is Kind.COMPONENT else leaf


def is_rowwise(term: Term) -> bool:
    return term.callee is not None and term.callee.body is Body.ROWWISE


def is_row_builtin(term: Term, *names: str) -> bool:
    return term.callee is not None and term.callee.is_builtin and term.name in names


def is_reduction(term: Term) -> bool:
    return is_row_builtin(term, *language.REDUCTIONS, language.ROW_AT)


def is_shift(term: Term) -> bool:
    return is_row_builtin(term, language.ROW_SHIFT)


def is_scan(term: Term) -> bool:
    return is_row_builtin(term, language.ROW_SCAN)


def named_axis(argument: Term) -> Term | None:
    """The AXIS term that an argument stands for, if any."""
    while argument.kind is Kind.CONVERT:
        argument = argument.args[0]
    return argument if argument.kind is Kind.AXIS else None


def axes_in(argument: Term) -> Axes:
    """The axes that an `axis` argument gives. Without `shapes`, any such argument is the row."""
    axis = named_axis(argument)
    return frozenset(axis.name.split() if axis else [ROW])


def argument_of(call: Term, name: str | None) -> Term:
    assert call.callee is not None
    return call.args[[param.name for param in call.callee.params].index(str(name))]


def along(call: Term) -> Axes:
    """The axes along which a call of a row builtin works."""
    assert call.callee is not None
    return axes_in(argument_of(call, call.callee.axis))


def builtin_call(callee: Entry, args: Sequence[Term], sort: Sort) -> Term:
    """A call of a primitive, whose axes follow from those of its arguments."""
    axes = axes_of(args)
    if callee.body is Body.ROWWISE:
        own = axes_in(args[[param.name for param in callee.params].index(str(callee.axis))])
        axes = axes | own if callee.name in (language.ROW_SHIFT, language.ROW_SCAN) else axes - own
    return make(Kind.CALL, TENSOR, callee.name, *args, callee=callee, sort=sort, axes=axes)


def broadcast(term: Term, axes: Iterable[str]) -> Term:
    """The term as one that varies along these axes too. Along a new one its value is repeated."""
    wider = term.axes.union(axes)
    if term is ZERO or term.type.base is Base.NONE or wider == term.axes:
        return term
    return make(Kind.BROADCAST, TENSOR, "", term, sort=term.sort, axes=wider)


def retyped(name: str, *args: Term) -> Term:
    """Changes a term's sort.

    TO_VALUE converts an integer. TO_INTEGER cuts a value's fraction off, or takes a number from the
    attributes as it is. CHECKED_INDEX is its first integer, which must be less than its second.
    """
    sort = Sort.VALUE if name == TO_VALUE else Sort.INTEGER
    return make(Kind.RETYPE, TENSOR, name, *args, sort=sort, axes=axes_of(args))


def is_integer_number(term: Term) -> bool:
    """Whether the term is a constant or a number from the attributes, as an exact integer."""
    return term.kind is Kind.RETYPE and not is_tensor(term.args[0])


def position(axis: str) -> Term:
    return make(Kind.POSITION, TENSOR, axis, sort=Sort.INTEGER, axes=frozenset([axis]))


def length(axis: str) -> Term:
    return make(Kind.LENGTH, INT, axis)


def local(name: str, axes: Axes, sort: Sort = Sort.VALUE) -> Term:
    """A leaf that stands in for some other term."""
    return make(Kind.LOCAL, TENSOR, name, sort=sort, axes=axes)


def operands(term: Term) -> tuple[Term, ...]:
    """The terms from which a kernel computes this one. A source or a constant has none."""
    if term.kind is Kind.RETYPE:
        return () if is_integer_number(term) else term.args
    if term.kind is not Kind.CALL:
        return ()
    return term.args[: 2 if is_scan(term) else 1] if is_rowwise(term) else term.args


def is_constant(term: Term) -> bool:
    value = term.args[0] if is_integer_number(term) else term
    return value.kind in (Kind.CONST, Kind.ZERO)


def is_source(term: Term) -> bool:
    """Whether a kernel is given the term: a tensor, or a number computed from the attributes."""
    return not operands(term) and not is_constant(term)
