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
    texts = [x.yaml for x in formulas if x.body_text.value.strip() != "builtin"][: 3 * 100 : 3]
    with (path := folder / "ops.yaml").open("w") as file:
        for index in range(count):
            text = re.sub(r"^- op: \w+", f"- op: op{index}", texts[index % len(texts)])
            file.write(re.sub(r"(?m)^  (python|aliases):.*\n", "", text))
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


def _measure(name: str, size: int) -> tuple[float, int]:
    """Processor time, which a disk or a busy machine sways less, and the peak of added memory."""
    gs.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        run = WORKLOADS[name][0](size, Path(folder))
        reset_peak()
        memory, start = resident_bytes(), time.process_time()
        run()
        return time.process_time() - start, peak_bytes() - memory


def _least(name: str, size: int) -> tuple[float, int]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        times, peaks = zip(*pool.map(_measure, [name] * _REPEATS, [size] * _REPEATS), strict=True)
    return min(times), min(peaks)


def check() -> Iterator[Finding]:
    for name, (_, size) in WORKLOADS.items():
        (seconds, memory), (more_seconds, more_memory) = _least(name, size), _least(name, 10 * size)
        ratios = more_seconds / seconds, more_memory / memory
        yield Finding(
            f"{name}, {size:,} to {10 * size:,}",
            f"{seconds:.2f} s x {ratios[0]:.1f}, {memory / MIB:.0f} MiB x {ratios[1]:.1f}",
            max(ratios) <= _MOST_GROWTH,
        )
