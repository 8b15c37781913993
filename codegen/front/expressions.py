"""Type-checks one expression of a formula."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from functools import reduce

from ..diagnostics import unknown
from ..ir import language
from ..ir.model import (
    BOOL,
    FLOAT,
    INT,
    INTS,
    NONE,
    REALS,
    TENSOR,
    TENSORS,
    Base,
    Body,
    Entry,
    Type,
    tuple_of,
)
from ..ir.terms import Kind, LogicOperand, Term, builtin, const, convert, make
from .axes import Argument, intrinsic_call, on_the_same_rows, with_named_axes
from .fusable import check_fusable, fused_call_behind
from .scope import Scope, converts
from .signature import check_name
from .syntax import is_in_parentheses, locate

_ITEMS = {INTS: INT, REALS: FLOAT, TENSORS: TENSOR}
_LOGIC_SYNTAX = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)


def check_expression(node: ast.expr, scope: Scope) -> Term:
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
            return _call(node, name, scope)
        case ast.BinOp() if type(node.op) in language.BINARY:
            return _binary(
                node.op, _argument(node.left, scope), _argument(node.right, scope), scope
            )
        case ast.UnaryOp():
            return _unary(node, scope)
        case ast.Compare():
            return _comparison(node, scope)
        case ast.BoolOp():
            return _short_circuit(node, scope)
        case ast.IfExp():
            return _choice(node, scope)
        case ast.List():
            return _list(node, scope)
        case ast.Tuple(elts=[_, _, *_] as elements):
            items = [_tuple_item(element, scope) for element in elements]
            return make(
                Kind.TUPLE, tuple_of([TENSOR if scope.fused else i.type for i in items]), "", *items
            )
        case ast.ListComp() if not scope.fused:
            return _comprehension(node, scope)
        case ast.Subscript() if not scope.fused:
            return _subscript(node, scope)
    scope.fail(node, f"`{ast.unparse(node)}` is not part of the formula language")


def check_as(node: ast.expr, target: Type, what: str, scope: Scope) -> Term:
    return scope.coerce(check_expression(node, scope), target, node, what)


def check_condition(node: ast.expr, scope: Scope) -> Term:
    value = check_expression(node, scope)
    if value.type == TENSOR:
        scope.fail(node, "this condition depends on a tensor's values; use where(), &, | or ~")
    return scope.coerce(value, BOOL, node, "a condition")


def _argument(node: ast.expr, scope: Scope) -> Argument:
    return check_expression(node, scope), node


def _as_tensor(argument: Argument, what: str, scope: Scope) -> Term:
    value, node = argument
    if scope.fused and value.type.is_number and not value.type.optional:
        return value
    return scope.coerce(value, TENSOR, node, what)


def _tuple_item(node: ast.expr, scope: Scope) -> Term:
    value = check_expression(node, scope)
    if value.type.base is Base.TENSOR and not scope.fused:
        return value
    return _as_tensor((value, node), "a tuple's item", scope)


def _apply(
    entry: Entry, name: str, given: dict[str, Argument], node: ast.expr, scope: Scope
) -> Term:
    if scope.fused:
        given = with_named_axes(entry, given, scope)
        if behind := fused_call_behind(entry, name, given, node, scope):
            return _apply(behind[0], behind[0].name, behind[1], node, scope)
        check_fusable(entry, name, node, scope)
        given = on_the_same_rows(entry, given, node, scope)
    args = []
    for param in entry.params:
        if param.name not in given and not param.has_default:
            scope.fail(node, f"'{name}' needs the argument '{param.name}'")
        value, where = given.get(param.name, (const(param.default), node))
        is_target = name != entry.name and param.name in entry.inplace
        takes_numbers = entry.body.is_fused and param.type.base is Base.TENSOR
        if takes_numbers and value.type.is_number and not value.type.optional and not is_target:
            args.append(value)
        else:
            args.append(scope.coerce(value, param.type, where, f"'{param.name}' of '{name}'"))
    has_tensor = any(arg.type.base is Base.TENSOR for arg in args)
    needs_tensor = entry.body is Body.ROWWISE or (entry.body.is_fused and not scope.fused)
    if needs_tensor and not has_tensor:
        scope.fail(node, f"'{name}' needs a tensor here; on numbers alone, use operators")
    return make(Kind.CALL, entry.result_type, name, *args, callee=entry)


def _operator(name: str, operands: list[Argument], node: ast.expr, scope: Scope) -> Term:
    entry = scope.op(node, name, is_operator=True)
    given = {param.name: operand for param, operand in zip(entry.params, operands, strict=False)}
    return _apply(entry, name, given, node, scope)


def _check_not_pairwise(node: ast.Call, name: str, scope: Scope) -> None:
    """Python reads `max(x, 0)` as the larger of two, where the op would take 0 as its axis."""
    if len(node.args) != 2 or node.keywords:
        return
    second = node.args[1]
    is_named_axis = isinstance(second, ast.Name) and re.search("ax[ie]s|dim", second.id)
    if not is_named_axis and check_expression(second, scope).type.base not in (
        Base.INTS,
        Base.NONE,
    ):
        first, second_text = map(ast.unparse, node.args)
        cause = (
            f"{name}() reduces along an axis; write `{name}({first}, axis={second_text})` for that"
        )
        pairwise = f"{language.PAIRWISE[name]}({first}, {second_text})"
        scope.fail(node, f"{cause}, or `{pairwise}` to compare each element")


def _call(node: ast.Call, name: str, scope: Scope) -> Term:
    if intrinsic := intrinsic_call(name, node, scope, lambda arg: check_expression(arg, scope)):
        return intrinsic
    if name in language.BUILTINS:
        return _builtin_call(node, name, scope)
    entry = scope.op(node, name)
    names = [param.name for param in entry.params]
    if name in language.PAIRWISE and entry is scope.callees.operators.get(name) and not scope.fused:
        _check_not_pairwise(node, name, scope)
    if len(node.args) > len(names):
        scope.fail(node, f"'{name}' takes at most {len(names)} arguments, not {len(node.args)}")
    given = {key: _argument(arg, scope) for key, arg in zip(names, node.args, strict=False)}
    for keyword in node.keywords:
        if keyword.arg is None or keyword.arg not in names:
            scope.fail(keyword, unknown("argument", keyword.arg or "**", names))
        if keyword.arg in given:
            scope.fail(keyword, f"'{keyword.arg}' is given twice")
        given[keyword.arg] = _argument(keyword.value, scope)
    return _apply(entry, name, given, node, scope)


def _builtin_call(node: ast.Call, name: str, scope: Scope) -> Term:
    types, result = language.BUILTINS[name]
    if scope.fused and scope.axis is None:
        scope.fail(node, f"an elementwise formula sees one element, so it cannot use {name}()")
    if scope.fused:
        scope.fail(node, f"a rowwise formula cannot use {name}(); it has {language.ROW_LENGTH}()")
    if node.keywords or len(node.args) != len(types):
        scope.fail(node, f"{name}() takes ({', '.join(map(str, types))})")
    if name == "len" and (items := check_expression(node.args[0], scope)).type in _ITEMS:
        return builtin(name, result, items)
    what = f"the argument of {name}()"
    return builtin(
        name, result, *(check_as(a, t, what, scope) for a, t in zip(node.args, types, strict=True))
    )


def _note_logic(symbol: str, name: str, operands: list[Argument], scope: Scope) -> None:
    for value, node in operands if scope.fused else ():
        scope.logic.append(LogicOperand(value, symbol, name, locate(scope.text, node)))


def _binary(op: ast.AST, left: Argument, right: Argument, scope: Scope) -> Term:
    symbol, name = language.BINARY[type(op)]
    (a, node), (b, _) = left, right
    if name in language.LOGIC:
        numbers = {Base.FLOAT, Base.INT, Base.SCALAR} if scope.fused else {Base.FLOAT}
        if {a.type.base, b.type.base} & numbers:
            # `x ^ 2` and `x > 0 & y > 0` would otherwise pass, and mean something else.
            advice = "a power is written **" if symbol == "^" else "put comparisons in parentheses"
            cause = f"here '{symbol}' joins conditions; {advice}"
            scope.fail(node, f"{cause}, or call {language.BITWISE[name]}()")
        _note_logic(symbol, name, [left, right], scope)
        name = name if scope.fused else language.BITWISE[name]
    if Base.TENSOR in (a.type.base, b.type.base):
        return _operator(name, [left, right], node, scope)
    if (
        a.type.is_number
        and b.type.is_number
        and symbol in language.ARITHMETIC + language.COMPARISONS
    ):
        whole = {a.type.base, b.type.base} <= {Base.INT, Base.BOOL} and symbol not in ("/", "**")
        common = INT if whole else FLOAT
        operands = [scope.coerce(v, common, at, "this operand") for v, at in (left, right)]
        return builtin(symbol, BOOL if symbol in language.COMPARISONS else common, *operands)
    if symbol == "+" and a.type == b.type and a.type in (INTS, TENSORS):
        return builtin("join", a.type, a, b)
    if symbol in ("==", "!=") and a.type.base in (Base.STR, Base.DTYPE, Base.INTS):
        common = b.type.required if b.type.base is Base.DTYPE else a.type.required
        operands = [scope.coerce(v, common, at, "this operand") for v, at in (left, right)]
        return builtin(symbol, BOOL, *operands)
    scope.fail(node, f"'{symbol}' does not apply to {a.type} and {b.type}")


def _unary(node: ast.UnaryOp, scope: Scope) -> Term:
    if isinstance(node.op, ast.Not):
        return builtin("not", BOOL, check_condition(node.operand, scope))
    value, where = operand = _argument(node.operand, scope)
    if isinstance(node.op, ast.Invert):
        _note_logic("~", language.NOT, [operand], scope)
        name = language.NOT if scope.fused else language.BITWISE[language.NOT]
        return _operator(name, [operand], node, scope)
    if value.type.base is not Base.TENSOR:
        number = INT if converts(value, INT) else FLOAT
        value = scope.coerce(value, number, where, "this operand")
        return value if isinstance(node.op, ast.UAdd) else builtin("negative", number, value)
    if isinstance(node.op, ast.UAdd):
        return value
    return _operator(language.NEGATE, [operand], node, scope)


def _compare_pair(left: ast.expr, op: ast.cmpop, right: ast.expr, scope: Scope) -> Term:
    first = _argument(left, scope)
    if isinstance(op, ast.Is | ast.IsNot):
        if check_expression(right, scope).type != NONE:
            scope.fail(right, "`is` compares with None only")
        result = builtin("is_none", BOOL, first[0])
    elif isinstance(op, ast.In | ast.NotIn):
        if not isinstance(right, ast.Tuple | ast.List) or not right.elts or first[0].type == TENSOR:
            scope.fail(left, "`in` looks for an attribute among values that are written out")
        tests = [_binary(ast.Eq(), first, _argument(each, scope), scope) for each in right.elts]
        result = reduce(lambda a, b: builtin("or", BOOL, a, b), tests)
    else:
        return _binary(op, first, _argument(right, scope), scope)
    return result if isinstance(op, ast.Is | ast.In) else builtin("not", BOOL, result)


def _comparison(node: ast.Compare, scope: Scope) -> Term:
    def both(a: Term, b: Term) -> Term:
        if a.type == b.type == BOOL:
            return builtin("and", BOOL, a, b)
        return _operator(language.AND, [(a, node), (b, node)], node, scope)

    pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
    result = reduce(both, [_compare_pair(left, op, right, scope) for left, op, right in pairs])
    for side in (node.left, *node.comparators) if scope.fused else ():
        # `mask & x > 0` is `(mask & x) > 0`.
        is_logic = isinstance(getattr(side, "op", None), _LOGIC_SYNTAX)
        if is_logic and not is_in_parentheses(scope.text, side):
            cause = f"`{ast.unparse(side)}` would be worked out first, and then compared"
            scope.fail(side, f"{cause}; put comparisons in parentheses")
    return result


def _short_circuit(node: ast.BoolOp, scope: Scope) -> Term:
    is_and = isinstance(node.op, ast.And)
    parts = []
    for part in node.values:
        parts.append(check_condition(part, scope))
        scope = scope.assuming(part, is_and)
    return reduce(lambda a, b: builtin("and" if is_and else "or", BOOL, a, b), parts)


def _choice(node: ast.IfExp, scope: Scope) -> Term:
    test = check_condition(node.test, scope)
    a = check_expression(node.body, scope.assuming(node.test, True))
    b = check_expression(node.orelse, scope.assuming(node.test, False))
    if scope.fused and TENSOR in (a.type, b.type):
        a = _as_tensor((a, node.body), "this branch", scope)
        b = _as_tensor((b, node.orelse), "this branch", scope)
        return make(Kind.CHOICE, TENSOR, "", test, a, b)
    optional = any(side.type.optional or side.type == NONE for side in (a, b))
    # A Scalar keeps the kind of either side, which a float would lose.
    for side in sorted((a, b), key=lambda side: side.type.base is not Base.SCALAR):
        common = replace(side.type, optional=optional)
        if optional and side.type.base in (Base.TUPLE, Base.TENSORS):
            break
        if side.type != NONE and converts(a, common) and converts(b, common):
            return make(Kind.CHOICE, common, "", test, convert(a, common), convert(b, common))
    scope.fail(node, f"the two branches are {a.type} and {b.type}")


def _list(node: ast.List, scope: Scope) -> Term:
    of_tensors = any(check_expression(e, scope).type.base is Base.TENSOR for e in node.elts[:1])
    item_type, list_type = (TENSOR, TENSORS) if of_tensors else (INT, INTS)
    items = [check_as(element, item_type, "this item", scope) for element in node.elts]
    return make(Kind.LIST, list_type, "", *items)


def _comprehension(node: ast.ListComp, scope: Scope) -> Term:
    match node.generators:
        case [
            ast.comprehension(
                target=ast.Name(id=name) as target,
                iter=ast.Call(func=ast.Name(id="range"), args=[count], keywords=[]),
                ifs=[],
                is_async=0,
            )
        ]:
            check_name(name, locate(scope.text, target), "variable name")
            if name in scope.names:
                scope.fail(target, f"'{name}' is already defined; a name keeps its first value")
            inner = replace(scope, names={**scope.names, name: make(Kind.LOCAL, INT, name)})
            of_tensors = check_expression(node.elt, inner).type.base is Base.TENSOR
            list_type = TENSORS if of_tensors else INTS
            item = check_as(node.elt, _ITEMS[list_type], "this item", inner)
            return make(Kind.EACH, list_type, name, check_as(count, INT, "a count", scope), item)
    scope.fail(node, "a comprehension has the form [ITEM for NAME in range(COUNT)]")


def _subscript(node: ast.Subscript, scope: Scope) -> Term:
    items = check_expression(node.value, scope)
    index = node.slice
    if not isinstance(index, ast.Slice) and items.type in _ITEMS:
        position = check_as(index, INT, "an index", scope)
        return builtin("item", _ITEMS[items.type], items, position)
    if isinstance(index, ast.Slice) and index.step is None and items.type == INTS:
        start = check_as(index.lower, INT, "a bound", scope) if index.lower else const(0)
        stop = check_as(index.upper, INT, "a bound", scope) if index.upper else const(2**63 - 1)
        return builtin("slice", INTS, items, start, stop)
    scope.fail(node, f"{items.type} cannot be indexed like this")
