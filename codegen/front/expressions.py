"""Type-checks one expression of a formula."""

from __future__ import annotations

import ast
from functools import reduce
from itertools import permutations

from ..ir import language
from ..ir.model import BOOL, FLOAT, INT, INTS, NONE, TENSOR, Base
from ..ir.terms import Kind, Term, builtin, const
from .formula.branches import Fork
from .formula.calls import call, is_function
from .formula.comprehensions import comprehension
from .formula.indexing import run_time_list, subscript, with_known_length
from .formula.known_dtypes import is_condition
from .formula.operators import binary, joined, operator, unary
from .formula.values import Items, Operand, Value, as_one_term, describe
from .scope import Scope
from .syntax import is_in_parentheses

_LOGIC_SYNTAX = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
# What to write for a property that other libraries' tensors have. `{}` is the tensor.
_PROPERTIES = {
    "mT": "in a composite, write `swapaxes({}, -1, -2)`",
    "size": "in a composite, write `numel({})`",
    "data": "write `detach({})`",
    "values": "max, min, sort and median give only the values, so write `{}`",
    "indices": "call argmax, argmin or argsort",
}


def evaluate(node: ast.expr, scope: Scope) -> Value:
    """Checks an expression. Any steps that it needs first are added to the scope's block."""
    scope.count_expression(node)
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str() as value):
            if isinstance(value, int) and value >= 2**63:
                scope.fail(node, "this integer does not fit in 64 bits")
            if isinstance(value, str) and not value.isprintable():
                scope.fail(node, "this string holds a character that is not printable")
            return const(value)
        case ast.Name():
            return scope.variable(node)
        case ast.Call(func=ast.Name(id=name)):
            return call(node, name, evaluate, scope)
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if not _is_module(owner, scope):
            if name in ("append", "extend"):
                scope.fail(node, f"{name}() gives no value, so it needs a line of its own")
            return _method(_call_of(name, owner, node), name, scope)
        case ast.Attribute() if not _is_module(node.value, scope):
            return _property(node, scope)
        case ast.BinOp() if type(node.op) in language.BINARY:
            left, right = _operand(node.left, scope), _operand(node.right, scope)
            return binary(node.op, left, right, node, scope)
        case ast.UnaryOp(op=ast.Not()):
            return builtin("not", BOOL, check_condition(node.operand, scope))
        case ast.UnaryOp():
            return unary(node, _operand(node.operand, scope), scope)
        case ast.Compare():
            return _comparison(node, scope)
        case ast.BoolOp():
            return _short_circuit(node.values, isinstance(node.op, ast.And), scope)
        case ast.IfExp():
            return _choice(node, scope)
        case ast.List() | ast.Tuple():
            return _display(node, scope)
        case ast.ListComp() | ast.GeneratorExp():
            return comprehension(node, evaluate, scope)
        case ast.Subscript():
            return subscript(node, evaluate, scope)
    scope.fail(node, f"`{ast.unparse(node)}` is not part of the formula language")


def check_expression(node: ast.expr, scope: Scope) -> Term:
    return scope.term(evaluate(node, scope), node)


def check_condition(node: ast.expr, scope: Scope) -> Term:
    value = evaluate(node, scope)
    if isinstance(value, Term) and value.type == TENSOR:
        scope.fail(node, "this condition depends on a tensor's values; use where(), &, | or ~")
    is_optional = (
        isinstance(value, Term) and value.type.optional and value.type.base is not Base.BOOL
    )
    if is_optional or (isinstance(value, Term) and value.type in (INT, FLOAT)):
        advice = f"write `{ast.unparse(node)} {'is not None' if is_optional else '!= 0'}`"
        scope.fail(node, f"a condition must be bool, not {describe(value)}; {advice}")
    test = scope.coerce(value, BOOL, node, "a condition")
    scope.draft.has_skipped |= test.kind is Kind.CONST
    return test


def _operand(node: ast.expr, scope: Scope) -> Operand:
    return evaluate(node, scope), node


def _is_module(node: ast.expr, scope: Scope) -> bool:
    """Whether the part before a dot is no value of the formula, as in `scipy.special.erf`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    known = (scope.names, scope.unusable, scope.broken)
    return isinstance(node, ast.Name) and not any(node.id in names for names in known)


def _call_of(name: str, first: ast.expr, node: ast.Call | ast.Attribute) -> ast.Call:
    """`name(first, ...)`, which is what `first.name(...)` means."""
    args, keywords = (node.args, node.keywords) if isinstance(node, ast.Call) else ([], [])
    function = ast.copy_location(ast.Name(name, ast.Load()), node)
    return ast.copy_location(ast.Call(function, [first, *args], keywords), node)


def _method(node: ast.Call, name: str, scope: Scope) -> Value:
    value = call(node, name, evaluate, scope, is_method=True)
    match value:
        case Term(args=[receiver, _, _]) if name == language.WHERE:
            is_ours = value.callee is scope.callees.operators.get(name)
            if is_ours and not is_condition(receiver, scope):
                first, second, *rest = map(ast.unparse, (*node.args, *node.keywords))
                ours, theirs = (", ".join([*pair, *rest]) for pair in permutations((first, second)))
                advice = f"write `where({theirs})` for PyTorch's, or `where({ours})` for Paddle's"
                scope.fail(node, f"the method where() has two meanings; {advice}")
    return value


def _property(node: ast.Attribute, scope: Scope) -> Value:
    if node.attr in language.PROPERTIES:
        return call(_call_of(node.attr, node.value, node), node.attr, evaluate, scope)
    if node.attr != "T":
        known = ", ".join(f".{name}" for name in (*language.PROPERTIES, "T"))
        owner = with_known_length(evaluate(node.value, scope), node, scope)
        cause = f"a tensor in a formula has only {known}"
        if isinstance(owner, Items) and owner.is_tuple:
            advice = f"write `{ast.unparse(node.value)}[0]` for the first, and so on"
            scope.fail(node, f"an op's results have no names in a formula; {advice}")
        if node.attr in scope.callees.ops or is_function(node.attr, scope):
            cause += f"; to call an op, write `{ast.unparse(node)}()`"
        elif node.attr in _PROPERTIES:
            cause += f"; {_PROPERTIES[node.attr].format(ast.unparse(node.value))}"
        scope.fail(node, cause)
    if scope.fused:
        cause = "a fused formula cannot use `.T`"
        scope.fail(node, f"{cause}; for a list of lists, write `zip(*{ast.unparse(node.value)})`")
    return operator(language.REVERSE_AXES, [_operand(node.value, scope)], node, scope)


def _display(node: ast.List | ast.Tuple, scope: Scope) -> Value:
    result: Value = Items((), isinstance(node, ast.Tuple))
    for element in node.elts:
        if isinstance(element, ast.Starred):
            part = with_known_length(evaluate(element.value, scope), element, scope)
            if isinstance(part, Term):
                part = run_time_list(part, element.value, "unpack", scope)
        else:
            part = Items((evaluate(element, scope),))
        is_first = isinstance(part, Term) and isinstance(result, Items) and not result.items
        result = part if is_first else joined((result, element), (part, element), scope)
    return result


def _compare_pair(
    left: Operand, op: ast.cmpop, right: Operand, node: ast.expr, scope: Scope
) -> Term:
    first, second = left[0], right[0]
    if isinstance(op, ast.Is | ast.IsNot):
        if not isinstance(second, Term) or second.type != NONE:
            scope.fail(right[1], "`is` compares with None only")
        result = const(False) if isinstance(first, Items) else builtin("is_none", BOOL, first)
    elif isinstance(op, ast.In | ast.NotIn):
        term = scope.term(*left)
        if isinstance(second, Term) and term.type.base is Base.INT and not scope.fused:
            items = scope.coerce(second, INTS, right[1], "what `in` looks through")
            result = builtin("contains", BOOL, items, scope.coerce(term, INT, left[1], "this"))
        elif not isinstance(second, Items) or term.type == TENSOR:
            scope.fail(left[1], "`in` looks for an attribute among values that are written out")
        else:
            tests = [
                _compare_pair(left, ast.Eq(), (each, right[1]), node, scope)
                for each in second.items
            ]
            result = reduce(lambda a, b: builtin("or", BOOL, a, b), tests or [const(False)])
    else:
        return scope.term(binary(op, left, right, node, scope), node)
    return result if isinstance(op, ast.Is | ast.In) else builtin("not", BOOL, result)


def _comparison(node: ast.Compare, scope: Scope) -> Term:
    def both(a: Term, b: Term) -> Term:
        if a.type == b.type == BOOL:
            return builtin("and", BOOL, a, b)
        return operator(language.AND, [(a, node), (b, node)], node, scope)

    tests = []
    left = _operand(node.left, scope)
    for op, side in zip(node.ops, node.comparators, strict=True):
        value = evaluate(side, scope)
        if side is not node.comparators[-1] and isinstance(value, Term) and value.type == TENSOR:
            value = scope.shared(value, "middle", side)
        tests.append(_compare_pair(left, op, (value, side), node, scope))
        left = value, side
    for side in (node.left, *node.comparators) if scope.fused else ():
        # `mask & x > 0` is `(mask & x) > 0`.
        is_logic = isinstance(getattr(side, "op", None), _LOGIC_SYNTAX)
        if is_logic and not is_in_parentheses(scope.text, side):
            cause = f"`{ast.unparse(side)}` would be worked out first, and then compared"
            scope.fail(side, f"{cause}; put comparisons in parentheses")
    return reduce(both, tests)


def _short_circuit(parts: list[ast.expr], is_and: bool, scope: Scope) -> Term:
    result = check_condition(parts[0], scope)
    known = scope.assuming(parts[0], is_and)
    for part in parts[1:]:
        if result.kind is Kind.CONST and result.value != is_and:
            break
        if result.kind is Kind.CONST:
            result = check_condition(part, known)
        else:
            reached = known.nested()
            right = check_condition(part, reached)
            if reached.steps:
                test = result if is_and else builtin("not", BOOL, result)
                fork = Fork(test, part, scope, reached, scope.nested())
                result = fork.either(BOOL, right, const(not is_and), "holds")
                fork.close()
            else:
                result = builtin("and" if is_and else "or", BOOL, result, right)
        known = known.assuming(part, is_and)
    return result


def merged_result(fork: Fork, a: Value, b: Value, node: ast.expr | ast.stmt) -> Value:
    """The value of whichever path was taken."""
    value = fork.merged(a, b, "chosen", whole=not fork.scope.fused)
    if value is None:
        for side in (a, b):
            if isinstance(side, Term) and fork.scope.has_components(side):
                fork.scope.term(side, fork.node)
        shown = [a, b] if fork.scope.fused else [as_one_term(side) or side for side in (a, b)]
        fork.scope.fail(node, f"the two branches are {' and '.join(map(describe, shown))}")
    return value


def _choice(node: ast.IfExp, scope: Scope) -> Value:
    test = check_condition(node.test, scope)
    if test.kind is Kind.CONST:
        # The other side may make no sense, as in `x[k - 1] if k > 0 else 0`.
        taken = node.body if test.value else node.orelse
        return evaluate(taken, scope.assuming(node.test, bool(test.value)))
    then, otherwise = (scope.assuming(node.test, outcome).nested() for outcome in (True, False))
    a, b = evaluate(node.body, then), evaluate(node.orelse, otherwise)
    fork = Fork(test, node, scope, then, otherwise)
    value = merged_result(fork, a, b, node)
    fork.close()
    return value
