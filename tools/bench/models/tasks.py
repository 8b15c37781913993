"""What is trained: a model, its loss, its optimizer's settings and seeded batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..definition import Random
from ..libraries import Library
from . import convolutional, dense
from .transformer import Sizes, next_token_loss, transformer

BATCHES = 32
SMALL_TRANSFORMER = Sizes(vocabulary=1024, positions=128, width=256, layers=4, heads=4)


@dataclass(frozen=True)
class Task:
    """It holds nothing of any library's."""

    model: Callable[[Library], Any]
    loss: Callable[..., Any]
    """Takes the library, the model and the tensors of a batch."""
    batches: Sequence[Sequence[NDArray[Any]]]
    weight_decay: float | None = None
    """With it the optimizer is AdamW, and else Adam."""
    tolerance: float = 1e-4
    """For the gradients."""


def mlp(random: Random, widths: Sequence[int], batch_size: int) -> Task:
    batches = _labelled(random, (batch_size, widths[0]), classes=widths[-1])
    return Task(partial(dense.mlp, widths=widths), _cross_entropy, batches)


def demo_mlp(random: Random) -> Task:
    return mlp(random, (784, 256, 128, 100, 10), batch_size=128)


def cnn(random: Random) -> Task:
    batches = _labelled(random, (128, 1, 28, 28), classes=10)
    # Rounding decides which of two near values a max pool takes, and so where a gradient goes.
    return Task(convolutional.fashion_cnn, _cross_entropy, batches, 0.05, tolerance=2e-3)


def language_model(random: Random) -> Task:
    sizes = SMALL_TRANSFORMER
    texts = random.randint(sizes.vocabulary, size=(BATCHES, 8, sizes.positions + 1), dtype=np.int64)
    batches = [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts]
    return Task(partial(transformer, sizes=sizes), next_token_loss, batches, weight_decay=0.01)


def burgers(random: Random) -> Task:
    batches = [
        [random.uniform(low, 1, (256, 1)).astype(np.float32) for low in (-1, 0)]
        for _ in range(BATCHES)
    ]
    return Task(partial(dense.burgers_solution, widths=[32] * 4), dense.burgers_loss, batches)


def _labelled(random: Random, shape: tuple[int, ...], classes: int) -> list[Sequence[NDArray[Any]]]:
    return [
        (
            random.standard_normal(shape).astype(np.float32),
            random.randint(classes, size=shape[0], dtype=np.int64),
        )
        for _ in range(BATCHES)
    ]


def _cross_entropy(library: Library, model: Any, inputs: Any, labels: Any) -> Any:
    return library.module.nn.functional.cross_entropy(model(inputs), labels)
