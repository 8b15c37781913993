"""Schedulers that lower the learning rate by a formula or a table."""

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
from ..._hints import explain_constructor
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


@explain_constructor
class PiecewiseDecay(LRScheduler):
    """A scheduler that takes the learning rate from a table of constant pieces.

    After `t` calls of `step`, the rate is `values[i]` for the first `i` with `t < boundaries[i]`.
    From the last boundary on, it is the last value.

    Args:
        boundaries: The steps at which the rate changes, in increasing order.
        values: The learning rates, one more than there are boundaries.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.PiecewiseDecay(boundaries=[2, 5], values=[0.1, 0.05, 0.01])
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.1, 0.1, 0.05, 0.05, 0.05, 0.01]
    """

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


@explain_constructor
class NaturalExpDecay(LRScheduler):
    """A scheduler that lowers the learning rate exponentially, with the base e.

    After `t` calls of `step`, the rate is `learning_rate * exp(-gamma * t)`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        gamma: The decay constant, at least 0.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.NaturalExpDecay(1.0, gamma=0.5)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [1.0, 0.6065, 0.3679, 0.2231, 0.1353, 0.0821]
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_number(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


@explain_constructor
class InverseTimeDecay(LRScheduler):
    """A scheduler that lowers the learning rate in inverse proportion to time.

    After `t` calls of `step`, the rate is `learning_rate / (1 + gamma * t)`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        gamma: The amount by which the divisor grows in each step, at least 0.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.InverseTimeDecay(0.6, gamma=1.0)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.6, 0.3, 0.2, 0.15, 0.12, 0.1]
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_number(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


@explain_constructor
class PolynomialDecay(LRScheduler):
    """A scheduler that lowers the learning rate to a final value along a polynomial.

    After `t` calls of `step`, the learning rate is

        end_lr + (learning_rate - end_lr) * max(1 - t / decay_steps, 0) ** power

    With `end_lr=0` it is PyTorch's `PolynomialLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        decay_steps: The number of steps after which the rate reaches `end_lr`.
        end_lr: The final learning rate.
        power: The exponent, above 0. With 1, the decay is linear.
        cycle: Whether to replace `decay_steps` by its next multiple whenever `t` passes it, so that
            the rate jumps up and decays again.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.PolynomialDecay(0.5, decay_steps=4, end_lr=0.1)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.5, 0.4, 0.3, 0.2, 0.1, 0.1]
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


@explain_constructor
class ExponentialDecay(LRScheduler):
    """A scheduler that multiplies the learning rate by `gamma` at every step.

    After `t` calls of `step`, the rate is `learning_rate * gamma ** t`. PyTorch calls it
    `ExponentialLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        gamma: The factor, from 0 to 1.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.ExponentialDecay(0.8, gamma=0.5)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.8, 0.4, 0.2, 0.1, 0.05, 0.025]
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = checked_fraction(self, "gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.pow(self.gamma, self.last_epoch)


@explain_constructor
class MultiStepDecay(LRScheduler):
    """A scheduler that multiplies the learning rate by `gamma` at each milestone.

    After `t` calls of `step`, the rate is `learning_rate * gamma ** n`, where `n` is the number of
    milestones that are at most `t`. PyTorch calls it `MultiStepLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        milestones: The steps at which the rate drops, in increasing order.
        gamma: The factor, from 0 to 1.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.MultiStepDecay(1.0, milestones=[1, 4], gamma=0.1)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [1.0, 0.1, 0.1, 0.1, 0.01, 0.01]
    """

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


@explain_constructor
class StepDecay(LRScheduler):
    """A scheduler that multiplies the learning rate by `gamma` every `step_size` steps.

    After `t` calls of `step`, the rate is `learning_rate * gamma ** (t // step_size)`. PyTorch
    calls it `StepLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        step_size: The number of steps between two drops, at least 1.
        gamma: The factor, from 0 to 1.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.StepDecay(0.1, step_size=2, gamma=0.5)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.1, 0.1, 0.05, 0.05, 0.025, 0.025]
    """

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


@explain_constructor
class LambdaDecay(LRScheduler):
    """A scheduler that multiplies the initial learning rate by a function of the step.

    After `t` calls of `step`, the rate is `learning_rate * lr_lambda(t)`. PyTorch calls it
    `LambdaLR`.

    Args:
        learning_rate: The learning rate that the factors multiply, at least 0.
        lr_lambda: A function that takes `t` and returns the factor.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.LambdaDecay(0.4, lambda t: min((t + 1) / 4, 1))
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.1, 0.2, 0.3, 0.4, 0.4, 0.4]
    """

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


@explain_constructor
class MultiplicativeDecay(LRScheduler):
    """A scheduler that multiplies the previous learning rate by a function of the step.

    After `t` calls of `step`, the rate is `learning_rate * lr_lambda(1) * ... * lr_lambda(t)`.
    PyTorch calls it `MultiplicativeLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        lr_lambda: A function that takes the number of a step, from 1, and returns its factor.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.MultiplicativeDecay(0.8, lambda t: 0.5 if t < 4 else 1.0)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.8, 0.4, 0.2, 0.1, 0.1, 0.1]
    """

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
