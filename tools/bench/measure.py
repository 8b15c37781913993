"""Checks workloads, then times them in interleaved rounds."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .agreement import check_agreement
from .definition import Growth, Workload
from .libraries import Column
from .remote import Worker
from .report import Row


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds_per_turn: float


FULL = Effort(rounds=21, seconds_per_turn=0.04)
QUICK = Effort(rounds=3, seconds_per_turn=0.01)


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
    turns = list(calls)
    samples: dict[str, dict[Column, list[float]]] = {
        each.name: {column: [] for column in each.columns} for each in group
    }
    for index in range(effort.rounds):
        first = index % len(turns)
        for name, column in turns[first:] + turns[:first]:
            samples[name][column].append(workers[column].time(name, calls[name, column]))

    rows: dict[str, Row] = {}
    for each in group:
        for column in each.checked_columns:
            workers[column].release(each.name)
        target = each.target if threads == 1 else None
        baseline = rows[target.baseline] if isinstance(target, Growth) else None
        rows[each.name] = Row(
            each.name, each.title, threads, target, samples[each.name], baseline, each.left_out
        )
    return list(rows.values())


def _calls_filling(seconds: float, worker: Worker, workload: str) -> int:
    calls = 1
    while True:
        # The better of two, or one interruption would leave every round far too short.
        each = min(worker.time(workload, calls), worker.time(workload, calls))
        if each * calls >= seconds / 10:
            return math.ceil(seconds / each)
        calls *= 10
