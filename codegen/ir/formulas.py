"""A type-checked formula: the steps that it takes in order, and then its result.

Each LOCAL is defined once. A name that the author assigns twice becomes two LOCALs. A fused formula
has only assignments and assertions, since its loops are unrolled and its branches become choices.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..diagnostics import Location
from .terms import Term


@dataclass(frozen=True)
class Assertion:
    condition: Term
    text: str
    shown: tuple[tuple[str, Term], ...]  # The values to quote when it fails.


@dataclass(frozen=True)
class Assignment:
    local: Term | None  # None for a call made only for its effect.
    value: Term


@dataclass(frozen=True)
class Release:
    """Frees the tensors of a LOCAL that no later step reads."""

    local: Term


@dataclass(frozen=True)
class Merge:
    """A LOCAL that has one of two values, depending on the path that was taken."""

    local: Term
    first: Term
    second: Term


@dataclass(frozen=True)
class Branch:
    """Runs one of two blocks. Each merge takes its first value after `then`, or else its second."""

    test: Term
    then: tuple[Step, ...]
    otherwise: tuple[Step, ...]
    merges: tuple[Merge, ...]


@dataclass(frozen=True)
class Loop:
    """Runs a block `count` times, with `counter` from 0.

    Each merge starts with its first value, and takes its second at the end of every iteration.
    """

    counter: Term
    count: Term
    body: tuple[Step, ...]
    merges: tuple[Merge, ...]


Step = Assignment | Assertion | Release | Branch | Loop


def all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps, each after those that are nested in it."""
    for step in steps:
        if isinstance(step, Branch):
            yield from all_steps(step.then + step.otherwise)
        elif isinstance(step, Loop):
            yield from all_steps(step.body)
        yield step


def roots_of(steps: Iterable[Step]) -> list[Term]:
    """Every term that these steps, or those nested in them, may evaluate."""
    roots = []
    for step in all_steps(steps):
        if isinstance(step, Assignment):
            roots.append(step.value)
        elif isinstance(step, Assertion):
            roots.append(step.condition)
        elif not isinstance(step, Release):
            roots.append(step.test if isinstance(step, Branch) else step.count)
            roots += [value for merge in step.merges for value in (merge.first, merge.second)]
    return roots


def sources_of(steps: Iterable[Step]) -> dict[Term, tuple[Term, ...]]:
    """For each LOCAL that the steps define, the terms on which its value directly depends."""
    sources: dict[Term, tuple[Term, ...]] = {}
    for step in all_steps(steps):
        if isinstance(step, Assignment) and step.local is not None:
            sources[step.local] = (step.value,)
        elif isinstance(step, Branch | Loop):
            control = step.test if isinstance(step, Branch) else step.count
            sources |= {each.local: (control, each.first, each.second) for each in step.merges}
    return sources


@dataclass(frozen=True)
class LogicOperand:
    """An operand of `&`, `|`, `^` or `~` in a fused formula."""

    operand: Term
    symbol: str
    op: str
    location: Location


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]
    result: Term
    # These are checked last: it takes the whole formula to tell which inputs are conditions.
    logic: tuple[LogicOperand, ...] = ()

    @property
    def roots(self) -> list[Term]:
        """Every term that the formula may evaluate. The result is the last."""
        return [*roots_of(self.steps), self.result]
