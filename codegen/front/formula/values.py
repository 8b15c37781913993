"""What an expression gives while a formula is checked: a term, or a list of known length."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ...ir.model import FLOAT, INT, INTS, REALS, TENSOR, TENSORS, Base, Type, tuple_of
from ...ir.terms import Kind, Term, const, convert, make


@dataclass(frozen=True)
class Items:
    """A list or a tuple whose length is known. It becomes a term only where an op takes it."""

    items: tuple[Value, ...]
    is_tuple: bool = False
    is_components: bool = False  # It is all the components of a tensor, or one row of them.


Value = Term | Items
# A value, with the syntax at which to report a mistake in it.
Operand = tuple[Value, ast.expr]

ITEM_TYPES = {INTS: INT, REALS: FLOAT, TENSORS: TENSOR}


def describe(value: Value) -> str:
    if isinstance(value, Term):
        return str(value.type)
    if (term := as_one_term(value)) and term.kind is Kind.TUPLE:
        return str(term.type)
    return f"a {'tuple' if value.is_tuple else 'list'} of {len(value.items)}"


def leaves(value: Value) -> Iterator[Term]:
    if isinstance(value, Term):
        yield value
    else:
        for item in value.items:
            yield from leaves(item)


def map_leaves(value: Value, change: Callable[[Term], Term]) -> Value:
    if isinstance(value, Term):
        return change(value)
    return replace(value, items=tuple(map_leaves(item, change) for item in value.items))


def constant_int(value: Value) -> int | None:
    is_int = isinstance(value, Term) and type(value.value) is int
    return int(value.name) if is_int and isinstance(value, Term) else None


def components_of(whole: Term, lengths: tuple[int, ...], first: int = 0) -> Value:
    """The nested list that a formula sees for a tensor with components."""
    if not lengths:
        return make(Kind.COMPONENT, TENSOR, "", whole, index=first)
    rows = (components_of(whole, lengths[1:], first * lengths[0] + i) for i in range(lengths[0]))
    return Items(tuple(rows), is_components=True)


def list_type_of(item: Type) -> Type | None:
    """The type of a list that can hold this item."""
    if item.optional:
        return None
    by_base = {Base.TENSOR: TENSORS, Base.INT: INTS, Base.BOOL: INTS}
    return by_base.get(item.base, REALS if item.is_number else None)


def as_one_term(value: Value, target: Type | None = None) -> Term | None:
    """The LIST or TUPLE for a flat list, of the target's kind if that suits the items."""
    if isinstance(value, Term):
        return value
    items = [item for item in value.items if isinstance(item, Term)]
    if len(items) < len(value.items):
        return None
    wanted = target.required if target else None
    is_results = value.is_tuple if wanted is None else wanted.base is Base.TUPLE
    if is_results and len(items) > 1 and all(item.type.base is Base.TENSOR for item in items):
        return make(Kind.TUPLE, tuple_of([item.type for item in items]), "", *items)
    types = {list_type_of(item.type) for item in items}
    if not types and wanted == TENSORS:
        types = {TENSORS}
    elif types <= {INTS, REALS}:
        types = {REALS if REALS in types or wanted == REALS else INTS}
    if len(types) > 1 or (type_ := types.pop()) is None:
        return None
    return make(Kind.LIST, type_, "", *(convert(item, ITEM_TYPES[type_]) for item in items))


def as_axis_names(value: Value) -> Term | None:
    """The string "i j" for a list of the names "i" and "j"."""
    names = [each.value for each in leaves(value)]
    is_names = isinstance(value, Items) and names and all(isinstance(n, str) for n in names)
    return const(" ".join(map(str, names))) if is_names else None
