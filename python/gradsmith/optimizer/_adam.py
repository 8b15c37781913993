"""Adam (Kingma and Ba, 2015), and AdamW (Loshchilov and Hutter, 2019)."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property

from .. import _C
from .._argument_checks import checked_flag, checked_int, checked_number, optional_function
from .._C import Tensor
from .._hints import explain_constructor
from ..nn._clip import GradientClip
from ._base import Optimizer
from ._groups import (
    COMMON_CHECKS,
    Group,
    Parameters,
    WeightDecay,
    checked_below_one,
    checked_unsupported,
)
from ._slot import Slot
from .lr import LRScheduler

# Paddle keeps no count of steps, but each beta to the power of the next step.
_POWERS = {"beta1_pow_acc": "beta1", "beta2_pow_acc": "beta2"}
_LEAST_FLOAT32 = 2.0**-149


class _AdamRule(Optimizer):
    _CHECKS = COMMON_CHECKS | {
        "beta1": checked_below_one,
        "beta2": checked_below_one,
        "epsilon": checked_number,
        "lazy_mode": checked_flag,
    }
    _CONSTANTS = ("beta1", "beta2", "epsilon")
    _amsgrad: bool

    @cached_property
    def _has_lazy_group(self) -> bool:
        return any(slot.settings["lazy_mode"] for slot in self._slots)

    def _initial_state(self, slot: Slot) -> dict[str, float]:
        return {"moment1": 0, "moment2": 0} | ({"moment2_max": 0} if self._amsgrad else {})

    def _counters(self, slot: Slot) -> dict[str, Tensor]:
        slot.sync_step_count()
        if not slot.counters:
            slot.counters = {kind: Tensor([0], "float32", place="cpu") for kind in _POWERS}
            slot.counters["step"] = Tensor([0], "int64", place="cpu")
        slot.counted = slot.counters["step"].fill_(slot.steps).inplace_version
        for kind, beta in _POWERS.items():
            slot.counters[kind].fill_(slot.settings[beta] ** (slot.steps + 1))
        return slot.counters

    def _steps_of(self, slot: Slot, counters: Mapping[str, Tensor]) -> int:
        if "step" in counters:
            return checked_int("set_state_dict", "step", counters["step"].item(), least=0)
        # The larger beta's power is the last to underflow, and by then neither matters.
        beta, kind = max((slot.settings[_POWERS[kind]], kind) for kind in counters)
        power = checked_below_one("set_state_dict", kind, counters[kind].item())
        # Paddle multiplies by beta in the dtype of the power.
        beta = Tensor(beta, counters[kind].dtype, place="cpu").item()
        if not 0 < beta < 1:
            return slot.steps
        return max(round(math.log(max(power, _LEAST_FLOAT32), beta)) - 1, 0)

    def _update(
        self, slot: Slot, target: Tensor, gradient: Tensor, rate: float, shrink: float = 1.0
    ) -> None:
        slot.sync_step_count()
        step = slot.steps + 1
        beta1, beta2, epsilon = slot.constants
        if self._amsgrad:
            m, v, top = slot.state
            _C._amsgrad_(
                target, gradient, m, v, top, step, rate, beta1, beta2, epsilon, slot.l2, shrink
            )
        else:
            m, v = slot.state
            _C._adam_(target, gradient, m, v, step, rate, beta1, beta2, epsilon, slot.l2, shrink)
        slot.steps = step
        if slot.counters:
            # A `state_dict` that was taken earlier is live.
            self._counters(slot)


@explain_constructor
class Adam(_AdamRule):
    """The Adam optimizer.

    For each parameter `p`, it keeps running means `m` of the gradient `g` and `v` of its square.
    Both start at zero, and are corrected for that bias. At the parameter's step `t`, from 1:

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        m_hat = m / (1 - beta1**t)
        v_hat = v / (1 - beta2**t)
        p -= learning_rate * m_hat / (sqrt(v_hat) + epsilon)

    The rule and its defaults are PyTorch's. Weight decay is added to `g`; for decoupled weight
    decay, use `AdamW`.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        beta1: The decay rate of `m`, at least 0 and below 1. It is PyTorch's `betas[0]`.
        beta2: The decay rate of `v`, at least 0 and below 1. It is PyTorch's `betas[1]`.
        epsilon: A small number that keeps the divisor above zero. It is PyTorch's `eps`.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        lazy_mode: Whether to leave alone each row of a matrix whose gradient is all zeros, and that
            row's `m` and `v`. A step on a sparse embedding then touches only the used rows.
        multi_precision: Whether to keep a float32 master weight for each low-precision parameter,
            so that small updates add up instead of being rounded away.
        use_multi_tensor: Has no effect. It is accepted for compatibility with Paddle.
        amsgrad: Whether to compute `v_hat` from the largest `v` so far, as AMSGrad does.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.Adam(learning_rate=0.1, parameters=[p])
        >>> (p * p).sum().backward()
        >>> optimizer.step()  # The first step has the size of the learning rate.
        >>> [round(value, 4) for value in p.tolist()]
        [0.9, 1.9]
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._amsgrad = checked_flag(self, "amsgrad", amsgrad)
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision=multi_precision,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            lazy_mode=lazy_mode,
        )

    def _update_all(self, slots: list[Slot], rate: float) -> None:
        """Inlines `_update` in the loop, because a call for each parameter slows a small model."""
        if self._amsgrad or self._has_lazy_group:
            super()._update_all(slots, rate)
            return
        adam = _C._adam_
        for slot in slots:
            parameter = slot.parameter
            if parameter.stop_gradient or (gradient := parameter.grad) is None:
                continue
            if parameter.inplace_version != slot.version:
                self._update_slow_path(slot, gradient, rate * slot.scale)
                continue
            if slot.counters:
                self._update(slot, parameter, gradient, rate * slot.scale)
                slot.version += 1
                continue
            m, v = slot.state
            beta1, beta2, epsilon = slot.constants
            step = slot.steps + 1
            adam(parameter, gradient, m, v, step, rate * slot.scale, beta1, beta2, epsilon, slot.l2)
            slot.steps = step
            slot.version += 1


@explain_constructor
class AdamW(_AdamRule):
    """The Adam optimizer with decoupled weight decay.

    Instead of adding a term to the gradient, it shrinks each parameter `p` before it applies the
    update of `Adam`, whose `m_hat` and `v_hat` these are:

        p *= 1 - learning_rate * weight_decay
        p -= learning_rate * m_hat / (sqrt(v_hat) + epsilon)

    The rule and its defaults are PyTorch's.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        beta1: The decay rate of `m`, at least 0 and below 1. It is PyTorch's `betas[0]`.
        beta2: The decay rate of `v`, at least 0 and below 1. It is PyTorch's `betas[1]`.
        epsilon: A small number that keeps the divisor above zero. It is PyTorch's `eps`.
        parameters: The tensors to update, such as `model.parameters()`, or a list of parameter
            groups as `Optimizer` describes them. It is required, except in static mode.
        weight_decay: The coefficient of the decay. It must be a number, at least 0.
        use_lowprecision_moment: Must be False. The running means have at least 32 bits.
        lr_ratio: A function that takes a parameter and returns a factor for its learning rate, or
            None. It is called at each step.
        apply_decay_param_fun: A function that takes a parameter's `name` and returns whether that
            parameter decays. It is called at each step. With None, all parameters decay.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        lazy_mode: Whether to leave alone each row of a matrix whose gradient is all zeros, and that
            row's `m` and `v`. A step on a sparse embedding then touches only the used rows.
        multi_precision: Whether to keep a float32 master weight for each low-precision parameter,
            so that small updates add up instead of being rounded away.
        amsgrad: Whether to compute `v_hat` from the largest `v` so far, as AMSGrad does.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> optimizer = gs.optimizer.AdamW(0.1, parameters=[p], weight_decay=0.5)
        >>> (p * p).sum().backward()
        >>> optimizer.step()  # It multiplies by 0.95, and then subtracts 0.1.
        >>> [round(value, 4) for value in p.tolist()]
        [0.85, 1.8]
    """

    _CHECKS = _AdamRule._CHECKS | {"weight_decay": checked_number}
    _PENALIZES = False

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: GradientClip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        checked_unsupported(self, "use_lowprecision_moment", use_lowprecision_moment)
        self._amsgrad = checked_flag(self, "amsgrad", amsgrad)
        self._lr_ratio = optional_function(self, "lr_ratio", lr_ratio)
        self._decays = optional_function(self, "apply_decay_param_fun", apply_decay_param_fun)
        self._ratios: list[float] = []
        self._weight_decays: list[float] = []
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision=multi_precision,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            lazy_mode=lazy_mode,
        )

    def _add_slot(self, parameter: Tensor, group: Group) -> Slot:
        self._ratios.append(1.0)
        self._weight_decays.append(group.settings["weight_decay"])
        return super()._add_slot(parameter, group)

    def _query_callbacks(self, slot: Slot) -> None:
        parameter = slot.parameter
        if self._lr_ratio is not None:
            self._ratios[slot.index] = checked_number(self, "lr_ratio()", self._lr_ratio(parameter))
        if self._decays is not None:
            decay = slot.settings["weight_decay"] if self._decays(parameter.name) else 0.0
            self._weight_decays[slot.index] = decay

    def _step(self, slots: list[Slot]) -> None:
        # All before the first write, since the caller's functions may raise.
        if self._lr_ratio is not None or self._decays is not None:
            for slot in slots:
                parameter = slot.parameter
                has_gradient = _C._sparse_grad(parameter) or parameter.grad is not None
                if has_gradient and not parameter.stop_gradient:
                    self._query_callbacks(slot)
        super()._step(slots)

    def _update(
        self, slot: Slot, target: Tensor, gradient: Tensor, rate: float, shrink: float = 1.0
    ) -> None:
        rate *= self._ratios[slot.index]
        super()._update(slot, target, gradient, rate, 1 - rate * self._weight_decays[slot.index])
