"""Applies ops and operators to values that have been checked."""

from __future__ import annotations

import ast
import copy
from typing import Any, NoReturn

from ...ir import language
from ...ir.formulas import LogicOperand
from ...ir.model import BOOL, FLOAT, INT, INTS, TENSOR, TENSORS, Base, Body, Entry
from ...ir.terms import Kind, Term, builtin, const, make
from ..axes import Arguments, on_the_same_rows, with_named_axes
from ..fusable import check_fusable, fused_call_behind
from ..scope import Scope, converts
from ..syntax import locate
from .known_dtypes import is_float
from .values import ITEM_TYPES, Items, Operand, Value, as_axis_names, as_one_term, describe


def _with_names(node: Any, names: dict[ast.expr, str]) -> Any:
    if isinstance(node, list):
        return [_with_names(each, names) for each in node]
    if not isinstance(node, ast.AST):
        return node
    if node in names:
        return ast.Name(names[node])
    changed = copy.copy(node)
    for name, child in ast.iter_fields(node):
        setattr(changed, name, _with_names(child, names))
    return changed


def _item_by_item(whole: ast.expr, lists: list[ast.expr]) -> str:
    """The comprehension that does to each item what `whole` tried to do to these lists."""
    used = {node.id for node in ast.walk(whole) if isinstance(node, ast.Name)}
    free = (name for n in range(len(used) + len(lists)) for c in "uvw" if (name := c + "_" * n))
    names = dict(zip(lists, (name for name in free if name not in used), strict=False))
    source = ", ".join(map(ast.unparse, names))
    source = f"zip({source})" if len(names) > 1 else source
    return f"[{ast.unparse(_with_names(whole, names))} for {', '.join(names.values())} in {source}]"


def refuse_lists(lists: list[Operand], whole: ast.expr, scope: Scope) -> NoReturn:
    value, node = lists[0]
    cause = f"`{ast.unparse(node)}` is {describe(value)}, which has no arithmetic of its own"
    scope.fail(node, f"{cause}; write `{_item_by_item(whole, [at for _, at in lists])}`")


def is_list(value: Value) -> bool:
    return isinstance(value, Items) or value.type in ITEM_TYPES


def _as_terms(entry: Entry, given: dict[str, Operand], node: ast.expr, scope: Scope) -> Arguments:
    types = {param.name: param.type for param in entry.params}
    lists = [
        v for k, v in given.items() if isinstance(v[0], Items) and types[k].base is Base.TENSOR
    ]
    if lists and entry.body.is_fused:
        refuse_lists(lists, node, scope)
    terms = {}
    for name, (value, where) in given.items():
        term = as_axis_names(value) if scope.axis is not None else None
        if term is None and isinstance(value, Items):
            scope.coerce(value, types[name], where, f"'{name}' of '{entry.name}'")
        terms[name] = term or scope.term(value, where, types[name]), where
    return terms


def _on_numbers_advice(node: ast.expr, scope: Scope) -> str:
    if scope.fused or not isinstance(node, ast.Call) or not node.args:
        return "on numbers alone, use operators"
    tensors = ((n, v) for n, v in scope.names.items() if isinstance(v, Term) and v.type == TENSOR)
    dtype = next((f", dtype({name})" for name, value in tensors if is_float(value, scope)), "")
    tensor = f"full([], {ast.unparse(node.args[0])}{dtype})"
    return f"write `{ast.unparse(_with_names(node, {node.args[0]: tensor}))}`"


def apply(
    entry: Entry, name: str, operands: dict[str, Operand], node: ast.expr, scope: Scope
) -> Term:
    """The call of an op. `name` is the op's own, or that of its in-place variant."""
    if scope.fused and entry not in scope.callees.composites:
        check_fusable(entry, name, node, scope)
    given = _as_terms(entry, operands, node, scope)
    if scope.fused:
        given = with_named_axes(entry, given, scope)
        if behind := fused_call_behind(entry, name, given, node, scope):
            return apply(behind[0], behind[0].name, {**behind[1]}, node, scope)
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
        scope.fail(node, f"'{name}' needs a tensor here; {_on_numbers_advice(node, scope)}")
    return make(Kind.CALL, entry.result_type, name, *args, callee=entry)


def operator(name: str, operands: list[Operand], node: ast.expr, scope: Scope) -> Term:
    """The call of one of the library's ops, even if the registry has its own of that name."""
    entry = scope.op(node, name, is_operator=True)
    given = {param.name: operand for param, operand in zip(entry.params, operands, strict=False)}
    return apply(entry, name, given, node, scope)


def _note_logic(symbol: str, name: str, operands: list[Operand], scope: Scope) -> None:
    for value, node in operands if scope.fused else ():
        operand = scope.term(value, node)
        scope.draft.logic.append(LogicOperand(operand, symbol, name, locate(scope.text, node)))


def joined(left: Operand, right: Operand, scope: Scope) -> Value:
    """The items of one list, followed by those of another."""
    (a, node), (b, _) = left, right
    if isinstance(a, Items) and isinstance(b, Items):
        return Items(a.items + b.items, a.is_tuple)
    for known in (side.type for side in (a, b) if isinstance(side, Term)):
        first, second = as_one_term(a, known), as_one_term(b, known)
        if first and second and first.type == second.type and first.type in ITEM_TYPES:
            return builtin("join", first.type, first, second)
    scope.fail(node, f"'+' does not apply to {describe(a)} and {describe(b)}")


def _on_lists(symbol: str, left: Operand, right: Operand, whole: ast.expr, scope: Scope) -> Value:
    (a, _), (b, _) = left, right
    lists = [side for side in (left, right) if is_list(side[0])]
    match lists:
        case [(_, ast.List(elts=[item]) as written)] if symbol == "*":
            count = ast.unparse(right[1] if written is left[1] else left[1])
            repeated = f"[{ast.unparse(item)} for _ in range({count})]"
            scope.fail(written, f"a list has no arithmetic; to repeat an item, write `{repeated}`")
    if symbol != "+" or len(lists) == 1:
        refuse_lists(lists, whole, scope)
    known = [side for side in (a, b) if isinstance(side, Items)]
    has_components = any(side.is_components for side in known)
    if has_components and len(known) == 2 and len(known[0].items) == len(known[1].items):
        first, second = (ast.unparse(node) for _, node in lists)
        added = _item_by_item(whole, [node for _, node in lists])
        cause = f"'+' would join these components; write `{added}` to add them"
        scope.fail(left[1], f"{cause}, or `[*{first}, *{second}]` to join them")
    return joined(left, right, scope)


def binary(op: ast.AST, left: Operand, right: Operand, whole: ast.expr, scope: Scope) -> Value:
    symbol, name = language.BINARY[type(op)]
    node = left[1]
    if is_list(left[0]) or is_list(right[0]):
        sides = [as_one_term(side, INTS) for side, _ in (left, right)]
        if symbol not in ("==", "!=") or any(not side or side.type == TENSORS for side in sides):
            return _on_lists(symbol, left, right, whole, scope)
    a, b = (scope.term(value, at, INTS) for value, at in (left, right))
    if name in language.LOGIC:
        numbers = {Base.FLOAT, Base.INT, Base.SCALAR} if scope.fused else {Base.FLOAT}
        has_floats = not scope.fused and (is_float(a, scope) or is_float(b, scope))
        if has_floats or {a.type.base, b.type.base} & numbers:
            # `x ^ 2` and `x > 0 & y > 0` would otherwise pass, and mean something else.
            advice = "a power is written **" if symbol == "^" else "put comparisons in parentheses"
            if has_floats:
                scope.fail(node, f"here '{symbol}' would take the bits of a float; {advice}")
            cause = f"here '{symbol}' joins conditions; {advice}"
            scope.fail(node, f"{cause}, or call {language.BITWISE[name]}()")
        _note_logic(symbol, name, [left, right], scope)
        name = name if scope.fused else language.BITWISE[name]
    if Base.TENSOR in (a.type.base, b.type.base):
        return operator(name, [left, right], node, scope)
    if (
        a.type.is_number
        and b.type.is_number
        and symbol in language.ARITHMETIC + language.COMPARISONS
    ):
        is_whole = {a.type.base, b.type.base} <= {Base.INT, Base.BOOL} and symbol not in ("/", "**")
        common = INT if is_whole else FLOAT
        operands = [scope.coerce(v, common, at, "this operand") for v, at in (left, right)]
        return builtin(symbol, BOOL if symbol in language.COMPARISONS else common, *operands)
    if symbol in ("==", "!=") and a.type.base in (Base.STR, Base.DTYPE, Base.INTS):
        common = b.type.required if b.type.base is Base.DTYPE else a.type.required
        operands = [scope.coerce(v, common, at, "this operand") for v, at in (left, right)]
        return builtin(symbol, BOOL, *operands)
    scope.fail(node, f"'{symbol}' does not apply to {a.type} and {b.type}")


def unary(node: ast.UnaryOp, operand: Operand, scope: Scope) -> Term:
    """Applies `+`, `-` or `~`."""
    if is_list(operand[0]):
        refuse_lists([operand], node, scope)
    value = scope.term(*operand)
    if isinstance(node.op, ast.Invert):
        _note_logic("~", language.NOT, [operand], scope)
        name = language.NOT if scope.fused else language.BITWISE[language.NOT]
        return operator(name, [operand], node, scope)
    if value.type.base is not Base.TENSOR:
        number = INT if converts(value, INT) else FLOAT
        value = scope.coerce(value, number, node.operand, "this operand")
        return value if isinstance(node.op, ast.UAdd) else builtin("negative", number, value)
    if isinstance(node.op, ast.UAdd):
        return value
    return operator(language.NEGATE, [operand], node, scope)
