"""Indexes and slices lists and tensors, with Python's meaning."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from ...ir import language
from ...ir.model import BOOL, INT, INTS, NONE, TENSOR, Base
from ...ir.terms import Kind, Term, builtin, const, convert, make
from ..scope import Scope
from .operators import operator
from .values import ITEM_TYPES, Items, Operand, Value, constant_int, describe

Evaluate = Callable[[ast.expr, Scope], Value]

# The tags of `views::index`, and its open ends.
_INTEGER, _SLICE, _NEW_AXIS, _ELLIPSIS = map(const, range(4))
_LOWEST, _HIGHEST = const(-(2**63)), const(2**63 - 1)


def with_known_length(value: Value, node: ast.expr, scope: Scope) -> Value:
    """Turns the results of an op, or a list that is written out, into Items."""
    if isinstance(value, Items):
        return value
    if value.kind in (Kind.LIST, Kind.TUPLE):
        return Items(value.args, value.kind is Kind.TUPLE)
    if value.type.base is not Base.TUPLE:
        return value
    whole = scope.shared(value, "parts", node)
    types = (replace(TENSOR, optional=i in value.type.gaps) for i in range(value.type.arity))
    return Items(tuple(make(Kind.ITEM, t, "", whole, index=i) for i, t in enumerate(types)), True)


def run_time_list(value: Value, node: ast.expr, what: str, scope: Scope) -> Term:
    """A list whose length, or the position in which, is known only when the op is called."""
    term = scope.term(value, node)
    if term.type.optional:
        scope.fail(node, f"`{ast.unparse(node)}` may be None here; test it with `is None` first")
    if term.type not in ITEM_TYPES:
        advice = ""
        if term.type == TENSOR and scope.fused:
            advice = "; a number in its pattern under 'shapes', as in `... 3`, makes it a list"
        elif term.type == TENSOR:
            advice = "; unbind() gives the list of its slices"
        scope.fail(node, f"cannot {what} {describe(value)}{advice}")
    if scope.fused:
        cause = f"a fused formula cannot {what} a list whose length it does not know"
        scope.fail(node, f"{cause}; give each item an argument of its own")
    return term


def _position(items: Items, index: Term, node: ast.expr, scope: Scope) -> int | None:
    """The index as a constant within the list, or None if it is known only at run time."""
    position = constant_int(index)
    if position is None and scope.fused:
        cause = "in a fused formula an index must be a constant, or follow from loop variables"
        scope.fail(node, f"{cause}; to choose an item, use `if` or where()")
    if position is not None and not -len(items.items) <= position < len(items.items):
        scope.fail(node, f"the index {position} is out of range for {describe(items)}")
    return position


def _index(node: ast.expr, evaluate: Evaluate, scope: Scope) -> Term:
    value = evaluate(node, scope)
    if isinstance(value, Term) and value.type == TENSOR:
        advice = "where() or row_at()" if scope.fused else "index_select() or take_along_axis()"
        scope.fail(node, f"an index must be an int; to select by a tensor, use {advice}")
    if isinstance(value, Term) and isinstance(value.value, bool):
        return const(int(value.value))
    return scope.coerce(value, INT, node, "an index")


def item_at(value: Value, index: Term, node: ast.expr, where: ast.expr, scope: Scope) -> Value:
    if isinstance(value, Items) and (position := _position(value, index, where, scope)) is not None:
        return value.items[position]
    items = run_time_list(value, node, "index", scope)
    return builtin("item", ITEM_TYPES[items.type], items, index)


def _bound(node: ast.expr | None, absent: Term, evaluate: Evaluate, scope: Scope) -> Term:
    value = scope.term(evaluate(node, scope), node) if node else const(None)
    if node is None or value.type == NONE:
        return absent
    if value.type.optional and value.type.base is Base.INT:
        test = builtin("is_none", BOOL, value)
        return make(Kind.CHOICE, INT, "", test, absent, convert(value, INT))
    return scope.coerce(value, INT, node, "a bound")


def _bounds(node: ast.Slice, evaluate: Evaluate, scope: Scope) -> tuple[Term, Term, Term]:
    """The start, the stop and the step. An open end is the furthest integer on its side."""
    step = _bound(node.step, const(1), evaluate, scope)
    if constant_int(step) == 0:
        scope.fail(node.step or node, "the step of a slice cannot be 0")
    is_forward = builtin(">", BOOL, step, const(0))

    def by_direction(forward: Term, backward: Term) -> Term:
        if is_forward.kind is Kind.CONST:
            return forward if is_forward.value else backward
        return make(Kind.CHOICE, INT, "", is_forward, forward, backward)

    start = _bound(node.lower, by_direction(const(0), _HIGHEST), evaluate, scope)
    return start, _bound(node.upper, by_direction(_HIGHEST, _LOWEST), evaluate, scope), step


def _of_list(operand: Operand, index: ast.expr, evaluate: Evaluate, scope: Scope) -> Value:
    value, node = operand
    if isinstance(index, ast.Tuple) and isinstance(value, Items):
        return _of_nested(operand, index.elts, evaluate, scope)
    if not isinstance(index, ast.Slice):
        return item_at(value, _index(index, evaluate, scope), node, index, scope)
    bounds = _bounds(index, evaluate, scope)
    if isinstance(value, Items) and None not in (known := list(map(constant_int, bounds))):
        return replace(value, items=value.items[slice(*known)])
    if isinstance(value, Items) and scope.fused:
        scope.fail(index, "in a fused formula the bounds of a slice must be constants")
    items = run_time_list(value, node, "slice", scope)
    if items.type == INTS and constant_int(bounds[2]) == 1:
        return builtin("slice", INTS, items, *bounds[:2])
    return builtin("strided", items.type, items, *bounds)


def _of_nested(operand: Operand, parts: list[ast.expr], evaluate: Evaluate, scope: Scope) -> Value:
    """`m[i, j]` is `m[i][j]`, and `m[:, j]` is a column. A leading `...` changes nothing."""
    value, node = operand
    if not parts:
        return value
    first, *rest = parts
    if isinstance(first, ast.Constant) and first.value is Ellipsis:
        depth, inner = 0, value
        while isinstance(inner, Items) and inner.items:
            depth, inner = depth + 1, inner.items[0]
        skipped = [ast.copy_location(ast.Slice(), first) for _ in range(depth - len(rest))]
        return _of_nested(operand, [*skipped, *rest], evaluate, scope)
    if not isinstance(value, Items):
        scope.fail(first, f"`{ast.unparse(node)}` has no lists nested this deep")
    chosen = _of_list(operand, first, evaluate, scope)
    if isinstance(first, ast.Slice) and isinstance(chosen, Items):
        rows = (_of_nested((row, node), rest, evaluate, scope) for row in chosen.items)
        return replace(chosen, items=tuple(rows))
    return _of_nested((chosen, node), rest, evaluate, scope)


def _of_tensor(tensor: Term, node: ast.Subscript, evaluate: Evaluate, scope: Scope) -> Term:
    if scope.fused:
        cause = "a fused formula sees one element of a tensor, and so cannot index it"
        advice = "give it components under 'shapes', as in `... 3`, or use row_at() or row_shift()"
        scope.fail(node, f"{cause}; {advice}")
    codes: list[Term] = []
    has_ellipsis = False
    for part in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
        if isinstance(part, ast.Slice):
            codes += [_SLICE, *_bounds(part, evaluate, scope)]
        elif isinstance(part, ast.Constant) and part.value is Ellipsis:
            if has_ellipsis:
                scope.fail(part, "an index can have only one `...`")
            has_ellipsis = True
            codes.append(_ELLIPSIS)
        elif isinstance(value := evaluate(part, scope), Term) and value.type == NONE:
            codes.append(_NEW_AXIS)
        elif isinstance(value, Term) and value.type.base is Base.INT:
            codes += [_INTEGER, scope.coerce(value, INT, part, "an index")]
        else:
            cause = f"a tensor's index is an int, a slice, None or `...`, not {describe(value)}"
            scope.fail(part, f"{cause}; use index_select(), take_along_axis() or masked_select()")
    operands: list[Operand] = [(tensor, node.value), (make(Kind.LIST, INTS, "", *codes), node)]
    return operator(language.INDEX, operands, node, scope)


def subscript(node: ast.Subscript, evaluate: Evaluate, scope: Scope) -> Value:
    value = with_known_length(evaluate(node.value, scope), node, scope)
    if isinstance(value, Term) and scope.term(value, node.value).type.base is Base.TENSOR:
        return _of_tensor(value, node, evaluate, scope)
    return _of_list((value, node.value), node.slice, evaluate, scope)


def with_item(target: ast.Subscript, item: Operand, evaluate: Evaluate, scope: Scope) -> Value:
    """A copy of the list that `target` indexes, in which that item is replaced."""
    value = with_known_length(evaluate(target.value, scope), target, scope)
    if isinstance(value, Term) and value.type.base is Base.TENSOR:
        advice = "use where()" if scope.fused else "write `copy_(x[...], value)` to overwrite it"
        scope.fail(target, f"a part of a tensor cannot be assigned to; {advice}")
    if isinstance(target.slice, ast.Slice):
        scope.fail(target.slice, "a slice cannot be assigned to; join the parts with `+`")
    index = _index(target.slice, evaluate, scope)
    if isinstance(value, Items) and (at := _position(value, index, target, scope)) is not None:
        changed = list(value.items)
        changed[at] = item[0]
        return replace(value, items=tuple(changed))
    items = run_time_list(value, target.value, "index", scope)
    new = scope.coerce(item[0], ITEM_TYPES[items.type], item[1], "this item")
    return builtin("replaced", items.type, items, index, new)
