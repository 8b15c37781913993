"""Prints the terms of a rowwise kernel as functors, and the passes that run them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..diagnostics import Mistake
from ..ir.expr import Expr
from ..ir.language import REDUCTIONS
from ..ir.model import Entry
from ..middle.fusion import MAX_RESULTS, MAX_SOURCES, sources
from ..middle.lower import Lowering
from ..middle.passes import Schedule, Step, schedule
from .functor import Functor, bits, make_functor

MAX_SLOTS = 64  # As in kernels/loops/cpu/rowwise.h.


@dataclass(frozen=True)
class Program:
    name: str
    sources: tuple[Expr, ...]
    results: int
    slots: int
    # A bit for each slot that holds one value for a row, and for each that is stored as bool.
    per_row: str
    bools: str
    functors: tuple[Functor, ...]
    passes: tuple[tuple[str, ...], ...]  # The C++ types of the steps of each.


def _slots(numbers: Iterable[int]) -> str:
    return f"rowwise::Slots<{', '.join(map(str, numbers))}>"


def _fits(plan: Schedule) -> bool:
    steps = [step for each in plan.passes for step in (each.of_row, each.of_elements)]
    return len(plan.per_row) <= MAX_SLOTS and all(
        len(sources([*step.terms])) <= MAX_SOURCES and len(step.terms) <= MAX_RESULTS
        for step in steps
    )


def make_program(
    name: str, entry: Entry, lowering: Lowering, results: list[Expr], varying: Sequence[bool]
) -> Program:
    plans = (schedule(lowering, results, varying, keeps=keeps) for keeps in (True, False))
    if (plan := next(filter(_fits, plans), None)) is None:
        cause = "its kernel, forward or backward, holds too many values at once; split the op"
        raise Mistake(entry.location, cause)
    functors: list[Functor] = []

    def mapping(step: Step, suffix: str) -> str:
        if not step.terms:
            return "rowwise::Skip"
        functor = make_functor(name + suffix, lowering, [*step.terms], entry.dtypes, optional=True)
        functors.append(functor)
        reads = _slots(plan.slots[source] for source in functor.sources)
        return f"rowwise::Map<{functor.name}, {reads}, {_slots(step.writes)}>"

    passes = tuple(
        (
            mapping(each.of_row, f"Row{index}"),
            mapping(each.of_elements, f"Elements{index}"),
            *(
                f"rowwise::Reduce<{REDUCTIONS[one.name]}, {one.source}, {one.target}>"
                for one in each.reductions
            ),
        )
        for index, each in enumerate(plan.passes)
    )
    return Program(
        name=name,
        sources=plan.inputs,
        results=len(results),
        slots=len(plan.per_row),
        per_row=bits(plan.per_row),
        bools=bits(map(lowering.is_condition, [*plan.inputs, *results])),
        functors=tuple(functors),
        passes=passes,
    )
