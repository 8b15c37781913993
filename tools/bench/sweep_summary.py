"""Sums up the thousands of rows of a sweep in three small tables."""

import statistics
from collections.abc import Callable, Sequence

from .definition import Peers
from .formats import Grid, counted, format_ratio
from .report import Report, Row
from .sweep.rows import op_of
from .sweep.run import FLOOR

UNDER = f"Rows under {FLOOR.ratio:g}x"
# Where each part is in a name such as `sum all/float32/transposed/axis0/backward`.
PARTS = {"dtype": 1, "layout": 2, "direction": -1}


def is_sweep(report: Report) -> bool:
    return bool(report.rows) and all(row.name.count("/") >= len(PARTS) for row in report.rows)


def totals(report: Report) -> Grid:
    """Has a line for each thread count."""
    grid = [["Threads", "Ops", "Rows", "Geometric mean", UNDER]]
    for threads, rows in report.by_threads().items():
        ops = {op_of(row.name) for row in rows}
        counts = (threads, len(ops), len(rows), _mean(rows), len(_under_floor(rows)))
        grid.append([f"{each:,}" if isinstance(each, int) else str(each) for each in counts])
    return grid


def means(report: Report) -> Grid:
    """Has the geometric mean of each dtype, layout and direction."""
    by_threads = report.by_threads()
    grid = [["Rows", *(counted(threads, "thread") for threads in by_threads)]]
    for part, index in PARTS.items():

        def value_of(row: Row, index: int = index) -> str:
            return row.name.split("/")[index]

        groups = [_grouped(rows, value_of) for rows in by_threads.values()]
        for value in _grouped(report.rows, value_of):
            cells = [_mean(each[value]) if value in each else "" for each in groups]
            grid.append([f"{part}: {value}", *cells])
    return grid


def losses(report: Report) -> Grid:
    """Has a line for each op that has rows under the floor, with the worst op first."""
    grid = [["Op", "Threads", UNDER, "Worst row", "Its ratio"]]
    for threads, rows in report.by_threads().items():
        ops = _grouped(rows, lambda row: op_of(row.name))
        under = _grouped(sorted(_under_floor(rows), key=_ratio), lambda row: op_of(row.name))
        for op, (worst, *others) in under.items():
            count = f"{1 + len(others)} of {len(ops[op])}"
            grid.append([op, str(threads), count, worst.name, format_ratio(_ratio(worst))])
    return grid


def _ratio(row: Row) -> float:
    return row.ratio(Peers.TORCH)


def _mean(rows: Sequence[Row]) -> str:
    return format_ratio(statistics.geometric_mean(map(_ratio, rows)))


def _under_floor(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if _ratio(row) < FLOOR.ratio]


def _grouped(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups
