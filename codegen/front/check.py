"""Checks a registry as a whole: each entry's formulas, and the calls between entries."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .. import language
from ..diagnostics import Mistake, Report, unknown
from ..expr import Expr, Formula, Kind, make, walk
from ..model import FLOATS, Base, Body, Entry, Op, Registry
from .entries import read_entries
from .formulas import check_formula, check_native_call
from .natives import Natives
from .scope import AlreadyReported, Callees, Scope, param_expr
from .signature import check_name
from .source import Text, read_items


def _check_body(entry: Entry, scope: Scope, natives: Natives) -> tuple[Formula | None, Scope]:
    text = entry.body_text
    if entry.is_builtin:
        known = natives.primitives
        if known is not None and entry.name not in (*known, *language.INFIX):
            raise Mistake(text.at(), unknown("primitive", entry.name, known))
        return None, scope
    if entry.body is Body.VIEW:
        formula = check_native_call(scope, "view function", natives.views)
        source, *rest = formula.result.args or [formula.result]
        if source is not param_expr(entry.inputs[0]) or source in walk(rest):
            raise Mistake(text.at(), "a view function takes the tensor first, and only there")
        return formula, scope
    if entry.infer is not None:
        check_name(text.value, text.at(), "kernel name", is_op=True)
        if natives.kernels is not None and text.value not in natives.kernels:
            raise Mistake(text.at(), unknown("kernel", text.value, natives.kernels))
        infer_scope = replace(scope, text=entry.infer)
        return check_native_call(infer_scope, "shape function", natives.shapes), scope
    return check_formula(scope, entry.result_type)


def _check_rule(entry: Entry, name: str, text: Text, body: Scope) -> Formula:
    names = dict(body.names)
    for index, output in enumerate(entry.outputs):
        names[output.name] = make(Kind.OUT, output.type, output.name, index=index)
        grad = entry.grad_name(index)
        names[grad] = make(Kind.GRAD, output.type, grad, index=index)
    scope = replace(body, text=text, names=names, present=frozenset([name]))
    formula, _ = check_formula(scope, names[name].type.required)
    uses_grad = any(node.kind is Kind.GRAD for node in walk(formula.roots))
    if not uses_grad and not (formula.result.kind is Kind.CONST and formula.result.value == 0):
        raise Mistake(text.at(), f"the gradient of '{name}' must use '{entry.grad_name(0)}'")
    return formula


def _check_rules_complete(entry: Entry) -> None:
    """Nothing can be derived for a kernel or a builtin, and a gap must not pass for zero."""
    if not entry.has_gradient or entry.dtypes.result == "bool":
        return
    for param in entry.inputs:
        takes_floats = any(dtype in FLOATS for dtype in entry.dtypes.of(param.name))
        if takes_floats and param.name not in entry.backward:
            cause = (
                f"'backward' needs a formula for '{param.name}', or 'none' if it has no gradient"
            )
            raise Mistake(entry.location, cause)


def _check_op(entry: Entry, callees: Callees, natives: Natives, report: Report) -> Op:
    names = {param.name: param_expr(param) for param in entry.params}
    scope = Scope(entry.body_text, callees, entry.body is Body.ELEMENTWISE, names)
    formula = None
    rules: dict[str, Formula] = {}
    with report.catching(entry.name, entry.location), contextlib.suppress(AlreadyReported):
        formula, scope = _check_body(entry, scope, natives)
        for name, text in entry.backward.items():
            if text is not None:
                with report.catching(entry.name, entry.location):
                    rules[name] = _check_rule(entry, name, text, scope)
        if entry.body is Body.KERNEL or entry.is_builtin:
            _check_rules_complete(entry)
    return Op(entry, formula, rules)


def _body_calls(op: Op) -> list[Expr]:
    return [node for node in walk(op.formula.roots) if node.callee] if op.formula else []


def _callees_first(ops: Mapping[str, Op], registry: str, report: Report) -> list[str]:
    """Orders the ops by the calls in their bodies, and reports each cycle."""
    order: dict[str, None] = {}
    for start in ops:
        path = [start]
        while path and start not in order:
            callees = [c.callee for c in _body_calls(ops[path[-1]]) if c.callee]
            waiting = [c.name for c in callees if c.registry == registry and c.name not in order]
            if not waiting:
                order[path.pop()] = None
            elif waiting[0] in path:
                cycle = [*path[path.index(waiting[0]) :], waiting[0]]
                where = ops[cycle[0]].entry.body_text.at()
                report.add(where, cycle[0], f"a cycle through bodies: {' -> '.join(cycle)}")
                order[path.pop()] = None
            else:
                path.append(waiting[0])
    return list(order)


def takes_condition(registry: Registry, callee: Entry, position: int) -> bool:
    if callee.registry == registry.library.name and callee.name in language.LOGIC:
        return True
    return callee.params[position].name in registry.op_of(callee).conditions


def _conditions(op: Op, registry: Registry) -> frozenset[str]:
    """The inputs declared bool, and those that the body uses as conditions and nothing else."""
    if op.entry.body is not Body.ELEMENTWISE:
        return frozenset()
    as_condition: set[str] = set()
    as_value: set[str] = set()
    roots = op.formula.roots if op.formula else []
    uses = [(None, 0, root) for root in roots] + [
        (node.callee, position, arg)
        for node in walk(roots)
        if node.kind is not Kind.CONVERT and node.name != "is_none"
        for position, arg in enumerate(node.args)
    ]
    for callee, position, arg in uses:
        value = arg.args[0] if arg.kind is Kind.CONVERT else arg
        if value.kind is Kind.PARAM and value.type.base is Base.TENSOR:
            is_condition = callee is not None and takes_condition(registry, callee, position)
            (as_condition if is_condition else as_value).add(value.name)
    inferred = as_condition - as_value if as_value else set()
    return frozenset({*op.entry.dtypes.by_input, *inferred})


def load_registry(
    path: Path, name: str, base: Registry | None = None, natives: Natives | None = None
) -> Registry:
    """Reads and checks a registry file. Raises RegistryError with all of its mistakes."""
    report = Report()
    entries = read_entries(read_items(path, report), name, report)
    inherited = [op.entry for op in base.ops.values()] if base else []
    visible = [e for e in inherited if e.name not in entries.by_name] + [*entries.by_name.values()]
    operators = {n: op.entry for n, op in base.library.ops.items()} if base else entries.by_name
    callees = Callees(
        {call: entry for entry in visible for call in entry.call_names},
        operators,
        frozenset(entries.broken),
    )
    ops = {
        op_name: _check_op(entry, callees, natives or Natives(), report)
        for op_name, entry in entries.by_name.items()
    }
    order = _callees_first(ops, name, report)
    report.raise_if_any()
    registry = Registry(name, ops, base)
    for op_name in order:
        ops[op_name] = replace(ops[op_name], conditions=_conditions(ops[op_name], registry))
    return registry
