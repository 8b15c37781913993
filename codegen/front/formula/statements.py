"""Checks the statements of a formula or of a helper, and finds its result."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from ...ir.terms import Kind, const
from ..expressions import check_condition, evaluate, merged_result
from ..scope import Scope
from .branches import Fork
from .loops import check_loop
from .operators import is_list, joined
from .targets import assertion, assign, discard
from .values import Items, Value, describe
from .variables import all_lines, grown_list

# Takes the value of a result line, and gives it in the form that the formula's user needs.
Finish = Callable[[Value, ast.expr, Scope], Value]

_NO_VALUE = const(None)
_UNSUPPORTED = {
    ast.While: "a formula has no `while`; loop with `for` over a range",
    ast.Break: "a formula has no `break`; put the rest of the loop under an `if`",
    ast.Continue: "a formula has no `continue`; put the rest of the loop under an `if`",
    ast.Return: "`return` cannot be inside a loop; assign the value, and return it afterwards",
    ast.FunctionDef: "a formula cannot define a function; add an item `- helper: NAME` to the file",
    ast.AnnAssign: "a variable takes the type of its value; delete the annotation",
    ast.Expr: "each line before the result must be an assignment, or this value would be lost",
}


def _require(
    test: ast.expr | None, message: ast.expr | None, node: ast.stmt, scope: Scope
) -> Scope:
    """Checks an `assert`, or with no test a `raise`."""
    if scope.draft.is_rule and not scope.helpers:
        scope.fail(node, "a gradient cannot assert; check the arguments on the way forward")
    text = evaluate(message, scope) if isinstance(message, ast.Constant | ast.Name) else None
    if text is None or isinstance(text, Items) or not isinstance(text.value, str):
        scope.fail(node, 'write the assertion as `assert CONDITION, "what must hold"`')
    condition = check_condition(test, scope) if test else const(False)
    always_fails = condition.kind is Kind.CONST and not condition.value
    if always_fails and not scope.is_conditional and (scope.helpers or scope.fused or not test):
        scope.fail(node, f"this fails in every call: {text.value}")
    if always_fails or condition.kind is not Kind.CONST:
        scope.emit(assertion(condition, text.value, scope), node)
    if always_fails and scope.is_conditional:
        return replace(scope, has_raised=True)
    return scope.assuming(test, True) if test else scope


def _grow(call: ast.Call, items: ast.expr, scope: Scope) -> Scope:
    """`items.append(x)` and `items.extend(more)` give the name a longer list."""
    assert isinstance(call.func, ast.Attribute)
    before = evaluate(items, scope)
    if not is_list(before):
        scope.fail(items, f"{call.func.attr}() needs a list, not {describe(before)}")
    if len(call.args) != 1 or call.keywords:
        scope.fail(call, f"{call.func.attr}() takes one argument")
    added = evaluate(call.args[0], scope)
    added = Items((added,)) if call.func.attr == "append" else added
    return assign(items, (joined((before, items), (added, call), scope), call), evaluate, scope)


def _paths(node: ast.If, scope: Scope) -> list[tuple[list[ast.stmt], Scope]]:
    return [
        (node.body, scope.assuming(node.test, True)),
        (node.orelse, scope.assuming(node.test, False)),
    ]


def _has_effect(call: ast.Call, scope: Scope) -> bool:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    return name.endswith("_") or name in scope.callees.helpers


def _check_statement(node: ast.stmt, scope: Scope) -> Scope:
    match node:
        case ast.Assign(targets=targets, value=source):
            value = evaluate(source, scope)
            if len(targets) > 1:
                value = scope.shared_items(value, "value", node)
            for target in targets:
                scope = assign(target, (value, source), evaluate, scope)
            return scope
        case ast.AugAssign(target=target, op=op, value=source):
            whole = ast.copy_location(ast.BinOp(target, op, source), node)
            return assign(target, (evaluate(whole, scope), whole), evaluate, scope)
        case ast.Assert():
            return _require(node.test, node.msg, node, scope)
        case ast.Raise(exc=ast.Call(func=ast.Name(id="ValueError"), args=[message])):
            return _require(None, message, node, scope)
        case ast.Raise():
            scope.fail(node, 'a formula can only `raise ValueError("what is wrong")`')
        case ast.Pass():
            return scope
        case ast.For():
            return check_loop(node, check_block, scope)
        case ast.If():
            test = check_condition(node.test, scope)
            if test.kind is Kind.CONST:
                return check_block(*_paths(node, scope)[not test.value])
            then, otherwise = (check_block(b, s.nested()) for b, s in _paths(node, scope))
            return Fork(test, node.test, scope, then, otherwise).joined()
        case ast.Expr(value=ast.Call() as call) if items := grown_list(node):
            return _grow(call, items, scope)
        case ast.Expr(value=ast.Call() as call) if _has_effect(call, scope):
            result = evaluate(call, scope)
            if result is not _NO_VALUE and not ast.unparse(call.func).endswith("_"):
                scope.fail(
                    node, "this helper's result would be lost; assign it to a name, or to `_`"
                )
            discard(result, call, scope)
            return scope
    first_line = ast.unparse(node).split("\n")[0]
    scope.fail(
        node, _UNSUPPORTED.get(type(node), f"`{first_line}` is not part of the formula language")
    )


def check_block(lines: list[ast.stmt], scope: Scope) -> Scope:
    for line in lines:
        scope = _check_statement(line, scope)
    return scope


def _returns(node: ast.If) -> bool:
    return any(isinstance(line, ast.Return) for line in all_lines([node]))


def check_result(
    lines: list[ast.stmt], finish: Finish, last: ast.stmt, scope: Scope
) -> tuple[Value, Scope]:
    """Checks statements that end in a result. `last` is where to report that they do not.

    The lines after an `if` that returns become a part of each of its branches.
    """
    for position, line in enumerate(lines):
        rest = lines[position + 1 :]
        if scope.has_raised:
            break
        if isinstance(line, ast.Return | ast.Expr) and not grown_list(line):
            if isinstance(line, ast.Return) and rest:
                scope.fail(rest[0], "this line comes after `return`, so it would never run")
            if not rest and line.value is not None:
                return finish(evaluate(line.value, scope), line.value, scope), scope
            if not rest:
                break
        if isinstance(line, ast.If) and (not rest or _returns(line)):
            return _branching_result(line, rest, finish, scope)
        scope, last = _check_statement(line, scope), line
    if not scope.has_raised and not scope.helpers:
        advice = "; give this `if` an `else`" * (isinstance(last, ast.If) and not last.orelse)
        scope.fail(last, f"the last line must be an expression: the result{advice}")
    return _NO_VALUE, scope


def _branching_result(
    node: ast.If, rest: list[ast.stmt], finish: Finish, scope: Scope
) -> tuple[Value, Scope]:
    def result_of(lines: list[ast.stmt], inner: Scope) -> tuple[Value, Scope]:
        has_returned = bool(lines) and isinstance(lines[-1], ast.Return)
        return check_result(lines if has_returned else lines + rest, finish, node, inner)

    test = check_condition(node.test, scope)
    if test.kind is Kind.CONST:
        return result_of(*_paths(node, scope)[not test.value])
    (a, then), (b, otherwise) = (result_of(b, s.nested()) for b, s in _paths(node, scope))
    fork = Fork(test, node.test, scope, then, otherwise)
    if fork.survivor:
        return a if fork.survivor is then else b, fork.joined()
    value = merged_result(fork, a, b, node)
    if scope.fused and not scope.helpers:
        return value, fork.joined()  # A `backward` formula may use the names of both branches.
    fork.close()
    return value, scope


def run(lines: list[ast.stmt], scope: Scope) -> Value:
    """The result of a helper's statements. It is None if they end in no expression."""
    value, _ = check_result(lines, lambda value, *_: value, lines[-1], scope)
    return value
