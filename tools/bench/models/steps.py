"""Whole training steps: forward, loss, backward, the optimizer, and clearing the gradients.

Every round starts again from the same weights with a new optimizer, cycles through a set of
batches, and takes the same number of steps in each library. A longer run would drive gradients
and Adam's moments into the subnormals, which are slow, and a faster library would get further in.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import Case, Random
from ..libraries import Column, Library
from .layers import descendants
from .tasks import Task
from .weights import seeded

CHECKED_STEPS = 3
LEARNING_RATE = 1e-3


class Training:
    """A task in one library. `wrap` may put the model inside another, for several ranks."""

    def __init__(
        self,
        library: Library,
        random: Random,
        task: Task,
        wrap: Callable[[Any], Any] = lambda model: model,
    ) -> None:
        self._library, self._task = library, task
        model = task.model(library)
        self._weights = seeded(library, model, random)
        self._dropouts = descendants(library, model, library.module.nn.Dropout)
        self._loss = partial(task.loss, library, wrap(model))
        self._batches = [[library.tensor(array) for array in batch] for batch in task.batches]
        self._start()

    def case(self) -> Case:
        return Case("step()", {"step": self.step}, self.results, self.reset)

    def reset(self) -> None:
        self._weights.reset()
        self._start()

    def step(self) -> Any:
        loss = self._loss(*next(self._stream))
        loss.backward()
        self._optimizer.step()
        self._clear_gradients()
        return loss

    def first_loss(self) -> NDArray[Any]:
        with self._without_dropout():
            return self._library.array(self._loss(*self._batches[0]))

    def results(self, step: Callable[[], Any]) -> Results:
        """The first gradients, and what a few steps do."""
        with self._without_dropout():
            self._loss(*self._batches[0]).backward()
            found = {
                f"gradient of {name}": Result(values, self._task.tolerance)
                for name, values in self._weights.gradients().items()
            }
            self._clear_gradients()
            losses = [self._library.array(step()) for _ in range(CHECKED_STEPS)]
        found["losses"] = Result(np.stack(losses), self._task.tolerance / 10)
        # The change, since a few steps hardly move the values. Adam divides a gradient by its own
        # size, which magnifies the rounding in those near zero: hence the tolerance.
        found["change in the parameters"] = Result(self._weights.change(), 1e-2)
        return found

    @contextmanager
    def _without_dropout(self) -> Iterator[None]:
        """For the checks only, since each library draws its own masks."""
        for dropout in self._dropouts:
            dropout.eval()
        yield
        for dropout in self._dropouts:
            dropout.train()

    def _start(self) -> None:
        self._stream = itertools.cycle(self._batches)
        lib, parameters = self._library.module, self._weights.parameters
        decay = self._task.weight_decay
        options: dict[str, object] = {} if decay is None else {"weight_decay": decay}
        name = "Adam" if decay is None else "AdamW"
        if self._library.column is Column.TORCH_FUSED:
            options["fused"] = True
        if self._library.column.is_torch:
            self._optimizer = getattr(lib.optim, name)(parameters, LEARNING_RATE, **options)
            self._clear_gradients = self._optimizer.zero_grad
        else:
            make = getattr(lib.optimizer, name)
            self._optimizer = make(LEARNING_RATE, parameters=parameters, **options)
            self._clear_gradients = self._optimizer.clear_grad
