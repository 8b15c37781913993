"""Worker processes: their random numbers, their failures and their end."""

import copy
import gc
import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from devices import ON_GPU

import gradsmith as gs
from gradsmith import io

PATIENCE = 60  # Only so that a deadlock ends.


class Calls(io.Dataset):
    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


def loader_of(function, length=8, **settings):
    settings = {"batch_size": None, "num_workers": 2, "timeout": PATIENCE} | settings
    return io.DataLoader(Calls(function, length), **settings)


def block(*_):
    threading.Event().wait()


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


def test_order_holds_when_a_later_batch_is_ready_first():
    ready = multiprocessing.get_context("fork").Event()

    def sample(index):
        if index == 0:
            assert ready.wait(PATIENCE)
        if index == 3:
            ready.set()
        return index

    assert list(loader_of(sample)) == list(range(8))


def test_workers_read_only_so_far_ahead():
    indices = iter(range(1000))
    loader = io.DataLoader(
        range(1000), batch_sampler=([i] for i in indices), num_workers=2, prefetch_factor=3
    )
    next(iter(loader))
    assert next(indices) == 1 + 2 * 3


def test_large_requests_and_large_batches_do_not_block_each_other():
    requests = [[bytes(1 << 20)]] * 6
    loader = io.DataLoader(Calls(bytes), batch_sampler=requests, num_workers=1, timeout=PATIENCE)
    assert list(loader) == requests


def test_a_worker_knows_itself_and_uses_one_cpu_thread():
    def start(worker):
        io.get_worker_info().dataset.length = 10 + worker

    def sample(_):
        info = io.get_worker_info()
        return info.id, info.num_workers, info.dataset.length, gs.get_device(), gs.get_num_threads()

    seen = list(loader_of(sample, 2, worker_init_fn=start))
    assert seen == [[0, 2, 10, "cpu", 1], [1, 2, 11, "cpu", 1]] and io.get_worker_info() is None


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
def test_a_sample_on_a_gpu_is_refused():
    with pytest.raises(RuntimeError, match="a worker can't use a GPU"):
        list(io.DataLoader(io.TensorDataset([gs.ones([4])]), num_workers=1))


def test_random_streams_are_distinct_and_follow_the_seed():
    def sample(_):
        return gs.rand([], "float64").item(), np.random.rand(), random.random()

    def run(seed, **settings):
        gs.seed(seed)
        loader = loader_of(sample, 4, **settings)
        return [number for _ in range(2) for batch in loader for number in batch]

    numbers = run(1)
    assert numbers == run(1) == run(1, persistent_workers=True)
    assert len({*numbers, *run(2)}) == 2 * 2 * 4 * 3


def test_an_exception_arrives_in_its_turn_with_its_traceback():
    def fails_at_three(index):
        return {0: 0, 1: 1, 2: 2}[index]

    batches = iter(loader_of(fails_at_three))
    assert [next(batches) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(KeyError) as caught:
        next(batches)
    assert caught.value.args == (3,)
    assert "worker 1" in (note := caught.value.__notes__[0]) and "in fails_at_three" in note


def test_failures_that_are_hard_to_send_still_arrive():
    class LocalError(Exception):
        pass

    def fail(_):
        raise LocalError("unlucky")

    with pytest.raises(RuntimeError, match="LocalError: unlucky"):
        list(loader_of(fail))
    with pytest.raises(RuntimeError, match="LocalError: unlucky"):
        list(loader_of(int, worker_init_fn=fail))
    with pytest.raises(TypeError, match="pickle"):
        list(loader_of(lambda _: threading.Lock()))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stray_stop_iteration_does_not_end_the_epoch_quietly(workers):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(loader_of(lambda _: next(iter(())), num_workers=workers))


@pytest.mark.parametrize(
    ("end", "message"),
    [(lambda: signal.raise_signal(signal.SIGKILL), "signal 9"), (lambda: sys.exit(3), "status 3")],
)
def test_the_death_of_a_worker_is_an_error(end, message):
    with pytest.raises(RuntimeError, match=f"worker 1 .*{message}"):
        list(loader_of(lambda index: end() if index == 3 else index))


def test_a_worker_killed_while_it_sends_is_an_error():
    batches = iter(loader_of(lambda _: (os.getpid(), bytes(1 << 22)), num_workers=1))
    os.kill(next(batches)[0], signal.SIGKILL)
    with pytest.raises(RuntimeError, match="signal 9"):
        list(batches)


@pytest.mark.parametrize("hang", [block, lambda _: signal.raise_signal(signal.SIGSTOP)])
def test_a_timeout_ends_the_wait_and_the_workers(hang):
    with pytest.raises(TimeoutError, match=r"worker 0 .* 0\.05 s"):
        list(loader_of(hang, timeout=0.05))


def test_a_break_ends_the_workers():
    loader = loader_of(lambda _: os.getpid(), 100)
    for pid in loader:  # noqa: B007
        break
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_persistent_workers_start_each_epoch_afresh():
    loader = loader_of(lambda index: (index, os.getpid()), persistent_workers=True)
    first = list(loader)
    next(iter(loader))
    assert list(loader) == first and [index for index, _ in first] == list(range(8))
    assert [(a[0], b[0]) for a, b in zip(loader, loader, strict=True)] == [(i, i) for i in range(8)]


def test_a_copy_has_workers_of_its_own():
    loader = loader_of(lambda _: os.getpid(), persistent_workers=True)
    workers = set(loader)
    assert workers.isdisjoint(copy.deepcopy(loader)) and set(loader) == workers


def test_an_epoch_has_the_loaders_length():
    epoch = loader_of(abs)()
    assert len(epoch) == 8 and list(epoch) == list(range(8))


def test_persistent_workers_are_replaced_after_a_death():
    loader = loader_of(lambda _: os.getpid(), persistent_workers=True)
    os.kill(max(loader), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="signal 9"):
        list(loader)
    assert len(list(loader)) == 8


def two_batches_and_an_error():
    yield from ([0], [1])
    raise KeyError("no more")


class Failing(io.IterableDataset):
    def __iter__(self):
        return two_batches_and_an_error()


@pytest.mark.parametrize("failing", ["sampler", "stream", "worker"])
def test_an_error_does_not_keep_a_dropped_loaders_workers_until_a_collection(failing):
    def fail_and_drop():
        settings = {"num_workers": 2, "persistent_workers": True, "timeout": PATIENCE}
        if failing == "stream":
            loader = io.DataLoader(Failing(), **settings)
        else:
            sampler = two_batches_and_an_error() if failing == "sampler" else [[0], [1]]
            data = Calls(lambda index: os._exit(1) if index and failing == "worker" else index)
            loader = io.DataLoader(data, batch_sampler=sampler, **settings)
        with pytest.raises((KeyError, RuntimeError)):
            list(loader)
        if failing != "sampler":
            next(iter(loader))

    gc.disable()
    try:
        before = set(multiprocessing.active_children())
        fail_and_drop()
        assert set(multiprocessing.active_children()) <= before
    finally:
        gc.enable()


@pytest.mark.parametrize("end", ["signal.raise_signal(signal.SIGKILL)", "pass"])
def test_busy_workers_end_with_their_parent(end):
    code = f"""if True:
        import signal, threading, gradsmith.io
        hang = lambda batch: batch[0] and threading.Event().wait({2 * PATIENCE})
        loaders = [gradsmith.io.DataLoader(range(9), collate_fn=hang, num_workers=2)()]
        loaders.append(gradsmith.io.DataLoader(range(9), collate_fn=hang, num_workers=1)())
        print([next(each) for each in loaders], flush=True)
        {end}
    """
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, bufsize=0
    ) as parent:
        assert parent.stdout.readline() == b"[0, 0]\n"
        # The workers share the pipe, which ends when the last of them does.
        assert select.select([parent.stdout], [], [], PATIENCE)[0] and not parent.stdout.read()
