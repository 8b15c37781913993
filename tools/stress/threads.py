"""Eight threads train at once, and must get what one thread gets."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import gradsmith as gs
from gradsmith import nn

from .gauges import Finding

THREADS = 8
# From 65,536 elements a kernel lets go of the GIL, which the first weight's all do.
_WIDTH = 256


def _at_once(jobs: list[Callable[[], Any]]) -> list[Any]:
    barrier, interval = threading.Barrier(len(jobs)), sys.getswitchinterval()

    def run(job: Callable[[], Any]) -> Any:
        barrier.wait()
        return job()

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return list(pool.map(run, jobs))
    finally:
        sys.setswitchinterval(interval)


def _training(number: int, steps: int) -> Callable[[], bytes]:
    """Every second one is in mixed precision, which must not reach the other threads."""
    gs.seed(number)
    net = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 4))
    adam = gs.optimizer.Adam(1e-3, parameters=net.parameters())
    x, labels = gs.randn([16, _WIDTH]), gs.arange(16) % 4

    def train() -> bytes:
        for _ in range(steps):
            with gs.amp.auto_cast(enable=number % 2 == 1, dtype="bfloat16"):
                loss = nn.functional.cross_entropy(net(x), labels)
            loss.backward()
            adam.step()
            adam.clear_grad()
        return b"".join(each.numpy().tobytes() for each in net.parameters())

    return train


def _separate_models(steps: int) -> Finding:
    alone = [_training(number, steps)() for number in range(THREADS)]
    together = _at_once([_training(number, steps) for number in range(THREADS)])
    same = sum(a == b for a, b in zip(alone, together, strict=True))
    subject = f"{THREADS} threads, own models, {steps:,} steps"
    return Finding(subject, f"{same} equal one thread's bit for bit", same == THREADS)


def _shared_parameters(steps: int) -> Finding:
    """The gradients are small integers, so their sums are exact in any order."""
    linear, table = nn.Linear(_WIDTH, _WIDTH), nn.Embedding(THREADS, _WIDTH)

    def accumulate(number: int) -> None:
        x, row = gs.full([2, _WIDTH], number + 1.0), gs.to_tensor([number, 0])
        for _ in range(steps):
            (linear(x).sum() + table(row).sum() + linear.weight[number].sum()).backward()

    _at_once([partial(accumulate, number) for number in range(THREADS)])
    own_row = np.arange(_WIDTH)[:, None] < THREADS
    first_row = np.arange(THREADS)[:, None] == 0
    weight = THREADS * (THREADS + 1) + own_row
    expected: list[Any] = [weight, 2 * THREADS, 1 + THREADS * first_row]
    pairs = zip([*linear.parameters(), table.weight], expected, strict=True)
    wrong = sum(int(np.count_nonzero(x.gradient() != steps * each)) for x, each in pairs)
    subject = f"{THREADS} threads, shared parameters, {steps:,} passes"
    return Finding(subject, f"{wrong} elements of the gradients are wrong", wrong == 0)


def check(steps: int = 2000) -> Iterator[Finding]:
    yield _separate_models(steps)
    yield _shared_parameters(steps)
