"""Loss scaling, which keeps small float16 gradients from vanishing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _C
from .._argument_checks import checked_flag
from .._C import Tensor
from .._hints import explain_attributes, explain_constructor
from .._modes.auto_cast import auto_cast
from ..optimizer import Optimizer
from ._iteration import Iteration
from ._schedule import Schedule, checked_setting

_GREATEST_FLOAT16 = 65504.0


def _check_optimizer(caller: str, optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{caller}: takes an optimizer, got {type(optimizer).__name__}")


@explain_attributes
@explain_constructor
class GradScaler:
    """Loss scaling, which keeps small float16 gradients from underflowing to zero.

    It multiplies the loss by a large factor, the scale, and divides the gradients by the scale
    before the optimizer uses them. It skips a step whose gradients are not all finite. In each
    iteration, call `scale(loss).backward()`, then `step` for each optimizer, and then `update`. A
    call that is out of order raises RuntimeError. Training in bfloat16 needs no scaler.

    The methods and the defaults are those of PyTorch's `GradScaler`, but the arguments have other
    names, and there is no device argument.

    Args:
        enable: Whether to scale. If it is False, `scale` returns the loss itself, and `step` just
            calls the optimizer's.
        init_loss_scaling: The initial scale, from 2**-24 to 2**127. It is PyTorch's `init_scale`.
        incr_ratio: The factor by which the scale grows, above 1. It is PyTorch's `growth_factor`.
        decr_ratio: The factor by which the scale shrinks, between 0 and 1. It is PyTorch's
            `backoff_factor`.
        incr_every_n_steps: The number of consecutive iterations with finite gradients after which
            the scale grows. It is PyTorch's `growth_interval`.
        decr_every_n_nan_or_inf: The number of consecutive iterations with an infinite or NaN
            gradient after which the scale shrinks.
        use_dynamic_loss_scaling: Whether `update` changes the scale at all.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
        >>> scaler = gs.amp.GradScaler(init_loss_scaling=1024.0)
        >>> with gs.amp.auto_cast(dtype="float16"):
        ...     loss = p @ p
        >>> scaler.scale(loss).backward()
        >>> p.grad.tolist()
        [2048.0, 4096.0]
        >>> scaler.step(optimizer)
        >>> scaler.update()
        >>> p.tolist()
        [0.5, 1.0]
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
        """Multiplies a loss by the scale, which is the same for all losses of an iteration.

        For a float16 loss, the scale is first halved until it fits in float16.

        Args:
            var: The loss, a float tensor of 16 bits or more.

        Returns:
            The scaled loss, on which you call `backward`. It is float64 for a float64 loss, and
            otherwise float32. A scaler that is disabled returns `var`.
        """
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
        """Divides the gradients by the scale before `step`, so that you can inspect or clip them.

        Call it at most once for each optimizer in an iteration. A half-precision gradient is
        divided in float32, and the step uses that result unless you write to `grad` first.

        Args:
            optimizer: The optimizer whose parameters' gradients are divided, in place.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
            >>> scaler = gs.amp.GradScaler()
            >>> scaler.scale((p * p).sum()).backward()
            >>> scaler.unscale_(optimizer)
            >>> p.grad.tolist()
            [2.0, 4.0]
        """
        _check_optimizer("unscale_", optimizer)
        if not self._enabled:
            return
        iteration = self._iteration_before_step("unscale_", optimizer)
        if optimizer in iteration.unscaled:
            raise RuntimeError("unscale_: it was already called on this optimizer since update()")
        iteration.unscale("unscale_", optimizer)

    def step(self, optimizer: Optimizer) -> None:
        """Unscales the gradients unless `unscale_` has, and takes a step if they are all finite.

        Args:
            optimizer: The optimizer whose `step` it calls, once in an iteration.
        """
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
        """Ends the iteration, and adjusts the scale for the next one.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([0.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.1, parameters=[p])
            >>> scaler = gs.amp.GradScaler(init_loss_scaling=1024.0)
            >>> scaler.scale(p.sqrt()).backward()  # The gradient is infinite.
            >>> scaler.step(optimizer)
            >>> scaler.update()
            >>> p.tolist(), scaler.state_dict()["scale"]
            ([0.0], 512.0)
        """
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
        """Calls `step` and then `update`. As in Paddle, you must run the backward pass first.

        Args:
            optimizer: The optimizer to step.
            loss: The scaled loss, or None. It is not used.
        """
        if not isinstance(loss, Tensor | None):
            raise TypeError(f"minimize: 'loss' must be a tensor, got {type(loss).__name__}")
        self._step("minimize", optimizer)
        self._update()

    def state_dict(self) -> dict[str, Any]:
        """Returns the state that is needed to resume training.

        Returns:
            A dict with the current scale under "scale", the settings, and the counts of consecutive
            iterations. It is empty if the scaler is disabled.
        """
        return dict(vars(self._schedule)) if self._enabled else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restores the scale, the settings and the counts. A disabled scaler ignores them.

        Args:
            state_dict: What `state_dict` returned for a scaler that was enabled.
        """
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
        """Returns whether the scaler is enabled."""
        return self._enabled

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Returns whether `update` changes the scale."""
        return self._schedule.use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        """Returns the initial scale. The current one is `state_dict()["scale"]`."""
        return self._initial_scale

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Sets the initial and the current scale. An iteration that has begun keeps its scale.

        Args:
            new_init_loss_scaling: The scale, from 2**-24 to 2**127.
        """
        self._initial_scale = self._schedule.scale = checked_setting(
            "set_init_loss_scaling", "scale", new_init_loss_scaling, "init_loss_scaling"
        )

    def get_incr_ratio(self) -> float:
        """Returns the factor by which the scale grows."""
        return self._schedule.incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        """Sets the factor by which the scale grows.

        Args:
            new_incr_ratio: A finite number above 1.
        """
        self._set("incr_ratio", new_incr_ratio)

    def get_decr_ratio(self) -> float:
        """Returns the factor by which the scale shrinks."""
        return self._schedule.decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        """Sets the factor by which the scale shrinks.

        Args:
            new_decr_ratio: A number above 0 and below 1.
        """
        self._set("decr_ratio", new_decr_ratio)

    def get_incr_every_n_steps(self) -> int:
        """Returns after how many consecutive iterations without overflow the scale grows."""
        return self._schedule.incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        """Sets after how many consecutive iterations without overflow the scale grows.

        Args:
            new_incr_every_n_steps: The number of iterations, at least 1.
        """
        self._set("incr_every_n_steps", new_incr_every_n_steps)

    def get_decr_every_n_nan_or_inf(self) -> int:
        """Returns after how many consecutive iterations with overflow the scale shrinks."""
        return self._schedule.decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        """Sets after how many consecutive iterations with overflow the scale shrinks.

        Args:
            new_decr_every_n_nan_or_inf: The number of iterations, at least 1.
        """
        self._set("decr_every_n_nan_or_inf", new_decr_every_n_nan_or_inf)
