"""Checks and times one rank and two, in interleaved rounds.

Each rank has one thread and a whole batch. The one rank trains the bare model, so what the wrapper
costs counts against the two.
"""

from collections.abc import Mapping
from contextlib import ExitStack

import numpy as np

from ..agreement import check_agreement
from ..definition import Scaling
from ..errors import BenchError
from ..libraries import Column
from ..measure import in_turn
from ..report import Row
from .job import RANKS, Job, start_job

ROUNDS, STEPS_PER_TURN = 15, 3
TARGET = Scaling("one-rank", RANKS, 1.7)
COLUMNS = (Column.GRADSMITH, Column.TORCH, Column.TORCH_OPENBLAS)
CASES = {"alone": 1, "together": RANKS}


def run(rounds: int) -> tuple[dict[Column, str], list[Row]]:
    with ExitStack() as stack:
        jobs = {column: stack.enter_context(start_job(column)) for column in COLUMNS}
        versions = {column: job.call(1, "version")[0] for column, job in jobs.items()}
        return versions, measure(jobs, rounds)


def measure(jobs: Mapping[Column, Job], rounds: int) -> list[Row]:
    _check(jobs)
    samples = {case: {column: list[float]() for column in jobs} for case in CASES}
    for index in range(rounds):
        for column, case in in_turn([(column, case) for column in jobs for case in CASES], index):
            seconds = jobs[column].call(CASES[case], "time", case, STEPS_PER_TURN)
            samples[case][column].append(max(seconds))
    one = Row(TARGET.baseline, "step of the transformer, one rank", 1, None, samples["alone"])
    title = "the same on two ranks, with a batch each"
    return [one, Row("two-ranks", title, 1, TARGET, samples["together"], one)]


def _check(jobs: Mapping[Column, Job]) -> None:
    for case, ranks in CASES.items():
        results = {column: job.call(ranks, "results", case) for column, job in jobs.items()}
        for rank in range(ranks):
            check_agreement(f"rank {rank} of {ranks}", {c: r[rank] for c, r in results.items()})
        for column, found in results.items():
            first, *others = (each["change in the parameters"].values for each in found)
            if not all(np.array_equal(first, other) for other in others):
                raise BenchError(f"the ranks of {column} ended with different parameters")
