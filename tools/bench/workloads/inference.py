"""Inference of two published architectures at their full size, with seeded weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import WITH_AUTOGRAD, Case, Peers, Random, Target, Unit, workload
from ..libraries import Column, Library
from ..models.convolutional import resnet18
from ..models.transformer import Cache, Sizes, transformer
from ..models.weights import seeded

GPT2 = Sizes(vocabulary=50257, positions=1024, width=768, layers=12, heads=12)
PROMPT_LENGTH, CACHE_CAPACITY = 32, 64
CHECKED_TOKENS, TIMED_TOKENS = 4, 8


class Generation:
    """Greedy decoding with a key-value cache. The prompt is read once, and is not timed."""

    def __init__(self, library: Library, random: Random, sizes: Sizes) -> None:
        self._library = library
        self._model = transformer(library, sizes)
        self._model.eval()
        seeded(library, self._model, random)
        self._caches = [Cache(library, sizes, CACHE_CAPACITY) for _ in range(sizes.layers)]
        self._position, self._token = 0, 0
        self._read(random.randint(sizes.vocabulary, size=PROMPT_LENGTH).tolist())
        self._first_token = self._token

    def rewind(self) -> None:
        self._position, self._token = PROMPT_LENGTH, self._first_token

    def advance(self) -> Any:
        """Chooses one more token, and returns the logits that it came from."""
        return self._read([self._token])

    def results(self, advance: Callable[[], Any]) -> Results:
        logits = np.stack([self._library.array(advance()) for _ in range(CHECKED_TOKENS)])
        return {"logits": Result(logits, 1e-4)}

    def _read(self, tokens: list[int]) -> Any:
        with self._library.inference:
            ids = self._library.tensor(np.array([tokens], np.int64))
            logits = self._model(ids, self._caches, self._position)[0, -1]
            self._token = int(logits.argmax())
        self._position += len(tokens)
        return logits


@workload(
    "gpt2",
    "GPT-2 124M, tokens a second",
    target=Target(Peers.BEST, 1.1),
    calls=TIMED_TOKENS,
    unit=Unit.SECONDS_PER_TOKEN,
)
def gpt2(library: Library, random: Random) -> Case:
    text = Generation(library, random, GPT2)
    return Case("advance()", {"advance": text.advance}, text.results, text.rewind)


@workload(
    "resnet",
    "ResNet-18 inference, one 224 x 224 image",
    columns=(*WITH_AUTOGRAD, Column.TORCH_NHWC),
    target=Target(Peers.BEST, 0.9),
)
def resnet(library: Library, random: Random) -> Case:
    model = resnet18(library)
    model.eval()
    seeded(library, model, random)
    image = library.tensor(random.randn(1, 3, 224, 224).astype(np.float32))

    def classify() -> Any:
        with library.inference:
            return model(image)

    def results(evaluate: Callable[[], Any]) -> Results:
        return {"logits": Result(library.array(evaluate()), 1e-4)}

    return Case("classify()", {"classify": classify}, results)
