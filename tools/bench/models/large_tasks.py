"""The training of real architectures, on batches for which a step takes under a second."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..definition import Random
from ..libraries import Library
from .bert import SEGMENTS, bert
from .convolutional import resnet18
from .graph import graph_network
from .llama import SMOLLM2, llama
from .mobilenet import mobilenet_v2
from .recommender import recommender
from .recurrent import tagger
from .tasks import Task, cross_entropy, labelled
from .transformer import Sizes, next_token_loss
from .unet import COLOURS, unet

BATCHES = 4
LLAMA = replace(SMOLLM2, vocabulary=2048, positions=256, layers=2)
BERT = Sizes(vocabulary=4096, positions=128, width=512, layers=3, heads=8)
NODES, EDGES = 10_000, 100_000
TABLES, TABLE_ROWS = 4, 1_000_000


def llama_blocks(random: Random) -> Task:
    texts = random.randint(LLAMA.vocabulary, size=(BATCHES, 2, LLAMA.positions + 1), dtype=np.int64)
    batches = [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts]
    return Task(partial(llama, sizes=LLAMA), next_token_loss, batches, weight_decay=0.01)


def bert_encoder(random: Random) -> Task:
    texts, length = 4, BERT.positions
    batches = [
        (
            random.randint(BERT.vocabulary, size=(texts, length), dtype=np.int64),
            random.randint(SEGMENTS, size=(texts, length), dtype=np.int64),
            np.arange(length) < random.randint(length // 2, length + 1, size=(texts, 1)),
            random.randint(2, size=texts, dtype=np.int64),
        )
        for _ in range(BATCHES)
    ]
    model = partial(bert, sizes=BERT, classes=2)
    return Task(
        model, cross_entropy, batches, weight_decay=0.01, tolerance=1e-3, learning_rate=5e-5
    )


def resnet(random: Random) -> Task:
    return _image_classifier(random, resnet18, (8, 3, 128, 128), tolerance=0.03)


def mobilenet(random: Random) -> Task:
    return _image_classifier(random, mobilenet_v2, (4, 3, 224, 224), tolerance=0.08)


def denoiser(random: Random) -> Task:
    batches = list(map(tuple, random.randn(BATCHES, 2, 4, COLOURS, 64, 64).astype(np.float32)))
    model = partial(unet, widths=(32, 64, 128, 256))
    return Task(model, _squared_error, batches, 0.01, tolerance=5e-3, learning_rate=1e-4)


def sequences(random: Random, kind: str) -> Task:
    steps, batch, width, classes = 64, 32, 256, 16
    batches = [
        (x.reshape(steps, batch, width), labels)
        for x, labels in labelled(random, (steps * batch, width), classes, BATCHES)
    ]
    model = partial(tagger, kind=kind, width=width, classes=classes)
    return Task(model, cross_entropy, batches, weight_decay=0.01)


def graph(random: Random, fused: bool = False) -> Task:
    width, classes = 128, 16
    ((features, labels),) = labelled(random, (NODES, width), classes, count=1)
    sources, destinations = random.randint(NODES, size=(2, EDGES), dtype=np.int64)
    weights = (1 / np.bincount(destinations)[destinations, None]).astype(np.float32)
    model = partial(graph_network, width=width, layers=3, classes=classes, fused=fused)
    batches = [(features, sources, destinations, weights, labels)]
    return Task(model, cross_entropy, batches, weight_decay=0.01, tolerance=2e-3)


def clicks(random: Random) -> Task:
    batch = 4096
    batches = [
        (
            random.randint(TABLE_ROWS, size=(TABLES, batch), dtype=np.int64),
            random.randint(2, size=(batch, 1)).astype(np.float32),
        )
        for _ in range(BATCHES)
    ]
    model = partial(recommender, tables=TABLES, rows=TABLE_ROWS, width=16, hidden=(512, 256, 128))
    return Task(model, _click_loss, batches, tolerance=5e-3, learning_rate=0.1, momentum=0)


def _image_classifier(random: Random, model: Any, shape: tuple[int, ...], tolerance: float) -> Task:
    # Rounding decides on which side of a ReLU's corner some values fall, and batch norms spread
    # the difference: PyTorch's own two layouts differ by 3% in MobileNetV2's gradient. The small
    # learning rate keeps the libraries together over the checked steps.
    batches = labelled(random, shape, 1000, BATCHES)
    settings: dict[str, Any] = {"learning_rate": 1e-5, "momentum": 0.9, "weight_decay": 1e-4}
    return Task(
        model, cross_entropy, batches, tolerance=tolerance, joins_gradients=True, **settings
    )


def _squared_error(library: Library, model: Any, images: Any, noise: Any) -> Any:
    return library.module.nn.functional.mse_loss(model(images), noise)


def _click_loss(library: Library, model: Any, ids: Any, clicked: Any) -> Any:
    return library.module.nn.functional.binary_cross_entropy_with_logits(model(ids), clicked)
