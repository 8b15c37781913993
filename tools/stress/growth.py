"""Time and memory at some size and at ten times that, each in a fresh process."""

from __future__ import annotations

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import NamedTuple

import gradsmith as gs
from codegen.driver import compile_registry, load_library
from codegen.front.natives import Natives
from codegen.render import render

from .gauges import MIB, Finding, peak_bytes, reset_peak, resident_bytes

ROOT = Path(__file__).parents[2]
# Quadratic growth gives 100. Caches alone can add half to the 10 of linear growth.
_MOST_GROWTH = 20
_REPEATS = 3

# Takes a size and a folder, and prepares the work to be measured.
Workload = Callable[[int, Path], Callable[[], object]]


def _graph(
    step: Callable[[gs.Tensor], gs.Tensor], depth: int, folder: Path
) -> Callable[[], object]:
    def run() -> None:
        h = gs.to_tensor([1.0] * 8, stop_gradient=False) * 1
        for _ in range(depth):
            h = step(h)
        h.backward()

    return run


def _write_through_view(h: gs.Tensor) -> gs.Tensor:
    h[1:] += h[:-1].tanh()
    return h


def _program(depth: int, folder: Path) -> Callable[[], object]:
    def chain(x: gs.Tensor) -> gs.Tensor:
        for _ in range(depth):
            x = x.tanh()
        return x

    def run() -> None:
        gs.jit.save(chain, folder / "chain", [gs.ones([8])])
        gs.jit.load(folder / "chain")(gs.ones([8]))

    return run


def _registry(count: int, folder: Path) -> Callable[[], object]:
    """The library's own formulas, over and over under new names."""
    library = load_library(ROOT / "ops.yaml")
    entries = [op.entry for op in library.ops.values()]
    formulas = [x for x in entries if x.body.value in ("elementwise", "rowwise", "composite")]
    written = [x for x in formulas if x.body_text.value.strip() != "builtin"][: 3 * 100 : 3]
    texts = [x.yaml.partition("---\n")[0] for x in written]  # The entry's helpers follow it.
    with (path := folder / "ops.yaml").open("w") as file:
        for index in range(count):
            text = re.sub(r"^- op: \w+", f"- op: op{index}", texts[index % len(texts)])
            file.write(re.sub(r"(?m)^  (python|aliases|called_from|multi_tensor):.*\n", "", text))
    return lambda: render(compile_registry(path, "user", library, Natives()), shards=16)


def _checkpoint(name: str, count: int, elements: int, folder: Path) -> Callable[[], object]:
    state = {f"layer{index}.weight": gs.ones([elements]) for index in range(count)}

    def run() -> object:
        gs.save(state, folder / name)
        return gs.load(folder / name)

    gs.save(gs.ones([1]), folder / name)  # The readers and writers are imported on first use.
    gs.load(folder / name)
    return run


WORKLOADS: dict[str, tuple[Workload, int]] = {
    "graph depth": (partial(_graph, lambda h: h.tanh() + h), 100_000),
    "graph depth, writes through views": (partial(_graph, _write_through_view), 100_000),
    "ops of a saved program": (_program, 5_000),
    "entries of a registry": (_registry, 300),
    "MiB of a checkpoint": (lambda n, at: _checkpoint("a.safetensors", 4, n << 16, at), 200),
    "MiB of a .pdparams": (lambda n, at: _checkpoint("a.pdparams", 4, n << 16, at), 200),
    "tensors of a checkpoint": (lambda n, at: _checkpoint("a.safetensors", n, 4, at), 5_000),
    "tensors of a .pdparams": (lambda n, at: _checkpoint("a.pdparams", n, 4, at), 5_000),
}


class _Cost(NamedTuple):
    seconds: float  # Of the processor, which a disk or a busy machine sways less than the clock.
    user_seconds: float  # The part of them outside the kernel.
    memory: float  # The peak of added bytes.


def _measure(name: str, size: int) -> _Cost:
    gs.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        run = WORKLOADS[name][0](size, Path(folder))
        reset_peak()
        memory, start, user = resident_bytes(), time.process_time(), getrusage(RUSAGE_SELF).ru_utime
        run()
        user = getrusage(RUSAGE_SELF).ru_utime - user
        return _Cost(time.process_time() - start, user, peak_bytes() - memory)


def _least(name: str, size: int) -> _Cost:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = pool.map(_measure, [name] * _REPEATS, [size] * _REPEATS)
        return _Cost(*map(min, zip(*costs, strict=True)))


def check() -> Iterator[Finding]:
    for name, (_, size) in WORKLOADS.items():
        small, large = _least(name, size), _least(name, 10 * size)
        ratios = large.seconds / small.seconds, large.memory / small.memory
        yield Finding(
            f"{name}, {size:,} to {10 * size:,}",
            f"{small.seconds:.2f} s x {ratios[0]:.1f} "
            f"(user {small.user_seconds:.2f} to {large.user_seconds:.2f} s), "
            f"{small.memory / MIB:.0f} MiB x {ratios[1]:.1f}",
            max(ratios) <= _MOST_GROWTH,
        )
