"""Checks workloads, then times them in interleaved rounds."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from .agreement import check_agreement
from .definition import Growth, Workload, target_at
from .libraries import Column
from .remote import Worker
from .report import Row

Turn = TypeVar("Turn")

SETTLING_CALLS, SETTLING_SECONDS = 32, 0.5


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds_per_turn: float
    seconds_per_row: float = math.inf
    """A slow row stops after the round that uses this up, if it has had `fewest_rounds`."""
    fewest_rounds: int = 1


FULL = Effort(rounds=21, seconds_per_turn=0.025, seconds_per_row=5, fewest_rounds=5)
QUICK = Effort(rounds=3, seconds_per_turn=0.01, seconds_per_row=1)


def in_turn(turns: Sequence[Turn], round_index: int) -> list[Turn]:
    """Each round starts one turn further on, so that none is always first."""
    first = round_index % len(turns)
    return [*turns[first:], *turns[:first]]


def in_groups(workloads: Mapping[str, Workload], chosen: Collection[str]) -> list[list[Workload]]:
    """The chosen workloads, in order. One with a growth target shares a group with its baseline."""
    groups: dict[str, dict[str, Workload]] = {}
    for name, workload in workloads.items():
        if name in chosen:
            first = workload.target.baseline if isinstance(workload.target, Growth) else name
            groups.setdefault(first, {first: workloads[first]})[name] = workload
    return [list(group.values()) for group in groups.values()]


def measure(
    group: Sequence[Workload], workers: Mapping[Column, Worker], threads: int, effort: Effort
) -> list[Row]:
    """Gives each cell one turn per round, so that a slow spell of the machine hits all alike."""
    for each in group:
        results = {column: workers[column].prepare(each.name) for column in each.checked_columns}
        check_agreement(each.name, results)

    calls = {
        (each.name, column): each.calls
        or _calls_filling(effort.seconds_per_turn, workers[column], each.name)
        for each in group
        for column in each.columns
    }
    samples: dict[str, dict[Column, list[float]]] = {
        each.name: {column: [] for column in each.columns} for each in group
    }
    spent = 0.0
    for index in range(effort.rounds):
        if index >= effort.fewest_rounds and spent >= effort.seconds_per_row * len(group):
            break
        for name, column in in_turn(list(calls), index):
            seconds = workers[column].time(name, calls[name, column])
            samples[name][column].append(seconds)
            spent += seconds * calls[name, column]

    rows: dict[str, Row] = {}
    for each in group:
        for column in each.checked_columns:
            workers[column].release(each.name)
        target = target_at(threads, each.target)
        baseline = rows[target.baseline] if isinstance(target, Growth) else None
        rows[each.name] = Row(
            each.name,
            each.title,
            threads,
            target,
            samples[each.name],
            baseline,
            each.left_out,
            each.unit,
        )
    return list(rows.values())


def _settle(worker: Worker, workload: str) -> None:
    """Runs it untimed until malloc reuses its blocks.

    PyTorch's first ten or so large results each get new pages, and take several times as long.
    """
    if calls := min(SETTLING_CALLS, int(SETTLING_SECONDS / worker.time(workload, 1))):
        worker.time(workload, calls)


def _calls_filling(seconds: float, worker: Worker, workload: str) -> int:
    _settle(worker, workload)
    calls = 1
    while True:
        # The better of two, or one interruption would leave every round far too short.
        each = min(worker.time(workload, calls), worker.time(workload, calls))
        if each * calls >= seconds / 10:
            return math.ceil(seconds / each)
        calls *= 10
