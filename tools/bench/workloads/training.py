"""Whole training steps of ReLU MLPs: forward, cross-entropy, backward, Adam, clear gradients.

Every round starts again from the same weights with a new optimizer, cycles through a set of
batches, and takes the same number of steps in each library. A longer run would drive gradients
and Adam's moments into the subnormals, which are slow, and a faster library would get further in.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import WITH_FUSED, Case, Random, Target, workload
from ..libraries import Column, Library

BATCHES = 32
CHECKED_STEPS = 3
LEARNING_RATE = 1e-3


class Trainer:
    """An MLP, its optimizer and its data, all seeded."""

    def __init__(
        self, library: Library, random: Random, widths: Sequence[int], batch_size: int
    ) -> None:
        self._library = library
        self._is_torch = library.column.is_torch
        nn = library.module.nn
        linears = [nn.Linear(*shape) for shape in itertools.pairwise(widths)]
        layers = [layer for linear in linears for layer in (linear, nn.ReLU())]
        self._model = nn.Sequential(*layers[:-1])
        self._cross_entropy = nn.functional.cross_entropy
        self._parameters = [each for linear in linears for each in (linear.weight, linear.bias)]
        self._initial = [
            (random.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
            for fan_in, fan_out in itertools.pairwise(widths)
            for shape in ((fan_in, fan_out), (fan_out,))
        ]
        self._batches = [
            (
                library.tensor(random.randn(batch_size, widths[0]).astype(np.float32)),
                library.tensor(random.randint(widths[-1], size=batch_size).astype(np.int64)),
            )
            for _ in range(BATCHES)
        ]
        self.reset()

    def reset(self) -> None:
        self._stream = itertools.cycle(self._batches)
        if self._is_torch:
            self._reset_torch()
        else:
            self._reset_paddle()
        self._clear_gradients()

    def step(self) -> Any:
        inputs, labels = next(self._stream)
        loss = self._cross_entropy(self._model(inputs), labels)
        loss.backward()
        self._optimizer.step()
        self._clear_gradients()
        return loss

    def results(self, step: Callable[[], Any]) -> Results:
        inputs, labels = self._batches[0]
        self._cross_entropy(self._model(inputs), labels).backward()
        found = {
            f"gradient of parameter {index}": Result(self._array(parameter.grad), 1e-4)
            for index, parameter in enumerate(self._parameters)
        }
        self._clear_gradients()
        found["losses"] = Result(np.stack([self._array(step()) for _ in range(CHECKED_STEPS)]))
        # The change, since a few steps hardly move the values. Adam divides a gradient by its own
        # size, which magnifies the rounding in those near zero: hence the tolerance.
        for index, parameter in enumerate(self._parameters):
            change = self._array(parameter) - self._initial[index]
            found[f"change in parameter {index}"] = Result(change, 1e-2)
        return found

    def _reset_torch(self) -> None:
        torch = self._library.module
        with torch.no_grad():
            for parameter, initial in zip(self._parameters, self._initial, strict=True):
                parameter.copy_(torch.from_numpy(initial.T))
        options = {"fused": True} if self._library.column is Column.TORCH_FUSED else {}
        self._optimizer = torch.optim.Adam(self._parameters, lr=LEARNING_RATE, **options)
        self._clear_gradients = self._optimizer.zero_grad

    def _reset_paddle(self) -> None:
        for parameter, initial in zip(self._parameters, self._initial, strict=True):
            parameter.set_value(initial)
        self._optimizer = self._library.module.optimizer.Adam(
            learning_rate=LEARNING_RATE, parameters=self._parameters
        )
        self._clear_gradients = self._optimizer.clear_grad

    def _array(self, tensor: Any) -> NDArray[Any]:
        """A tensor's values, with PyTorch's [out, in] weights turned to [in, out]."""
        array = self._library.array(tensor)
        return array.T if self._is_torch else array


def training_case(library: Library, random: Random, widths: Sequence[int], batch_size: int) -> Case:
    trainer = Trainer(library, random, widths, batch_size)
    return Case("step()", {"step": trainer.step}, trainer.results, trainer.reset)


@workload(
    "mlp-small",
    "step of 16-64-64-10, batch 32",
    columns=WITH_FUSED,
    target=Target(Column.TORCH, 6),
    calls=200,
)
def mlp_small(library: Library, random: Random) -> Case:
    return training_case(library, random, (16, 64, 64, 10), batch_size=32)


@workload(
    "mlp-demo",
    "step of 784-256-128-100-10, batch 128",
    columns=WITH_FUSED,
    target=Target(Column.TORCH, 1.2),
    calls=50,
)
def mlp_demo(library: Library, random: Random) -> Case:
    return training_case(library, random, (784, 256, 128, 100, 10), batch_size=128)
