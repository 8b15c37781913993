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
    """What is timed. It is compiled into the timing loop, with `names` as local variables."""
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


Builder = Callable[[Library, Random], Case]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    build: Builder
    columns: tuple[Column, ...]
    target: Target | None
    calls: int | None
    """Evaluations per round; by default, as many as fill the round.

    Set it when evaluating changes the state, so that all libraries pass through the same states.
    """


def workload(
    name: str,
    title: str,
    *,
    columns: tuple[Column, ...] = WITH_AUTOGRAD,
    target: Target | None = None,
    calls: int | None = None,
) -> Callable[[Builder], Workload]:
    """Makes a workload of a function that takes a library and a seeded source of inputs."""
    if target is not None and target.column not in columns:
        raise ValueError(f"{name}: the target is against {target.column}, which is not timed")
    return lambda build: Workload(name, title, build, columns, target, calls)
