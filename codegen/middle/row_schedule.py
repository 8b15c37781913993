"""Schedules a rowwise kernel as sweeps over a row. kernels/math/row_schedule.h is the C++ side.

A sweep computes per-row values, then per-element values, and then reduces some of the latter.
`exp(x - row_max(x)) / row_sum(exp(x - row_max(x)))` takes three:

    1. m = max(x)
    2. e = exp(x - m), s = sum(e)
    3. out = e / s

Each reduction runs in the earliest sweep that it can. Results are written only in the last sweep,
so that a result may overwrite an input. Values lie in numbered slots: first the inputs, then the
results, then what one step leaves for a later one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.kernel_terms import is_condition, is_reduction, is_tensor, local, operands
from ..ir.patterns import ROW
from ..ir.terms import Kind, Term, substitute, walk
from .costs import is_costly
from .fusion import sources
from .lower import Lowering


def _varies(term: Term) -> bool:
    return ROW in term.axes


@dataclass(frozen=True)
class Step:
    """Computes some terms, and writes each to a slot."""

    terms: tuple[Term, ...]  # Their leaves are inputs, or stand for other slots.
    writes: tuple[int, ...]


@dataclass(frozen=True)
class Reduction:
    """Reduces the per-element slot `source` into the per-row slot `target`."""

    name: str
    source: int
    target: int


@dataclass(frozen=True)
class Sweep:
    per_row_step: Step
    per_element_step: Step
    reductions: tuple[Reduction, ...]


@dataclass(frozen=True)
class RowSchedule:
    inputs: tuple[Term, ...]
    sweeps: tuple[Sweep, ...]
    slots: dict[Term, int]  # The slot of each leaf of the steps' terms.
    per_row: tuple[bool, ...]  # For each slot, whether it holds one value for the row.


class _Scheduler:
    def __init__(self, lowering: Lowering, results: Sequence[Term], varying: Sequence[bool]):
        self.lowering = lowering
        self.inputs = sources(list(results))
        self.slots = {leaf: slot for slot, leaf in enumerate(self.inputs)}
        self.per_row = [not _varies(leaf) for leaf in self.inputs]
        self.per_row += [not varies for varies in varying]
        self.nodes = walk(results, operands)
        # The first sweep in which each term can be known, and whether it reads more than numbers.
        self.sweep: dict[Term, int] = {}
        self.has_data: dict[Term, bool] = {}
        for node in self.nodes:
            args = operands(node)
            self.sweep[node] = max(map(self.sweep.__getitem__, args), default=0) + is_reduction(
                node
            )
            is_data = is_reduction(node) or (node in self.slots and is_tensor(node))
            self.has_data[node] = is_data or any(self.has_data[arg] for arg in args)
        count = max(self.sweep.values()) + 1
        # For each sweep, the terms to write by their slots.
        self.per_row_step: list[dict[int, Term]] = [{} for _ in range(count)]
        self.per_element_step: list[dict[int, Term]] = [{} for _ in range(count)]
        self.reductions: list[list[Reduction]] = [[] for _ in range(count)]
        self.stored: dict[Term, tuple[int, Term]] = {}  # The sweep that writes it, and its leaf.
        self.first_computed: dict[Term, int] = {}
        for index, (result, varies) in enumerate(zip(results, varying, strict=True)):
            (self.per_element_step if varies else self.per_row_step)[-1][
                len(self.inputs) + index
            ] = result

    def new_slot(self, *, varies: bool) -> Term:
        leaf = local(
            f"{'kept' if varies else 'row'}{len(self.per_row)}_", frozenset([ROW] * varies)
        )
        self.slots[leaf] = len(self.per_row)
        self.per_row.append(not varies)
        return leaf

    def store(self, node: Term, sweep: int) -> None:
        """Gives the term a slot, which a step of this sweep writes."""
        varies = _varies(node)
        leaf = self.new_slot(varies=varies)
        self.stored[node] = sweep, leaf
        (self.per_element_step if varies else self.per_row_step)[sweep][self.slots[leaf]] = node

    def add_reduction(self, node: Term) -> None:
        operand, sweep = node.args[0], self.sweep[node] - 1
        if not _varies(operand):
            source = self.slots[self.new_slot(varies=True)]
            self.per_element_step[sweep][source] = operand
        elif operand in self.slots:
            source = self.slots[operand]
        else:
            if operand not in self.stored:
                self.store(operand, sweep)
            source = self.slots[self.stored[operand][1]]
        leaf = self.new_slot(varies=False)
        self.stored[node] = sweep, leaf
        self.reductions[sweep].append(Reduction(node.name, source, self.slots[leaf]))

    def is_stored_before(self, node: Term, sweep: int) -> bool:
        return node in self.stored and self.stored[node][0] < sweep

    def is_costly(self, root: Term, sweep: int) -> bool:
        """Whether computing the term again in this sweep costs more than storing it."""

        def is_work(node: Term) -> bool:
            is_call = node.kind is Kind.CALL and _varies(node)
            return is_call and not self.is_stored_before(node, sweep)

        return is_costly(root, is_work)

    def find_reads(self, sweep: int, *, caches: bool) -> None:
        """Stores, in earlier steps, the terms that this sweep should read and not compute."""

        def computed_from(node: Term) -> tuple[Term, ...]:
            if node.kind is not Kind.CALL or not self.has_data[node]:
                return ()
            if not _varies(node):
                if node not in self.stored:
                    self.store(node, self.sweep[node])
                return ()
            first = self.first_computed.setdefault(node, sweep)
            if caches and first < sweep and node not in self.stored and self.is_costly(node, sweep):
                self.store(node, first)
            return () if self.is_stored_before(node, sweep) else operands(node)

        walk(list(self.per_element_step[sweep].values()), computed_from)

    def step(self, terms: dict[int, Term], sweep: int, *, per_element: bool) -> Step:
        """The step that computes these terms, with each stored subterm read from its slot."""
        known = {}
        for node, (written, leaf) in self.stored.items():
            from_row_step = per_element and written == sweep and not _varies(node)
            if written < sweep or (from_row_step and not is_reduction(node)):
                known[node] = self.lowering.as_condition(leaf) if is_condition(node) else leaf
        return Step(tuple(substitute(term, known) for term in terms.values()), tuple(terms))


def schedule_rows(
    lowering: Lowering, results: Sequence[Term], varying: Sequence[bool], *, caches: bool
) -> RowSchedule:
    """Schedules the terms of a kernel's results.

    `varying` says of each result whether it has a value for each element, or one for the row. With
    `caches`, a costly term is stored for later sweeps. Without it, each sweep computes the term
    again, which takes fewer slots.
    """
    scheduler = _Scheduler(lowering, results, varying)
    for node in filter(is_reduction, scheduler.nodes):
        scheduler.add_reduction(node)
    numbers = range(len(scheduler.reductions))
    for sweep in numbers:
        scheduler.find_reads(sweep, caches=caches)
    sweeps = [
        Sweep(
            scheduler.step(scheduler.per_row_step[sweep], sweep, per_element=False),
            scheduler.step(scheduler.per_element_step[sweep], sweep, per_element=True),
            tuple(scheduler.reductions[sweep]),
        )
        for sweep in numbers
    ]
    return RowSchedule(
        tuple(scheduler.inputs), tuple(sweeps), scheduler.slots, tuple(scheduler.per_row)
    )
