"""Schedulers whose learning rate changes linearly at first."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ..._argument_checks import checked_fraction, checked_int, checked_number, checked_positive
from ..._hints import explain_constructor
from ._base import LRScheduler
from ._plateau import ReduceOnPlateau

_INNER = "LinearWarmup_LR"


@explain_constructor
class NoamDecay(LRScheduler):
    """The scheduler of the original Transformer: a linear warmup, then inverse square root decay.

    After `t` calls of `step`, the learning rate is 0 for `t = 0`, and otherwise

        learning_rate * d_model ** -0.5 * min(t ** -0.5, t * warmup_steps ** -1.5)

    Args:
        d_model: The number of features of the model, above 0.
        warmup_steps: The step at which the rate peaks, above 0.
        learning_rate: A factor that multiplies the whole schedule.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.NoamDecay(d_model=25, warmup_steps=4)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.0, 0.025, 0.05, 0.075, 0.1, 0.0894]
    """

    def __init__(
        self,
        d_model: float,
        warmup_steps: float,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = checked_positive(self, "d_model", d_model)
        self.warmup_steps = checked_positive(self, "warmup_steps", warmup_steps)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        ramp = min(self.last_epoch / self.warmup_steps, 1)
        latest = max(self.last_epoch, self.warmup_steps)
        return self.base_lr * ramp / math.sqrt(self.d_model * latest)


@explain_constructor
class LinearWarmup(LRScheduler):
    """A scheduler that raises the learning rate linearly before a constant or another scheduler.

    After `t` calls of `step`, and while `t < warmup_steps`, the rate is

        start_lr + (end_lr - start_lr) * t / warmup_steps

    From then on it is `learning_rate`. In PyTorch, this takes a `SequentialLR` that starts with a
    `LinearLR`.

    Args:
        learning_rate: The rate after the warmup: a number, or any scheduler but `ReduceOnPlateau`.
            This scheduler sets that one to its step `t - warmup_steps`, so do not step it yourself.
        warmup_steps: The number of steps in the warmup, at least 0.
        start_lr: The learning rate at the start of the warmup.
        end_lr: The learning rate that the warmup rises towards, at least `start_lr`.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> decay = lr.ExponentialDecay(0.3, gamma=0.5)
        >>> scheduler = lr.LinearWarmup(decay, warmup_steps=3, start_lr=0.0, end_lr=0.3)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.0, 0.1, 0.2, 0.3, 0.15, 0.075]
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if isinstance(learning_rate, ReduceOnPlateau):
            raise TypeError(
                "LinearWarmup: 'learning_rate' can't be a ReduceOnPlateau, which needs a metric"
            )
        if not isinstance(learning_rate, LRScheduler):
            learning_rate = checked_number(self, "learning_rate", learning_rate)
        self.learning_rate = learning_rate
        self.warmup_steps = checked_int(self, "warmup_steps", warmup_steps, least=0)
        self.start_lr = checked_number(self, "start_lr", start_lr)
        self.end_lr = checked_number(self, "end_lr", end_lr)
        if self.end_lr < self.start_lr:
            raise ValueError(
                f"LinearWarmup: 'end_lr' must be at least 'start_lr', {start_lr}, got {end_lr}"
            )
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            done = self.last_epoch / self.warmup_steps
            return self.start_lr + done * (self.end_lr - self.start_lr)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        if not isinstance(self.learning_rate, LRScheduler):
            return super().state_dict()
        return super().state_dict() | {_INNER: self.learning_rate.state_dict()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not isinstance(self.learning_rate, LRScheduler):
            super().set_state_dict(state_dict)
            return
        own = self._checked_state(state_dict, _INNER)
        self.learning_rate.set_state_dict(state_dict[_INNER])
        vars(self).update(own)


@explain_constructor
class LinearLR(LRScheduler):
    """A scheduler that multiplies the learning rate by a factor which changes linearly.

    After `t` calls of `step`, the learning rate is

        learning_rate * (start_factor + (end_factor - start_factor) * min(t / total_steps, 1))

    Args:
        learning_rate: The learning rate that the factor multiplies, at least 0.
        total_steps: The number of steps after which the factor reaches `end_factor`. It is
            PyTorch's `total_iters`.
        start_factor: The initial factor, from 0 to 1.
        end_factor: The final factor, from 0 to 1.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.LinearLR(0.4, total_steps=3, start_factor=0.25)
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
        total_steps: float,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.total_steps = checked_positive(self, "total_steps", total_steps)
        self.start_factor = checked_fraction(self, "start_factor", start_factor)
        self.end_factor = checked_fraction(self, "end_factor", end_factor)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * ((1 - done) * self.start_factor + done * self.end_factor)
