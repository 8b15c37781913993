"""Schedulers whose learning rate falls and rises."""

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
from ..._hints import explain_constructor
from ._base import LRScheduler


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


@explain_constructor
class CosineAnnealingDecay(LRScheduler):
    """A scheduler that lowers the learning rate along half a cosine wave.

    After `t` calls of `step`, the learning rate is

        eta_min + (learning_rate - eta_min) * (1 + cos(pi * t / T_max)) / 2

    After `T_max` steps it rises again. PyTorch calls it `CosineAnnealingLR`.

    Args:
        learning_rate: The initial learning rate, at least 0.
        T_max: The number of steps after which the rate reaches `eta_min`.
        eta_min: The lowest learning rate.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.CosineAnnealingDecay(1.0, T_max=4)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [1.0, 0.8536, 0.5, 0.1464, 0.0, 0.1464]
    """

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


@explain_constructor
class CosineAnnealingWarmRestarts(LRScheduler):
    """A scheduler that lowers the learning rate along a cosine, and restarts periodically (SGDR).

    Period `i`, counted from 0, has `T = T_0 * T_mult ** i` steps. After `s` of them, the rate is

        eta_min + (learning_rate - eta_min) * (1 + cos(pi * s / T)) / 2

    `step` accepts fractions too, as in `step(epoch + batch / batches)`.

    Args:
        learning_rate: The learning rate at the start of each period, at least 0.
        T_0: The number of steps in the first period.
        T_mult: The integer by which each restart multiplies the length of the period, at least 1.
        eta_min: The learning rate that each period falls towards.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.CosineAnnealingWarmRestarts(1.0, T_0=3)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [1.0, 0.75, 0.25, 1.0, 0.75, 0.25]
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


@explain_constructor
class OneCycleLR(LRScheduler):
    """The one-cycle scheduler, which raises the learning rate to a peak and then lowers it.

    With `t` for the number of calls of `step`, the rate starts at
    `max_learning_rate / divide_factor`, reaches `max_learning_rate` at
    `t = phase_pct * total_steps - 1`, and reaches `end_learning_rate` at `t = total_steps - 1`.
    Once the fraction `f` of a phase from the rate `a` to the rate `b` is done, the rate is

        b + (a - b) * (1 + cos(pi * f)) / 2    # with anneal_strategy="cos"
        a + (b - a) * f                        # with anneal_strategy="linear"

    Unlike PyTorch's, it does not change the optimizer's momentum, and it takes the final rate
    itself in place of `final_div_factor`.

    Args:
        max_learning_rate: The learning rate at the peak.
        total_steps: The number of steps in the cycle. A step beyond it raises ValueError.
        divide_factor: The ratio of the peak rate to the initial rate, above 0.
        end_learning_rate: The final learning rate.
        phase_pct: The fraction of the steps in which the rate rises, from 0 to 1. With
            `three_phase`, it must be below 0.5.
        anneal_strategy: The shape of each phase, "cos" or "linear".
        three_phase: Whether the rate first falls back to the initial rate, in as many steps as it
            took to rise, and only then to `end_learning_rate`.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.OneCycleLR(
        ...     1.0, total_steps=6, divide_factor=5, end_learning_rate=0.1, phase_pct=0.5
        ... )
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.2, 0.6, 1.0, 0.775, 0.325, 0.1]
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


@explain_constructor
class CyclicLR(LRScheduler):
    """A scheduler whose learning rate rises and falls linearly between two bounds, in cycles.

    After `t` calls of `step`, the learning rate is

        base_learning_rate + (max_learning_rate - base_learning_rate) * x * scale

    In each cycle, `x` rises from 0 to 1 in `step_size_up` steps, and falls back to 0 in
    `step_size_down` steps. Unlike PyTorch's, it does not change the optimizer's momentum.

    Args:
        base_learning_rate: The learning rate at the start and at the end of each cycle.
        max_learning_rate: The learning rate at the peak of a cycle whose `scale` is 1.
        step_size_up: The number of steps in which the rate rises.
        step_size_down: The number of steps in which it falls, by default `step_size_up`.
        mode: How `scale` changes. It is 1 for "triangular", halves with each cycle for
            "triangular2", and is `exp_gamma ** t` for "exp_range".
        exp_gamma: The base of the mode "exp_range".
        scale_fn: A function that returns `scale`, in place of `mode`, or None.
        scale_mode: What `scale_fn` receives: "cycle" for the number of the cycle, from 1, or
            "iterations" for `t`.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.CyclicLR(0.1, 0.5, step_size_up=2)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.1, 0.3, 0.5, 0.3, 0.1, 0.3]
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
