"""The C++ of an op that calls other ops."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.formulas import Formula
from ..ir.model import Entry
from ..ir.terms import Kind, Term, walk
from ..middle.saving import inspected_input
from . import cpp
from .unfused import UnfusedPrinter


@dataclass(frozen=True)
class CompositeCode:
    statements: tuple[str, ...]
    result: str
    # Set if the op's in-place variant can end in its last op's in-place variant, with no copy.
    in_place_callee: cpp.Signature | None = None
    in_place_result: str = ""


def _is_input(node: Term, name: str) -> bool:
    return node.kind is Kind.PARAM and node.name == name


def _writes_through(entry: Entry, formula: Formula) -> bool:
    """Whether the in-place variant can call the last op's, as no other op reads the target."""
    last = formula.result
    if not entry.inplace or last.callee is None or len(last.callee.inplace) != 1:
        return False
    position = [param.name for param in last.callee.params].index(last.callee.inplace[0])
    others = [*formula.roots[:-1], *last.args[:position], *last.args[position + 1 :]]
    read = walk(others, lambda node: node.args[1:] if inspected_input(node) else node.args)
    target = entry.inplace[0]
    return _is_input(last.args[position], target) and not any(_is_input(n, target) for n in read)


def composite_code(entry: Entry, formula: Formula) -> CompositeCode:
    printer = UnfusedPrinter(entry.registry)
    statements, last = tuple(printer.statements(formula)), formula.result
    result = printer.text(last)
    if last.callee is None or not _writes_through(entry, formula):
        return CompositeCode(statements, result)
    callee = cpp.Signature(last.callee, f"{last.name}_")
    return CompositeCode(statements, result, callee, result.replace("(", "_(", 1))
