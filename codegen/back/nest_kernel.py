"""Prints a loop nest: a functor for each stage that computes, and the schedule that runs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..ir import language
from ..ir.kernel_terms import CHECKED_INDEX, operands
from ..ir.model import Entry
from ..ir.patterns import BATCH, ROW
from ..ir.terms import Axes, Kind, Sort, Term, walk
from ..middle.lower import Lowering, Refused
from ..middle.nest_schedule import NestSchedule, Read, Stage, Target, Write, schedule_nest
from . import cpp
from .functor import Functor, bits, make_functor

# As in kernels/math/nest_schedule.h.
MAX_READS = 192
MAX_WRITES = 128


@dataclass(frozen=True)
class NestKernel:
    skeleton: ClassVar[str] = "as_nest"  # The template with which each device runs it.
    name: str
    sources: tuple[Term, ...]
    arrays: tuple[tuple[str, str, tuple[str, ...]], ...]  # Each with its type, name and items.
    whole: str
    functors: tuple[Functor, ...]
    stage_functors: tuple[str, ...]
    may_fail: bool  # It checks an index, or divides integers.
    is_in_step: bool  # It has one stage, which reads each element only where it writes it.


def axis_number(entry: Entry, axis: str) -> int:
    return [BATCH, *(entry.named_axes if entry.shapes else [ROW])].index(axis)


def axis_bits(entry: Entry, axes: Axes) -> str:
    numbers = {axis_number(entry, axis) for axis in axes}
    return bits(number in numbers for number in range(max(numbers, default=0) + 1))


def _braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _read(entry: Entry, read: Read) -> str:
    shifts = [(axis_number(entry, s.axis), cpp.number(s.wraps), s.amount) for s in read.shifts]
    return _braces([read.slot, *["{" + _braces(map(_braces, shifts)) + "}"] * bool(shifts)])


def _write(write: Write) -> str:
    return _braces([write.slot, *[f"nest::Combine::{write.combine}"] * (write.combine != "Assign")])


def _stage(entry: Entry, stage: Stage, number: int) -> str:
    fields = [f"nest::Stage::Kind::{stage.kind}", axis_bits(entry, stage.axes)]
    fields += [f"kReads{number}", f"kWrites{number}"]
    return _braces([*fields, axis_number(entry, stage.scan_axis)] if stage.scan_axis else fields)


def _may_fail(lowering: Lowering, node: Term) -> bool:
    if node.kind is Kind.RETYPE:
        return node.name == CHECKED_INDEX
    divides = node.sort is Sort.INTEGER and lowering.is_operator(node, *language.INTEGER_DIVISIONS)
    return divides and not (node.args[1].args and node.args[1].args[0].value)


def _is_in_step(plan: NestSchedule) -> bool:
    first, *others = plan.stages
    moves = any(read.shifts for read in first.reads) or first.kind != "Map"
    return not (others or moves or any(write.combine != "Assign" for write in first.writes))


def make_nest_kernel(name: str, lowering: Lowering, targets: Sequence[Target]) -> NestKernel:
    entry, plan = lowering.entry, schedule_nest(lowering, targets)
    slots = [_braces([axis_bits(entry, s.axes), cpp.number(s.is_integer)]) for s in plan.slots]
    arrays = [("Slot", "kSlots", tuple(slots))]
    functors: dict[int, Functor] = {}
    for number, stage in enumerate(plan.stages):
        if len(stage.reads) > MAX_READS or len(stage.writes) > MAX_WRITES:
            cause = f"a kernel reads at most {MAX_READS} values at once and writes {MAX_WRITES}"
            raise Refused(f"{cause}, forward or backward; use a named axis, or split the op")
        arrays.append(("Read", f"kReads{number}", tuple(_read(entry, r) for r in stage.reads)))
        arrays.append(("Write", f"kWrites{number}", tuple(map(_write, stage.writes))))
        if stage.terms:
            functors[number] = make_functor(
                f"{name}Stage{number}", lowering, [*stage.terms], inputs=stage.leaves, optional=True
            )
    stages = tuple(_stage(entry, stage, number) for number, stage in enumerate(plan.stages))
    nodes = walk((target.term for target in targets), operands)
    return NestKernel(
        name=name,
        sources=plan.inputs,
        arrays=(*arrays, ("Stage", "kStages", stages)),
        whole=axis_bits(entry, plan.whole),
        functors=tuple(functors.values()),
        stage_functors=tuple(
            functors[number].name if number in functors else "nest::NoFunctor"
            for number in range(len(stages))
        ),
        may_fail=any(_may_fail(lowering, node) for node in nodes),
        is_in_step=_is_in_step(plan),
    )
