"""Cuts the terms of a rowwise kernel into passes over a row: see kernels/math/passes.h.

Each reduction runs in the first pass that it can. The results are all written in the last one, so
that a result may take the place of an input.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir import language
from ..ir.expr import Expr, Kind, substitute, walk
from .fusion import operands, sources
from .lower import Lowering, is_reduction, is_tensor, local

# Computing these again in a later pass costs less than a store and a load.
_CHEAP = language.CORE.keys() - {language.DIVIDE} | {
    name for symbol, name in language.BINARY.values() if symbol in language.COMPARISONS
}
_MOST_REPEATED = 4


@dataclass(frozen=True)
class Step:
    terms: tuple[Expr, ...]  # Over inputs, and leaves that stand for other slots.
    writes: tuple[int, ...]


@dataclass(frozen=True)
class Reduction:
    name: str
    source: int
    target: int


@dataclass(frozen=True)
class Pass:
    of_row: Step
    of_elements: Step
    reductions: tuple[Reduction, ...]


@dataclass(frozen=True)
class Schedule:
    inputs: tuple[Expr, ...]
    passes: tuple[Pass, ...]
    slots: dict[Expr, int]  # Of the leaves of the steps.
    per_row: tuple[bool, ...]  # For each slot.


class _Planner:
    def __init__(self, lowering: Lowering, results: Sequence[Expr], varying: Sequence[bool]):
        self.lowering = lowering
        self.inputs = sources(list(results))
        self.slots = {leaf: slot for slot, leaf in enumerate(self.inputs)}
        self.per_row = [not lowering.varies(leaf) for leaf in self.inputs]
        self.per_row += [not varies for varies in varying]
        self.nodes = walk(results, operands)
        # The first pass in which each term can be known, and whether it reads more than numbers.
        self.stage: dict[Expr, int] = {}
        self.has_data: dict[Expr, bool] = {}
        for node in self.nodes:
            args = operands(node)
            self.stage[node] = max(map(self.stage.__getitem__, args), default=0) + is_reduction(
                node
            )
            is_data = is_reduction(node) or (node in self.slots and is_tensor(node))
            self.has_data[node] = is_data or any(self.has_data[arg] for arg in args)
        count = max(self.stage.values()) + 1
        # For each pass, the terms to write by their slots.
        self.of_row: list[dict[int, Expr]] = [{} for _ in range(count)]
        self.of_elements: list[dict[int, Expr]] = [{} for _ in range(count)]
        self.reductions: list[list[Reduction]] = [[] for _ in range(count)]
        self.stored: dict[Expr, tuple[int, Expr]] = {}  # The pass that writes it, and its leaf.
        self.first_computed: dict[Expr, int] = {}
        for index, (result, varies) in enumerate(zip(results, varying, strict=True)):
            (self.of_elements if varies else self.of_row)[-1][len(self.inputs) + index] = result

    def new_slot(self, *, varies: bool) -> Expr:
        leaf = local(f"{'kept' if varies else 'row'}{len(self.per_row)}_", varies=varies)
        self.slots[leaf] = len(self.per_row)
        self.per_row.append(not varies)
        return leaf

    def store(self, node: Expr, stage: int) -> None:
        varies = self.lowering.varies(node)
        leaf = self.new_slot(varies=varies)
        self.stored[node] = stage, leaf
        (self.of_elements if varies else self.of_row)[stage][self.slots[leaf]] = node

    def add_reduction(self, node: Expr) -> None:
        operand, stage = node.args[0], self.stage[node] - 1
        if not self.lowering.varies(operand):
            source = self.slots[self.new_slot(varies=True)]
            self.of_elements[stage][source] = operand
        elif operand in self.slots:
            source = self.slots[operand]
        else:
            if operand not in self.stored:
                self.store(operand, stage)
            source = self.slots[self.stored[operand][1]]
        leaf = self.new_slot(varies=False)
        self.stored[node] = stage, leaf
        self.reductions[stage].append(Reduction(node.name, source, self.slots[leaf]))

    def is_stored_before(self, node: Expr, stage: int) -> bool:
        return node in self.stored and self.stored[node][0] < stage

    def is_costly(self, root: Expr, stage: int) -> bool:
        def is_work(node: Expr) -> bool:
            is_call = node.kind is Kind.CALL and self.lowering.varies(node)
            return is_call and not self.is_stored_before(node, stage)

        nodes = walk([root], lambda node: operands(node) if is_work(node) else ())
        work = list(filter(is_work, nodes))
        return len(work) > _MOST_REPEATED or any(node.name not in _CHEAP for node in work)

    def find_reads(self, stage: int, *, keeps: bool) -> None:
        """Has earlier steps store what this pass's elements should not compute themselves."""

        def computed_from(node: Expr) -> tuple[Expr, ...]:
            if node.kind is not Kind.CALL or not self.has_data[node]:
                return ()
            if not self.lowering.varies(node):
                if node not in self.stored:
                    self.store(node, self.stage[node])
                return ()
            first = self.first_computed.setdefault(node, stage)
            if keeps and first < stage and node not in self.stored and self.is_costly(node, stage):
                self.store(node, first)
            return () if self.is_stored_before(node, stage) else operands(node)

        walk(list(self.of_elements[stage].values()), computed_from)

    def step(self, terms: dict[int, Expr], stage: int, *, of_elements: bool) -> Step:
        known = {}
        for node, (written, leaf) in self.stored.items():
            from_row_step = of_elements and written == stage and not self.lowering.varies(node)
            if written < stage or (from_row_step and not is_reduction(node)):
                is_condition = self.lowering.is_condition(node)
                known[node] = self.lowering.as_condition(leaf) if is_condition else leaf
        return Step(tuple(substitute(term, known) for term in terms.values()), tuple(terms))


def schedule(
    lowering: Lowering, results: Sequence[Expr], varying: Sequence[bool], *, keeps: bool
) -> Schedule:
    """`varying` says of each result whether it is written for each element, or once for a row.

    With `keeps`, a costly term is kept for later passes. Otherwise each computes it again.
    """
    planner = _Planner(lowering, results, varying)
    for node in filter(is_reduction, planner.nodes):
        planner.add_reduction(node)
    stages = range(len(planner.reductions))
    for stage in stages:
        planner.find_reads(stage, keeps=keeps)
    passes = [
        Pass(
            planner.step(planner.of_row[stage], stage, of_elements=False),
            planner.step(planner.of_elements[stage], stage, of_elements=True),
            tuple(planner.reductions[stage]),
        )
        for stage in stages
    ]
    return Schedule(tuple(planner.inputs), tuple(passes), planner.slots, tuple(planner.per_row))
