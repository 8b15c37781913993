"""The command that rewrites the manual's figures, on a copy of the pages and made-up samples."""

import dataclasses
import shutil

import pytest

from tools.bench import first_load, publish
from tools.bench.definition import Peers, Scaling, Target, Unit
from tools.bench.gallery import exported
from tools.bench.gallery import rows as gallery_rows
from tools.bench.gallery import run as gallery
from tools.bench.libraries import Column
from tools.bench.report import Report, Row
from tools.bench.saved import as_json
from tools.bench.sections import OTHER, in_sections
from tools.bench.selection import ROWS
from tools.bench.tables import as_table

GRADSMITH, TORCH = Column.GRADSMITH, Column.TORCH


def row(name, threads):
    """gradsmith takes 2 ms and each peer 6 ms, but PyTorch takes 1 ms for one row on one thread."""
    samples = {column: [0.006] for column in Column} | {GRADSMITH: [0.002]}
    if (name, threads) == ("graph", 1):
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


def exported_row(name):
    """gradsmith takes 2 ms and each peer 6 ms, but JAX takes 1 ms for rope."""
    samples = {
        c: [0.001 if name == "jax-rope" else 0.006] for c in exported.WORKLOADS[name].columns
    }
    return Row(name, name, 1, None, samples | {GRADSMITH: [0.002]})


FRAMEWORKS = dataclasses.replace(WHOLE, rows=list(map(exported_row, exported.WORKLOADS)))


def sweep_row(name, ratio):
    samples = {GRADSMITH: [1], TORCH: [100], Column.TORCH_OPENBLAS: [ratio]}
    return Row(name, name, 1, Target(Peers.TORCH, 0.8), samples)


SWEEP = dataclasses.replace(
    WHOLE,
    rows=[
        sweep_row("exp/float32/contiguous/forward", 16),
        sweep_row("sum/float32/transposed/axis0/backward", 0.25),
        sweep_row("sum all/bfloat16/contiguous/forward", 0.5),
        sweep_row("sum all/bfloat16/contiguous/backward", 8),
    ],
)


@pytest.fixture
def original(tmp_path_factory):
    """The manual's pages, with a mark added for each part that they do not show."""
    root = tmp_path_factory.mktemp("original")
    (root / "docs").mkdir()
    for page in publish.PAGES:
        shutil.copy(publish.ROOT / page, root / page)
    absent = [key for key in ("large-models", "sweep", "sweep-losses") if key not in figures(root)]
    with (root / publish.PAGES[0]).open("a", encoding="utf-8") as page:
        page.writelines(f"<!-- figures: {key} -->\n<!-- end of figures -->\n" for key in absent)
    return root


@pytest.fixture
def run(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)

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


def test_six_runs_replace_every_figure_and_no_prose(run, original, tmp_path, capsys):
    run(WHOLE, FIRST_LOAD, RANKS, GALLERY, FRAMEWORKS, SWEEP)
    before, after = figures(original), figures(tmp_path)
    assert all(after[key] != text for key, text in before.items())
    assert publish.MARKED.sub("", pages(tmp_path)) == publish.MARKED.sub("", pages(original))
    assert capsys.readouterr().out == ""

    assert (
        f"| graph | 2.00 ms | **0.50x** |{' 3.00x |' * 7} 2.00 ms | 3.00x |"
        in after["large-models"]
    )
    assert after["losses"].splitlines()[4:-2] == ["| graph | 1 | PyTorch |"]
    assert "| A training step of a graph network | 0.5 to 3.0 |" in after["headlines"]
    assert "| gradsmith | 9.00 s | 12.0 s | 1.50x |" in after["ranks"]
    assert "| first_load | 2.00 ms | 3.00x |" in after["first-load"]
    assert "| `rope` | 2.00 ms | 3.00x | **0.50x** | 2.0 MiB | 3.00x |" in after["gallery"]
    # (3 ** 21 / 2) ** (1 / 22) is 2.765.
    assert after["gallery"].splitlines()[-4:-2] == [
        "| Geometric mean |  | 3.00x | 2.76x |  |  |",
        "| Worst |  | 3.00x | **0.50x** |  |  |",
    ]
    assert "| second-lorenz_rk4 | 2.00 ms | 3.00x |" in after["second-order"]
    assert "| `rope` | 2.00 ms | 3.00x | 3.00x | 2.00 ms | **0.50x** |" in after["frameworks"]
    assert "| Geometric mean |  | 3.00x | 3.00x |  | 2.76x |" in after["frameworks"]
    assert "Abacus" in (tmp_path / publish.CHART).read_text(encoding="utf-8")


def test_figures_that_no_run_has_stay_and_are_named(run, original, tmp_path, capsys):
    run(RANKS)
    before, after = figures(original), figures(tmp_path)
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
def test_a_run_that_does_not_fit_the_manual_changes_nothing(
    run, original, tmp_path, report, message
):
    with pytest.raises(SystemExit, match=message):
        run(RANKS, report)
    assert pages(tmp_path) == pages(original)


def test_a_sweep_is_published_as_its_means_and_its_losses(run, tmp_path):
    run(SWEEP)
    after = figures(tmp_path)
    assert "| 1 | 2 | 4 | 2.00x | 2 |" in after["sweep"]
    assert "| layout: contiguous | 4.00x |" in after["sweep"]
    assert "| direction: backward | 1.41x |" in after["sweep"]
    assert after["sweep-losses"].splitlines()[4:-2] == [
        "| `sum` | 1 | 2 of 3 | `sum/float32/transposed/axis0/backward` | 0.25x |"
    ]


def test_only_a_long_sweep_is_summed_up_in_the_terminal():
    assert all(row.name in as_table(SWEEP) for row in SWEEP.rows)
    rows = [sweep_row(f"exp {n}/float32/contiguous/forward", 2) for n in range(3000)]
    text = as_table(dataclasses.replace(SWEEP, rows=[*rows, *SWEEP.rows]))
    assert len(text.splitlines()) < 40
    assert "sum/float32/transposed/axis0/backward" in text


def test_every_row_has_a_section():
    assert OTHER not in in_sections(WHOLE.rows)
