"""Prints a rowwise kernel: a functor for each step, and the sweeps that run them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..ir.kernel_terms import is_condition
from ..ir.language import REDUCTIONS
from ..ir.terms import Term
from ..middle.fusion import sources
from ..middle.lower import Lowering
from ..middle.row_schedule import RowSchedule, Step, schedule_rows
from .functor import MAX_RESULTS, MAX_SOURCES, Functor, bits, make_functor

MAX_SLOTS = 64  # As in kernels/loops/cpu/rowwise.h.


@dataclass(frozen=True)
class RowKernel:
    skeleton: ClassVar[str] = "by_rows"  # The template with which each device runs it.
    name: str
    sources: tuple[Term, ...]
    results: int
    slots: int
    # A bit for each slot that holds one value for a row, and for each that is stored as bool.
    per_row: str
    bools: str
    functors: tuple[Functor, ...]
    sweeps: tuple[tuple[str, ...], ...]  # For each sweep, the C++ types of its steps.


def _slots(numbers: Iterable[int]) -> str:
    return f"rowwise::Slots<{', '.join(map(str, numbers))}>"


def _fits(plan: RowSchedule) -> bool:
    """Whether the schedule stays within the fixed sizes of the C++ loops."""
    steps = [step for each in plan.sweeps for step in (each.per_row_step, each.per_element_step)]
    return len(plan.per_row) <= MAX_SLOTS and all(
        len(sources([*step.terms])) <= MAX_SOURCES and len(step.terms) <= MAX_RESULTS
        for step in steps
    )


def make_row_kernel(
    name: str, lowering: Lowering, results: list[Term], varying: Sequence[bool]
) -> RowKernel | None:
    """Returns None if the kernel would hold too many values at once."""
    plans = (schedule_rows(lowering, results, varying, caches=caches) for caches in (True, False))
    if (plan := next(filter(_fits, plans), None)) is None:
        return None
    functors: list[Functor] = []

    def mapping(step: Step, suffix: str) -> str:
        if not step.terms:
            return "rowwise::Skip"
        functor = make_functor(name + suffix, lowering, [*step.terms], optional=True)
        functors.append(functor)
        reads = _slots(plan.slots[source] for source in functor.sources)
        return f"rowwise::Map<{functor.name}, {reads}, {_slots(step.writes)}>"

    sweeps = tuple(
        (
            mapping(each.per_row_step, f"Row{index}"),
            mapping(each.per_element_step, f"Elements{index}"),
            *(
                f"rowwise::Reduce<{REDUCTIONS[one.name]}, {one.source}, {one.target}>"
                for one in each.reductions
            ),
        )
        for index, each in enumerate(plan.sweeps)
    )
    return RowKernel(
        name=name,
        sources=plan.inputs,
        results=len(results),
        slots=len(plan.per_row),
        per_row=bits(plan.per_row),
        bools=bits(map(is_condition, [*plan.inputs, *results])),
        functors=tuple(functors),
        sweeps=sweeps,
    )
