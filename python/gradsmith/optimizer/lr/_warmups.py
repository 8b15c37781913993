"""Schedules that start with a straight line. `t` stands for `last_epoch`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ..._argument_checks import checked_fraction, checked_int, checked_number, checked_positive
from ._base import LRScheduler
from ._plateau import ReduceOnPlateau

_INNER = "LinearWarmup_LR"


class NoamDecay(LRScheduler):
    """`learning_rate * d_model ** -0.5 * min(t ** -0.5, t * warmup_steps ** -1.5)`."""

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


class LinearWarmup(LRScheduler):
    """Goes from `start_lr` towards `end_lr` for `warmup_steps`, and is then `learning_rate`.

    If that is a schedule, this one steps it, from its epoch 0.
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


class LinearLR(LRScheduler):
    """`learning_rate` times a factor that goes from `start_factor` to `end_factor`, and stays."""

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
