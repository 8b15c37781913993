"""What a `for` can run over: a list, or `range`, `zip`, `enumerate` or `reversed` of one."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass

from ...ir import language
from ...ir.model import BOOL, INT
from ...ir.terms import Kind, Term, builtin, const, make
from ..scope import Scope
from .indexing import Evaluate, item_at, run_time_list, with_known_length
from .targets import assertion
from .values import ITEM_TYPES, Items, Value, constant_int, list_type_of

MAX_UNROLLED = 1024
# Outside a fused formula, a longer `range` is a loop in the generated code.
MAX_UNROLLED_UNFUSED = 32


@dataclass(frozen=True)
class Iterable:
    count: Term
    at: Callable[[Term], Value]  # Gives the item at a position.
    is_range: bool = False

    def unrolled(self, node: ast.expr, scope: Scope) -> list[Value] | None:
        """The items, or None if the loop is left to run time."""
        count = constant_int(self.count)
        if count is None and scope.fused:
            cause = "a fused formula's loops are unrolled, so this range must be constant"
            scope.fail(node, f"{cause}; a `composite` can loop over one that is not")
        if count is None or (self.is_range and not scope.fused and count > MAX_UNROLLED_UNFUSED):
            return None
        if count > MAX_UNROLLED:
            cause = f"this loop is unrolled, so it can run at most {MAX_UNROLLED} times"
            scope.fail(node, f"{cause}; to sum over a long axis, use row_sum()")
        scope.draft.has_skipped |= count <= 0
        return [self.at(const(position)) for position in range(count)]


def _plus(a: Term, b: Term) -> Term:
    return b if constant_int(a) == 0 else builtin("+", INT, a, b)


def _range(node: ast.Call, evaluate: Evaluate, scope: Scope) -> Iterable:
    if not 1 <= len(node.args) <= 3:
        scope.fail(node, "range() takes (stop), (start, stop) or (start, stop, step)")
    args = [scope.coerce(evaluate(arg, scope), INT, arg, "a count") for arg in node.args]
    if len(args) == 1:
        return Iterable(args[0], lambda position: position, is_range=True)
    start, stop, step = (scope.shared(arg, "bound", node) for arg in (*args, const(1))[:3])
    count = builtin("range_length", INT, start, stop, step)
    first, last, stride = map(constant_int, (start, stop, step))
    if stride == 0:
        scope.fail(node.args[2], "the step of a range cannot be 0")
    if first is not None and last is not None and stride is not None:
        count = const(min(max(-((first - last) // stride), 0), 2**63 - 1))
    return Iterable(
        count, lambda at: _plus(start, at if stride == 1 else builtin("*", INT, at, step)), True
    )


def _check_lengths(
    parts: list[Iterable], strict: bool | None, node: ast.Call, scope: Scope
) -> None:
    """Unless `strict` is False, refuses a `zip` that is known to drop items."""
    counts = [constant_int(part.count) for part in parts]
    known = sorted({count for count in counts if count is not None})
    if len(known) > 1 and strict is not False:
        cause = f"zip() would drop items, as these lists have {known[0]} and {known[-1]}"
        scope.fail(node, f"{cause}; if that is meant, slice the longer with `[:{known[0]}]`")
    for part in parts[1:] if strict and None in counts else ():
        if scope.draft.is_rule:
            scope.fail(node, "a `backward` formula cannot check these lengths; leave `strict` out")
        is_equal = builtin("==", BOOL, parts[0].count, part.count)
        scope.emit(assertion(is_equal, "the lists of zip() must have one length", scope), node)


def _zip(parts: list[Iterable]) -> Iterable:
    count = parts[0].count
    for part in parts[1:]:
        is_shorter = builtin("<", BOOL, part.count, count)
        if is_shorter.kind is not Kind.CONST:
            count = builtin("least", INT, count, part.count)
        elif is_shorter.value:
            count = part.count
    return Iterable(count, lambda at: Items(tuple(part.at(at) for part in parts), is_tuple=True))


def is_iterable_call(node: ast.expr, scope: Scope) -> bool:
    """Whether this calls one of Python's functions, and not the registry's own of that name."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in language.ITERABLES:
            return name not in scope.callees.ops and name not in scope.callees.helpers
    return False


def _of_call(node: ast.Call, name: str, evaluate: Evaluate, scope: Scope) -> Iterable:
    args, strict = node.args, None
    match name, node.keywords:
        case "enumerate", [ast.keyword("start", first)]:
            args = [*args, first]
        case "zip", [ast.keyword("strict", ast.Constant(bool() as flag))]:
            strict = flag
        case _, [keyword, *_]:
            scope.fail(keyword, f"{name}() takes no such keyword in a formula")
    if name == "range":
        return _range(node, evaluate, scope)
    if name == "zip" and args:
        parts = []
        for arg in args:
            if not isinstance(arg, ast.Starred):
                parts.append(iterable(arg, evaluate, scope))
                continue
            rows = iterable(arg.value, evaluate, scope).unrolled(arg, scope)
            parts += [_of_value(row, arg, scope) for row in rows or ()]
        if parts:
            _check_lengths(parts, strict, node, scope)
            return _zip(parts)
    if len(args) != 1 and (name, len(args)) != ("enumerate", 2):
        scope.fail(node, f"{name}() takes a list")
    inner = iterable(args[0], evaluate, scope)
    if name == "enumerate":
        start = const(0)
        for arg in args[1:]:
            start = scope.coerce(evaluate(arg, scope), INT, arg, "the start")
            start = scope.shared(start, "start", arg)
        return Iterable(inner.count, lambda at: Items((_plus(start, at), inner.at(at)), True))
    if name == "reversed":
        last = builtin("-", INT, inner.count, const(1))
        return Iterable(
            inner.count, lambda at: inner.at(builtin("-", INT, last, at)), inner.is_range
        )
    return inner


def _of_value(given: Value, node: ast.expr, scope: Scope) -> Iterable:
    value = scope.shared_items(with_known_length(given, node, scope), "items", node)
    if isinstance(value, Items):
        count = const(len(value.items))
    else:
        count = builtin("len", INT, run_time_list(value, node, "loop over", scope))
    return Iterable(count, lambda at: item_at(value, at, node, node, scope))


def iterable(node: ast.expr, evaluate: Evaluate, scope: Scope) -> Iterable:
    if isinstance(node, ast.Call) and is_iterable_call(node, scope):
        return _of_call(node, ast.unparse(node.func), evaluate, scope)
    return _of_value(evaluate(node, scope), node, scope)


def each(counter: Term, count: Term, item: Value, node: ast.expr, scope: Scope) -> Term:
    """The list of `item` for each value of the counter, built at run time."""
    term = scope.term(item, node)
    if isinstance(item, Items) or (type_ := list_type_of(term.type)) is None:
        cause = "a list whose length is known only at run time holds tensors or numbers"
        scope.fail(node, f"{cause}, and none may be None")
    value = scope.coerce(term, ITEM_TYPES[type_], node, "this item")
    return make(Kind.EACH, type_, counter.name, count, value)


def listed(node: ast.expr, evaluate: Evaluate, scope: Scope) -> Value:
    """The items of an iterable, as a list."""
    source = iterable(node, evaluate, scope)
    if (items := source.unrolled(node, scope)) is not None:
        return Items(tuple(items))
    counter = scope.draft.new_local("i", INT)
    return each(counter, source.count, source.at(counter), node, scope)
