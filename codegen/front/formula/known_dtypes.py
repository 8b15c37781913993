"""What can be told of a tensor's dtype while a formula is checked. In doubt, the answer is no."""

from __future__ import annotations

from ...ir import language
from ...ir.dtypes import FLOATS
from ...ir.model import DTYPE, LIBRARY, Base, Body
from ...ir.terms import Kind, Term, const, walk
from ..scope import Scope

# Besides the views and the fused ops, these give floats for floats, unless they are given a dtype.
_KEEPS_FLOATS = {
    *("sum", "mean", "prod", "max", "min", "amax", "amin", "var", "std", "norm", "cumsum"),
    *("matmul", "reshape", "softmax", "log_softmax", "logsumexp", "clip"),
}
_LOGIC = (*language.BITWISE.values(), language.DETACH)


def _accepted(value: Term, scope: Scope) -> set[str]:
    is_input = value.kind is Kind.PARAM and value.type.base is Base.TENSOR
    return {*scope.entry.dtypes.of(value.name)} if is_input and scope.entry else set()


def _alternatives(value: Term, scope: Scope) -> tuple[Term, ...]:
    """The terms of which this is one, if it only names, converts or chooses."""
    if value.kind is Kind.LOCAL:
        return scope.draft.sources.get(value, ())[-2:]
    return value.args[-2:] if value.kind in (Kind.CONVERT, Kind.CHOICE) else ()


def _origins(value: Term, scope: Scope, seen: set[Term]) -> list[Term]:
    """The terms behind a value's names and choices, but for those that have been seen."""
    found, pending = [], [value]
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += (alternatives := _alternatives(each, scope))
            found += [] if alternatives else [each]
    return found


def is_condition(value: Term, scope: Scope) -> bool:
    seen: set[Term] = set()
    pending = _origins(value, scope, seen)
    for each in pending:
        if each.callee and each.callee.registry == LIBRARY and each.callee.name in _LOGIC:
            pending += [origin for arg in each.args for origin in _origins(arg, scope, seen)]
        elif each.callee and each.callee.dtypes.result == "bool":
            continue
        elif each.type.base is not Base.BOOL and _accepted(each, scope) != {"bool"}:
            return False
    return True


def is_float(value: Term, scope: Scope) -> bool:
    """Whether the value is a float on some path."""
    seen: set[Term] = set()
    pending = _origins(value, scope, seen)
    for each in pending:
        if (callee := each.callee) is None:
            accepted = _accepted(each, scope)
            if each.type.base is Base.FLOAT or (accepted and accepted <= {*FLOATS}):
                return True
            continue
        dtypes, pairs = callee.dtypes, list(zip(callee.params, each.args, strict=True))
        if dtypes.result == "bool" or dtypes.by_result:
            continue
        if callee.body.is_fused and not dtypes.computes_integers:
            return True
        keeps = callee.body.is_fused or callee.body is Body.VIEW or callee.name in _KEEPS_FLOATS
        dtype_args = [arg for param, arg in pairs if param.type.required == DTYPE]
        is_cast = any(t is not const(None) and t.kind is not Kind.CONVERT for t in walk(dtype_args))
        if keeps and callee.registry == LIBRARY and not is_cast:
            values = [
                arg
                for param, arg in pairs[: 1 if dtypes.result == "first" else None]
                if param.type.base is Base.TENSOR and param.name not in dtypes.by_input
            ]
            pending += [origin for arg in values for origin in _origins(arg, scope, seen)]
    return False
