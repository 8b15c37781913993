"""Schedules a kernel as the stages of a loop nest. kernels/math/nest_schedule.h is the C++ side.

A term's level counts the reductions, scans and shifts of stored values that it has to wait for.
There is a stage for each level and set of axes that has something to write. For
`exp(x * f(w) - m) / row_sum(exp(x * f(w) - m), "t")`, with `m = row_max(x, "t")`, `x: ... t` and
`w: ...`, they are:

    level   axes     writes
    0       ...      f(w)                  It has fewer axes than its user, so it is hoisted.
    0       ... t    m = max(x)
    1       ... t    e = exp(...), s = sum(e)       A later stage needs e, which is costly.
    2       ... t    out = e / s
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..ir import language
from ..ir.kernel_terms import (
    along,
    is_condition,
    is_reduction,
    is_row_builtin,
    is_scan,
    is_shift,
    is_source,
    local,
    operands,
    whole,
)
from ..ir.model import Body
from ..ir.patterns import BATCH, ROW
from ..ir.terms import Axes, Kind, Sort, Term, substitute, walk
from .costs import is_costly
from .lower import Lowering
from .shifts import shifted_read, with_readable_shifts


@dataclass(frozen=True)
class Target:
    """What a kernel writes to one of its results."""

    term: Term
    axes: Axes  # Those of the array.
    # Whether it gets the sum along any axes that it lacks, in this call too, as a gradient does.
    is_summed: bool = False
    # Further axes for its stage to have, so that it can share that stage with other results.
    within: Axes = frozenset()


@dataclass(frozen=True)
class Slot:
    axes: Axes
    is_integer: bool


@dataclass(frozen=True)
class Shift:
    axis: str
    wraps: bool
    amount: int  # The slot of that number.


@dataclass(frozen=True)
class Read:
    slot: int
    shifts: tuple[Shift, ...] = ()


@dataclass(frozen=True)
class Write:
    slot: int
    combine: str  # "Assign", or a value of language.REDUCTIONS.


@dataclass(frozen=True)
class Stage:
    kind: str  # "Map", "Copy", "Scan" or "ReversedScan".
    axes: Axes
    reads: tuple[Read, ...]
    writes: tuple[Write, ...]
    # For a Map, the leaf that stands for each read, and the term for each write.
    leaves: tuple[Term, ...] = ()
    terms: tuple[Term, ...] = ()
    scan_axis: str | None = None


@dataclass(frozen=True)
class NestSchedule:
    inputs: tuple[Term, ...]
    slots: tuple[Slot, ...]
    stages: tuple[Stage, ...]
    whole: Axes


Place = tuple[int, Axes]  # A stage's level and axes.
_ASSIGN, _SUM = "Assign", language.REDUCTIONS[language.ROW_SUM]
_MOST_RELOADED = 2  # Storing a term and loading it costs as much as loading this many operands.


def _source_order(source: Term) -> tuple[object, ...]:
    """Puts a tensor's components side by side, so that a device can move them together."""
    tensor = whole(source)
    return tensor.kind is not Kind.GRAD, tensor.kind.value, tensor.name, source.index


class _Scheduler:
    def __init__(self, lowering: Lowering, targets: Sequence[Target]) -> None:
        self.lowering = lowering
        roots = with_readable_shifts(lowering, [target.term for target in targets])
        self.nodes = walk(roots, operands)
        amounts = [lowering.as_integer(node.args[1]) for node in self.nodes if is_shift(node)]
        sources = dict.fromkeys([*filter(is_source, self.nodes), *amounts])
        self.inputs = sorted(sources, key=_source_order)
        self.slots = [Slot(leaf.axes, leaf.sort is Sort.INTEGER) for leaf in self.inputs]
        self.slots += [Slot(t.axes, t.term.sort is Sort.INTEGER) for t in targets]
        self.tensor_axes = [slot.axes for slot in self.slots]
        # The slot of each term that has one, and the stage that writes it.
        self.slot_of = {leaf: slot for slot, leaf in enumerate(self.inputs)}
        self.written_in: dict[Term, Place] = {}
        self.writes: dict[Place, dict[Write, Term]] = {}
        self.scans: list[Term] = []
        self.whole: set[str] = set()
        self.level: dict[Term, int] = {}
        self.has_data: dict[Term, bool] = {}
        for node in self.nodes:
            waits = is_reduction(node) or is_scan(node)
            waits |= is_shift(node) and not is_source(shifted_read(node)[0])
            self.level[node] = max((self.level[arg] for arg in operands(node)), default=0) + waits
            has_data = is_source(node) or any(self.has_data[arg] for arg in operands(node))
            self.has_data[node] = has_data or waits
        results = [self.result(root, target) for root, target in zip(roots, targets, strict=True)]
        self.add_barriers([term for term, _, _ in results])
        self.add_results(results)

    def result(self, term: Term, target: Target) -> tuple[Term, Axes, str]:
        """The term that a stage computes for a result, that stage's axes, and how it writes.

        A sum that is a result is accumulated in the result itself, so tiles may cut its axis.
        """
        axes, is_summed = target.axes | target.within, target.is_summed
        while is_row_builtin(term, language.ROW_SUM) and not along(term) & axes:
            term, axes, is_summed = term.args[0], axes | along(term), True
        return term, axes | term.axes, _SUM if is_summed else _ASSIGN

    def store(self, node: Term, place: Place, term: Term, combine: str = _ASSIGN) -> None:
        self.slot_of[node], self.written_in[node] = len(self.slots), place
        self.slots.append(Slot(node.axes, node.sort is Sort.INTEGER))
        self.writes.setdefault(place, {})[Write(self.slot_of[node], combine)] = term

    def keep(self, node: Term) -> None:
        """Sees to it that a stage can read the term from a slot."""
        if node not in self.slot_of:
            self.store(node, (self.level[node], node.axes), node)

    def add_barriers(self, roots: list[Term]) -> None:
        def needed(node: Term) -> tuple[Term, ...]:
            return (shifted_read(node)[0],) if is_shift(node) else operands(node)

        for node in walk(roots, needed):
            if is_reduction(node):
                value = node.args[0]
                place = self.level[value], value.axes | along(node)
                self.store(node, place, value, language.REDUCTIONS[node.name])
                self.whole |= along(node)
            elif is_scan(node):
                for operand in operands(node):
                    if not is_shift(operand):
                        self.keep(operand)
                self.slot_of[node] = len(self.slots)
                self.slots.append(Slot(node.axes, is_integer=False))
                self.scans.append(node)
                self.whole |= along(node)
            elif is_shift(node) and not is_source((read := shifted_read(node))[0]):
                self.keep(read[0])
                self.whole.update(*map(along, read[1]))

    def add_results(self, results: list[tuple[Term, Axes, str]]) -> None:
        """Writes each result in the last stage with its axes, where they all share their terms."""
        places = [*self.writes, *((self.level[term], axes) for term, axes, _ in results)]
        # A device cuts even an axis that no stage has, and each part would add the sums again.
        entry = self.lowering.entry
        own = entry.named_axes if entry.shapes else [ROW] * (entry.body is Body.ROWWISE)
        every_axis = frozenset([BATCH, *own])
        for index, (term, axes, combine) in enumerate(results):
            level = max(level for level, others in places if others == axes)
            write = Write(len(self.inputs) + index, combine)
            self.writes.setdefault((level, axes), {})[write] = term
            self.whole |= every_axis - axes

    def is_read_in(self, node: Term, place: Place) -> bool:
        """Whether that stage reads the term from a slot, or would have to compute it."""
        if node not in self.written_in or is_reduction(node):
            return node in self.slot_of
        level, axes = self.written_in[node]
        return level < place[0] or (level == place[0] and axes < place[1])

    def is_small(self, node: Term) -> bool:
        """Whether a tile's part of the term takes no more memory than some operand does."""
        return any(node.axes & self.whole <= axes for axes in self.tensor_axes)

    def find_reads(self, place: Place, first_computed: dict[Term, int]) -> list[Term]:
        """The terms that a stage reads. It has earlier stages store those that are worth it."""
        level, axes = place
        reads: list[Term] = []

        def is_work(node: Term) -> bool:
            return node.axes == axes and not is_shift(node) and not self.is_read_in(node, place)

        def is_worth_storing(node: Term) -> bool:
            parts = walk([node], lambda part: operands(part) if is_work(part) else ())
            loads = [x for x in parts if x.axes == axes and (is_source(x) or not is_work(x))]
            return len(loads) > _MOST_RELOADED or is_costly(node, is_work)

        def computed_from(node: Term) -> tuple[Term, ...]:
            if not self.has_data[node] and node not in self.slot_of:
                return ()
            if not is_shift(node) and node not in self.slot_of and self.is_small(node):
                if node.axes != axes:
                    self.keep(node)
                elif first_computed.setdefault(node, level) < level and is_worth_storing(node):
                    self.store(node, (first_computed[node], axes), node)
            if is_shift(node) or self.is_read_in(node, place):
                reads.append(node)
                return ()
            return operands(node)

        walk(self.writes[place].values(), computed_from)
        return reads

    def read(self, term: Term) -> Read:
        stored, shifts = shifted_read(term)
        return Read(
            self.slot_of[stored],
            tuple(
                Shift(axis, each.args[-1].value == "wrap", self.slot_of[amount])
                for each in shifts
                for axis in along(each)
                for amount in [self.lowering.as_integer(each.args[1])]
            ),
        )

    def stage(self, place: Place, read_terms: list[Term]) -> Stage:
        writes = dict(sorted(self.writes[place].items(), key=lambda item: item[0].slot))
        if all(term in read_terms for term in writes.values()):
            return Stage("Copy", place[1], tuple(map(self.read, writes.values())), tuple(writes))
        read_terms = sorted(read_terms, key=lambda term: self.read(term).slot)
        leaves, known = [], {}
        for number, term in enumerate(read_terms):
            source = whole(shifted_read(term)[0])
            is_named = source.kind in (Kind.PARAM, Kind.GRAD, Kind.OUT)
            name = f"{source.name.lower() if is_named else 'read'}_{number}_"
            sort = Sort.VALUE if is_condition(term) else term.sort
            leaves.append(leaf := local(name, term.axes, sort))
            known[term] = self.lowering.as_condition(leaf) if is_condition(term) else leaf
        terms = tuple(substitute(term, known) for term in writes.values())
        reads = tuple(map(self.read, read_terms))
        return Stage("Map", place[1], reads, tuple(writes), tuple(leaves), terms)

    def scan_stage(self, node: Term) -> Stage:
        kind = "ReversedScan" if node.args[-1].value else "Scan"
        reads, write = tuple(map(self.read, operands(node))), Write(self.slot_of[node], _ASSIGN)
        return Stage(kind, node.axes, reads, (write,), scan_axis=min(along(node)))

    def stages(self) -> list[Stage]:
        # Hoisting gives work only to stages with fewer axes, and storing only to earlier levels.
        reads: dict[Place, list[Term]] = {}
        first_computed: dict[Axes, dict[Term, int]] = {}
        while pending := [place for place in self.writes if place not in reads]:
            place = min(pending, key=lambda place: (-len(place[1]), place[0], sorted(place[1])))
            reads[place] = self.find_reads(place, first_computed.setdefault(place[1], {}))
        ordered = [
            ((level, 0, len(axes)), self.stage((level, axes), terms))
            for (level, axes), terms in reads.items()
        ]
        ordered += [((self.level[node] - 1, 1, 0), self.scan_stage(node)) for node in self.scans]
        return [stage for _, stage in sorted(ordered, key=lambda item: item[0])]


def schedule_nest(lowering: Lowering, targets: Sequence[Target]) -> NestSchedule:
    """Schedules a kernel whose targets have only primitives."""
    targets = [
        replace(each, term=lowering.as_value(each.term)) if is_condition(each.term) else each
        for each in targets
    ]
    scheduler = _Scheduler(lowering.uncounted(), targets)
    stages = tuple(scheduler.stages())
    slots, axes = tuple(scheduler.slots), frozenset(scheduler.whole)
    return NestSchedule(tuple(scheduler.inputs), slots, stages, axes)
