"""Distributed tensors and their checkpoints, on real ranks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rank_checks import checks_in

import gradsmith as gs
import gradsmith.distributed as dist

HERE = Path(__file__).parent
CHECKS = HERE / "tensor_checks.py"
GENERATED = HERE.parents[2] / "build/generated/test_ops.py"


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("name", checks_in(CHECKS))
def test_on_each_rank(run_checks, count, name):
    run_checks(count, CHECKS, name)


@pytest.mark.skipif(not GENERATED.exists(), reason="it takes its samples from the build")
def test_every_op_gives_the_same_on_sharded_inputs(run_ranks):
    assert run_ranks(2, HERE / "every_op_script.py", GENERATED).stdout.split() == []


def test_the_log_sees_ops_with_and_after_distributed_tensors(run_python):
    result = run_python(
        """
        mesh = gs.distributed.ProcessMesh([0])
        x = gs.distributed.shard_tensor([1.0], mesh, [gs.distributed.Replicate()]).exp()
        del x
        gs.ones([1]).sin()
        """,
        GRADSMITH_LOG="debug",
    )
    assert "exp(x=" in result.stderr and "sin(x=" in result.stderr


@pytest.fixture
def train(run_ranks):
    def run(count, *arguments, check=True):
        script = HERE / "checkpoint_script.py"
        if count > 1:
            return run_ranks(count, script, *arguments, check=check)
        command = [sys.executable, script, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    return run


def assert_same_parameters(first, second):
    lists = (json.loads(each.stdout.splitlines()[0]) for each in (first, second))
    for actual, expected in zip(*lists, strict=True):
        np.testing.assert_allclose(actual, expected, 1e-9)


def test_a_run_goes_on_from_a_checkpoint_on_any_number_of_ranks(train, tmp_path):
    for step, count in enumerate((2, 4, 1, 3)):
        last = train(count, tmp_path / "resumed", 2 * step, 2 * step + 2)
        # The fourth rank has no part of any tensor, and writes no file.
        assert len(os.listdir(tmp_path / "resumed")) == min(count, 3) + 1
    assert_same_parameters(last, train(1, tmp_path / "unbroken", 0, 8))


@pytest.mark.parametrize("failure", ["kill", "full disk"])
def test_a_rank_that_fails_in_a_save_ends_the_job_and_spares_the_checkpoint(
    train, tmp_path, failure
):
    failed = train(2, tmp_path, 0, 3, failure, check=False)
    assert failed.returncode != 0
    assert_same_parameters(train(1, tmp_path, 3, 3), failed)
    assert len(os.listdir(tmp_path)) == 2


def test_a_checkpoint_of_version_1_opens():
    """Two ranks wrote it, with the rows of arange(6).reshape(3, 2) sharded."""
    state = {"net": {"rows": gs.zeros([3, 2]), "whole": gs.zeros([1], "int8")}, "step": None}
    dist.load_state_dict(state, HERE / "version_1")
    assert state["net"]["rows"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert (state["net"]["whole"].item(), state["step"]) == (7, {"epoch": 2})


@pytest.mark.parametrize("order", [1, -1])
def test_a_checkpoint_loads_across_an_inner_data_parallel(tmp_path, order):
    parts = [gs.DataParallel(gs.nn.Linear(2, 2)), gs.nn.Linear(2, 2)]
    source, target = (gs.nn.Sequential(each) for each in parts[::order])
    dist.save_state_dict({"model": source.state_dict()}, tmp_path)
    dist.load_state_dict({"model": target.state_dict()}, tmp_path)
    assert target.parameters()[0].tolist() == source.parameters()[0].tolist()


def test_two_values_for_a_tied_tensor_are_refused(tmp_path):
    dist.save_state_dict({"a": gs.ones([1]), "b": gs.ones([1]), "c": gs.zeros([1])}, tmp_path)
    tied = gs.full([1], 5.0)
    with pytest.raises(ValueError, match="'a' and 'c' are one tied tensor"):
        dist.load_state_dict({"a": tied, "c": tied}, tmp_path)
    assert tied.item() == 5
    dist.load_state_dict({"a": tied, "b": tied}, tmp_path)
    assert tied.item() == 1


@pytest.mark.parametrize("kind", [gs.optimizer.LBFGS, gs.optimizer.Adam])
def test_an_optimizer_with_other_names_or_no_history_resumes_through_none(tmp_path, kind):
    def train(layer, optimizer):
        def closure():
            optimizer.clear_grad()
            (loss := layer(gs.eye(2)).cosh().sum()).backward()
            return loss

        closure()
        optimizer.step(*[closure] * (kind is gs.optimizer.LBFGS))
        return layer.weight.tolist()

    settings = {"max_iter": 3} if kind is gs.optimizer.LBFGS else {}
    layers = gs.nn.Linear(2, 1), gs.nn.Linear(2, 1)
    old, new = (kind(0.1, parameters=each.parameters(), **settings) for each in layers)
    train(layers[0], old)
    dist.save_state_dict({"net": layers[0].state_dict(), "optimizer": old.state_dict()}, tmp_path)
    dist.load_state_dict(state := {"net": layers[1].state_dict(), "optimizer": None}, tmp_path)
    new.set_state_dict(state["optimizer"])
    assert train(layers[1], new) == train(layers[0], old)


@pytest.mark.parametrize(("limit", "reads"), [(1000, 1), (20, 5)])
def test_small_tensors_are_read_together_up_to_a_limit(tmp_path, monkeypatch, limit, reads):
    dist.save_state_dict({i: gs.full([4], float(i)) for i in range(9)}, tmp_path)
    load, files = gs._files.load, []
    monkeypatch.setattr(dist._checkpoint, "_BATCH", limit)
    monkeypatch.setattr(gs._files, "load", lambda x, **how: files.append(x) or load(x, **how))
    dist.load_state_dict(state := {i: gs.zeros([4]) for i in range(9)}, tmp_path)
    assert [each.tolist() for each in state.values()] == [[i] * 4 for i in range(9)]
    assert len(files) == reads + 1  # With the index.


def test_a_load_that_does_not_fit_changes_nothing(tmp_path):
    dist.save_state_dict({"a": gs.ones([2]), "b": {"c": gs.ones([3])}}, tmp_path)
    first = gs.zeros([2])
    for error, text, rest in [
        (KeyError, "has no 'b.d'", {"d": gs.zeros([3])}),
        (ValueError, r"'b.c' has shape \[4\], got \[3\]", {"c": gs.zeros([4])}),
        (ValueError, "overlaps itself.*'b.c'", {"c": gs.zeros([1]).expand([3])}),
        (TypeError, "'b.c' is int64, got float32", {"c": gs.zeros([3], "int64")}),
    ]:
        with pytest.raises(error, match=text):
            dist.load_state_dict({"a": first, "b": rest}, tmp_path)
    with pytest.raises(TypeError, match="cannot be stored"):
        dist.save_state_dict({"a": gs.zeros([2]), "b": print}, tmp_path)
    (shards,) = tmp_path.glob("shards-*")
    good = shards.read_bytes()
    shards.write_bytes(good[:-1] + b"\1")
    with pytest.raises(ValueError, match=shards.name):
        dist.load_state_dict({"a": first, "b": {"c": gs.zeros([3])}}, tmp_path)
    assert first.tolist() == [0, 0]
    shards.write_bytes(good)
    dist.load_state_dict({"a": first}, tmp_path)
    assert first.tolist() == [1, 1]
