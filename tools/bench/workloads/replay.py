"""Inference of a small model, as it runs eagerly and as a saved program replays it."""

import itertools
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import WITH_BLAS, Case, Growth, Random, workload
from ..libraries import Column, Library

WIDTHS = (16, 64, 64, 10)


def _case(library: Library, random: Random, *, replays: bool) -> Case:
    lib, is_torch = library.module, library.column.is_torch
    layers = []
    for shape in itertools.pairwise(WIDTHS):
        linear = lib.nn.Linear(*shape)
        values = [random.uniform(-0.2, 0.2, each).astype(np.float32) for each in (shape, shape[1:])]
        state = [library.tensor(each.T.copy() if is_torch else each) for each in values]
        load = linear.load_state_dict if is_torch else linear.set_state_dict
        load(dict(zip(("weight", "bias"), state, strict=True)))
        layers += [linear, lib.nn.ReLU()]
    model = lib.nn.Sequential(*layers[:-1])
    for parameter in model.parameters():
        setattr(parameter, *(("requires_grad", False) if is_torch else ("stop_gradient", True)))
    if replays and library.column is Column.GRADSMITH:
        with tempfile.TemporaryDirectory() as folder:
            lib.jit.save(model, f"{folder}/model", [lib.static.InputSpec([None, WIDTHS[0]])])
            model = lib.jit.load(f"{folder}/model")
    x = library.tensor(random.randn(1, WIDTHS[0]).astype(np.float32))

    def results(evaluate: Callable[[], Any]) -> Results:
        return {"value": Result(library.array(evaluate()))}

    return Case("model(x)", {"model": model, "x": x}, results)


@workload("infer", "inference of 16-64-64-10, batch 1", columns=WITH_BLAS)
def infer(library: Library, random: Random) -> Case:
    return _case(library, random, replays=False)


@workload(
    "replay",
    "the same, saved and replayed",
    columns=(Column.GRADSMITH,),
    reference=Column.TORCH,
    target=Growth("infer", 1),
)
def replay(library: Library, random: Random) -> Case:
    return _case(library, random, replays=True)
