"""What the names in a formula mean, and which types convert to which."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from ..diagnostics import AlreadyReported, Mistake, unknown
from ..ir.dtypes import ALL_DTYPES
from ..ir.language import BUILTINS, CONSTANTS
from ..ir.model import Base, Entry, Type
from ..ir.source_text import SourceText
from ..ir.terms import Formula, Kind, LogicOperand, Term, const, convert
from .syntax import locate


@dataclass(frozen=True)
class Callees:
    """The ops that formulas can name."""

    ops: Mapping[str, Entry]  # By call name, so in-place variants too.
    operators: Mapping[str, Entry]
    broken: frozenset[str]  # Ops too faulty to have an entry. Calling one is no second mistake.
    # The bodies of the library's composites, for a registry that extends it.
    composites: Mapping[Entry, Formula] = field(default_factory=dict)


_WIDENINGS = {
    Base.FLOAT: (Base.INT, Base.BOOL, Base.SCALAR),
    Base.SCALAR: (Base.INT, Base.BOOL, Base.FLOAT),
    Base.INT: (Base.BOOL,),
    Base.INTS: (Base.INT,),
    Base.PADDING: (Base.INT, Base.INTS),
}


def converts(value: Term, target: Type) -> bool:
    source = value.type
    if source.base is Base.NONE:
        return target.optional
    if source.optional:
        is_one_axis = (source.base, target.base) == (Base.INT, Base.INTS)
        return target.optional and (source == target or is_one_axis)
    if source.base is target.base is Base.TUPLE:
        return source.arity == target.arity and source.gaps <= target.gaps
    if target.base is Base.DTYPE and value.kind is Kind.CONST:
        return value.value in ALL_DTYPES
    return source == target.required or source.base in _WIDENINGS.get(target.base, ())


@dataclass(frozen=True)
class Scope:
    text: SourceText
    callees: Callees
    fused: bool  # In an elementwise or rowwise formula, where numbers and tensors mix freely.
    names: Mapping[str, Term]
    axis: Term | None = None  # In a rowwise formula.
    named_axes: tuple[str, ...] | None = None  # None unless the op has the key `shapes`.
    present: frozenset[str] = field(default_factory=frozenset)  # Optionals known not to be None.
    broken: frozenset[str] = field(default_factory=frozenset)  # The names of a faulty body.
    logic: list[LogicOperand] = field(default_factory=list)  # Those met so far.

    def fail(self, node: ast.expr | ast.stmt | ast.keyword, cause: str) -> NoReturn:
        raise Mistake(locate(self.text, node), cause)

    def variable(self, node: ast.Name) -> Term:
        if value := self.names.get(node.id):
            return convert(value, value.type.required) if node.id in self.present else value
        if node.id in CONSTANTS:
            return const(CONSTANTS[node.id])
        if node.id in self.broken:
            raise AlreadyReported
        self.fail(node, unknown("name", node.id, [*self.names, *CONSTANTS]))

    def op(self, node: ast.expr, name: str, *, is_operator: bool = False) -> Entry:
        table = self.callees.operators if is_operator else self.callees.ops
        if name.removesuffix("_") in self.callees.broken:
            raise AlreadyReported
        if name not in table:
            if owner := next((each for each in table.values() if name in each.aliases), None):
                self.fail(node, f"'{name}' is only a Python alias; did you mean '{owner.name}'?")
            self.fail(node, unknown("op", name, [*table, *BUILTINS]))
        return table[name]

    def coerce(self, value: Term, target: Type, node: ast.expr, what: str) -> Term:
        if converts(value, target):
            return convert(value, target)
        is_operand = value.type.is_number and target.base is Base.TENSOR
        if value.type.optional and (
            is_operand or converts(convert(value, value.type.required), target)
        ):
            self.fail(node, f"{what} may be None here; test it with `is None` first")
        if target.base is Base.DTYPE and isinstance(value.value, str):
            self.fail(node, unknown("dtype", value.value, ALL_DTYPES))
        self.fail(node, f"{what} must be {target}, not {value.type}")

    def assuming(self, test: ast.expr, outcome: bool) -> Scope:
        """The scope in which `test` is known to have this outcome."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return self.assuming(inner, not outcome)
            case ast.BoolOp(op=op, values=parts) if isinstance(op, ast.And) == outcome:
                scope = self
                for part in parts:
                    scope = scope.assuming(part, outcome)
                return scope
            case ast.Compare(left=ast.Name(id=name), ops=[ast.Is() | ast.IsNot() as op]):
                if isinstance(op, ast.IsNot) == outcome:
                    return replace(self, present=self.present | {name})
        return self
