"""The schedule that follows a metric."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ..._argument_checks import checked_choice, checked_int, checked_number
from ._base import LRScheduler


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once more than `patience` steps in a row bring no gain.

    A gain beats the best value by `threshold`, a share of it for "rel" and an amount for "abs".
    After a cut it skips `cooldown` steps. It stops at `min_lr`, and makes no cut up to `epsilon`.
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
        """Takes the latest value: a number, or a tensor or array with one element."""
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
