"""Forward and backward of formulas that gradsmith gets from a user's registry.

The peers run the same formulas op by op, and PyTorch runs them through `torch.compile` too.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import WITH_AUTOGRAD, Case, Mean, Random, Target, workload
from ..libraries import Column, Library

REGISTRY = Path(__file__).with_name("fused_ops.yaml")
COLUMNS = (*WITH_AUTOGRAD, Column.TORCH_COMPILE)
SHAPE = (4096, 1024)


def _gelu(lib: Any, x: Any) -> Any:
    return 0.5 * x * (1 + lib.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def _swiglu(lib: Any, gate: Any, up: Any) -> Any:
    return gate * lib.sigmoid(gate) * up


def _rms_norm(lib: Any, x: Any, weight: Any) -> Any:
    return x * lib.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


def _case(
    library: Library, random: Random, formula: Callable[..., Any], *shapes: tuple[int, ...]
) -> Case:
    lib = library.module
    function: Callable[..., Any] = partial(formula, lib)
    if library.column is Column.GRADSMITH:
        function = getattr(lib.load_ops(REGISTRY), formula.__name__.removeprefix("_"))
    elif library.column is Column.TORCH_COMPILE:
        function = lib.compile(function, fullgraph=True, dynamic=False)
    arrays = [random.standard_normal(shape).astype(np.float32) for shape in (SHAPE, *shapes)]
    inputs = [library.tensor(array, grad=True) for array in arrays[1:]]

    def results(evaluate: Callable[[], Any]) -> Results:
        found = {f"gradient {i}": Result(library.array(g)) for i, g in enumerate(evaluate())}
        return {"value": Result(library.array(function(*inputs))), **found}

    seed = library.tensor(arrays[0])
    names = {"grad": library.grad, "f": function, "inputs": inputs, "seed": seed}
    return Case("grad(f(*inputs), inputs, seed)", names, results)


@workload("gelu", "tanh-GELU, 4096 x 1024", columns=COLUMNS)
def gelu(library: Library, random: Random) -> Case:
    return _case(library, random, _gelu, SHAPE)


@workload("swiglu", "SwiGLU, 4096 x 1024", columns=COLUMNS)
def swiglu(library: Library, random: Random) -> Case:
    return _case(library, random, _swiglu, SHAPE, SHAPE)


@workload("rms_norm", "RMSNorm, 4096 x 1024", columns=COLUMNS)
def rms_norm(library: Library, random: Random) -> Case:
    return _case(library, random, _rms_norm, SHAPE, SHAPE[1:])


MEANS = [
    Mean("the three formulas", (gelu.name, swiglu.name, rms_norm.name), target)
    for target in (Target(Column.TORCH, 3.5), Target(Column.TORCH_COMPILE, 1.5))
]
