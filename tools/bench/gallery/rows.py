"""The timed rows: each op forward and backward, and two of them at the second order."""

import importlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import Case, Mean, Random, Target, Workload, workload
from ..libraries import Column, Library
from .inputs import OPS, Op

REGISTRY = Path(__file__).resolve().parents[3] / "examples" / "gallery" / "ops.yaml"
EAGER = (Column.GRADSMITH, Column.TORCH)
COLUMNS = (*EAGER, Column.TORCH_COMPILE)


@cache
def _gallery(gs: ModuleType) -> Any:
    return gs.load_ops(REGISTRY)


def _function(library: Library, name: str) -> Any:
    if library.column is Column.GRADSMITH:
        return getattr(_gallery(library.module), name)
    formulas = importlib.import_module(f"{__package__}.in_torch")
    return (formulas.compiled if library.column is Column.TORCH_COMPILE else formulas.eager)(name)


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def case_of(op: Op, library: Library, random: Random, order: int = 1, function: Any = None) -> Case:
    """Computes the results, and the gradients of the given order, from random seed gradients."""
    function, grad = function or _function(library, op.name), library.grad
    inputs, leaves = [], []
    for position, array in enumerate(op.draw(random, *op.sizes)):
        is_float = array.dtype.kind == "f"
        is_leaf = is_float and position not in op.constants
        inputs.append(library.tensor(array.astype(np.float32) if is_float else array, grad=is_leaf))
        leaves += inputs[-1:] if is_leaf else []

    def seeds_like(shapes: Sequence[Sequence[int]]) -> list[Any]:
        return [library.tensor(random.standard_normal(s).astype(np.float32)) for s in shapes]

    seeds = seeds_like(op.seed_shapes(*op.sizes)) if leaves else []
    directions = seeds_like([each.shape for each in leaves]) if order == 2 else []

    def run() -> list[Any]:
        outputs = _listed(function(*inputs))
        gradients = grad(outputs, leaves, seeds, create_graph=order == 2) if leaves else []
        return [*outputs, *gradients, *(grad(gradients, leaves, directions) if directions else [])]

    def results(evaluate: Callable[[], Any]) -> Results:
        # NumPy has no float8.
        tensors = [each.float() for each in evaluate()]
        return {
            f"tensor {i}": Result(library.array(t), op.tolerance) for i, t in enumerate(tensors)
        }

    return Case("run()", {"run": run}, results)


def title_of(op: Op) -> str:
    return f"{op.name}, {' x '.join(map(str, op.sizes))}"


def _first_order(op: Op) -> Workload:
    return workload(op.name, title_of(op), columns=COLUMNS)(lambda *given: case_of(op, *given))


def _second_order(op: Op) -> Workload:
    # torch.compile has no second derivatives.
    name, title = f"second-{op.name}", f"{title_of(op)}, second order"
    row = workload(name, title, columns=EAGER, target=Target(Column.TORCH, 1))
    return row(lambda library, random: case_of(op, library, random, order=2))


FIRST_ORDER = [_first_order(op) for op in OPS.values()]
SECOND_ORDER = [_second_order(OPS[name]) for name in ("splat_covariance", "lorenz_rk4")]
WORKLOADS = {each.name: each for each in (*FIRST_ORDER, *SECOND_ORDER)}
MEANS = [
    Mean(f"the gallery's {len(OPS)} fused ops", tuple(OPS), target, floor=0.9)
    for target in (Target(Column.TORCH, 5), Target(Column.TORCH_COMPILE, 1.5))
]
