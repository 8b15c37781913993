"""Greedy decoding with a key-value cache. The prompt is read once, and is not timed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..compiled.decoding import compiled_step
from ..definition import Case, Random
from ..libraries import Library
from .transformer import Cache, Sizes
from .weights import seeded

PROMPT_LENGTH, CACHE_CAPACITY = 32, 64
CHECKED_TOKENS, TIMED_TOKENS = 4, 8
TOLERANCES = {"float32": 1e-4, "bfloat16": 0.1}


class Generation:
    """The model gets seeded weights, which like the cache have the dtype `dtype`."""

    def __init__(
        self, library: Library, random: Random, model: Any, sizes: Sizes, dtype: str = "float32"
    ) -> None:
        self._library, self._tolerance = library, TOLERANCES[dtype]
        model.eval()
        seeded(library, model, random)
        if dtype != "float32":
            model.to(dtype=getattr(library.module, dtype))
        caches = [Cache(library, sizes, CACHE_CAPACITY, dtype) for _ in range(sizes.layers)]
        self._step: Callable[[Any, int], Any] = lambda ids, start: model(ids, caches, start)
        self._position, self._token = 0, 0
        self._prompt = random.randint(sizes.vocabulary, size=PROMPT_LENGTH).tolist()
        self._read(self._prompt)
        self._first_token = self._token
        if library.column.is_compiled:
            self._step = compiled_step(library, model, caches)

    def case(self) -> Case:
        return Case("advance()", {"advance": self.advance}, self.results, self.rewind)

    def rewind(self) -> None:
        self._position, self._token = PROMPT_LENGTH, self._first_token

    def advance(self) -> Any:
        """Chooses one more token, and returns the logits that it came from."""
        return self._read([self._token])

    def results(self, advance: Callable[[], Any]) -> Results:
        """The logits after given tokens, since rounding may decide which token is likeliest."""
        logits = []
        for token in self._prompt[:CHECKED_TOKENS]:
            self._token = token
            found = advance()
            widened = found.float() if self._library.column.is_torch else found.astype("float32")
            logits.append(self._library.array(widened))
        return {"logits": Result(np.stack(logits), self._tolerance)}

    def _read(self, tokens: list[int]) -> Any:
        with self._library.inference:
            ids = self._library.tensor(np.array([tokens], np.int64))
            logits = self._step(ids, self._position)[0, -1]
            self._token = int(logits.argmax())
        self._position += len(tokens)
        return logits
