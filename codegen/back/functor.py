"""Prints terms as the functor that serves SIMD batches, scalars and GPU threads alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..ir.dtypes import DTypes
from ..ir.language import INFIX
from ..ir.terms import Kind, Term, walk
from ..middle.fusion import operands, sources
from ..middle.lower import Lowering, is_tensor
from . import cpp

# Longer expressions get a name, which keeps lines readable.
_INLINE_LENGTH = 48


@dataclass(frozen=True)
class Functor:
    name: str
    sources: tuple[Term, ...]
    results: int
    # A bit for each input, and for each result, that is always stored as bool.
    bool_inputs: str
    bool_results: str
    floats: bool
    integers: bool
    lines: tuple[str, ...]


def bits(flags: Iterable[bool]) -> str:
    return bin(sum(1 << i for i, flag in enumerate(flags) if flag))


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
        value = f"io.load({position})"
        if self.lowering.is_condition(source):
            value = f"math::not_equal({value}, io.constant(0))"
        return f"const auto {name} = {value};"

    def text(self, node: Term, *, nested: bool = False) -> str:
        if node in self.names:
            return self.names[node]
        if node.kind is not Kind.CALL:
            value = 0 if node.kind is Kind.ZERO else node.value
            return f"io.constant({cpp.literal(value, node.type)})"
        if not self.lowering.is_operator(node, *self.infix):
            return f"math::{node.name}({', '.join(self.text(arg) for arg in node.args)})"
        left, right = (self.text(arg, nested=True) for arg in node.args)
        text = f"{left} {INFIX[node.name]} {right}"
        return f"({text})" if nested else text

    def define(self, nodes: list[Term]) -> list[str]:
        lines = []
        for node in nodes:
            if node.kind is not Kind.CALL or node in self.names:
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
    dtypes: DTypes,
    first: Term | None = None,
    *,
    optional: bool = False,
) -> Functor:
    """Prints a functor that computes these results.

    A backward functor has `first`, the source that must be its first input. With `optional`, the
    caller may not want every result, and the functor computes only those that it wants.
    """
    roots = [lowering.as_value(result) for result in results]
    used = sources(roots)
    inputs = used if first is None or first in used else [first, *used]
    integers = dtypes.computes_integers and first is None
    writer = _Writer(lowering, roots, integers=integers)
    lines = [writer.load(i, source) for i, source in enumerate(inputs) if source in used]
    optional = optional and len(roots) > 1
    reach = [walk([root], operands) for root in roots]
    needed_by = Counter(node for nodes in reach for node in nodes)
    shared = [node for node in walk(roots, operands) if not optional or needed_by[node] > 1]
    lines += writer.define(shared)
    for index, root in enumerate(roots):
        own = writer.define(reach[index])
        own.append(f"io.store({index}, {writer.text(root)});")
        lines += [f"if (io.wants({index})) {{", *(f"  {x}" for x in own), "}"] if optional else own

    return Functor(
        name=name,
        sources=tuple(inputs),
        results=len(roots),
        bool_inputs=bits(map(lowering.is_condition, inputs)),
        bool_results=bits(map(lowering.is_condition, results if first is None else ())),
        floats=dtypes.computes_floats,
        integers=integers,
        lines=tuple(lines),
    )
