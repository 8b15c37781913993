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
    """With it, Adam becomes AdamW."""
    tolerance: float = 1e-4
    """For the gradients."""
    learning_rate: float = 1e-3
    momentum: float | None = None
    """With it, even if it is 0, the optimizer is SGD in place of Adam."""
    autocast: bool = False
    """Whether the forward pass runs in mixed precision, in bfloat16."""
    joins_gradients: bool = False
    """Whether the gradients are checked as one vector, because some are zero but for rounding."""
    clip_norm: float | None = None
    """With it, each step first clips the gradients to this global norm."""


def mlp(random: Random, widths: Sequence[int], batch_size: int) -> Task:
    batches = labelled(random, (batch_size, widths[0]), classes=widths[-1])
    return Task(partial(dense.mlp, widths=widths), cross_entropy, batches)


def demo_mlp(random: Random) -> Task:
    return mlp(random, (784, 256, 128, 100, 10), batch_size=128)


def cnn(random: Random) -> Task:
    batches = labelled(random, (128, 1, 28, 28), classes=10)
    # Rounding decides which of two near values a max pool takes, and so where a gradient goes.
    return Task(convolutional.fashion_cnn, cross_entropy, batches, 0.05, tolerance=2e-3)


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


def labelled(
    random: Random, shape: tuple[int, ...], classes: int, count: int = BATCHES
) -> list[Sequence[NDArray[Any]]]:
    return [
        (
            random.standard_normal(shape).astype(np.float32),
            random.randint(classes, size=shape[0], dtype=np.int64),
        )
        for _ in range(count)
    ]


def cross_entropy(library: Library, model: Any, *batch: Any) -> Any:
    """The batch holds the model's inputs, and then the labels."""
    return library.module.nn.functional.cross_entropy(model(*batch[:-1]), batch[-1])
