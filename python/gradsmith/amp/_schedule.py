"""The loss scale, and the rule by which it rises and falls."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

from .._argument_checks import checked_flag

# The least float16, below which a gradient of 1 vanishes, and float32's greatest power of two.
LEAST_SCALE = 2.0**-24
GREATEST_SCALE = 2.0**127
# A fixed scale may overflow now and then, but so many skipped steps in a row mean no training.
_MAX_SKIPPED_STEPS = 20

_RULES: dict[str, tuple[type, str, Callable[[Any], bool]]] = {
    "scale": (float, "from 2**-24 to 2**127", lambda x: LEAST_SCALE <= x <= GREATEST_SCALE),
    "incr_ratio": (float, "finite and above 1", lambda x: 1 < x < float("inf")),
    "decr_ratio": (float, "above 0 and below 1", lambda x: 0 < x < 1),
    "incr_every_n_steps": (int, "at least 1", lambda x: x >= 1),
    "decr_every_n_nan_or_inf": (int, "at least 1", lambda x: x >= 1),
    "incr_count": (int, "at least 0", lambda x: x >= 0),
    "decr_count": (int, "at least 0", lambda x: x >= 0),
}


def checked_setting(caller: str, field: str, value: Any, argument: str | None = None) -> Any:
    """Checks a value for a field of `Schedule`. Errors call it `argument`, if that is given."""
    if field == "use_dynamic_loss_scaling":
        return checked_flag(caller, field, value)
    kind, bounds, allows = _RULES[field]
    prefix = f"{caller}: '{argument or field}' must be"
    # Paddle stores the scale as an array with one element.
    number = value.item() if getattr(value, "size", None) == 1 else value
    if isinstance(number, bool) or not isinstance(number, Integral if kind is int else Real):
        raise TypeError(f"{prefix} {'an int' if kind is int else 'a number'}, got {value!r}")
    if not allows(number):
        raise ValueError(f"{prefix} {bounds}, got {number}")
    return kind(number)


class Schedule(SimpleNamespace):
    """The state of dynamic loss scaling. Its fields are the keys of `GradScaler.state_dict`."""

    scale: float
    incr_ratio: float
    decr_ratio: float
    incr_every_n_steps: int
    decr_every_n_nan_or_inf: int
    incr_count: int
    decr_count: int
    use_dynamic_loss_scaling: bool

    def note_finite(self) -> None:
        self.decr_count = 0
        if not self.use_dynamic_loss_scaling:
            return
        self.incr_count += 1
        if self.incr_count >= self.incr_every_n_steps:
            self.incr_count = 0
            if self.scale * self.incr_ratio <= GREATEST_SCALE:
                self.scale *= self.incr_ratio

    def note_overflow(self) -> None:
        self.incr_count = 0
        self.decr_count += 1
        dynamic = self.use_dynamic_loss_scaling
        if self.decr_count < (self.decr_every_n_nan_or_inf if dynamic else _MAX_SKIPPED_STEPS):
            return
        self.decr_count = 0
        if dynamic and self.scale > LEAST_SCALE:
            self.scale = max(self.scale * self.decr_ratio, LEAST_SCALE)
            return
        warnings.warn(
            f"GradScaler: steps keep being skipped for gradients that are not finite, and the "
            f"scale, {self.scale:g}, {'can fall no further' if dynamic else 'is fixed'}; "
            "autograd.detect_nan() finds where a NaN arises",
            RuntimeWarning,
            stacklevel=4,
        )
