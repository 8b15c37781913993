"""The gallery's ops inside PyTorch and inside JAX, beside those frameworks' own formulas.

In these rows the column `gradsmith` is our op on that framework's tensors, with its autograd.
"""

import importlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import Case, Mean, Random, Target, Workload, workload
from ..libraries import Column, Library
from . import rows
from .inputs import OPS as OPS
from .inputs import Op

SWIGLU = Path(__file__).resolve().parents[3] / "examples" / "llama_in_torch" / "ops.yaml"
# By the first word of a row's name, the worker that stands in the column `gradsmith`.
OURS = {"torch": Column.TORCH_OURS, "jax": Column.TORCH_JAX_OURS}


@cache
def _loaded(registry: Path, framework: str) -> Any:
    only = tuple(OPS) if registry == rows.REGISTRY else None
    return importlib.import_module("gradsmith").load_ops(registry, framework=framework, only=only)


def _in_torch(op: Op) -> Workload:
    def build(library: Library, random: Random) -> Case:
        is_ours = library.column is Column.TORCH_OURS
        function = getattr(_loaded(rows.REGISTRY, "torch"), op.name) if is_ours else None
        return rows.case_of(op, library, random, function=function)

    return workload(f"torch-{op.name}", f"{rows.title_of(op)}, in PyTorch", columns=rows.COLUMNS)(
        build
    )


def _swiglu(size: int, least: float) -> Workload:
    def build(library: Library, random: Random) -> Case:
        silu = library.module.nn.functional.silu
        is_ours = library.column is Column.TORCH_OURS
        function = _loaded(SWIGLU, "torch").swiglu if is_ours else lambda gate, up: silu(gate) * up
        op = Op("swiglu", (size,), lambda random, n: list(random.standard_normal((2, n))))
        return rows.case_of(op, library, random, function=function)

    title, target = f"SwiGLU on {size:,} elements, in PyTorch", Target(Column.TORCH, least)
    return workload(f"torch-swiglu-{size}", title, columns=rows.EAGER, target=target)(build)


def _in_jax(op: Op) -> Workload:
    def build(library: Library, random: Random) -> Case:
        formulas = importlib.import_module(f"{__package__}.in_jax")
        is_ours = library.column is Column.TORCH_JAX_OURS
        function = getattr(_loaded(rows.REGISTRY, "jax") if is_ours else formulas, op.name)
        arrays = op.draw(random, *op.sizes)
        leaves = [i for i, a in enumerate(arrays) if a.dtype.kind == "f" and i not in op.constants]
        seeds = [random.standard_normal(s) for s in op.seed_shapes(*op.sizes)] if leaves else []
        jax, step = formulas.jax, formulas.with_gradients(function, leaves)
        given = jax.tree.map(jax.numpy.asarray, (arrays, seeds))

        def results(evaluate: Callable[[], Any]) -> Results:
            found = enumerate(evaluate())
            return {f"array {i}": Result(np.array(a, np.float32), op.tolerance) for i, a in found}

        return Case("run()", {"run": lambda: jax.block_until_ready(step(*given))}, results)

    columns = (Column.GRADSMITH, Column.TORCH_JAX)
    return workload(f"jax-{op.name}", f"{rows.title_of(op)}, in JAX", columns=columns)(build)


SMALL = [_swiglu(8, 0.5), *(_swiglu(size, 1) for size in (2**14, 2**16, 2**20))]
WORKLOADS = {
    each.name: each for each in (*map(_in_torch, OPS.values()), *SMALL, *map(_in_jax, OPS.values()))
}
MEANS = [
    Mean(f"the gallery's {len(OPS)} fused ops in PyTorch", tuple(f"torch-{n}" for n in OPS), target)
    for target in (Target(Column.TORCH, 4), Target(Column.TORCH_COMPILE, 1.3))
]
