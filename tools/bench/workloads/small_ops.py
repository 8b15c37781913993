"""Ops on eight floats, where all of the time is the library's overhead."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import WITH_NUMPY, Case, Peers, Random, Target, workload
from ..libraries import Column, Library
from .expression import expression_case

RECORDED_OP_TARGET = Target(Peers.BEST, 10)


@workload("add", "add of 8, recorded", target=RECORDED_OP_TARGET)
def add(library: Library, random: Random) -> Case:
    return expression_case(library, "x + y", grad=True, x=random.randn(8), y=random.randn(8))


@workload(
    "add-no-grad", "add of 8, not recorded", columns=WITH_NUMPY, target=Target(Column.NUMPY, 1.5)
)
def add_no_grad(library: Library, random: Random) -> Case:
    return expression_case(library, "x + y", grad=False, x=random.randn(8), y=random.randn(8))


@workload("multiply", "multiply of 8, recorded", target=RECORDED_OP_TARGET)
def multiply(library: Library, random: Random) -> Case:
    return expression_case(library, "x * y", grad=True, x=random.randn(8), y=random.randn(8))


@workload("tanh", "tanh of 8, recorded", target=RECORDED_OP_TARGET)
def tanh(library: Library, random: Random) -> Case:
    return expression_case(library, "lib.tanh(x)", grad=True, x=random.randn(8))


@workload("chain", "300 ops, forward and backward", target=RECORDED_OP_TARGET)
def chain(library: Library, random: Random) -> Case:
    # Each link has a slope near 1, which keeps the gradient far from the subnormals.
    ranges = {"x": (-0.5, 0.5), "scale": (0.95, 1.05), "shift": (-0.005, 0.005)}
    leaves = {
        name: library.tensor(random.uniform(low, high, 8).astype(np.float32), grad=True)
        for name, (low, high) in ranges.items()
    }
    x, scale, shift = leaves.values()
    lib = library.module

    def forward_and_backward() -> Any:
        h = x
        for _ in range(100):
            h = lib.tanh(h * scale + shift)
        h.sum().backward()
        return h

    def results(evaluate: Callable[[], Any]) -> Results:
        tensors = {"value": evaluate()}
        tensors |= {f"gradient of {name}": leaf.grad for name, leaf in leaves.items()}
        return {name: Result(library.array(each), 1e-3) for name, each in tensors.items()}

    return Case("run()", {"run": forward_and_backward}, results)
