"""Basic indexing: single reads and writes on a small matrix, and a loop that fills a buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import WITH_NUMPY, Case, Growth, Random, Target, workload
from ..libraries import Column, Library
from .expression import expression_case

READ_TARGET = Target(Column.TORCH, 7)
WRITE_TARGET = Target(Column.TORCH, 5)
SIZE = 8
ROW_WIDTH = 256


@workload("read-row", "x[3]", columns=WITH_NUMPY, target=READ_TARGET)
def read_row(library: Library, random: Random) -> Case:
    return expression_case(library, "x[3]", grad=False, x=random.randn(SIZE, SIZE))


@workload("read-slices", "x[1:5, ::2]", columns=WITH_NUMPY, target=READ_TARGET)
def read_slices(library: Library, random: Random) -> Case:
    return expression_case(library, "x[1:5, ::2]", grad=False, x=random.randn(SIZE, SIZE))


@workload("read-row-grad", "x[3], recorded", target=READ_TARGET)
def read_row_grad(library: Library, random: Random) -> Case:
    return expression_case(library, "x[3]", grad=True, x=random.randn(SIZE, SIZE))


@workload("read-slices-grad", "x[1:5, ::2], recorded", target=READ_TARGET)
def read_slices_grad(library: Library, random: Random) -> Case:
    return expression_case(library, "x[1:5, ::2]", grad=True, x=random.randn(SIZE, SIZE))


def write_case(library: Library, random: Random, statement: str) -> Case:
    """Times an assignment to the matrix `x`, which may use the tensor `row`."""
    x = library.tensor(random.randn(SIZE, SIZE).astype(np.float32))
    row = library.tensor(random.randn(SIZE).astype(np.float32))

    def results(execute: Callable[[], Any]) -> Results:
        execute()
        return {"x": Result(library.array(x))}

    return Case(statement, {"x": x, "row": row}, results)


@workload("write-row", "x[3] = row", columns=WITH_NUMPY, target=WRITE_TARGET)
def write_row(library: Library, random: Random) -> Case:
    return write_case(library, random, "x[3] = row")


@workload("write-slices", "x[1:5, ::2] = 1.0", columns=WITH_NUMPY, target=WRITE_TARGET)
def write_slices(library: Library, random: Random) -> Case:
    return write_case(library, random, "x[1:5, ::2] = 1.0")


@workload("write-element", "x[2, 3] = 1.0", columns=WITH_NUMPY, target=WRITE_TARGET)
def write_element(library: Library, random: Random) -> Case:
    return write_case(library, random, "x[2, 3] = 1.0")


def fill_case(library: Library, random: Random, steps: int) -> Case:
    """Times making a buffer, filling it row by row, and the backward pass from its sum."""
    values = random.randn(steps, ROW_WIDTH).astype(np.float32)
    if library.column is Column.NUMPY:
        return fill_in_closed_form(values)
    x = library.tensor(values, grad=True)
    lib = library.module

    def forward_and_backward() -> Any:
        buf = lib.zeros([steps, ROW_WIDTH])
        for t in range(steps):
            buf[t] = lib.tanh(x[t])
        buf.sum().backward()
        return buf

    def results(evaluate: Callable[[], Any]) -> Results:
        value = library.array(evaluate())
        return {"value": Result(value), "gradient of x": Result(library.array(x.grad))}

    return Case("run()", {"run": forward_and_backward}, results)


def fill_in_closed_form(x: NDArray[np.float32]) -> Case:
    def results(evaluate: Callable[[], Any]) -> Results:
        value = evaluate()
        return {"value": Result(value), "gradient of x": Result(1 - value * value)}

    return Case("tanh(x)", {"tanh": np.tanh, "x": x}, results)


@workload("fill-1000", "buf[t] = tanh(x[t]) and backward, T = 1,000")
def fill_1000(library: Library, random: Random) -> Case:
    return fill_case(library, random, 1_000)


# Each step of PyTorch's backward pass handles a whole buffer, so this would take it 100 times as
# long as the row above. Paddle's time grows faster still.
@workload(
    "fill-10000",
    "buf[t] = tanh(x[t]) and backward, T = 10,000",
    columns=(Column.GRADSMITH,),
    target=Growth(fill_1000.name, 15),
    reference=Column.NUMPY,
    left_out={Column.TORCH: "not run: quadratic", Column.PADDLE: "not run: too slow"},
)
def fill_10000(library: Library, random: Random) -> Case:
    return fill_case(library, random, 10_000)
