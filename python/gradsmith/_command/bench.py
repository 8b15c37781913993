"""`gradsmith bench`: each fused op against its formula run one op at a time."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._codegen.back.cases import cases
from .._codegen.ir.model import Op
from .._extension.project import Project
from .._settings import get_num_threads
from .._tensors import to_tensor
from .._testing.samples import REFUSALS, Arguments, Case, Input, is_float, listed, mapped
from .._testing.values import Subject
from ..autograd import grad, no_grad
from ..device import get_device, synchronize
from .loaded import Loaded, runnable
from .._testing.unfused import Inlining, run_unfused

_ROW = 1024
_ROUNDS = 9
_SECONDS_PER_TURN = 0.02

Step = Callable[[], object]


def _enlarged(case: Case, size: int) -> Case:
    """Grows the first and last axes of a case's inputs to give about `size` elements.

    An input that was broadcast along one of those axes remains so.
    """
    shape = np.broadcast_shapes(*(arg.shape for arg in case.args if isinstance(arg, Input)))
    last = min(size, _ROW) if len(shape) > 1 else size
    first = max(size // (last * max(math.prod(shape[1:-1]), 1)), 1)
    large = (first, *shape[1:-1], last) if len(shape) > 1 else (last,)

    def enlarged(sample: Input) -> Input:
        sizes = zip(sample.shape[::-1], shape[::-1], large[::-1], strict=False)
        grown = tuple(new if own == old else own for own, old, new in sizes)[::-1]
        grown = grown if shape else large
        values = sample.values and tuple(np.resize(sample.values, math.prod(grown)))
        return replace(sample, shape=grown, values=values)

    return Case(mapped(enlarged, Input, case.args))


def _forward(function: Callable[..., Any], args: Arguments) -> Step:
    return no_grad()(partial(function, *args))


def _forward_and_backward(function: Callable[..., Any], args: Arguments) -> Step | None:
    def results() -> list[Tensor]:
        return [y for y in listed(function(*args)) if isinstance(y, Tensor) and not y.stop_gradient]

    leaves = [arg for arg in args if isinstance(arg, Tensor) and not arg.stop_gradient]
    seeds = [_C.ones_like(result) for result in results()]
    return (lambda: grad(results(), leaves, seeds, allow_unused=True)) if seeds else None


def _seconds(step: Step, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        step()
    if get_device() != "cpu":
        synchronize()
    return (time.perf_counter() - start) / calls


def _compare(fused: Step, unfused: Step) -> str:
    """Times both steps and formats the result. They alternate, so that noise affects both alike."""
    steps = (fused, unfused)
    calls = [math.ceil(_SECONDS_PER_TURN / min(_seconds(s, 1), _seconds(s, 1))) for s in steps]
    rounds = [list(map(_seconds, steps, calls)) for _ in range(_ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return f"{ours * 1e3:9.3f} ms {theirs * 1e3:9.3f} ms {theirs / ours:7.2f}x"


def _rows(loaded: Loaded, op: Op, size: int) -> list[tuple[str, str]]:
    if not op.entry.body.is_fused:
        return [("", f"a {op.entry.body.value}, which has no fused formula")]
    accepted = op.entry.dtypes.accepted
    function, unfused = loaded.function(op.entry), lambda *args: run_unfused(loaded, op, args, Inlining())
    subject = Subject(function, None, [_enlarged(runnable(op, cases(op)[0]), size)])
    dtype = "float32" if "float32" in accepted else accepted[-1]
    if (call := next(subject.calls(dtype), None)) is None:
        return [("", f"its first sample does not suit {dtype}")]
    args = mapped(lambda a: to_tensor(a, stop_gradient=not is_float(a.dtype)), np.ndarray, call[1])
    rows = [("forward", _compare(_forward(function, args), _forward(unfused, args)))]
    if (fused := _forward_and_backward(function, args)) and (
        stepwise := _forward_and_backward(unfused, args)
    ):
        rows.append(("and backward", _compare(fused, stepwise)))
    return rows


def run_bench(project: Project, only: Sequence[str] | None, size: int) -> None:
    loaded = Loaded.of(project, only)
    where = f"{get_num_threads()} thread(s)" if get_device() == "cpu" else get_device()
    print(f"About {size:,} elements, on {where}. Medians of {_ROUNDS} rounds.")
    width = max(len(op.entry.name) for op in loaded.chosen)
    print(f"{'':{width + 15}}{'fused':>12} {'unfused':>12} {'speed-up':>8}")
    for op in loaded.chosen:
        try:
            rows = _rows(loaded, op, size)
        except REFUSALS as error:
            rows = [("", f"not timed: {error}")]
        for what, figures in rows:
            print(f"{op.entry.name:{width}}  {what:13}{figures}", flush=True)
