"""Turns timings into ratios, and lays them out as a table or as JSON."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .definition import Growth, Mean, Target
from .libraries import Column


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    threads: int
    target: Target | Growth | None
    samples: Mapping[Column, Sequence[float]]
    """Seconds per evaluation, in each round."""
    baseline: "Row | None" = None
    """The row that a growth target names, from the same rounds."""
    left_out: Mapping[Column, str] = field(default_factory=dict)

    def seconds(self, column: Column) -> float:
        return statistics.median(self.samples[column])

    def ratio(self, column: Column) -> float:
        """How many times as fast as `column` gradsmith is."""
        return self.seconds(column) / self.seconds(Column.GRADSMITH)

    @property
    def growth(self) -> float:
        """How many times as long as for the baseline gradsmith takes."""
        assert self.baseline is not None
        return self.seconds(Column.GRADSMITH) / self.baseline.seconds(Column.GRADSMITH)

    @property
    def meets_target(self) -> bool | None:
        if self.target is None:
            return None
        if isinstance(self.target, Growth):
            return self.growth <= self.target.ratio
        return self.ratio(self.target.column) >= self.target.ratio


@dataclass(frozen=True)
class Report:
    cpu: str
    cores: int
    python: str
    versions: Mapping[Column, str]
    rounds: int
    rows: Sequence[Row]
    means: Sequence[Mean] = ()

    def mean_ratios(self) -> list[tuple[Mean, float]]:
        """Those whose workloads all ran at one thread."""
        rows = {row.name: row for row in self.rows if row.threads == 1}
        return [
            (mean, statistics.geometric_mean(rows[n].ratio(mean.target.column) for n in names))
            for mean in self.means
            if (names := set(mean.workloads)) <= rows.keys()
        ]


def as_json(report: Report) -> str:
    document = {
        "cpu": report.cpu,
        "cores": report.cores,
        "python": report.python,
        "versions": dict(report.versions),
        "rounds": report.rounds,
        "rows": [_row_as_json(row) for row in report.rows],
        "means": [
            {
                "of": mean.workloads,
                "against": mean.target.column,
                "mean": ratio,
                "ratio": mean.target.ratio,
                "met": ratio >= mean.target.ratio,
            }
            for mean, ratio in report.mean_ratios()
        ],
    }
    return json.dumps(document, indent=2)


def as_table(report: Report) -> str:
    lines = [
        f"{report.cpu}, {_count(report.cores, 'core')}, Python {report.python}",
        *(f"{column} {version}" for column, version in report.versions.items()),
        f"Medians of {_count(report.rounds, 'round')}. "
        "In brackets: how many times as fast gradsmith is.",
    ]
    for threads in dict.fromkeys(row.threads for row in report.rows):
        lines += ["", *_section([row for row in report.rows if row.threads == threads])]
    verdicts = [row.meets_target for row in report.rows if row.target]
    if means := report.mean_ratios():
        lines += ["", *(_mean_line(mean, ratio) for mean, ratio in means)]
        verdicts += [ratio >= mean.target.ratio for mean, ratio in means]
    if verdicts:
        lines += ["", f"Targets met: {verdicts.count(True)} of {len(verdicts)}"]
    return "\n".join(lines)


def format_seconds(seconds: float) -> str:
    """Three significant digits, in the largest unit that keeps the number at 1 or more."""
    rounded = float(f"{seconds:.3g}")
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    size, unit = next((entry for entry in units if rounded >= entry[0]), units[-1])
    return f"{rounded / size:#.3g}".rstrip(".") + f" {unit}"


def _row_as_json(row: Row) -> dict[str, object]:
    peers = [column for column in row.samples if column is not Column.GRADSMITH]
    return {
        "name": row.name,
        "title": row.title,
        "threads": row.threads,
        "seconds": {column: row.seconds(column) for column in row.samples},
        "ratios": {column: row.ratio(column) for column in peers},
        "left_out": dict(row.left_out),
        "target": _target_as_json(row),
        "samples": dict(row.samples),
    }


def _target_as_json(row: Row) -> dict[str, object] | None:
    target, met = row.target, row.meets_target
    if target is None:
        return None
    if isinstance(target, Growth):
        return {
            "baseline": target.baseline,
            "at_most": target.ratio,
            "growth": row.growth,
            "met": met,
        }
    return {"against": target.column, "ratio": target.ratio, "met": met}


def _section(rows: Sequence[Row]) -> list[str]:
    columns = [column for column in Column if any(column in row.samples for row in rows)]
    target_heading = "target" if any(row.target for row in rows) else ""
    grid = [[_count(rows[0].threads, "thread"), *columns, target_heading]]
    grid += [
        [row.title, *(_time_cell(row, column) for column in columns), _target_cell(row)]
        for row in rows
    ]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    lines = []
    for title, *times, target in grid:
        padded = [time.rjust(width) for time, width in zip(times, widths[1:-1], strict=True)]
        lines.append("  ".join([title.ljust(widths[0]), *padded, target]).rstrip())
    return lines


def _time_cell(row: Row, column: Column) -> str:
    if column not in row.samples:
        return row.left_out.get(column, "-")
    time = format_seconds(row.seconds(column))
    if column is Column.GRADSMITH:
        return time
    return f"{time} ({_times(row.ratio(column))})"


def _times(ratio: float) -> str:
    """Rounded down, so that a near miss never reads as the target itself."""
    return f"{math.floor(round(ratio * 100, 6)) / 100:.2f}x"


def _mean_line(mean: Mean, ratio: float) -> str:
    target = mean.target
    verdict = "met" if ratio >= target.ratio else "MISSED"
    subject = f"Geometric mean of {', '.join(mean.workloads)}, at 1 thread"
    return f"{subject}: {_times(ratio)} {target.column}; {target.ratio:g}x: {verdict}"


def _target_cell(row: Row) -> str:
    if row.target is None:
        return ""
    verdict = "met" if row.meets_target else "MISSED"
    if isinstance(row.target, Growth):
        # Rounded up, so that a near miss never reads as the target itself.
        growth = math.ceil(round(row.growth * 100, 6)) / 100
        limit = f"at most {row.target.ratio:g}x the time of {row.target.baseline}"
        return f"{limit}: {growth:.2f}x, {verdict}"
    return f"{row.target.ratio:g}x {row.target.column}: {verdict}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
