"""Inference of a convolutional network on one image."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..compiled.inference import compiled
from ..definition import Case, Random
from ..libraries import Column, Library
from .weights import seeded


def classification(library: Library, random: Random, model: Any, loaded: bool = False) -> Case:
    """The model gets seeded weights, and an image of 224 x 224.

    With `loaded`, gradsmith runs what `jit.load` gives.
    """
    model.eval()
    seeded(library, model, random)
    image = library.tensor(random.randn(1, 3, 224, 224).astype(np.float32))
    forward = compiled(library, model, image) if library.column.is_compiled else model
    if loaded and library.column is Column.GRADSMITH:
        with tempfile.TemporaryDirectory() as folder:
            library.module.jit.save(model, f"{folder}/model", [image])
            forward = library.module.jit.load(f"{folder}/model")

    def classify() -> Any:
        with library.inference:
            return forward(image)

    def results(evaluate: Callable[[], Any]) -> Results:
        return {"logits": Result(library.array(evaluate()), 1e-4)}

    return Case("classify()", {"classify": classify}, results)
