"""What a workload is: one row of the report, built for each library by one function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .agreement import Results
from .libraries import Column, Library

# Unlike a Generator's, its stream is the same in every NumPy version, and the peers have their own.
Random = np.random.RandomState

WITH_AUTOGRAD = (Column.GRADSMITH, Column.TORCH, Column.PADDLE)
WITH_NUMPY = (*WITH_AUTOGRAD, Column.NUMPY)
WITH_FUSED = (*WITH_AUTOGRAD, Column.TORCH_FUSED)


@dataclass(frozen=True)
class Case:
    """A workload, ready to run in one library."""

    expression: str
    """What is timed, which may be a statement. It goes into the loop, with `names` as locals."""
    names: Mapping[str, Any]
    results: Callable[[Callable[[], Any]], Results]
    """Given a function that evaluates `expression`, gathers what the libraries must agree on."""
    reset: Callable[[], None] | None = None
    """Restores the initial state. Runs, untimed, before the check and before each round."""


@dataclass(frozen=True)
class Target:
    """At one thread, gradsmith is to be at least `ratio` times as fast as `column`."""

    column: Column
    ratio: float


@dataclass(frozen=True)
class Growth:
    """At one thread, gradsmith is to take at most `ratio` times its own time for `baseline`."""

    baseline: str
    ratio: float


@dataclass(frozen=True)
class Mean:
    """A target for the geometric mean of several workloads' ratios."""

    workloads: tuple[str, ...]
    target: Target


Builder = Callable[[Library, Random], Case]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    build: Builder
    columns: tuple[Column, ...]
    target: Target | Growth | None
    calls: int | None
    """Evaluations per round; by default, as many as fill the round.

    Set it when evaluating changes the state, so that all libraries pass through the same states.
    """
    reference: Column | None
    """A library that is not timed but gives the expected results, for a row without peers."""
    left_out: Mapping[Column, str]
    """What the report says in place of a time, for peers that would take too long."""

    @property
    def checked_columns(self) -> tuple[Column, ...]:
        return (*self.columns, self.reference) if self.reference else self.columns


def workload(
    name: str,
    title: str,
    *,
    columns: tuple[Column, ...] = WITH_AUTOGRAD,
    target: Target | Growth | None = None,
    calls: int | None = None,
    reference: Column | None = None,
    left_out: Mapping[Column, str] | None = None,
) -> Callable[[Builder], Workload]:
    """Makes a workload of a function that takes a library and a seeded source of inputs."""
    if isinstance(target, Target) and target.column not in columns:
        raise ValueError(f"{name}: the target is against {target.column}, which is not timed")
    if columns == (Column.GRADSMITH,) and reference is None:
        raise ValueError(f"{name}: with no peer, it needs a reference to be checked against")
    notes = left_out or {}
    return lambda build: Workload(name, title, build, columns, target, calls, reference, notes)
