"""Draws gradsmith's ratio to the better peer in each row, grouped, and coloured by who wins."""

import importlib.util
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .definition import Peers
from .errors import BenchError
from .formats import counted, format_ratio
from .libraries import Column
from .report import Report
from .sections import in_sections

SUFFIXES = (".svg", ".png")
WIN, TIE, LOSS = "#2b6cb0", "#8a94a0", "#dd6b20"
TIE_FACTOR = 1.05
TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
INCHES_PER_LINE = 0.175


@dataclass(frozen=True)
class Line:
    title: str
    ratios: dict[int, float] = field(default_factory=dict)
    """By thread count."""


def colour_of(ratio: float) -> str:
    return WIN if ratio > TIE_FACTOR else LOSS if ratio < 1 / TIE_FACTOR else TIE


def lines_of(report: Report) -> dict[str, list[Line]]:
    """Returns a line for each row that has a peer, under the titles of the sections.

    The rows that `torch.compile` ran too appear again, against it, in a group of their own.
    """
    groups: dict[str, dict[str, Line]] = {}
    for section, rows in in_sections(row for row in report.rows if row.has_rival).items():
        for row in rows:
            opponents: dict[str, Column | Peers] = {section.title: Peers.BEST}
            if Column.TORCH_COMPILE in row.samples:
                opponents[f"{section.title}, against torch.compile"] = Column.TORCH_COMPILE
            for title, against in opponents.items():
                line = groups.setdefault(title, {}).setdefault(row.name, Line(row.title))
                line.ratios[row.threads] = row.ratio(against)
    return {title: list(lines.values()) for title, lines in groups.items()}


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

    if not (groups := lines_of(report)):
        raise BenchError("the report has no row with a peer to draw")
    lines = [line for group in groups.values() for line in group]
    thread_counts = sorted({threads for line in lines for threads in line.ratios})
    height = len(lines) + 1.6 * len(groups)
    figure = Figure(figsize=(7.6, 1.5 + INCHES_PER_LINE * height))
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.1)
    axes = figure.subplots()
    beside: dict[str, Any] = {
        "transform": axes.get_yaxis_transform(),
        "ha": "right",
        "va": "center",
    }
    y = 0.0
    for title, group in groups.items():
        axes.axhline(y, color="0.75", linewidth=0.6)
        axes.text(-0.02, y := y + 1, title, size=9, weight="bold", **beside)
        for line in group:
            axes.text(-0.02, y := y + 1, line.title, size=8, **beside)
            for threads, ratio in line.ratios.items():
                colour = colour_of(ratio)
                if threads == thread_counts[0]:
                    axes.barh(y, ratio - 1, 0.66, left=1, color=colour)
                    axes.text(1.12, y, format_ratio(ratio), size=8, color=colour, **beside)
                else:
                    axes.plot(ratio, y, "o", ms=4, mfc="white", mec=colour, mew=1.1)
        y += 0.6
    axes.axvline(1, color="black", linewidth=0.8)

    ratios = [ratio for line in lines for ratio in line.ratios.values()]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set(xlim=(min(0.6, *ratios) / 1.25, max(2, *ratios) * 1.25), ylim=(y, 0), yticks=[])
    axes.minorticks_off()
    axes.tick_params(labelsize=8, length=0, labeltop=True)
    axes.spines[:].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    figure.suptitle(
        "How many times as fast, or as small, gradsmith is as the better of PyTorch and Paddle\n"
        f"{report.cpu}, {counted(report.cores, 'core')}",
        size=10,
    )
    key = _key(thread_counts)
    figure.legend(handles=key, loc="outside lower center", ncols=5, frameon=False, fontsize=8)
    # With fixed ids and no date, the same report gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gradsmith"}):
        figure.savefig(path, dpi=130, metadata={"Date": None})


def _key(thread_counts: list[int]) -> list[Any]:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    first, *others = thread_counts
    labels = {WIN: "gradsmith wins", TIE: f"within {TIE_FACTOR - 1:.0%}", LOSS: "gradsmith loses"}
    key: list[Any] = [Patch(color=colour, label=label) for colour, label in labels.items()]
    key.append(Patch(facecolor="white", edgecolor="black", label=counted(first, "thread")))
    if others:
        label = f"{', '.join(map(str, others))} threads"
        key.append(Line2D([], [], color="black", ls="", marker="o", ms=4, mfc="white", label=label))
    return key
