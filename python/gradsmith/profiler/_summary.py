"""Adds up events, and lays the sums out as tables."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import Any

from ._recording import Event


class SortedKeys(enum.Enum):
    """The column by which `Profiler.summary` orders its rows.

    The members whose names start with GPU make `summary` raise ValueError, because only the host is
    timed.

    Attributes:
        CPUTotal: The total time, longest first.
        CPUAvg: The mean time of a call, longest first.
        CPUMax: The time of the longest call, longest first.
        CPUMin: The time of the shortest call, shortest first.

    Examples:
        >>> import contextlib, io
        >>> from gradsmith.profiler import Profiler, RecordEvent, SortedKeys, SummaryView
        >>> with Profiler() as run, RecordEvent("outer"), RecordEvent("inner"):
        ...     total = sum(range(1000))
        >>> with contextlib.redirect_stdout(io.StringIO()) as table:
        ...     run.summary(sorted_by=SortedKeys.CPUMin, views=SummaryView.UDFView)
        >>> [row.split()[0] for row in table.getvalue().splitlines()[3:]]
        ['inner', 'outer']
    """

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


class SummaryView(enum.Enum):
    """A table that `Profiler.summary` can print.

    Attributes:
        OverView: The time in each phase of the work, such as forward and backward.
        OperatorView: The calls and the times of each op.
        UDFView: The calls and the times of each `RecordEvent`, and of the steps.

    Examples:
        >>> import contextlib, io
        >>> import gradsmith as gs
        >>> with gs.profiler.Profiler() as run:
        ...     y = gs.ones([8]).tanh()
        >>> with contextlib.redirect_stdout(io.StringIO()) as table:
        ...     run.summary(views=gs.profiler.SummaryView.OverView)
        >>> table.getvalue().splitlines()[0]
        'Phases (ms)'
    """

    OverView = 1
    OperatorView = 5
    UDFView = 8


class _Sum:
    def __init__(self) -> None:
        self.times: list[int] = []
        self.own = 0


_ORDERS: dict[SortedKeys, Callable[[list[int]], float]] = {
    SortedKeys.CPUTotal: lambda times: -sum(times),
    SortedKeys.CPUAvg: lambda times: -sum(times) / len(times),
    SortedKeys.CPUMax: lambda times: -max(times),
    SortedKeys.CPUMin: min,
}
# The nanoseconds in each, and the digits shown after the point.
_UNITS = {"s": (10**9, 6), "ms": (10**6, 3), "us": (10**3, 1), "ns": (1, 0)}
_OP_PHASES = ("wrapper", "forward", "node", "backward", "engine")
_OWN_PHASES = ("user", "step")


def check_options(sorted_by: object, time_unit: object, views: object) -> list[SummaryView]:
    """Checks the arguments of `summary`, and returns the views as a list."""
    if not isinstance(sorted_by, SortedKeys):
        raise TypeError(f"summary: 'sorted_by' must be one of SortedKeys, got {sorted_by!r}")
    if sorted_by not in _ORDERS:
        raise ValueError(f"summary: there are no GPU times, so it cannot sort by {sorted_by.name}")
    if time_unit not in tuple(_UNITS):
        raise ValueError(f"summary: 'time_unit' must be s, ms, us or ns, got {time_unit!r}")
    if views is None:
        return list(SummaryView)
    chosen: list[Any] = list(views) if isinstance(views, list | tuple) else [views]
    if not all(isinstance(each, SummaryView) for each in chosen):
        raise TypeError(f"summary: 'views' must be of SummaryView, got {views!r}")
    return chosen


def outermost(events: list[Event]) -> list[Event]:
    """Leaves out the ops that run inside another op's forward or backward event."""
    kept = []
    outer_begins: dict[int, int] = {}
    for event in reversed(events):
        _, phase, thread, begin, end = event
        is_inner = begin >= outer_begins.get(thread, end + 1)
        if not is_inner and phase in ("forward", "backward"):
            outer_begins[thread] = begin
        if not is_inner or phase in ("node", *_OWN_PHASES):
            kept.append(event)
    return kept[::-1]


def _with_own_times(events: list[Event]) -> Iterator[tuple[Event, int]]:
    """Yields each event with its self time, which excludes the events nested in it."""
    unclaimed: dict[int, list[Event]] = {}
    for event in events:
        _, _, thread, begin, end = event
        earlier = unclaimed.setdefault(thread, [])
        own, limit = end - begin, end
        while earlier and earlier[-1][3] >= begin:
            _, _, _, inner_begin, inner_end = earlier.pop()
            # A user's events may overlap without nesting.
            own -= max(min(inner_end, limit) - inner_begin, 0)
            limit = min(limit, inner_begin)
        earlier.append(event)
        yield event, own


def _table(title: str, rows: list[list[str]], text_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join([title, lines[0], "-" * len(lines[0]), *lines[1:]])


def tables(
    events: list[Event], sorted_by: SortedKeys, unit: str, views: list[SummaryView], suffix: str
) -> Iterator[str]:
    """Yields a table for each view that has rows, with `suffix` at the end of its title."""
    sums: dict[tuple[str, str], _Sum] = {}
    for (name, phase, _, begin, end), own in _with_own_times(events):
        if (found := sums.get((name, phase))) is None:
            found = sums[name, phase] = _Sum()
        found.times.append(end - begin)
        found.own += own
    ordered = sorted(sums.items(), key=lambda item: _ORDERS[sorted_by](item[1].times))
    whole = sum(each.own for each in sums.values()) or 1
    scale, digits = _UNITS[unit]

    def shown(*times: float) -> list[str]:
        return [f"{time / scale:.{digits}f}" for time in times]

    for view in views:
        if view is SummaryView.OverView:
            title, rows = "Phases", [["Phase", "Calls", "Self", "Share"]]
            for phase in _OP_PHASES + _OWN_PHASES:
                if parts := [each for key, each in ordered if key[1] == phase]:
                    calls, own = sum(len(p.times) for p in parts), sum(p.own for p in parts)
                    rows.append([phase, str(calls), *shown(own), f"{own / whole:.1%}"])
        else:
            is_ops = view is SummaryView.OperatorView
            title = "Ops" if is_ops else "Your events"
            rows = [["Name", "Phase", "Calls", "Total", "Self", "Mean", "Max", "Min"]]
            for (name, phase), each in ordered:
                if (phase in _OP_PHASES) == is_ops:
                    calls, total = len(each.times), sum(each.times)
                    times = shown(total, each.own, total / calls, max(each.times), min(each.times))
                    rows.append([name, phase, str(calls), *times])
        if len(rows) > 1:
            yield _table(f"{title} ({unit}){suffix}", rows, rows[0].index("Calls"))
