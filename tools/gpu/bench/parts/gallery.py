"""The gallery's fused ops, forward and backward in float32, as the CPU's benchmark runs them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from tools.bench.agreement import Result, Results
from tools.bench.definition import Case, Mean, Random, Target
from tools.bench.gallery.inputs import OPS, Op
from tools.bench.gallery.rows import REGISTRY, case_of, title_of
from tools.bench.libraries import Column

from ..definition import NO_TARGETS, Row
from ..side import Side

# The first axis is this many times the CPU's. At the CPU's sizes the tensors would fit in a GPU's
# cache, and a call would spend most of its time in Python.
SCALE = 8
# Among so many elements a few lie at a kink or a step, where the last bit decides the result.
TOLERANCE = 1e-3
SECONDS_WITH_THE_BUILD = 300.0


class _QuickRandom(Random):
    """It draws normal values several times as fast, which saves a minute of the GPU's time."""

    def standard_normal(self, size: Any = None) -> Any:
        return np.random.default_rng(self.randint(2**31)).standard_normal(size, np.float32)


@cache
def _ops_or_error(gs: ModuleType) -> Any:
    """A build that fails is not repeated for each row."""
    try:
        return gs.load_ops(REGISTRY, gpu=True)
    except RuntimeError as error:
        return error


def _own_function(side: Side, name: str) -> Any:
    ops = _ops_or_error(side.module)
    if isinstance(ops, RuntimeError):
        raise RuntimeError(str(ops))
    return getattr(ops, name)


def _row(op: Op) -> Row:
    first, *middle, last = op.sizes
    large = replace(op, sizes=(SCALE * first, *middle, last))
    small = replace(op, sizes=(2, *(min(size, 8) for size in middle), min(last, 128)))

    def build(side: Side) -> Case:
        function = None if side.column.is_torch else _own_function(side, op.name)
        case = case_of(small if side.rehearses else large, side, _QuickRandom(0), function=function)

        def results(evaluate: Callable[[], Any]) -> Results:
            samples = enumerate(map(side.sample, evaluate()))
            return {f"tensor {i}": Result(each, TOLERANCE) for i, each in samples}

        return replace(case, results=results)

    name = f"gallery/{op.name}"
    return Row(name, title_of(large), build, NO_TARGETS, seconds=SECONDS_WITH_THE_BUILD)


ROWS = [_row(op) for op in OPS.values()]
MEANS = [
    Mean(f"the gallery's {len(ROWS)} fused ops", tuple(row.name for row in ROWS), target)
    for target in (Target(Column.TORCH, 3), Target(Column.TORCH_COMPILE, 1))
]
