"""Draws gradsmith's ratio to the best peer in each headline row, with the row's target."""

import importlib.util
from dataclasses import dataclass, field
from pathlib import Path

from .definition import THREADED_FLOOR, Peers, is_headline
from .errors import BenchError
from .report import Report
from .tables import counted, format_ratio

SUFFIXES = (".svg", ".png")
MET, MISSED = "#2b6cb0", "#dd6b20"
TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
INCHES_PER_LINE = 0.2


@dataclass(frozen=True)
class Point:
    ratio: float
    target: float

    @property
    def colour(self) -> str:
        return MET if self.ratio >= self.target else MISSED


@dataclass(frozen=True)
class Line:
    title: str
    points: dict[int, Point] = field(default_factory=dict)
    """By thread count."""


def lines_of(report: Report) -> list[Line]:
    """The headline rows in order, with each mean below the last of its rows."""
    means = {m.workloads[-1]: (m, r) for m, r in report.mean_ratios() if is_headline(m.target)}
    lines: dict[str, Line] = {}
    for row in report.rows:
        if row.target and is_headline(row.target):
            line = lines.setdefault(row.name, Line(row.title))
            line.points[row.threads] = Point(row.ratio(Peers.BEST), row.target.ratio)
        if row.name in means:
            mean, ratio = means[row.name]
            title = f"geometric mean of {mean.title}"
            lines[title] = Line(title, {1: Point(ratio, mean.target.ratio)})
    return list(lines.values())


def check_destination(path: Path) -> None:
    """Fails before a run of minutes, where `draw` would fail after it."""
    if path.suffix not in SUFFIXES or not path.parent.is_dir():
        raise BenchError(f"the chart must be a .svg or .png in a folder that exists, got {path}")
    if importlib.util.find_spec("matplotlib") is None:
        raise BenchError("the chart needs matplotlib, which `tools/dev build` installs")


def draw(report: Report, path: Path) -> None:
    # Imported here, since a run without a chart does not need it.
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    if not (lines := lines_of(report)):
        raise BenchError("the report has no headline row to draw")
    figure = Figure(figsize=(9, 1.6 + INCHES_PER_LINE * len(lines)), layout="constrained")
    axes = figure.subplots()
    for height, line in enumerate(lines):
        for threads, point in line.points.items():
            if threads == 1:
                axes.barh(height, point.ratio - 1, 0.6, left=1, color=point.colour, alpha=0.75)
                axes.plot(point.target, height, "k|", markersize=11, markeredgewidth=1.8)
                beside = axes.get_yaxis_transform()
                label = format_ratio(point.ratio)
                axes.text(1.075, height, label, transform=beside, ha="right", va="center", size=8)
            else:
                axes.plot(point.ratio, height, "o", ms=4.5, mfc="white", mec=point.colour, mew=1.3)
    axes.axvline(1, color="black", linewidth=0.8)

    values = [v for line in lines for p in line.points.values() for v in (p.ratio, p.target)]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_yticks(range(len(lines)), [line.title for line in lines])
    axes.set(xlim=(min(1, *values) / 1.25, max(1, *values) * 1.25), ylim=(len(lines) - 0.4, -0.6))
    axes.minorticks_off()
    axes.tick_params(labelsize=8, length=0)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.set_xlabel("times as fast, or as small, as the better of PyTorch and Paddle", size=9)
    figure.suptitle(f"gradsmith on {report.cpu}, {counted(report.cores, 'core')}", size=10)

    key = [
        Line2D([], [], color=MET, linewidth=6, alpha=0.75, label="1 thread"),
        Line2D([], [], color="black", ls="", marker="|", ms=11, mew=1.8, label="its target"),
        Line2D([], [], color=MISSED, linewidth=6, alpha=0.75, label="under the target"),
    ]
    if more := sorted({threads for line in lines for threads in line.points} - {1}):
        label = f"{', '.join(map(str, more))} threads, whose target is {THREADED_FLOOR.ratio:g}x"
        key.insert(2, Line2D([], [], color=MET, ls="", marker="o", mfc="white", label=label))
    figure.legend(handles=key, loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    # With fixed ids and no date, the same report gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gradsmith"}):
        figure.savefig(path, dpi=130, metadata={"Date": None})
