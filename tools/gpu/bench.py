"""Times the GPU beside PyTorch, after checking that the two agree. A missed target is no failure.

On the emulation it only rehearses: on small tensors, against PyTorch's CPU, and with no figures.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import gradsmith as gs
from tools.bench.agreement import Result, check_agreement
from tools.bench.definition import Random
from tools.bench.libraries import Column, Library
from tools.bench.workloads.training import Trainer

ROUNDS, SECONDS_PER_TURN = 7, 0.03
BANDWIDTH_TARGET, MATMUL_TARGET, STEP_TARGET = 0.85, 0.95, 2.0
# Each expression, with how many whole tensors it reads and writes. `x` and `y` are matrices.
STREAMS = {
    "x + y": 3,
    "x * row": 2,
    "functional.gelu(x)": 2,
    "x.sum()": 1,
    "x.sum(1)": 1,
    "x.sum(0)": 1,
    "x.amax(1)": 1,
    "functional.softmax(x, 1)": 2,
}
MODELS = {(16, 64, 64, 10): 32, (784, 256, 128, 100, 10): 128}


@dataclass(frozen=True)
class Side:
    """One library, and how it waits for the GPU."""

    library: Library
    wait: Callable[[], None]


@dataclass(frozen=True)
class Turn:
    call: Callable[[], object]
    wait: Callable[[], None]
    reset: Callable[[], None] = lambda: None

    def seconds(self, calls: int) -> float:
        self.reset()
        self.call()
        self.wait()
        began = time.perf_counter()
        for _ in range(calls):
            self.call()
        self.wait()
        return (time.perf_counter() - began) / calls


class Benchmark:
    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.name = gs.device.cuda.get_device_name(0)
        self.rehearses = "emulation" in self.name
        self.torch_device = "cpu" if self.rehearses else "cuda"
        gs.set_device("gpu:0")
        wait = (lambda: None) if self.rehearses else self.torch.cuda.synchronize
        self.ours = Side(Library(Column.GRADSMITH, gs, gs.__version__), gs.device.synchronize)
        self.theirs = Side(Library(Column.TORCH, self.torch, self.torch.__version__), wait)

    def medians(self, *turns: Turn, calls: int | None = None) -> list[float]:
        """The turns alternate, so that a change of clock speed hits all alike."""
        if self.rehearses:
            return [turn.seconds(1) for turn in turns]
        counts = [calls or max(int(SECONDS_PER_TURN / turn.seconds(3)), 3) for turn in turns]
        rounds = [
            [turn.seconds(count) for turn, count in zip(turns, counts, strict=True)]
            for _ in range(ROUNDS)
        ]
        return [statistics.median(column) for column in zip(*rounds, strict=True)]

    def turns(self, expression: str, arrays: Mapping[str, Any], dtype: str) -> tuple[Turn, Turn]:
        torch_dtype = getattr(self.torch, dtype)
        ours = {name: gs.to_tensor(array).astype(dtype) for name, array in arrays.items()}
        theirs = {
            name: self.torch.from_numpy(array).to(self.torch_device).to(torch_dtype)
            for name, array in arrays.items()
        }
        own = eval(f"lambda: {expression}", {**ours, "functional": gs.nn.functional})
        other = eval(f"lambda: {expression}", {**theirs, "functional": self.torch.nn.functional})
        tolerance = 1e-4 if dtype == "float32" else 2e-2
        # A sample of the elements, since all of them would take longer than the timing.
        samples = {
            Column.GRADSMITH: own().reshape([-1])[::1009].astype("float32").numpy(),
            Column.TORCH: other().reshape([-1])[::1009].float().cpu().numpy(),
        }
        check_agreement(
            expression,
            {column: {"result": Result(each, tolerance)} for column, each in samples.items()},
        )
        return Turn(own, self.ours.wait), Turn(other, self.theirs.wait)

    def streams(self) -> Iterator[tuple[str, str, float, float]]:
        """Each tensor is over ten times a GPU's cache. The copy is PyTorch's."""
        rows, columns = (16, 64) if self.rehearses else (1 << 16, 1 << 12)
        x = np.random.default_rng(0).random((rows, columns), np.float32)
        source = self.torch.zeros(x.shape, device=self.torch_device)
        copy = Turn(partial(self.torch.empty_like(source).copy_, source), self.theirs.wait)
        for dtype, size in (("float32", 4), ("bfloat16", 2)):
            for expression, tensors in STREAMS.items():
                arrays = {"x": x, "row": x[0]} | ({"y": x} if "y" in expression else {})
                ours, theirs, copied = self.medians(*self.turns(expression, arrays, dtype), copy)
                speed, ceiling = tensors * x.size * size / ours, 2 * x.nbytes / copied
                figures = f"{speed / 1e9:.0f} GB/s; the copy {ceiling / 1e9:.0f}; "
                figures += f"PyTorch {speed * ours / theirs / 1e9:.0f}"
                yield f"{expression}, {dtype}", figures, speed / ceiling, BANDWIDTH_TARGET

    def products(self) -> Iterator[tuple[str, str, float, float]]:
        for dtype, full_size in (("float32", 4096), ("float16", 8192), ("bfloat16", 8192)):
            size = 32 if self.rehearses else full_size
            x, y = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
            ours, theirs = self.medians(*self.turns("x @ y", {"x": x, "y": y}, dtype))
            work = 2 * size**3 / 1e12
            figures = f"{work / ours:.0f} TFLOP/s; PyTorch {work / theirs:.0f}"
            yield f"matmul {size}, {dtype}", figures, theirs / ours, MATMUL_TARGET

    def steps(self) -> Iterator[tuple[str, str, float, float]]:
        for widths, batch_size in MODELS.items():
            turns, results = [], {}
            for side in (self.ours, self.theirs):
                # Only while it is made: within this scope every call of PyTorch is slower.
                with self.torch.device(self.torch_device):
                    trainer = Trainer(side.library, Random(0), widths, batch_size)
                results[side.library.column] = trainer.results(trainer.step)
                turns.append(Turn(trainer.step, side.wait, trainer.reset))
            title = f"step of {'-'.join(map(str, widths))}, batch {batch_size}"
            check_agreement(title, results)
            ours, theirs = self.medians(*turns, calls=100)
            figures = f"{ours * 1e6:.0f} us; PyTorch {theirs * 1e6:.0f}, with fused Adam"
            yield title, figures, theirs / ours, STEP_TARGET


def main() -> None:
    try:
        benchmark = Benchmark()
    except ModuleNotFoundError as error:
        sys.exit(f"the benchmark needs PyTorch: {error}")
    print(f"on {benchmark.name}, beside PyTorch {benchmark.theirs.library.version}")
    for rows in (benchmark.streams, benchmark.products, benchmark.steps):
        for title, figures, ratio, target in rows():
            verdict = f"{ratio:.2f}, target {target:g}: {'met' if ratio >= target else 'MISSED'}"
            print(
                f"{title}: the results agree"
                if benchmark.rehearses
                else f"{title:40} {verdict:28} {figures}"
            )


if __name__ == "__main__":
    main()
