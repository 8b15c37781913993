"""Measures peak memory and import time, with a new process for each sample."""

from dataclasses import dataclass

import numpy as np

from ..agreement import Result, check_agreement
from ..definition import WITH_AUTOGRAD, Peers, Target, Unit, target_at
from ..libraries import Column, thread_variables
from ..measure import Effort, in_turn
from ..remote import RETURNS_PAGES, run_once
from ..report import Row


@dataclass(frozen=True)
class Probe:
    name: str
    title: str
    target: Target
    unit: Unit
    rounds: int
    module: str
    """Given the column, the threads and `arguments`, prints a version, a sample and values."""
    arguments: tuple[str, ...] = ()


def _memory(name: str, title: str, task: str) -> Probe:
    within_a_tenth = Target(Peers.BEST, 1 / 1.1)
    # One round does, since the machine's load has no part in it.
    return Probe(name, f"peak memory, {title}", within_a_tenth, Unit.BYTES, 1, "memory", (task,))


MEMORY = [
    _memory("memory-mlp", "training 784-256-128-100-10", "demo_mlp"),
    _memory("memory-cnn", "training the CNN", "cnn"),
    _memory("memory-transformer", "training the transformer", "language_model"),
]
IMPORT = Probe("import", "import", Target(Peers.BEST, 6), Unit.SECONDS, 5, "importing")
PROBES = {each.name: each for each in (*MEMORY, IMPORT)}


def measure(probe: Probe, threads: int, effort: Effort) -> tuple[dict[Column, str], Row]:
    versions, samples = {}, {column: list[float]() for column in WITH_AUTOGRAD}
    module = f"{__package__}.{probe.module}"
    for index in range(min(probe.rounds, effort.rounds)):
        results = {}
        for column in in_turn(WITH_AUTOGRAD, index):
            arguments = column.value, str(threads), *probe.arguments
            returns_pages = column.peer and probe.unit is Unit.BYTES
            environment = thread_variables(threads) | (RETURNS_PAGES if returns_pages else {})
            versions[column], sample, values = run_once(column, module, *arguments, **environment)
            samples[column].append(sample)
            results[column] = {"values": Result(np.array(values))}
        check_agreement(probe.name, results)
    target = target_at(threads, probe.target)
    return versions, Row(probe.name, probe.title, threads, target, samples, unit=probe.unit)
