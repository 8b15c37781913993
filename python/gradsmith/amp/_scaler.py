"""Loss scaling, which keeps small float16 gradients from vanishing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _C
from .._argument_checks import checked_flag
from .._C import Tensor
from .._modes.auto_cast import auto_cast
from ..optimizer import Optimizer
from ._iteration import Iteration
from ._schedule import Schedule, checked_setting

_GREATEST_FLOAT16 = 65504.0


def _check_optimizer(caller: str, optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{caller}: takes an optimizer, got {type(optimizer).__name__}")


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before the step.

    An iteration is `scale(loss).backward()`, then `step` for each optimizer, then `update`.
    The scale is multiplied by `decr_ratio` after `decr_every_n_nan_or_inf` iterations in a row
    with a gradient that is not finite, and by `incr_ratio` after `incr_every_n_steps` without.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enabled = checked_flag("GradScaler", "enable", enable)
        self._initial_scale: float = checked_setting(
            "GradScaler", "scale", init_loss_scaling, "init_loss_scaling"
        )
        settings = {
            "incr_ratio": incr_ratio,
            "decr_ratio": decr_ratio,
            "incr_every_n_steps": incr_every_n_steps,
            "decr_every_n_nan_or_inf": decr_every_n_nan_or_inf,
            "incr_count": 0,
            "decr_count": 0,
            "use_dynamic_loss_scaling": use_dynamic_loss_scaling,
        }
        self._schedule = Schedule(
            scale=self._initial_scale,
            **{key: checked_setting("GradScaler", key, value) for key, value in settings.items()},
        )
        self._has_float16_loss = False
        self._iteration: Iteration | None = None

    def scale(self, var: Tensor) -> Tensor:
        """The loss times the scale, in float32 or float64. One iteration has one scale."""
        if not isinstance(var, Tensor):
            raise TypeError(f"scale: takes a tensor, got {type(var).__name__}")
        if var.dtype.name not in ("float16", "bfloat16", "float32", "float64"):
            raise TypeError(f"scale: takes floats of 16 bits or more, got {var.dtype.name}")
        if not self._enabled:
            return var
        _C._give_up("a GradScaler")
        self._has_float16_loss |= var.dtype == "float16"
        if self._iteration is None:
            # The scale is the gradient of the loss, so it has to fit the loss's dtype.
            while self._has_float16_loss and self._schedule.scale > _GREATEST_FLOAT16:
                self._schedule.scale /= 2
            self._iteration = Iteration(self._schedule.scale)
        with auto_cast(enable=False):
            wide = var if var.dtype.name in ("float32", "float64") else var.astype("float32")
            return wide * self._iteration.scale

    def _iteration_before_step(self, caller: str, optimizer: Optimizer) -> Iteration:
        if self._iteration is None:
            raise RuntimeError(
                f"{caller}: no loss was scaled in this iteration; call scale(loss).backward(), "
                "then step() for each optimizer, then update()"
            )
        if optimizer in self._iteration.stepped:
            raise RuntimeError(f"{caller}: this optimizer has had its step; call update() first")
        return self._iteration

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimizer's gradients by the scale before `step`, to read or clip them.

        The step uses a narrow gradient's float32 quotient, unless that `grad` is changed first.
        """
        _check_optimizer("unscale_", optimizer)
        if not self._enabled:
            return
        iteration = self._iteration_before_step("unscale_", optimizer)
        if optimizer in iteration.unscaled:
            raise RuntimeError("unscale_: it was already called on this optimizer since update()")
        iteration.unscale("unscale_", optimizer)

    def step(self, optimizer: Optimizer) -> None:
        """Unscales, and takes the optimizer's step unless one of its gradients is not finite."""
        self._step("step", optimizer)

    def _step(self, caller: str, optimizer: Optimizer) -> None:
        _check_optimizer(caller, optimizer)
        if not self._enabled:
            optimizer.step()
            return
        iteration = self._iteration_before_step(caller, optimizer)
        if iteration.unscale(caller, optimizer):
            optimizer.step()
        iteration.stepped.append(optimizer)

    def update(self) -> None:
        """Ends the iteration, and adjusts the scale."""
        self._update()

    def _update(self) -> None:
        if not self._enabled:
            return
        if self._iteration is None or not self._iteration.unscaled:
            raise RuntimeError("update: call step() first; minimize() includes the update")
        iteration, self._iteration = self._iteration, None
        iteration.close()
        if iteration.overflowed:
            self._schedule.note_overflow()
        else:
            self._schedule.note_finite()

    def minimize(self, optimizer: Optimizer, loss: Tensor | None = None) -> None:
        """`step` and then `update`. As in Paddle, the caller has run backward from `loss`."""
        if not isinstance(loss, Tensor | None):
            raise TypeError(f"minimize: 'loss' must be a tensor, got {type(loss).__name__}")
        self._step("minimize", optimizer)
        self._update()

    def state_dict(self) -> dict[str, Any]:
        """The current `scale`, the settings and the counts. Empty if the scaler is off."""
        return dict(vars(self._schedule)) if self._enabled else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restores a `state_dict`. A scaler that is off ignores it."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: takes a dict, got {type(state_dict).__name__}")
        if not self._enabled:
            return
        if not state_dict:
            raise ValueError("load_state_dict: the state is empty, as from a scaler that was off")
        keys = list(vars(self._schedule))
        if missing := [key for key in keys if key not in state_dict]:
            raise ValueError(f"load_state_dict: missing keys {missing}")
        self._schedule = Schedule(
            **{key: checked_setting("load_state_dict", key, state_dict[key]) for key in keys}
        )

    def _set(self, field: str, value: object) -> None:
        setattr(self._schedule, field, checked_setting(f"set_{field}", field, value))

    def is_enable(self) -> bool:
        return self._enabled

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._schedule.use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        """The scale at the start. The current one is in `state_dict`."""
        return self._initial_scale

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Sets the current scale too. An iteration that has begun keeps its own."""
        self._initial_scale = self._schedule.scale = checked_setting(
            "set_init_loss_scaling", "scale", new_init_loss_scaling, "init_loss_scaling"
        )

    def get_incr_ratio(self) -> float:
        return self._schedule.incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        self._set("incr_ratio", new_incr_ratio)

    def get_decr_ratio(self) -> float:
        return self._schedule.decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        self._set("decr_ratio", new_decr_ratio)

    def get_incr_every_n_steps(self) -> int:
        return self._schedule.incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._set("incr_every_n_steps", new_incr_every_n_steps)

    def get_decr_every_n_nan_or_inf(self) -> int:
        return self._schedule.decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._set("decr_every_n_nan_or_inf", new_decr_every_n_nan_or_inf)
