"""Ratios and verdicts, as tables, as JSON and as a chart, from made-up samples."""

import dataclasses
import json
import re

import pytest

from tools.bench import chart, saved
from tools.bench.__main__ import main
from tools.bench.definition import THREADED_FLOOR, Growth, Mean, Peers, Scaling, Target, Unit
from tools.bench.formats import format_seconds
from tools.bench.libraries import Column
from tools.bench.report import Report, Row
from tools.bench.saved import as_json, read
from tools.bench.tables import as_markdown, as_table

GRADSMITH, TORCH, PADDLE, NUMPY = Column.GRADSMITH, Column.TORCH, Column.PADDLE, Column.NUMPY

REPORT = Report(
    cpu="Abacus",
    cores=4,
    python="3.11.0",
    versions={GRADSMITH: "0.1 (avx2)", TORCH: "2.0 (AVX2)"},
    rounds=3,
    rows=[
        Row("a", "add", 1, Target(TORCH, 8), {GRADSMITH: [1e-7, 9e-6, 2e-7], TORCH: [2e-6] * 3}),
        Row("m", "matmul", 1, Target(NUMPY, 0.95), {GRADSMITH: [1], TORCH: [2], NUMPY: [0.949]}),
        Row("a", "add", 4, None, {GRADSMITH: [0.01], TORCH: [0.005]}),
    ],
)


def test_the_table_shows_medians_and_ratios_and_marks_the_miss():
    assert as_table(REPORT).splitlines() == [
        "Abacus, 4 cores, Python 3.11.0",
        "gradsmith 0.1 (avx2)",
        "torch 2.0 (AVX2)",
        "Medians of up to 3 rounds. In brackets: how many times as fast gradsmith is.",
        "",
        "1 thread  gradsmith             torch           numpy  target",
        "add          200 ns  2.00 us (10.00x)               -  8x torch: met",
        "matmul       1.00 s    2.00 s (2.00x)  949 ms (0.94x)  0.95x numpy: MISSED",
        "",
        "4 threads  gradsmith            torch",
        "add          10.0 ms  5.00 ms (0.50x)",
        "",
        "Targets met: 1 of 2",
    ]


def test_the_json_holds_the_same_figures():
    document = json.loads(as_json(REPORT))
    assert (document["cpu"], document["versions"]["torch"]) == ("Abacus", "2.0 (AVX2)")
    add, matmul, threaded = document["rows"]
    assert add["medians"] == {"gradsmith": 2e-7, "torch": 2e-6}
    assert add["ratios"] == {"torch": pytest.approx(10)}
    assert add["target"] == {"against": "torch", "ratio": 8, "met": True}
    assert matmul["target"] == {"against": "numpy", "ratio": 0.95, "met": False}
    assert (threaded["threads"], threaded["target"]) == (4, None)


def test_a_mean_is_geometric_and_needs_all_its_rows():
    means = [Mean("both", ("a", "m"), Target(TORCH, 5)), Mean("", ("a", "b"), Target(TORCH, 1))]
    report = dataclasses.replace(REPORT, means=means)
    assert as_table(report).splitlines()[-3:] == [
        "Geometric mean of both, at 1 thread: 4.47x torch; 5x: MISSED",
        "",
        "Targets met: 1 of 3",
    ]
    (mean,) = json.loads(as_json(report))["means"]
    assert (mean["mean"], mean["met"]) == (pytest.approx(20**0.5), False)


@pytest.mark.parametrize(("floor", "verdict", "met"), [(2, "met", 3), (2.1, "MISSED", 2)])
def test_a_mean_with_a_floor_names_its_worst_row(floor, verdict, met, tmp_path):
    means = [Mean("both", ("a", "m"), Target(TORCH, 4), floor)]
    (tmp_path / "run.json").write_text(as_json(dataclasses.replace(REPORT, means=means)))
    assert as_table(read(tmp_path / "run.json")).splitlines()[-3:] == [
        f"Worst of both: m, 2.00x torch; {floor}x: {verdict}",
        "",
        f"Targets met: {met} of 4",
    ]


@pytest.mark.parametrize(
    ("seconds", "text"), [(5e-10, "0.500 ns"), (9.996e-7, "1.00 us"), (0.01234, "12.3 ms")]
)
def test_times_have_three_digits(seconds, text):
    assert format_seconds(seconds) == text


@pytest.mark.parametrize(
    ("seconds", "verdict", "met"), [(15, "15.00x, met", 1), (15.001, "15.01x, MISSED", 0)]
)
def test_the_report_shows_the_growth_and_why_a_peer_is_left_out(seconds, verdict, met):
    short = Row("short", "T = 1", 1, None, {GRADSMITH: [1], TORCH: [4]})
    target, notes = Growth("short", 15), {TORCH: "not run"}
    long = Row("long", "T = 10", 1, target, {GRADSMITH: [seconds]}, short, notes)
    report = dataclasses.replace(REPORT, rows=[short, long])
    assert as_table(report).splitlines()[-4:] == [
        "T = 1        1.00 s  4.00 s (4.00x)",
        f"T = 10       15.0 s         not run  at most 15x the time of short: {verdict}",
        "",
        f"Targets met: {met} of 1",
    ]
    row = json.loads(as_json(report))["rows"][1]
    assert row["target"] == {"baseline": "short", "at_most": 15, "growth": seconds, "met": met}
    assert row["left_out"] == {"torch": "not run"}


def headline(name, ours, torch, paddle, threads=1, unit=Unit.SECONDS):
    target = Target(Peers.BEST, 2) if threads == 1 else THREADED_FLOOR
    samples = {GRADSMITH: [ours], TORCH: [torch], PADDLE: [paddle]}
    return Row(name, name, threads, target, samples, unit=unit)


ONE_RANK = Row("one", "one", 1, None, {GRADSMITH: [9], TORCH: [3]})
MIXED = dataclasses.replace(
    REPORT,
    rows=[
        headline("tokens", 0.02, 0.08, 0.1, unit=Unit.SECONDS_PER_TOKEN),
        headline("memory", 2**21, 2**23, 2**21, unit=Unit.BYTES),
        REPORT.rows[0],
        ONE_RANK,
        Row("two", "two", 1, Scaling("one", 2, 1.7), {GRADSMITH: [10], TORCH: [4]}, ONE_RANK),
        headline("tokens", 1, 0.95, 3, threads=4),
        headline("memory", 1, 3, 0.85, threads=4),
    ],
    means=[Mean("both", ("tokens", "memory"), Target(Peers.BEST, 1.5))],
)


def test_the_best_peer_is_chosen_row_by_row_and_is_never_a_column_beside():
    assert headline("a", 1, 3, 5).ratio(Peers.BEST) == 3
    row = headline("a", 1, 5, 4)
    beside = {column: [1] for column in Column if column.is_compiled or column is NUMPY}
    row = dataclasses.replace(row, samples={**row.samples, **beside})
    assert (row.ratio(Peers.BEST), row.ratio(Peers.TORCH)) == (4, 5)


@pytest.mark.parametrize("column", [Column.TORCH_OPENBLAS, Column.TORCH_NHWC])
def test_pytorch_counts_at_its_best(column):
    row = headline("a", 1, 5, 4)
    row = dataclasses.replace(row, samples={**row.samples, column: [2]})
    assert row.ratio(Peers.BEST) == row.ratio(Peers.TORCH) == 2


def test_markdown_shows_each_unit_and_each_kind_of_verdict():
    lines = as_markdown(MIXED).splitlines()
    start = lines.index("| 1 thread | gradsmith | torch | paddle | target |")
    assert lines[start + 1 : start + 4] == [
        "| --- | --- | --- | --- | --- |",
        "| tokens | 50.0/s | 12.5/s (4.00x) | 10.0/s (5.00x) | 2x best peer: 4.00x, met |",
        "| memory | 2.0 MiB | 8.0 MiB (4.00x) | 2.0 MiB (1.00x) | 2x best peer: 1.00x, MISSED |",
    ]
    assert lines[start + 6].endswith("1.7x the throughput of one: 1.80x, met; torch has 1.50x |")
    assert lines[-3:] == [
        "- Geometric mean of both, at 1 thread: 2.00x best peer; 1.5x: met",
        "- With 4 threads, no row under 0.9x best peer: MISSED by memory",
        "- Targets met: 4 of 6",
    ]


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "report.json").write_text(as_json(MIXED))
    return path


def test_a_saved_report_is_read_back_whole(source, capsys):
    assert saved.read(source) == MIXED
    main(["--from", str(source), "--markdown"])
    assert capsys.readouterr().out == as_markdown(MIXED) + "\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: "[]",
        lambda text: text.replace('"paddle"', '"abacus"'),
        lambda text: re.sub(r"\[\s*0.02\s*\]", "[]", text),
        lambda text: re.sub(r"\[\s*0.02\s*\]", "[0]", text),
    ],
)
def test_a_damaged_report_is_refused(source, damage):
    source.write_text(damage(source.read_text()))
    with pytest.raises(SystemExit, match="is not a report from --json"):
        main(["--from", str(source)])


def test_the_chart_groups_the_rows_that_have_a_peer_and_shows_fused_ops_twice():
    fused = headline("swiglu", 1, 4, 3)
    fused = dataclasses.replace(fused, samples={**fused.samples, Column.TORCH_COMPILE: [0.5]})
    alone = Row("replay", "replay", 1, None, {GRADSMITH: [1]})
    rows = [headline("new", 1, 2, 2), headline("add", 1, 5, 6), alone, fused]
    report = dataclasses.replace(REPORT, rows=[*rows, headline("add", 1, 9, 7, threads=4)])
    assert list(chart.lines_of(report).items()) == [
        ("Your own fused ops", [chart.Line("swiglu", {1: 3})]),
        ("Your own fused ops, against torch.compile", [chart.Line("swiglu", {1: 0.5})]),
        ("The cost of a call", [chart.Line("add", {1: 5, 4: 7})]),
        ("Other rows", [chart.Line("new", {1: 2})]),
    ]


@pytest.mark.parametrize(("ratio", "colour"), [(1.5, chart.WIN), (1, chart.TIE), (0.9, chart.LOSS)])
def test_a_bar_is_coloured_by_who_wins_whatever_the_target(ratio, colour, tmp_path):
    report = dataclasses.replace(REPORT, rows=[headline("add", 1, ratio, 9)])
    chart.draw(report, tmp_path / "chart.svg")
    # The key has each colour once.
    assert (
        max((chart.WIN, chart.TIE, chart.LOSS), key=(tmp_path / "chart.svg").read_text().count)
        == colour
    )


def test_the_same_report_draws_the_same_chart(source, tmp_path):
    for name in ("first.svg", "second.svg"):
        main(["--from", str(source), "--chart", str(tmp_path / name)])
    drawing = (tmp_path / "first.svg").read_text()
    assert drawing == (tmp_path / "second.svg").read_text()
    assert all(text in drawing for text in ("Abacus", "tokens", "4.00x", chart.LOSS))


@pytest.mark.parametrize("name", ["chart.pdf", "absent/chart.svg"])
def test_a_chart_that_cannot_be_written_is_refused_first(name, source, tmp_path, capsys):
    with pytest.raises(SystemExit, match="in a folder that exists"):
        main(["--from", str(source), "--chart", str(tmp_path / name)])
    assert capsys.readouterr().out == ""
