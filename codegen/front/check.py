"""Checks a registry as a whole: each entry's formulas, and the calls between entries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..diagnostics import AlreadyReported, Location, Report
from ..ir import language
from ..ir.formulas import Formula
from ..ir.helpers import Helper
from ..ir.lazy import LazyMapping
from ..ir.model import LIBRARY, TENSOR, Base, Body, Devices, Entry, Op, Registry
from ..ir.terms import Kind, Term, walk
from .entries import read_entries
from .formula.inlining import HelperMistake
from .formulas import assigned_names, body_scope, check_formula
from .handwritten import (
    check_builtin,
    check_builtin_composite,
    check_kernel,
    check_native_call,
    check_view,
)
from .helpers import (
    check_all_used,
    helpers_used,
    is_helper,
    read_helpers,
    sound_helpers,
    with_helper_texts,
)
from .natives import Natives
from .pitfalls import check_pitfalls
from .rules import check_rule, check_rules_complete
from .scope import Callees, Scope
from .source import Node

MAX_CALL_DEPTH = 50


def _check_body(entry: Entry, scope: Scope, natives: Natives) -> tuple[Formula | None, Scope]:
    if entry.is_builtin:
        check_builtin(entry, natives.primitives)
        return None, scope
    if entry.body is Body.COMPOSITE and entry.body_text.value.strip() == "builtin":
        return check_builtin_composite(entry), scope
    if entry.body is Body.VIEW:
        return check_view(entry, scope, natives.views), scope
    if entry.infer is not None:
        infer_scope = replace(scope, text=entry.infer)
        return check_native_call(entry, infer_scope, "shape function", natives.shapes), scope
    return check_formula(scope, entry.result_type, [output.name for output in entry.outputs])


@contextmanager
def _checking_formula(entry: Entry, report: Report) -> Iterator[None]:
    """Reports a mistake in a helper only for the first op that meets it."""
    with report.catching(entry.name, entry.location):
        try:
            yield
        except HelperMistake as mistake:
            for where in mistake.causes.keys() - {where for where, _ in report.found}:
                report.add(where, "", mistake.causes[where])
            raise AlreadyReported from None


def _check_op(entry: Entry, callees: Callees, natives: Natives, report: Report) -> Op:
    scope = body_scope(entry, callees)
    formula = None
    rules: dict[str, Formula] = {}
    # Until the body is known to be sound, using one of its names is no second mistake.
    rule_scope = replace(scope, broken=assigned_names(entry.body_text))
    with _checking_formula(entry, report):
        formula, rule_scope = _check_body(entry, scope, natives)
    with report.catching(entry.name, entry.location):
        # A key that could not be read would look like a missing rule.
        if entry.name not in report.faulty:
            check_rules_complete(entry)
    for inputs in entry.rule_inputs:
        if (text := entry.backward[inputs[0]]) is not None:
            with _checking_formula(entry, report):
                rules |= check_rule(entry, inputs, text, scope if entry.hides_body else rule_scope)
    devices = Devices.CPU
    with report.catching(entry.name, entry.location):
        if entry.body is Body.KERNEL:
            devices = check_kernel(entry, natives)
    return Op(entry, formula, rules, devices=devices)


def _core_ops(entry: Entry) -> set[str]:
    """The library's ops that differentiating this entry may insert calls of."""
    if not entry.body.is_fused:
        return set()
    return {*language.CORE, language.DETACH, *[language.ROW_SUM] * (entry.body is Body.ROWWISE)}


def _check_core(entries: Mapping[str, Entry], start: Location, report: Report) -> None:
    """Requires the ops that differentiation inserts to exist, in the form that it expects."""
    core = {name for entry in entries.values() for name in _core_ops(entry)} - report.faulty
    if missing := sorted(core - entries.keys()):
        cause = f"fused ops need the library's {', '.join(missing)}"
        report.add(start, "", f"{cause}; to extend the library, name its registry with --base")
        report.faulty.update(missing)
    if language.ROW_SUM in core & entries.keys() and not entries[language.ROW_SUM].is_builtin:
        cause = "the formula language needs this op to be a builtin"
        report.add(entries[language.ROW_SUM].location, language.ROW_SUM, cause)
    for name in core & entries.keys() - {language.ROW_SUM}:
        entry, count = entries[name], language.CORE.get(name, 1)
        form = f"a builtin of {count} Tensor(s)"
        suits = entry.is_builtin
        if name == language.DETACH:
            form = "a view of one Tensor, with `backward: none`"
            suits = entry.body is Body.VIEW and not entry.has_gradient
        elif name == language.WHERE:
            form += ", of which the first is bool"
            suits &= list(entry.dtypes.by_input) == [param.name for param in entry.params[:1]]
        elif name in (*language.LOGIC, language.NOT_EQUAL):
            form += " that gives bool"
            suits &= entry.dtypes.result == "bool"
        if not suits or [param.type for param in entry.params] != [TENSOR] * count:
            report.add(entry.location, name, f"the formula language needs this op to be {form}")


def _body_calls(op: Op) -> list[Term]:
    return [node for node in walk(op.formula.roots) if node.callee] if op.formula else []


def _callees_first(ops: Mapping[str, Op], registry: str, report: Report) -> list[str]:
    """Orders the ops by the calls in their bodies, and reports cycles and long chains."""
    order: dict[str, int] = {}  # With the length of the longest chain that starts at each.
    for start in ops:
        path = [start]
        while path and start not in order:
            callees = [c.callee for c in _body_calls(ops[path[-1]]) if c.callee]
            waiting = [c.name for c in callees if c.registry == registry and c.name not in order]
            if not waiting:
                name = path.pop()
                below = [order[c.name] for c in callees if c.registry == registry]
                order[name] = 1 + max(below, default=0)
                if order[name] == MAX_CALL_DEPTH + 1:
                    cause = f"a file's ops call each other at most {MAX_CALL_DEPTH} deep"
                    report.add(ops[name].entry.body_text.at(), name, cause)
            elif waiting[0] in path:
                cycle = [*path[path.index(waiting[0]) :], waiting[0]]
                where = ops[cycle[0]].entry.body_text.at()
                report.add(where, cycle[0], f"a cycle through bodies: {' -> '.join(cycle)}")
                order[path.pop()] = 1
            else:
                path.append(waiting[0])
    return list(order)


def _conditions(op: Op, registry: Registry) -> frozenset[str]:
    """The inputs declared bool, and those that the body uses as conditions and nothing else."""
    if not op.entry.body.is_fused:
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
            is_condition = callee is not None and language.takes_condition(
                registry, callee, position
            )
            (as_condition if is_condition else as_value).add(value.name)
    inferred = as_condition - as_value if as_value else set()
    return frozenset(op.entry.dtypes.masks | inferred - op.entry.dtypes.integer_inputs)


def _sound_ops(ops: Mapping[str, Op], registry: str, faulty: set[str]) -> dict[str, Op]:
    """The ops that have no mistake, and call no op that has one."""
    calls: dict[str, set[str]] = {}
    for name, op in ops.items():
        formulas = filter(None, [op.formula, *op.backward.values()])
        nodes = walk(root for formula in formulas for root in formula.roots)
        calls[name] = {n.callee.name for n in nodes if n.callee and n.callee.registry == registry}
        if registry == LIBRARY:
            calls[name] |= _core_ops(op.entry)
    callers: dict[str, list[str]] = {}
    for name, callees in calls.items():
        for callee in callees:
            callers.setdefault(callee, []).append(name)
    touched = list(faulty)
    for name in touched:
        touched += callers.pop(name, ())
    unsound = set(touched)
    return {name: op for name, op in ops.items() if name not in unsound}


def _aliases(entries: list[Entry]) -> dict[str, str]:
    """The call name that each Python alias stands for."""
    return {
        alias + call.removeprefix(entry.name): call
        for entry in entries
        for alias in entry.aliases
        for call in entry.call_names["inplace_only" in entry.python :]
    }


def _callees(
    entries: Mapping[str, Entry],
    helpers: Mapping[str, Helper],
    base: Registry | None,
    faulty: set[str],
) -> Callees:
    """What a registry's formulas can name. Its own ops and helpers hide those of its base."""
    broken = frozenset(faulty - entries.keys() - helpers.keys())
    inherited = base.entries if base else {}
    visible = [e for e in inherited.values() if e.name not in entries] + [*entries.values()]
    ops = {call: entry for entry in visible for call in entry.call_names}
    if base is None:
        return Callees(ops, entries, broken, {}, _aliases(visible), helpers)
    composites = LazyMapping(
        [
            each
            for each in inherited.values()
            if each.body is Body.COMPOSITE and not each.hides_body
        ],
        lambda entry: base.op_of(entry).formula,
    )
    library = replace(_callees(inherited, base.helpers, None, set()), composites=composites)
    shared = {n: each for n, each in base.helpers.items() if n not in ops and n not in broken}
    operators = base.library.entries
    return Callees(
        ops, operators, broken, composites, _aliases(visible), {**shared, **helpers}, library
    )


def _checked_on_use(
    name: str, entries: Mapping[str, Entry], callees: Callees, natives: Natives, report: Report
) -> Registry:
    def checked(each: str) -> Op:
        op = _check_op(entries[each], callees, natives, report)
        report.raise_if_any()
        return replace(op, conditions=_conditions(op, registry))

    ops = LazyMapping(entries, checked)
    registry = Registry(name, ops, None, name, natives.prototypes, callees.helpers, entries)
    return registry


def check_registry(
    path: Path,
    items: list[Node],
    name: str,
    base: Registry | None,
    natives: Natives,
    report: Report,
    *,
    is_sound: bool = False,
) -> Registry:
    """Reports the mistakes in a registry's items. Gives the ops that they do not touch.

    If it is the library's and is known to be sound, an op's formulas are read on its first use.
    """
    entries = read_entries([item for item in items if not is_helper(item)], name, base, report)
    helpers = read_helpers([item for item in items if is_helper(item)], name, entries, report)
    # No code is generated for a sound library, so its entries need no texts of helpers.
    used = {} if is_sound else helpers_used(entries, helpers)
    entries |= {each: with_helper_texts(entries[each], found) for each, found in used.items()}
    if base is None:
        _check_core(entries, Location(str(path), 1, 1), report)
    callees = _callees(entries, helpers, base, report.faulty)
    if is_sound:
        return _checked_on_use(name, entries, callees, natives, report)
    if len(sound := sound_helpers(helpers, callees, report)) < len(helpers):
        callees = _callees(entries, {each: helpers[each] for each in sound}, base, report.faulty)
    ops = {each: _check_op(entry, callees, natives, report) for each, entry in entries.items()}
    if not report.found:  # Otherwise the call may be in a formula that could not be read.
        check_all_used(helpers, {each for found in used.values() for each in found}, report)
    order = _callees_first(ops, name, report)
    ops = _sound_ops(ops, name, report.faulty)
    registry = Registry(name, ops, base, name, natives.prototypes, helpers, entries)
    for each in order:
        if each in ops:
            ops[each] = replace(ops[each], conditions=_conditions(ops[each], registry))
    for op in ops.values():
        with report.catching(op.entry.name, op.entry.location):
            check_pitfalls(op, registry)
    return registry
