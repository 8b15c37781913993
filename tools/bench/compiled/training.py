"""Training steps under `torch.compile` and JAX."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from ..definition import Random
from ..libraries import Column, Library
from ..models.layers import composed
from ..models.steps import Training
from ..models.tasks import Task
from .jax_program import JaxProgram, from_jax, to_jax

Arrays = dict[str, Any]
BETAS, EPSILON = (0.9, 0.999), 1e-8


def training_for(library: Library, random: Random, task: Task) -> Training:
    """The training of the task in any column."""
    kinds = {Column.TORCH_COMPILE: CompiledTraining, Column.TORCH_JAX: JaxTraining}
    return kinds.get(library.column, Training)(library, random, task)


class CompiledTraining(Training):
    """The model and the loss are compiled, forward and backward. The optimizer is the fused one."""

    def __init__(self, library: Library, random: Random, task: Task) -> None:
        super().__init__(library, random, task)
        self._loss = library.module.compile(self._loss, fullgraph=True, dynamic=False)


class JaxTraining(Training):
    """The whole step is one program. It does not keep the running statistics of batch norms."""

    _count: int
    _state: tuple[Arrays, ...]
    """The parameters, and then each of the optimizer's running values."""

    def __init__(self, library: Library, random: Random, task: Task) -> None:
        self._jax = importlib.import_module("jax")
        super().__init__(library, random, task)
        self._arrays = [list(map(to_jax, batch)) for batch in self._batches]
        self._steps: dict[bool, Callable[..., Any]] = {}

    def step(self) -> Any:
        drops = any(each.training for each in self._dropouts)
        if drops not in self._steps:
            self._steps[drops] = self._jax.jit(
                partial(self._pure, self._program()), donate_argnums=0
            )
        batch = self._arrays[self._count % len(self._arrays)]
        self._count += 1
        step = self._steps[drops](self._state, batch, self._count)
        loss, self._state = self._jax.block_until_ready(step)
        return from_jax(loss)

    def _compute_gradients(self) -> None:
        gradient = self._jax.jit(self._jax.grad(self._program()))
        found = gradient(self._state[0], self._arrays[0], None)
        for name, parameter in self._model.named_parameters():
            parameter.grad = from_jax(found[name]).clone()

    def _store_parameters(self) -> None:
        for name, parameter in self._model.named_parameters():
            parameter.detach().copy_(from_jax(self._state[0][name]))

    def _start(self) -> None:
        parameters = {name: to_jax(each) for name, each in self._model.named_parameters()}
        zeros = partial(self._jax.tree.map, self._jax.numpy.zeros_like, parameters)
        self._state = (
            parameters,
            *(zeros() for _ in range(2 if self._task.momentum is None else 1)),
        )
        self._count, self._clear_gradients = 0, self._model.zero_grad

    def _program(self) -> Callable[..., Any]:
        """The loss as a function of the parameters, a batch and a random key."""
        library, loss = self._library, self._task.loss
        whole = composed(library, lambda it, *batch: loss(library, it.model, *batch))
        whole.model = self._model
        program = JaxProgram(whole, tuple(self._batches[0]))

        def evaluate(parameters: Arrays, batch: list[Any], key: Any) -> Any:
            return program({f"model.{name}": p for name, p in parameters.items()}, batch, key)[0]

        return evaluate

    def _pure(self, program: Any, state: tuple[Arrays, ...], batch: list[Any], count: Any) -> Any:
        key = self._jax.random.key(count)
        loss, gradients = self._jax.value_and_grad(program)(state[0], batch, key)
        update: Any = partial(self._adamw, count) if self._task.momentum is None else self._sgd
        new = {name: update(g, *(part[name] for part in state)) for name, g in gradients.items()}
        return loss, tuple({name: new[name][i] for name in new} for i in range(len(state)))

    def _adamw(self, count: Any, gradient: Any, p: Any, m: Any, v: Any) -> tuple[Any, ...]:
        (first, second), rate = BETAS, self._task.learning_rate
        m, v = first * m + (1 - first) * gradient, second * v + (1 - second) * gradient**2
        root = self._jax.numpy.sqrt(v / (1 - second**count))
        decayed = p * (1 - rate * (self._task.weight_decay or 0))
        return decayed - rate / (1 - first**count) * m / (root + EPSILON), m, v

    def _sgd(self, gradient: Any, p: Any, velocity: Any) -> tuple[Any, ...]:
        velocity = self._task.momentum * velocity + gradient + (self._task.weight_decay or 0) * p
        return p - self._task.learning_rate * velocity, velocity
