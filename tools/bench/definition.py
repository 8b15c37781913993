"""What a workload is: one row of the report, built for each library by one function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from .agreement import Results
from .libraries import Column, Library

# Unlike a Generator's, its stream is the same in every NumPy version, and the peers have their own.
Random = np.random.RandomState

WITH_AUTOGRAD = (Column.GRADSMITH, Column.TORCH, Column.PADDLE)
WITH_NUMPY = (*WITH_AUTOGRAD, Column.NUMPY)
WITH_BLAS = (*WITH_AUTOGRAD, Column.TORCH_OPENBLAS)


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


class Unit(StrEnum):
    """What a row's samples are. In each, less is better."""

    SECONDS = "seconds"
    SECONDS_PER_TOKEN = "seconds per token"
    BYTES = "bytes"


class Peers(StrEnum):
    """Each stands for whichever of its columns does best in a row."""

    TORCH = "torch at its best"
    BEST = "best peer"

    @property
    def columns(self) -> tuple[Column, ...]:
        eager = (Column.TORCH, Column.TORCH_OPENBLAS, Column.TORCH_NHWC)
        return eager if self is Peers.TORCH else (*eager, Column.PADDLE)


RIVALS = (Column.TORCH, Column.PADDLE)


@dataclass(frozen=True)
class Target:
    """Gradsmith is to be at least `ratio` times as fast, or as small, as `against`."""

    against: Column | Peers
    ratio: float


THREADED_FLOOR = Target(Peers.BEST, 0.9)


@dataclass(frozen=True)
class Growth:
    """Gradsmith is to take at most `ratio` times its own time for `baseline`."""

    baseline: str
    ratio: float


@dataclass(frozen=True)
class Scaling:
    """With `ranks` batches a step, gradsmith is to have `ratio` times `baseline`'s throughput."""

    baseline: str
    ranks: int
    ratio: float


def is_headline(target: Target | Growth | Scaling | None) -> bool:
    """The headline rows are those held against the best peer."""
    return isinstance(target, Target) and target.against is Peers.BEST


def target_at(threads: int, target: Target | Growth | None) -> Target | Growth | None:
    """A workload states its target for one thread. With more, a headline row has only a floor."""
    if threads == 1:
        return target
    return THREADED_FLOOR if isinstance(target, Target) and target.against in list(Peers) else None


@dataclass(frozen=True)
class Mean:
    """A target for the geometric mean of several workloads' ratios at one thread."""

    title: str
    workloads: tuple[str, ...]
    target: Target
    floor: float | None = None
    """The least ratio that any one of them may have."""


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
    """What the report says in place of a time, for peers that cannot run it, or not in time."""
    unit: Unit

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
    unit: Unit = Unit.SECONDS,
) -> Callable[[Builder], Workload]:
    """Makes a workload of a function that takes a library and a seeded source of inputs."""
    notes = left_out or {}
    if is_headline(target):
        if absent := [each for each in RIVALS if each not in columns and each not in notes]:
            raise ValueError(f"{name}: {absent[0]} must be timed, or left out with a reason")
    elif isinstance(target, Target) and target.against not in (*columns, Peers.TORCH):
        raise ValueError(f"{name}: the target is against {target.against}, which is not timed")
    if columns == (Column.GRADSMITH,) and reference is None:
        raise ValueError(f"{name}: with no peer, it needs a reference to be checked against")
    return lambda build: Workload(
        name, title, build, columns, target, calls, reference, notes, unit
    )
