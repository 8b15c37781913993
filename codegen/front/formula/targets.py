"""Gives values to the names on the left of an assignment, or in the head of a `for`."""

from __future__ import annotations

import ast

from ...ir.formulas import Assertion, Assignment
from ...ir.model import BOOL, INT
from ...ir.terms import Kind, Term, builtin, const, walk
from ..scope import Scope
from ..signature import name_fault
from .indexing import Evaluate, run_time_list, with_item, with_known_length
from .values import ITEM_TYPES, Items, Operand, Value, describe, leaves


def assertion(condition: Term, text: str, scope: Scope) -> Assertion:
    """An assertion that quotes the op's arguments on which the condition depends.

    A variable of the formula means nothing to the caller, so the arguments behind it stand in.
    """
    draft = scope.draft
    read = set(walk([condition], lambda node: draft.sources.get(node, node.args)))
    shown = [] if draft.is_rule else [each for each in draft.arguments if each in read]
    shown = [each for each in shown if not (scope.fused and each.type.holds_tensors)]
    return Assertion(condition, text, tuple((each.name, each) for each in shown))


def discard(value: Value, node: ast.expr, scope: Scope) -> None:
    """Evaluates a value only for its effects."""
    for leaf in leaves(value):
        is_inert = leaf.kind in (Kind.CONST, Kind.LOCAL, Kind.ITEM, Kind.COMPONENT)
        if not is_inert and not scope.has_components(leaf):
            scope.emit(Assignment(None, leaf), node)


def _unpacked(
    targets: list[ast.expr], whole: ast.expr, given: Operand, scope: Scope
) -> list[Value]:
    """One value for each target. That of a starred target is a list."""
    value, node = with_known_length(*given, scope), given[1]
    stars = [i for i, target in enumerate(targets) if isinstance(target, ast.Starred)]
    if len(stars) > 1:
        scope.fail(targets[stars[1]], "only one name can have a `*`")
    count = len(targets) - len(stars)
    before = stars[0] if stars else count
    if isinstance(value, Items):
        length = len(value.items)
        if length < count or (length > count and not stars):
            scope.fail(whole, f"cannot unpack {describe(value)} into {count} names")
        after = length - (count - before)
        middle = [Items(value.items[before:after])] * len(stars)
        return [*value.items[:before], *middle, *value.items[after:]]
    items = scope.shared(run_time_list(value, whole, "unpack", scope), "items", node)
    size = builtin("len", INT, items)
    text = f"`{ast.unparse(node)}` must have {'at least ' * len(stars)}{count} items"
    fits = builtin(">=" if stars else "==", BOOL, size, const(count))
    scope.emit(assertion(fits, text, scope), node)
    positions = [*range(before), *range(before - count, 0)]
    values: list[Value] = [
        builtin("item", ITEM_TYPES[items.type], items, const(at)) for at in positions
    ]
    if stars:
        end = builtin("-", INT, size, const(count - before))
        values.insert(before, builtin("strided", items.type, items, const(before), end, const(1)))
    return values


def assign(target: ast.expr, given: Operand, evaluate: Evaluate, scope: Scope) -> Scope:
    value, node = given
    match target:
        case ast.Name(id="_"):
            discard(value, node, scope)
            return scope
        case ast.Name(id=name):
            if cause := name_fault(name, "variable name"):
                scope.fail(target, cause)
            return scope.with_names({name: scope.shared_items(value, name, node)})
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            if isinstance(value, Term) and all(ast.unparse(each) == "_" for each in targets):
                scope.fail(target, "name at least one of the results")
            for each, item in zip(targets, _unpacked(targets, target, given, scope), strict=True):
                inner = each.value if isinstance(each, ast.Starred) else each
                scope = assign(inner, (item, node), evaluate, scope)
            return scope
        case ast.Subscript(slice=ast.Tuple(elts=[*_, _] as indices)):
            nested = target.value
            for index in indices:
                nested = ast.copy_location(ast.Subscript(nested, index, ast.Load()), target)
            return assign(nested, given, evaluate, scope)
        case ast.Subscript():
            changed = with_item(target, given, evaluate, scope)
            return assign(target.value, (changed, node), evaluate, scope)
    scope.fail(target, "only names, and the items of a list, can be assigned to")
