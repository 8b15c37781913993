"""Chooses the gallery's rows, and measures them on one thread."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase

from ..definition import Target, Unit
from ..errors import BenchError
from ..libraries import Column, thread_variables
from ..measure import Effort, measure
from ..remote import RETURNS_PAGES, run_once, start_worker
from ..report import Row
from . import exported
from .inputs import OPS, Op
from .rows import COLUMNS, EAGER, WORKLOADS, title_of

PEAKS = {f"memory-{name}": op for name, op in OPS.items()}
NAMES = (*WORKLOADS, *PEAKS)


def select(patterns: Sequence[str]) -> list[str]:
    """The rows that match a shell pattern, in the report's order."""
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in NAMES):
            raise BenchError(
                f"no row of the gallery matches {pattern!r}; a row is OP, second-OP or memory-OP, "
                f"and the ops are {', '.join(OPS)}"
            )
    return [name for name in NAMES if any(fnmatchcase(name, each) for each in patterns)]


def run(names: Sequence[str], effort: Effort) -> tuple[dict[Column, str], list[Row]]:
    rows: list[Row] = []
    timed = [WORKLOADS[name] for name in names if name in WORKLOADS]
    with ExitStack() as stack:
        workers = {
            column: stack.enter_context(start_worker(column, 1))
            for column in COLUMNS
            if any(column in each.columns for each in timed)
        }
        versions = {column: worker.version() for column, worker in workers.items()}
        for each in timed:
            print(f"Timing {each.name}", file=sys.stderr)
            rows += measure([each], workers, 1, effort)
    for name in filter(PEAKS.__contains__, names):
        print(f"Measuring {name}", file=sys.stderr)
        samples = {}
        for column in EAGER:
            versions[column], peak = peak_of(column, PEAKS[name])
            samples[column] = [peak]
        title = f"{title_of(PEAKS[name])}, peak memory"
        rows.append(Row(name, title, 1, Target(Column.TORCH, 1), samples, unit=Unit.BYTES))
    return versions, rows


def select_exported(patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in exported.WORKLOADS):
            raise BenchError(
                f"no row matches {pattern!r}; a row is torch-OP, torch-swiglu-SIZE or jax-OP, "
                f"and the ops are {', '.join(OPS)}"
            )
    return [name for name in exported.WORKLOADS if any(fnmatchcase(name, p) for p in patterns)]


def run_exported(names: Sequence[str], effort: Effort) -> tuple[dict[Column, str], list[Row]]:
    versions: dict[Column, str] = {}
    rows: list[Row] = []
    for framework, ours in exported.OURS.items():
        timed = [exported.WORKLOADS[name] for name in names if name.startswith(f"{framework}-")]
        with ExitStack() as stack:
            workers = {
                column: stack.enter_context(
                    start_worker(ours if column is Column.GRADSMITH else column, 1)
                )
                for column in dict.fromkeys(column for each in timed for column in each.columns)
            }
            versions |= {column: worker.version() for column, worker in workers.items()}
            for each in timed:
                print(f"Timing {each.name}", file=sys.stderr)
                rows += measure([each], workers, 1, effort)
    return versions, rows


def peak_of(column: Column, op: Op) -> tuple[str, float]:
    """The library's version, and the bytes that the op takes in a new process."""
    environment = thread_variables(1) | (RETURNS_PAGES if column.is_torch else {})
    version, peak = run_once(column, f"{__package__}.memory", column.value, op.name, **environment)
    return version, peak
