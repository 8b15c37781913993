"""Checks a call: of an op, of a helper or of a built-in function."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from ...diagnostics import nearest, unknown
from ...ir import language
from ...ir.model import FLOAT, INT, TENSOR, Base, Entry
from ...ir.terms import Term, builtin, const
from ..axes import intrinsic_call
from ..scope import Scope
from ..spellings import usual_spellings
from .folds import fold, on_numbers
from .indexing import Evaluate, run_time_list, with_known_length
from .inlining import inline
from .iterables import is_iterable_call, listed
from .operators import apply, is_list, refuse_lists
from .values import Items, Operand, Value, as_axis_names


def _positional(node: ast.Call, evaluate: Evaluate, scope: Scope) -> list[Operand]:
    operands: list[Operand] = []
    for arg in node.args:
        if not isinstance(arg, ast.Starred):
            operands.append((evaluate(arg, scope), arg))
        elif isinstance(value := with_known_length(evaluate(arg.value, scope), arg, scope), Items):
            operands += [(item, arg) for item in value.items]
        else:
            scope.fail(arg, "in a call, `*` takes a list of known length; pass this without it")
    return operands


def _unknown_keyword(keyword: str, names: Sequence[str]) -> str:
    meant = nearest(keyword, names)
    if meant and keyword in meant and len(meant) > len(keyword) + 2:
        # `dim` resembles `keepdim`, which is another thing.
        return f"unknown argument '{keyword}'; expected one of: {', '.join(names)}"
    return unknown("argument", keyword, names)


def _matched(
    node: ast.Call,
    name: str,
    names: Sequence[str],
    aliases: Mapping[str, str],
    operands: list[Operand],
    evaluate: Evaluate,
    scope: Scope,
) -> dict[str, Operand]:
    """The call's arguments by the callee's names for them."""
    if len(operands) > len(names):
        scope.fail(node, f"'{name}' takes at most {len(names)} arguments, not {len(operands)}")
    given = dict(zip(names, operands, strict=False))
    for keyword in node.keywords:
        key = aliases.get(keyword.arg or "", keyword.arg or "**")
        if key not in names:
            scope.fail(keyword, _unknown_keyword(key, names))
        if key in given:
            scope.fail(keyword, f"'{key}' is given twice")
        given[key] = evaluate(keyword.value, scope), keyword.value
    return given


def _check_not_pairwise(node: ast.Call, name: str, operands: list[Operand], scope: Scope) -> None:
    """Python reads `max(x, 0)` as the larger of two, where the op would take 0 as its axis."""
    if len(operands) != 2 or node.keywords:
        return
    value, second = operands[1]
    words = ("axis", "axes", "dim")
    is_named_axis = isinstance(second, ast.Name) and any(word in second.id for word in words)
    if not is_named_axis and scope.term(value, second).type.base not in (Base.INTS, Base.NONE):
        first, second_text = (ast.unparse(where) for _, where in operands)
        cause = (
            f"{name}() reduces along an axis; write `{name}({first}, axis={second_text})` for that"
        )
        pairwise = f"{language.PAIRWISE[name]}({first}, {second_text})"
        scope.fail(node, f"{cause}, or `{pairwise}` to compare each element")


def _builtin_call(node: ast.Call, name: str, operands: list[Operand], scope: Scope) -> Term:
    types, result = language.BUILTINS[name]
    values = [with_known_length(value, where, scope) for value, where in operands]
    match name, values:
        case "len", [Items(items)]:
            return const(len(items))
        case "len", [value] if scope.fused or is_list(value):
            return builtin(name, INT, run_time_list(value, node.args[0], "count", scope))
        case "int", [Term(value=int() | float() as number)] if abs(number) < 2**63:
            return const(int(number))
    if scope.fused and scope.axis is None:
        scope.fail(node, f"an elementwise formula sees one element, so it cannot use {name}()")
    if scope.fused:
        scope.fail(node, f"a rowwise formula cannot use {name}(); it has {language.ROW_LENGTH}()")
    if node.keywords or len(operands) != len(types):
        scope.fail(node, f"{name}() takes ({', '.join(map(str, types))})")
    what = f"the argument of {name}()"
    pairs = zip(operands, types, strict=True)
    return builtin(name, result, *(scope.coerce(v, t, at, what) for (v, at), t in pairs))


def _float(node: ast.Call, operands: list[Operand], scope: Scope) -> Term:
    match operands:
        case [(Term(value=str() as text), _)] if text in ("inf", "+inf", "-inf", "nan"):
            return const(float(text))
        case [(Term() as value, where)] if value.type.is_number and not node.keywords:
            return scope.coerce(value, FLOAT, where, "the argument of float()")
    advice = "a fused formula converts as it needs to" if scope.fused else "use cast()"
    scope.fail(node, f"float() takes one number; for a tensor, {advice}")


def _intrinsic(
    node: ast.Call, name: str, operands: list[Operand], evaluate: Evaluate, scope: Scope
) -> Term | None:
    known = {where: value for value, where in operands}

    def check(arg: ast.expr) -> Term:
        value = known[arg] if arg in known else evaluate(arg, scope)
        if isinstance(value, Items) and not as_axis_names(value):
            refuse_lists([(value, arg)], node, scope)
        return as_axis_names(value) or scope.term(value, arg)

    return intrinsic_call(name, node, scope, check)


def _with_one_list(entry: Entry, operands: list[Operand]) -> list[Operand]:
    """Gathers the arguments that stand for one list, as in `reshape(x, 2, 3)`."""
    for position, param in enumerate(entry.params):
        takes_several = param.variadic or param.name == entry.spellings.unpacked
        rest = operands[position:]
        wanted = TENSOR if param.variadic else INT
        are_items = all(isinstance(value, Term) and value.type == wanted for value, _ in rest)
        if takes_several and are_items and len(rest) > (not param.variadic):
            return [*operands[:position], (Items(tuple(value for value, _ in rest)), rest[0][1])]
    return operands


def _op_call(
    node: ast.Call, name: str, operands: list[Operand], evaluate: Evaluate, scope: Scope
) -> Term:
    entry = scope.op(node, name)
    spellings = entry.spellings if entry.is_public else usual_spellings(entry.params, entry.outputs)
    if spellings.overload and len(operands) > len(entry.params):
        is_library = entry is scope.callees.operators.get(name)
        entry = scope.op(node, name := spellings.overload.value, is_operator=is_library)
        spellings = entry.spellings
    names = [param.name for param in entry.params]
    for keyword in node.keywords if spellings.unlike_pytorch else ():
        if keyword.arg not in (*names, *spellings.keywords):
            scope.fail(keyword, f"unknown argument '{keyword.arg}'; {spellings.unlike_pytorch}")
    operands = _with_one_list(entry, operands)
    given = _matched(node, name, names, spellings.keywords, operands, evaluate, scope)
    return apply(entry, name, given, node, scope)


def is_function(name: str, scope: Scope) -> bool:
    """Whether a call of this name needs no op of that name."""
    callees = scope.callees
    tables = (language.BUILTINS, language.INTRINSICS, language.ITERABLES, ("float",))
    return any(name in table for table in (*tables, callees.helpers, callees.aliases))


def call(
    node: ast.Call, name: str, evaluate: Evaluate, scope: Scope, *, is_method: bool = False
) -> Value:
    """Checks `name(...)`. For a method, `node` has the receiver as its first argument."""
    callees = scope.callees
    if is_iterable_call(node, scope) and not is_method:
        return listed(node, evaluate, scope)
    operands = _positional(node, evaluate, scope)
    if helper := callees.helpers.get(name):
        names = [param.name for param in helper.params]
        given = _matched(node, name, names, {}, operands, evaluate, scope)
        return inline(helper, given, node, scope)
    name = name if name in callees.ops else callees.aliases.get(name, name)
    if intrinsic := _intrinsic(node, name, operands, evaluate, scope):
        return intrinsic
    if name == "float" and name not in callees.ops:
        return _float(node, operands, scope)
    if name in language.BUILTINS:
        return _builtin_call(node, name, operands, scope)
    if callees.ops.get(name) is callees.operators.get(name) and operands:
        is_fold = name in language.LIST_FOLDS and (scope.fused or name != language.ADD_N)
        if is_fold and is_list(operands[0][0]):
            return fold(node, name, operands, scope, is_method=is_method)
        if number := on_numbers(node, name, operands, scope):
            return number
        if name in language.PAIRWISE and not scope.fused and not is_method:
            _check_not_pairwise(node, name, operands, scope)
    return _op_call(node, name, operands, evaluate, scope)
