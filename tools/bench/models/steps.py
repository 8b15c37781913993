"""Whole training steps: forward, loss, backward, the optimizer, and clearing the gradients.

Every round starts again from the same weights with a new optimizer, cycles through a set of
batches, and takes the same number of steps in each library. A longer run would drive gradients
and Adam's moments into the subnormals, which are slow, and a faster library would get further in.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import Case, Random
from ..libraries import Library
from .layers import descendants
from .tasks import Task
from .weights import seeded

CHECKED_STEPS = 3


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
        self._model = model = task.model(library)
        self._weights = seeded(library, model, random)
        self._dropouts = descendants(library, model, library.module.nn.Dropout)
        loss = partial(task.loss, library, wrap(model))
        self._loss: Callable[..., Any] = _in_autocast(library, loss) if task.autocast else loss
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
        tolerance = self._task.tolerance
        with self._without_dropout():
            self._compute_gradients()
            gradients = self._weights.gradients()
            self._clear_gradients()
            losses = [self._library.array(step()) for _ in range(CHECKED_STEPS)]
        self._store_parameters()
        if self._task.joins_gradients:
            gradients = {"the parameters": _joined(gradients.values())}
        found = {f"gradient of {name}": Result(each, tolerance) for name, each in gradients.items()}
        found["losses"] = Result(np.stack(losses), tolerance / 10)
        # The change, since a few steps hardly move the values. Adam divides a gradient by its own
        # size, which magnifies the rounding in those near zero: hence the tolerance.
        changes, loose = self._weights.changes(), max(1e-2, 5 * tolerance)
        found["change in the parameters"] = Result(_joined(changes.values()), loose)
        # A step reaches so few of a large table's rows that they would not show in the whole.
        tables = self._weights.large_tables
        return found | {f"change in {name}": Result(changes[name], loose) for name in tables}

    def _compute_gradients(self) -> None:
        """Leaves the first batch's gradients in the model's parameters."""
        self._loss(*self._batches[0]).backward()

    def _store_parameters(self) -> None:
        """Brings the model's parameters up to date, if the steps keep theirs elsewhere."""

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
        lib, parameters, task = self._library.module, self._weights.parameters, self._task
        is_torch, decay = self._library.column.is_torch, task.weight_decay
        options: dict[str, object] = {} if decay is None else {"weight_decay": decay}
        name = "Adam" if decay is None else "AdamW"
        if task.momentum is not None:
            name = "Momentum" if task.momentum and not is_torch else "SGD"
            options |= {"momentum": task.momentum} if task.momentum else {}
        if is_torch:
            # PyTorch's fused optimizers refuse sparse gradients.
            embeddings = descendants(self._library, self._model, lib.nn.Embedding)
            options["fused"] = not any(each.sparse for each in embeddings)
            self._optimizer = getattr(lib.optim, name)(parameters, task.learning_rate, **options)
            self._clear_gradients = self._optimizer.zero_grad
            if task.clip_norm is not None:
                self._optimizer.register_step_pre_hook(self._clip_in_torch)
        else:
            if task.clip_norm is not None:
                options["grad_clip"] = lib.nn.ClipGradByGlobalNorm(task.clip_norm)
            make = getattr(lib.optimizer, name)
            self._optimizer = make(task.learning_rate, parameters=parameters, **options)
            self._clear_gradients = self._optimizer.clear_grad

    def _clip_in_torch(self, *_: object) -> None:
        clip = self._library.module.nn.utils.clip_grad_norm_
        clip(self._weights.parameters, self._task.clip_norm, foreach=True)


def _in_autocast(library: Library, loss: Callable[..., Any]) -> Callable[..., Any]:
    def in_autocast(*batch: Any) -> Any:
        with library.autocast():
            return loss(*batch)

    return in_autocast


def _joined(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([each.ravel() for each in arrays])
