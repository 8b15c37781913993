"""`gradsmith bench`: times each op, beside its formula run one op at a time."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._codegen.diagnostics import unknown
from .._codegen.ir.model import Base, Op
from .._codegen.ir.terms import walk
from .._extension.project import Project
from .._settings import get_num_threads
from .._tensors import to_tensor
from .._testing.samples import REFUSALS, Arguments, Array, Case, arguments, is_float, listed, mapped
from .._testing.unfused import Inlining, has_steps, run_unfused, tensors_in
from .._testing.values import Subject
from ..autograd import grad, no_grad
from ..device import get_device, synchronize
from .enlarging import enlarged
from .frameworks.driver import Task
from .loaded import Loaded

_ROUNDS = 9
_SECONDS_PER_TURN = 0.02

Step = Callable[[], object]


def _forward(function: Callable[..., Any], args: Arguments) -> Step:
    return no_grad()(partial(function, *args))


def _forward_and_backward(function: Callable[..., Any], args: Arguments) -> Step | None:
    def results() -> list[Tensor]:
        return [y for y in listed(function(*args)) if isinstance(y, Tensor) and not y.stop_gradient]

    leaves = [each for each in tensors_in(args) if not each.stop_gradient]
    seeds = [_C.ones_like(result) for result in results()]
    return (lambda: grad(results(), leaves, seeds, allow_unused=True)) if seeds else None


def _seconds(step: Step, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        step()
    if get_device() != "cpu":
        synchronize()
    return (time.perf_counter() - start) / calls


def _timed(steps: Sequence[Step]) -> str:
    """Times one step or two, and formats that. Two alternate, so that noise affects both alike."""
    calls = [math.ceil(_SECONDS_PER_TURN / min(_seconds(s, 1), _seconds(s, 1))) for s in steps]
    rounds = [list(map(_seconds, steps, calls)) for _ in range(_ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    times = " ".join(f"{each * 1e3:9.3f} ms" for each in medians)
    return f"{times} {medians[1] / medians[0]:7.2f}x" if len(steps) > 1 else times


def _has_unfused_form(op: Op, loaded: Loaded) -> bool:
    """Whether it differs from its formula run op by op, as a composite does by its fused calls."""
    if not has_steps(op):
        return False
    assert op.formula is not None
    callees = [loaded.registry.callee(node) for node in walk(op.formula.roots) if node.callee]
    own = [each for each in callees if Inlining().enters(each)]
    has_own_gradient = bool(op.backward)
    return (
        op.entry.body.is_fused
        or has_own_gradient
        or any(_has_unfused_form(each, loaded) for each in own)
    )


def _rows(
    loaded: Loaded, op: Op, size: int, shapes: Mapping[str, Sequence[int]]
) -> Iterator[tuple[str, str]]:
    if cause := loaded.missing_kernel(op):
        raise ValueError(cause)
    if loaded.driver and op.entry.name not in loaded.exported:
        raise ValueError("it is not exported")
    accepted = op.entry.dtypes.accepted
    dtype = "float32" if "float32" in accepted else accepted[-1]
    function = loaded.function(op.entry)

    def arrays(case: Case, results_of: Callable[[Arguments], list[Array]]) -> Arguments:
        if (args := arguments(case, dtype, results_of)) is None:
            raise ValueError(f"its first sample does not suit {dtype}")
        return args

    def trial(case: Case) -> int:
        args = mapped(to_tensor, np.ndarray, arrays(case, lambda _: []))
        return max((each.size for each in tensors_in([args, function(*args)])), default=0)

    values = arrays(enlarged(op, size, shapes, trial), Subject(function, None, []).expected)
    args = mapped(lambda a: to_tensor(a, stop_gradient=not is_float(a.dtype)), np.ndarray, values)
    given = zip(op.entry.params, args, strict=True)
    yield dtype, ", ".join(f"{p.name}{x.shape}" for p, arg in given for x in tensors_in(arg))
    forms = [function]
    if _has_unfused_form(op, loaded):
        forms.append(lambda *args: run_unfused(loaded, op, args, Inlining()))
    forward = [_forward(each, args) for each in forms]
    steps = [_forward_and_backward(each, args) for each in forms]
    if loaded.driver:
        code, results = loaded.exported[op.entry.name], enumerate(listed(function(*args)))
        seeds = {k: np.ones(y.shape, y.dtype.name) for k, y in results if not y.stop_gradient}
        forward[0] = loaded.driver.step(Task(code, values, {}))
        steps[0] = steps[0] and loaded.driver.step(Task(code, values, seeds))
    yield "forward", _timed(forward)
    if steps[0]:
        yield "and backward", _timed([step for step in steps if step])


def run_bench(
    project: Project,
    only: Sequence[str] | None,
    size: int,
    shapes: Mapping[str, Sequence[int]],
    framework: str = "gradsmith",
) -> None:
    loaded = Loaded.of(project, only, framework)
    inputs = [p.name for op in loaded.chosen for p in op.entry.inputs if p.type.base is Base.TENSOR]
    for name in shapes.keys() - inputs:
        raise ValueError(unknown("input", name, inputs))
    where = f"{get_num_threads()} thread(s)" if get_device() == "cpu" else get_device()
    print(f"Medians of {_ROUNDS} rounds, on {where}.")
    if loaded.driver:
        print(f"The compiled op runs in {loaded.driver.title}, and the formula's ops in gradsmith.")
    width = max((len(op.entry.name) for op in loaded.chosen), default=0)
    print(f"{'':{width + 15}}{'compiled':>12} {'op by op':>12} {'speed-up':>8}")
    for op in loaded.chosen:
        try:
            for what, figures in _rows(loaded, op, size, shapes):
                print(f"{op.entry.name:{width}}  {what:13}{figures}", flush=True)
        except (*REFUSALS, ArithmeticError, RuntimeError) as error:
            print(f"{op.entry.name:{width}}  not timed: {error}", flush=True)
