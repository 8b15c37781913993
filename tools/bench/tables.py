"""Lays a report out as tables, for a terminal or in Markdown."""

import math
from collections.abc import Sequence

from . import sweep_summary
from .definition import THREADED_FLOOR, Growth, Mean, Peers, Scaling, Unit
from .formats import Grid, counted, format_cost, format_ratio
from .libraries import Column
from .report import Report, Row

# A sweep with more rows than this is summed up. Its JSON has every row.
MOST_SWEEP_ROWS = 200


def as_table(report: Report) -> str:
    tables = map(_aligned, _grids(report))
    return _joined(_heading(report), *tables, _means(report), _verdicts(report))


def as_markdown(report: Report) -> str:
    def listed(lines: list[str]) -> list[str]:
        return [f"- {line}" for line in lines]

    tables = map(_piped, _grids(report))
    return _joined(listed(_heading(report)), *tables, listed(_means(report) + _verdicts(report)))


def _joined(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _heading(report: Report) -> list[str]:
    better = "fast, or as small," if any(r.unit is Unit.BYTES for r in report.rows) else "fast"
    return [
        f"{report.cpu}, {counted(report.cores, 'core')}, Python {report.python}",
        *(f"{column} {version}" for column, version in report.versions.items()),
        f"Medians of up to {counted(report.rounds, 'round')}. "
        f"In brackets: how many times as {better} gradsmith is.",
    ]


def _means(report: Report) -> list[str]:
    lines = [_mean_line(mean, ratio) for mean, ratio in report.mean_ratios()]
    return lines + [line for line, _ in _floors(report)]


def _floors(report: Report) -> list[tuple[str, bool]]:
    """A line and a verdict for the worst workload of each mean that has a floor."""
    found = []
    for mean, _ in report.mean_ratios():
        if mean.floor is not None:
            name, ratio = report.worst(mean)
            worst = f"Worst of {mean.title}: {name}, {format_ratio(ratio)} {mean.target.against}"
            met = ratio >= mean.floor
            found.append((f"{worst}; {mean.floor:g}x: {_verdict(met)}", met))
    return found


def _mean_line(mean: Mean, ratio: float) -> str:
    target = mean.target
    found = f"Geometric mean of {mean.title}, at 1 thread: {format_ratio(ratio)} {target.against}"
    return f"{found}; {target.ratio:g}x: {_verdict(ratio >= target.ratio)}"


def _verdicts(report: Report) -> list[str]:
    """The rows that have only the floor make one verdict for each thread count."""
    lines, verdicts = [], [ratio >= mean.target.ratio for mean, ratio in report.mean_ratios()]
    verdicts += [met for _, met in _floors(report)]
    for threads, rows in report.by_threads().items():
        floored = [row for row in rows if threads > 1 and row.target == THREADED_FLOOR]
        verdicts += [bool(row.meets_target) for row in rows if row.target and row not in floored]
        if floored:
            under = [row.name for row in floored if not row.meets_target]
            rule = f"With {threads} threads, no row under {THREADED_FLOOR.ratio:g}x {Peers.BEST}"
            lines.append(f"{rule}: MISSED by {', '.join(under)}" if under else f"{rule}: met")
            verdicts.append(not under)
    return [*lines, f"Targets met: {sum(verdicts)} of {len(verdicts)}"] if verdicts else []


def _grids(report: Report) -> list[Grid]:
    if len(report.rows) <= MOST_SWEEP_ROWS or not sweep_summary.is_sweep(report):
        return [_grid(rows) for rows in report.by_threads().values()]
    grids = [
        sweep_summary.losses(report),
        sweep_summary.means(report),
        sweep_summary.totals(report),
    ]
    # The last column is for targets, which a summary does not have.
    return [[[*cells, ""] for cells in grid] for grid in grids if len(grid) > 1]


def _grid(rows: Sequence[Row]) -> Grid:
    columns = [c for c in Column if any(c in row.samples or c in row.left_out for row in rows)]
    target_heading = "target" if any(row.target for row in rows) else ""
    return [
        [counted(rows[0].threads, "thread"), *columns, target_heading],
        *([row.title, *(_cell(row, c) for c in columns), _target_cell(row)] for row in rows),
    ]


def _aligned(grid: Grid) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    lines = []
    for title, *costs, target in grid:
        padded = [cost.rjust(width) for cost, width in zip(costs, widths[1:-1], strict=True)]
        lines.append("  ".join([title.ljust(widths[0]), *padded, target]).rstrip())
    return lines


def _piped(grid: Grid) -> list[str]:
    heading, *rows = grid if grid[0][-1] else [cells[:-1] for cells in grid]
    return [f"| {' | '.join(cells)} |" for cells in (heading, ["---"] * len(heading), *rows)]


def _cell(row: Row, column: Column) -> str:
    if column not in row.samples:
        return row.left_out.get(column, "-")
    cost = format_cost(row.median(column), row.unit)
    return cost if column is Column.GRADSMITH else f"{cost} ({format_ratio(row.ratio(column))})"


def _verdict(met: bool | None) -> str:
    return "met" if met else "MISSED"


def _target_cell(row: Row) -> str:
    target, verdict = row.target, _verdict(row.meets_target)
    if target is None:
        return ""
    if isinstance(target, Growth):
        # Rounded up, so that a near miss never reads as the target itself.
        growth = math.ceil(round(row.growth() * 100, 6)) / 100
        return (
            f"at most {target.ratio:.3g}x the time of {target.baseline}: {growth:.2f}x, {verdict}"
        )
    if isinstance(target, Scaling):
        found = {column: format_ratio(row.throughput(column)) for column in row.samples}
        goal = f"{target.ratio:g}x the throughput of {target.baseline}"
        ours = f"{goal}: {found.pop(Column.GRADSMITH)}, {verdict}"
        return "; ".join([ours, *(f"{column} has {ratio}" for column, ratio in found.items())])
    goal = f"{target.ratio:.3g}x {target.against}"
    if isinstance(target.against, Peers):
        return f"{goal}: {format_ratio(row.ratio(target.against))}, {verdict}"
    return f"{goal}: {verdict}"
