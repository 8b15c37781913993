"""The command that rewrites the manual's figures, on a copy of the pages and made-up samples."""

import dataclasses
import shutil

import pytest

from tools.bench import first_load, publish
from tools.bench.definition import Scaling, Unit
from tools.bench.gallery import rows as gallery_rows
from tools.bench.gallery import run as gallery
from tools.bench.libraries import Column
from tools.bench.report import Report, Row
from tools.bench.saved import as_json
from tools.bench.sections import OTHER, in_sections
from tools.bench.selection import ROWS

GRADSMITH, TORCH = Column.GRADSMITH, Column.TORCH


def row(name, threads):
    """gradsmith takes 2 ms and each peer 6 ms, but PyTorch takes 1 ms for one row on one thread."""
    samples = {column: [0.006] for column in Column} | {GRADSMITH: [0.002]}
    if (name, threads) == ("lstm-layer", 1):
        samples[TORCH] = [0.001]
    return Row(name, name, threads, None, samples)


WHOLE = Report(
    "Abacus",
    4,
    "3.11.0",
    dict.fromkeys(Column, "9.9"),
    3,
    [row(n, t) for t in (1, 4) for n in ROWS],
)
ONE_RANK = Row("one", "one", 1, None, {GRADSMITH: [9]})
TWO_RANKS = Row("two", "two", 1, Scaling("one", 2, 1.7), {GRADSMITH: [12]}, ONE_RANK)
RANKS = dataclasses.replace(WHOLE, rows=[ONE_RANK, TWO_RANKS])
FIRST_LOAD = dataclasses.replace(WHOLE, rows=[row(first_load.NAME, 4)])


def gallery_row(name):
    """gradsmith takes 2 ms and 2 MiB, and PyTorch three times that, but compiled rope 1 ms."""
    if name in gallery.PEAKS:
        return Row(name, name, 1, None, {GRADSMITH: [2**21], TORCH: [3 * 2**21]}, unit=Unit.BYTES)
    samples = {column: [0.006] for column in gallery_rows.WORKLOADS[name].columns}
    if name == "rope":
        samples[Column.TORCH_COMPILE] = [0.001]
    return Row(name, name, 1, None, samples | {GRADSMITH: [0.002]})


GALLERY = dataclasses.replace(
    WHOLE, rows=list(map(gallery_row, gallery.NAMES)), means=gallery_rows.MEANS
)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in publish.PAGES:
        shutil.copy(publish.ROOT / page, tmp_path / page)

    def run(*reports):
        paths = [tmp_path / f"{index}.json" for index in range(len(reports))]
        for path, report in zip(paths, reports, strict=True):
            path.write_text(as_json(report))
        publish.main(list(map(str, paths)), tmp_path)

    return run


def pages(root):
    return "".join((root / page).read_text(encoding="utf-8") for page in publish.PAGES)


def figures(root):
    return {match[2]: match[0] for match in publish.MARKED.finditer(pages(root))}


def test_four_runs_replace_every_figure_and_no_prose(run, tmp_path, capsys):
    run(WHOLE, FIRST_LOAD, RANKS, GALLERY)
    before, after = figures(publish.ROOT), figures(tmp_path)
    assert all(after[key] != text for key, text in before.items())
    assert publish.MARKED.sub("", pages(tmp_path)) == publish.MARKED.sub("", pages(publish.ROOT))
    assert capsys.readouterr().out == ""

    assert (
        f"| lstm-layer | 2.00 ms | **0.50x** |{' 3.00x |' * 5} 2.00 ms | 3.00x |" in after["models"]
    )
    assert after["losses"].splitlines()[4:-2] == ["| lstm-layer | 1 | PyTorch |"]
    assert "| `nn.LSTM`, forward and backward | 0.5 |" in after["headlines"]
    assert "| gradsmith | 9.00 s | 12.0 s | 1.50x |" in after["ranks"]
    assert "| first_load | 2.00 ms | 3.00x |" in after["first-load"]
    assert "| `rope` | 2.00 ms | 3.00x | **0.50x** | 2.0 MiB | 3.00x |" in after["gallery"]
    # (3 ** 21 / 2) ** (1 / 22) is 2.765.
    assert after["gallery"].splitlines()[-4:-2] == [
        "| Geometric mean |  | 3.00x | 2.76x |  |  |",
        "| Worst |  | 3.00x | **0.50x** |  |  |",
    ]
    assert "| second-lorenz_rk4 | 2.00 ms | 3.00x |" in after["second-order"]
    assert "Abacus" in (tmp_path / publish.CHART).read_text(encoding="utf-8")


def test_figures_that_no_run_has_stay_and_are_named(run, tmp_path, capsys):
    run(RANKS)
    before, after = figures(publish.ROOT), figures(tmp_path)
    assert [key for key in before if after[key] != before[key]] == ["ranks"]
    assert "first-load" in capsys.readouterr().out
    assert not (tmp_path / publish.CHART).exists()


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (dataclasses.replace(WHOLE, rows=WHOLE.rows[1:]), "lacks the row 'add'"),
        (dataclasses.replace(WHOLE, rows=[]), "lacks the row 'add'"),
        (dataclasses.replace(GALLERY, rows=GALLERY.rows[1:]), "lacks the gallery's row 'geglu'"),
        (dataclasses.replace(WHOLE, cpu="Slide rule"), "different machines"),
        (dataclasses.replace(WHOLE, rows=[*WHOLE.rows, row("new", 1)]), "no page has the mark"),
    ],
)
def test_a_run_that_does_not_fit_the_manual_changes_nothing(run, tmp_path, report, message):
    with pytest.raises(SystemExit, match=message):
        run(RANKS, report)
    assert pages(tmp_path) == pages(publish.ROOT)


def test_every_row_has_a_section():
    assert OTHER not in in_sections(WHOLE.rows)
