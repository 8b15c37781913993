"""Type-checks a whole formula: assignments and assertions, then one result line."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import replace

from ..diagnostics import unknown
from ..expr import Assertion, Assignment, Expr, Formula, Kind, make
from ..model import NONE, TENSOR, Base, Type
from .expressions import check_condition, check_expression
from .scope import Scope
from .signature import check_name
from .syntax import locate, parse_statements


def _bind(target: ast.expr, type_: Type, scope: Scope) -> tuple[Expr, Scope]:
    if not isinstance(target, ast.Name):
        scope.fail(target, "only names can be assigned to")
    check_name(target.id, locate(scope.text, target), "variable name")
    if target.id in scope.names:
        scope.fail(target, f"'{target.id}' is already defined; a name keeps its first value")
    local = make(Kind.LOCAL, type_, target.id)
    return local, replace(scope, names={**scope.names, target.id: local})


def _assign(node: ast.Assign, scope: Scope) -> tuple[list[Assignment], Scope]:
    value = check_expression(node.value, scope)
    target = node.targets[0]
    if len(node.targets) > 1 or value.type == NONE:
        scope.fail(node, "an assignment gives one name a value other than None")
    if not isinstance(target, ast.Tuple):
        local, scope = _bind(target, value.type, scope)
        return [Assignment(local, value)], scope
    if value.type.arity != len(target.elts):
        scope.fail(node, f"cannot unpack {value.type} into {len(target.elts)} names")
    whole = make(Kind.LOCAL, value.type, f"tuple{len(scope.names)}_")
    steps = [Assignment(whole, value)]
    for index, element in enumerate(target.elts):
        local, scope = _bind(element, TENSOR, scope)
        steps.append(Assignment(local, make(Kind.ITEM, TENSOR, "", whole, index=index)))
    return steps, scope


def _shown(node: ast.AST, scope: Scope) -> dict[str, Expr]:
    """The variables in a condition, to be quoted if it fails. A tensor shows shape and dtype."""
    if isinstance(node, ast.Name):
        value = scope.names.get(node.id)
        return {node.id: value} if value and value.type.base is not Base.TUPLE else {}
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return {name: value for child in children for name, value in _shown(child, scope).items()}


def _assert(node: ast.Assert, scope: Scope) -> Assertion:
    if scope.fused:
        scope.fail(node, "an elementwise formula cannot assert; put a composite in front of it")
    match node.msg:
        case ast.Constant(value=str() as text) if text.isprintable():
            shown = tuple(_shown(node.test, scope).items())
            return Assertion(check_condition(node.test, scope), text, shown)
    scope.fail(node, 'write the assertion as `assert CONDITION, "what must hold"`')


def check_formula(scope: Scope, result_type: Type) -> tuple[Formula, Scope]:
    """Also gives the scope of the result line, whose names a backward formula may use."""
    *statements, last = parse_statements(scope.text)
    steps: list[Assignment | Assertion] = []
    for node in statements:
        match node:
            case ast.Assign():
                assignments, scope = _assign(node, scope)
                steps += assignments
            case ast.Assert():
                steps.append(_assert(node, scope))
                scope = scope.assuming(node.test, True)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name.endswith("_"):
                steps.append(Assignment(None, check_expression(node.value, scope)))
            case _:
                scope.fail(node, "each line before the result must be an assignment")
    if not isinstance(last, ast.Expr):
        scope.fail(last, "the last line must be an expression: the result")
    result = check_expression(last.value, scope)
    is_number = scope.fused and result.type.is_number and not result.type.optional
    if not (is_number and result_type == TENSOR):
        result = scope.coerce(result, result_type, last.value, "the result")
    return Formula(tuple(steps), result), scope


def check_native_call(scope: Scope, what: str, known: Collection[str] | None) -> Formula:
    """Checks `function(arguments)`. The C++ compiler checks the arguments' types."""
    statements = parse_statements(scope.text)
    match statements:
        case [ast.Expr(value=ast.Call(func=ast.Name(id=name), keywords=[]) as call)]:
            check_name(name, locate(scope.text, call), what, is_op=True)
            if known is not None and name not in known:
                scope.fail(call, unknown(what, name, known))
            args = [check_expression(arg, scope) for arg in call.args]
            return Formula((), make(Kind.NATIVE, NONE, name, *args))
    scope.fail(statements[0], f"expected one call of a {what}, with positional arguments")
