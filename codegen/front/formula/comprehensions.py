"""Checks a list comprehension, or a generator that is given to a function."""

from __future__ import annotations

import ast

from ...ir.model import BOOL, INT
from ...ir.terms import Kind
from ..scope import Scope
from ..signature import name_fault
from .indexing import Evaluate
from .iterables import each, iterable
from .targets import assign
from .values import Items, Value

Comprehension = ast.ListComp | ast.GeneratorExp


def _bind(target: ast.expr, item: Value, node: ast.expr, evaluate: Evaluate, scope: Scope) -> Scope:
    """Names a run-time item without a statement, which would turn the comprehension into a loop.

    The item only indexes a list or counts, so each use may evaluate it again.
    """
    match target, item:
        case ast.Name(id="_"), _:
            return scope
        case ast.Name(id=name), _ if not name_fault(name, "variable name"):
            return scope.with_names({name: item})
        case ast.Tuple(elts=targets), Items(items) if len(targets) == len(items) and not any(
            isinstance(each, ast.Starred) for each in targets
        ):
            for inner, value in zip(targets, items, strict=True):
                scope = _bind(inner, value, node, evaluate, scope)
            return scope
    return assign(target, (item, node), evaluate, scope)


def _unrolled(node: Comprehension, level: int, evaluate: Evaluate, scope: Scope) -> Value | None:
    """The list from this `for` inwards, or None if it takes a loop with statements."""
    if level == len(node.generators):
        return Items((evaluate(node.elt, scope),))
    head = node.generators[level]
    source = iterable(head.iter, evaluate, scope)
    if (values := source.unrolled(head.iter, scope)) is None:
        if len(node.generators) > 1 or head.ifs:
            return None
        is_plain = source.is_range and isinstance(head.target, ast.Name) and head.target.id != "_"
        counter = scope.draft.new_local(ast.unparse(head.target) if is_plain else "i", INT)
        inner = _bind(head.target, source.at(counter), head.iter, evaluate, scope.nested())
        item = evaluate(node.elt, inner)
        return None if inner.steps else each(counter, source.count, item, node.elt, scope)
    items: list[Value] = []
    for value in values:
        scope.count_expression(node)
        inner = assign(head.target, (value, head.iter), evaluate, scope)
        for condition in head.ifs:
            test = inner.coerce(evaluate(condition, inner), BOOL, condition, "a condition")
            if test.kind is not Kind.CONST and scope.fused:
                cause = "in a fused formula a list has one length, so this test must be constant"
                scope.fail(condition, f"{cause}; write `ITEM if TEST else 0` as the item")
            if test.kind is not Kind.CONST:
                return None
            if not test.value:
                scope.draft.has_skipped = True
                break
            inner = inner.assuming(condition, True)
        else:
            if not isinstance(rest := _unrolled(node, level + 1, evaluate, inner), Items):
                return None
            items += rest.items
    return Items(tuple(items))


def _as_statements(node: Comprehension, name: str) -> list[ast.stmt]:
    """`name = []`, the loops that append to it, and `name`."""
    items = ast.Name(name, ast.Load())
    line: ast.stmt = ast.Expr(ast.Call(ast.Attribute(items, "append", ast.Load()), [node.elt], []))
    for head in reversed(node.generators):
        for condition in reversed(head.ifs):
            line = ast.If(condition, [line], [])
        line = ast.For(head.target, head.iter, [line], [])
    start = ast.Assign([ast.Name(name, ast.Store())], ast.List([], ast.Load()))
    lines = [start, line, ast.Expr(items)]
    return [ast.fix_missing_locations(ast.copy_location(each, node)) for each in lines]


def comprehension(node: Comprehension, evaluate: Evaluate, scope: Scope) -> Value:
    if any(head.is_async for head in node.generators):
        scope.fail(node, "`async` is not part of the formula language")
    earlier = len(scope.steps or ())
    if (value := _unrolled(node, 0, evaluate, scope)) is not None:
        return value
    if scope.steps is not None:
        del scope.steps[earlier:]
    name = "items"
    used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    while name in used:
        name += "0"
    return scope.draft.run(_as_statements(node, name), scope)
