"""The scheduler that follows a metric."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ..._argument_checks import checked_choice, checked_int, checked_number
from ..._hints import explain_constructor
from ._base import LRScheduler


@explain_constructor
class ReduceOnPlateau(LRScheduler):
    """A scheduler that lowers the learning rate when a metric has stopped improving.

    Pass the metric, such as the validation loss, to each `step`. Once it has failed to improve on
    its best value in more than `patience` consecutive steps, the rate becomes
    `max(rate * factor, min_lr)`.

    PyTorch calls it `ReduceLROnPlateau`. Unlike that, it ignores the metric during a cooldown, so a
    value from a cooldown never becomes the best one.

    Args:
        learning_rate: The initial learning rate, at least 0.
        mode: "min" if a lower metric is better, or "max" if a higher one is.
        factor: The factor that multiplies the rate, at least 0 and below 1.
        patience: The number of consecutive steps without improvement that leave the rate as it is.
        threshold: The margin by which a value must beat the best one to count as an improvement.
        threshold_mode: "rel" for a margin of `threshold * abs(best)`, or "abs" for `threshold`.
        cooldown: The number of steps to ignore after a reduction.
        min_lr: The lowest rate to which it reduces.
        epsilon: A reduction is skipped unless it lowers the rate by more than this.
        verbose: Whether to print the learning rate at each reduction.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> scheduler = lr.ReduceOnPlateau(0.1, factor=0.5, patience=1)
        >>> for loss in [3.0, 2.0, 2.5, 2.1]:
        ...     scheduler.step(loss)
        ...     print(scheduler())
        0.1
        0.1
        0.1
        0.05
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode = checked_choice(self, "mode", str(mode).lower(), "min", "max")
        self.factor = checked_number(self, "factor", factor, below=1)
        self.patience = checked_int(self, "patience", patience, least=0)
        self.threshold = checked_number(self, "threshold", threshold)
        self.threshold_mode = checked_choice(
            self, "threshold_mode", str(threshold_mode).lower(), "rel", "abs"
        )
        self.cooldown = checked_int(self, "cooldown", cooldown, least=0)
        self.min_lr = checked_number(self, "min_lr", min_lr)
        self.epsilon = checked_number(self, "epsilon", epsilon)
        super().__init__(learning_rate, 0, verbose)

    def _start(self) -> None:
        self.best: float | None = None
        self.num_bad_epochs = self.cooldown_counter = 0

    def get_lr(self) -> float:
        return self.last_lr

    def _is_gain(self, value: float) -> bool:
        if self.best is None:
            return math.isfinite(value)  # Nothing would ever beat a NaN or an infinity.
        margin = self.threshold * (abs(self.best) if self.threshold_mode == "rel" else 1)
        return value < self.best - margin if self.mode == "min" else value > self.best + margin

    def step(self, metrics: Any, epoch: float | None = None) -> None:  # type: ignore[override]
        """Records the latest value of the metric, and lowers the learning rate on a plateau.

        Args:
            metrics: A number, or a tensor or array with one element.
            epoch: The new value of `last_epoch`, which otherwise grows by 1. It does not affect the
                learning rate.
        """
        value = metrics.item() if getattr(metrics, "size", None) == 1 else metrics
        if not isinstance(value, Real):
            raise TypeError(f"ReduceOnPlateau: 'metrics' must be one number, got {metrics!r}")
        self.last_epoch = self._epoch_after(epoch)
        if self.cooldown_counter:
            self.cooldown_counter -= 1
        elif self._is_gain(float(value)):
            self.best, self.num_bad_epochs = float(value), 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.num_bad_epochs, self.cooldown_counter = 0, self.cooldown
            lowered = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lowered > self.epsilon:
                self.last_lr = lowered
                self._announce()

    def state_keys(self) -> None:
        super().state_keys()
        self.keys += ["best", "num_bad_epochs", "cooldown_counter"]

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state, caller = self._checked_state(state_dict), "ReduceOnPlateau.set_state_dict"
        for key in ("num_bad_epochs", "cooldown_counter"):
            checked_int(caller, key, state[key], least=0)
        if not isinstance(state["best"], Real | None):
            raise TypeError(f"{caller}: 'best' must be a number or None, got {state['best']!r}")
        vars(self).update(state)
