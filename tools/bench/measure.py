"""Checks a workload, then times it in interleaved rounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from .agreement import check_agreement
from .definition import Workload
from .libraries import Column
from .remote import Worker
from .report import Row


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds_per_turn: float


FULL = Effort(rounds=21, seconds_per_turn=0.04)
QUICK = Effort(rounds=3, seconds_per_turn=0.01)


def measure(
    workload: Workload, workers: Mapping[Column, Worker], threads: int, effort: Effort
) -> Row:
    """Gives each library one turn per round, so that a slow spell of the machine hits all alike."""
    columns = workload.columns
    results = {column: workers[column].prepare(workload.name) for column in columns}
    check_agreement(workload.name, results)

    calls = {
        column: workload.calls or _calls_filling(effort.seconds_per_turn, workers[column])
        for column in columns
    }
    samples: dict[Column, list[float]] = {column: [] for column in columns}
    for index in range(effort.rounds):
        first = index % len(columns)
        for column in columns[first:] + columns[:first]:
            samples[column].append(workers[column].time(calls[column]))
    target = workload.target if threads == 1 else None
    return Row(workload.name, workload.title, threads, target, samples)


def _calls_filling(seconds: float, worker: Worker) -> int:
    calls = 1
    while True:
        # The better of two, or one interruption would leave every round far too short.
        each = min(worker.time(calls), worker.time(calls))
        if each * calls >= seconds / 10:
            return math.ceil(seconds / each)
        calls *= 10
