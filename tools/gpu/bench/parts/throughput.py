"""Single large ops, forward only: those that wait for memory, and matrix products."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tools.bench.agreement import Result, Results
from tools.bench.definition import Case
from tools.bench.libraries import Column

from ..definition import Row
from ..side import Side

BANDWIDTH_TARGET, MATMUL_TARGET = 0.85, 0.95
# Such a tensor is over ten times a GPU's cache.
SHAPE = (1 << 16, 1 << 12)
ITEM_SIZES = {"float32": 4, "bfloat16": 2}
# Each expression, with how many whole tensors it reads and writes. `x` and `y` are matrices.
STREAMS = {
    "add": ("x + y", 3),
    "scale": ("x * row", 2),
    "gelu": ("F.gelu(x)", 2),
    "sum": ("x.sum()", 1),
    "sum-rows": ("x.sum(1)", 1),
    "sum-columns": ("x.sum(0)", 1),
    "amax-rows": ("x.amax(1)", 1),
    "softmax": ("F.softmax(x, 1)", 2),
    "log-softmax": ("F.log_softmax(x, 1)", 2),
    "layer-norm": ("F.layer_norm(x, width, row, row)", 2),
    "rms-norm": ("F.rms_norm(x, width, row, 1e-5)", 2),
}


def _case(
    side: Side, expression: str, shapes: Mapping[str, Sequence[int]], dtype: str, mean: float
) -> Case:
    names: dict[str, Any] = {"F": side.module.nn.functional, "width": [shapes["x"][-1]]}
    for seed, (name, shape) in enumerate(shapes.items()):
        if name in compile(expression, "<row>", "eval").co_names:
            names[name] = side.normal(seed, shape, dtype, mean)

    def results(evaluate: Callable[[], Any]) -> Results:
        return {"result": Result(side.sample(evaluate()), 1e-4 if dtype == "float32" else 1e-2)}

    return Case(expression, names, results)


def _stream(name: str, dtype: str) -> Row:
    expression, tensors = STREAMS[name]

    def build(side: Side) -> Case:
        shape = (16, 64) if side.rehearses else SHAPE
        # Around a mean of zero, a sum would be mostly rounding.
        return _case(side, expression, {"x": shape, "y": shape, "row": shape[1:]}, dtype, mean=1)

    return Row(
        f"bandwidth/{name}-{dtype}",
        f"{expression}, {SHAPE[0]} x {SHAPE[1]}",
        build,
        {Column.TORCH: BANDWIDTH_TARGET},
        bytes_moved=tensors * math.prod(SHAPE) * ITEM_SIZES[dtype],
    )


def _product(dtype: str, size: int) -> Row:
    def build(side: Side) -> Case:
        shape = (32, 32) if side.rehearses else (size, size)
        return _case(side, "x @ y", {"x": shape, "y": shape}, dtype, mean=0)

    title = f"x @ y, {size} x {size}"
    return Row(f"matmul/{dtype}", title, build, {Column.TORCH: MATMUL_TARGET}, flops=2 * size**3)


ROWS = [
    *(_stream(name, dtype) for dtype in ITEM_SIZES for name in STREAMS),
    _product("float32", 4096),
    _product("float16", 8192),
    _product("bfloat16", 8192),
]
