"""DataParallel on real ranks, and what becomes of a job when one of them fails."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from rank_checks import checks_in

import gradsmith as gs

CHECKS = Path(__file__).with_name("parallel_checks.py")
EXAMPLE = Path(__file__).parents[3] / "examples/distributed/train.py"

FAILING_JOB = """
import os, signal, sys

folder, failure = sys.argv[1:]
layer = gs.nn.Linear(1, 1, bias_attr=gs.nn.initializer.Constant(0))
model, optimizer = gs.DataParallel(layer), gs.optimizer.SGD(1.0, layer.parameters())
for step in range(10):
    x = gs.ones([1])
    x.stop_gradient = False
    x = x * 1
    x.register_hook(lambda _: dist.barrier() and None)
    if step == 3 and dist.get_rank() == 1:
        exec(failure)
    (model(x).sum() * (1 + dist.get_rank())).backward()
    optimizer.step()
    optimizer.clear_grad()
    dist.save_state_dict(model.state_dict(), folder)
"""


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("name", checks_in(CHECKS))
def test_on_each_rank(run_checks, count, name):
    run_checks(count, CHECKS, name)


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        ("raise KeyError('lost')", "KeyError: 'lost'"),
        ("layer.bias.register_hook(lambda _: 1 / 0)", "ZeroDivisionError"),
        # As an exception does that comes to a `finally` with a save in it.
        (
            "dist._world.started().timeout = 0.1; dist.save_state_dict({}, folder)",
            "rank 1 has waited 0.1 s in save_state_dict for rank 0",
        ),
        ("sys.exit(0)", "rank 1 has exited"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "Killed"),
    ],
)
def test_a_failure_on_one_rank_ends_the_job_and_the_last_checkpoint_loads(
    run_ranks, tmp_path, failure, said
):
    job = run_ranks(2, FAILING_JOB, tmp_path, failure, check=False)
    assert job.returncode != 0 and said in job.stdout + job.stderr
    layer = gs.nn.Linear(1, 1)
    gs.distributed.load_state_dict(layer.state_dict(), tmp_path)
    assert layer.bias.item() == -3 * 1.5


def test_the_example_learns_and_resumes_on_another_number_of_ranks(run_ranks, tmp_path):
    def losses(count, folder, epochs):
        lines = run_ranks(count, EXAMPLE, tmp_path / folder, "--epochs", epochs).stdout.splitlines()
        return [float(line.split()[-1]) for line in lines]

    alone = losses(1, "alone", 8)
    np.testing.assert_allclose(losses(2, "both", 4) + losses(3, "both", 8), alone, 1e-2)
    assert alone[-1] < alone[0] / 3


def test_a_wait_for_a_rank_that_is_stuck_times_out_and_no_call_follows(run_ranks):
    code = """
    import time

    dist.ParallelEnv().device_id  # Starts MPI.
    if dist.get_rank() == 1:
        time.sleep(1000)
    try:
        dist.barrier()
    except RuntimeError as error:
        print(error, flush=True)
    dist.all_reduce(gs.ones([1]))
    """
    job = run_ranks(2, code, check=False, GRADSMITH_TIMEOUT="0.1")
    wait = "rank 0 has waited 0.1 s in barrier for rank 1"
    assert job.returncode != 0
    assert f"barrier: timed out: {wait}" in job.stdout and "GRADSMITH_TIMEOUT" in job.stdout
    assert f"all_reduce: the job cannot go on, because {wait}" in job.stderr


def test_a_groups_timeout_replaces_that_of_the_job(run_ranks):
    code = """
    import datetime, time

    patient = dist.new_group(timeout=float("inf"))
    hasty = dist.new_group(timeout=datetime.timedelta(milliseconds=50))
    model = gs.DataParallel(gs.nn.Linear(1, 1), group=patient)
    dist._world.started().timeout = 0.001
    x = gs.ones([1])
    for call in (
        lambda: dist.barrier(patient),
        lambda: (dist.send if dist.get_rank() else dist.recv)(x, 1 - dist.get_rank(), patient),
        lambda: model(x).sum().backward(),
    ):
        time.sleep(0.1 * dist.get_rank())
        call()
    time.sleep(1000 * dist.get_rank())
    dist.all_reduce(x, group=hasty)
    """
    job = run_ranks(2, code, check=False)
    assert job.returncode != 0
    assert "rank 0 has waited 0.05 s in all_reduce for rank 1" in job.stderr
    assert "raise the 'timeout' of new_group" in job.stderr


@pytest.mark.parametrize(
    ("timeout", "error"), [(0, ValueError), (timedelta(seconds=-1), ValueError), ("1", TypeError)]
)
def test_a_groups_timeout_must_be_a_positive_time(timeout, error):
    with pytest.raises(error, match="new_group: 'timeout' must be"):
        gs.distributed.new_group(timeout=timeout)


@pytest.mark.parametrize("setting", ["0", "nan", "soon"])
def test_a_timeout_must_be_a_positive_number(monkeypatch, setting):
    monkeypatch.setenv("GRADSMITH_TIMEOUT", setting)
    with pytest.raises(ValueError, match=f"barrier: GRADSMITH_TIMEOUT must be .* got '{setting}'"):
        gs.distributed._world._read_timeout("barrier")


def test_a_rank_that_never_starts_mpi_ends_the_job(run_ranks):
    code = "dist.get_rank() or dist.init_parallel_env()"
    assert run_ranks(2, code, check=False, GRADSMITH_INIT_TIMEOUT="1").returncode != 0
