"""Refuses entries that are well typed, but would not do what they seem to say."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..diagnostics import Mistake
from ..ir import language
from ..ir.dtypes import INTEGERS
from ..ir.formulas import Assignment, Formula
from ..ir.model import Base, Body, Entry, Op, Registry
from ..ir.source_text import SourceText
from ..ir.terms import Kind, Term
from .formula.unused import live_before, unused_names
from .formula.variables import all_lines, targets
from .syntax import locate, parse_statements


def _values(*formulas: Formula) -> dict[Term | None, Term]:
    steps = [step for formula in formulas for step in formula.steps]
    return {step.local: step.value for step in steps if isinstance(step, Assignment)}


def _read(*texts: SourceText | None) -> set[str]:
    """The variables whose values these formulas take from outside."""
    formulas = [parse_statements(text) for text in texts if text]
    return set().union(*(live_before(lines, set(), set(), set()) for lines in formulas))


def _unused_attributes(entry: Entry) -> Iterator[Mistake]:
    """Finds the attributes that a fused op never reads.

    A composite may ignore an attribute, which it must do to accept another library's calls.
    """
    if not entry.body.is_fused:
        return
    used = {*_read(entry.body_text, *entry.backward.values()), entry.axis, *entry.named_axes}
    used.update(entry.dtypes.by_result.values())
    for param in entry.params:
        if param.name in used or param.type.holds_tensors:
            continue
        advice = f"use it, remove it, or add the line `_ = {param.name}` to ignore it"
        may_be_axis = entry.body is Body.ROWWISE and param.type.base in (Base.INT, Base.INTS)
        if may_be_axis and entry.axis is None and not entry.shapes:
            advice = f"to make it the axis of the rows, add the key `axis: {param.name}`"
        cause = f"unused attribute '{param.name}'; {advice}"
        yield Mistake(param.location or entry.location, cause)


def _hidden_names(entry: Entry, lines: list[ast.stmt], by_rules: set[str]) -> Iterator[Mistake]:
    """Finds names in the body that a rule cannot see, as it has its own meaning for them."""
    meanings = {param.name: "the argument as it was passed" for param in entry.params}
    for index, output in enumerate(entry.outputs):
        for name in (output.name, entry.grad_name(index)):
            meanings[name] = "the op's result or its gradient"
    last = lines[-1].value if isinstance(lines[-1], ast.Expr | ast.Return) else None
    is_several = isinstance(last, ast.Tuple) and len(entry.outputs) > 1
    results = last.elts if is_several and isinstance(last, ast.Tuple) else [last]
    for output, result in zip(entry.outputs, results, strict=False):
        if isinstance(result, ast.Name) and result.id == output.name:
            del meanings[output.name]
    for target in (name for line in all_lines(lines) for name in targets(line)):
        if target.id in by_rules and (meaning := meanings.pop(target.id, None)):
            cause = f"in 'backward', '{target.id}' is {meaning}, not this"
            yield Mistake(locate(entry.body_text, target), f"{cause}; choose another name")


def _is_condition(value: Term, op: Op, registry: Registry) -> bool:
    if value.kind is Kind.PARAM and value.type.base is Base.TENSOR:
        return value.name in op.conditions or op.entry.dtypes.accepted == ("bool",)
    if value.type.base not in (Base.TENSOR, Base.TUPLE):
        return value.type.base is Base.BOOL
    if value.kind is Kind.LOCAL:
        values = _values(*filter(None, [op.formula, *op.backward.values()]))
        return _is_condition(values[value], op, registry)
    if value.callee is None or value.callee is registry.library.ops[language.DETACH].entry:
        parts = value.args[1:] if value.kind is Kind.CHOICE else value.args
        return bool(parts) and all(_is_condition(part, op, registry) for part in parts)
    callee = registry.callee(value)
    if callee.formula is None or callee.backward or value.callee.dtypes.result == "bool":
        return value.callee.dtypes.result == "bool"
    return _is_condition(callee.formula.result, callee, registry)


def _logic_on_numbers(op: Op, formula: Formula, registry: Registry) -> Iterator[Mistake]:
    """Finds logical operators on numbers, where a power or a bitwise operation was meant."""
    takes_integers = any(dtype in INTEGERS for dtype in op.entry.dtypes.accepted)
    for use in formula.logic:
        if use.op != language.XOR and not takes_integers:
            continue
        if not _is_condition(use.operand, op, registry):
            advice = "a power is written **; " * (use.op == language.XOR)
            advice += f"for logic on numbers call {use.op}()"
            advice += f", and for their bits {language.BITWISE[use.op]}()" * takes_integers
            cause = f"here '{use.symbol}' takes conditions, and this operand is a number"
            yield Mistake(use.location, f"{cause}; {advice}")


def _pitfalls(op: Op, registry: Registry) -> Iterator[Mistake]:
    entry, body = op.entry, op.formula
    for name, rule in op.backward.items():
        text = entry.backward[name]
        assert text is not None
        yield from unused_names(parse_statements(text), text, set())
        yield from _logic_on_numbers(op, rule, registry)
        if entry.dtypes.result == "bool":
            cause = "a bool result has no gradient; leave `-> bool` out to give 0 and 1 as floats"
            yield Mistake(text.at(), cause)
    if body is not None and body.result.kind is not Kind.NATIVE:
        lines = parse_statements(entry.body_text)
        by_rules = _read(*entry.backward.values()) if entry.body.is_fused else set()
        yield from unused_names(lines, entry.body_text, by_rules)
        yield from _logic_on_numbers(op, body, registry)
        yield from _unused_attributes(entry)
        yield from _hidden_names(entry, lines, by_rules)


def check_pitfalls(op: Op, registry: Registry) -> None:
    """Raises the op's pitfalls. It must have no other mistake, and its conditions be known."""
    pitfalls = _pitfalls(op, registry)
    if first := next(pitfalls, None):
        raise first.along_with(pitfalls)
