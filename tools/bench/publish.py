"""Rewrites the figures of docs/performance.md and README.md, and the chart, from saved runs.

A page marks each part that is generated, and everything outside the marks stays:

    <!-- figures: kernels -->
    ...
    <!-- end of figures -->
"""

import argparse
import re
import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import chart, first_load, saved, sweep_summary
from .definition import Peers, Scaling
from .errors import BenchError
from .formats import counted, format_cost, format_ratio
from .gallery import exported
from .gallery import rows as gallery_rows
from .gallery import run as gallery
from .libraries import Column
from .report import Report, Row
from .sections import SECTIONS, in_sections
from .selection import GROUPS, ROWS

ROOT = Path(__file__).resolve().parents[2]
PAGES = ("docs/performance.md", "README.md")
CHART = "docs/performance.svg"
WORST_OPS = 25
MARKED = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end of figures -->)", re.DOTALL)

NAMES = {
    Column.GRADSMITH: "gradsmith",
    Column.TORCH: "PyTorch",
    Column.TORCH_OPENBLAS: "PyTorch, OpenBLAS",
    Column.TORCH_NHWC: "PyTorch, NHWC",
    Column.TORCH_COMPILE: "`torch.compile`",
    Column.TORCH_JAX: "JAX",
    Column.TORCH_ONNX: "ONNX Runtime",
    Column.PADDLE: "Paddle",
    Column.NUMPY: "NumPy",
}
HEADLINES = (
    ("An op on 8 elements", ["add", "multiply", "tanh"], Peers.TORCH),
    ("A training step of a tiny MLP", ["mlp-small"], Peers.TORCH),
    ("A training step of Llama or BERT layers", ["llama", "bert"], Peers.TORCH),
    (
        "A training step of ResNet-18, MobileNetV2 or a U-Net",
        ["resnet-step", "mobilenet-step", "unet"],
        Peers.TORCH,
    ),
    ("A training step of an LSTM or a GRU", ["lstm", "gru"], Peers.TORCH),
    ("A training step of a graph network", ["graph", "graph-fused"], Peers.TORCH),
    ("A training step of a recommender with sparse tables", ["recommender"], Peers.TORCH),
    ("MobileNetV2 inference", ["mobilenet", "mobilenet-loaded"], Peers.TORCH),
    ("Decoding with SmolLM2, in float32 or bfloat16", ["decode", "decode-bfloat16"], Peers.TORCH),
    ("A fused op of your own, forward and backward", GROUPS["formulas"], Peers.TORCH),
    ("The same, against `torch.compile`", GROUPS["formulas"], Column.TORCH_COMPILE),
)


def figures_of(report: Report) -> dict[str, str]:
    """Returns the Markdown of each marked part that this kind of run provides."""
    if sweep_summary.is_sweep(report):
        return _sweep(report)
    for row in report.rows:
        if row.name == first_load.NAME:
            return {"first-load": _first_load(row)}
        if isinstance(row.target, Scaling):
            return {"ranks": _ranks(row)}
        if row.name in gallery.NAMES:
            return _gallery(report)
        if row.name in exported.WORKLOADS:
            return _frameworks(report)
    measured = {row.name for row in report.rows if row.threads == 1}
    if absent := [name for name in ROWS if name not in measured]:
        raise BenchError(
            f"the run lacks the row {absent[0]!r} on one thread; the manual needs a whole run, "
            "from `tools/dev bench --json` with no --only or --threads"
        )
    tables = {section.key: _table(rows) for section, rows in in_sections(report.rows).items()}
    summaries = {"machine": _machine, "losses": _losses, "headlines": _headlines}
    return tables | {key: write(report) for key, write in summaries.items()}


def publish(reports: Sequence[Report], root: Path) -> list[str]:
    """Rewrites the files under `root`, and returns the marked parts that no report provided."""
    if len(machines := {f"{r.cpu} with {counted(r.cores, 'core')}" for r in reports}) > 1:
        raise BenchError(f"the runs are from different machines: {', '.join(sorted(machines))}")
    provided = [figures_of(report) for report in reports]
    figures = {key: text for each in provided for key, text in each.items()}
    texts = {root / page: (root / page).read_text(encoding="utf-8") for page in PAGES}
    marked = [match[2] for text in texts.values() for match in MARKED.finditer(text)]
    if unplaced := [key for key in figures if key not in marked]:
        raise BenchError(f"no page has the mark <!-- figures: {unplaced[0]} -->")
    for report, each in zip(reports, provided, strict=True):
        if SECTIONS[0].key in each:
            chart.draw(report, root / CHART)
    for path, text in texts.items():
        path.write_text(_filled(text, figures), encoding="utf-8")
    return [key for key in marked if key not in figures]


def _filled(text: str, figures: Mapping[str, str]) -> str:
    return MARKED.sub(
        lambda m: f"{m[1]}\n{figures[m[2]]}\n\n{m[3]}" if m[2] in figures else m[0], text
    )


def _machine(report: Report) -> str:
    libraries = (Column.GRADSMITH, Column.TORCH, Column.PADDLE, Column.NUMPY)
    beside = [each for each in (Column.TORCH_JAX, Column.TORCH_ONNX) if each in report.versions]
    versions = ", ".join(f"{NAMES[c]} {report.versions[c]}" for c in (*libraries, *beside))
    machine = f"{report.cpu}, {counted(report.cores, 'core')}, Python {report.python}"
    return f"- Machine: {machine}\n- Libraries: {versions}"


def _table(rows: Sequence[Row]) -> str:
    single = [row for row in rows if row.threads == 1]
    most = max(row.threads for row in rows)
    threaded = {row.name: row for row in rows if row.threads == most > 1}
    peers = [c for c in NAMES if c is not Column.GRADSMITH and any(c in r.samples for r in single)]
    grid = [["Workload", "gradsmith", *(NAMES[each] for each in peers)]]
    grid[0] += [f"{most} threads: gradsmith", f"{most} threads: better peer"] if threaded else []
    for row in single:
        cells = [_title(row), _cost(row), *(_ratio(row, each) for each in peers)]
        if other := threaded.get(row.name):
            cells += [_cost(other), _ratio(other, Peers.BEST)]
        grid.append(cells)
    return _piped(grid)


def _losses(report: Report) -> str:
    """Names each row in which any peer is ahead by more than a tie. The tables have the figures."""
    grid = [["Workload", "Threads", "Ahead of gradsmith"]]
    for rows in in_sections(report.rows).values():
        found: dict[tuple[str, str], list[str]] = {}
        for row in rows:
            ahead = [c for c in row.samples if chart.colour_of(row.ratio(c)) == chart.LOSS]
            if ahead:
                key = _title(row), "; ".join(NAMES[each] for each in ahead)
                found.setdefault(key, []).append(str(row.threads))
        grid += [[title, " and ".join(counts), peers] for (title, peers), counts in found.items()]
    return _piped(grid, "---")


def _headlines(report: Report) -> str:
    rows = {row.name: row for row in report.rows if row.threads == 1}
    version = report.versions[Column.TORCH].split()[0]
    grid = [[f"On one core ({report.cpu})", f"Times as fast as PyTorch {version} at its best"]]
    for title, names, against in HEADLINES:
        ratios = [rows[name].ratio(against) for name in names]
        ends = dict.fromkeys(f"{ratio:.1f}" for ratio in (min(ratios), max(ratios)))
        grid.append([title, " to ".join(ends)])
    return _piped(grid)


def _gallery(report: Report) -> dict[str, str]:
    rows = {row.name: row for row in report.rows}
    if absent := [name for name in gallery.NAMES if name not in rows]:
        raise BenchError(
            f"the run lacks the gallery's row {absent[0]!r}; the manual needs a whole run, "
            "from `tools/dev bench --json --gallery` with no names"
        )
    peers = gallery_rows.COLUMNS[1:]
    heading = ["Op and sizes", "gradsmith", *(NAMES[each] for each in peers)]
    grid = [[*heading, "Peak memory: gradsmith", "Peak memory: PyTorch"]]
    for name, op in gallery.PEAKS.items():
        timed, peak = rows[op.name], rows[name]
        title = _title(timed).replace(op.name, f"`{op.name}`")
        times = [_cost(timed), *(_ratio(timed, each) for each in peers)]
        grid.append([title, *times, _cost(peak), _ratio(peak, Column.TORCH)])
    means = report.mean_ratios()
    grid.append(["Geometric mean", "", *(_marked(ratio) for _, ratio in means), "", ""])
    grid.append(["Worst", "", *(_marked(report.worst(mean)[1]) for mean, _ in means), "", ""])
    second = _table([rows[each.name] for each in gallery_rows.SECOND_ORDER])
    return {"gallery": _piped(grid), "second-order": second}


def _frameworks(report: Report) -> dict[str, str]:
    rows = {row.name: row for row in report.rows}
    if absent := [name for name in exported.WORKLOADS if name not in rows]:
        raise BenchError(
            f"the run lacks the row {absent[0]!r}; the manual needs a whole run, from "
            "`tools/dev bench --json --frameworks` with no names"
        )
    grid = [["Op", "In PyTorch", "Eager formula", "`torch.compile`", "In JAX", "`jax.jit`"]]
    ratios = []
    for name in exported.OPS:
        torch, jax = rows[f"torch-{name}"], rows[f"jax-{name}"]
        found = [*map(torch.ratio, gallery_rows.COLUMNS[1:]), jax.ratio(Column.TORCH_JAX)]
        ratios.append(found)
        grid.append(
            [f"`{name}`", _cost(torch), *map(_marked, found[:2]), _cost(jax), _marked(found[2])]
        )
    *in_torch, in_jax = (
        _marked(statistics.geometric_mean(each)) for each in zip(*ratios, strict=True)
    )
    grid.append(["Geometric mean", "", *in_torch, "", in_jax])
    small = _table([rows[each.name] for each in exported.SMALL])
    return {"frameworks": _piped(grid), "small-in-pytorch": small}


def _sweep(report: Report) -> dict[str, str]:
    summary = "\n\n".join(map(_piped, (sweep_summary.totals(report), sweep_summary.means(report))))
    heading, *lines = sweep_summary.losses(report)[: 1 + WORST_OPS]
    coded = [[f"`{op}`", threads, n, f"`{row}`", ratio] for op, threads, n, row, ratio in lines]
    none = f"{sweep_summary.UNDER}: none."
    return {"sweep": summary, "sweep-losses": _piped([heading, *coded], "---") if lines else none}


def _first_load(row: Row) -> str:
    heading = ["Workload", "`gs.load_ops`", "`torch.utils.cpp_extension.load`"]
    return _piped([heading, [row.title, _cost(row), _ratio(row, Column.TORCH)]])


def _ranks(row: Row) -> str:
    assert row.baseline is not None
    grid = [["Library", "One rank", "Two ranks", "Throughput"]]
    for each in row.samples:
        throughput = format_ratio(row.throughput(each))
        grid.append([NAMES[each], _cost(row.baseline, each), _cost(row, each), throughput])
    return _piped(grid)


def _title(row: Row) -> str:
    """A title that is an indexing expression, such as `x[3] = row, recorded`, is set as code."""
    title = row.title.replace(" x ", "\N{MULTIPLICATION SIGN}")
    return re.sub(r"^(\w+\[.*?\](?: = [\w.()\[\]]+)?|nn\.\w+)", r"`\1`", title)


def _cost(row: Row, column: Column = Column.GRADSMITH) -> str:
    return format_cost(row.median(column), row.unit).replace(" us", " µs")


def _ratio(row: Row, against: Column | Peers) -> str:
    if not (row.has_rival if against is Peers.BEST else against in row.samples):
        return ""
    return _marked(row.ratio(against))


def _marked(ratio: float) -> str:
    return f"**{format_ratio(ratio)}**" if ratio < 1 else format_ratio(ratio)


def _piped(grid: list[list[str]], alignment: str = "---:") -> str:
    heading, *rows = grid
    rule = ["---", *[alignment] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, rule, *rows))


def main(words: Sequence[str] | None = None, root: Path = ROOT) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.bench.publish", description=__doc__.partition("\n")[0]
    )
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        metavar="JSON",
        help="what `tools/dev bench --json` printed, alone or with one of its other subjects",
    )
    try:
        kept = publish([saved.read(path) for path in parser.parse_args(words).runs], root)
    except BenchError as error:
        sys.exit(f"error: {error}")
    if kept:
        print(f"No run had these figures, which stay as they were: {', '.join(kept)}")


if __name__ == "__main__":
    main()
