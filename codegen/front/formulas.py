"""Type-checks a whole formula: assignments and assertions, then one result line."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from ..diagnostics import AlreadyReported, Mistake
from ..ir.language import BUILTINS, INTRINSICS
from ..ir.model import NONE, TENSOR, Type
from ..ir.source_text import SourceText
from ..ir.terms import Assertion, Assignment, Formula, Kind, Term, make, walk
from .expressions import check_condition, check_expression
from .scope import Scope
from .signature import check_name
from .syntax import locate, parse_statements


def _bind(target: ast.expr, type_: Type, scope: Scope) -> tuple[Term, Scope]:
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
    if isinstance(target, ast.Name) and target.id == "_":
        return [Assignment(None, value)], scope
    if not isinstance(target, ast.Tuple):
        local, scope = _bind(target, value.type, scope)
        return [Assignment(local, value)], scope
    if value.type.arity != len(target.elts):
        scope.fail(node, f"cannot unpack {value.type} into {len(target.elts)} names")
    whole = make(Kind.LOCAL, value.type, f"tuple{len(scope.names)}_")
    steps = [Assignment(whole, value)]
    if all(isinstance(element, ast.Name) and element.id == "_" for element in target.elts):
        scope.fail(target, "name at least one of the results")
    for index, element in enumerate(target.elts):
        if isinstance(element, ast.Name) and element.id == "_":
            continue
        type_ = replace(TENSOR, optional=index in value.type.gaps)
        local, scope = _bind(element, type_, scope)
        steps.append(Assignment(local, make(Kind.ITEM, type_, "", whole, index=index)))
    return steps, scope


def _shown(
    condition: Term, steps: list[Assignment | Assertion], scope: Scope
) -> tuple[tuple[str, Term], ...]:
    """The op's arguments that a condition depends on, to be quoted if it fails.

    A variable of the formula means nothing to the caller, so the arguments behind it stand in.
    """
    values = {step.local: step.value for step in steps if isinstance(step, Assignment)}
    read = walk([condition], lambda node: (values[node],) if node in values else node.args)
    return tuple(
        (name, term)
        for name, term in scope.names.items()
        if term.kind is Kind.PARAM and term in read
    )


def _assert(node: ast.Assert, steps: list[Assignment | Assertion], scope: Scope) -> Assertion:
    if scope.fused:
        scope.fail(node, "a fused formula cannot assert; put a composite in front of it")
    if any(value.kind is Kind.GRAD for value in scope.names.values()):
        scope.fail(node, "a gradient cannot assert; check the arguments on the way forward")
    match node.msg:
        case ast.Constant(value=str() as text) if text.isprintable():
            condition = check_condition(node.test, scope)
            return Assertion(condition, text, _shown(condition, steps, scope))
    scope.fail(node, 'write the assertion as `assert CONDITION, "what must hold"`')


def _check_statements(
    lines: list[ast.stmt], scope: Scope, result_type: Type
) -> tuple[Formula, Scope]:
    *statements, last = lines
    steps: list[Assignment | Assertion] = []
    for node in statements:
        match node:
            case ast.Assign():
                assignments, scope = _assign(node, scope)
                steps += assignments
            case ast.Assert():
                steps.append(_assert(node, steps, scope))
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
    return Formula(tuple(steps), result, tuple(scope.logic)), scope


def _unknown_names(node: ast.AST, scope: Scope) -> Iterator[Mistake]:
    """Finds unknown variables and ops, which takes no types."""
    children = list(ast.iter_child_nodes(node))
    try:
        match node:
            case ast.Attribute() | ast.Lambda() | ast.ListComp() | ast.GeneratorExp():
                children = []
            case ast.Name():
                scope.variable(node)
            case ast.Call(func=ast.Name(id=name)):
                children.remove(node.func)
                if name not in (*BUILTINS, *INTRINSICS):
                    scope.op(node, name)
    except Mistake as mistake:
        yield mistake
    except AlreadyReported:
        pass
    for child in children:
        yield from _unknown_names(child, scope)


def assigned_names(text: SourceText) -> frozenset[str]:
    """The names that a formula assigns, found by pattern so that it need not parse."""
    targets = re.findall(r"^([\w, ()]+)=(?!=)", text.value, re.MULTILINE)
    return frozenset(re.findall(r"\w+", " ".join(targets)))


def check_formula(scope: Scope, result_type: Type) -> tuple[Formula, Scope]:
    """Type-checks a formula. Also returns its final scope, whose names a rule may use."""
    lines = parse_statements(scope.text)
    try:
        return _check_statements(lines, replace(scope, logic=[]), result_type)
    except Mistake as mistake:
        lenient = replace(scope, broken=scope.broken | assigned_names(scope.text))
        values = [line.value for line in lines if isinstance(line, ast.Assign | ast.Expr)]
        mistake.along_with(each for value in values for each in _unknown_names(value, lenient))
        raise
