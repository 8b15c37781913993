"""The calls of a fused formula that concern axes, positions and random numbers."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..diagnostics import unknown
from ..ir import language
from ..ir.model import INT, TENSOR, Base, Body, Entry, Type
from ..ir.terms import LAST_AXIS, Kind, Term, const, make
from .scope import Scope

Argument = tuple[Term, ast.expr]
Arguments = dict[str, Argument]


def unconverted(value: Term) -> Term:
    while value.kind is Kind.CONVERT:
        value = value.args[0]
    return value


def _named(value: Term, type_: Type, node: ast.expr, scope: Scope) -> Term:
    """The AXIS term for a string such as "t", or "i j" where several axes are allowed."""
    names = str(value.value).replace(",", " ").split()
    if scope.named_axes is None:
        cause = "only an op with the key 'shapes' names its axes"
        scope.fail(node, f"{cause}; add that key, or leave the name out to work along the row")
    for name in names or [""]:
        if name not in scope.named_axes:
            scope.fail(node, unknown("axis", name, scope.named_axes))
    if len(set(names)) < len(names) or (len(names) > 1 and type_.base is not Base.INTS):
        scope.fail(node, "name each axis once" if type_.base is Base.INTS else "name one axis here")
    return make(Kind.AXIS, type_.required, " ".join(names))


def _only_axis(what: str, type_: Type, node: ast.expr, scope: Scope) -> Term:
    names = scope.named_axes or ()
    if len(names) != 1:
        listed = ", ".join(f'"{name}"' for name in names)
        advice = f"one of {listed}" if names else "give it a name in 'shapes' first"
        scope.fail(node, f"'{what}' needs the name of an axis: {advice}")
    return make(Kind.AXIS, type_.required, names[0])


def with_named_axes(entry: Entry, given: Arguments, scope: Scope) -> Arguments:
    """Turns each string that is given for an int or an int[] into the axis of that name."""
    if scope.axis is None:
        return given
    types = {param.name: param.type for param in entry.params}
    return {
        name: (_named(value, types[name], node, scope), node)
        if isinstance(value.value, str) and types[name].base in (Base.INT, Base.INTS)
        else (value, node)
        for name, (value, node) in given.items()
    }


def _meant_axes(number: Term, tensor: Term, scope: Scope) -> str:
    """The name that was meant by a number for an axis of this tensor, or else all the names."""
    number, shapes = unconverted(number), scope.entry.shapes if scope.entry else {}
    if number.kind is Kind.PARAM and number.name in (scope.named_axes or ()):
        return f'"{number.name}"'
    inputs = [each.name for each in scope.entry.inputs] if scope.entry else []
    names = [tensor.name] if tensor.kind is Kind.PARAM and tensor.name in inputs else inputs
    patterns, at = [shapes[name] for name in names], number.value
    meant = {
        each.dims[at]
        for each in patterns
        if type(at) is int and -len(each.dims) <= at < (0 if each.has_batch else len(each.dims))
    }
    dim = meant.pop() if len(meant) == 1 else ()
    if dim and all(isinstance(factor, str) for factor in dim):
        return f'"{" ".join(map(str, dim))}"'
    return " or ".join(f'"{name}"' for name in scope.named_axes or ("t",))


def _check_order(entry: Entry, given: Arguments, scope: Scope) -> None:
    """Refuses an axis's name in the place of another argument, as in `row_shift(x, "t", 1)`."""
    for param in entry.params:
        if param.name in given and param.name != entry.axis and param.type.base is not Base.STR:
            value, where = given[param.name]
            if value.kind is Kind.AXIS or value.value in (scope.named_axes or ()):
                order = ", ".join(each.name for each in entry.params)
                cause = f"this names an axis, but stands for '{param.name}'"
                scope.fail(where, f"{cause}; the order is `{entry.name}({order})`")


def on_the_same_rows(entry: Entry, given: Arguments, node: ast.expr, scope: Scope) -> Arguments:
    """Gives a rowwise callee its axis. Without `shapes`, all of a kernel's calls share one."""
    if entry.body is not Body.ROWWISE or scope.axis is None:
        return given
    param = next((param for param in entry.params if param.name == entry.axis), None)
    if scope.named_axes is not None:
        if param is None and len(scope.named_axes) != 1:
            scope.fail(node, f"'{entry.name}' takes no axis; give its entry the key 'axis'")
        if param is None:
            return given
        _check_order(entry, given, scope)
        if param.name not in given:
            return {**given, param.name: (_only_axis(entry.name, param.type, node, scope), node)}
        value, where = given[param.name]
        if unconverted(value).kind is not Kind.AXIS:
            meant = _meant_axes(value, next(iter(given.values()))[0], scope)
            scope.fail(where, f"with 'shapes', an axis is given by its name, as in {meant}")
        return given
    if param is not None and param.name not in given and param.default == -1:
        return {**given, param.name: (scope.axis, node)}
    value, where = LAST_AXIS, node
    if param is not None:
        value, where = given.get(param.name, (const(param.default), node))
    if unconverted(value) is not scope.axis:
        rows = "the last axis" if scope.axis is LAST_AXIS else f"'{scope.axis.name}'"
        cause = f"this formula's rows lie along {rows}, and so must those of '{entry.name}'"
        scope.fail(where, f"{cause}; the key 'axis' can name an argument that sets them")
    return given


def _along_axis(name: str, node: ast.Call, args: list[Term], scope: Scope) -> Term:
    """`row_index` or `row_length`, of a named axis, of the row, or of the rows of a tensor."""
    if scope.axis is None:
        scope.fail(node, f"an elementwise formula sees one element, so {name}() needs `rowwise`")
    is_name = bool(args) and isinstance(args[-1].value, str)
    tensors = args[:-1] if is_name else args
    if len(tensors) > 1 or any(each.type != TENSOR for each in tensors):
        takes = "nothing, or a tensor" if scope.named_axes is None else "the name of an axis"
        scope.fail(node, f"{name}() takes {takes}")
    axis = scope.axis
    if is_name:
        axis = _named(args[-1], INT, node, scope)
    elif scope.named_axes is not None:
        axis = _only_axis(name, INT, node, scope)
    if name == language.ROW_LENGTH:
        return make(Kind.LENGTH, INT, "", axis, *tensors)
    if axis.type != INT:
        scope.fail(node, f"{name}() needs rows along one axis, so '{axis.name}' must be an int")
    return make(Kind.POSITION, TENSOR, "", axis)


def intrinsic_call(
    name: str, node: ast.Call, scope: Scope, check: Callable[[ast.expr], Term]
) -> Term | None:
    """A call that has a meaning of its own in a fused formula. Returns None for any other."""
    is_users_own = scope.callees.ops.get(name) is not scope.callees.operators.get(name)
    if not scope.fused or is_users_own or name not in language.INTRINSICS:
        return None
    args = [check(arg) for arg in (*node.args, *(keyword.value for keyword in node.keywords))]
    types = [arg.type for arg in args]
    if name in (language.ROW_INDEX, language.ROW_LENGTH):
        return _along_axis(name, node, args, scope)
    if name == language.RAND_LIKE:
        if types != [TENSOR]:
            scope.fail(node, f"in a fused formula, {name}() takes one tensor")
        return make(Kind.RANDOM, TENSOR, "", *args)
    if name == "int" and types != [TENSOR]:
        return None
    if name == "int" or (types[:1] == [TENSOR] and [arg.value for arg in args[1:]] == ["int64"]):
        return make(Kind.RETYPE, TENSOR, "int", args[0])
    cause = "a fused formula computes in one float dtype, and can only cast to 'int64'"
    scope.fail(node, f"{cause}; the key 'dtypes' gives a result a dtype of its own")
