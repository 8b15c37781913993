"""The order of checks and turns, with workers and ranks that only pretend to run."""

import dataclasses

import numpy as np
import pytest

from tools.bench.agreement import Result
from tools.bench.definition import Peers, Target, target_at, workload
from tools.bench.errors import BenchError
from tools.bench.fresh import probes
from tools.bench.libraries import Column
from tools.bench.measure import QUICK, Effort, in_groups, measure
from tools.bench.ranks import scaling
from tools.bench.workloads import WORKLOADS

GRADSMITH, TORCH, PADDLE, NUMPY = Column.GRADSMITH, Column.TORCH, Column.PADDLE, Column.NUMPY
VALUES = np.linspace(1, 2, 8, dtype=np.float32)


def results(gradient=VALUES):
    return {"value": Result(VALUES), "gradient": Result(gradient)}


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


def measure_fakes(turns, *, calls, threads=1, gradient=VALUES, effort=None):
    add = dataclasses.replace(WORKLOADS["add"], columns=(GRADSMITH, TORCH), calls=calls)
    workers = {GRADSMITH: FakeWorker(1, turns, gradient), TORCH: FakeWorker(4, turns)}
    return measure([add], workers, threads, effort or Effort(rounds=2, seconds_per_turn=1000))[0]


def test_libraries_take_turns_in_a_rotating_order():
    turns = []
    row = measure_fakes(turns, calls=7)
    assert turns == [(1, 7), (4, 7), (4, 7), (1, 7)]
    assert row.ratio(TORCH) == 4


def test_without_a_fixed_count_the_turns_are_equally_long():
    turns = []
    measure_fakes(turns, calls=None)
    assert turns[-2:] == [(4, 250), (1, 1000)]


def test_with_more_threads_a_headline_row_has_a_floor_and_others_no_target():
    assert measure_fakes([], calls=1, threads=1).meets_target is False
    assert measure_fakes([], calls=1, threads=2).target == Target(Peers.BEST, 0.9)
    assert target_at(2, Target(TORCH, 7)) is None


def test_a_headline_row_cannot_drop_a_peer_in_silence():
    with pytest.raises(ValueError, match="paddle must be timed"):
        workload("a", "a", columns=(GRADSMITH, TORCH), target=Target(Peers.BEST, 1))


@pytest.mark.parametrize(("budget", "rounds"), [(0, 3), (21, 5), (1000, 9)])
def test_a_slow_row_stops_early_but_has_its_fewest_rounds(budget, rounds):
    row = measure_fakes([], calls=1, effort=Effort(9, 1, budget, fewest_rounds=3))
    assert [len(each) for each in row.samples.values()] == [rounds, rounds]


def test_the_slow_first_calls_of_a_peer_are_not_timed():
    class Settling(FakeWorker):
        def time(self, workload, calls):
            so_far = sum(count for _, count in self.turns)
            return super().time(workload, calls) * (7 if so_far < 16 else 1)

    add = dataclasses.replace(WORKLOADS["add"], columns=(GRADSMITH, TORCH))
    workers = {GRADSMITH: FakeWorker(0.002, []), TORCH: Settling(0.002, [])}
    (row,) = measure([add], workers, 1, QUICK)
    assert row.samples[TORCH] == [0.002] * QUICK.rounds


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
    assert (long.growth(), long.meets_target) == (12, True)


def test_a_row_without_peers_is_checked_against_its_reference():
    turns = []
    with pytest.raises(BenchError, match=r"(?s)fill-10000: .*gradsmith against numpy"):
        measure_fills(turns, reference=-VALUES)
    assert turns == []
    with pytest.raises(ValueError, match="needs a reference"):
        workload("alone", "alone", columns=(GRADSMITH,))


def measure_memory(monkeypatch, our_loss):
    replies = {GRADSMITH: ["", 109, our_loss], TORCH: ["", 300, 2.5], PADDLE: ["", 100, 2.5]}
    monkeypatch.setattr(probes, "run_once", lambda column, *_, **__: replies[column])
    return probes.measure(probes.PROBES["memory-mlp"], 1, QUICK)[1]


def test_memory_is_held_against_the_smaller_peer_once_the_losses_agree(monkeypatch):
    row = measure_memory(monkeypatch, our_loss=2.5)
    assert (row.ratio(Peers.BEST), row.meets_target) == (100 / 109, True)
    with pytest.raises(BenchError, match="memory-mlp: the results disagree"):
        measure_memory(monkeypatch, our_loss=2.6)


@dataclasses.dataclass
class FakeJob:
    seconds: dict
    second_change: np.ndarray = dataclasses.field(default_factory=VALUES.copy)

    def call(self, ranks, method, case, *_):
        if method == "time":
            return self.seconds[case]
        changes = [VALUES, self.second_change][:ranks]
        return [{"change in the parameters": Result(each)} for each in changes]


SECONDS = {"alone": [4], "together": [4, 5]}


def test_two_ranks_are_as_fast_as_the_slower_of_them():
    _, two = scaling.measure({GRADSMITH: FakeJob(SECONDS), TORCH: FakeJob(SECONDS)}, rounds=2)
    assert (two.throughput(), two.target.ratio, two.meets_target) == (1.6, 1.7, False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(-VALUES, "rank 1 of 2: the results disagree"), (np.nextafter(VALUES, 3), "different param")],
)
def test_ranks_must_agree_with_the_peer_and_exactly_with_each_other(change, cause):
    with pytest.raises(BenchError, match=cause):
        scaling.measure({GRADSMITH: FakeJob(SECONDS, change), TORCH: FakeJob(SECONDS)}, rounds=1)
