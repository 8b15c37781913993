"""The benchmark's own logic. Nothing here depends on a clock or needs PyTorch or Paddle."""

import dataclasses
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.bench import peers
from tools.bench.agreement import Result, check_agreement
from tools.bench.definition import Case, Growth, Mean, Target, workload
from tools.bench.errors import BenchError
from tools.bench.libraries import Column, load
from tools.bench.measure import Effort, in_groups, measure
from tools.bench.remote import start_worker
from tools.bench.report import Report, Row, as_json, as_table, format_seconds
from tools.bench.worker import SEED, Runner, time_case
from tools.bench.workloads import WORKLOADS

GRADSMITH, TORCH, PADDLE, NUMPY = Column.GRADSMITH, Column.TORCH, Column.PADDLE, Column.NUMPY
VALUES = np.linspace(1, 2, 8, dtype=np.float32)


def results(gradient=VALUES):
    return {"value": Result(VALUES), "gradient": Result(gradient)}


@pytest.mark.parametrize("culprit", [GRADSMITH, PADDLE])
@pytest.mark.parametrize(
    ("planted", "cause"),
    [
        (VALUES + np.float32(1e-3) * (np.arange(8) == 5), "is off by 0.001"),
        (np.full(8, np.nan, np.float32), "is not finite"),
        (VALUES[None], "has shape (1, 8), not (8,)"),
        (VALUES.astype(np.float64), "has dtype float64, not float32"),
    ],
)
def test_a_planted_mismatch_is_reported_and_rounding_is_not(culprit, planted, cause):
    rounded = results(np.nextafter(VALUES, 3))
    found = {GRADSMITH: rounded, TORCH: results(), PADDLE: rounded, culprit: results(planted)}
    with pytest.raises(BenchError) as caught:
        check_agreement("add", found)
    heading, problem = str(caught.value).splitlines()
    assert heading == "add: the results disagree"
    assert problem.startswith(f"  {culprit} against torch: gradient {cause}")


def test_tiny_values_are_compared_relative_to_their_size():
    with pytest.raises(BenchError, match="gradient is off"):
        check_agreement("add", {GRADSMITH: results(VALUES * 0), TORCH: results(VALUES * 1e-30)})


def test_a_missing_result_is_a_disagreement():
    with pytest.raises(BenchError, match=r"gave \['value'\], not \['gradient', 'value'\]"):
        check_agreement("add", {GRADSMITH: {"value": Result(VALUES)}, TORCH: results()})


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
        "Medians of 3 rounds. In brackets: how many times as fast gradsmith is.",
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
    assert add["seconds"] == {"gradsmith": 2e-7, "torch": 2e-6}
    assert add["ratios"] == {"torch": pytest.approx(10)}
    assert add["target"] == {"against": "torch", "ratio": 8, "met": True}
    assert matmul["target"] == {"against": "numpy", "ratio": 0.95, "met": False}
    assert (threaded["threads"], threaded["target"]) == (4, None)


def test_a_mean_is_geometric_and_needs_all_its_rows():
    means = [Mean(("a", "m"), Target(TORCH, 5)), Mean(("a", "absent"), Target(TORCH, 1))]
    report = dataclasses.replace(REPORT, means=means)
    assert as_table(report).splitlines()[-3:] == [
        "Geometric mean of a, m, at 1 thread: 4.47x torch; 5x: MISSED",
        "",
        "Targets met: 1 of 3",
    ]
    (mean,) = json.loads(as_json(report))["means"]
    assert (mean["mean"], mean["met"]) == (pytest.approx(20**0.5), False)


@pytest.mark.parametrize(
    ("seconds", "text"), [(5e-10, "0.500 ns"), (9.996e-7, "1.00 us"), (0.01234, "12.3 ms")]
)
def test_times_have_three_digits(seconds, text):
    assert format_seconds(seconds) == text


@dataclasses.dataclass
class FakeWorker:
    seconds: float
    turns: list
    gradient: np.ndarray = dataclasses.field(default_factory=VALUES.copy)
    prepared: set = dataclasses.field(default_factory=set)

    def prepare(self, workload):
        self.prepared.add(workload)
        return results(self.gradient)

    def time(self, workload, calls):
        seconds = self.seconds * (12 if workload == "fill-10000" else 1)
        self.turns.append((seconds, calls))
        return seconds

    def release(self, workload):
        self.prepared.remove(workload)


def measure_fakes(turns, *, calls, threads=1, gradient=VALUES):
    add = dataclasses.replace(WORKLOADS["add"], columns=(GRADSMITH, TORCH), calls=calls)
    workers = {GRADSMITH: FakeWorker(1, turns, gradient), TORCH: FakeWorker(4, turns)}
    return measure([add], workers, threads, Effort(rounds=2, seconds_per_turn=1000))[0]


def test_libraries_take_turns_in_a_rotating_order():
    turns = []
    row = measure_fakes(turns, calls=7)
    assert turns == [(1, 7), (4, 7), (4, 7), (1, 7)]
    assert row.ratio(TORCH) == 4


def test_without_a_fixed_count_the_turns_are_equally_long():
    turns = []
    measure_fakes(turns, calls=None)
    assert turns[-2:] == [(4, 250), (1, 1000)]


def test_targets_apply_at_one_thread_only():
    assert measure_fakes([], calls=1, threads=1).meets_target is False
    assert measure_fakes([], calls=1, threads=2).meets_target is None


def test_a_wrong_result_is_never_timed():
    turns = []
    with pytest.raises(BenchError, match="disagree"):
        measure_fakes(turns, calls=1, gradient=-VALUES)
    assert turns == []


def test_a_growth_target_brings_its_baseline_into_one_group():
    def names(*chosen):
        return [[each.name for each in group] for group in in_groups(WORKLOADS, chosen)]

    assert names("fill-10000", "add") == [["add"], ["fill-1000", "fill-10000"]]
    assert names("fill-10000", "fill-1000") == [["fill-1000", "fill-10000"]]
    assert names("fill-1000") == [["fill-1000"]]


def measure_fills(turns, reference=VALUES):
    (group,) = in_groups(WORKLOADS, ["fill-10000"])
    workers = {
        GRADSMITH: FakeWorker(1, turns),
        TORCH: FakeWorker(50, turns),
        PADDLE: FakeWorker(70, turns),
        NUMPY: FakeWorker(99, turns, reference),
    }
    group = [dataclasses.replace(each, calls=1) for each in group]
    rows = measure(group, workers, 1, Effort(rounds=2, seconds_per_turn=1))
    assert not any(worker.prepared for worker in workers.values())
    return rows


def test_a_row_and_its_baseline_alternate_and_only_the_baseline_times_peers():
    turns = []
    _, long = measure_fills(turns)
    assert [seconds for seconds, _ in turns] == [1, 50, 70, 12, 50, 70, 12, 1]
    assert (long.growth, long.meets_target) == (12, True)


def test_a_row_without_peers_is_checked_against_its_reference():
    turns = []
    with pytest.raises(BenchError, match=r"(?s)fill-10000: .*gradsmith against numpy"):
        measure_fills(turns, reference=-VALUES)
    assert turns == []
    with pytest.raises(ValueError, match="needs a reference"):
        workload("alone", "alone", columns=(GRADSMITH,))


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


@pytest.mark.parametrize(
    ("name", "index"),
    [("write-row", 3), ("write-slices", np.s_[1:5, ::2]), ("write-element", (2, 3))],
)
def test_a_write_is_checked_by_what_it_leaves_in_the_matrix(name, index):
    random = np.random.RandomState(SEED)
    x, row = random.randn(8, 8).astype(np.float32), random.randn(8)
    x[index] = row if name == "write-row" else 1
    runner = Runner(load(NUMPY, threads=1))
    np.testing.assert_array_equal(runner.prepare(name)["x"].values, x)


def test_the_filled_buffer_and_its_gradient_are_those_of_tanh():
    x = np.random.RandomState(SEED).randn(1000, 256)
    for column in (GRADSMITH, NUMPY):
        with start_worker(column, threads=1) as worker:
            found = worker.prepare("fill-1000")
        np.testing.assert_allclose(found["value"].values, np.tanh(x), atol=1e-6)
        np.testing.assert_allclose(found["gradient of x"].values, np.cosh(x) ** -2, atol=1e-6)


def test_a_turn_resets_then_warms_up_then_evaluates():
    log = ["left from the last turn"]
    time_case(Case("log.append(1)", {"log": log}, results=None, reset=log.clear), calls=50)
    assert log == [1] * 55


def test_a_worker_process_computes_from_the_seeded_inputs():
    x, y = np.random.RandomState(SEED).randn(2, 8).astype(np.float32)
    with start_worker(NUMPY, threads=1) as worker:
        assert worker.version().startswith(np.__version__)
        np.testing.assert_array_equal(worker.prepare("add-no-grad")["value"].values, x + y)


def test_a_failing_worker_is_reported_with_its_output():
    expected = pytest.raises(BenchError, match=r"(?s)the numpy worker exited.*KeyError: 'absent'")
    with start_worker(NUMPY, threads=1) as worker, expected:
        worker.prepare("absent")


@pytest.fixture
def commands(monkeypatch):
    """Records the set-up commands in place of running them; what they name becomes importable."""
    recorded = []

    def import_error(prefix, module):
        return None if any(module in " ".join(command[-2:]) for command in recorded) else "absent"

    monkeypatch.setattr(peers, "_run", recorded.append)
    monkeypatch.setattr(peers, "_import_error", import_error)
    return recorded


def test_each_peer_gets_an_environment_of_its_own_only_once(commands, tmp_path, monkeypatch):
    (tmp_path / "mamba").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    peers.set_up(tmp_path / "peers")
    peers.set_up(tmp_path / "peers")
    create, venv, install = map(" ".join, commands)
    assert re.search(r"mamba create .*--override-channels --channel conda-forge .*torch", create)
    assert venv.endswith(f"-m venv {tmp_path}/peers/paddle")
    assert re.search(r"peers/paddle/bin/python .*pip install .*paddlepaddle", install)


def test_without_conda_incomplete_peers_are_replaced_by_a_venv(commands, tmp_path, monkeypatch):
    (tmp_path / "peers" / "torch" / "half-written").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    peers.set_up(tmp_path / "peers")
    assert os.listdir(tmp_path / "peers") == []
    assert commands[0] == [sys.executable, "-m", "venv", str(tmp_path / "peers" / "torch")]
    assert [command[-1] for command in commands[1::2]] == ["torch", "paddlepaddle"]
