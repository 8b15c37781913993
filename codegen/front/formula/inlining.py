"""Inlines a call of a helper, by checking its body with the caller's values."""

from __future__ import annotations

import ast
from dataclasses import replace

from ...diagnostics import Mistake
from ...ir.helpers import Helper, HelperParam
from ...ir.model import NONE, Base
from ...ir.terms import Term, const
from ..scope import Scope
from ..syntax import locate
from .indexing import with_known_length
from .values import Items, Operand, Value, as_axis_names, leaves


class HelperMistake(Mistake):
    """A mistake in a helper's body. Every op that calls the helper may meet the same one."""


def _argument(param: HelperParam, operand: Operand, helper: Helper, scope: Scope) -> Value:
    """The value as it was passed, converted only as far as the declared type requires."""
    value, node = operand
    if (type_ := param.type) is None:
        return value
    if scope.fused and type_.holds_tensors:
        kinds = [leaf.type for leaf in leaves(value) if type_.optional or not leaf.type.optional]
        is_operands = all(kind.is_number or kind.base is Base.TENSOR for kind in kinds)
        is_whole = len(kinds) == len(list(leaves(value)))
        if is_operands and is_whole and (isinstance(value, Items) or type_.base is Base.TENSOR):
            return value
    is_axis_name = as_axis_names(Items((value,))) is not None
    if is_axis_name and scope.axis is not None and type_.base in (Base.INT, Base.INTS):
        return value
    may_be_none = isinstance(value, Term) and (value.type.optional or value.type == NONE)
    target = type_ if may_be_none else type_.required
    term = scope.coerce(value, target, node, f"'{param.name}' of '{helper.name}'")
    return with_known_length(term, node, scope)


def inline(helper: Helper, given: dict[str, Operand], node: ast.expr, scope: Scope) -> Value:
    names = {}
    for param in helper.params:
        if param.name not in given and not param.has_default:
            scope.fail(node, f"'{helper.name}' needs the argument '{param.name}'")
        default = with_known_length(const(param.default), node, scope)
        value = _argument(param, given.get(param.name, (default, node)), helper, scope)
        names[param.name] = scope.shared_items(value, param.name, node)
    library = scope.callees.library
    is_foreign = library is not None and library.helpers.get(helper.name) is helper
    inner = replace(
        scope,
        text=helper.text,
        callees=library if library and is_foreign else scope.callees,
        names=names,
        present=frozenset(),
        broken=frozenset(),
        unusable={},
        helpers=(*scope.helpers, helper.name),
    )
    try:
        return scope.draft.run(helper.statements, inner)
    except Mistake as mistake:
        if isinstance(mistake, HelperMistake) and not is_foreign:
            raise
        where, cause = next(iter(mistake.causes.items()))
        if is_foreign:
            scope.fail(node, f"in the library's helper '{helper.name}': {cause}")
        line = locate(scope.text, node).line
        cause = f"helper '{helper.name}', as called on line {line}: {cause}"
        raise HelperMistake(where, cause) from None
