"""Which calls an elementwise or rowwise formula may make."""

from __future__ import annotations

import ast

from ..ir import language, synonyms
from ..ir.model import Body, Entry
from ..ir.terms import LAST_AXIS, Kind, const, convert, param_term, substitute
from .axes import Arguments, unconverted
from .scope import Scope, converts

_FILLED = {name: f"`{n}`" for name, n in synonyms.FILLED.items()} | {
    "full_like": "the number itself"
}


def _fits(entry: Entry, scope: Scope) -> bool:
    return entry.body is Body.ELEMENTWISE or (entry.body is Body.ROWWISE and scope.axis is not None)


def fused_call_behind(
    entry: Entry, name: str, given: Arguments, node: ast.expr, scope: Scope
) -> tuple[Entry, Arguments] | None:
    """If a library composite only forwards its arguments to a fused op, returns that call."""
    formula = scope.callees.composites.get(entry)
    if formula is None or formula.steps or name != entry.name:
        return None
    values = {}
    for param in entry.params:
        value = given[param.name][0] if param.name in given else const(param.default)
        if not converts(value, param.type):
            return None
        values[param_term(param)] = convert(value, param.type)
    call = formula.result
    while (
        call.kind is Kind.CHOICE and (test := substitute(call.args[0], values)).kind is Kind.CONST
    ):
        call = call.args[1 if test.value else 2]
    if call.callee is None or not call.callee.body.is_fused:
        return None
    passed: Arguments = {}
    for param, arg in zip(call.callee.params, call.args, strict=True):
        while arg.kind is Kind.CHOICE:
            if (test := substitute(arg.args[0], values)).kind is not Kind.CONST:
                return None
            arg = arg.args[1 if test.value else 2]
        if (source := unconverted(arg)) not in values:
            return None
        value = unconverted(values[source])
        if source.name in given or param.name != call.callee.axis or value is not LAST_AXIS:
            passed[param.name] = given.get(source.name, (value, node))
    return call.callee, passed


def check_fusable(entry: Entry, name: str, node: ast.expr, scope: Scope) -> None:
    if entry.shapes:
        cause = f"'{name}' has shapes of its own, so it cannot be part of another kernel"
        scope.fail(node, f"{cause}; use `composite`")
    is_detach = entry is scope.callees.operators.get(language.DETACH)
    if name == entry.name and (is_detach or _fits(entry, scope)):
        return
    if entry.body is Body.ROWWISE and name == entry.name:
        # The author may have called a composite, which only forwards to this op.
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else name
        scope.fail(node, f"'{name}' works on whole rows; use `rowwise` in place of `elementwise`")
    advice, by_rows = "use `composite`", f"row_{name}"
    args = node.args if isinstance(node, ast.Call) and not node.keywords else []
    if (pairwise := language.PAIRWISE.get(name)) and len(args) == 2:
        advice = f"did you mean '{pairwise}'? {by_rows}() reduces along a row"
        if ast.unparse(args[1]) in ("-1", "axis", "dim"):
            advice = f"write {by_rows}() to reduce along a row, or {pairwise}() to compare elements"
    elif number := _FILLED.get(name):
        advice = f"a number broadcasts, so write {number}"
    elif name == "logsumexp":
        advice += ", or `rowwise` with `keepdim=True`"
        if scope.axis is not None:
            advice = "to fuse it, give it the axis of the rows and `keepdim=True`"
    elif by_rows in scope.callees.ops and scope.axis is not None:
        advice = f"did you mean '{by_rows}'? It reduces along the row only"
    elif by_rows in scope.callees.ops:
        advice += f", or `rowwise` with {by_rows}()"
    kinds = "elementwise" if scope.axis is None else "elementwise or rowwise"
    scope.fail(node, f"'{name}' is not {kinds}, so it cannot be fused; {advice}")
