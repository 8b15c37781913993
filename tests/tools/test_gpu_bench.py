"""The GPU benchmark's verdicts, checks and recovery. Nothing here needs a GPU or PyTorch."""

import math
import os
import time
from dataclasses import replace

import numpy as np
import pytest

import gradsmith as gs
from tools.bench.agreement import Result
from tools.bench.errors import BenchError
from tools.bench.libraries import Column
from tools.gpu import check
from tools.gpu.bench import side, timing
from tools.gpu.bench.agreement import disagreement
from tools.gpu.bench.definition import Outcome
from tools.gpu.bench.parts import MEANS, ROWS, select
from tools.gpu.bench.parts.resnet import resnet50
from tools.gpu.bench.report import Report
from tools.gpu.bench.worker import outcomes_of

EAGER, COMPILED = Column.TORCH, Column.TORCH_COMPILE
OURS = side.Side(Column.GRADSMITH, gs, gs.__version__, rehearses=True)


def timed(ours, theirs, **more):
    return Outcome({"NCHW": ours}, {"NCHW": theirs}, **more)


@pytest.mark.parametrize(
    ("name", "outcome", "verdict"),
    [
        ("small-steps/16-64-64-10", timed(1, 3), "3.00x, target 3: met"),
        ("small-steps/16-64-64-10", timed(1, 2.999), "2.99x, target 3: MISSED"),
        ("matmul/bfloat16", timed(1, 0.94), "0.94x, target 0.95: MISSED"),
        ("models/gpt2", timed(1, 0.9), "0.90x, target 0.9: met"),
        ("attention/causal-bfloat16", timed(2, 1), "0.50x 2.00 s; PyTorch 1.00 s"),
        # It reads and writes 1 GiB, and PyTorch's own time has no part in the verdict.
        (
            "bandwidth/softmax-float32",
            timed(1, 9, copy_bandwidth=2**31 / 0.8),
            "0.80x, target 0.85: MISSED",
        ),
        (
            "models/resnet50",
            Outcome({"NCHW": 2, "NHWC": 5}, {"NCHW": 4, "NHWC": 1}),
            "0.50x, target 0.9: MISSED 2.00 s in NCHW, 5.00 s in NHWC; PyTorch 4.00 s in NCHW",
        ),
        ("models/gpt2", timed(1, 2, rehearsed=True), "models/gpt2: the results agree"),
    ],
)
def test_a_row_is_held_to_its_target_and_a_miss_is_no_failure(name, outcome, verdict):
    report = Report(EAGER, MEANS)
    assert verdict in " ".join(report.add(ROWS[name], outcome).split())
    assert not report.failed and report.summary() == ["The results agree in 1 row."]


@pytest.mark.parametrize(("rival", "verdict"), [(EAGER, "3: MISSED"), (COMPILED, "1: met")])
def test_the_gallery_is_judged_by_its_geometric_mean(rival, verdict):
    report, rows = Report(rival, MEANS), select(["gallery"], rival)
    lines = [report.add(row, timed(1, 8 if i % 2 else 0.5)) for i, row in enumerate(rows)]
    assert "target" not in lines[1] and lines[1].endswith("the mean so far 2.00x")
    assert report.summary()[0].endswith(f"2.00x, target {verdict}")


def test_only_gradsmiths_problems_fail_the_run_and_none_counts_in_a_mean():
    report, (first, second, third, *_) = Report(COMPILED, MEANS), select(["gallery"], COMPILED)
    report.add(first, timed(1, 2))
    skipped = report.add(second, Outcome(problem="no Triton", culprit=COMPILED))
    assert skipped == "gallery/dyt: SKIPPED in torch.compile: no Triton" and not report.failed
    failed = report.add(third, timed(1, 50, problem="the results disagree"))
    assert "FAILED in gradsmith" in failed and "do not count: 1.00 s" in failed and report.failed
    mean, _, *lists = report.summary()
    assert mean.endswith("2.00x, target 1: met, but by only 1 of the 22 rows")
    assert lists == [f"SKIPPED: {second.name}", f"FAILED: {third.name}"]


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [
        (1.009, 1, True),
        (1.02, 1, False),
        (1.09, 0.95, True),
        (1.11, 0.95, False),
        (0, 1.5, False),
        (math.nan, 1, False),
        (1.5, math.nan, False),
    ],
)
def test_bfloat16_may_be_twice_as_far_off_as_in_pytorch(ours, theirs, agrees):
    results = [{"y": Result(np.full(4, each, np.float32), 1e-2)} for each in (ours, theirs, 1)]
    assert (disagreement("row", *results) == "") == agrees


class Mishaps:
    """Its rows do what their names say."""

    def __init__(self, announce):
        self.announce, self.last = announce, ""

    def measure(self, name):
        self.last = name
        self.announce(COMPILED if "rival" in name else Column.GRADSMITH)
        if "raises" in name:
            raise MemoryError("out of memory")
        if "crashes" in name:
            os._exit(7)
        time.sleep(300 if "hangs" in name else 0)
        return timed(os.getpid(), 1)

    def clean_up(self):
        if "breaks the GPU" in self.last:
            raise SystemExit


def test_no_rows_failure_loses_the_rows_after_it():
    names = ["first", "rival raises", "second", "raises and breaks the GPU", "rival crashes"]
    limits = dict.fromkeys(names, 300) | {"hangs": 0, "last": 300}
    first, raises, second, breaks, crashes, hangs, last = outcomes_of(Mishaps, limits)
    assert first == second and not first.problem and not last.problem and last != first
    assert raises.problem.startswith("MemoryError: out of memory\n  in measure, ")
    assert "status 7" in crashes.problem and "not finished after 0 s" in hangs.problem
    culprits = [each.culprit for each in (raises, breaks, crashes, hangs)]
    assert culprits == [COMPILED, Column.GRADSMITH] * 2


def test_the_stages_run_every_row_once_beside_each_of_its_rivals():
    staged = []
    for arguments in check.BENCHMARKS.values():
        rival = COMPILED if "--compiled" in arguments else EAGER
        rows = select([each for each in arguments if each != "--compiled"], rival)
        staged += [(row.name, rival) for row in rows]
    assert sorted(staged) == sorted((n, rival) for n, row in ROWS.items() for rival in row.targets)


def test_rows_are_chosen_by_part_or_by_pattern():
    chosen = [row.name for row in select(["*/gpt2", "models"], EAGER)]
    assert chosen == ["models/gpt2", "models/resnet50"]
    with pytest.raises(BenchError, match="no row matches 'absent'; the parts are bandwidth, "):
        select(["absent"], EAGER)
    with pytest.raises(BenchError, match="only beside PyTorch eager"):
        select(["matmul"], COMPILED)


def test_a_timing_includes_the_wait_for_the_gpu_and_a_slow_row_is_cut_short(monkeypatch):
    clock = {"now": 0.0, "queued": 0.0}

    def timer(seconds):
        return timing.Turn(
            lambda: clock.update(queued=clock["queued"] + seconds),
            lambda: clock.update(now=clock["now"] + clock["queued"], queued=0.0),
        ).seconds

    monkeypatch.setattr(time, "perf_counter", lambda: clock["now"])
    assert timing.medians([timer(1e-3), timer(5)]) == pytest.approx([1e-3, 5])
    assert clock["now"] < 21


def test_large_inputs_repeat_and_their_samples_reach_every_column(monkeypatch):
    monkeypatch.setattr(side, "PERIOD", 11)
    tensor = OURS.normal(0, (11, 4), "float32")
    period = np.random.default_rng(0).standard_normal(11, np.float32)
    np.testing.assert_array_equal(tensor.numpy(), np.resize(period, (11, 4)))
    columns = OURS.sample(gs.arange(44) % 4)
    assert len(columns) <= 11 and set(columns) == {0, 1, 2, 3}


def test_the_resnet_is_the_same_network_in_both_layouts():
    images, logits = np.random.default_rng(0).standard_normal((2, 3, 16, 16), np.float32), []
    for each in (OURS, replace(OURS, data_format="NHWC")):
        gs.seed(0)
        logits.append(resnet50(each, width=2, depths=(2, 1))(each.tensor(images)).numpy())
    np.testing.assert_allclose(*logits, atol=1e-4)
