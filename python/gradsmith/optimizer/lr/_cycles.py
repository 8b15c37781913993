"""Schedules that fall and rise."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..._argument_checks import (
    checked_choice,
    checked_flag,
    checked_fraction,
    checked_int,
    checked_number,
    checked_positive,
    optional_function,
)
from ._base import LRScheduler


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine down to `eta_min` at `T_max`, and back up at twice that."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max = checked_int(self, "T_max", T_max)
        self.eta_min = checked_number(self, "eta_min", eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine towards `eta_min` for `T_0` epochs, and starts again `T_mult` times slower.

    `step` takes fractions of an epoch too.
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = checked_int(self, "T_0", T_0)
        self.T_mult = checked_int(self, "T_mult", T_mult)
        self.eta_min = checked_number(self, "eta_min", eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        position, length = self.last_epoch, self.T_0
        while self.T_mult > 1 and position >= length:
            position, length = position - length, length * self.T_mult
        return _along_cosine(self.base_lr, self.eta_min, position % length / length)


class OneCycleLR(LRScheduler):
    """Rises from `max_learning_rate / divide_factor`, and then falls to `end_learning_rate`.

    The rise takes `phase_pct` of `total_steps`. With `three_phase`, it is first undone at the same
    pace. A step beyond `total_steps` is an error.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        peak = checked_number(self, "max_learning_rate", max_learning_rate)
        first = peak / checked_positive(self, "divide_factor", divide_factor)
        last = checked_number(self, "end_learning_rate", end_learning_rate)
        self.total_steps = checked_int(self, "total_steps", total_steps)
        self._strategy = checked_choice(self, "anneal_strategy", anneal_strategy, "cos", "linear")
        top = checked_fraction(self, "phase_pct", phase_pct) * total_steps - 1
        # The epoch at which each phase ends, and the rate there.
        self._corners = [(top, peak), (total_steps - 1, last)]
        if checked_flag(self, "three_phase", three_phase):
            checked_number(self, "phase_pct", phase_pct, below=0.5)
            self._corners.insert(1, (2 * top, first))
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR: 'total_steps' is {self.total_steps}, got step {self.last_epoch}"
            )
        start, rate = 0.0, self.base_lr
        for end, goal in self._corners:
            if self.last_epoch < end:
                done = (self.last_epoch - start) / (end - start)
                if self._strategy == "cos":
                    return _along_cosine(rate, goal, done)
                return rate + done * (goal - rate)
            start, rate = end, goal
        return rate


class CyclicLR(LRScheduler):
    """Rises in a line from `base_learning_rate` to `max_learning_rate`, falls, and repeats.

    The height halves with each cycle in mode "triangular2", and is multiplied by `exp_gamma` with
    each step in "exp_range". A `scale_fn` replaces the mode: it gives the share of the height for
    the number of the "cycle", from 1, or of "iterations", as `scale_mode` says.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        checked_number(self, "base_learning_rate", base_learning_rate)
        self.max_lr = checked_number(self, "max_learning_rate", max_learning_rate)
        self._up = self._down = checked_int(self, "step_size_up", step_size_up)
        if step_size_down is not None:
            self._down = checked_int(self, "step_size_down", step_size_down)
        self.gamma = checked_number(self, "exp_gamma", exp_gamma)
        self.scale_fn = optional_function(self, "scale_fn", scale_fn)
        self.scale_mode = checked_choice(self, "scale_mode", scale_mode, "cycle", "iterations")
        if scale_fn is None:
            checked_choice(self, "mode", mode, "triangular", "triangular2", "exp_range")
        self.mode = mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _height(self, finished: float) -> float:
        if self.scale_fn is not None:
            count = finished + 1 if self.scale_mode == "cycle" else self.last_epoch
            return float(self.scale_fn(count))
        if self.mode == "exp_range":
            return math.pow(self.gamma, self.last_epoch)
        return math.pow(0.5, finished) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        finished, position = divmod(self.last_epoch, self._up + self._down)
        share = min(position / self._up, 1 - (position - self._up) / self._down)
        return self.base_lr + (self.max_lr - self.base_lr) * share * self._height(finished)
