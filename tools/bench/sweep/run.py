"""Checks and times the sweep's rows."""

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from ..agreement import check_agreement
from ..definition import Mean, Peers, Target
from ..errors import BenchError
from ..libraries import Column
from ..measure import in_turn
from ..remote import Worker, start_worker
from ..report import Row
from .call import Call
from .rows import op_of

FLOOR = Target(Peers.TORCH, 0.8)
MEAN = Target(Peers.TORCH, 1.7)
ROUNDS = 5
SECONDS_PER_TURN = 0.002
# A row with a slower call than this has one round, unless it is close.
SLOW_SECONDS, CLOSE = 0.02, 2
# The ops for which PyTorch calls BLAS, and is therefore timed with each of its two.
WITH_BLAS = ("mm", "linear", "matmul", "einsum", "dot", "mv", "attention", "conv")


def run(
    calls: Mapping[str, Call], threads: int, rounds: int
) -> tuple[dict[Column, str], list[Row]]:
    """Leaves out a row that PyTorch does not support. Other failures are reported at the end."""
    rows: list[Row] = []
    problems: list[str] = []
    with ExitStack() as stack:
        columns = (Column.GRADSMITH, Column.TORCH, Column.TORCH_OPENBLAS)
        workers = {each: stack.enter_context(start_worker(each, threads)) for each in columns}
        versions = {column: worker.version() for column, worker in workers.items()}
        op = ""
        for name, call in calls.items():
            if op != (op := op_of(name)):
                print(f"Timing {op}, threads={threads}", file=sys.stderr)
            used = columns if any(part in op for part in WITH_BLAS) else columns[:2]
            try:
                if samples := _measure(name, call, {each: workers[each] for each in used}, rounds):
                    rows.append(Row(name, name, threads, FLOOR, samples))
            except BenchError as error:
                problems.append(str(error))
    if problems:
        raise BenchError("\n".join(problems))
    return versions, rows


def means(rows: Sequence[Row]) -> list[Mean]:
    names = tuple(row.name for row in rows if row.threads == 1)
    return [Mean("the sweep", names, MEAN, FLOOR.ratio)] if names else []


def _measure(
    name: str, call: Call, workers: Mapping[Column, Worker], rounds: int
) -> dict[Column, list[float]] | None:
    results = {}
    for column in reversed(list(workers)):
        prepared = workers[column].prepare_call(call)
        if isinstance(prepared, str):
            if column.is_torch and prepared.startswith(("RuntimeError", "NotImplementedError")):
                return None
            raise BenchError(f"{name}: {column} raised {prepared}")
        results[column] = prepared
    check_agreement(name, results)
    first = {column: worker.time("call", 1) for column, worker in workers.items()}
    samples: dict[Column, list[float]] = {column: [] for column in workers}
    ours, theirs = first[Column.GRADSMITH], min(t for c, t in first.items() if c.is_torch)
    if max(first.values()) > SLOW_SECONDS and not 1 / CLOSE < theirs / ours < CLOSE:
        return {column: [seconds] for column, seconds in first.items()}
    for index in range(rounds):
        for column in in_turn(list(workers), index):
            calls = min(math.ceil(SECONDS_PER_TURN / first[column]), 200)
            samples[column].append(workers[column].time("call", calls))
    return samples
