"""Checks what an entry says of hand-written C++: its kernel, shape function, view or primitive."""

from __future__ import annotations

import ast
from dataclasses import replace

from ..diagnostics import Mistake, unknown
from ..ir.formulas import Formula
from ..ir.language import REDUCTIONS, ROW_BUILTINS
from ..ir.model import LIBRARY, NONE, TENSOR, Base, Body, Devices, Entry, Type
from ..ir.terms import Kind, Term, make, param_term, walk
from .expressions import check_expression
from .keys import DEVICES
from .natives import Native, Natives, Overloads
from .scope import Scope
from .signature import check_name
from .source import Node, check_key
from .syntax import locate, parse_statements

# By the namespaces that define a kernel. A device's own function overrides the portable one.
_DEVICES = {
    frozenset({"cpu"}): Devices.CPU,
    frozenset({"cuda"}): Devices.CUDA,
    frozenset({"cpu", "cuda"}): Devices.BOTH,
    frozenset({"portable"}): Devices.PORTABLE,
    frozenset({"portable", "cpu"}): Devices.PORTABLE_AND_CPU,
    frozenset({"portable", "cuda"}): Devices.PORTABLE_AND_CUDA,
}


def _argument(node: ast.expr, target: Type | None, what: str, scope: Scope) -> Term:
    value = check_expression(node, scope)
    if target is None or (target == TENSOR and value.type.base is Base.TENSOR):
        return value
    if target == TENSOR and value.type == NONE:
        return make(Kind.CONVERT, TENSOR, "", value)
    converted = scope.coerce(value, target, node, what)
    is_implicit = value.type.base is target.base or value.type.base in (Base.INT, Base.BOOL)
    return value if is_implicit else converted


def _arguments(call: ast.Call, name: str, native: Native, result: Type, scope: Scope) -> list[Term]:
    if not native.required <= len(call.args) <= len(native.params):
        scope.fail(call, f"{name}() takes {native}")
    if native.result is not None and native.result.required != result:
        scope.fail(call, f"{name}() describes {native.result}, but the op gives {result}")
    return [
        _argument(node, target, f"argument {index + 1} of {name}()", scope)
        for index, (node, target) in enumerate(zip(call.args, native.params, strict=False))
    ]


def check_native_call(entry: Entry, scope: Scope, what: str, known: Overloads | None) -> Formula:
    """Checks the `function(arguments)` of an `infer` or `view` key."""
    statements = parse_statements(scope.text)
    match statements:
        case [ast.Expr(value=ast.Call(func=ast.Name(id=name), keywords=[]) as call)]:
            check_name(name, locate(scope.text, call), what, is_op=True)
            if known is not None and name not in known:
                scope.fail(call, unknown(what, name, known))
            # Choosing among overloads is left to the C++ compiler.
            if known is not None and len(set(known[name])) == 1:
                args = _arguments(call, name, known[name][0], entry.result_type, scope)
            else:
                args = [check_expression(arg, scope) for arg in call.args]
            return Formula((), make(Kind.NATIVE, NONE, name, *args))
    scope.fail(statements[0], f"expected one call of a {what}, with positional arguments")


def check_view(entry: Entry, scope: Scope, known: Overloads | None) -> Formula:
    formula = check_native_call(entry, scope, "view function", known)
    source, *rest = formula.result.args or [formula.result]
    if source is not param_term(entry.inputs[0]) or source in walk(rest):
        raise Mistake(scope.text.at(), "a view function takes the tensor first, and only there")
    return formula


def read_devices(entry: Entry, node: Node) -> Entry:
    if entry.body is not Body.KERNEL:
        cause = "'devices' goes with 'kernel'; any other body runs on every device"
        raise Mistake(node.location, cause)
    names: set[str] = set()
    for text in node.one_or_more("'devices'"):
        # The rest of gradsmith calls a CUDA device "gpu" too.
        name = replace(text, value=text.value.lower().replace("gpu", "cuda"))
        check_key(name, DEVICES, names, "device")
        names.add(name.value)
    if frozenset(names) not in _DEVICES:
        cause = (
            "'devices' is [cpu], [cuda], [cpu, cuda] or portable, or else portable and the one "
            "device that overrides it, as in [portable, cuda]"
        )
        raise Mistake(node.location, cause)
    return replace(entry, devices=_DEVICES[frozenset(names)])


def check_kernel(entry: Entry, natives: Natives) -> Devices:
    """The devices that have the kernel. The linker holds each function to the entry's prototype.

    Without the key `devices`, the library's kernel has a CUDA version, and another registry's has
    one if its sources do.
    """
    text = entry.body_text
    check_name(text.value, text.at(), "kernel name", is_op=True)
    found = {name: own[text.value] for name, own in natives.kernels.items() if text.value in own}
    # A symbol's name leaves out the return type, so the linker would accept this.
    if any(each.result and each.result.holds_tensors for own in found.values() for each in own):
        cause = "a kernel returns void, and writes its results to its last arguments"
        raise Mistake(text.at(), cause)
    if entry.devices is not None:
        return entry.devices
    if "portable" in found:
        return _DEVICES.get(frozenset(found), Devices.BOTH)
    return Devices.BOTH if entry.registry == LIBRARY or "cuda" in found else Devices.CPU


def _check_in_library(entry: Entry) -> None:
    if entry.registry != LIBRARY:
        cause = "only the library has builtins; write a formula over its ops"
        raise Mistake(entry.body_text.at(), cause)


def check_builtin_composite(entry: Entry) -> Formula:
    """A call of the function of the op's name in the namespace `gs::composites`."""
    _check_in_library(entry)
    arguments = map(param_term, entry.params)
    return Formula((), make(Kind.NATIVE, entry.result_type, entry.name, *arguments))


def check_builtin(entry: Entry, known: Overloads | None) -> None:
    where = entry.body_text.at()
    _check_in_library(entry)
    if entry.body is Body.ROWWISE:
        if entry.name not in ROW_BUILTINS:
            raise Mistake(where, unknown("rowwise builtin", entry.name, ROW_BUILTINS))
        if entry.name not in REDUCTIONS:
            return
        types = [param.type for param in entry.params]
        if types != [TENSOR, Type(Base.INTS, optional=True)] or len(entry.outputs) > 1:
            raise Mistake(where, "a reduction takes a Tensor and an int[]?, and gives one Tensor")
        return
    if len(entry.outputs) > 1 or any(param.type != TENSOR for param in entry.params):
        raise Mistake(where, "a builtin takes required Tensors only, and gives one")
    if known is None:
        return
    if entry.name not in known:
        raise Mistake(where, unknown("primitive", entry.name, known))
    if len(entry.params) not in (counts := [len(native.params) for native in known[entry.name]]):
        raise Mistake(where, f"this primitive takes {counts[0]} argument(s)")
