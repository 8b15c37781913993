"""Schedules that lower the rate by a formula or a table. `t` stands for `last_epoch`."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable

from ..._argument_checks import (
    checked_flag,
    checked_fraction,
    checked_function,
    checked_int,
    checked_number,
    checked_positive,
)
from ._base import LRScheduler


def _checked_numbers(owner: object, name: str, values: object) -> list[float]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{type(owner).__name__}: '{name}' must be a list, got {values!r}")
    return [checked_number(owner, name, each) for each in values]


def _checked_epochs(owner: object, name: str, values: object) -> list[float]:
    epochs = _checked_numbers(owner, name, values)
    if epochs != sorted(epochs):
        raise ValueError(f"{type(owner).__name__}: '{name}' must be in rising order, got {values}")
    return epochs


class PiecewiseDecay(LRScheduler):
    """`values[i]` until `t` reaches `boundaries[i]`, and the last value after them all."""

    def __init__(
        self,
        boundaries: Iterable[int],
        values: Iterable[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.boundaries = _checked_epochs(self, "boundaries", boundaries)
        self.values = _checked_numbers(self, "values", values)
        if len(self.values) <= len(self.boundaries):
            raise ValueError(
                f"PiecewiseDecay: {len(self.boundaries)} 'boundaries' need "
                f"{len(self.boundaries) + 1} 'values', got {len(self.values)}"
            )
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        passed = bisect_right(self.boundaries, self.last_epoch)
        return self.values[passed if passed < len(self.boundaries) else -1]


class NaturalExpDecay(LRScheduler):
    """`learning_rate * exp(-gamma * t)`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_number(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """`learning_rate / (1 + gamma * t)`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_number(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` as `(1 - t / decay_steps) ** power`, and stays there.

    With `cycle`, the next multiple of `decay_steps` is the end instead, again and again.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = checked_int(self, "decay_steps", decay_steps)
        self.end_lr = checked_number(self, "end_lr", end_lr)
        self.power = checked_positive(self, "power", power)
        self.cycle = checked_flag(self, "cycle", cycle)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rounds = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (rounds * self.decay_steps), 0)
        return self.end_lr + (self.base_lr - self.end_lr) * math.pow(left, self.power)


class ExponentialDecay(LRScheduler):
    """`learning_rate * gamma ** t`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.pow(self.gamma, self.last_epoch)


class MultiStepDecay(LRScheduler):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.milestones = _checked_epochs(self, "milestones", milestones)
        self.gamma = checked_fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect_right(self.milestones, self.last_epoch)


class StepDecay(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = checked_int(self, "step_size", step_size)
        self.gamma = checked_fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.pow(self.gamma, self.last_epoch // self.step_size)


class LambdaDecay(LRScheduler):
    """`learning_rate * lr_lambda(t)`."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = checked_function(self, "lr_lambda", lr_lambda)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * float(self.lr_lambda(self.last_epoch))


class MultiplicativeDecay(LRScheduler):
    """`learning_rate * lr_lambda(1) * ... * lr_lambda(t)`."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = checked_function(self, "lr_lambda", lr_lambda)
        # An epoch and the product up to it, so that a run is linear in its length.
        self._known = 0, 1.0
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        end = math.floor(self.last_epoch)
        start, product = self._known if self._known[0] <= end else (0, 1.0)
        for epoch in range(start + 1, end + 1):
            product *= float(self.lr_lambda(epoch))
        self._known = end, product
        return self.base_lr * product
