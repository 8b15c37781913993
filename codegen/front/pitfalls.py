"""Refuses entries that are well typed, but would not do what they seem to say."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from ..diagnostics import Mistake
from ..ir import language
from ..ir.dtypes import INTEGERS
from ..ir.model import Base, Body, Entry, Op, Registry
from ..ir.source_text import SourceText
from ..ir.terms import Assignment, Formula, Kind, Term
from .syntax import locate, parse_statements


def _values(*formulas: Formula) -> dict[Term | None, Term]:
    steps = [step for formula in formulas for step in formula.steps]
    return {step.local: step.value for step in steps if isinstance(step, Assignment)}


def _read(*texts: SourceText | None) -> set[str]:
    """The variables that these formulas mention, even in a part that is folded to a constant."""
    lines = [line for text in texts if text for line in parse_statements(text)]
    nodes = [node for line in lines for node in ast.walk(line)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _targets(line: ast.stmt) -> list[ast.Name]:
    nodes = ast.walk(line.targets[0]) if isinstance(line, ast.Assign) else ()
    return [node for node in nodes if isinstance(node, ast.Name) and node.id != "_"]


def _unused_names(text: SourceText, by_rules: set[str]) -> Iterator[Mistake]:
    """Finds assignments whose value is never read, and would be lost.

    One cause is a sum that is continued on a new line, which Python reads as a new statement.
    """
    lines, own = parse_statements(text), _read(text)
    is_signed = text.value.split("\n")[lines[-1].lineno - 1].startswith(("-", "+"))
    for line, following in pairwise(lines):
        is_cut_off = is_signed and following is lines[-1]
        for name in _targets(line):
            if name.id not in own and (is_cut_off or name.id not in by_rules):
                advice = "use it, or write `_` in its place"
                if is_cut_off:
                    advice = "to continue a line on the next, put the expression in parentheses"
                yield Mistake(locate(text, name), f"unused name '{name.id}'; {advice}")


def _unused_attributes(entry: Entry) -> Iterator[Mistake]:
    """Finds the attributes that a fused op never reads.

    A composite may ignore an attribute, which it must do to accept another library's calls.
    """
    used = _read(entry.body_text, *entry.backward.values()) | {entry.axis}
    for param in entry.params:
        if param.name in used or param.type.holds_tensors or not entry.body.is_fused:
            continue
        advice = f"use it, remove it, or add the line `_ = {param.name}` to ignore it"
        may_be_axis = entry.body is Body.ROWWISE and param.type.base in (Base.INT, Base.INTS)
        if may_be_axis and entry.axis is None:
            advice = f"to make it the axis of the rows, add the key `axis: {param.name}`"
        cause = f"unused attribute '{param.name}'; {advice}"
        yield Mistake(param.location or entry.location, cause)


def _hidden_names(entry: Entry, body: Formula) -> Iterator[Mistake]:
    """Finds names in the body that a rule cannot see, as a result or a gradient hides them."""
    names = {output.name for output in entry.outputs}
    names |= {entry.grad_name(index) for index in range(len(entry.outputs))}
    read = names & _read(*entry.backward.values())
    results = body.result.args if body.result.kind is Kind.TUPLE else [body.result]
    for output, result in zip(entry.outputs, results, strict=False):
        if result.kind is Kind.LOCAL and result.name == output.name:
            read.discard(output.name)
    for line in parse_statements(entry.body_text):
        for name in _targets(line):
            if name.id in read:
                cause = f"in 'backward', '{name.id}' is the op's result or its gradient, not this"
                yield Mistake(locate(entry.body_text, name), f"{cause}; choose another name")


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
        yield from _unused_names(text, set())
        yield from _logic_on_numbers(op, rule, registry)
        if entry.dtypes.result == "bool":
            cause = "a bool result has no gradient; leave `-> bool` out to give 0 and 1 as floats"
            yield Mistake(text.at(), cause)
    if body is not None and body.result.kind is not Kind.NATIVE:
        yield from _unused_names(entry.body_text, _read(*entry.backward.values()))
        yield from _logic_on_numbers(op, body, registry)
        yield from _unused_attributes(entry)
        yield from _hidden_names(entry, body)


def check_pitfalls(op: Op, registry: Registry) -> None:
    """Raises the op's pitfalls. It must have no other mistake, and its conditions be known."""
    pitfalls = _pitfalls(op, registry)
    if first := next(pitfalls, None):
        raise first.along_with(pitfalls)
