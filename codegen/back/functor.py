"""Prints terms as the functor that serves SIMD batches, scalars and GPU threads alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..ir.kernel_terms import (
    CHECKED_INDEX,
    TO_INTEGER,
    TO_VALUE,
    is_condition,
    is_constant,
    is_tensor,
    operands,
)
from ..ir.language import INFIX
from ..ir.terms import Kind, Sort, Term, walk
from ..middle.costs import is_short
from ..middle.fusion import sources
from ..middle.lower import Lowering
from ..middle.narrow_integers import narrow_dtypes
from . import cpp

# Of an elementwise or rowwise kernel, as in runtime/dispatch/elementwise.h.
MAX_SOURCES = 24
MAX_RESULTS = 12
_RETYPINGS = {TO_INTEGER: "to_integer", TO_VALUE: "to_value", CHECKED_INDEX: "checked_index"}
# Longer expressions get a name, which keeps lines readable.
_INLINE_LENGTH = 48


@dataclass(frozen=True)
class Functor:
    skeleton: ClassVar[str] = "elementwise"  # The template with which each device runs it.
    name: str
    sources: tuple[Term, ...]
    results: int
    # A bit for each input, and for each result, that is always stored as bool.
    bool_inputs: str
    bool_results: str
    floats: bool
    integers: bool
    narrow: str  # A bit for each integer dtype that can stand in for int64.
    is_short: bool  # Whether it costs no more than converting its operands from bfloat16.
    lines: tuple[str, ...]


def bits(flags: Iterable[bool]) -> str:
    return bin(sum(1 << i for i, flag in enumerate(flags) if flag))


def _suffix(term: Term) -> str:
    return "_integer" * (term.sort is Sort.INTEGER)


class _Writer:
    def __init__(self, lowering: Lowering, roots: list[Term], *, integers: bool) -> None:
        self.lowering = lowering
        # On a GPU, integers wrap only in the functions that stand for these operators.
        self.infix = {} if integers else INFIX
        self.names: dict[Term, str] = {}
        self.temporaries = 0
        self.uses = Counter(arg for node in walk(roots, operands) for arg in operands(node))
        self.uses.update(roots)

    def fresh(self) -> str:
        self.temporaries += 1
        return f"t{self.temporaries}"

    def load(self, position: int, source: Term) -> str:
        named = is_tensor(source) or source.kind is Kind.PARAM
        name = self.names[source] = cpp.identifier(source.name) if named else self.fresh()
        value = f"io.load{_suffix(source)}({position})"
        if is_condition(source):
            value = f"math::not_equal({value}, io.constant(0))"
        return f"const auto {name} = {value};"

    def text(self, node: Term, *, nested: bool = False) -> str:
        if node in self.names:
            return self.names[node]
        if is_constant(node) and node.sort is Sort.INTEGER:
            return f"io.integer({cpp.literal(node.args[0].value or 0, node.type)})"
        if is_constant(node):
            value = 0 if node.kind is Kind.ZERO else node.value
            return f"io.constant({cpp.literal(value, node.type)})"
        if node.kind is Kind.RETYPE:
            return f"io.{_RETYPINGS[node.name]}({', '.join(map(self.text, node.args))})"
        if node.sort is Sort.INTEGER or not self.lowering.is_operator(node, *self.infix):
            return f"math::{node.name}({', '.join(self.text(arg) for arg in node.args)})"
        left, right = (self.text(arg, nested=True) for arg in node.args)
        text = f"{left} {INFIX[node.name]} {right}"
        return f"({text})" if nested else text

    def define(self, nodes: list[Term]) -> list[str]:
        lines = []
        for node in nodes:
            if not operands(node) or node in self.names:
                continue
            text = self.text(node)
            if self.uses[node] > 1 or len(text) > _INLINE_LENGTH:
                self.names[node] = self.fresh()
                lines.append(f"const auto {self.names[node]} = {text};")
        return lines


def make_functor(
    name: str,
    lowering: Lowering,
    results: list[Term],
    inputs: Sequence[Term] | None = None,
    *,
    optional: bool = False,
) -> Functor:
    """Prints a functor that computes these results, from `inputs` if those are given.

    With `optional`, it is a gradient or a part of a larger kernel. The caller may then not want
    every result, and the functor computes only those that it wants.
    """
    dtypes = lowering.entry.dtypes
    roots = [lowering.as_value(each) if is_condition(each) else each for each in results]
    used = sources(roots)
    inputs = used if inputs is None else inputs
    integers = dtypes.computes_integers and not optional
    writer = _Writer(lowering, roots, integers=integers)
    lines = [writer.load(i, source) for i, source in enumerate(inputs) if source in used]
    bool_results = bits(map(is_condition, () if optional else results))
    optional = optional and len(roots) > 1
    reach = [walk([root], operands) for root in roots]
    needed_by = Counter(node for nodes in reach for node in nodes)
    shared = [node for node in walk(roots, operands) if not optional or needed_by[node] > 1]
    lines += writer.define(shared)
    for index, root in enumerate(roots):
        own = writer.define(reach[index])
        own.append(f"io.store{_suffix(root)}({index}, {writer.text(root)});")
        lines += [f"if (io.wants({index})) {{", *(f"  {x}" for x in own), "}"] if optional else own

    return Functor(
        name=name,
        sources=tuple(inputs),
        results=len(roots),
        bool_inputs=bits(map(is_condition, inputs)),
        bool_results=bool_results,
        floats=dtypes.computes_floats,
        integers=integers,
        narrow=bits(narrow_dtypes(roots) if integers else ()),
        is_short=is_short(roots),
        lines=tuple(lines),
    )
